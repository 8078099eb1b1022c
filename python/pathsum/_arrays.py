"""Lending any library's arrays to the core, and making arrays for the results."""

import functools
import sys
from types import SimpleNamespace
from typing import Any

import numpy as np

from . import _arguments, _core
from ._arguments import Resources
from ._errors import warn

_HOST_DEVICES = (1, 3)  # DLPack's numbers for ordinary and pinned memory
_CUDA_DEVICES = (2, 13)  # and for device and managed memory
_DEFAULT_STREAM = 1


@functools.cache
def warn_once_of_host_fallback(is_cuda: bool) -> None:
    if is_cuda:
        warn(
            "pathsum was built without CUDA, so scores on a GPU are copied to the host and back. "
            "To use the GPU, put nvcc (CUDA 12 or later) on PATH and, in pathsum's source folder, "
            "run: pip install . --config-settings=cmake.define.PATHSUM_CUDA=ON"
        )
    else:
        warn(
            "pathsum runs on CPUs and NVIDIA GPUs, so these scores are copied to the host and back"
        )


def is_tensor(array: Any) -> bool:
    return "torch" in sys.modules and isinstance(array, sys.modules["torch"].Tensor)


def _is_from(library: str, array: Any) -> bool:
    return type(array).__module__.partition(".")[0] == library


def _is_bfloat16(array: Any) -> bool:
    return "bfloat16" in str(array.dtype)


def _is_on_cuda(array: Any) -> bool:
    if is_tensor(array):
        from ._tensors import is_on_cuda

        return is_on_cuda(array)
    return array.__dlpack_device__()[0] in _CUDA_DEVICES


def _is_on_gpu(array: Any) -> bool:
    """Whether the core would use the array on a GPU."""
    return _core.HAS_CUDA and _is_on_cuda(array)


def gpu_of(array: Any) -> int | None:
    """The GPU on which the core would use the array, if any."""
    if not _is_on_gpu(array):
        return None
    return int(array.device.index if is_tensor(array) else array.__dlpack_device__()[1])


def _is_on_host(array: Any) -> bool:
    if is_tensor(array):
        return bool(array.is_cpu)
    return array.__dlpack_device__()[0] in _HOST_DEVICES


def _library_of(array: Any) -> Any:
    """The module that makes such arrays, or else NumPy."""
    if hasattr(array, "__array_namespace__"):
        return array.__array_namespace__()
    if _is_from("tensorflow", array):
        take = sys.modules["tensorflow"].experimental.dlpack.from_dlpack
        return SimpleNamespace(from_dlpack=lambda result: take(result.__dlpack__()))
    library = sys.modules.get(type(array).__module__.partition(".")[0])
    return library if hasattr(library, "from_dlpack") else np


def to_host(array: Any) -> Any:
    if is_tensor(array):
        return array.detach().cpu()
    if _is_from("tensorflow", array):
        return array.numpy()
    return np.from_dlpack(array, device="cpu")


def lend_from_gpu(array: Any, stream: int) -> Any:
    """An array that is not PyTorch's, ready for work on `stream`, where 0 is the default one."""
    if _is_from("tensorflow", array):  # which takes no stream
        sys.modules["tensorflow"].test.experimental.sync_devices()
        return array.__dlpack__()
    return array.__dlpack__(stream=stream or _DEFAULT_STREAM)


def as_array(name: str, values: Any) -> Any:
    """An array that speaks DLPack, wherever it is. Only awkward or sharded arrays are copied."""
    is_on_many_devices = len(getattr(getattr(values, "sharding", None), "device_set", ())) > 1
    if hasattr(values, "__dlpack__") and not (isinstance(values, np.ndarray) or is_on_many_devices):
        return values
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} is not an array: {error}") from None
    if not _is_bfloat16(array) and (array.dtype.kind not in "iuf" or array.dtype.itemsize > 8):
        raise TypeError(
            f"{name} holds {array.dtype}, but must hold integers or floats of up to 64 bits"
        )
    if not array.dtype.isnative or not array.flags.aligned:
        return array.astype(array.dtype.newbyteorder("="))
    return array


def as_ids(name: str, values: Any) -> Any:
    """As `as_array`, for ids or lengths, which may come as lists of unequal length."""
    if values is None:
        return None
    if isinstance(values, (list, tuple)) or (
        isinstance(values, np.ndarray) and values.dtype == object
    ):
        values = _arguments.as_lists(name, values)
    return as_array(name, values)


class Place:
    """Where one call works: on the scores' GPU if the core can use it, otherwise on the host.

    Results belong to the scores' own library, and are on their device.
    """

    def __init__(self, scores: Any, name: str = "log_probs") -> None:
        self._given = scores
        self._is_gpu = _is_on_gpu(scores)
        self._is_detour = not self._is_gpu and not _is_on_host(scores)
        if self._is_detour:
            warn_once_of_host_fallback(_is_on_cuda(scores))
        self.scores = to_host(scores) if self._is_detour else scores
        self.shape, self._dtype = _core.describe_array(self.lend(self.scores), name)

    def resources(self, threads: int | None, memory_limit: float | None) -> Resources:
        count, limit = _arguments.thread_count(threads), _arguments.byte_count(memory_limit)
        if not is_tensor(self.scores):
            return Resources(count, limit)
        from ._tensors import resources_for

        return resources_for(self.scores, count, limit)

    def lend(self, array: Any) -> Any:
        """The array in a form that the core can view."""
        if array is None:
            return None
        if is_tensor(array):
            from ._tensors import lend

            same_stream = is_tensor(self.scores) and array.device == self.scores.device
            return lend(array if same_stream else to_host(array))
        if isinstance(array, np.ndarray):
            if not _is_bfloat16(array):
                return array
            return _core.retype_as_bfloat16(np.require(array.view(np.uint16), requirements="W"))
        if _is_on_host(array):
            return array
        if not _is_on_gpu(array):
            return to_host(array)
        return lend_from_gpu(array, self.resources(None, None).stream)

    def empty(self, shape: tuple[int, ...], *, for_losses: bool) -> Any:
        """An array of the scores' type or, `for_losses`, of the type that losses have."""
        scores = self.scores
        name = "float32" if for_losses and self._dtype != "float64" else self._dtype
        if is_tensor(scores):
            return scores.new_empty(shape, dtype=getattr(sys.modules["torch"], name))
        if isinstance(scores, np.ndarray):
            return np.empty(shape, name if for_losses else scores.dtype)
        return _core.empty(shape, name, scores.__dlpack_device__()[1] if self._is_gpu else None)

    def hand_over(self, result: Any) -> Any:
        """An array from `empty`, once written, as the caller gets it."""
        given = self._given
        if result is None or isinstance(given, np.ndarray):
            return result
        if is_tensor(given):
            return result.to(given.device)
        library = _library_of(given)
        if self._is_detour and not _is_from("tensorflow", given):
            return library.asarray(result, device=given.device)
        if not self._is_gpu:
            return library.from_dlpack(result)
        # The other library's stream is not known, so the work must be finished.
        _core.wait_for_default_stream(given.__dlpack_device__()[1])
        return result if library is np else library.from_dlpack(result)
