"""The transducer loss's two phases, and their derivatives."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from .. import _core
from .._errors import warn
from .._tensors import lend, resources_for
from ._calls import (
    Function,
    is_traced,
    loss_dtype,
    may_need_gradient,
    needs_function,
    outside_graphs,
    second_derivative_refused,
)


class Settings(NamedTuple):
    blank: int = -1
    from_logits: bool = True
    form: int = 0
    delay_penalty: float = 0.0
    clamp: float = 0.0
    check: bool | None = None
    memory_limit: int = _core.DEFAULT_MEMORY_LIMIT
    threads: int = 0

    def for_core(self) -> tuple[int, bool, int, float, float, bool]:
        check = torch.is_anomaly_enabled() if self.check is None else self.check
        return self.blank, self.from_logits, self.form, self.delay_penalty, self.clamp, check


def losses(
    logits: Tensor,
    targets: Tensor,
    lengths: Tensor,
    target_lengths: Tensor,
    settings: Settings,
    starts: Tensor | None = None,
    origins: Tensor | None = None,
) -> Tensor:
    """`origins` is for k2's functions: each utterance's first label and frame."""
    tensors = (logits, targets, lengths, target_lengths, starts, origins)
    arguments = (*tensors, may_need_gradient(logits), *settings)
    result: Tensor
    if is_traced(*tensors) and not needs_function(logits):
        result = _forward_op(*arguments)[0]
    else:
        result = _run_function(*arguments)[0]
    return result


@outside_graphs
def _run_function(*arguments: Any) -> Any:
    return Forward.run(*arguments)


def _empty_outputs(logits: Tensor, keep_tape: bool) -> tuple[Tensor, Tensor, Tensor]:
    """The losses, and the tape's two arrays."""
    batch, frames, rows = logits.shape[:3]
    cells = (batch if keep_tape else 0, frames, rows)
    return (
        logits.new_empty(batch, dtype=loss_dtype(logits)),
        logits.new_empty((*cells, _core.RNNT_CELL_PARTS), dtype=loss_dtype(logits)),
        logits.new_empty(cells, dtype=torch.int32),
    )


def _forward(*arguments: Any) -> tuple[tuple[Tensor, Tensor, Tensor], list[str]]:
    """The outputs, and any warnings."""
    logits, targets, lengths, target_lengths, starts, origins, keep_tape = arguments[:7]
    settings = Settings(*arguments[7:])
    result, cells, classes = outputs = _empty_outputs(logits, keep_tape)
    return outputs, _core.rnnt_forward(
        lend(logits),
        (lend(targets), lend(target_lengths), lend(lengths)),
        lend(starts),
        lend(origins),
        settings.for_core(),
        lend(result),
        (lend(cells), lend(classes)) if keep_tape else None,
        resources_for(logits, settings.threads, settings.memory_limit),
    )


def _backward(
    upstream: Tensor,
    logits: Tensor,
    cells: Tensor,
    classes: Tensor,
    blank: int,
    from_logits: bool,
    clamp: float,
    threads: int,
) -> Tensor:
    if len(cells) != len(logits):
        raise RuntimeError(
            "rnnt_loss: this graph was recorded for the loss alone; record it again on logits that "
            "require grad"
        )
    gradient = torch.empty_like(logits)
    _core.rnnt_backward(
        lend(logits),
        Settings(blank, from_logits, clamp=clamp).for_core(),
        (lend(cells.contiguous()), lend(classes.contiguous())),
        lend(upstream),
        lend(gradient),
        resources_for(logits, threads, _core.DEFAULT_MEMORY_LIMIT),
    )
    return gradient


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    settings = Settings(*inputs[7:])
    ctx.options = (settings.blank, settings.from_logits, settings.clamp, settings.threads)
    ctx.other_inputs = len(inputs) - 1
    ctx.save_for_backward(inputs[0], *output[1:])
    ctx.mark_non_differentiable(*output[1:])
    ctx.set_materialize_grads(False)


def _gradients(ctx: Any, upstream: Tensor | None, backward: Any) -> tuple[Tensor | None, ...]:
    gradient = None if upstream is None else backward(upstream, *ctx.saved_tensors, *ctx.options)
    return gradient, *[None] * ctx.other_inputs


class Forward(Function):
    @staticmethod
    def forward(*arguments: Any) -> tuple[Tensor, Tensor, Tensor]:
        if is_traced(arguments[0]):
            return _forward_op(*arguments)  # type: ignore[no-any-return]
        outputs, warnings = _forward(*arguments)
        for text in warnings:
            warn(text)
        return outputs

    setup_context = staticmethod(_save)

    @staticmethod
    def backward(ctx: Any, *upstream: Any) -> tuple[Tensor | None, ...]:
        return _gradients(ctx, upstream[0], lambda *all_: Backward.run(*all_)[0])


class Backward(Function):
    @staticmethod
    def forward(*arguments: Any) -> tuple[Tensor]:
        return ((_backward_op if is_traced(*arguments[:2]) else _backward)(*arguments),)

    setup_context = staticmethod(lambda ctx, inputs, output: None)
    backward = staticmethod(second_derivative_refused("rnnt_loss"))


_forward_op = torch.library.custom_op(
    "pathsum::rnnt_forward",
    lambda *arguments: _forward(*arguments)[0],
    mutates_args=(),
    schema="(Tensor logits, Tensor targets, Tensor lengths, Tensor target_lengths, Tensor? starts, "
    "Tensor? origins, bool keep_tape, SymInt blank, bool from_logits, SymInt form, "
    "float delay_penalty, float clamp, bool? check, SymInt memory_limit, SymInt threads) "
    "-> (Tensor, Tensor, Tensor)",
)
_backward_op = torch.library.custom_op("pathsum::rnnt_backward", _backward, mutates_args=())

_forward_op.register_fake(lambda *all_: _empty_outputs(all_[0], all_[6]))
_forward_op.register_autograd(
    lambda ctx, upstream, *_: _gradients(ctx, upstream, _backward_op), setup_context=_save
)
_backward_op.register_fake(lambda *all_: torch.empty_like(all_[1]))
_backward_op.register_autograd(Backward.backward)
