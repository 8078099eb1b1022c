"""Exact sums over graphs and frame scores, with no lattice: by CTC's kernel, or `graph_score`."""

import collections
import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .. import _core
from .._fsa import Fsa as NativeFsa
from ..torch import ctc_loss, graph_score
from ._batches import index_fsa
from ._calls import resources_on
from ._dense_fsa_vec import DenseFsaVec
from ._fsa import Fsa

_LARGE = 1024
"""Graphs of so many arcs are worth comparing, to prepare each only once."""

_prepared: collections.deque[tuple[Tensor, NativeFsa]] = collections.deque(maxlen=2)
"""The last large shared graphs, by their arcs. Programs rebuild the same denominator every step."""


class Pairing(NamedTuple):
    """For each result, its graph in a batch and its segment."""

    graphs: list[int]
    segments: list[int]


def _are_equal(a: Tensor, b: Tensor) -> bool:
    return a.device == b.device and torch.equal(a, b)


def distinct_copy(graphs: Fsa) -> tuple[Fsa, list[int]]:
    """A batch with one copy of each large graph that is repeated, and each member's place in it."""
    arcs = graphs.arcs
    if not arcs._is_batch:
        return index_fsa(graphs, torch.zeros(1, dtype=torch.int32)), [0]
    bounds = arcs._first_arcs().tolist()
    kept: list[int] = []
    places: list[int] = []
    latest_of_size: dict[int, tuple[int, Tensor]] = {}
    for member in range(arcs.dim0()):
        size, place = bounds[member + 1] - bounds[member], len(kept)
        # Each copy has a gradient of its own.
        if size >= _LARGE and not graphs.requires_grad:
            rows = arcs.values()[bounds[member] : bounds[member + 1]]
            if size in latest_of_size and _are_equal(latest_of_size[size][1], rows):
                place = latest_of_size[size][0]
            latest_of_size[size] = place, rows
        places.append(place)
        if place == len(kept):
            kept.append(member)
    if len(kept) == len(places):
        return graphs.clone(), places
    return index_fsa(graphs, torch.tensor(kept, dtype=torch.int32)), places


def exact_totals(graphs: Fsa, dense: DenseFsaVec, pairing: Pairing, is_log: bool) -> Tensor:
    """The batch of graphs is valid, and nobody else can write to it."""
    if not pairing.graphs:
        return torch.zeros(0, device=dense.device)
    if is_log and (targets := _ctc_targets(graphs)) is not None:
        return _ctc_totals(targets[pairing.graphs], dense, pairing.segments)
    uses = collections.Counter(pairing.graphs)
    groups = collections.defaultdict(list)
    for result, graph in enumerate(pairing.graphs):
        groups[graph if uses[graph] > 1 or len(pairing.graphs) == 1 else None].append(result)
    parts = []
    for shared, results in groups.items():
        if shared is None:
            members = [pairing.graphs[at] for at in results]
            is_whole = members == list(range(graphs.arcs.dim0()))
            chosen = graphs if is_whole else index_fsa(graphs, torch.tensor(members))
        else:
            chosen = graphs[shared]
        scores, lengths = dense._padded([pairing.segments[at] for at in results])
        parts.append(
            graph_score(
                scores,
                _native(chosen),
                lengths,
                arc_scores=chosen._differentiable_scores(),
                semiring="log" if is_log else "tropical",
                memory_limit=resources_on(dense.device).memory_limit,
            )
        )
    if len(parts) == 1:
        return parts[0]
    order = torch.tensor([result for results in groups.values() for result in results])
    return torch.cat(parts)[order.argsort()]


def _native(graphs: Fsa) -> NativeFsa:
    """With 0 as a class. It may be one that has been prepared already."""
    arcs = graphs.arcs

    def unprepared() -> NativeFsa:
        return NativeFsa._of(_core.k2_view(arcs._lend(), arcs._is_batch, False, None))

    if arcs._is_batch or arcs._count < _LARGE or graphs.requires_grad:
        return unprepared()
    entry = next((each for each in list(_prepared) if _are_equal(each[0], arcs.values())), None)
    if entry is None:
        entry = arcs.values(), unprepared()
    if not _prepared or _prepared[-1] is not entry:
        _prepared.append(entry)
    return entry[1]


def _ctc_targets(graphs: Fsa) -> np.ndarray | None:
    """Each graph's target, padded with 0, if every one is no more than that target's alignments."""
    arcs = graphs.arcs
    graph = arcs._lend(may_be_on_gpu=True)
    if graphs._differentiable_scores() is not None or graph.num_arcs > 3 * graph.num_states:
        return None
    labels, lengths = _core.ctc_targets(graph, resources_on(arcs._device))
    if (lengths < 0).any():
        return None
    padded = np.zeros((len(lengths), lengths.max()), np.int32)
    padded[np.arange(padded.shape[1]) < lengths[:, None]] = labels
    return padded


def _ctc_totals(targets: np.ndarray, dense: DenseFsaVec, segments: list[int]) -> Tensor:
    sequences = dense._sequences_of(segments)
    # Putting the targets in the scores' order spares a copy of the scores.
    scores = dense._padded(segments)[0] if sequences is None else dense._unchanged_log_probs()
    places = list(range(len(segments))) if sequences is None else sequences
    padded = np.zeros((len(scores), targets.shape[1]), np.int32)
    lengths = np.zeros(len(scores), np.int64)
    padded[places], lengths[places] = targets, [dense._segments[at].frames for at in segments]
    sizes = (padded != 0).sum(1)
    # Having no path is normal in k2, so the loss is not shown those, of which it would warn.
    repeats = ((padded[:, 1:] == padded[:, :-1]) & (padded[:, 1:] != 0)).sum(1)
    is_too_short = sizes + repeats > lengths
    sizes[is_too_short] = lengths[is_too_short] = 0
    totals = -ctc_loss(
        scores,
        padded,
        lengths,
        sizes,
        reduction="none",
        batch_first=True,
        memory_limit=resources_on(dense.device).memory_limit,
    )
    if is_too_short.any():
        totals = totals.masked_fill(torch.from_numpy(is_too_short).to(totals.device), -math.inf)
    return totals if places == list(range(len(scores))) else totals[places]
