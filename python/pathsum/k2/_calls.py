"""Calling the core with tensors, and taking its arrays as tensors, without copying either."""

import os
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.utils.dlpack import from_dlpack, to_dlpack

from .. import _core
from .._arguments import Resources
from .._tensors import with_stream_and_allocator

__all__ = ["CPU", "Device", "from_dlpack", "to_dlpack"]

CPU = torch.device("cpu")
Device = torch.device | str | int | None
_INDEX_TYPES = (torch.int64, torch.int16, torch.int8, torch.uint8)


def _usable_memory() -> int:
    """Most of what the machine, or the container, has. Beyond that the process would be killed."""
    sizes = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        try:
            sizes.append(int(Path("/sys/fs/cgroup", name).read_text()))
        except (OSError, ValueError):
            continue
    return min(sizes) * 3 // 4


ON_HOST = Resources(1, _usable_memory())
"""k2's functions have no `memory_limit`, so each call may use this much."""


def resources_on(device: torch.device) -> Resources:
    """For a call that can use several threads, or a GPU."""
    if not works_on(device):
        return Resources(torch.get_num_threads(), ON_HOST.memory_limit)
    memory = torch.cuda.get_device_properties(device).total_memory
    return with_stream_and_allocator(Resources(torch.get_num_threads(), memory), device)


def works_on(device: torch.device) -> bool:
    """Whether it is a GPU that the core can use."""
    return device is not CPU and device.type == "cuda" and _core.HAS_CUDA and not torch.version.hip


def device_named(device: Device) -> torch.device:
    """With its index filled in. The host is always the object `CPU`, which is quick to test for."""
    if device is None or device is CPU or device == "cpu":
        return CPU
    named = torch.device(device)
    return CPU if named.type == "cpu" else torch.empty(0, device=named).device


def device_of(tensor: Tensor) -> torch.device:
    return CPU if tensor.is_cpu else tensor.device


def tensors_on(device: torch.device, capsules: list[Any]) -> list[Tensor]:
    tensors = [from_dlpack(capsule) for capsule in capsules]
    return tensors if device is CPU else [tensor.to(device) for tensor in tensors]


def lend_on_host(tensor: Tensor) -> Any:
    return to_dlpack((tensor if tensor.is_cpu else tensor.cpu()).contiguous())


def as_indexes(name: str, indexes: Tensor, device: torch.device) -> Tensor:
    """A contiguous int32 vector on `device`, from integers of any width on any device."""
    if not isinstance(indexes, Tensor):
        raise TypeError(f"{name} is a {type(indexes).__name__}, but must be a tensor of integers")
    if indexes.dtype is not torch.int32:
        if indexes.dtype not in _INDEX_TYPES:
            raise TypeError(f"{name} holds {indexes.dtype}, but must hold integers")
        # What would wrap round stays out of range instead.
        indexes = indexes.long().clamp(-(2**31), 2**31 - 1).int()
    if indexes.dim() != 1:
        raise ValueError(f"{name} has shape {list(indexes.shape)}, but must have one axis")
    return (indexes if device is CPU and indexes.is_cpu else indexes.to(device)).contiguous()
