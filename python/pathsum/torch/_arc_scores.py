"""Automata's scores as tensors. Arc maps and ordinary indexing are all that autograd needs."""

import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._arrays import gpu_of
from .._devices import as_numpy, usable_on
from .._tensors import lend
from ._calls import is_transformed


class _Lend(torch.autograd.Function):
    """Inside `torch.func.grad`, only a `Function` sees a tensor's memory."""

    @staticmethod
    def forward(scores: Tensor, gpu: int | None) -> Any:
        return lend(usable_on(gpu, scores.detach()))

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        pass

    @staticmethod
    def vmap(*arguments: Any) -> Any:
        raise NotImplementedError("an Fsa's scores cannot be mapped over by vmap; use Fsa.batch")


def lent_values(scores: Tensor, gpu: int | None = None) -> Any:
    """The scores, on the host unless they are on this GPU, in a form that the core can view."""
    return _Lend.apply(scores, gpu) if is_transformed() else _Lend.forward(scores, gpu)


def _on(device: torch.device, array: Any) -> Tensor:
    """A tensor, or one of the core's arrays. Between GPUs, it does not go by way of the host."""
    if not isinstance(array, Tensor):
        stays = device.type == "cuda" and gpu_of(array) is not None
        array = torch.from_dlpack(array) if stays else torch.tensor(as_numpy(array), device=device)
    return array.to(device)  # type: ignore[no-any-return]


def _as_tensors(scores: Sequence[Any]) -> list[Tensor]:
    """Arrays and tensors, all on the first tensor's device, and float32 unless any is float64."""
    tensors = [each for each in scores if isinstance(each, Tensor)]
    dtype = functools.reduce(torch.promote_types, (each.dtype for each in tensors), torch.float32)
    return [_on(tensors[0].device, each).to(dtype) for each in scores]


def end_to_end(scores: Sequence[Any]) -> Tensor:
    return torch.cat(_as_tensors(scores))


def _picked(scores: Tensor, arcs: Any) -> Tensor:
    """The scores of these arcs, and 0 for arc -1."""
    padded = torch.nn.functional.pad(scores, (1, 0))
    places = _on(scores.device, arcs) + 1
    if scores.device.type != "cpu":
        return padded[places]
    # On the CPU, the gradient of indexing is a running float32 sum, which the threads race to add
    # to. That of `index_select` is added up in order.
    return padded.double().index_select(0, places).to(scores.dtype)


def gathered(scores: Sequence[Any], arc_maps: Sequence[Any]) -> Tensor:
    """The sum, over the operands, of the scores that their arc maps name."""
    return functools.reduce(torch.add, map(_picked, _as_tensors(scores), arc_maps))


def shifted_to(values: Any, scores: Tensor) -> Tensor:
    """A tensor with these values, and the gradient of `scores`."""
    exact, _ = _as_tensors([values, scores])
    return exact + (scores - scores.detach()).nan_to_num(nan=0)


def refuse_gradient(operation: str, tensors: Sequence[Tensor | None]) -> None:
    if torch.is_grad_enabled() and any(each is not None and each.requires_grad for each in tensors):
        raise ValueError(
            f"{operation} merges arcs, so no gradient can pass through it; call it before "
            "with_scores, or under torch.no_grad()"
        )
