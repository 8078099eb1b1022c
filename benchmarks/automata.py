"""Building LG by compose, determinize and minimize, beside OpenFst. Prints Markdown tables.

Each step runs on one thread in a fresh process. Both libraries read its input from one file: what
OpenFst made in the step before, sorted by label.
"""

import argparse
import importlib.util
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from markdown_tables import print_header, print_left_out, print_row
from measuring import Measurement, Step, data_file, measure, megabytes
from numpy.typing import NDArray
from spelled_grammar import Sentence, SpelledGrammar, with_fewer_words

import pathsum
from pathsum import Fsa

STEPS = "compose", "determinize", "minimize"
SENTENCES = 100
OPENFST_DELTA = 1 / 1024
"""What `fstdeterminize` rounds scores to. Its Python default is finer, and makes more states."""
MOST_ERROR = 0.05
"""Nats a sentence, which allows for that rounding."""


def our_step(name: str, inputs: list[Path]) -> Step:
    return partial(getattr(pathsum, name), *map(Fsa.read, inputs), threads=1)


def openfst_step(name: str, inputs: list[Path]) -> Step:
    import pywrapfst

    operands: list[Any] = [pywrapfst.Fst.read(str(path)) for path in inputs]
    operands[-1].arcsort("ilabel")
    if name == "compose":
        return partial(pywrapfst.compose, operands[0].arcsort("olabel"), operands[1])
    if name == "determinize":
        return partial(pywrapfst.determinize, operands[0], delta=OPENFST_DELTA)
    return partial(operands[0].minimize)  # in place, so a process runs its step only once


def save_ours(path: Path, result: Fsa) -> None:
    pathsum.arc_sort(result).write(path)


def save_openfst(path: Path, result: Any) -> None:
    result.arcsort("ilabel").write(str(path))


@dataclass(frozen=True)
class Library:
    name: str
    step: Callable[[str, list[Path]], Step]
    save: Callable[[Path, Any], None]


OURS = Library("pathsum", our_step, save_ours)
OPENFST = Library("OpenFst", openfst_step, save_openfst)


@dataclass(frozen=True)
class Outcome:
    measurement: Measurement
    input_arcs: int
    states: int
    arcs: int
    error: float
    """The most by which the step changed a sentence's score."""


def scores_of(sentences: list[Sentence], graph: Fsa) -> NDArray[np.float64]:
    """-inf unless the graph turns the sentence's letters into its words."""
    letters = pathsum.linear_fsa([sentence.letters for sentence in sentences])
    words = pathsum.linear_fsa([sentence.words for sentence in sentences])
    paths = pathsum.compose(pathsum.compose(letters, graph), words)
    return np.asarray(pathsum.total_score(paths, "tropical"), dtype=np.float64)


def build(model: Fsa, libraries: list[Library], repeats: int) -> dict[tuple[str, str], Outcome]:
    """By step and library. The last library's result goes on to the next step."""
    spelled = SpelledGrammar.of(model)
    sentences = spelled.sentences(SENTENCES)
    expected = np.array([sentence.score for sentence in sentences])
    input_arcs = spelled.lexicon.num_arcs + spelled.grammar.num_arcs
    outcomes = {}
    with tempfile.TemporaryDirectory() as folder:
        inputs = [Path(folder, "L.fst"), Path(folder, "G.fst")]
        pathsum.arc_sort(spelled.lexicon, "output").write(inputs[0])
        pathsum.arc_sort(spelled.grammar).write(inputs[1])
        for step in STEPS:
            for library in libraries:
                output = Path(folder, f"{step}-{library.name}.fst")
                run = partial(measure, library.step, step, inputs, repeats=1)
                runs = [run(summarise=partial(library.save, output))]
                result = Fsa.read(output)
                scores = scores_of(sentences, result)
                error = float(np.abs(scores - expected).max())
                if not error < MOST_ERROR:
                    raise SystemExit(f"{library.name}'s {step} changed a score by {error}")
                runs += [run() for _ in range(repeats - 1)]
                median = sorted(runs, key=lambda each: each.cpu_seconds)[len(runs) // 2]
                sizes = input_arcs, result.num_states, result.num_arcs
                outcomes[step, library.name] = Outcome(median, *sizes, error)
            inputs, input_arcs, expected = [output], result.num_arcs, scores
    return outcomes


def print_comparison(outcomes: dict[tuple[str, str], Outcome]) -> None:
    print_header(
        "LG for books3",
        *("step", "CPU time, s", "against pathsum", "peak memory, MB", "of that, the step's"),
        *("states", "arcs", "largest change of score"),
    )
    for (step, library), outcome in outcomes.items():
        measured, ours = outcome.measurement, outcomes[step, OURS.name].measurement
        print_row(
            [
                f"{step}, {library}",
                f"{measured.cpu_seconds:.2f}",
                f"{measured.cpu_seconds / ours.cpu_seconds:.1f}x",
                megabytes(measured.peak_bytes),
                megabytes(measured.added_bytes),
                f"{outcome.states:,}",
                f"{outcome.arcs:,}",
                f"{outcome.error:.0e}",
            ]
        )


def print_scaling(*builds: dict[tuple[str, str], Outcome]) -> None:
    print_header(
        "The whole model against a tenth of it",
        *("step", "input arcs", "result's arcs", "CPU time", "the step's memory"),
    )
    for key in builds[0]:
        tenth, whole = (
            np.array(
                [
                    each.input_arcs,
                    each.arcs,
                    each.measurement.cpu_seconds,
                    each.measurement.added_bytes,
                ]
            )
            for each in (outcomes[key] for outcomes in builds)
        )
        print_row([", ".join(key), *(f"{ratio:.1f}x" for ratio in whole / tenth)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3, help="runs of each step (default 3)")
    repeats = parser.parse_args().repeats
    libraries = [OURS, OPENFST]
    if importlib.util.find_spec("pywrapfst") is None:
        print_left_out("OpenFst", "pynini is not installed")
        libraries.remove(OPENFST)

    model = pathsum.NgramLm.read(data_file("lm/books3.arpa.gz")).to_fsa()
    whole = build(model, libraries, repeats)
    print_comparison(whole)
    print_scaling(build(with_fewer_words(model, 0.1), libraries, repeats), whole)


if __name__ == "__main__":
    main()
