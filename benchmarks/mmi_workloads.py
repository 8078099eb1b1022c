"""The LF-MMI benchmarks' inputs, and the steps that are timed, ours and k2's."""

import gzip
import lzma
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from ctc_workloads import Step
from measuring import data_file
from torch import Tensor

import pathsum
import pathsum.torch

MODELS = ("phone3", "bpe2")
KINDS = ("plain", "mixed lengths", "confident", "blank-heavy")
FRAMES = 250
LABELS = 60


@dataclass
class Model:
    name: str

    @cached_property
    def lm(self) -> pathsum.NgramLm:
        return pathsum.NgramLm.read(data_file(f"lm/{self.name}.arpa.gz"))

    @cached_property
    def tokens(self) -> pathsum.Tokens:
        said = [word for word in self.lm.words if word not in ("<s>", "</s>", "<unk>")]
        return pathsum.Tokens(["<blk>", *said])

    def denominator_by(self, k2: Any) -> Any:
        """As icefall makes it, with either library: back-off is epsilon, and is then removed."""
        grammar = self.lm.to_fsa(self.tokens)
        labels = np.where(grammar.labels == pathsum.EPSILON, 0, grammar.labels)
        columns = grammar.sources, grammar.destinations, labels, grammar.scores.view(np.int32)
        without_epsilons = k2.connect(k2.remove_epsilon(k2.Fsa(torch.tensor(np.stack(columns, 1)))))
        with_loops = k2.arc_sort(k2.add_epsilon_self_loops(without_epsilons))
        topology = k2.arc_sort(k2.ctc_topo(len(self.tokens) - 1).invert())
        composed = k2.intersect(topology, with_loops, treat_epsilons_specially=False)
        return k2.arc_sort(composed.invert())

    @cached_property
    def k2_graph(self) -> Any:
        import k2

        return k2.create_fsa_vec([self.denominator_by(k2)])

    @cached_property
    def graph(self) -> pathsum.Fsa:
        """k2's graph, arc for arc."""
        arcs = self.k2_graph.arcs.values().numpy()
        return pathsum.Fsa(np.column_stack([arcs[:, :3], arcs[:, 3].view(np.float32)]))

    def lexicon_and_sentences(self, count: int) -> tuple[pathsum.Lexicon, list[list[str]]]:
        """For phone3: CMUdict without its stress marks, and sentences of 15 of its words."""
        pronunciations: dict[str, list[list[str]]] = {}
        with gzip.open(data_file("lexicon/cmudict/cmudict.dict.gz"), "rt") as lines:
            for line in lines:
                word, *phones = line.partition("#")[0].split()
                said = pronunciations.setdefault(word.partition("(")[0].upper(), [])
                said.append([phone.rstrip("012") for phone in phones])
        with lzma.open(data_file("lm/books.txt.xz"), "rt") as lines:
            sentences = (line.split()[:15] for line in lines)
            known = (s for s in sentences if len(s) == 15 and set(s) <= pronunciations.keys())
            return pathsum.Lexicon(pronunciations, self.tokens), [next(known) for _ in range(count)]


@dataclass
class Workload:
    model: Model
    scores: Tensor
    targets: Any
    lengths: Tensor

    @classmethod
    def make(
        cls, model: Model, batch: int, kind: str = "plain", frames: int = FRAMES
    ) -> "Workload":
        random = torch.Generator().manual_seed(0)
        classes = len(model.tokens)
        logits = 2 * torch.randn(batch, frames, classes, generator=random)
        targets = torch.randint(1, classes, (batch, LABELS * frames // FRAMES), generator=random)
        share = torch.ones(batch)
        if kind == "mixed lengths":
            share[1:].uniform_(0.4, 1, generator=random)
        if kind == "confident":
            logits *= 8
        if kind == "blank-heavy":
            logits[..., 0] += 15
        return cls(model, logits.log_softmax(-1), targets, (share * frames).long())

    def to(self, *where: Any) -> "Workload":
        return Workload(self.model, self.scores.to(*where), self.targets, self.lengths)

    def mmi(self, **options: Any) -> Step:
        loss = pathsum.torch.MMILoss(self.model.tokens, self.model.lm, **options)
        loss.to(self.scores.device)
        return self._step(
            lambda scores: loss(scores, self.targets, self.lengths), *loss.parameters()
        )

    def graph_score(self) -> Step:
        graph = self.model.graph
        return self._step(lambda scores: pathsum.torch.graph_score(scores, graph, self.lengths))

    def k2(self, beam: float) -> Step:
        """The denominator alone."""
        import k2

        def totals(scores: Tensor, lengths: Tensor) -> Tensor:
            rows = [[at, 0, length] for at, length in enumerate(lengths.tolist())]
            dense = k2.DenseFsaVec(scores, torch.tensor(rows, dtype=torch.int32))
            which = torch.zeros(len(rows), dtype=torch.int32)
            lattice = k2.intersect_dense(k2.index_fsa(self.model.k2_graph, which), dense, beam)
            result: Tensor = lattice.get_tot_scores(log_semiring=True, use_double_scores=True)
            return result

        return self._step(lambda scores: totals(scores, self.lengths))

    def _step(self, values_of: Callable[[Tensor], Tensor], *parameters: Tensor) -> Step:
        scores = self.scores.clone().requires_grad_()

        def step() -> tuple[Tensor, Tensor]:
            values = values_of(scores)
            return values.detach(), torch.autograd.grad(values.sum(), [scores, *parameters])[0]

        return step
