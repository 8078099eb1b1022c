"""The transducer on a GPU, beside torchaudio and k2 if they run there. Prints Markdown tables."""

import importlib
from collections.abc import Callable
from typing import Any

import torch
from ctc_gpu import gpu_ms, kernel_ms, wall_ms
from markdown_tables import print_header, print_row
from transducer_workloads import FULL_SHAPES, PRUNED_SHAPE, Step, Workload, gradient_error

import pathsum.k2
import pathsum.torch


def peer_ms(name: str, step_of: Callable[[Any], Step]) -> str:
    """A peer may be absent, or built without CUDA."""
    try:
        return f"{wall_ms(step_of(importlib.import_module(name))):.2f}"
    except (ImportError, OSError, RuntimeError) as error:
        return type(error).__name__


def compare(
    name: str, shape: Any, step_of: Callable[[Workload, Any], Step], ours: Any, peer: str
) -> Step:
    workload = Workload(shape, "cuda")
    step = step_of(workload, ours)
    error = gradient_error(step(), step_of(Workload(shape, dtype=torch.float64), ours)())
    if not error < 1e-4:
        raise RuntimeError(f"on {name}, the gradient is out by {error}")
    theirs = peer_ms(peer, lambda library: step_of(workload, library))
    print_row([name, f"{wall_ms(step):.2f}", peer.partition(".")[0], theirs, f"{error:.0e}"])
    return step


def main() -> None:
    if not torch.cuda.is_available():
        raise SystemExit("PyTorch finds no GPU.")
    print(f"## The transducer on {torch.cuda.get_device_name()}\n\nPyTorch {torch.__version__}")
    print_header("Wall time, in ms", "problem", "pathsum", "peer", "its time", "our error")
    steps = {
        name: compare(
            name,
            shape,
            lambda workload, library: workload.full(library.rnnt_loss),
            pathsum.torch,
            "torchaudio.functional",
        )
        for name, shape in FULL_SHAPES.items()
    }
    steps["pruned"] = compare("pruned", PRUNED_SHAPE, Workload.pruned, pathsum.k2, "k2")
    # The profiler slows the host from its first use on, so it comes last.
    for name in "bpe", "pruned":
        print_header(f"Where {name}'s {gpu_ms(steps[name]):.2f} ms of GPU time go", "kernel", "ms")
        for kernel, ms in kernel_ms(steps[name]).most_common(12):
            print_row([f"`{kernel[-70:]}`", f"{ms:.4f}"])


if __name__ == "__main__":
    main()
