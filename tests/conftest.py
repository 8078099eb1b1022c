import signal

import pytest
import torch
from backends import (
    GPU_BACKENDS,
    VECTOR_BACKENDS,
    Backend,
    CoreThroughEmulator,
    activated,
    core_replaced,
    emulated_core,
)

import pathsum


def pytest_make_parametrize_id(val):
    """Every process must give a test the same name, and an archive's bytes hold the time."""
    return "bytes" if isinstance(val, bytes) else None


@pytest.fixture(autouse=True, scope="session")
def heeding_ctrl_c():
    """A shell's background job starts with SIGINT ignored, as would its children."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


def backend_fixture(names):
    @pytest.fixture(params=names)
    def fixture(request):
        with activated(request.param):
            yield Backend(request.param)

    return fixture


backend = backend_fixture(["reference", *VECTOR_BACKENDS, *GPU_BACKENDS])
fast_backend = backend_fixture([*VECTOR_BACKENDS, *GPU_BACKENDS])
cpu_backend = backend_fixture(VECTOR_BACKENDS)
gpu_backend = backend_fixture(GPU_BACKENDS)


@pytest.fixture(params=["cpu", *GPU_BACKENDS])
def searcher(request, monkeypatch):
    """Where decoders search: the scores that they and their streams are given go there first."""
    if request.param == "cpu":
        yield
        return
    backend = Backend(request.param)
    for module in pathsum._decoder, pathsum._lattice:
        monkeypatch.setattr(module, "as_array", lambda _, scores: backend.put(scores))
    with activated(request.param):
        yield


@pytest.fixture
def emulator():
    """The emulated core, in use, with no activity so far."""
    with activated("emulated-cuda"):
        emulated_core().take_activity()
        yield emulated_core()


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def real_device(request):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("no GPU")
    return torch.device(request.param)


@pytest.fixture(params=[*VECTOR_BACKENDS, *GPU_BACKENDS])
def device(request):
    """Where to put tensors so that the PyTorch front runs on each back end."""
    if request.param == "emulated-cuda":
        with core_replaced(CoreThroughEmulator()):
            yield torch.device("cpu")
    else:
        with activated(request.param):
            yield torch.device("cuda" if request.param == "cuda" else "cpu")
