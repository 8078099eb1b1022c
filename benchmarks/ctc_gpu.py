"""CTC forward and backward on a GPU, beside PyTorch's kernel and cuDNN. Prints Markdown tables.

GPU time is the sum of a step's kernels and copies, from the profiler. Wall time runs until the GPU
has finished, so it includes Python, which cuDNN's bare call mostly escapes.
"""

import math
import re
from collections import Counter
from collections.abc import Callable

import torch
from ctc_workloads import KINDS, SHAPES, Step, Workload, median_ms
from cudnn_ctc import ALGORITHMS, cudnn_step
from markdown_tables import print_header, print_row
from torch.profiler import ProfilerActivity, profile

REPEATS = 20


def kernel_ms(step: Step) -> Counter[str]:
    with profile(activities=[ProfilerActivity.CUDA], acc_events=True) as profiler:
        for _ in range(REPEATS):
            step()
        torch.cuda.synchronize()
    times: Counter[str] = Counter()
    for event in profiler.events() or []:
        if event.device_type == torch.autograd.DeviceType.CUDA:
            times[event.name] += event.device_time / 1000 / REPEATS
    return times


def gpu_ms(step: Step) -> float:
    """NaN where the profiler may not watch the GPU."""
    return sum(kernel_ms(step).values()) or math.nan


def wall_ms(step: Step) -> float:
    def finished() -> None:
        step()
        torch.cuda.synchronize()

    return median_ms(finished, seconds=0.1)


def cudnn_steps(workload: Workload, notes: set[str]) -> list[Step]:
    """Those of cuDNN's algorithms that run and agree with the truth."""
    steps = []
    for algorithm in ALGORITHMS:
        try:
            step = cudnn_step(workload, algorithm)
            workload.errors([step])
            steps.append(step)
        except (OSError, RuntimeError) as error:
            notes.add(f"cuDNN's algorithm {algorithm} on {list(workload.logits.shape)}: {error}")
    return steps


class Contest:
    """One workload's steps, whose results have been checked."""

    def __init__(self, shape: str, kind: str, notes: set[str]) -> None:
        workload = Workload.make(shape, kind, "cuda")
        self.steps = workload.ours(), workload.ours(from_logits=True), workload.pytorch()
        self.error = max(workload.errors(self.steps)[:2])
        self.cudnn = cudnn_steps(workload, notes)

    def cells(self, clock: Callable[[Step], float]) -> list[str]:
        ours, from_logits, pytorch = map(clock, self.steps)
        cudnn = min(map(clock, self.cudnn), default=math.nan)
        return [
            *(f"{ours:.3f}", f"{pytorch:.3f}", f"{pytorch / ours:.1f}x"),
            *(f"{from_logits:.3f}", f"{cudnn:.3f}", f"{cudnn / from_logits:.1f}x"),
            f"{self.error:.0e}",
        ]


def main() -> None:
    if not torch.cuda.is_available():
        raise SystemExit("PyTorch finds no GPU.")
    print(f"## CTC on {torch.cuda.get_device_name()}\n\nPyTorch {torch.__version__}")
    notes: set[str] = set()
    contests = {(kind, shape): Contest(shape, kind, notes) for kind in KINDS for shape in SHAPES}
    # Wall time comes first: once the profiler has run, it may slow every launch.
    for name, clock in (("Wall", wall_ms), ("GPU", gpu_ms)):
        print_header(
            f"{name} time, in ms",
            *("workload", "pathsum", "PyTorch", "ratio"),
            *("pathsum from logits", "cuDNN", "ratio", "pathsum's error"),
        )
        for (kind, shape), contest in contests.items():
            print_row([f"{shape}, {kind}", *contest.cells(clock)])
    print("", *sorted(notes), sep="\n")

    print_header("Where pathsum's GPU time goes on bpe", "kernel", "ms")
    for name, ms in kernel_ms(contests["plain", "bpe"].steps[0]).most_common():
        ours = re.search(r"run<pathsum::[^A-Z]*(\w+)", name)
        print_row([f"`{ours[1] if ours else name[:60]}`", f"{ms:.4f}"])


if __name__ == "__main__":
    main()
