"""CTC forward and backward on the CPU, beside PyTorch and optax. Prints Markdown tables."""

import argparse
import multiprocessing
import os
import statistics
import time
from collections.abc import Callable
from typing import Any

import torch
from ctc_workloads import KINDS, SHAPES, Step, Workload, median_ms, side_by_side_ms
from markdown_tables import print_geometric_mean, print_header, print_left_out, print_row

import pathsum

PROCESSES = multiprocessing.get_context("spawn")


def confine(cores: list[int]) -> None:
    """JAX has no thread setting, and goes by the cores that it may use."""
    os.sched_setaffinity(0, cores)
    torch.set_num_threads(len(cores))


def from_log_probs(cores: list[int], kind: str) -> None:
    confine(cores)
    print_header(
        f"From log-probabilities, {kind}, {len(cores)} thread(s)",
        *("shape", "pathsum, ms", "PyTorch, ms", "ratio", "pathsum's error", "PyTorch's error"),
    )
    ratios = []
    for shape in SHAPES:
        workload = Workload.make(shape, kind)
        steps = workload.ours(), workload.pytorch()
        errors = workload.errors(steps)
        ours, theirs = side_by_side_ms(steps)
        ratios.append(theirs / ours)
        print_row(
            [
                shape,
                f"{ours:.2f}",
                f"{theirs:.1f}",
                f"{ratios[-1]:.1f}x",
                *(f"{e:.0e}" for e in errors),
            ]
        )
    print_geometric_mean(ratios)


def jax_step(workload: Workload, loss_of: Callable[..., Any]) -> Step:
    import jax

    def paddings(lengths: torch.Tensor, width: int) -> Any:
        return (torch.arange(width) >= lengths[:, None]).float().numpy()

    arguments = jax.device_put(
        (
            workload.logits.transpose(0, 1).contiguous().numpy(),
            paddings(workload.input_lengths, len(workload.logits)),
            workload.targets.int().numpy(),
            paddings(workload.target_lengths, workload.targets.shape[1]),
        )
    )
    compiled = jax.jit(jax.value_and_grad(lambda *given: loss_of(*given).sum()))

    def step() -> tuple[torch.Tensor, torch.Tensor]:
        loss, gradient = jax.block_until_ready(compiled(*arguments))
        return torch.from_dlpack(loss), torch.from_dlpack(gradient).transpose(0, 1)

    return step


def from_logits(cores: list[int]) -> None:
    import optax

    confine(cores)
    print_header(
        f"From logits, {len(cores)} thread(s)",
        *(
            "shape",
            "pathsum, ms",
            "PyTorch, ms",
            "optax, ms",
            "ratio to the faster",
            "pathsum's error",
        ),
    )
    ratios = []
    for shape in SHAPES:
        workload = Workload.make(shape)
        steps = (
            workload.ours(from_logits=True),
            workload.pytorch(from_logits=True),
            jax_step(workload, optax.ctc_loss),
        )
        error = workload.errors(steps)[0]
        ours, *theirs = side_by_side_ms(steps)
        ratios.append(min(theirs) / ours)
        print_row(
            [
                shape,
                f"{ours:.2f}",
                *(f"{ms:.1f}" for ms in theirs),
                f"{ratios[-1]:.1f}x",
                f"{error:.0e}",
            ]
        )
    print_geometric_mean(ratios)


def serve_timings(cores: list[int], shape: str, pipe: Any) -> None:
    confine(cores)
    step = Workload.make(shape).ours()
    pipe.send(None)
    while pipe.recv():
        pipe.send(median_ms(step))


def scaling(cores: list[int]) -> None:
    """The set-ups take turns, and are compared turn by turn, since the machine's load drifts."""
    print_header(
        "Two threads against two one-thread processes",
        *("shape", "two threads, ms a batch", "two processes, ms a batch", "slower by"),
    )
    for shape in ("chars", "tts"):
        pipes = []
        for share in (cores, cores[:1], cores[1:]):
            ours, theirs = PROCESSES.Pipe()
            PROCESSES.Process(target=serve_timings, args=(share, shape, theirs)).start()
            ours.recv()
            pipes.append(ours)
        rounds = [(ms_a_batch(pipes[:1]), ms_a_batch(pipes[1:])) for _ in range(21)]
        for pipe in pipes:
            pipe.send(False)
        threaded, apart = map(statistics.median, zip(*rounds, strict=True))
        slower = statistics.median(together / alone - 1 for together, alone in rounds)
        print_row([shape, f"{threaded:.2f}", f"{apart:.2f}", f"{slower:.0%}"])


def ms_a_batch(pipes: list[Any]) -> float:
    """For the processes behind `pipes`, all working at once."""
    for pipe in pipes:
        pipe.send(True)
    return float(1 / sum(1 / pipe.recv() for pipe in pipes))


def in_own_process(table: Callable[..., None], *arguments: Any) -> None:
    process = PROCESSES.Process(target=table, args=arguments)
    process.start()
    process.join()
    if process.exitcode != 0:
        raise SystemExit(f"{table.__name__} failed")


def main() -> None:
    cores = sorted(os.sched_getaffinity(0))
    one, two = cores[:1], cores[:2]
    tables: dict[str, list[tuple[Any, ...]]] = {
        "one-thread": [(from_log_probs, one, KINDS[0])],
        "other-inputs": [(from_log_probs, one, kind) for kind in KINDS[1:]],
        "logits": [(from_logits, one)],
        "two-threads": [(from_log_probs, two, KINDS[0]), (from_logits, two)],
        "scaling": [(scaling, two)],
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=list(tables), default=list(tables))
    chosen = parser.parse_args().only
    in_use = next(
        name for name, backend in pathsum.backends().items() if backend.detail == "in use"
    )
    print(
        f"## CTC on the CPU\n\n{time.strftime('%Y-%m-%d')}, {in_use}, PyTorch {torch.__version__}",
        flush=True,
    )
    for name in chosen:
        if name in ("two-threads", "scaling") and len(two) < 2:
            print_left_out(name, "it needs two cores")
            continue
        for table in tables[name]:
            in_own_process(*table)


if __name__ == "__main__":
    main()
