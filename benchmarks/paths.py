"""Best paths, pruning, pushing, sums and epsilon removal, beside OpenFst. Prints a Markdown table.

Each step runs on one thread in a fresh process, and both libraries read its input from one file.
"""

import importlib.util
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from markdown_tables import print_header, print_left_out, print_row
from measuring import Step, data_file, measure, megabytes
from spelled_grammar import SpelledGrammar

import pathsum
from pathsum import Fsa

MOST_PATHS = 1000
WORD_PENALTY = 0.5
"""Back-off counts words twice, so without this the log total diverges."""


@dataclass(frozen=True)
class Job:
    graph: str
    ours: Callable[[Fsa], Any]
    openfst: Callable[[Any, Any], Any]
    """It is given the module and the graph."""
    is_log: bool = False


JOBS = {
    "best path": Job("LG", pathsum.shortest_paths, lambda fst, a: fst.shortestpath(a)),
    f"{MOST_PATHS:,} best paths": Job(
        "LG",
        partial(pathsum.shortest_paths, n=MOST_PATHS),
        lambda fst, a: fst.shortestpath(a, nshortest=MOST_PATHS),
    ),
    "prune, beam 15": Job(
        "LG", partial(pathsum.prune, beam=15), lambda fst, a: fst.prune(a, weight=15)
    ),
    "push": Job("LG", pathsum.push, lambda fst, a: fst.push(a, push_weights=True)),
    "log total": Job(
        "penalised-G",
        pathsum.total_score,
        # With its default delta, OpenFst stops 0.06 short.
        lambda fst, a: -float(fst.shortestdistance(a, delta=1e-8, reverse=True)[a.start()]),
        is_log=True,
    ),
    "remove epsilons": Job("bpe2", pathsum.remove_epsilon, lambda _, a: a.copy().rmepsilon()),
}


def our_step(name: str, path: Path) -> Step:
    return partial(JOBS[name].ours, Fsa.read(path))


def openfst_step(name: str, path: Path) -> Step:
    import pywrapfst

    graph = pywrapfst.Fst.read(str(path))
    if JOBS[name].is_log:
        graph = pywrapfst.arcmap(graph, map_type="to_log64")
    return partial(JOBS[name].openfst, pywrapfst, graph)


def figures(scratch: Path, result: Any) -> list[float]:
    """What the libraries must agree on: a total, or the best scores and a count of arcs."""
    if isinstance(result, float):
        return [result]
    result.write(str(scratch))
    graph = Fsa.read(scratch)
    scores = [path.score for path in pathsum.list_paths(graph, MOST_PATHS + 1)]
    # The libraries lay out a list of paths differently, so only a larger graph's arcs can agree.
    return scores if len(scores) <= MOST_PATHS else [*scores, (graph.labels >= 0).sum()]


def write_graphs(folder: Path) -> None:
    words, pieces = (
        pathsum.NgramLm.read(data_file(f"lm/{name}.arpa.gz")).to_fsa()
        for name in ("books3", "bpe2")
    )
    spelled = SpelledGrammar.of(words)
    pathsum.compose(spelled.lexicon, spelled.grammar).write(folder / "LG.fst")
    penalised = words.with_scores(words.scores - WORD_PENALTY * (words.labels >= 0))
    penalised.write(folder / "penalised-G.fst")
    pieces.write(folder / "bpe2.fst")


def main() -> None:
    steps = {"pathsum": our_step, "OpenFst": openfst_step}
    if importlib.util.find_spec("pywrapfst") is None:
        print_left_out("OpenFst", "pynini is not installed")
        del steps["OpenFst"]
    print_header(
        "Paths in the graphs of books3 and bpe2",
        *("step", "graph", "CPU time, s", "against pathsum", "peak memory, MB"),
    )
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_graphs(folder)
        summarise = partial(figures, folder / "result.fst")
        for title, job in JOBS.items():
            path = folder / f"{job.graph}.fst"
            runs = {
                library: measure(step, title, path, summarise=summarise)
                for library, step in steps.items()
            }
            ours = runs["pathsum"]
            for library, run in runs.items():
                np.testing.assert_allclose(run.summary, ours.summary, rtol=5e-3, err_msg=title)
                ratio = run.cpu_seconds / ours.cpu_seconds
                times = f"{run.cpu_seconds:.3f}", f"{ratio:.1f}x"
                print_row([f"{title}, {library}", job.graph, *times, megabytes(run.peak_bytes)])


if __name__ == "__main__":
    main()
