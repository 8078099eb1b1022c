"""The transducer's sum over arcs whose scores are given, and the scores of an additive joiner.

Arrays are `[batch, time, labels + 1]` for the blanks, and `[batch, time, labels]` for the labels.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from .. import _core
from .._errors import warn
from .._tensors import lend, resources_for
from ._calls import (
    Function,
    beside,
    loss_dtype,
    may_need_gradient,
    outside_graphs,
    refuse_recording,
    second_derivative_refused,
    where_usable,
)
from ._rnnt_op import Settings


class Arcs(NamedTuple):
    blank: Tensor
    label: Tensor


class _Sum(Function):
    @staticmethod
    def forward(*arguments: Any) -> tuple[Tensor, Tensor, Tensor]:
        blank, label, boundary, operation, needs_shares, settings = arguments
        losses = blank.new_empty(len(blank))
        shares = [torch.empty_like(each if needs_shares else each[:0]) for each in (blank, label)]
        for text in _core.rnnt_sum_arcs(
            (lend(blank), lend(label)),
            operation,
            lend(boundary),
            settings.for_core(),
            lend(losses),
            (lend(shares[0]), lend(shares[1])) if needs_shares else None,
            resources_for(blank, settings.threads, settings.memory_limit),
        ):
            warn(text)
        return losses, shares[0], shares[1]

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.save_for_backward(*output)
        ctx.mark_non_differentiable(*output[1:])
        ctx.set_materialize_grads(False)

    @staticmethod
    def backward(ctx: Any, *upstream: Any) -> tuple[Tensor | None, ...]:
        if upstream[0] is None:
            return (None,) * 6
        return *_SumGradient.run(upstream[0], *ctx.saved_tensors), None, None, None, None


class _SumGradient(Function):
    """It takes the losses too, so that a second derivative gets here."""

    @staticmethod
    def forward(*arguments: Any) -> tuple[Tensor, ...]:
        scale = -arguments[0][:, None, None]
        # A loss that the caller masked out gives no NaN.
        return tuple((shares * scale).masked_fill_(scale == 0, 0) for shares in arguments[2:])

    setup_context = staticmethod(lambda ctx, inputs, output: None)
    backward = staticmethod(second_derivative_refused("the transducer's sum"))


@outside_graphs
def sum_arcs(
    operation: str, scores: Arcs, boundary: Tensor, settings: Settings, *, needs_shares: bool
) -> tuple[Tensor, Arcs]:
    """Each utterance's loss and, if they are needed, each arc's share of its paths.

    A row of `boundary` is the first label and frame, and then the end of each.
    """
    refuse_recording(operation, scores.blank)
    device, dtype = scores.blank.device, loss_dtype(scores.blank)
    blank, label = (where_usable(each).to(dtype) for each in scores)
    needs_shares = needs_shares or may_need_gradient(blank, label)
    results = _Sum.run(blank, label, beside(blank, boundary), operation, needs_shares, settings)
    return results[0].to(device), Arcs(results[1].to(device), results[2].to(device))


def _centred_exp(logits: Tensor) -> tuple[Tensor, Tensor]:
    """exp(logits - top), and each row's top. NaN stays in the top, where padding can ignore it."""
    top = logits.amax(2, keepdim=True)
    return (logits - top).exp_().nan_to_num_(0), top


class _JoinByAdding(torch.autograd.Function):
    """From `am` [batch, time, classes], `lm` [batch, rows, classes] and some columns of `am`, to
    `logsumexp(am[t] + lm[u])` [batch, time, rows] and those columns.

    The sum over classes is a matrix product. Together, the two write `am`'s gradient only once.
    """

    @staticmethod
    def forward(ctx: Any, am: Tensor, lm: Tensor, columns: Tensor) -> tuple[Tensor, Tensor]:
        (am_exp, am_top), (lm_exp, lm_top) = _centred_exp(am), _centred_exp(lm)
        with torch.autocast(am.device.type, enabled=False):
            sums = torch.bmm(am_exp, lm_exp.mT)
        # With room for the backward pass to divide by it, even when the loss is scaled.
        sums.clamp_(min=torch.finfo(am.dtype).tiny * 2**24)
        columns = columns[:, None].expand(-1, am.shape[1], -1)
        ctx.save_for_backward(am_exp, lm_exp, sums, columns)
        return sums.log().add_(am_top).add_(lm_top.mT), am.gather(2, columns)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor, Tensor, None]:
        am_exp, lm_exp, sums, columns = ctx.saved_tensors
        weights = upstream[0] / sums
        with torch.autocast(sums.device.type, enabled=False):
            of_am = torch.bmm(weights, lm_exp).mul_(am_exp).scatter_add_(2, columns, upstream[1])
            return of_am, torch.bmm(weights.mT, am_exp).mul_(lm_exp), None


