"""CTC forward and backward on a GPU, beside PyTorch's kernel and cuDNN. Prints Markdown tables.

GPU time is the sum of a step's kernels and copies, from the profiler. Wall time runs until the GPU
has finished, so it includes Python, which cuDNN's bare call mostly escapes.
"""

import math
from collections import Counter
from collections.abc import Callable

import torch
from ctc_workloads import KINDS, SHAPES, Step, Workload, median_ms
from cudnn_ctc import ALGORITHMS, cudnn_step
from markdown_tables import print_header, print_row
from torch.profiler import ProfilerActivity, profile

REPEATS = 20


def kernel_ms(step: Callable[[], object]) -> Counter[str]:
    with profile(activities=[ProfilerActivity.CUDA]) as profiler:
        for _ in range(REPEATS):
            step()
        torch.cuda.synchronize()
    times: Counter[str] = Counter()
    for event in profiler.events() or []:
        if event.device_type == torch.autograd.DeviceType.CUDA:
            times[event.name] += event.device_time / 1000 / REPEATS
    return times


def gpu_ms(step: Callable[[], object]) -> float:
    """NaN where the profiler may not watch the GPU."""
    return sum(kernel_ms(step).values()) or math.nan


def wall_ms(step: Callable[[], object]) -> float:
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


def compare(kind: str) -> None:
    print_header(
        f"{kind}, in ms",
        *(
            "shape",
            "clock",
            "pathsum",
            "PyTorch",
            "ratio",
            "pathsum from logits",
            "cuDNN",
            "ratio to cuDNN",
            "pathsum's error",
        ),
    )
    notes: set[str] = set()
    for shape in SHAPES:
        workload = Workload.make(shape, kind, "cuda")
        steps = workload.ours(), workload.ours(from_logits=True), workload.pytorch()
        error = max(workload.errors(steps)[:2])
        peers = cudnn_steps(workload, notes)
        for name, clock in (("GPU", gpu_ms), ("wall", wall_ms)):
            ours, from_logits, pytorch = map(clock, steps)
            cudnn = min(map(clock, peers), default=math.nan)
            print_row(
                [
                    *(shape, name, f"{ours:.3f}", f"{pytorch:.3f}", f"{pytorch / ours:.1f}x"),
                    *(
                        f"{from_logits:.3f}",
                        f"{cudnn:.3f}",
                        f"{cudnn / from_logits:.1f}x",
                        f"{error:.0e}",
                    ),
                ]
            )
    print("", *sorted(notes), sep="\n")


def main() -> None:
    if not torch.cuda.is_available():
        raise SystemExit("PyTorch finds no GPU.")
    print(f"## CTC on {torch.cuda.get_device_name()}\n\nPyTorch {torch.__version__}")
    for kind in KINDS:
        compare(kind)
    print_header("Where pathsum's time goes on bpe", "kernel", "ms")
    for name, ms in kernel_ms(Workload.make("bpe", device="cuda").ours()).most_common():
        print_row([f"`{name[-70:]}`", f"{ms:.4f}"])


if __name__ == "__main__":
    main()
