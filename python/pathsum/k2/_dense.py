"""Intersecting graphs with a network's frame scores."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .._arguments import integer
from .._errors import warn
from . import _rows, _scores
from ._algorithms import known_connected
from ._arcs import RaggedArc
from ._attributes import PerArc
from ._dense_fsa_vec import DenseFsaVec, whole_sequences
from ._dense_search import Lattices, Pruning, Search, paired_up
from ._dense_totals import Pairing, distinct_copy, exact_totals
from ._differentiable import needs_gradient
from ._fsa import Fsa
from ._results import checked, gathered

_EXACT = "k2.intersect_dense"
_PRUNED = "k2.intersect_dense_pruned"
_MAX_STATES = 15_000_000
_MAX_ARCS = 2**30

IndexNames = tuple[str | None, str | None]
"""What to call each arc's row of the scores, and its frame."""


def _check_names(operation: str, graphs: Fsa, names: IndexNames) -> None:
    for name in names:
        if name is not None and (hasattr(graphs, name) or names[0] == names[1]):
            raise ValueError(f"{operation}: the lattice would have two attributes named {name!r}")


def _fill(lattice: Fsa, made: Lattices, graphs: Fsa, dense: DenseFsaVec, names: IndexNames) -> None:
    """Gives it its arcs, their attributes, and their scores' gradient."""
    attributes: dict[str, PerArc] = gathered(graphs, made.origins)
    if names[0] is not None:
        attributes[names[0]] = made.rows
    if names[1] is not None:
        shape = dense.shape()
        first_rows = _rows.gather(shape.row_splits(1), shape.row_ids(1))
        attributes[names[1]] = made.rows - _rows.gather(first_rows, made.rows)
    lattice._fill(made.arcs, attributes)
    sources: list[tuple[Any, Tensor]] = [(graphs, made.origins)]
    if needs_gradient(dense.scores):
        sources.append((dense, made.score_places(dense)))
    _scores.trace(lattice, *sources)
    known_connected(lattice)


class _LazyLattice(Fsa):
    """It has no arcs until something but its totals, its shape or its metadata is read."""

    _make: Callable[[], Lattices]
    _operands: tuple[Fsa, DenseFsaVec, Pairing, IndexNames]
    _is_differentiable: bool
    _first_revision: int

    def _build(self) -> None:
        graphs, dense, _, names = self._operands
        with torch.set_grad_enabled(self._is_differentiable):
            _fill(self, self._make(), graphs, dense, names)
        self.__dict__["_first_revision"] = self._arcs._revision()

    @property
    def shape(self) -> tuple[int | None, ...]:
        return len(self._operands[2].graphs), None, None

    @property
    def device(self) -> torch.device:
        return self._operands[1].device

    def _is_as_made(self) -> bool:
        """False once the program has changed the arcs, or wants a gradient in their scores."""
        if "_arcs" not in self.__dict__:
            return True
        scores = self._differentiable_scores()
        if scores is not None and (scores.is_leaf or scores.retains_grad):
            return False
        return self.arcs._revision() == self._first_revision

    def get_tot_scores(self, use_double_scores: bool, log_semiring: bool) -> Tensor:
        """Over every path, pruned or not, for as long as the lattice is as it was made."""
        if not self._is_as_made():
            return super().get_tot_scores(use_double_scores, log_semiring)
        with torch.set_grad_enabled(self._is_differentiable and torch.is_grad_enabled()):
            totals = exact_totals(*self._operands[:3], log_semiring)
            return totals.double() if use_double_scores else totals.float()


def _within_size(
    search: Search, pairing: Pairing, pruning: Pruning, max_states: int, max_arcs: int
) -> Lattices:
    """Narrows the beam until the lattices fit, or hold little but the best paths."""
    beam = pruning.output_beam
    while True:
        made = search.lattices(pairing, pruning._replace(output_beam=beam))
        states, arcs = len(made.arcs._both_offsets()[1]) - 1, made.arcs._count
        if (states <= max_states and arcs <= max_arcs) or beam < 0.01:
            break
        del made
        beam = 0.5 * min(beam, 200)
    if beam != pruning.output_beam:
        warn(
            f"{_EXACT}: output_beam was cut to {beam:g} for max_states and max_arcs, and the "
            f"lattice has {states} states and {arcs} arcs"
        )
    return made


