"""Each of pathsum.k2's operations beside k2's own, on one thread. Prints Markdown tables.

k2 must be importable. Each library has a process of its own, and they take turns.
"""

import argparse
import gc
import importlib.util
import multiprocessing
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from typing import Any, NamedTuple

import torch
from k2_operation_cases import ARRAY_CASES, GRAPH_CASES, SIZES, Inputs
from markdown_tables import print_geometric_mean, print_header, print_left_out, print_row
from measuring import measure_here

CASES = GRAPH_CASES | ARRAY_CASES
LIBRARIES = ("pathsum.k2", "k2")
CALLS = {"small": 100, "large": 3}
TURNS = 3


class Outcome(NamedTuple):
    seconds: float
    added_bytes: int
    digest: float


@cache
def inputs_for(library: str, size: str) -> Inputs:
    torch.set_num_threads(1)
    inputs = Inputs(importlib.import_module(library), SIZES[size])
    gc.freeze()
    return inputs


def digest(k2: Any, result: Any) -> float:
    """A number that depends on what the result means, but not on the order of its parts."""
    if isinstance(result, k2.Nbest):
        return float(result.shape.dim0)  # which paths are drawn depends on rounding
    if isinstance(result, k2.Fsa):
        graph = k2.connect(result if len(result.shape) == 3 else k2.create_fsa_vec([result]))
        if not graph.properties & k2.fsa_properties.TOPSORTED_AND_ACYCLIC:
            return float(graph.shape[0])
        return digest(k2, graph.get_tot_scores(True, False))
    if isinstance(result, k2.RaggedTensor):
        return digest(k2, result.values) if result.num_axes == 2 else float(result.tot_size(1))
    if isinstance(result, torch.Tensor):
        return float(result.detach().double().nan_to_num(0, 0, 0).abs().sum())
    return digest(k2, result[0]) if isinstance(result, tuple) else float(len(result))


def run(library: str, size: str, name: str) -> Outcome:
    inputs = inputs_for(library, size)
    first = measure_here(CASES[name], (inputs.k2, inputs), lambda made: digest(inputs.k2, made), 1)
    seconds = []
    for _ in range(CALLS[size]):
        call = CASES[name](inputs.k2, inputs)
        start = time.process_time()
        call()
        seconds.append(time.process_time() - start)
    return Outcome(statistics.median(seconds), first.added_bytes, first.summary)


def compare(pools: list[ProcessPoolExecutor], size: str, name: str, turns: int) -> list[Outcome]:
    runs: list[list[Outcome]] = [[], []]
    for _ in range(turns):
        for library, pool, outcomes in zip(LIBRARIES, pools, runs, strict=True):
            outcomes.append(pool.submit(run, library, size, name).result())
    ours, theirs = (Outcome(*map(statistics.median, zip(*each, strict=True))) for each in runs)  # type: ignore[arg-type]
    if abs(ours.digest - theirs.digest) > 1e-4 * abs(theirs.digest):
        raise SystemExit(f"{name}, {size}: the results differ: {ours.digest} and {theirs.digest}")
    return [ours, theirs]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="the operations; by default, all")
    parser.add_argument("--turns", type=int, default=TURNS)
    options = parser.parse_args()
    if importlib.util.find_spec("k2") is None:
        print_left_out("everything", "k2 is not importable")
        return
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn) as first, ProcessPoolExecutor(1, spawn) as second:
        for title, cases in (("Graphs", GRAPH_CASES), ("Arrays", ARRAY_CASES)):
            columns = "small, us", "k2", "ratio", "large, ms", "k2", "ratio", "large, MB", "k2"
            print_header(title, "operation", *columns)
            ratios = []
            for name in (name for name in cases if name in (options.names or cases)):
                cells = [f"`{name}`"]
                for size, scale, digits in (("small", 1e6, 0), ("large", 1e3, 2)):
                    ours, theirs = compare([first, second], size, name, options.turns)
                    ratios.append(theirs.seconds / ours.seconds)
                    cells += [f"{scale * each.seconds:.{digits}f}" for each in (ours, theirs)]
                    cells.append(f"{ratios[-1]:.1f}x")
                print_row([*cells, *(f"{each.added_bytes / 1e6:.1f}" for each in (ours, theirs))])
            if ratios:
                print_geometric_mean(ratios)


if __name__ == "__main__":
    main()
