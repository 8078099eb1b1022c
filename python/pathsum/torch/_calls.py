"""How the core's calls fit into PyTorch.

Those of `ctc_loss` and `rnnt_loss` are each an autograd `Function` in eager mode, and a custom
operator when traced. The operator alone would do but for two things: it costs tens of microseconds
more, and fails under `torch.func`. So when a transform is being traced, the `Function` calls the
operator. The other calls have no operator, and break a compiled graph in two.
"""

import functools
from collections.abc import Callable
from typing import Any, ClassVar, ParamSpec, TypeVar

import numpy as np
import torch
from torch.utils._python_dispatch import is_in_torch_dispatch_mode

from .. import _arguments, _core
from .._arrays import as_array, as_ids, warn_once_of_host_fallback
from .._tensors import is_on_cuda

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

# Not every release of PyTorch has these.
_is_exporting = getattr(torch.compiler, "is_exporting", lambda: False)
_is_jit_tracing = getattr(torch._C, "_is_tracing", lambda: False)


def is_traced(*tensors: Any) -> bool:
    """Whether PyTorch must see the call as an operator: it is recording, or hides the data."""
    if torch.compiler.is_compiling() or is_in_torch_dispatch_mode() or _is_jit_tracing():
        return True
    return any(isinstance(tensor, torch.Tensor) and _hides_its_data(tensor) for tensor in tensors)


def _hides_its_data(tensor: torch.Tensor) -> bool:
    return (
        tensor.is_meta
        or type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__
        or torch._is_functional_tensor(tensor)
        or torch._C._functorch.is_legacy_batchedtensor(tensor)
    )


def is_transformed() -> bool:
    """Whether the call is inside `torch.func.grad`, `torch.vmap` or the like."""
    return torch._C._are_functorch_transforms_active()


def needs_function(scores: torch.Tensor) -> bool:
    """Whether a transform is active that takes a `Function`, as all but `functionalize` do."""
    return is_transformed() and (
        torch.compiler.is_compiling() or not torch._is_functional_tensor(scores)
    )


def may_need_gradient(*tensors: torch.Tensor | None) -> bool:
    """Errs towards True.

    Inside `torch.vmap` a tensor hides that it requires grad, and a recorded graph may be run on
    any input, unless it is `torch.compile` that guards it.
    """
    if _is_exporting() or (not torch.compiler.is_dynamo_compiling() and is_traced()):
        return True
    wanted = [tensor is not None and tensor.requires_grad for tensor in tensors]
    return torch.is_grad_enabled() and (any(wanted) or is_transformed())


def where_usable(scores: torch.Tensor) -> torch.Tensor:
    """The scores, moved to the host if the core cannot use their device."""
    if scores.is_cpu or scores.is_meta or (_core.HAS_CUDA and is_on_cuda(scores)):
        return scores
    if not torch.compiler.is_compiling():
        warn_once_of_host_fallback(is_on_cuda(scores))
    return scores.cpu()


def beside(scores: torch.Tensor, tensor: torch.Tensor) -> torch.Tensor:
    """The tensor, on the host unless it is on the scores' device."""
    return tensor if tensor.is_cpu or tensor.device == scores.device else tensor.cpu()


def as_tensor(name: str, values: Any, *, ids: bool = True) -> torch.Tensor:
    if isinstance(values, torch.Tensor):
        return values
    if values is None:
        raise TypeError(f"{name} is None, but must be a tensor or a list")
    if torch.compiler.is_compiling():
        if isinstance(values, np.ndarray):
            return torch.as_tensor(values)
        if isinstance(values, (list, tuple)) and values and isinstance(values[0], torch.Tensor):
            if values[0].ndim == 0:
                return torch.stack(list(values))
            rows = [row.long() for row in values]
            return torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=-1)
        lists = _arguments.as_lists(name, values)
        return torch.tensor(lists, dtype=None if ids else torch.float64, device="cpu")
    array = as_ids(name, values) if ids else as_array(name, values)
    # A copy, because PyTorch takes neither negative strides nor read-only memory.
    return (
        torch.from_numpy(array.copy())
        if isinstance(array, np.ndarray)
        else torch.from_dlpack(array)
    )


def checked_tensor(operation: str, name: str, value: Any) -> torch.Tensor:
    if not isinstance(value, torch.Tensor):
        raise TypeError(f"{operation}: {name} is a {type(value).__name__}, but must be a tensor")
    return value


def as_lengths(name: str, values: Any, scores: torch.Tensor) -> torch.Tensor:
    lengths = beside(scores, as_tensor(name, values))
    return lengths if lengths.ndim == 1 else lengths.flatten()


def as_targets(operation: str, targets: Any, scores: torch.Tensor) -> torch.Tensor:
    ids = beside(scores, as_tensor("targets", targets))
    if ids.ndim not in (1, 2):
        raise ValueError(
            f"{operation}: targets has shape {list(ids.shape)}, but must be [batch, width] or flat"
        )
    return ids


def loss_dtype(scores: torch.Tensor) -> torch.dtype:
    return torch.float64 if scores.dtype == torch.float64 else torch.float32


def outside_graphs(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """As `torch.compiler.disable`, which would take over a second to load."""

    @functools.wraps(function)
    def call(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> _Result:
        if not torch.compiler.is_dynamo_compiling():
            return function(*arguments, **keywords)
        from ._in_graph import run_eagerly

        return run_eagerly(function, *arguments, **keywords)  # type: ignore[no-any-return]

    return call


def refuse_recording(operation: str, scores: torch.Tensor) -> None:
    """For a call that has no operator, and so would leave a recorded graph with no trace of it."""
    is_recorded = torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.PROXY) is not None
    if is_recorded or _hides_its_data(scores):
        raise NotImplementedError(
            f"{operation} needs real scores, and cannot be exported; call it outside the model"
        )


def second_derivative_refused(operation: str) -> Callable[..., Any]:
    """The `backward` of a function that is itself a backward pass."""

    def refuse(ctx: Any, *upstream: Any) -> Any:
        raise NotImplementedError(
            f"{operation} has no second derivative; detach its gradient before differentiating "
            "again"
        )

    return refuse


class Function(torch.autograd.Function):
    """A subclass returns a tuple, and is called through `run`.

    Under `torch.vmap` it is applied to each slice in turn.
    """

    _without_transforms: ClassVar[type[torch.autograd.Function]]

    def __init_subclass__(cls) -> None:
        def forward(ctx: Any, *arguments: Any) -> Any:
            outputs = cls.forward(*arguments)
            cls.setup_context(ctx, arguments, outputs)
            return outputs

        methods = {"forward": staticmethod(forward), "backward": staticmethod(cls.backward)}
        cls._without_transforms = type(cls.__name__, (torch.autograd.Function,), methods)

    @classmethod
    def run(cls, *arguments: Any) -> Any:
        """`torch.func` needs a separate `setup_context`, which triples the cost of `apply`."""
        return (cls if is_transformed() else cls._without_transforms).apply(*arguments)

    @classmethod
    def vmap(cls, info: Any, in_dims: tuple[Any, ...], *arguments: Any) -> tuple[Any, Any]:  # type: ignore[override]
        results = [
            cls.run(
                *(
                    argument.select(axis, index) if isinstance(axis, int) else argument
                    for argument, axis in zip(arguments, in_dims, strict=True)
                )
            )
            for index in range(info.batch_size)
        ]
        stacked = tuple(torch.stack(parts) for parts in zip(*results, strict=True))
        return stacked, (0,) * len(stacked)
