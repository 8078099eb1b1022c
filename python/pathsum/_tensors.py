"""Lending PyTorch's tensors, stream and allocator to the core. Importing this imports torch."""

from typing import Any

import torch
from torch.utils.dlpack import to_dlpack

from ._arguments import Resources
from ._errors import LimitError


def is_on_cuda(tensor: torch.Tensor) -> bool:
    """PyTorch calls AMD's GPUs "cuda" too."""
    return tensor.is_cuda and torch.version.hip is None


def lend(tensor: torch.Tensor | None) -> Any:
    if tensor is None:
        return None
    if tensor.layout != torch.strided or tensor.is_nested:
        raise TypeError("pathsum takes ordinary dense tensors, not sparse or nested ones")
    # DLPack would drop a pending negation without a word.
    return to_dlpack(tensor.resolve_neg() if tensor.is_neg() else tensor)


def resources_for(scores: torch.Tensor, threads: int, memory_limit: int) -> Resources:
    """With `threads` 0, this follows `torch.get_num_threads()`."""
    resources = Resources(threads or torch.get_num_threads(), memory_limit)
    return with_stream_and_allocator(resources, scores.device) if scores.is_cuda else resources


def with_stream_and_allocator(resources: Resources, device: torch.device) -> Resources:
    def allocate(size: int) -> Any:
        try:
            return to_dlpack(torch.empty(size, dtype=torch.uint8, device=device))
        except torch.cuda.OutOfMemoryError as error:
            raise _OutOfMemoryError(
                f"CUDA out of memory: pathsum could not get {size} bytes of working memory on "
                f"{device}; a lower memory_limit makes the call use less"
            ) from error

    stream = torch.cuda.current_stream(device).cuda_stream
    return resources._replace(stream=stream, allocate=allocate)


class _OutOfMemoryError(LimitError, torch.cuda.OutOfMemoryError):
    """Training loops that catch PyTorch's error, to skip or shrink a batch, catch this too."""
