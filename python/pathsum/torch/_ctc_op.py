"""CTC's two phases, and their derivatives."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .. import _core
from .._ctc import tape_shapes
from .._errors import warn
from .._tensors import lend, resources_for
from ._calls import Function, is_traced, loss_dtype, needs_function, second_derivative_refused


class Settings(NamedTuple):
    blank: int
    reduction: str
    zero_infinity: bool
    batch_first: bool
    from_logits: bool
    check: bool | None
    keep_tape: bool
    most_labels: int | None
    """The longest target's length, if that is known and the array does not show it."""
    memory_limit: int
    threads: int


def loss(
    scores: Tensor,
    targets: Tensor,
    input_lengths: Tensor,
    target_lengths: Tensor,
    log_priors: Tensor | None,
    settings: Settings,
) -> Tensor:
    tensors = (scores, targets, input_lengths, target_lengths, log_priors)
    result: Tensor
    if is_traced(*tensors) and not needs_function(scores):
        result = _forward_op(*tensors, *settings)[0]
    elif torch.compiler.is_compiling():
        from ._in_graph import run_ctc_forward

        result = run_ctc_forward(*tensors, *settings)[0]
    else:
        result = Forward.run(*tensors, settings)[0]
    return result


def _empty_outputs(
    scores: Tensor, targets: Tensor, settings: Settings, least: Callable[..., Any] = min
) -> tuple[Tensor, Tensor, Tensor]:
    """The loss, and the tape's two arrays. Symbolic sizes need their own `least`."""
    if scores.ndim == 2:
        batch, frames = 1, scores.shape[0]
    elif settings.batch_first:
        batch, frames = scores.shape[:2]
    else:
        frames, batch = scores.shape[:2]
    loss_shape = (batch,) if settings.reduction == "none" and scores.ndim == 3 else ()
    most_labels = targets.shape[-1] if settings.most_labels is None else settings.most_labels
    kept = batch if settings.keep_tape else 0
    occupancy, index = tape_shapes(kept, frames, scores.shape[-1], most_labels, least)
    dtype = loss_dtype(scores)
    return (
        scores.new_empty(loss_shape, dtype=dtype),
        scores.new_empty(occupancy, dtype=dtype),
        scores.new_empty(index, dtype=torch.int32),
    )


def _forward(
    scores: Tensor,
    targets: Tensor,
    input_lengths: Tensor,
    target_lengths: Tensor,
    log_priors: Tensor | None,
    settings: Settings,
) -> tuple[tuple[Tensor, Tensor, Tensor], list[str]]:
    """The outputs, and any warnings."""
    result, occupancy, index = outputs = _empty_outputs(scores, targets, settings)
    check = torch.is_anomaly_enabled() if settings.check is None else settings.check
    return outputs, _core.ctc_forward(
        lend(scores),
        settings.batch_first,
        (lend(targets), lend(target_lengths), lend(input_lengths)),
        (settings.blank, settings.from_logits, lend(log_priors), check),
        settings.reduction,
        settings.zero_infinity,
        lend(result),
        (lend(occupancy), lend(index)) if settings.keep_tape else None,
        resources_for(scores, settings.threads, settings.memory_limit),
    )


def _empty_gradient(scores: Tensor, of_priors: bool) -> Tensor:
    return torch.empty_like(scores, dtype=loss_dtype(scores) if of_priors else scores.dtype)


def _backward(
    upstream: Tensor,
    scores: Tensor,
    occupancy: Tensor,
    index: Tensor,
    of_priors: bool,
    reduction: str,
    batch_first: bool,
    from_logits: bool,
    threads: int,
) -> Tensor:
    """The scores' gradient or, `of_priors`, that of the scores just before priors come off."""
    if len(index) == 0 and scores.numel() > 0:
        raise RuntimeError(
            "ctc_loss: this graph was recorded for the loss alone; record it again on scores that "
            "require grad"
        )
    gradient = _empty_gradient(scores, of_priors)
    _core.ctc_backward(
        lend(scores) if from_logits and not of_priors else None,
        batch_first,
        (lend(occupancy.contiguous()), lend(index.contiguous())),
        lend(upstream),
        reduction,
        lend(gradient),
        resources_for(scores, threads, _core.DEFAULT_MEMORY_LIMIT),
    )
    return gradient


