"""Calling the core's dense intersection, and making an `Fsa` of a lattice."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from torch import Tensor

from .. import _core
from .._arguments import Resources, integer, real
from ._arcs import LABEL, RaggedArc
from ._calls import CPU, as_indexes, to_dlpack
from ._dense_fsa_vec import DenseFsaVec
from ._dense_totals import Pairing
from ._results import made_by
from ._scores import lend_with_checked_scores

_MOST_INDEXES = 2**31 - 1


class Pruning(NamedTuple):
    search_beam: float = math.inf
    output_beam: float = math.inf
    min_active_states: int = 0
    max_active_states: int = _MOST_INDEXES

    def checked(self, operation: str) -> "Pruning":
        names = [f"{operation}: {name}" for name in self._fields]
        beams = [real(*named) for named in zip(names[:2], self[:2], strict=True)]
        for name, beam in zip(names, beams, strict=False):
            if not beam > 0:
                raise ValueError(f"{name} is {beam}, but must be above 0")
        least, most = (integer(*named) for named in zip(names[2:], self[2:], strict=True))
        if not 0 <= least <= most or most == 0:
            raise ValueError(
                f"{operation}: min_active_states is {least} and max_active_states {most}, but they "
                "must be in that order, and at least 0 and 1"
            )
        search_beam, output_beam = (beam if beam < 1e38 else math.inf for beam in beams)
        return Pruning(search_beam, output_beam, least, most)


def paired_up(
    operation: str, arcs: RaggedArc, dense: DenseFsaVec, a_to_b_map: Tensor | None = None
) -> Pairing:
    """Without a map, there is a graph for each segment, or one for them all."""
    if not isinstance(dense, DenseFsaVec):
        raise TypeError(f"{operation}: expected a k2.DenseFsaVec, but got a {type(dense).__name__}")
    if arcs._device != dense.device:
        raise ValueError(
            f"{operation}: the graphs are on {arcs._device}, but the scores are on {dense.device}"
        )
    graphs, segments = arcs._member_count(), dense.dim0()
    if a_to_b_map is None:
        if graphs not in (1, segments):
            raise ValueError(
                f"{operation}: there are {graphs} graphs for {segments} segments; give one for "
                "each, or one for them all"
            )
        return Pairing([at % graphs for at in range(segments)], list(range(segments)))
    partners = as_indexes(f"{operation}: a_to_b_map", a_to_b_map, CPU).tolist()
    if len(partners) != graphs:
        raise ValueError(f"{operation}: a_to_b_map has {len(partners)} entries for {graphs} graphs")
    for at, partner in enumerate(partners):
        if not 0 <= partner < segments:
            raise ValueError(f"{operation}: a_to_b_map[{at}] names segment {partner} of {segments}")
    return Pairing(list(range(graphs)), partners)


class Search:
    """Graphs and scores that are fit for the core, on the device where it will work."""

    def __init__(self, operation: str, arcs: RaggedArc, dense: DenseFsaVec) -> None:
        self._graphs, self._dense = lend_with_checked_scores(operation, arcs), dense
        place = CPU if self._graphs.gpu is None else dense.device
        scores = self._scores = dense.scores.detach().to(place).contiguous()
        if scores.numel() > _MOST_INDEXES:
            raise RuntimeError(
                f"{operation}: a lattice can be made of at most 2^31 - 1 scores, but there are "
                f"{scores.numel()}; use a smaller batch"
            )
        if scores.numel() and not scores.amax() < math.inf:
            row, column = (~(scores < math.inf)).nonzero()[0].tolist()
            segment = int(dense.shape().row_ids(1)[row])
            raise ValueError(
                f"{operation}: segment {segment} has {float(scores[row, column])} at frame "
                f"{row - dense._first_rows[segment]}, class {column - 1}"
            )

    def run(
        self,
        spans: list[tuple[int, int, int]],
        pruning: Pruning,
        ending: str,
        resumed: Sequence[Any] = (),
    ) -> tuple[_core.Fsa, list[Tensor], list[float]]:
        """For each (graph, first row, frames). Returns the lattices, two int32 maps, and beams."""
        beams: list[float] = []

        def intersect(graphs: _core.Fsa, _: bool, resources: Resources) -> Any:
            made, beams[:] = _core.intersect_dense(
                graphs, to_dlpack(self._scores), spans, pruning, ending, resumed, resources
            )
            return made

        return *made_by(intersect, self._dense.device, self._graphs), beams

    def lattices(self, pairing: Pairing, pruning: Pruning, ending: str = "final") -> "Lattices":
        dense = self._dense
        spans = [
            (graph, dense._first_rows[at], dense._segments[at].frames)
            for graph, at in zip(*pairing, strict=True)
        ]
        graph, (origins, rows), _ = self.run(spans, pruning, ending)
        return Lattices(RaggedArc._of(graph, dense.device), origins.clamp_min_(-1), rows)


class Lattices(NamedTuple):
    arcs: RaggedArc
    origins: Tensor
    """Each arc's arc in the graphs, or -1 where a partial path ends."""
    rows: Tensor
    """Each arc's row of the scores."""

    def score_places(self, dense: DenseFsaVec) -> Tensor:
        """Where each arc's frame score is in the flattened `dense.scores`."""
        return self.rows * dense.scores_dim1() + (self.arcs.values().select(1, LABEL) + 1)
