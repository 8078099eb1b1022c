"""Each decoder behind one interface, with the options that are tuned for it.

A weight means the same for all: `lm_weight` multiplies natural logs of the model's probabilities.
"""

import importlib.util
import logging
import math
import shutil
import subprocess
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import kaldiio
import numpy as np
from decoding_graph import KALDI_ROUTE, TOKENS
from decoding_static_graphs import K2_GRAMMAR_ROUTE, k2_graph, kaldi_graph, vocabulary, word_names
from decoding_workloads import Matrix, arpa_file
from markdown_tables import print_left_out

import pathsum

Options = Mapping[str, Any]
Choices = dict[str, Sequence[float]]

LM_WEIGHTS = [0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.85, 1.0, 1.2, 1.4, 1.7, 2.0]
WORD_SCORES = [-4, -3, -2, -1, 0, 1, 2, 3, 4, 5, 6]
WEIGHTS: Choices = {"lm_weight": LM_WEIGHTS, "word_score": WORD_SCORES}
FIRST_WEIGHTS = {"lm_weight": 0.6, "word_score": 0}
BEAMS = [32, 24, 20, 16, 13, 10, 8, 6, 4, 2]
ACTIVE = [3000, 1000, 300, 100, 50, 20, 10, 5, 2]


class Contender(ABC):
    name: ClassVar[str]
    is_ours: ClassVar[bool] = False
    modules: ClassVar[Sequence[str]] = ()
    commands: ClassVar[Sequence[str]] = ()
    weights: ClassVar[Choices] = WEIGHTS
    """The values to choose from, rising."""
    pruning: ClassVar[Choices]
    """The values to sweep, widest first."""
    start: ClassVar[Options]
    """Where the search for weights starts, and the pruning that it uses."""

    @classmethod
    def missing(cls) -> list[str]:
        programs = {command.split()[0] for command in cls.commands}
        return [name for name in cls.modules if importlib.util.find_spec(name) is None] + sorted(
            program for program in programs if shutil.which(program) is None
        )

    @abstractmethod
    def configure(self, options: Options) -> None:
        """It is not timed."""

    @abstractmethod
    def decode(self, utterances: Sequence[Matrix]) -> list[str]: ...

    def cpu_seconds(self) -> float:
        return time.process_time()

    def close(self) -> None:  # noqa: B027
        """Ends any process that it started."""


class Pathsum(Contender):
    name = "pathsum"
    is_ours = True
    weights: ClassVar[Choices] = {
        **WEIGHTS,
        "unknown_score": [-20, -16, -13, -10, -8, -6, -5, -4, -2, 0],
        "unknown_letter_score": [-3, -2.5, -2, -1.5, -1, -0.75, -0.5, -0.25, 0],
    }
    pruning: ClassVar[Choices] = {"beam": BEAMS, "max_active": ACTIVE}
    start: ClassVar[Options] = {
        **FIRST_WEIGHTS,
        "unknown_score": -5,
        "unknown_letter_score": -1,
        "beam": 20,
        "max_active": 300,
    }

    def __init__(self) -> None:
        self.decoder = self.make()

    def make(self) -> pathsum.Decoder:
        return pathsum.Decoder(TOKENS, lm=pathsum.NgramLm.read(arpa_file()), threads=1)

    def configure(self, options: Options) -> None:
        self.decoder = self.decoder.with_options(**options)

    def decode(self, utterances: Sequence[Matrix]) -> list[str]:
        return [best.text for (best,) in self.decoder.decode(list(utterances), threads=1)]


class PathsumClosed(Pathsum):
    name = "pathsum, closed vocabulary"
    weights = WEIGHTS
    start: ClassVar[Options] = {**FIRST_WEIGHTS, "beam": 20, "max_active": 300}

    def make(self) -> pathsum.Decoder:
        return super().make().with_options(unknown_score=-math.inf)


class PathsumOnGraph(PathsumClosed):
    name = "pathsum, Kaldi's graph"
    commands = KALDI_ROUTE

    def make(self) -> pathsum.Decoder:
        words = {name: id for id, name in enumerate(word_names())}
        return pathsum.Decoder(TOKENS, graph=kaldi_graph(), words=words, threads=1)


