"""Running one test body on every back end."""

import contextlib
import importlib
import sys
from types import SimpleNamespace

import ml_dtypes
import numpy as np
import pytest
import torch

import pathsum
import pathsum.torch
import pathsum.torch._total_score  # loaded on first use, which would be too late to swap its core
from pathsum import _core as real_core
from pathsum._arrays import Place
from pathsum._backends import forced_cpu_backend
from pathsum._gpu_array import GpuArray

BFLOAT16 = ml_dtypes.bfloat16
VECTOR_BACKENDS = [name for name in ("baseline", "avx2", "avx512") if name in pathsum.backends()]
GPU_BACKENDS = ["emulated-cuda", pytest.param("cuda", marks=pytest.mark.gpu)]
_forced = [""]
"""The CPU back end of each `activated` that is open, so that they can nest."""


def emulated_core():
    return importlib.import_module("_core_emulated")


@contextlib.contextmanager
def core_replaced(core):
    with pytest.MonkeyPatch.context() as patch:
        for name, module in list(sys.modules.items()):
            if name.startswith("pathsum.") and "_core" in vars(module):
                patch.setattr(module, "_core", core)
        if core is not real_core:  # a real GPU's streams and memory are no use to the emulator
            patch.setattr(pathsum._devices, "_torch_uses_cuda", lambda: False)
        yield


@contextlib.contextmanager
def activated(name):
    """A vector width that this CPU lacks runs in the emulated core, on baseline instructions."""
    usable = {name for name, backend in pathsum.backends().items() if backend.usable}
    if name == "cuda" and name not in usable:
        pytest.skip("no GPU")
    _forced.append("" if "cuda" in name else name)
    try:
        with (
            core_replaced(real_core if name in usable else emulated_core()),
            forced_cpu_backend(_forced[-1]),
        ):
            yield
    finally:
        _forced.pop()
        pathsum._backends._core.force_cpu_backend(_forced[-1])


@contextlib.contextmanager
def watched(emulator, name):
    """What each call of one of the core's functions did, without a test's copies round it."""
    calls, unwatched = [], getattr(emulator, name)

    def watch(*arguments):
        emulator.take_activity()
        before = emulator.take_activity().peak_bytes
        warnings = unwatched(*arguments)
        activity = emulator.take_activity()
        calls.append(SimpleNamespace(activity=activity, added_bytes=activity.peak_bytes - before))
        return warnings

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(emulator, name, watch)
        yield calls


class Backend:
    """Takes and returns NumPy arrays, wherever the work is done."""

    def __init__(self, name):
        self.name = name
        self.is_gpu = "cuda" in name

    def put(self, values, device=0):
        """The values as an array on the back end's device."""
        array = np.asarray(values)
        return GpuArray.copy_of(Place(array).lend(array), device) if self.is_gpu else array

    def get(self, array):
        if not isinstance(array, GpuArray):
            return array
        if array.dtype != "bfloat16":
            return array.to_numpy()
        copy = torch.from_dlpack(pathsum._gpu_array._core.copy_to(array, None))
        return copy.view(torch.int16).numpy().view(BFLOAT16)

    def ctc_loss(self, scores, *arguments, **keywords):
        losses, gradient = pathsum.ctc_loss(self.put(scores), *arguments, **keywords)
        return self.get(losses), self.get(gradient)

    def rnnt_loss(self, logits, *arguments, **keywords):
        return tuple(map(self.get, pathsum.rnnt_loss(self.put(logits), *arguments, **keywords)))

    def align(self, scores, *arguments, **keywords):
        return pathsum.align(self.put(scores), *arguments, **keywords)

    def graph_score(self, scores, *arguments, **keywords):
        return tuple(map(self.get, pathsum.graph_score(self.put(scores), *arguments, **keywords)))


class CoreThroughEmulator:
    """A core for the PyTorch front that runs calls on host tensors on the emulated GPU."""

    def __getattr__(self, name):
        return getattr(emulated_core(), name)

    def ctc_forward(self, *arguments):
        return self._call("ctc_forward", arguments, outputs=(6, 7))

    def ctc_backward(self, *arguments):
        return self._call("ctc_backward", arguments, outputs=(5,), inputs=(2, 3))

    def rnnt_forward(self, *arguments):
        return self._call("rnnt_forward", arguments, outputs=(5, 6))

    def rnnt_backward(self, *arguments):
        return self._call("rnnt_backward", arguments, outputs=(4,), inputs=(2, 3))

    def rnnt_sum_arcs(self, *arguments):
        return self._call("rnnt_sum_arcs", arguments, outputs=(4, 5), inputs=(2,))

    def sum_probabilities(self, *arguments):
        return self._call("sum_probabilities", arguments, outputs=(4,))

    def graph_score(self, *arguments):
        return self._sum("graph_score", arguments, options=4)

    def mmi_loss(self, *arguments):
        return self._sum("mmi_loss", arguments, options=3)

    def _sum(self, name, arguments, options):
        parameters, weights, check = arguments[options]
        weights = weights and emulated_core().copy_to(weights, 0)
        arguments = (*arguments[:options], (parameters, weights, check), *arguments[options + 1 :])
        return self._call(name, arguments, outputs=(options + 1,))

    def _call(self, name, arguments, outputs, inputs=()):
        """The scores, which come first, go to the GPU too. Other arguments stay on the host."""
        core = emulated_core()
        written = []

        def to_gpu(argument, is_output):
            if isinstance(argument, tuple):
                return tuple(to_gpu(part, is_output) for part in argument)
            if argument is None:
                return None
            tensor = torch.from_dlpack(argument)
            copy = core.copy_to(tensor, 0)
            if is_output:
                written.append((tensor, copy))
            return copy

        result = getattr(core, name)(
            *(
                to_gpu(argument, at in outputs) if at in (0, *inputs, *outputs) else argument
                for at, argument in enumerate(arguments)
            )
        )
        for tensor, copy in written:
            tensor.copy_(torch.from_dlpack(core.copy_to(copy, None)))
        return result