def check_projections(operation: str, am: Tensor, lm: Tensor, ids: Tensor, blank: int) -> None:
    if am.ndim != 3 or lm.ndim != 3 or am.shape[::2] != lm.shape[::2] or lm.shape[1] == 0:
        raise ValueError(
            f"{operation}: am and lm have shapes {list(am.shape)} and {list(lm.shape)}, but must "
            "be [batch, time, classes] and [batch, labels + 1, classes]"
        )
    if not am.is_floating_point() or not lm.is_floating_point():
        raise TypeError(f"{operation}: am and lm are {am.dtype} and {lm.dtype}, but must be floats")
    if am.device != lm.device:
        raise ValueError(f"{operation}: am is on {am.device}, but lm is on {lm.device}")
    if ids.shape != (len(lm), lm.shape[1] - 1):
        raise ValueError(
            f"{operation}: the targets have shape {list(ids.shape)}, but for lm's shape of "
            f"{list(lm.shape)} must have {[len(lm), lm.shape[1] - 1]}"
        )
    if not -am.shape[2] <= blank < am.shape[2]:
        raise ValueError(f"{operation}: the blank is {blank}, but there are {am.shape[2]} classes")


def label_columns(
    operation: str, ids: Tensor, boundary: Tensor, classes: int, device: torch.device
) -> tuple[Tensor, Tensor]:
    """The ids as columns on `device`, and which are wrong. On the host, one that is raises."""
    if ids.is_floating_point() and ids.numel() > 0:
        raise TypeError(f"{operation}: the targets are {ids.dtype}, but must be integers")
    is_on_host = ids.is_cpu and boundary.is_cpu
    ids = ids.to("cpu" if is_on_host else device, torch.int64)
    places, boundary = torch.arange(ids.shape[1], device=ids.device), boundary.to(ids.device)
    is_no_column = (ids < 0) | (ids >= classes)
    is_wrong = is_no_column & (places >= boundary[:, :1]) & (places < boundary[:, 2:3])
    if is_on_host and is_wrong.any():
        utterance, position = is_wrong.nonzero()[0].tolist()
        raise ValueError(
            f"{operation}: the target of utterance {utterance} holds "
            f"{int(ids[utterance, position])} at position {position}, but ids must be from 0 to "
            f"{classes - 1}"
        )
    return ids.masked_fill(is_no_column, 0).to(device), is_wrong.to(device)


@outside_graphs
def additive_scores(
    operation: str,
    am: Tensor,
    lm: Tensor,
    ids: Tensor,
    boundary: Tensor,
    blank: int,
    lm_only_scale: float = 0,
    am_only_scale: float = 0,
) -> Arcs:
    """The log-softmax of `am[t] + lm[u]` at the arcs' columns, without making that array.

    It is mixed with that of `lm` alone, and that of `am` plus the batch's average of `lm`, as in
    Kuang et al., "Pruned RNN-T for fast, memory-efficient ASR training" (2022).
    """
    dtype = torch.promote_types(loss_dtype(am), loss_dtype(lm))
    am, lm = am.to(dtype), lm.to(dtype)
    labels, is_wrong = label_columns(operation, ids, boundary, am.shape[2], am.device)
    blank %= am.shape[2]
    count = labels.shape[1]
    joint_scale = 1 - lm_only_scale - am_only_scale

    # What depends on the row alone is summed first, while it is small.
    of_row = (joint_scale + lm_only_scale) * lm if am_only_scale else lm
    rows = lm
    if lm_only_scale:
        is_finite = lm.detach().amax(2, keepdim=True).isfinite()  # padding need not be
        of_row = of_row - lm_only_scale * lm.where(is_finite, 0).logsumexp(2, keepdim=True)
    if am_only_scale:
        average = lm.nan_to_num().softmax(2).mean((0, 1))
        unigram = average.clamp(min=torch.finfo(dtype).tiny).log()
        of_row = of_row + am_only_scale * unigram
        rows = torch.cat([lm, unigram.expand(len(lm), 1, -1)], 1)
    label_part = of_row[:, :count].gather(2, labels[..., None])[..., 0]
    label_part = label_part.masked_fill(is_wrong, torch.nan)

    columns = torch.nn.functional.pad(labels, (0, 1), value=blank)
    normalisers, of_frame = _JoinByAdding.apply(am, rows, columns)  # type: ignore[no-untyped-call]
    if lm_only_scale:
        of_frame = of_frame * (joint_scale + am_only_scale)
    if am_only_scale:
        normalisers, of_unigram = normalisers.split([count + 1, 1], 2)
        of_frame = of_frame.sub(of_unigram, alpha=am_only_scale)
    label_of_frame, blank_of_frame = of_frame.split([count, 1], 2)
    return Arcs(
        (blank_of_frame + of_row[:, None, :, blank]).sub_(normalisers, alpha=joint_scale),
        (label_of_frame + label_part[:, None]).sub_(normalisers[..., :count], alpha=joint_scale),
    )
