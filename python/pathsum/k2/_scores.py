"""Sums over paths, and how gradients get back to the scores that a result was made from."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from .. import _core
from . import _differentiable, _rows
from ._arcs import RaggedArc
from ._attributes import ArcsWithAttributes
from ._calls import CPU, ON_HOST, lend_on_host, resources_on, tensors_on, to_dlpack
from ._ragged_tensor import RaggedTensor

ArcMap = Tensor | RaggedTensor | None
"""The arc, or the arcs, of an operand that made each arc. None if they are the same arcs."""


def trace(result: ArcsWithAttributes, *origins: tuple[ArcsWithAttributes, ArcMap]) -> None:
    """Tells autograd that the result's scores are sums of its operands', along their maps."""
    maps, sources = [], []
    for operand, arc_map in origins:
        if (scores := operand._differentiable_scores()) is not None:
            maps.append(arc_map)
            sources.append(scores)
    if sources:
        result.__dict__["_scores"] = _Traced.apply(result._arcs, maps, *sources)


class _Traced(torch.autograd.Function):
    """The core has done the sums, so this only hands over the arcs' own scores."""

    @staticmethod
    def forward(ctx: Any, arcs: RaggedArc, maps: list[ArcMap], *sources: Tensor) -> Tensor:
        ctx.maps = maps
        ctx.places = [(source.shape[0], source.device) for source in sources]
        return arcs._score_column().detach()

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> Any:
        gradients = []
        for arc_map, (size, device) in zip(ctx.maps, ctx.places, strict=True):
            if arc_map is None:
                gradients.append(upstream[0].to(device))
            elif isinstance(arc_map, Tensor):
                gradients.append(_rows.scatter_sum(upstream[0], arc_map, size))
            else:
                splits, through = arc_map.shape._splits[0], arc_map.values
                gradients.append(_differentiable.summed_back(upstream[0], splits, through, size))
        return None, None, *gradients


def lend_with_checked_scores(operation: str, arcs: RaggedArc) -> _core.Fsa:
    """On the arcs' GPU if possible. The core's searches must not meet NaN or +inf."""
    graph = arcs._lend(may_be_on_gpu=True)
    if arcs._checked_revision == arcs._revision():
        return graph
    if graph.gpu is None:
        _core.k2_check_scores(operation, graph, ON_HOST)
    elif not bool((arcs._score_column() < torch.inf).all()):
        _core.k2_check_scores(operation, arcs._lend(), ON_HOST)
    arcs._checked_revision = arcs._revision()
    return graph


def totals(fsa: ArcsWithAttributes, is_double: bool, is_log: bool) -> Tensor:
    scores = fsa._differentiable_scores()
    if scores is None:
        return _totals(fsa.arcs, is_double, is_log, False)[0]
    sums: Tensor = _Totals.apply(scores, fsa.arcs, is_double, is_log)
    return sums


def _totals(
    arcs: RaggedArc, is_double: bool, is_log: bool, wants_counts: bool
) -> tuple[Tensor, Tensor | None]:
    graph = lend_with_checked_scores("k2.Fsa.get_tot_scores", arcs)
    place = CPU if graph.gpu is None else arcs._device
    counts = torch.empty(arcs._count, dtype=torch.float32, device=place) if wants_counts else None
    sums = _core.total_score(
        graph,
        "log" if is_log else "tropical",
        None,
        None if counts is None else to_dlpack(counts),
        resources_on(place),
    )
    dtype = torch.float64 if is_double else torch.float32
    return torch.from_numpy(sums).to(arcs._device, dtype), counts


class _Totals(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, scores: Tensor, arcs: RaggedArc, is_double: bool, is_log: bool) -> Tensor:
        sums, counts = _totals(arcs, is_double, is_log, True)
        assert counts is not None
        ctx.save_for_backward(counts.to(scores.device))
        ctx.first_arcs = arcs._first_arcs()
        return sums

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *upstream: Tensor) -> Any:
        [counts] = ctx.saved_tensors
        weights = _rows.spread(ctx.first_arcs, counts.numel(), upstream[0].float())
        # An arc that no path takes gets 0, even if -inf has made NaN of what comes from above.
        return weights.mul_(counts).masked_fill_(counts.logical_not(), 0), None, None, None


def of_states(fsa: ArcsWithAttributes, is_forward: bool, is_double: bool, is_log: bool) -> Tensor:
    operation = "k2.Fsa.get_forward_scores" if is_forward else "k2.Fsa.get_backward_scores"
    kernels = _core.k2_state_scores, _core.k2_state_scores_gradient
    return _on_host(fsa, operation, kernels, (is_forward, bool(is_log)), is_double)


def of_arcs(fsa: ArcsWithAttributes, is_double: bool, is_log: bool) -> Tensor:
    kernels = _core.k2_arc_posteriors, _core.k2_arc_posteriors_gradient
    return _on_host(fsa, "k2.Fsa.get_arc_post", kernels, (bool(is_log),), is_double)


def _on_host(
    fsa: ArcsWithAttributes,
    operation: str,
    kernels: tuple[Callable[..., Any], Callable[..., Any]],
    options: tuple[bool, ...],
    is_double: bool,
) -> Tensor:
    """What the first kernel gives, with the second as its gradient."""
    arcs, scores = fsa.arcs, fsa._differentiable_scores()
    graph, device = arcs._lend(), arcs._device
    [sums] = tensors_on(device, kernels[0](operation, graph, *options, bool(is_double), ON_HOST))
    if scores is None:
        return sums
    as_they_were = scores.detach().to(CPU, copy=True)

    def gradient(upstream: Tensor) -> Tensor:
        arrays = lend_on_host(as_they_were), lend_on_host(upstream)
        made = kernels[1](operation, arcs._lend(), *options, *arrays, ON_HOST)
        return tensors_on(device, made)[0]

    with_gradient: Tensor = _Computed.apply(scores, [sums], gradient)
    return with_gradient


class _Computed(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, scores: Tensor, result: list[Tensor], gradient: Callable[[Tensor], Tensor]
    ) -> Tensor:
        ctx.gradient = gradient
        return result[0]

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *upstream: Tensor) -> Any:
        return ctx.gradient(upstream[0]), None, None
