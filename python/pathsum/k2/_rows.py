"""The steps that ragged operations are made of. Only those that say so are differentiable.

Each is written as tensor operations, for any device and type, after a short cut to the core's loop
for vectors on the host. Splits and indexes are contiguous int32, and index -1 stands for nothing.
"""

import math
from typing import Any

import torch
from torch import Tensor

from .. import _core
from ._calls import ON_HOST, from_dlpack, to_dlpack
from ._nested import nested

SUM, MAX, MIN, ARGMAX, LOGSUMEXP = range(5)
_CORE_TYPES = frozenset([torch.int32, torch.int64, torch.float32, torch.float64])


def _suits_core(values: Tensor) -> bool:
    return (
        values.dtype in _CORE_TYPES and values.is_cpu and values.dim() == 1 and not values.is_neg()
    )


def check_indexes(indexes: Tensor, size: int) -> None:
    """On a GPU, an index out of range would end the process."""
    for index in map(int, indexes.aminmax()) if len(indexes) else ():
        if not -1 <= index < size:
            raise ValueError(
                f"k2: an index is {index}, but must be -1 or below the size, which is {size}"
            )


def splits_of(sizes: Tensor) -> Tensor:
    splits = sizes.new_zeros(len(sizes) + 1, dtype=torch.int32)
    torch.cumsum(sizes, 0, dtype=torch.int32, out=splits[1:])
    return splits


def row_ids(splits: Tensor, total: int) -> Tensor:
    if _suits_core(splits):
        return from_dlpack(_core.k2_row_ids(to_dlpack(splits), total, ON_HOST)[0])
    return torch.repeat_interleave(splits.diff(), output_size=total)


def gather(values: Tensor, indexes: Tensor, filler: float = 0) -> Tensor:
    if _suits_core(values):
        [taken] = _core.k2_gather(to_dlpack(values), to_dlpack(indexes), filler, ON_HOST)
        return from_dlpack(taken)
    check_indexes(indexes, len(values))
    if not len(values):
        return values.new_full((len(indexes), *values.shape[1:]), filler)
    is_absent = (indexes < 0).view(-1, *[1] * (values.dim() - 1))
    return values.detach().index_select(0, indexes.clamp_min(0)).masked_fill_(is_absent, filler)


def add_at(sums: Tensor, indexes: Tensor, values: Tensor) -> None:
    """Adds `values[i]` to `sums[indexes[i]]`, in place."""
    if _suits_core(sums) and _suits_core(values) and sums.dtype == values.dtype:
        _core.k2_add_at(to_dlpack(sums), to_dlpack(indexes), to_dlpack(values), ON_HOST)
        torch.autograd.graph.increment_version(sums)
    else:
        check_indexes(indexes, len(sums))
        sums += _summed_by_index(values, indexes, len(sums))


def _summed_by_index(values: Tensor, indexes: Tensor, size: int) -> Tensor:
    return values.new_zeros(size + 1, *values.shape[1:]).index_add_(0, indexes + 1, values)[1:]


def scatter_sum(values: Tensor, indexes: Tensor, size: int) -> Tensor:
    """The transpose of `gather`. This one is differentiable."""
    if values.requires_grad or not _suits_core(values):
        return _summed_by_index(values, indexes, size)
    sums = values.new_zeros(size)
    add_at(sums, indexes, values)
    return sums


