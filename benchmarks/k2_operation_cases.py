"""One k2 program for each operation, on inputs of two sizes. It runs on whichever `k2` is given."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor

TOKENS = 30


@dataclass(frozen=True)
class Size:
    members: int
    frames: int
    width: int
    """States in a frame. Each has four arcs to the next frame."""
    rows: int
    """Of the ragged tensors and label lists, which have five values a row on average."""


SIZES = {"small": Size(4, 5, 2, 8), "large": Size(16, 200, 80, 100_000)}


def integers(low: int, high: int, count: int) -> Tensor:
    return torch.randint(low, high, (count,), dtype=torch.int32)


class Inputs:
    """The same for both libraries. Whatever k2 would cache results in is copied for each call."""

    def __init__(self, k2: Any, size: Size) -> None:
        self.k2, self.size = k2, size
        torch.manual_seed(0)
        self.members = [self._lattice() for _ in range(size.members)]
        self.lattices = k2.create_fsa_vec(self.members)
        self.lists = [integers(1, TOKENS, count).tolist() for count in integers(1, 10, size.rows)]
        self.ragged = k2.RaggedTensor(self.lists)
        self.floats = k2.RaggedTensor(self.ragged.shape, torch.rand(self.ragged.numel()))
        self.rows = integers(0, size.rows, size.rows)
        self.chosen = integers(0, size.members, size.members)
        self.targets = self.lists[: size.rows // 10 + 4]
        self.lm_scores = self.lattices.lm_scores
        self.arc_map = integers(-1, self.lattices.num_arcs, self.lattices.num_arcs)
        self.bigram = self._bigram()

    def _lattice(self) -> Any:
        """Acyclic and unsorted, with some dead ends and a few epsilons."""
        width, last = self.size.width, self.size.frames * self.size.width
        sources = torch.arange(last, dtype=torch.int32).repeat_interleave(4)
        count = len(sources)
        destinations = ((sources // width + 1) * width + integers(0, width, count)).clamp_max(last)
        labels = integers(0, TOKENS, count).masked_fill(destinations == last, -1)
        scores = -torch.rand(count)
        fsa = self.k2.Fsa(torch.stack([sources, destinations, labels, scores.view(torch.int32)], 1))
        fsa.aux_labels = torch.where(labels < 0, -1, integers(0, 4 * TOKENS, count) // 4).int()
        fsa.lm_scores = scores / 2
        return fsa

    def _bigram(self) -> Any:
        """Of two states, so that intersections are about twice their other operand."""
        arcs = [f"{state} {token % 2} {token} -0.5" for state in (0, 1) for token in range(TOKENS)]
        lines = [*arcs[:TOKENS], "0 2 -1 0", *arcs[TOKENS:], "1 2 -1 0", "2"]
        return self.k2.create_fsa_vec([self.k2.Fsa.from_str("\n".join(lines))])

    @cached_property
    def ordered(self) -> Any:
        return self.k2.arc_sort(self.k2.connect(self.lattices))

    @cached_property
    def shuffled(self) -> Any:
        """Its states are in no order."""
        return self.k2.reverse(self.ordered)

    @cached_property
    def worded(self) -> Any:
        """With ragged aux labels."""
        fsa = self.lattices.clone()
        rows = torch.arange(fsa.num_arcs, dtype=torch.int32) % self.size.rows
        fsa.aux_labels = self.ragged.index(rows, 0)[0].remove_values_leq(TOKENS - 5)
        return fsa

    @cached_property
    def words(self) -> Any:
        """The union of the lists, which determinizes to a tree."""
        return self.k2.union(self.k2.linear_fst(self.lists, self.lists))

    @cached_property
    def chains(self) -> Any:
        return self.k2.linear_fsa(self.lists)

    @cached_property
    def text(self) -> str:
        return str(self.k2.to_str_simple(self.members[0]))

    def fresh(self, requires_grad: bool = False) -> Any:
        return self.lattices.clone().requires_grad_(requires_grad)


def with_gradient(method: str, lattices: Any) -> Tensor:
    scores = getattr(lattices, method)(True, True)
    scores.backward(torch.isfinite(scores).double())
    gradient: Tensor = lattices.grad
    return gradient


def edit_distances(k2: Any, lists: list[list[int]]) -> Any:
    refs, hyps = k2.levenshtein_graph(lists), k2.levenshtein_graph(lists[::-1])
    partners = torch.arange(len(lists), dtype=torch.int32)
    return k2.levenshtein_alignment(refs, hyps, partners, True)


def rescale(lattices: Any) -> Any:
    lattices.scores = lattices.scores * 0.5
    return lattices


Case = Callable[[Any, Inputs], Callable[[], Any]]
"""Does what is not timed, and gives the call that is."""

GRAPH_CASES: dict[str, Case] = {
    "linear_fsa": lambda k2, x: partial(k2.linear_fsa, x.lists),
    "ctc_graph": lambda k2, x: partial(k2.ctc_graph, x.lists),
    "ctc_topo": lambda k2, x: partial(k2.ctc_topo, 12 * x.size.width),
    "levenshtein_alignment": lambda k2, x: partial(edit_distances, k2, x.targets),
    "from_str": lambda k2, x: partial(k2.Fsa.from_str, x.text, acceptor=False),
    "to_str_simple": lambda k2, x: partial(k2.to_str_simple, x.members[0]),
    "from_dict": lambda k2, x: partial(k2.Fsa.from_dict, x.lattices.as_dict()),
    "as_dict": lambda k2, x: x.lattices.as_dict,
    "clone": lambda k2, x: x.lattices.clone,
    "assigning scores": lambda k2, x: partial(rescale, x.fresh()),
    "create_fsa_vec": lambda k2, x: partial(k2.create_fsa_vec, x.members),
    "cat": lambda k2, x: partial(k2.cat, [x.lattices, x.lattices]),
    "index_fsa": lambda k2, x: partial(k2.index_fsa, x.lattices, x.chosen),
    "fsas[i]": lambda k2, x: partial(x.lattices.__getitem__, 1),
    "arc_sort": lambda k2, x: partial(k2.arc_sort, x.lattices),
    "connect": lambda k2, x: partial(k2.connect, x.lattices),
    "top_sort": lambda k2, x: partial(k2.top_sort, x.shuffled),
    "invert": lambda k2, x: partial(k2.invert, x.lattices),
    "invert, ragged": lambda k2, x: partial(k2.invert, x.worded),
    "reverse": lambda k2, x: partial(k2.reverse, x.lattices),
    "union": lambda k2, x: partial(k2.union, x.lattices),
    "add_epsilon_self_loops": lambda k2, x: partial(k2.add_epsilon_self_loops, x.lattices),
    "remove_epsilon_self_loops": lambda k2, x: partial(k2.remove_epsilon_self_loops, x.lattices),
    "linear_fsa_with_self_loops": lambda k2, x: partial(k2.linear_fsa_with_self_loops, x.chains),
    "remove_epsilon": lambda k2, x: partial(k2.remove_epsilon, x.ordered),
    "determinize": lambda k2, x: partial(k2.determinize, x.words),
    "intersect": lambda k2, x: partial(k2.intersect, x.bigram, x.ordered, False),
    "intersect_device": lambda k2, x: partial(
        k2.intersect_device, x.bigram, x.lattices, x.chosen * 0, True
    ),
    "compose": lambda k2, x: partial(
        k2.compose, k2.arc_sort(k2.ctc_topo(TOKENS)), k2.linear_fsa(x.targets)
    ),
    "get_tot_scores": lambda k2, x: partial(x.fresh().get_tot_scores, True, True),
    "get_tot_scores, gradient": lambda k2, x: partial(
        with_gradient, "get_tot_scores", x.fresh(True)
    ),
    "get_forward_scores, gradient": lambda k2, x: partial(
        with_gradient, "get_forward_scores", x.fresh(True)
    ),
    "get_backward_scores": lambda k2, x: partial(x.fresh().get_backward_scores, True, True),
    "get_arc_post": lambda k2, x: partial(x.fresh().get_arc_post, True, True),
    "shortest_path": lambda k2, x: partial(k2.shortest_path, x.fresh(), True),
    "random_paths": lambda k2, x: partial(k2.random_paths, x.fresh(), True, 100),
    "prune_on_arc_post": lambda k2, x: partial(k2.prune_on_arc_post, x.fresh(), 1e-3, True),
    "Nbest.from_lattice": lambda k2, x: partial(k2.Nbest.from_lattice, x.fresh(), 100),
}

ARRAY_CASES: dict[str, Case] = {
    "RaggedTensor(lists)": lambda k2, x: partial(k2.RaggedTensor, x.lists),
    "tolist": lambda k2, x: x.ragged.tolist,
    "index": lambda k2, x: partial(x.ragged.index, x.rows, 0),
    "remove_values_leq": lambda k2, x: partial(x.ragged.remove_values_leq, 10),
    "unique": lambda k2, x: x.ragged.unique,
    "sum": lambda k2, x: x.floats.sum,
    "argmax": lambda k2, x: x.floats.argmax,
    "sort_": lambda k2, x: partial(x.floats.clone().sort_, True, True),
    "normalize": lambda k2, x: partial(x.floats.normalize, True),
    "pad": lambda k2, x: partial(x.ragged.pad, "constant", 0),
    "ragged.cat": lambda k2, x: partial(k2.ragged.cat, [x.ragged, x.ragged], 0),
    "ragged.index": lambda k2, x: partial(k2.ragged.index, x.lm_scores, x.ragged),
    "index_select": lambda k2, x: partial(k2.index_select, x.lm_scores, x.arc_map),
}