class Flashlight(Contender):
    name = "Flashlight"
    modules = ("flashlight",)
    weights: ClassVar[Choices] = {**WEIGHTS, "unk_score": [-math.inf, -20, -15, -10, -5]}
    pruning: ClassVar[Choices] = {
        "beam_threshold": BEAMS,
        "beam_size": [1000, 300, 100, 50, 20, 10, 5, 2, 1],
        "beam_size_token": [len(TOKENS), 15, 8, 5, 3, 2],
    }
    start: ClassVar[Options] = {
        **FIRST_WEIGHTS,
        "unk_score": -math.inf,
        "beam_threshold": 20,
        "beam_size": 100,
        "beam_size_token": 8,
    }

    def __init__(self) -> None:
        from flashlight.lib.text.decoder import SmearingMode, Trie
        from flashlight.lib.text.decoder.kenlm import KenLM
        from flashlight.lib.text.dictionary import Dictionary

        self.words = [*vocabulary(), "<unk>"]
        self.lm = KenLM(str(arpa_file()), Dictionary(self.words))
        self.separator = TOKENS.index("|")
        self.trie = Trie(len(TOKENS), self.separator)
        no_history = self.lm.start(True)
        for id, word in enumerate(vocabulary()):
            _, score = self.lm.score(no_history, id)
            self.trie.insert([*TOKENS.spell(word), self.separator], id, score)
        self.trie.smear(SmearingMode.MAX)

    def configure(self, options: Options) -> None:
        from flashlight.lib.text.decoder import CriterionType, LexiconDecoder, LexiconDecoderOptions

        settings = LexiconDecoderOptions(
            **{**options, "lm_weight": options["lm_weight"] * math.log(10)},
            sil_score=0,
            log_add=False,
            criterion_type=CriterionType.CTC,
        )
        unknown = len(self.words) - 1
        self.decoder = LexiconDecoder(
            settings, self.trie, self.lm, self.separator, TOKENS.blank, unknown, [], False
        )

    def decode(self, utterances: Sequence[Matrix]) -> list[str]:
        texts = []
        for scores in utterances:
            # Unlike decode(), this traces back only the best hypothesis.
            self.decoder.decode_begin()
            self.decoder.decode_step(scores.ctypes.data, *scores.shape)
            self.decoder.decode_end()
            best = self.decoder.get_best_hypothesis()
            texts.append(" ".join(self.words[id] for id in best.words if id >= 0))
        return texts


class Pyctcdecode(Contender):
    name = "pyctcdecode"
    modules = ("pyctcdecode", "kenlm")
    weights: ClassVar[Choices] = {
        **WEIGHTS,
        "unk_score_offset": [-30, -25, -20, -16, -13, -10, -8, -6, -4, -2, 0],
    }
    pruning: ClassVar[Choices] = {
        "beam_prune_logp": [-beam for beam in BEAMS[1:]],
        "beam_width": [300, 100, 50, 20, 10, 5, 2, 1],
        "token_min_logp": [-10, -7, -5, -4, -3, -2],
    }
    start: ClassVar[Options] = {
        **FIRST_WEIGHTS,
        "unk_score_offset": -10,
        "beam_prune_logp": -16,
        "beam_width": 20,
        "token_min_logp": -7,
    }

    def __init__(self) -> None:
        import pyctcdecode

        logging.getLogger("pyctcdecode").setLevel(logging.ERROR)
        labels = [{"|": " ", TOKENS[TOKENS.blank]: ""}.get(token, token) for token in TOKENS]
        self.decoder: Any = pyctcdecode.build_ctcdecoder(labels, str(arpa_file()), vocabulary())

    def configure(self, options: Options) -> None:
        self.decoder.reset_params(
            options["lm_weight"], float(options["word_score"]), float(options["unk_score_offset"])
        )
        self.limits = {name: options[name] for name in self.pruning}

    def decode(self, utterances: Sequence[Matrix]) -> list[str]:
        return [self.decoder.decode(scores, **self.limits) for scores in utterances]


