"""The ragged steps that have gradients. Autograd is bypassed where none is needed."""

from typing import Any

import torch
from torch import Tensor

from . import _rows


def needs_gradient(tensor: Tensor) -> bool:
    return tensor.requires_grad and torch.is_grad_enabled()


def gather(values: Tensor, indexes: Tensor, filler: float = 0) -> Tensor:
    if not needs_gradient(values):
        return _rows.gather(values, indexes, filler)
    taken: Tensor = _Gather.apply(values, indexes, filler)
    return taken


def sum_rows(
    splits: Tensor, values: Tensor, initial: float = 0, through: Tensor | None = None
) -> Tensor:
    if not needs_gradient(values):
        return _rows.reduce_rows(splits, values, _rows.SUM, initial, through)
    sums: Tensor = _Sum.apply(values, splits, initial, through)
    return sums


def spread(splits: Tensor, total: int, values: Tensor) -> Tensor:
    if not needs_gradient(values):
        return _rows.spread(splits, total, values)
    return gather(values, _rows.row_ids(splits, total))


def logsumexp_rows(splits: Tensor, values: Tensor, initial: float) -> Tensor:
    if not needs_gradient(values):
        return _rows.reduce_rows(splits, values, _rows.LOGSUMEXP, initial)
    sums: Tensor = _LogSumExp.apply(values, splits, initial)
    return sums


def summed_back(upstream: Tensor, splits: Tensor, through: Tensor, size: int) -> Tensor:
    """The gradient of `sum_rows(splits, values, 0, through)` in `size` values."""
    return _rows.scatter_sum(spread(splits, len(through), upstream), through, size)


class _Gather(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, indexes: Tensor, filler: float) -> Tensor:
        ctx.indexes, ctx.size = indexes, len(values)
        return _rows.gather(values, indexes, filler)

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> Any:
        return _rows.scatter_sum(upstream[0], ctx.indexes, ctx.size), None, None


class _Sum(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, values: Tensor, splits: Tensor, initial: float, through: Tensor | None
    ) -> Tensor:
        ctx.splits, ctx.through, ctx.size = splits, through, len(values)
        return _rows.reduce_rows(splits, values, _rows.SUM, initial, through)

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> Any:
        if ctx.through is None:
            return spread(ctx.splits, ctx.size, upstream[0]), None, None, None
        return summed_back(upstream[0], ctx.splits, ctx.through, ctx.size), None, None, None


class _LogSumExp(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, splits: Tensor, initial: float) -> Tensor:
        sums = _rows.reduce_rows(splits, values, _rows.LOGSUMEXP, initial)
        ctx.splits = splits
        ctx.save_for_backward(values, sums)
        return sums

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> Any:
        values, sums = ctx.saved_tensors
        rows = ctx.splits, len(values)
        shares = (values - spread(*rows, sums.nan_to_num(torch.nan, torch.inf, 0))).exp()
        return shares * spread(*rows, upstream[0]), None, None
