"""`k2.ragged`: arrays whose rows differ in length."""

from typing import Any

from torch import Tensor

from . import _calls, _differentiable
from ._ragged_shape import RaggedShape, create_ragged_shape2, random_ragged_shape
from ._ragged_tensor import RaggedTensor

__all__ = [
    "RaggedShape",
    "RaggedTensor",
    "cat",
    "create_ragged_shape2",
    "create_ragged_tensor",
    "index",
    "index_and_sum",
    "random_ragged_shape",
    "regular_ragged_shape",
]

cat = RaggedTensor.cat
regular_ragged_shape = RaggedShape.regular_ragged_shape


def create_ragged_tensor(*arguments: Any, **named: Any) -> RaggedTensor:
    """The same as `RaggedTensor(...)`."""
    return RaggedTensor(*arguments, **named)


def _places(operation: str, src: Tensor, indexes: RaggedTensor) -> Tensor:
    if src.dim() != 1:
        raise ValueError(f"{operation}: src has shape {list(src.shape)}, but must have one axis")
    return _calls.as_indexes("k2.ragged: indexes", indexes._values, _calls.device_of(src))


def index(src: Tensor, indexes: RaggedTensor, default_value: float | None = None) -> RaggedTensor:
    """`src[i]` in the place of each index i, and `default_value`, or 0, in the place of -1."""
    places = _places("k2.ragged.index", src, indexes)
    values = _differentiable.gather(src, places, default_value or 0)
    return RaggedTensor._of(indexes._shape.to(_calls.device_of(src))._splits, values)


def index_and_sum(src: Tensor, indexes: RaggedTensor) -> Tensor:
    """The same as `index(src, indexes).sum()`."""
    places = _places("k2.ragged.index_and_sum", src, indexes)
    splits = indexes._shape.to(_calls.device_of(src))._splits[-1]
    return _differentiable.sum_rows(splits, src, 0, places)
