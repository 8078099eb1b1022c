"""From an ARPA file to HLG, beside Kaldi's programs. Prints Markdown tables.

The model is books3, with its words spelled in letters. Everything runs on one thread, in fresh
processes. Kaldi's programs are looked for on PATH; their L and T are made beforehand, untimed.
"""

import argparse
import gzip
import itertools
import lzma
import os
import shutil
import string
import subprocess
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from markdown_tables import print_header, print_left_out, print_row
from measuring import Step, data_file, in_fresh_process, measure, megabytes

import pathsum
from pathsum import EPSILON, Fsa, Lexicon, NgramLm, Tokens

TOKENS = Tokens(["<blk>", "|", "'", *string.ascii_uppercase])
BACKOFF_TOKEN = len(TOKENS)
KALDI_ROUTE = [
    "arpa2fst --disambig-symbol=#0 --read-symbol-table=words.txt lm.arpa G.fst",
    "fsttablecompose L.fst G.fst composed.fst",
    "fstdeterminizestar composed.fst determinized.fst",
    "fstminimizeencoded determinized.fst LG.fst",
    "fsttablecompose T.fst LG.fst TLG.fst",
]
SENTENCES = 50
MOST_ERROR = 0.05
"""Nats a sentence. Kaldi's minimization rounds scores to 1/1024 at each arc."""


@dataclass(frozen=True)
class Summary:
    states: int
    arcs: int
    best_paths: list[tuple[tuple[int, ...], float]]
    """The words and the score for each test sentence's frames."""


def summary_of(graph: Fsa) -> Summary:
    with lzma.open(data_file("lm/books.txt.xz"), "rt") as text:
        sentences = list(itertools.islice(text, 0, 20 * SENTENCES, 20))
    spellings = [[*TOKENS.spell(sentence), TOKENS.index("|")] for sentence in sentences]
    frames = [[frame for id in ids for frame in (id, id, TOKENS.blank)] for ids in spellings]
    best = pathsum.shortest_paths(pathsum.compose(pathsum.linear_fsa(frames), graph, threads=1))
    paths = [pathsum.list_paths(each)[0] for each in best]
    return Summary(graph.num_states, graph.num_arcs, [(path.outputs, path.score) for path in paths])


def summary_of_file(path: Path) -> Summary:
    return summary_of(Fsa.read(path, labels="shifted"))


def recipe_parts(lm: NgramLm, spare_separators: bool = False) -> tuple[dict[str, int], Fsa, Fsa]:
    """The words, L and T of the usual recipe, in which each word ends with the separator.

    With `spare_separators`, more may come between words, as they do from real models.
    """
    lexicon = Lexicon.spell(lm.words, TOKENS)
    words = dict(lexicon.words)
    backoff = words["#0"] = len(words) + 1
    rows, fresh = [(0, 0, BACKOFF_TOKEN, backoff, 0)], itertools.count(1)
    if spare_separators:
        rows.append((0, 0, TOKENS.index("|"), EPSILON, 0))
    for word, id in lexicon.words.items():
        letters = [*TOKENS.spell(word), TOKENS.index("|")]
        states = [0, *itertools.islice(fresh, len(letters) - 1), 0]
        rows += [
            (states[at], states[at + 1], letter, EPSILON if at else id, 0)
            for at, letter in enumerate(letters)
        ]
    columns = range(len(TOKENS))
    frames = [
        (last, frame, frame, EPSILON if frame in (last, TOKENS.blank) else frame, 0)
        for last, frame in itertools.product(columns, columns)
    ]
    frames += [(last, last, EPSILON, BACKOFF_TOKEN, 0) for last in columns]
    return words, Fsa(rows, [0]), Fsa(frames, columns)


def recipe_step(folder: Path) -> Step:
    return lambda: pathsum.build_hlg(TOKENS, NgramLm.read(folder / "lm.arpa"))


