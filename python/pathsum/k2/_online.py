"""A dense intersection that takes its frames a chunk at a time.

A stream keeps an open lattice, on the host. In that, each state that the search holds has a final
arc, whose score makes its best path as good as any. So pruning drops only what no later frame could
save, and the search resumes from the final arcs.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from .. import _core
from .._arguments import integer
from . import _rows
from ._algorithms import known_connected
from ._arcs import DESTINATION, LABEL, SCORE, SOURCE, RaggedArc
from ._calls import CPU, ON_HOST, resources_on
from ._dense_fsa_vec import DenseFsaVec
from ._dense_search import Pruning, Search, paired_up
from ._fsa import Fsa
from ._results import checked, gathered

_NAME = "k2.OnlineDenseIntersecter"
Ints = NDArray[np.int32]


class _Lattice(NamedTuple):
    arcs: Ints
    origins: Ints
    """Each arc's arc in the graph or, where a state ends without one, the state's complement."""

    def final_count(self) -> int:
        return int(np.count_nonzero(self.arcs[:, LABEL] < 0))

    def frontier(self) -> tuple[Ints, NDArray[np.float32]]:
        """The graph's states that an open lattice ends in, in order, and their scores."""
        finals = slice(len(self.arcs) - self.final_count(), None)
        return ~self.origins[finals], -self.arcs[finals, SCORE].view(np.float32)

    def followed_by(self, more: "_Lattice", starts: Ints) -> "_Lattice":
        """`starts` has the graph's state that each arc of the next frame leaves."""
        if not len(more.arcs):
            return more
        states = self.frontier()[0]
        kept = len(self.arcs) - len(states)
        first = self.arcs[kept, SOURCE]
        arcs = np.concatenate([self.arcs[:kept], more.arcs])
        arcs[kept:, : DESTINATION + 1] += (
            first + len(states) - more.arcs[len(starts) - 1, SOURCE] - 1
        )
        arcs[kept : kept + len(starts), SOURCE] = first + np.searchsorted(states, starts)
        return _Lattice(arcs, np.concatenate([self.origins[:kept], more.origins]))


def _members(batch: _core.Fsa, *columns: Any) -> Iterator[list[Any]]:
    """Each one's arcs, and its part of each column."""
    words, _, state_offsets, arc_offsets = batch.arrays()
    bounds = arc_offsets[state_offsets].tolist()
    for at in range(batch.size):
        yield [column[bounds[at] : bounds[at + 1]] for column in (words.reshape(-1, 4), *columns)]


def _pruned(lattices: list[_Lattice], beam: float) -> tuple[_core.Fsa, Ints]:
    """As a batch, with its origins."""
    members = [_core.Fsa.from_arcs(each.arcs, None, ON_HOST) for each in lattices]
    resources = resources_on(CPU)
    batch, [(kept, _)] = _core.prune(_core.Fsa.batch(members, resources), beam, True, resources)
    return batch, np.concatenate([np.empty(0, np.int32), *(each.origins for each in lattices)])[
        kept
    ]


class DecodeStateInfo:
    """What a stream has decoded so far. A new one starts a stream. It never changes."""

    __module__ = "pathsum.k2"

    _lattice = _Lattice(np.array([[0, 1, -1, 0]], np.int32), np.array([~0], np.int32))
    _beam: float | None = None
    _graph_arcs: int | None = None


class OnlineDenseIntersecter:
    """`intersect_dense_pruned` for streams that share one graph. A call takes any number."""

    __module__ = "pathsum.k2"

    def __init__(
        self,
        decoding_graph: Fsa,
        num_streams: int,
        search_beam: float,
        output_beam: float,
        min_active_states: int,
        max_active_states: int,
        allow_partial: bool = True,
    ) -> None:
        if (count := checked(_NAME, decoding_graph)._member_count()) != 1:
            raise ValueError(f"{_NAME}: there are {count} graphs, but the streams must share one")
        self.decoding_graph = decoding_graph
        self.device = decoding_graph.device
        self.num_streams = integer(f"{_NAME}: num_streams", num_streams)
        pruning = Pruning(search_beam, output_beam, min_active_states, max_active_states)
        self._pruning = pruning.checked(_NAME)
        self._ending = "partial" if allow_partial else "final"

    def decode(
        self, dense_fsas: DenseFsaVec, decode_states: Sequence[DecodeStateInfo | None]
    ) -> tuple[Fsa, list[DecodeStateInfo]]:
        """Adds a segment to each stream; None starts one.

        Returns each stream's lattice from its first frame on, with no gradient, and its new state.
        """
        graph = self.decoding_graph
        paired_up(_NAME, graph.arcs, dense_fsas)
        before = [state or DecodeStateInfo() for state in decode_states]
        if len(before) != dense_fsas.dim0():
            raise ValueError(
                f"{_NAME}: there are {len(before)} states for {dense_fsas.dim0()} segments"
            )
        for at, state in enumerate(before):
            if state._graph_arcs not in (None, graph.num_arcs):
                raise ValueError(f"{_NAME}: state {at} comes of another graph")
        search = Search(_NAME, graph.arcs, dense_fsas)
        rows = dense_fsas._first_rows
        chunks = [(0, rows[at], rows[at + 1] - rows[at] - 1) for at in range(len(before))]
        batch, origins, beams = self._extended(search, before, chunks, "open")
        after = [DecodeStateInfo() for _ in before]
        for state, member, beam in zip(after, _members(batch, origins), beams, strict=True):
            state._lattice = _Lattice(*(column.copy() for column in member))
            state._beam, state._graph_arcs = beam, graph.num_arcs

        ends = [(0, row - 1, 0) for row in rows[1:]]
        batch, origins, _ = self._extended(search, after, ends, self._ending)
        arcs = RaggedArc._of(_core.k2_view(batch, True, True, None), graph.device)
        with torch.no_grad():
            attributes = gathered(graph, torch.from_numpy(origins).clamp_min(-1).to(graph.device))
        return known_connected(Fsa._of(arcs, attributes, graph._non_tensor_attr.copy())), after

    def _extended(
        self,
        search: Search,
        states: list[DecodeStateInfo],
        spans: list[tuple[int, int, int]],
        ending: str,
    ) -> tuple[_core.Fsa, Ints, list[float]]:
        """The streams' lattices with those rows added, their origins, and the searches' beams."""
        pruning = self._pruning
        resumed = [
            (*each._lattice.frontier(), each._beam or pruning.search_beam) for each in states
        ]
        batch, (origins, rows), beams = search.run(spans, pruning, ending, resumed)
        sources = self.decoding_graph.arcs.values().select(1, SOURCE)
        starts = torch.where(origins < 0, ~origins, _rows.gather(sources, origins.clamp_min(-1)))
        members = _members(batch, *(column.cpu().numpy() for column in (origins, rows, starts)))
        joined = [
            state._lattice.followed_by(_Lattice(arcs, own_origins), own_starts[own_rows == span[1]])
            for state, span, (arcs, own_origins, own_rows, own_starts) in zip(
                states, spans, members, strict=True
            )
        ]
        return *_pruned(joined, pruning.output_beam), beams
