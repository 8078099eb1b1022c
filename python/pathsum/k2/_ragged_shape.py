"""The shape of a ragged array."""

import operator
import random
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from . import _nested, _rows
from ._calls import Device, as_indexes, device_named, device_of


class RaggedShape:
    """How items are grouped into rows, and those into rows of rows, on two axes or more.

    Args:
        s: Text such as "[ [x x] [] [x] ]".
    """

    __module__ = "pathsum.k2"
    __slots__ = ("_row_ids", "_splits", "_total")
    __hash__ = None  # type: ignore[assignment]

    _splits: list[Tensor]
    """For each axis but the first, where each row of the axis before starts."""
    _total: int
    _row_ids: dict[int, Tensor]

    def __init__(self, s: str) -> None:
        splits, items = _nested.flattened(_nested.parsed(s, str))
        if any(item != "x" for item in items):
            raise ValueError(f"k2.RaggedShape: in {s[:80]!r}, items must be x, all at one depth")
        self._splits, self._total, self._row_ids = splits, len(items), {}

    @staticmethod
    def _of(splits: list[Tensor], total: int) -> "RaggedShape":
        shape = object.__new__(RaggedShape)
        shape._splits, shape._total, shape._row_ids = splits, total, {}
        return shape

    @staticmethod
    def _checked(splits: Sequence[Tensor], total: int | None = None) -> "RaggedShape":
        """From splits that come from outside."""
        levels = [
            as_indexes("k2.ragged: row_splits", each, device_of(splits[0])) for each in splits
        ]
        if total is None:
            total = int(levels[-1][-1]) if len(levels[-1]) else 0
        for level, end in zip(
            levels, [*(len(each) - 1 for each in levels[1:]), total], strict=True
        ):
            ends = level[:: max(len(level) - 1, 1)].tolist()
            if ends[:1] + ends[-1:] != [0, end] or (len(level) > 2 and int(level.diff().min()) < 0):
                raise ValueError(f"k2.ragged: row_splits must rise from 0 to {end}")
            if end < 0:
                raise ValueError(f"k2.ragged: row_splits ends at {end}")
        return RaggedShape._of(levels, total)

    @staticmethod
    def regular_ragged_shape(dim0: int, dim1: int) -> "RaggedShape":
        """`dim0` rows of `dim1` items."""
        if min(dim0, dim1) < 0 or dim0 * dim1 >= 2**31:
            raise ValueError(f"k2.ragged: {dim0} rows of {dim1} items are not 0 to 2^31 - 1 items")
        splits = torch.arange(dim0 + 1, dtype=torch.int32).mul_(dim1)
        return RaggedShape._of([splits], dim0 * dim1)

    @property
    def dim0(self) -> int:
        """The size of the first axis."""
        return self._splits[0].numel() - 1

    @property
    def num_axes(self) -> int:
        """The number of axes, which is at least 2."""
        return len(self._splits) + 1

    @property
    def device(self) -> torch.device:
        """Where its row splits are."""
        return device_of(self._splits[0])

    def _axis(self, axis: int, first: int, last: int) -> int:
        if not first <= axis <= last:
            raise ValueError(
                f"k2.ragged: axis is {axis}, but with {self.num_axes} axes it must be {first} to "
                f"{last}"
            )
        return operator.index(axis)

    def numel(self) -> int:
        """The number of elements on the last axis."""
        return self._total

    def tot_size(self, axis: int) -> int:
        """How many items the axis has, over all rows."""
        if axis == len(self._splits):
            return self._total
        return self._splits[self._axis(axis, 0, len(self._splits))].numel() - 1

    def tot_sizes(self) -> tuple[int, ...]:
        """`tot_size` of each axis."""
        return (*[level.numel() - 1 for level in self._splits], self._total)

    def max_size(self, axis: int) -> int:
        """The length of the longest row."""
        splits = self.row_splits(axis)
        return int(splits.diff().max()) if len(splits) > 1 else 0

    def row_splits(self, axis: int) -> Tensor:
        """Where each row starts among the axis's items, and then their number."""
        return self._splits[self._axis(axis, 1, len(self._splits)) - 1]

    def row_ids(self, axis: int) -> Tensor:
        """The row of each of the axis's items."""
        if axis not in self._row_ids:
            self._row_ids[axis] = _rows.row_ids(self.row_splits(axis), self.tot_size(axis))
        return self._row_ids[axis]

    def to(self, device: Device) -> "RaggedShape":
        """The shape on `device`: this one, if it is there already."""
        target = device_named(device)
        if target == self.device:
            return self
        return RaggedShape._of([level.to(target) for level in self._splits], self._total)

    def get_layer(self, layer: int) -> "RaggedShape":
        """The shape of axes `layer` and `layer + 1`."""
        return RaggedShape._of([self.row_splits(layer + 1)], self.tot_size(layer + 1))

    def compose(self, other: "RaggedShape") -> "RaggedShape":
        """Makes each of this shape's items a row of `other`."""
        if self._total != other.dim0:
            raise ValueError(
                f"k2.RaggedShape.compose: there are {self._total} items, but {other.dim0} rows"
            )
        return RaggedShape._of(self._splits + other.to(self.device)._splits, other._total)

    def remove_axis(self, axis: int) -> "RaggedShape":
        """Joins the rows on that axis, or drops the items if it is the last."""
        splits = self._splits
        if len(splits) == 1:
            raise ValueError("k2.ragged: remove_axis would leave only one axis")
        axis = self._axis(axis, 0, len(splits))
        if axis == len(splits):
            return RaggedShape._of(splits[:-1], splits[-1].numel() - 1)
        if axis == 0:
            return RaggedShape._of(splits[1:], self._total)
        joined = _rows.gather(splits[axis], splits[axis - 1])
        return RaggedShape._of([*splits[: axis - 1], joined, *splits[axis + 1 :]], self._total)

    def index(
        self, axis: int, indexes: Tensor, need_value_indexes: bool = True
    ) -> tuple["RaggedShape", Tensor | None]:
        """The shape of the chosen items of an axis, and where its last axis's items come from.

        On axis 0, -1 chooses an empty row. On another, the items must keep to their rows' order.
        """
        shape, places = self._take(axis, as_indexes("k2.ragged: indexes", indexes, self.device))
        return shape, places if need_value_indexes else None

    def _take(
        self, axis: int, chosen: Tensor, values: Tensor | None = None
    ) -> tuple["RaggedShape", Tensor]:
        """Gives the chosen values in the place of their indexes, if there are any."""
        last = len(self._splits)
        splits = []
        if axis != 0:
            rows = _rows.gather(self.row_ids(axis), chosen, -1)
            if len(rows) and bool((rows.diff(prepend=rows.new_zeros(1)) < 0).any()):
                raise ValueError(
                    f"k2.ragged: indexes on axis {axis} must keep to their rows' order"
                )
            bounds = torch.arange(
                self.tot_size(axis - 1) + 1, dtype=torch.int32, device=rows.device
            )
            splits = [*self._splits[: axis - 1], torch.searchsorted(rows, bounds, out_int32=True)]
            if axis == last and values is not None:
                chosen = _rows.gather(values, chosen)
        for level in range(axis, last):
            given = values if level == last - 1 else None
            taken, chosen = _rows.take_rows(
                self._splits[level], self.tot_size(level + 1), chosen, given
            )
            splits.append(taken)
        return RaggedShape._of(splits, chosen.numel()), chosen

    def _range(self, axis: int, begin: int, end: int) -> tuple[list[Tensor], int, int]:
        """The splits below items `begin` to `end` of an axis, and their bounds on the last."""
        splits = []
        for level in self._splits[axis:]:
            part = level[begin : end + 1]
            begin, end = part[:: end - begin].tolist() if end > begin else part.tolist() * 2
            splits.append(part - begin if begin else part)
        return splits, begin, end

    def _row(self, index: int) -> int:
        row = operator.index(index)
        if not -self.dim0 <= row < self.dim0:
            raise IndexError(f"k2.ragged: there is no row {row} among {self.dim0}")
        return row % self.dim0

    def __getitem__(self, i: int) -> "RaggedShape":
        if self.num_axes == 2:
            raise ValueError("k2.RaggedShape: a row of a shape with two axes is no shape")
        row = self._row(i)
        splits, begin, end = self._range(0, row, row + 1)
        return RaggedShape._of(splits[1:], end - begin)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, RaggedShape):
            return NotImplemented
        theirs = other.to(self.device)._splits
        return len(self._splits) == len(theirs) and all(map(torch.equal, self._splits, theirs))

    def __repr__(self) -> str:
        return _nested.spaced(_nested.nested(["x"] * self._total, self._splits))

    def __getstate__(self) -> tuple[Any, ...]:
        """As in k2's pickles, where a name stands for each axis's row ids."""
        levels = enumerate(self._splits, 1)
        return tuple(part for axis, level in levels for part in (level, f"row_ids{axis}"))

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        shape = RaggedShape._checked(state[::2])
        self._splits, self._total, self._row_ids = shape._splits, shape._total, {}


