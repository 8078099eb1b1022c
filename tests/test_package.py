"""The installed package as a whole, and how it meets other libraries' arrays."""

import pickle
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import torch
from backends import BFLOAT16
from numpy.testing import assert_allclose
from truth import uniform

import pathsum


def run_python(code):
    return subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout


def test_using_it_imports_no_framework_and_loads_no_gpu_driver():
    printed = run_python("""
import pathlib, sys, pathsum
pathsum.ctc_loss([[0.0, 0.0]], [1])
maps = pathlib.Path("/proc/self/maps")
frameworks = sorted({"torch", "jax", "tensorflow"} & set(sys.modules))
print(frameworks, maps.exists() and "libcuda" in maps.read_text())
""")
    assert printed == "[] False\n"


def test_importing_it_leaves_the_file_readers_for_later():
    printed = run_python("""
import sys, numpy
before = set(sys.modules)
import pathsum
print(sorted({"gzip", "json", "pickletools", "tempfile", "zipfile"} & set(sys.modules) - before))
""")
    assert printed == "[]\n"


def test_backends_says_what_was_built():
    backends = pathsum.backends()
    assert backends["reference"].usable
    assert backends["baseline"].usable
    assert [backend.detail for backend in backends.values()].count("in use") == 1
    assert ("cuda" in backends) == pathsum._core.HAS_CUDA
    if "cuda" in backends:
        assert backends["cuda"].usable == torch.cuda.is_available()


def test_the_self_check_covers_every_usable_back_end(emulator):
    assert set(pathsum.self_check()) == set(pathsum.backends()) - {"reference"}
    assert any(
        launch.kernel == "Redo" and launch.active_threads > 0
        for launch in emulator.take_activity().launches
    )


def test_the_self_check_can_fail(monkeypatch):
    solve = pathsum._self_check._solve

    def skewed(backend, *problem):
        losses, gradient = solve(backend, *problem)
        return losses, gradient * (np.nan if backend == "baseline" else 1)

    monkeypatch.setattr(pathsum._self_check, "_solve", skewed)
    with pytest.raises(RuntimeError, match=r"differ.*\{'baseline': nan\}"):
        pathsum.self_check()


def test_ctrl_c_stops_a_long_call_and_other_threads_run_meanwhile():
    scores = np.broadcast_to(np.float32(0), (2, 3_000_000, 3))  # hours of work
    targets = np.tile([1, 2], (2, 500_000))
    interrupt = threading.Timer(0.5, signal.raise_signal, [signal.SIGINT])
    interrupt.start()
    with pytest.raises(KeyboardInterrupt):
        pathsum.ctc_loss(scores, targets, gradient=False, threads=2)


@pytest.mark.parametrize("frames", [300, 300_000])
def test_python_can_exit_while_a_daemon_thread_is_in_a_call(frames):
    printed = run_python(f"""
import threading, time, numpy, pathsum

def work():
    while True:
        pathsum.ctc_loss(numpy.zeros(({frames}, 3)), [1, 2] * ({frames} // 10), gradient=False)

class SlowExit:
    def __del__(self, sleep=time.sleep):
        sleep(0.3)

threading.Thread(target=work, daemon=True).start()
time.slow_exit = SlowExit()
time.sleep(0.3)
print("done")
""")
    assert printed == "done\n"


def test_python_exits_quietly_with_an_automaton_still_alive():
    code = "import ctypes, pathsum; ctypes.pythonapi.Py_IncRef(ctypes.py_object(pathsum.Fsa()))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).stderr == b""


def test_errors_survive_a_trip_between_processes():
    error = pickle.loads(pickle.dumps(pathsum.LimitError("too much")))
    assert isinstance(error, pathsum.LimitError)
    assert isinstance(error, RuntimeError)


class BareArray:
    """An array of no library."""

    def __init__(self, array):
        self._array = array

    def __dlpack__(self, **options):
        return self._array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self._array.__dlpack_device__()


def awkward_arrays():
    plain = uniform(3, 3)
    read_only = plain.copy()
    read_only.flags.writeable = False
    records = np.zeros((3, 3), [("flag", "u1"), ("score", "f4")])
    records["score"] = plain
    return {
        "list": plain.tolist(),
        "read-only": read_only,
        "big-endian": plain.astype(">f4"),
        "unaligned": records["score"],
        "bare DLPack": BareArray(plain),
    }


@pytest.mark.parametrize("kind", awkward_arrays())
def test_awkward_arrays_give_numpy_results(kind):
    loss, gradient = pathsum.ctc_loss(awkward_arrays()[kind], [1])
    assert isinstance(gradient, np.ndarray)
    assert_allclose(loss, 1.504077, atol=1e-6)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
def test_tensors_give_tensors(dtype):
    loss, gradient = pathsum.ctc_loss(torch.zeros(3, 3, dtype=dtype, requires_grad=True), [1])
    assert (loss.dtype, gradient.dtype) == (torch.float32, dtype)
    assert gradient[0].tolist() == pytest.approx([-0.5, -0.5, 0])


def test_jax_arrays():
    # In a process of its own, because JAX's threads make a later fork unsafe.
    printed = run_python("""
import jax.numpy as jnp, pathsum
for dtype in jnp.float32, jnp.bfloat16:
    _, gradient = pathsum.ctc_loss(jnp.zeros((1, 3, 3), dtype), jnp.array([[1]]), jnp.array([3]))
    print(isinstance(gradient, jnp.ndarray), gradient.dtype, round(float(gradient[0, 0, 0]), 5))
""")
    assert printed == "True float32 -0.5\nTrue bfloat16 -0.5\n"


def test_read_only_bfloat16():
    scores = np.broadcast_to(np.zeros(3, BFLOAT16), (3, 3))
    assert_allclose(pathsum.ctc_loss(scores, [1], from_logits=True)[0], 1.504077, atol=1e-6)


def test_code_for_one_instruction_set_cannot_be_linked_to_another():
    """The linker keeps one copy of each inline function, whichever CPU it was compiled for."""
    build = Path(__file__).parents[1] / "build/dev/CMakeFiles"
    for isa in set(pathsum.backends()) & {"avx2", "avx512"}:
        objects = list(build.glob(f"pathsum_{isa}.dir/**/*.o"))
        assert objects
        listing = subprocess.run(
            ["nm", "-C", "--defined-only", *objects], capture_output=True, text=True, check=True
        )
        shared = [
            line
            for line in listing.stdout.splitlines()
            if " W " in line and f"::{isa}::" not in line
        ]
        assert not shared
