"""`total_score` of an automaton whose scores are a tensor, and its derivative."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from .. import _core
from .._arguments import Resources
from .._devices import usable_on
from .._tensors import lend
from ._calls import Function, may_need_gradient


class _Settings(NamedTuple):
    fsa: _core.Fsa
    semiring: str
    resources: Resources
    wants_gradient: bool


def total_score(fsa: _core.Fsa, scores: Tensor, semiring: str, resources: Resources) -> Tensor:
    resources = resources._replace(threads=resources.threads or torch.get_num_threads())
    settings = _Settings(fsa, semiring, resources, may_need_gradient(scores))
    totals: Tensor = _Totals.run(scores, settings)[0]
    return totals if fsa.is_batch else totals[0]


def _for_each_arc(settings: _Settings, values: Tensor) -> Tensor:
    """Each automaton's value, repeated for its arcs."""
    fsa = settings.fsa
    if fsa.size == 1:
        return values
    sizes = torch.as_tensor(fsa.first_arcs(settings.resources), device=values.device).diff()
    return values[torch.repeat_interleave(sizes, output_size=fsa.num_arcs)]


class _Totals(Function):
    """Gives the totals, and the arcs' expected counts, which are their gradient."""

    @staticmethod
    def forward(scores: Tensor, settings: _Settings) -> tuple[Tensor, Tensor]:
        dtype = torch.promote_types(scores.dtype, torch.float32)
        usable = usable_on(settings.fsa.gpu, scores.detach())
        counts = usable.new_empty(len(scores) * settings.wants_gradient, dtype=dtype)
        totals = _core.total_score(
            settings.fsa,
            settings.semiring,
            lend(usable),
            lend(counts) if settings.wants_gradient else None,
            settings.resources,
        )
        return torch.from_numpy(totals).to(scores.device, dtype), counts.to(scores.device)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.settings = inputs[1]
        ctx.save_for_backward(inputs[0], output[1])
        ctx.mark_non_differentiable(output[1])

    @staticmethod
    def backward(ctx: Any, *upstream: Any) -> tuple[Tensor, None]:
        scores, counts = ctx.saved_tensors
        # The best path's counts are constant, so in the tropical semiring zero is right.
        if torch.is_grad_enabled() and ctx.settings.semiring == "log":
            counts = _Counts.run(counts, scores)[0]
        # An arc that no path takes gets 0, even if -inf has made NaN of what comes from above.
        weights = torch.where(counts == 0, 0, _for_each_arc(ctx.settings, upstream[0]))
        return counts * weights, None


class _Counts(Function):
    """Ties the counts to the scores, so that a second derivative gets here."""

    @staticmethod
    def forward(counts: Tensor, scores: Tensor) -> tuple[Tensor]:
        return (counts.clone(),)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        pass

    @staticmethod
    def backward(ctx: Any, *upstream: Any) -> Any:
        raise NotImplementedError(
            "total_score has no second derivative in the log semiring; detach its gradient before "
            "differentiating again"
        )
