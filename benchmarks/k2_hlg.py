"""The steps of icefall's `compile_hlg` for books3, on pathsum.k2 and on k2. Prints a table.

One program runs on both, on one thread, in fresh processes. It starts from G's text.
"""

import argparse
import importlib.util
import itertools
import lzma
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from decoding_graph import SENTENCES, TOKENS, recipe_parts
from decoding_static_graphs import k2_hlg, write_inputs
from markdown_tables import print_header, print_left_out, print_row
from measuring import Step, data_file, in_fresh_process, measure, megabytes

from pathsum import EPSILON, Fsa, NgramLm

Summary = tuple[int, list[float], list[list[int]]]
"""The arcs, and the best score and words for each test sentence's frames."""


def write_grammar(folder: Path) -> None:
    """As `arpa2fst` gives it, with #0 as the input of the back-off arcs."""
    write_inputs(folder)
    lm = NgramLm.read(folder / "lm.arpa")
    words = recipe_parts(lm)[0]
    model = lm.to_fsa(words)
    inputs = np.where(model.labels == EPSILON, words["#0"], model.labels)
    rows = np.column_stack([model.sources, model.destinations, inputs, model.labels, model.scores])
    lines = (line.split() for line in Fsa(rows).to_text().splitlines())
    # k2 needs a cost on every arc.
    text = "".join(" ".join(fields + ["0"] * (len(fields) == 4)) + "\n" for fields in lines)
    (folder / "G.txt").write_text(text)


def summary_of(graph: Any) -> Summary:
    import k2
    import torch

    with lzma.open(data_file("lm/books.txt.xz"), "rt") as text:
        sentences = list(itertools.islice(text, 0, 20 * SENTENCES, 20))
    spellings = [[*TOKENS.spell(sentence), TOKENS.index("|")] for sentence in sentences]
    frames = k2.linear_fsa([[frame for id in ids for frame in (id, 0)] for ids in spellings])
    the_graph = torch.zeros(len(sentences), dtype=torch.int32)
    lattices = k2.intersect_device(k2.create_fsa_vec([graph]), frames, the_graph, True)
    best = k2.shortest_path(k2.top_sort(k2.connect(lattices)), True)
    return graph.num_arcs, best.get_tot_scores(True, False).tolist(), k2.get_aux_labels(best)


def recipe(library: str, folder: Path) -> Step:
    import torch

    torch.set_num_threads(1)
    if library == "pathsum.k2":
        importlib.import_module(library).install()
    importlib.import_module("k2")
    return lambda: k2_hlg(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    repeats = parser.parse_args().repeats
    libraries = ["pathsum.k2", "k2"]
    if importlib.util.find_spec("k2") is None:
        print_left_out(libraries.pop(), "it is not importable")
    with tempfile.TemporaryDirectory() as name:
        in_fresh_process(write_grammar, Path(name))
        runs = [
            measure(recipe, library, Path(name), summarise=summary_of, repeats=repeats)
            for library in libraries
        ]
    _, scores, words = runs[0].summary
    print_header("From G's text to HLG", "library", "s", "times ours", "added MB", "arcs")
    for library, run in zip(libraries, runs, strict=True):
        if run.summary[2] != words or not np.allclose(run.summary[1], scores, rtol=1e-5):
            raise SystemExit(f"{library} gives other words or scores")
        times = f"{run.cpu_seconds:.1f}", f"{run.cpu_seconds / runs[0].cpu_seconds:.1f}x"
        print_row([library, *times, megabytes(run.added_bytes), f"{run.summary[0]:,}"])


if __name__ == "__main__":
    main()
