"""LF-MMI and `graph_score` on a CPU, forward and backward, beside k2. Prints Markdown tables.

k2 is not on PyPI for current PyTorch; build it, and put it on PYTHONPATH.
"""

import importlib.util
import time
from typing import Any

import torch
from ctc_workloads import Step, median_ms
from markdown_tables import print_header, print_left_out, print_row
from measuring import in_fresh_process, measure, megabytes
from mmi_workloads import KINDS, MODELS, Model, Workload

import pathsum.torch

BATCH = 16
BEAM = 8
UNPRUNED = 1e20


def gradient_error(step: Step, exact: Step) -> float:
    return float((step()[1] - exact()[1]).abs().max())


def prepared(name: str, what: str, batch: int, threads: int) -> Step:
    torch.set_num_threads(threads)
    workload = Workload.make(Model(name), batch)
    return workload.mmi() if what == "MMILoss" else workload.graph_score()


def check_against_k2(name: str) -> list[str]:
    """k2 unpruned runs out of memory on any but a short utterance."""
    workload = Workload.make(Model(name), 1, frames=12)
    ours, theirs = workload.graph_score()(), workload.k2(UNPRUNED)()
    errors = [float((a - b).abs().max()) for a, b in zip(ours, theirs, strict=True)]
    if not max(errors) < 1e-4:
        raise RuntimeError(f"on {name}, the totals and gradients differ from k2's by {errors}")
    graph = workload.model.graph
    return [f"{graph.num_states:,}", f"{graph.num_arcs:,}", *(f"{error:.0e}" for error in errors)]


def race(name: str, batch: int, threads: int) -> list[str]:
    """k2 takes so long that it has one turn, between turns of ours."""
    torch.set_num_threads(threads)
    workload = Workload.make(Model(name), batch)
    ours = workload.mmi(), workload.graph_score()
    Workload.make(workload.model, 1, frames=10).k2(BEAM)()
    before = [median_ms(step, 1) for step in ours]
    start = time.perf_counter()
    pruned = workload.k2(BEAM)()[0]
    theirs = 1000 * (time.perf_counter() - start)
    times = [(first + median_ms(step, 1)) / 2 for first, step in zip(before, ours, strict=True)]
    cells = [f"{theirs:,.0f}", f"{float((ours[1]()[0] - pruned).mean()):.1f}"]
    return cells + [text for ms in times for text in (f"{ms:.1f}", f"{theirs / ms:.0f}x")]


def beside_k2() -> None:
    print_header(
        "Against k2 unpruned, on its graph", "model", "states", "arcs", "total", "gradient"
    )
    for name in MODELS:
        print_row([name, *in_fresh_process(check_against_k2, name)])
    print_header(
        f"Beside k2 at beam {BEAM}, in ms",
        *(
            "model",
            "B",
            "threads",
            "k2",
            "its error, nats",
            "MMILoss",
            "ratio",
            "graph_score",
            "graph_score's ratio",
        ),
    )
    for name in MODELS:
        for batch, threads in ((BATCH, 1), (BATCH, 2), (1, 1)):
            print_row(
                [name, str(batch), str(threads), *in_fresh_process(race, name, batch, threads)]
            )


def memory(has_k2: bool) -> None:
    whats = ("MMILoss", "graph_score") if has_k2 else ("MMILoss",)
    print_header("Memory added by a step, on two threads, in MB", "model", *whats)
    for name in MODELS:
        peaks = [measure(prepared, name, what, BATCH, 2, repeats=1) for what in whats]
        print_row([name, *(megabytes(peak.added_bytes) for peak in peaks)])


def variations() -> None:
    print_header(
        "MMILoss on one thread", "model", "case", "ms", "gradient's error", "building numerators"
    )
    torch.set_num_threads(1)
    for model in map(Model, MODELS):
        cases: dict[str, tuple[Workload, dict[str, Any]]]
        cases = {kind: (Workload.make(model, BATCH, kind), {}) for kind in KINDS}
        cases["trainable"] = cases["plain"][0], {"trainable": True}
        if model.name == "phone3":
            lexicon, sentences = model.lexicon_and_sentences(BATCH)
            cases["words"] = Workload.make(model, BATCH), {"lexicon": lexicon}
            cases["words"][0].targets = sentences
        for case, (workload, options) in cases.items():
            step = workload.mmi(**options)
            ms = median_ms(step, 2)
            error = gradient_error(step, workload.to(torch.float64).mmi(**options))
            share = numerators_ms(workload, options) / ms
            print_row([model.name, case, f"{ms:.1f}", f"{error:.0e}", f"{share:.1%}"])


def numerators_ms(workload: Workload, options: dict[str, Any]) -> float:
    model = pathsum.torch.MMILoss(workload.model.tokens, workload.model.lm, **options)._model
    targets = workload.targets if model.lexicon else workload.targets.tolist()
    return median_ms(lambda: model.core.build_numerators(model.with_word_ids(targets, True)), 0.3)


def main() -> None:
    print(f"## LF-MMI on a CPU\n\nPyTorch {torch.__version__}")
    has_k2 = importlib.util.find_spec("k2") is not None
    if has_k2:
        beside_k2()
    else:
        print_left_out("k2", "it is not importable")
    memory(has_k2)
    variations()


if __name__ == "__main__":
    main()