def general_step(folder: Path) -> Step:
    lm = NgramLm.read(folder / "lm.arpa")
    words, lexicon, topology = recipe_parts(lm)
    model = lm.to_fsa(words)
    inputs = np.where(model.labels == EPSILON, words["#0"], model.labels)
    grammar = Fsa(
        np.column_stack([model.sources, model.destinations, inputs, model.labels, model.scores])
    )

    def step() -> Fsa:
        graph = pathsum.compose(lexicon, grammar, threads=1)
        graph = pathsum.determinize(graph, threads=1)
        graph = pathsum.minimize(graph, threads=1)
        return pathsum.compose(topology, graph, threads=1)

    return step


def write_kaldi_inputs(folder: Path, spare_separators: bool = False) -> None:
    words, lexicon, topology = recipe_parts(NgramLm.read(folder / "lm.arpa"), spare_separators)
    names = ["<eps>", *words, "<s>", "</s>", "<unk>"]
    (folder / "words.txt").write_text("".join(f"{name} {id}\n" for id, name in enumerate(names)))
    # No token but the blank is 0, so only the frames need shifting.
    pathsum.arc_sort(lexicon, "output").write(folder / "L.fst")
    pathsum.arc_sort(topology, "output").write(folder / "T.fst", labels="shifted")


def run_program(command: str, folder: Path) -> tuple[float, int]:
    """Its CPU seconds and its peak bytes."""
    log = folder / "log.txt"
    with log.open("w") as errors:
        process = subprocess.Popen(command.split(), cwd=folder, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        raise SystemExit(f"{command} failed:\n{log.read_text()}")
    return usage.ru_utime + usage.ru_stime, 1024 * usage.ru_maxrss


@dataclass(frozen=True)
class Route:
    name: str
    cpu_seconds: float
    peak_bytes: int
    summary: Summary


def kaldi_route(folder: Path) -> Route:
    in_fresh_process(write_kaldi_inputs, folder)
    print_header("Kaldi's steps", "command", "CPU time, s", "peak memory, MB")
    total, peak = 0.0, 0
    for command in KALDI_ROUTE:
        seconds, size = run_program(command, folder)
        print_row([f"`{command}`", f"{seconds:.2f}", megabytes(size)])
        total, peak = total + seconds, max(peak, size)
    return Route("Kaldi", total, peak, in_fresh_process(summary_of_file, folder / "TLG.fst"))


def check_agreement(route: Route, ours: Route) -> float:
    """The largest difference in a sentence's score."""
    pairs = list(zip(route.summary.best_paths, ours.summary.best_paths, strict=True))
    error = max(abs(score - our_score) for (_, score), (_, our_score) in pairs)
    if not error < MOST_ERROR or any(words != our_words for (words, _), (our_words, _) in pairs):
        raise SystemExit(f"{route.name} gives other words or scores, by up to {error}")
    return error


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3, help="of pathsum; Kaldi runs once")
    run = partial(measure, summarise=summary_of, repeats=parser.parse_args().repeats)
    routes = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with gzip.open(data_file("lm/books3.arpa.gz")) as packed:
            (folder / "lm.arpa").write_bytes(packed.read())
        for title, step in [
            ("pathsum, `build_hlg`", recipe_step),
            ("pathsum, compose, determinize and minimize, given L and G", general_step),
        ]:
            ran = run(step, folder)
            routes.append(Route(title, ran.cpu_seconds, ran.peak_bytes, ran.summary))
        programs = {command.split()[0] for command in KALDI_ROUTE}
        if missing := sorted(program for program in programs if shutil.which(program) is None):
            print_left_out("Kaldi", f"PATH has no {', '.join(missing)}")
        else:
            routes.append(kaldi_route(folder))

    errors = [check_agreement(route, routes[0]) for route in routes]
    print_header(
        "From ARPA to HLG for books3",
        *("route", "CPU time, s", "against `build_hlg`", "peak memory, MB"),
        *("states", "arcs", "largest difference in score"),
    )
    for route, error in zip(routes, errors, strict=True):
        print_row(
            [
                route.name,
                f"{route.cpu_seconds:.2f}",
                f"{route.cpu_seconds / routes[0].cpu_seconds:.1f}x",
                megabytes(route.peak_bytes),
                f"{route.summary.states:,}",
                f"{route.summary.arcs:,}",
                f"{error:.0e}",
            ]
        )


if __name__ == "__main__":
    main()
