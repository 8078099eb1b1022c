"""From an ARPA file to the first utterance's text, by each decoder's route."""

import importlib
import tempfile
from contextlib import closing
from functools import partial
from pathlib import Path

import kaldiio
from decoding_contenders import K2, Contender, Kaldi, Pathsum
from decoding_graph import KALDI_ROUTE, run_program
from decoding_static_graphs import K2_GRAMMAR_ROUTE, k2_hlg, word_names, write_inputs
from decoding_workloads import Matrix, speech
from markdown_tables import print_header, print_row
from measuring import Step, in_fresh_process, measure, megabytes

Cost = tuple[float, int]
"""CPU seconds, and the process's peak bytes."""


def first_utterance() -> Matrix:
    return speech("clean", "report").scores[0]


def first_result(kind: type[Contender], folder: Path) -> Step:
    """Importing the libraries is not timed."""
    for module in kind.modules:
        importlib.import_module(module)
    scores = first_utterance()
    word_names()  # the peers are given their word list
    make = (lambda: K2(k2_hlg(folder))) if kind is K2 else kind

    def step() -> str:
        with closing(make()) as contender:
            contender.configure(kind.start)
            return contender.decode([scores])[0]

    return step


def kaldi_route(folder: Path) -> tuple[list[Cost], str]:
    kaldiio.save_ark(str(folder / "scores.ark"), {"utterance": first_utterance()})
    decode = "decode-faster --acoustic-scale=2 TLG.fst ark:scores.ark ark,t:words.ark"
    costs = [run_program(command, folder) for command in [*KALDI_ROUTE, decode]]
    _, *ids = (folder / "words.ark").read_text().split()
    return costs, " ".join(word_names()[int(id)] for id in ids)


def route(kind: type[Contender], folder: Path) -> tuple[list[Cost], str]:
    if kind is Kaldi:
        return kaldi_route(folder)
    costs = list(map(partial(run_program, folder=folder), K2_GRAMMAR_ROUTE if kind is K2 else []))
    ran = measure(first_result, kind, folder, summarise=str, repeats=1)
    return [*costs, (ran.cpu_seconds, ran.peak_bytes)], ran.summary


def report(kinds: list[type[Contender]]) -> None:
    print_header(
        "From ARPA to the first result",
        *("route", "CPU time, s", "against the first", "peak memory, MB", "text"),
    )
    totals = []
    with tempfile.TemporaryDirectory() as name:
        in_fresh_process(write_inputs, Path(name))
        for kind in kinds:
            if kind is Pathsum or not kind.is_ours:
                costs, text = route(kind, Path(name))
                totals.append(sum(seconds for seconds, _ in costs))
                times = f"{totals[-1]:.2f}", f"{totals[-1] / totals[0]:.1f}x"
                print_row([kind.name, *times, megabytes(max(peak for _, peak in costs)), text])
