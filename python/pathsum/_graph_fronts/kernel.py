"""Calls of the core, as a framework that traces programs needs them."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from .._arguments import Resources

Array = Any
"""A framework's array, or what stands for one while it traces. None is an absent argument."""


class Spec(NamedTuple):
    shape: tuple[int, ...]
    dtype: str

    @property
    def loss_dtype(self) -> str:
        return "float64" if self.dtype == "float64" else "float32"


class Kernel(NamedTuple):
    name: str
    outputs: Callable[..., list[Spec]]
    """Takes a Spec, or None, for each input."""
    run: Callable[[Sequence[Any], Sequence[Any], Resources], list[str] | None]
    """Takes the inputs and the outputs, lent, and gives any warnings."""
    resources: Resources


def scores_among(inputs: Sequence[Array]) -> Array:
    """A kernel works where its scores are, and they have the most axes."""
    return max((each for each in inputs if each is not None), key=lambda each: len(each.shape))


class Front(Protocol):
    """These behave as NumPy's do, where it has them."""

    def call(self, kernel: Kernel, *inputs: Array) -> Sequence[Array]: ...
    def owns(self, values: Any) -> bool: ...
    def asarray(self, values: Any) -> Array: ...
    def dtype_name(self, array: Array) -> str: ...
    def cast(self, array: Array, dtype: str) -> Array: ...
    def where(self, condition: Array, if_true: Any, if_false: Any) -> Array: ...
    def sum(self, array: Array, axis: Any = None) -> Array: ...
    def ones_like(self, array: Array) -> Array: ...

    def differentiable(self, loss: "Loss", parameters: Array, scores: Array, *ids: Array) -> Array:
        """The loss's values, with its backward pass registered."""

    def without_gradient(self, kernel: Kernel, *inputs: Array) -> Sequence[Array]:
        """As `call`, for a kernel whose inputs are as a loss's, and which has no derivative."""


class Loss(Protocol):
    """A value for each utterance. `parameters` are shared by the batch, and `ids` are not."""

    @property
    def name(self) -> str: ...

    @property
    def can_split(self) -> bool:
        """Whether any utterances may be given apart from the rest, or with others."""

    def forward(
        self, front: Front, saves: bool, parameters: Array, scores: Array, *ids: Array
    ) -> Sequence[Array]:
        """The values, and then what it `saves` for `backward`, all with the batch first."""

    def backward(
        self,
        front: Front,
        upstream: Array,
        saved: Sequence[Array],
        parameters: Array,
        scores: Array,
        *ids: Array,
    ) -> tuple[Array, Array]:
        """The gradients of the parameters, if there are any, and of the scores."""