def create_ragged_shape2(
    row_splits: Tensor | None = None, row_ids: Tensor | None = None, cached_tot_size: int = -1
) -> RaggedShape:
    """A shape of two axes, from where its rows start or from the row of each item."""
    total = None if cached_tot_size < 0 else cached_tot_size
    if row_ids is not None:
        row_ids = as_indexes("k2.ragged: row_ids", row_ids, device_of(row_ids))
        total = len(row_ids) if total is None else total
    if row_splits is not None:
        return RaggedShape._checked([row_splits], total)
    if row_ids is None:
        raise ValueError("k2.ragged.create_ragged_shape2: give row_splits or row_ids")
    if bool((row_ids.diff(prepend=row_ids.new_zeros(1)) < 0).any()):
        raise ValueError("k2.ragged.create_ragged_shape2: row_ids must rise from 0 or more")
    return RaggedShape._checked([_rows.splits_of(row_ids.bincount())], total)


def random_ragged_shape(
    set_row_ids: bool = False,
    min_num_axes: int = 2,
    max_num_axes: int = 4,
    min_num_elements: int = 0,
    max_num_elements: int = 2000,
) -> RaggedShape:
    """For tests. `set_row_ids` has no effect, since those are made when asked for."""
    size = total = random.randint(min_num_elements, max_num_elements)
    levels: list[Tensor] = []
    for _ in range(random.randint(max(min_num_axes, 2), max_num_axes) - 1):
        cuts = sorted(random.choices(range(size + 1), k=random.randint(0, size // 2 + 1)))
        levels.insert(0, _nested.int32_tensor([0, *cuts, size]))
        size = len(cuts) + 1
    return RaggedShape._of(levels, total)


def joined_splits(levels: Sequence[Tensor], totals: Sequence[int]) -> Tensor:
    """Splits end to end, given where each ends."""
    parts, start = [levels[0]], totals[0]
    for level, total in zip(levels[1:], totals[1:], strict=True):
        parts.append(level[1:] + start)
        start += total
    if start >= 2**31:
        raise RuntimeError(f"k2: the result would have {start} elements, but the limit is 2^31 - 1")
    return torch.cat(parts)