class Kaldi(Contender):
    """decode-faster, kept running on a pipe, so that reading the graph is not timed."""

    name = "Kaldi"
    commands = (*KALDI_ROUTE, "decode-faster")
    pruning: ClassVar[Choices] = {"beam": BEAMS, "max_active": ACTIVE, "min_active": [20, 5, 0]}
    start: ClassVar[Options] = {**FIRST_WEIGHTS, "beam": 20, "max_active": 300, "min_active": 20}

    def __init__(self) -> None:
        self.graph = kaldi_graph()
        self.folder = tempfile.TemporaryDirectory()
        self.written: tuple[float, float] | None = None
        self.process: subprocess.Popen[bytes] | None = None

    def configure(self, options: Options) -> None:
        self._stop()
        path = Path(self.folder.name) / "TLG.fst"
        weights = lm_weight, word_score = options["lm_weight"], options["word_score"]
        if weights != self.written:
            # The program has no word score, so the graph carries it.
            scores = lm_weight * self.graph.scores + word_score * (self.graph.outputs > 0)
            self.graph.with_scores(scores).write(path, labels="shifted", threads=1)
            self.written = weights
        self.process = subprocess.Popen(
            [
                *("decode-faster", "--acoustic-scale=1", f"--beam={options['beam']}"),
                f"--max-active={options['max_active']}",
                f"--min-active={min(options['min_active'], options['max_active'] - 1)}",
                *(str(path), "ark:-", "ark,t,f:-"),
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        self.decode([np.zeros((1, len(TOKENS)), np.float32)])  # waits for the graph

    def decode(self, utterances: Sequence[Matrix]) -> list[str]:
        assert self.process is not None
        to_kaldi, from_kaldi = self.process.stdin, self.process.stdout
        assert to_kaldi is not None
        assert from_kaldi is not None
        texts = []
        for scores in utterances:
            kaldiio.save_ark(to_kaldi, {"utterance": scores})
            to_kaldi.flush()
            if not (line := from_kaldi.readline()):
                raise SystemExit(f"{self.process.args!r} ended with status {self.process.wait()}")
            texts.append(" ".join(word_names()[int(id)] for id in line.split()[1:]))
        return texts

    def cpu_seconds(self) -> float:
        assert self.process is not None
        return time.clock_gettime(~self.process.pid << 3 | 2)  # Linux's id for a process's clock

    def _stop(self) -> None:
        if self.process is not None:
            self.process.kill()
            self.process.communicate()
            self.process = None

    def close(self) -> None:
        self._stop()
        self.folder.cleanup()


class K2(Contender):
    """All the utterances in one batch, which is k2's fastest way."""

    name = "k2"
    modules = ("k2",)
    commands = K2_GRAMMAR_ROUTE
    pruning: ClassVar[Choices] = {"beam": BEAMS, "max_active": ACTIVE, "min_active": [30, 5, 0]}
    start: ClassVar[Options] = {**FIRST_WEIGHTS, "beam": 20, "max_active": 300, "min_active": 30}

    def __init__(self, graph: Any = None) -> None:
        import k2
        import torch

        torch.set_num_threads(1)
        self.graph = k2.create_fsa_vec([k2_graph(k2) if graph is None else graph])
        self.lm_scores = self.graph.scores.clone()
        row_splits = self.graph.aux_labels.shape.row_splits(1)
        self.word_counts = row_splits.diff() * (self.graph.labels != -1)

    def configure(self, options: Options) -> None:
        self.options = options
        self.graph.scores = (
            options["lm_weight"] * self.lm_scores + options["word_score"] * self.word_counts
        )

    def lattices(self, utterances: Sequence[Matrix], lattice_beam: float) -> Any:
        """The utterances must come longest first."""
        import k2
        import torch

        padded = torch.nn.utils.rnn.pad_sequence(list(map(torch.from_numpy, utterances)), True)
        segments = [[at, 0, len(scores)] for at, scores in enumerate(utterances)]
        most = self.options["max_active"]
        return k2.intersect_dense_pruned(
            self.graph,
            k2.DenseFsaVec(padded, torch.tensor(segments, dtype=torch.int32)),
            search_beam=self.options["beam"],
            output_beam=lattice_beam,
            min_active_states=min(self.options["min_active"], most - 1),
            max_active_states=most,
            allow_partial=True,
        )

    def decode(self, utterances: Sequence[Matrix]) -> list[str]:
        import k2

        order = sorted(range(len(utterances)), key=lambda at: -len(utterances[at]))
        # Only the best path is wanted, so the lattice may be thin.
        best = k2.shortest_path(self.lattices([utterances[at] for at in order], 0.1), False)
        words = best.aux_labels.remove_values_leq(0)
        shape = best.arcs.shape().remove_axis(1).compose(words.shape).remove_axis(1)
        texts = dict(zip(order, k2.RaggedTensor(shape, words.values).tolist(), strict=True))
        return [" ".join(word_names()[id] for id in texts[at]) for at in range(len(order))]


CONTENDERS: list[type[Contender]] = [
    *(Pathsum, PathsumClosed, PathsumOnGraph),
    *(Flashlight, Pyctcdecode, Kaldi, K2),
]


def available(contenders: Sequence[type[Contender]]) -> list[type[Contender]]:
    for contender in contenders:
        if missing := contender.missing():
            print_left_out(contender.name, f"it needs {', '.join(missing)}")
    return [contender for contender in contenders if not contender.missing()]