def take_rows(
    splits: Tensor, total: int, chosen: Tensor, values: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """The chosen rows' splits, and their values or else their items' places."""
    if _suits_core(splits if values is None else values):
        lent = None if values is None else to_dlpack(values)
        made = _core.k2_take_rows(to_dlpack(splits), total, to_dlpack(chosen), lent, ON_HOST)
        return from_dlpack(made[0]), from_dlpack(made[1])
    sizes = gather(splits.diff(), chosen)
    count = int(sizes.sum())
    if count >= 2**31:
        raise RuntimeError(f"k2: the result would have {count} elements, but the limit is 2^31 - 1")
    taken = splits_of(sizes)
    shifts = gather(gather(splits, chosen) - taken[:-1], row_ids(taken, count))
    places = shifts + torch.arange(count, dtype=torch.int32, device=splits.device)
    return taken, places if values is None else gather(values, places)


def reduce_rows(
    splits: Tensor, values: Tensor, reduction: int, initial: float, through: Tensor | None = None
) -> Tensor:
    """With `through`, a SUM is of `values[through]`. Of equal values, ARGMAX gives the last."""
    if _suits_core(values):
        lent = None if through is None else to_dlpack(through)
        [results] = _core.k2_reduce_rows(
            to_dlpack(splits), to_dlpack(values), lent, reduction, initial, ON_HOST
        )
        return from_dlpack(results)
    values = values.detach() if through is None else gather(values, through)
    rows = row_ids(splits, len(values)).long()
    start = values.new_full((len(splits) - 1,), initial)
    if reduction == SUM:
        return start.index_add_(0, rows, values)
    best = start.scatter_reduce(0, rows, values, "amin" if reduction == MIN else "amax")
    if reduction == ARGMAX:
        places = torch.arange(len(values), dtype=torch.int32, device=values.device)
        winners = torch.where(values == best[rows], places, -1)
        return winners.new_full(best.shape, -1).scatter_reduce_(0, rows, winners, "amax")
    if reduction == LOGSUMEXP:
        shift = best.nan_to_num(0, 0, 0)
        return shift + (start - shift).exp().index_add_(0, rows, (values - shift[rows]).exp()).log()
    return best


def drop_values(splits: Tensor, values: Tensor, low: float, high: float) -> tuple[Tensor, Tensor]:
    """The splits and the values that are left without those from `low` to `high`."""
    if _suits_core(values) and not values.requires_grad:
        left = _core.k2_drop_values(to_dlpack(splits), to_dlpack(values), low, high, ON_HOST)
        return from_dlpack(left[0]), from_dlpack(left[1])
    is_kept = ~(values <= high) if low == -math.inf else ~((values >= low) & (values <= high))
    return gather(splits_of(is_kept), splits), values[is_kept]


def sort_rows(splits: Tensor, values: Tensor, descending: bool) -> Tensor:
    """A stable sort of each row, in place. Gives where each item came from."""
    if _suits_core(values):
        [places] = _core.k2_sort_rows(to_dlpack(splits), to_dlpack(values), descending, ON_HOST)
        torch.autograd.graph.increment_version(values)
        return from_dlpack(places)
    by_value = values.detach().argsort(stable=True, descending=descending)
    order = by_value[row_ids(splits, len(values))[by_value].argsort(stable=True)].int()
    values.detach().copy_(gather(values, order))
    return order


def spread(splits: Tensor, total: int, values: Tensor) -> Tensor:
    """Each row's value, for each of its items."""
    if _suits_core(values):
        return from_dlpack(_core.k2_spread(to_dlpack(splits), total, to_dlpack(values), ON_HOST)[0])
    return values.detach().repeat_interleave(splits.diff(), output_size=total)


def pad_rows(
    splits: Tensor, values: Tensor, filler: float, repeats_edge: bool, is_on_left: bool
) -> Tensor:
    """A matrix as wide as the longest row. This one is differentiable."""
    if _suits_core(values) and not values.requires_grad:
        options = filler, repeats_edge, is_on_left
        return from_dlpack(
            _core.k2_pad_rows(to_dlpack(splits), to_dlpack(values), *options, ON_HOST)
        )
    begins, ends = splits[:-1, None], splits[1:, None]
    width = int((ends - begins).max()) if len(begins) else 0
    columns = torch.arange(width, dtype=torch.int32, device=splits.device)
    places = (ends - width if is_on_left else begins) + columns
    if repeats_edge:
        places.clamp_(begins, ends - 1)
    is_outside = (places < begins) | (places >= ends)
    return values[places.masked_fill_(is_outside, 0)].masked_fill(is_outside, filler)


def to_lists(splits: Tensor, values: Tensor) -> list[Any]:
    if values.dtype is torch.int32 and _suits_core(values):
        return _core.k2_to_lists(to_dlpack(splits), to_dlpack(values.contiguous()))
    return nested(values.tolist(), [splits])
