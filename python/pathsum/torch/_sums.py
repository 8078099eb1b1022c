"""The derivatives of `graph_score` and of LF-MMI, which are both sums with parameters.

The forward pass usually saves each utterance's gradient, and the backward pass scales it. But the
parameters' derivative mixes the utterances, and so depends on their weights from upstream. When it
is wanted, the backward pass does the sum again.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._errors import warn
from .._tensors import lend, resources_for
from ._calls import (
    Function,
    loss_dtype,
    may_need_gradient,
    refuse_recording,
    second_derivative_refused,
)


class Sum(NamedTuple):
    name: str
    call: Callable[..., list[str]]
    """Takes the scores, integer arrays, options, outputs and resources, all lent."""
    check: bool | None
    memory_limit: int
    threads: int


def run(job: Sum, scores: Tensor, parameters: Tensor | None, *integers: Tensor | None) -> Tensor:
    refuse_recording(job.name, scores)
    sums_again = parameters is not None and may_need_gradient(parameters)
    saves_gradient = not sums_again and may_need_gradient(scores)
    values: Tensor = _Forward.run(job, saves_gradient, scores, parameters, *integers)[0]
    return values


def _compute(
    job: Sum,
    wanted: tuple[bool, bool],
    weights: Tensor | None,
    scores: Tensor,
    parameters: Tensor | None,
    *integers: Tensor | None,
) -> tuple[tuple[Tensor, Tensor, Tensor], list[str]]:
    """The values and their two gradients, each empty unless it is `wanted`; and any warnings."""
    dtype = loss_dtype(scores)
    values = scores.new_empty(scores.shape[:-2], dtype=dtype)
    gradient = torch.empty_like(scores, dtype=dtype) if wanted[0] else values.new_empty(0)
    of_parameters = values.new_empty(0)
    if wanted[1] and parameters is not None:
        of_parameters = scores.new_empty(parameters.shape, dtype=loss_dtype(parameters))
    check = torch.is_anomaly_enabled() if job.check is None else job.check
    return (values, gradient, of_parameters), job.call(
        lend(scores),
        tuple(map(lend, integers)),
        (lend(parameters), lend(weights), check),
        (
            lend(values),
            lend(gradient) if wanted[0] else None,
            lend(of_parameters) if wanted[1] else None,
        ),
        resources_for(scores, job.threads, job.memory_limit),
    )


class _Forward(Function):
    @staticmethod
    def forward(job: Sum, saves_gradient: bool, *tensors: Any) -> tuple[Tensor, ...]:
        (values, gradient, _), warnings = _compute(job, (saves_gradient, False), None, *tensors)
        for text in warnings:
            warn(text)
        return values, gradient, values.isinf()

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.job, ctx.saves_gradient, *tensors = inputs
        ctx.save_for_backward(*output[1:], *tensors[: 1 if ctx.saves_gradient else None])
        ctx.mark_non_differentiable(*output[1:])
        ctx.set_materialize_grads(False)

    @staticmethod
    def backward(ctx: Any, *upstream: Any) -> tuple[Tensor | None, ...]:
        gradients: list[Tensor | None] = [None] * len(ctx.needs_input_grad)
        if upstream[0] is None:
            return tuple(gradients)
        gradient, is_impossible, scores, *others = ctx.saved_tensors
        weights = upstream[0].masked_fill(is_impossible, 0)
        if ctx.saves_gradient:
            gradients[2] = _Scaled.run(ctx.job, weights, scores, gradient)[0]
            return tuple(gradients)
        wanted = tuple(ctx.needs_input_grad[2:4])
        for at, result in enumerate(_Again.run(ctx.job, wanted, weights, scores, *others)):
            like = others[0] if at == 1 else scores
            gradients[2 + at] = result.to(like.device, like.dtype) if wanted[at] else None
        return tuple(gradients)


class _Derivative(Function):
    """A subclass takes the scores even if it reads none, so that a second derivative gets here."""

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.operation = inputs[0].name

    @staticmethod
    def backward(ctx: Any, *upstream: Any) -> Any:
        return second_derivative_refused(ctx.operation)(ctx)


class _Scaled(_Derivative):
    @staticmethod
    def forward(job: Sum, weights: Tensor, scores: Tensor, gradient: Tensor) -> tuple[Tensor]:
        weights = weights[..., None, None]
        scaled = gradient * weights
        # A value that the caller masked out gives no NaN. On a GPU, asking would wait.
        if not weights.is_cpu or not weights.all():
            scaled.masked_fill_(weights == 0, 0)
        return (scaled.to(scores.dtype),)


class _Again(_Derivative):
    @staticmethod
    def forward(*arguments: Any) -> tuple[Tensor, Tensor]:
        return _compute(*arguments)[0][1:]
