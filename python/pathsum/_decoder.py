"""Beam search over CTC scores."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from . import _arguments, _core
from ._arguments import Path, core_path, host_resources
from ._arrays import Place, as_array, as_ids
from ._fsa import Fsa
from ._hotwords import HotwordCache, HotwordsLike
from ._hypothesis import Hypothesis, hypotheses_of
from ._lattice import Lattice, Stream
from ._lexicon import Lexicon
from ._ngram import NgramLm
from ._symbols import SymbolsLike, core_symbols
from ._tokens import Tokens, checked_tokens

_NUMBERS = (
    "lm_weight",
    "word_score",
    "unknown_score",
    "unknown_letter_score",
    "beam",
    "lattice_beam",
)
_OPTIONS = (*_NUMBERS, "max_active", "semiring")
_LM_UNITS = "auto", "words", "tokens"


def _core_options(operation: str, options: dict[str, Any]) -> tuple[Any, ...]:
    for name in options.keys() - _OPTIONS:
        raise TypeError(f"{operation}: {name!r} is not an option; they are {', '.join(_OPTIONS)}")

    def converted(name: str, value: Any) -> Any:
        if name == "semiring":
            return _arguments.choice(operation, name, value, "tropical", "log") == "log"
        return _arguments.real(name, value) if name in _NUMBERS else _arguments.integer(name, value)

    return tuple(
        None if options.get(name) is None else converted(name, options[name]) for name in _OPTIONS
    )


def _check_part(name: str, value: Any, kind: type) -> None:
    if value is not None and not isinstance(value, kind):
        raise TypeError(
            f"Decoder: {name} is a {type(value).__name__}, but must be a pathsum.{kind.__name__}; "
            f"for a file, use {kind.__name__}.read"
        )


class Decoder:
    """An immutable beam search. Threads may share it, and it pickles.

    Give tokens, with or without a lexicon and a language model; or a ready-made graph.

    Args:
        tokens: What the columns stand for.
        lexicon: The words that may be said. Without it, a model's words are spelled in the tokens.
        lm: An n-gram model of words or of tokens, with exact back-off.
        lm_unit: "words" or "tokens". "auto" means tokens if nearly all the model's words are, the
            separator among them.
        graph: A transducer to words, such as an HLG.
        words: Names for the graph's outputs, in place of its own.
        topology: "ctc" if the graph reads tokens, as an LG does, and not a column for each frame.
        lm_weight: 0.5 with a model, and 1 with a graph.
        word_score: For each word: 0.
        unknown_score: For each word outside the vocabulary: -5 without a lexicon, and with one
            -inf, which allows no such word.
        unknown_letter_score: For each character of such a word, or token with a lexicon: -1.
        beam: A path is dropped once it is this far behind the best at its frame: 16.
        lattice_beam: Lattices and n-best lists keep the whole paths within this of the best: 8.
        max_active: The most paths to keep at a frame: 1,000.
        semiring: "tropical" ranks hypotheses by their best alignments. "log" ranks the best
            candidates again, by the exact sum over all their alignments.
        memory_limit: The most bytes of working memory that each call may use, unless it says
            otherwise. The default is 4 GiB.
        threads: The default for each call.
    """

    __module__ = "pathsum"

    def __init__(
        self,
        tokens: Tokens | None = None,
        *,
        lexicon: Lexicon | None = None,
        lm: NgramLm | None = None,
        lm_unit: str = "auto",
        graph: Fsa | None = None,
        words: SymbolsLike | None = None,
        topology: str | None = None,
        lm_weight: float | None = None,
        word_score: float | None = None,
        unknown_score: float | None = None,
        unknown_letter_score: float | None = None,
        beam: float | None = None,
        lattice_beam: float | None = None,
        max_active: int | None = None,
        semiring: str | None = None,
        memory_limit: float | None = None,
        threads: int | None = None,
    ) -> None:
        _check_part("lexicon", lexicon, Lexicon)
        _check_part("lm", lm, NgramLm)
        _check_part("graph", graph, Fsa)
        parts = (
            None if tokens is None else checked_tokens("Decoder", tokens),
            None if lexicon is None else lexicon._lexicon,
            None if lm is None else lm._lm,
            _LM_UNITS.index(_arguments.choice("Decoder", "lm_unit", lm_unit, *_LM_UNITS)),
            None if graph is None else graph._current(),
            core_symbols(words),
            0
            if topology is None
            else ("none", "ctc").index(
                _arguments.choice("Decoder", "topology", topology, "none", "ctc")
            ),
        )
        values = lm_weight, word_score, unknown_score, unknown_letter_score, beam, lattice_beam
        options = dict(zip(_OPTIONS, (*values, max_active, semiring), strict=True))
        resources = host_resources(memory_limit, threads)
        self._adopt(
            _core.Decoder.make(parts, _core_options("Decoder", options), resources),
            memory_limit,
            threads,
        )

    def _adopt(
        self, decoder: _core.Decoder, memory_limit: float | None, threads: int | None
    ) -> "Decoder":
        self._decoder, self._memory_limit, self._threads = decoder, memory_limit, threads
        self._hotwords = HotwordCache()
        return self

    @classmethod
    def load(
        cls,
        path: Path,
        *,
        memory_limit: float | None = None,
        threads: int | None = None,
        **options: Any,
    ) -> "Decoder":
        """Opens what `save` wrote. `options` replace the saved ones, such as `beam`.

        A large file is mapped into memory, and must not be changed in place while it is in use.
        """
        decoder = _core.Decoder.load(
            core_path("Decoder.load", path),
            _core_options("Decoder.load", options),
            host_resources(memory_limit, threads),
        )
        return cls.__new__(cls)._adopt(decoder, memory_limit, threads)

    def save(self, path: Path) -> None:
        """Writes its parts and its options to one file, whole or not at all."""
        self._decoder.save(core_path("Decoder.save", path), host_resources())

    def with_options(self, **options: Any) -> "Decoder":
        """With other weights, beams or semiring. It shares everything else, so it costs nothing."""
        decoder = self._decoder.with_options(_core_options("Decoder.with_options", options))
        return type(self).__new__(type(self))._adopt(decoder, self._memory_limit, self._threads)

    @property
    def options(self) -> dict[str, Any]:
        """The value of each that `with_options` takes."""
        *values, is_log = self._decoder.options()
        return dict(zip(_OPTIONS, (*values, "log" if is_log else "tropical"), strict=True))

    @cached_property
    def tokens(self) -> Tokens | None:
        """For a graph that was given none, those that its input symbols name, if any."""
        tokens = self._decoder.parts()[0]
        return None if tokens is None else Tokens._of(tokens)

    @cached_property
    def lexicon(self) -> Lexicon | None:
        """The lexicon that it was made with, if any."""
        lexicon, tokens = self._decoder.parts()[1], self.tokens
        return (
            None
            if lexicon is None or tokens is None
            else Lexicon.__new__(Lexicon)._adopt(lexicon, tokens)
        )

    @cached_property
    def lm(self) -> NgramLm | None:
        """The language model that it was made with, if any."""
        lm = self._decoder.parts()[2]
        return None if lm is None else NgramLm._of(lm)

    @property
    def lm_unit(self) -> str | None:
        """Whether the model is of "words" or of "tokens"."""
        return None if self.lm is None else _LM_UNITS[self._decoder.parts()[3]]

    @cached_property
    def graph(self) -> Fsa | None:
        """The ready-made graph that it searches, if any, with its words' names."""
        *_, graph, words, _ = self._decoder.parts()
        return None if graph is None else Fsa._of(graph.with_symbols(graph.input_symbols, words))

    @property
    def topology(self) -> str | None:
        """It is "ctc" if its graph reads tokens, and otherwise None."""
        return "ctc" if self._decoder.parts()[6] else None

    def decode(
        self,
        log_probs: Any,
        lengths: Any = None,
        *,
        nbest: int = 1,
        hotwords: HotwordsLike = None,
        from_logits: bool = False,
        memory_limit: float | None = None,
        threads: int | None = None,
    ) -> Any:
        """For each utterance, a list of its best hypotheses, in order, with distinct words.

        Args:
            log_probs: `[batch, time, classes]`, or a list of `[time, classes]` of any lengths; any
                DLPack arrays. One `[time, classes]` gives one list. Scores on a GPU are searched
                there.
            lengths: Each utterance's number of frames. The default is all of them.
            nbest: The most hypotheses to give. There is always one.
            hotwords: Words or phrases to favour, or a mapping of them to their boosts. A boost is
                added each time that a hypothesis holds all of its hotword; the default is 6.
            from_logits: Apply log-softmax first.
            memory_limit: The most bytes of working memory to use. An utterance that would need more
                by itself is searched with narrower beams, and says so.
            threads: The most CPU threads to use. The default is every core or, for a PyTorch
                tensor, `torch.get_num_threads()`.
        """
        batch, is_batch, resources = self._lend(
            "Decoder.decode", log_probs, lengths, memory_limit, threads
        )
        found = self._decoder.decode(batch, self._asked(nbest, hotwords, from_logits), resources)
        return list(map(hypotheses_of, found)) if is_batch else hypotheses_of(found[0])

    def lattices(
        self,
        log_probs: Any,
        lengths: Any = None,
        *,
        hotwords: HotwordsLike = None,
        from_logits: bool = False,
        memory_limit: float | None = None,
        threads: int | None = None,
    ) -> Any:
        """As `decode`, but each utterance gives a `Lattice`."""
        batch, is_batch, resources = self._lend(
            "Decoder.lattices", log_probs, lengths, memory_limit, threads
        )
        found = self._decoder.lattices(batch, self._asked(1, hotwords, from_logits), resources)
        lattices = [Lattice._of(each, resources.memory_limit) for each in found]
        return lattices if is_batch else lattices[0]

    def stream(
        self,
        hotwords: HotwordsLike = None,
        *,
        nbest: int = 1,
        from_logits: bool = False,
        memory_limit: float | None = None,
    ) -> Stream:
        """Starts an utterance whose frames are still to come. The arguments are as in `decode`."""
        resources = host_resources(self._memory_limit if memory_limit is None else memory_limit)
        stream = self._decoder.stream(self._asked(nbest, hotwords, from_logits), resources)
        return Stream._of(stream, resources.memory_limit)

    def feed(
        self,
        streams: Sequence[Stream],
        log_probs: Any,
        lengths: Any = None,
        *,
        memory_limit: float | None = None,
        threads: int | None = None,
    ) -> None:
        """Gives each of this decoder's streams its next chunk, all at once.

        The other arguments are as in `decode`. If a chunk is refused, all the streams stay as they
        were.
        """
        if not isinstance(streams, Sequence) or not all(isinstance(s, Stream) for s in streams):
            raise TypeError("Decoder.feed: streams must be a list of what Decoder.stream gave")
        batch, _, resources = self._lend("Decoder.feed", log_probs, lengths, memory_limit, threads)
        self._decoder.feed([stream._stream for stream in streams], batch, resources)

    def rescore(
        self,
        results: Sequence[Hypothesis] | Sequence[Sequence[Hypothesis]],
        lm: NgramLm | Callable[[list[str]], Any],
        *,
        lm_weight: float | None = None,
        keep: float = 0,
        batch_size: int = 64,
    ) -> Any:
        """Gives this decoder's hypotheses another model's scores, and sorts each list again.

        Args:
            results: What `decode` gave: one list, or one for each utterance.
            lm: An n-gram model; or a function, such as a neural model's, that takes a list of texts
                and gives the natural log of each one's probability. It sees each text once.
            lm_weight: The new model's weight. The default is the decoder's.
            keep: `lm_score` becomes this much of the old one, plus the rest of the new one.
            batch_size: The most texts that the function is given at once.
        """
        if not isinstance(lm, NgramLm) and not callable(lm):
            raise TypeError(
                f"Decoder.rescore: lm is a {type(lm).__name__}, but must be an NgramLm or callable"
            )
        given: list[Any] = list(results)
        is_batch = not any(isinstance(each, Hypothesis) for each in given)
        lists = given if is_batch else [given]
        if not all(
            isinstance(each, Sequence) and all(isinstance(h, Hypothesis) for h in each)
            for each in lists
        ):
            raise TypeError("Decoder.rescore: results must be what decode gave")
        weight = None if lm_weight is None else _arguments.real("lm_weight", lm_weight)
        found = self._decoder.rescore(
            [[hypothesis._found for hypothesis in each] for each in lists],
            lm._lm if isinstance(lm, NgramLm) else lambda texts: _floats(lm(texts)),
            (weight, _arguments.real("keep", keep), _arguments.integer("batch_size", batch_size)),
            host_resources(self._memory_limit),
        )
        return list(map(hypotheses_of, found)) if is_batch else hypotheses_of(found[0])

    def _asked(
        self, nbest: int, hotwords: HotwordsLike, from_logits: bool
    ) -> tuple[int, _core.Hotwords, bool]:
        return (
            _arguments.integer("nbest", nbest),
            self._hotwords.core_hotwords(hotwords),
            bool(from_logits),
        )

    def _lend(
        self,
        operation: str,
        log_probs: Any,
        lengths: Any,
        memory_limit: float | None,
        threads: int | None,
    ) -> tuple[tuple[Any, Any, list[Any]], bool, _arguments.Resources]:
        """The scores as the core takes them, whether they are a batch, and the call's resources."""
        memory_limit = self._memory_limit if memory_limit is None else memory_limit
        threads = self._threads if threads is None else threads
        is_list = isinstance(log_probs, (list, tuple)) and all(
            len(getattr(each, "shape", ())) == 2 for each in log_probs
        )
        if not is_list:
            place = Place(as_array("log_probs", log_probs))
            _arguments.check_score_axes(operation, place.shape, "batch, time")
            lent = place.lend(place.scores), place.lend(as_ids("lengths", lengths))
            return (*lent, []), len(place.shape) == 3, place.resources(threads, memory_limit)
        if lengths is not None:
            raise ValueError(f"{operation}: log_probs is a list, whose arrays need no lengths")
        arrays = [as_array("log_probs", each) for each in log_probs]
        first = Place(arrays[0] if arrays else np.zeros(0))
        return (
            (None, None, list(map(first.lend, arrays))),
            True,
            first.resources(threads, memory_limit),
        )

    def __getstate__(self) -> dict[str, Any]:
        stored = self._decoder.to_bytes(host_resources(math.inf))
        return {"decoder": stored, "memory_limit": self._memory_limit, "threads": self._threads}

    def __setstate__(self, state: dict[str, Any]) -> None:
        decoder = _core.Decoder.from_bytes(state["decoder"], host_resources(math.inf))
        self._adopt(decoder, state["memory_limit"], state["threads"])

    def __copy__(self) -> "Decoder":
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> "Decoder":
        return self

    def __repr__(self) -> str:
        parts = [f"{len(self.tokens)} tokens"] if self.tokens else []
        parts += [repr(part) for part in (self.lexicon, self.lm, self.graph) if part is not None]
        return f"<Decoder: {', '.join(parts)}>"


def _floats(scores: Any) -> list[float]:
    values = scores.tolist() if hasattr(scores, "tolist") else scores
    try:
        return [float(each) for each in values]
    except (TypeError, ValueError):
        raise TypeError(
            f"Decoder.rescore: the function gave a {type(scores).__name__}, but must give a "
            "number for each text"
        ) from None
