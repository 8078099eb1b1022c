"""Values in rows of unequal length."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .. import _core
from . import _differentiable, _nested, _rows
from ._calls import (
    CPU,
    ON_HOST,
    Device,
    as_indexes,
    device_named,
    device_of,
    lend_on_host,
    tensors_on,
)
from ._ragged_shape import RaggedShape, joined_splits


class RaggedTensor:
    """A `RaggedShape`, and a vector with a value for each of its items.

    Give nested lists or their text, with a `dtype` and a `device` if need be; or a tensor of two
    axes or more; or a shape and its values. Reductions work along the last axis.
    """

    __module__ = "pathsum.k2"
    __slots__ = ("_shape", "_values")
    __hash__ = None  # type: ignore[assignment]

    _shape: RaggedShape
    _values: Tensor

    def __init__(
        self, data: Any = None, dtype: Any = None, device: Device = "cpu", **named: Any
    ) -> None:
        # k2 has one name for the first argument, and the second, in each of its forms.
        for name in ("s", "tensor", "shape"):
            data = named.pop(name, data)
        dtype = named.pop("value", dtype)
        if named:
            raise TypeError(f"k2.RaggedTensor: unexpected argument {next(iter(named))!r}")
        if isinstance(data, RaggedShape):
            self._pair(data, dtype)
        elif isinstance(data, Tensor):
            if data.dim() < 2:
                raise ValueError(
                    f"k2.RaggedTensor: the tensor has {data.dim()} axes, not 2 or more"
                )
            sizes = data.shape
            levels = [
                RaggedShape.regular_ragged_shape(math.prod(sizes[:axis]), sizes[axis])._splits[0]
                for axis in range(1, len(sizes))
            ]
            self._shape = RaggedShape._of(levels, data.numel()).to(data.device)
            self._values = data.contiguous().view(-1)
        elif isinstance(data, (str, list, tuple)):
            rows = _nested.parsed(data, _nested.number) if isinstance(data, str) else data
            splits, self._values = _nested.as_tensors(rows, dtype)
            self._shape = RaggedShape._of(splits, self._values.numel())
            if (target := device_named(device)) is not CPU:
                self._shape, self._values = self._shape.to(target), self._values.to(target)
        else:
            raise TypeError(f"k2.RaggedTensor: cannot be made of a {type(data).__name__}")

    def _pair(self, shape: RaggedShape, values: Any) -> None:
        if not isinstance(values, Tensor) or values.shape != (shape._total,):
            found = list(values.shape) if isinstance(values, Tensor) else type(values).__name__
            raise ValueError(
                f"k2.RaggedTensor: the values must have shape [{shape._total}], not {found}"
            )
        self._shape, self._values = shape.to(device_of(values)), values

    @staticmethod
    def _of(splits: list[Tensor], values: Tensor) -> "RaggedTensor":
        ragged = object.__new__(RaggedTensor)
        ragged._shape, ragged._values = RaggedShape._of(splits, values.numel()), values
        return ragged

    def _with(self, values: Tensor) -> "RaggedTensor":
        ragged = object.__new__(RaggedTensor)
        ragged._shape, ragged._values = self._shape, values
        return ragged

    def _lend_lists(self) -> tuple[Any, Any]:
        """The last axis's splits and its values, as int32 on the host."""
        values = as_indexes("k2: the ragged tensor", self._values, CPU)
        return lend_on_host(self._shape._splits[-1]), lend_on_host(values)

    @property
    def shape(self) -> RaggedShape:
        """How the values divide into rows."""
        return self._shape

    @property
    def values(self) -> Tensor:
        """Writing to it changes this tensor."""
        return self._values

    @property
    def dtype(self) -> torch.dtype:
        """The values' type."""
        return self._values.dtype

    @property
    def device(self) -> torch.device:
        """Where the values are."""
        return device_of(self._values)

    @property
    def is_cuda(self) -> bool:
        """Whether the values are on a GPU."""
        return self._values.is_cuda

    @property
    def num_axes(self) -> int:
        """The number of axes, which is at least 2."""
        return self._shape.num_axes

    @property
    def dim0(self) -> int:
        """The size of the first axis."""
        return self._shape.dim0

    @property
    def grad(self) -> Tensor | None:
        """The gradient of `values`."""
        return self._values.grad

    @property
    def requires_grad(self) -> bool:
        """Whether `values` does."""
        return self._values.requires_grad

    @requires_grad.setter
    def requires_grad(self, requires_grad: bool) -> None:
        self._values.requires_grad_(requires_grad)

    def requires_grad_(self, requires_grad: bool = True) -> "RaggedTensor":
        """Sets it on `values`, and returns this tensor."""
        self._values.requires_grad_(requires_grad)
        return self

    def numel(self) -> int:
        """The number of values."""
        return self._shape._total

    def tot_size(self, axis: int) -> int:
        """The number of elements on `axis`, over all its rows."""
        return self._shape.tot_size(axis)

    def to(
        self, device: Device | torch.dtype = None, dtype: torch.dtype | None = None
    ) -> "RaggedTensor":
        """On another device, or of another type. Nothing is copied that need not be."""
        if isinstance(device, torch.dtype):
            device, dtype = None, device
        target = self.device if device is None else device_named(device)
        return RaggedTensor._of(self._shape.to(target)._splits, self._values.to(target, dtype))

    def clone(self) -> "RaggedTensor":
        """The same shape, with a copy of the values."""
        return self._with(self._values.clone())

    def tolist(self) -> list[Any]:
        """The values, as nested lists."""
        *outer, last = self._shape._splits
        return _nested.nested(_rows.to_lists(last, self._values), outer)

    def __getitem__(self, key: int | slice | Tensor) -> Any:
        """One row, which is a tensor if there are two axes; or a slice, or a choice, of rows."""
        if isinstance(key, Tensor) and key.dim() > 0:
            return self.index(key, 0)[0]
        if isinstance(key, slice):
            rows = range(self.dim0)[key]
            if rows.step != 1:
                return self.index(_nested.int32_tensor(rows), 0)[0]
            return self.arange(0, rows.start, max(rows.start, rows.stop))
        row = self._shape._row(key)  # type: ignore[arg-type]
        begin, end = self._shape._splits[0][row : row + 2].tolist()
        splits, begin, end = self._shape._range(1, begin, end)
        values = self._values[begin:end]
        return RaggedTensor._of(splits, values) if splits else values

    def arange(self, axis: int, begin: int, end: int) -> "RaggedTensor":
        """Items `begin` to `end` of an axis, as rows. They share this tensor's values."""
        size = self.tot_size(self._shape._axis(axis, 0, self.num_axes - 2))
        if not 0 <= begin <= end <= size:
            raise ValueError(f"k2.RaggedTensor.arange: {begin} to {end} is not within 0 to {size}")
        splits, begin, end = self._shape._range(axis, begin, end)
        return RaggedTensor._of(splits, self._values[begin:end])

    def index(
        self, indexes: "Tensor | RaggedTensor", axis: int = 0, need_value_indexes: bool = False
    ) -> Any:
        """Chooses items of an axis, as `RaggedShape.index` does.

        For a tensor, gives the result and, if asked, where its values come from. For a ragged
        tensor, gives just the result, in which each index has become a row.
        """
        if isinstance(indexes, RaggedTensor):
            rows = self.index(indexes._values)[0]
            outer = indexes._shape.to(self.device)._splits
            return RaggedTensor._of(outer + rows._shape._splits, rows._values)
        chosen = as_indexes("k2.ragged: indexes", indexes, device_of(self._values))
        taken = object.__new__(RaggedTensor)
        if not need_value_indexes and not self._values.requires_grad:
            taken._shape, taken._values = self._shape._take(axis, chosen, self._values)
            return taken, None
        taken._shape, places = self._shape._take(axis, chosen)
        taken._values = _differentiable.gather(self._values, places)
        return taken, places if need_value_indexes else None

    def remove_axis(self, axis: int) -> "RaggedTensor":
        """Joins the rows on that axis, which cannot be the last."""
        shape = self._shape.remove_axis(self._shape._axis(axis, 0, self.num_axes - 2))
        return RaggedTensor._of(shape._splits, self._values)

    def _without(self, low: float, high: float) -> "RaggedTensor":
        *outer, last = self._shape._splits
        splits, values = _rows.drop_values(last, self._values, low, high)
        return RaggedTensor._of([*outer, splits], values)

    def remove_values_leq(self, cutoff: float) -> "RaggedTensor":
        """A copy without the values up to `cutoff`. Rows that become empty stay."""
        return self._without(-math.inf, cutoff)

    def remove_values_eq(self, target: float) -> "RaggedTensor":
        """A copy without the values that equal `target`. Rows that become empty stay."""
        return self._without(target, target)

    def sum(self, initial_value: float = 0) -> Tensor:
        """Of each row of the last axis, plus `initial_value`. Differentiable."""
        return _differentiable.sum_rows(self._shape._splits[-1], self._values, initial_value)

    def logsumexp(self, initial_value: float = -math.inf) -> Tensor:
        """Of each row of the last axis, together with `initial_value`. Differentiable."""
        if not self.dtype.is_floating_point:
            raise TypeError(f"k2.RaggedTensor.logsumexp: the values are {self.dtype}, not floats")
        return _differentiable.logsumexp_rows(self._shape._splits[-1], self._values, initial_value)

    def _extreme(self, reduction: int, initial: float | None) -> Tensor:
        if initial is None:
            dtype = self._values.dtype
            limits = torch.finfo(dtype) if dtype.is_floating_point else torch.iinfo(dtype)
            initial = limits.max if reduction == _rows.MIN else limits.min
        return _rows.reduce_rows(self._shape._splits[-1], self._values, reduction, initial)

    def max(self, initial_value: float | None = None) -> Tensor:
        """No less than `initial_value`, which by default is the type's lowest finite value."""
        return self._extreme(_rows.MAX, initial_value)

    def min(self, initial_value: float | None = None) -> Tensor:
        """The least of each row of the last axis, together with `initial_value`."""
        return self._extreme(_rows.MIN, initial_value)

    def argmax(self, initial_value: float | None = None) -> Tensor:
        """Indexes into `values`, of the last of equals; -1 where none reaches `initial_value`."""
        return self._extreme(_rows.ARGMAX, initial_value)

    def _for_each_item(self, row_values: Tensor) -> Tensor:
        return _differentiable.spread(self._shape._splits[-1], self._shape._total, row_values)

    def normalize(self, use_log: bool) -> "RaggedTensor":
        """Makes each row sum to 1, or its exponentials if `use_log`."""
        if use_log:
            return self._with(self._for_each_item(self.logsumexp().neg()).add_(self._values))
        return self._with(self._values / self._for_each_item(self.sum()))

    def add(self, value: Tensor, alpha: float = 1) -> "RaggedTensor":
        """Adds `alpha * value[i]` to each item of row i."""
        rows = self.tot_size(self.num_axes - 2)
        if value.shape != (rows,):
            raise ValueError(
                f"k2.RaggedTensor.add: value has shape {list(value.shape)}, not [{rows}]"
            )
        return self._with(self._values.add(self._for_each_item(value), alpha=alpha))

    def pad(self, mode: str, padding_value: float, pad_left: bool = False) -> Tensor:
        """A matrix. "replicate" repeats a row's nearest value, where "constant" never does."""
        if mode not in ("constant", "replicate") or self.num_axes != 2:
            raise ValueError(
                "k2.RaggedTensor.pad: mode must be 'constant' or 'replicate', and there must be 2 "
                f"axes, but mode is {mode!r} and there are {self.num_axes}"
            )
        options = padding_value, mode == "replicate", bool(pad_left)
        return _rows.pad_rows(self._shape._splits[0], self._values, *options)

    def sort_(self, descending: bool = False, need_new2old_indexes: bool = False) -> Tensor | None:
        """A stable sort of each row, in place. If asked, gives where each value came from."""
        places = _rows.sort_rows(self._shape._splits[-1], self._values, bool(descending))
        return places if need_new2old_indexes else None

    def unique(
        self, need_num_repeats: bool = False, need_new2old_indexes: bool = False
    ) -> tuple["RaggedTensor", "RaggedTensor | None", Tensor | None]:
        """Drops repeated rows of integers; with three axes, within each outer row.

        What is left is in order of length, and then of value. If asked, it comes with how often
        each row occurred, and where it did first.
        """
        if self.num_axes > 3:
            raise ValueError(f"k2.RaggedTensor.unique: there are {self.num_axes} axes, not 2 or 3")
        *outer, last = self._shape._splits
        groups = outer[0] if outer else _nested.int32_tensor([0, self.dim0])
        made = _core.k2_unique_lists(lend_on_host(groups), self._lend_lists(), ON_HOST)
        groups, firsts, counts = tensors_on(self.device, made)
        splits, values = _rows.take_rows(last, self.numel(), firsts, self._values)
        return (
            RaggedTensor._of([groups, splits] if outer else [splits], values),
            RaggedTensor._of([groups], counts) if need_num_repeats else None,
            firsts if need_new2old_indexes else None,
        )

    @staticmethod
    def cat(srcs: Sequence["RaggedTensor"], axis: int) -> "RaggedTensor":
        """On axis 0, the rows of each in turn. On axis 1, each row of the first is continued."""
        shapes = [each._shape for each in srcs]
        kinds = {(shape.num_axes, shape.dim0 if axis else 0) for shape in shapes}
        if axis not in (0, 1) or len(kinds) != 1:
            raise ValueError(
                f"k2.ragged.cat: axis is {axis}, but must be 0 or 1, with at least one tensor; all "
                "must have as many axes and, on axis 1, as many rows"
            )
        levels = [
            joined_splits(
                [shape._splits[level] for shape in shapes],
                [shape.tot_size(level + 1) for shape in shapes],
            )
            for level in range(len(shapes[0]._splits))
        ]
        stacked = RaggedTensor._of(levels, torch.cat([each._values for each in srcs]))
        if axis == 0:
            return stacked
        rows = torch.arange(stacked.dim0, dtype=torch.int32, device=stacked.device)
        woven = stacked.index(rows.view(len(srcs), shapes[0].dim0).T.flatten())[0]
        first, *inner = woven._shape._splits
        return RaggedTensor._of([first[:: len(srcs)].contiguous(), *inner], woven._values)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, RaggedTensor):
            return NotImplemented
        return self._shape == other._shape and torch.equal(
            self._values, other._values.to(self.device)
        )

    def _text(self, indent: int | None) -> str:
        device = "" if self.device is CPU else f", device='{self.device}'"
        rows = _nested.with_commas(self.tolist(), indent)
        return f"RaggedTensor({rows}{device}, dtype={self.dtype})"

    def __repr__(self) -> str:
        return self._text(len("RaggedTensor("))

    def to_str_simple(self) -> str:
        """On one line."""
        return self._text(None)

    def __getstate__(self) -> tuple[Any, ...]:
        return (*self._shape.__getstate__(), self._values)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._pair(RaggedShape._checked(state[:-1:2], len(state[-1])), state[-1])
