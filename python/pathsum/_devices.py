"""Which GPU an operation on automata works on, and lending it a stream, an allocator and arrays."""

import re
import sys
from typing import Any

import numpy as np

from . import _core
from ._arguments import Resources, host_resources
from ._arrays import Place, gpu_of, is_tensor, lend_from_gpu, to_host, warn_once_of_host_fallback


def _torch_uses_cuda() -> bool:
    return "torch" in sys.modules and sys.modules["torch"].cuda.is_initialized()


def gpu_index(operation: str, device: Any) -> int | None:
    """None is the host."""
    found = re.fullmatch(r"cpu(?::0)?|cuda(?::(\d{1,4}))?", str(device))
    if found is None:
        raise ValueError(
            f"{operation}: device is {device!r}, but must be 'cpu', 'cuda' or 'cuda:N'"
        )
    if found[0].startswith("cpu"):
        return None
    if not _core.HAS_CUDA:
        warn_once_of_host_fallback(True)
        return None
    if found[1] is None and _torch_uses_cuda():
        return int(sys.modules["torch"].cuda.current_device())
    return int(found[1] or 0)


def resources_on(
    gpu: int | None, memory_limit: float | None = None, threads: int | None = None
) -> Resources:
    """On a GPU, with PyTorch's current stream and its allocator, if the program uses those."""
    resources = host_resources(memory_limit, threads)
    if gpu is None or not _torch_uses_cuda():
        return resources
    from ._tensors import with_stream_and_allocator

    return with_stream_and_allocator(resources, sys.modules["torch"].device("cuda", gpu))


def usable_on(gpu: int | None, array: Any) -> Any:
    """The array where it is, if that is the host or this GPU, and otherwise a copy on the host."""
    stays = isinstance(array, np.ndarray) or (gpu is not None and gpu_of(array) == gpu)
    return array if stays else to_host(array)


def lent_to(gpu: int | None, array: Any) -> Any:
    """The array in a form that the core can view, in a call with `resources_on(gpu)`."""
    array = usable_on(gpu, array)
    if is_tensor(array) or isinstance(array, np.ndarray):
        return Place(array).lend(array)
    return lend_from_gpu(array, resources_on(gpu).stream)


def as_numpy(array: Any) -> Any:
    """One of the core's own arrays, copied if it is on a GPU."""
    return array if isinstance(array, np.ndarray) else np.from_dlpack(_core.copy_to(array, None))