def _save(
    ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...], settings: Settings
) -> None:
    _, occupancy, index = output
    log_priors = inputs[4]
    ctx.settings = settings
    ctx.priors_like = None if log_priors is None else (log_priors.device, log_priors.dtype)
    ctx.save_for_backward(inputs[0], occupancy, index)
    ctx.mark_non_differentiable(occupancy, index)
    ctx.set_materialize_grads(False)


def _gradients(ctx: Any, upstream: Tensor | None, backward: Any) -> tuple[Tensor | None, ...]:
    """One for each of the five tensors that the forward phase takes."""
    settings: Settings = ctx.settings
    options = (settings.reduction, settings.batch_first, settings.from_logits, settings.threads)
    saved = ctx.saved_tensors
    of_scores = of_priors = None
    if upstream is not None and ctx.needs_input_grad[0]:
        of_scores = backward(upstream, *saved, False, *options)
    if upstream is not None and ctx.priors_like and ctx.needs_input_grad[4]:
        per_frame = backward(upstream, *saved, True, *options)
        of_priors = -per_frame.flatten(0, -2).sum(0).to(*ctx.priors_like)
    return of_scores, None, None, None, of_priors


class Forward(Function):
    @staticmethod
    def forward(*arguments: Any) -> tuple[Tensor, Tensor, Tensor]:
        if is_traced(arguments[0]):
            return _forward_op(*arguments[:5], *arguments[5])  # type: ignore[no-any-return]
        outputs, warnings = _forward(*arguments)
        for text in warnings:
            warn(text)
        return outputs

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        _save(ctx, inputs, output, inputs[5])

    @staticmethod
    def backward(ctx: Any, *upstream: Any) -> tuple[Tensor | None, ...]:
        return *_gradients(ctx, upstream[0], lambda *all_: Backward.run(*all_)[0]), None


class Backward(Function):
    """It takes the scores even if it reads none, so that a second derivative gets here."""

    @staticmethod
    def forward(*arguments: Any) -> tuple[Tensor]:
        return ((_backward_op if is_traced(*arguments[:2]) else _backward)(*arguments),)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        pass

    backward = staticmethod(second_derivative_refused("ctc_loss"))


@torch.library.custom_op("pathsum::ctc_forward", mutates_args=())
def _forward_op(
    scores: Tensor,
    targets: Tensor,
    input_lengths: Tensor,
    target_lengths: Tensor,
    log_priors: Tensor | None,
    blank: int,
    reduction: str,
    zero_infinity: bool,
    batch_first: bool,
    from_logits: bool,
    check: bool | None,
    keep_tape: bool,
    most_labels: int | None,
    memory_limit: int,
    threads: int,
) -> tuple[Tensor, Tensor, Tensor]:
    settings = Settings(
        blank,
        reduction,
        zero_infinity,
        batch_first,
        from_logits,
        check,
        keep_tape,
        most_labels,
        memory_limit,
        threads,
    )
    return _forward(scores, targets, input_lengths, target_lengths, log_priors, settings)[0]


_backward_op = torch.library.custom_op("pathsum::ctc_backward", _backward, mutates_args=())

_forward_op.register_fake(
    lambda *all_: _empty_outputs(all_[0], all_[1], Settings(*all_[5:]), torch.sym_min)
)
_forward_op.register_autograd(
    lambda ctx, upstream, *_: _gradients(ctx, upstream, _backward_op) + (None,) * len(ctx.settings),
    setup_context=lambda ctx, inputs, output: _save(ctx, inputs, output, Settings(*inputs[5:])),
)
_backward_op.register_fake(lambda *all_: _empty_gradient(all_[1], all_[4]))
_backward_op.register_autograd(Backward.backward)