def intersect_dense(
    a_fsas: Fsa,
    b_fsas: DenseFsaVec,
    output_beam: float,
    max_states: int = _MAX_STATES,
    max_arcs: int = _MAX_ARCS,
    a_to_b_map: Tensor | None = None,
    seqframe_idx_name: str | None = None,
    frame_idx_name: str | None = None,
) -> Fsa:
    """The paths of each graph that read its segment's frames, one label to a frame.

    `get_tot_scores` of the result sums every path exactly, and builds no lattice. Reading anything
    else builds one, of the arcs on paths within `output_beam` of the best. Both are differentiable
    in the graphs' scores and the frames'.

    Args:
        a_fsas: A graph for each segment, or one for them all. They need not be sorted.
        max_states: With `max_arcs`, a size to which the beam is narrowed, with a warning.
        a_to_b_map: Each graph's segment, in any order.
        seqframe_idx_name: Names an attribute for each arc's row of `b_fsas.scores`.
        frame_idx_name: Names one for its frame within its segment.
    """
    arcs = checked(_EXACT, a_fsas)
    given = paired_up(_EXACT, arcs, b_fsas, a_to_b_map)
    pruning = Pruning(output_beam=output_beam).checked(_EXACT)
    sizes = integer(f"{_EXACT}: max_states", max_states), integer(f"{_EXACT}: max_arcs", max_arcs)
    names = seqframe_idx_name, frame_idx_name
    _check_names(_EXACT, a_fsas, names)
    (graphs, places), dense = distinct_copy(a_fsas), b_fsas._snapshot()
    _scores.lend_with_checked_scores(_EXACT, graphs.arcs)
    pairing = Pairing([places[at] for at in given.graphs], given.segments)
    lattice = object.__new__(_LazyLattice)
    lattice.__dict__.update(
        _non_tensor_attr=a_fsas._non_tensor_attr.copy(),
        _make=lambda: _within_size(Search(_EXACT, graphs.arcs, dense), pairing, pruning, *sizes),
        _operands=(graphs, dense, pairing, names),
        _is_differentiable=torch.is_grad_enabled(),
    )
    return lattice


def _pruned(arcs: RaggedArc, dense: DenseFsaVec, pruning: Pruning, is_partial: bool) -> Lattices:
    pairing, pruning = paired_up(_PRUNED, arcs, dense), pruning.checked(_PRUNED)
    return Search(_PRUNED, arcs, dense).lattices(
        pairing, pruning, "partial" if is_partial else "final"
    )


def intersect_dense_pruned(
    a_fsas: Fsa,
    b_fsas: DenseFsaVec,
    search_beam: float,
    output_beam: float,
    min_active_states: int,
    max_active_states: int,
    seqframe_idx_name: str | None = None,
    frame_idx_name: str | None = None,
    allow_partial: bool = False,
) -> Fsa:
    """As `intersect_dense`, by a beam search, for large graphs. Its totals are the lattice's.

    Args:
        search_beam: How far below a frame's best score a state may be, and stay. It widens while
            fewer than `min_active_states` stay, and narrows while more than `max_active_states` do.
        allow_partial: If no path that the search kept can end, let them all end where they are.
    """
    arcs = checked(_PRUNED, a_fsas)
    names = seqframe_idx_name, frame_idx_name
    _check_names(_PRUNED, a_fsas, names)
    pruning = Pruning(search_beam, output_beam, min_active_states, max_active_states)
    made = _pruned(arcs, b_fsas, pruning, allow_partial)
    lattice = Fsa._of(made.arcs, {}, a_fsas._non_tensor_attr.copy())
    _fill(lattice, made, a_fsas, b_fsas, names)
    return lattice


def get_lattice(
    log_prob: Tensor,
    log_prob_len: Tensor,
    decoding_graph: Fsa,
    search_beam: float = 20,
    output_beam: float = 8,
    min_active_states: int = 30,
    max_active_states: int = 10000,
    subsampling_factor: int = 1,
) -> Fsa:
    """`intersect_dense_pruned` of a padded batch. A length may overrun by under the factor."""
    lengths = torch.as_tensor(log_prob_len).flatten().long().tolist()
    if len(lengths) != len(log_prob):
        raise ValueError(
            f"k2.get_lattice: there are {len(lengths)} lengths for {len(log_prob)} sequences"
        )
    dense = DenseFsaVec(log_prob, whole_sequences(lengths), subsampling_factor - 1)
    return intersect_dense_pruned(
        decoding_graph, dense, search_beam, output_beam, min_active_states, max_active_states
    )


def raw_intersect_dense(
    a_fsas: RaggedArc,
    b_fsas: DenseFsaVec,
    a_to_b_map: Tensor | None,
    output_beam: float,
    max_states: int = _MAX_STATES,
    max_arcs: int = _MAX_ARCS,
) -> tuple[Any, ...]:
    """As `_k2` has it: the arcs, and their maps to the graphs and to the flattened scores."""
    pairing = paired_up(_EXACT, a_fsas, b_fsas, a_to_b_map)
    pruning = Pruning(output_beam=output_beam).checked(_EXACT)
    made = _within_size(Search(_EXACT, a_fsas, b_fsas), pairing, pruning, max_states, max_arcs)
    return made.arcs, made.origins, made.score_places(b_fsas)


def raw_intersect_dense_pruned(
    a_fsas: RaggedArc,
    b_fsas: DenseFsaVec,
    search_beam: float,
    output_beam: float,
    min_active_states: int,
    max_active_states: int,
    allow_partial: bool = False,
) -> tuple[Any, ...]:
    pruning = Pruning(search_beam, output_beam, min_active_states, max_active_states)
    made = _pruned(a_fsas, b_fsas, pruning, allow_partial)
    return made.arcs, made.origins, made.score_places(b_fsas)
