"""The 100 best hypotheses for flat scores, beside icefall's sampling from k2's lattices."""

import importlib
import importlib.util
import resource
from concurrent.futures.process import BrokenProcessPool
from typing import Any

from decoding_contenders import K2, Contender, Options, Pathsum, PathsumOnGraph
from decoding_workloads import flat_utterance
from markdown_tables import print_header, print_left_out, print_row
from measuring import Measurement, Step, measure, megabytes

N = 100
UTTERANCES = 8
MEMORY_LIMIT = 256_000_000
ICEFALL_CAP = 8_000_000_000
"""It is given one utterance, since eight can take 15 GB."""
WEIGHTS = {"lm_weight": 0.5, "word_score": 0}
BEAMS = {"beam": 20, "max_active": 10_000}
LATTICE_BEAM = 8

Row = tuple[str, int, Measurement, str]
"""The decoder, its utterances, their cost, and how many distinct hypotheses one got."""


def our_step(kind: type[Pathsum], options: Options) -> Step:
    decoder = kind().decoder.with_options(**options, lattice_beam=LATTICE_BEAM)
    batch = [flat_utterance() for _ in range(UTTERANCES)]
    return lambda: decoder.decode(batch, nbest=N, memory_limit=MEMORY_LIMIT, threads=1)


def texts_of(results: Any) -> list[str]:
    if any(each[0].beam_tightened for each in results):
        print("\nThe memory limit tightened a beam.")
    return [hypothesis.text for hypothesis in results[0]]


def our_rows(kind: type[Pathsum]) -> list[Row]:
    wide, default = (
        measure(our_step, kind, options, summarise=texts_of, repeats=1)
        for options in (WEIGHTS | BEAMS, WEIGHTS)
    )
    shared = len(set(wide.summary) & set(default.summary))
    distinct = f"{len(set(default.summary))}, with {shared} as above"
    return [
        (kind.name, UTTERANCES, wide, str(len(set(wide.summary)))),
        (f"{kind.name}, default beams", UTTERANCES, default, distinct),
    ]


def icefall_step() -> Step:
    nbest = importlib.import_module("icefall.decode").Nbest
    importlib.import_module("torch").manual_seed(0)
    peer, scores = K2(), flat_utterance()
    peer.configure({**K2.start, **WEIGHTS, **BEAMS})
    resource.setrlimit(resource.RLIMIT_DATA, (ICEFALL_CAP, ICEFALL_CAP))

    def step() -> int:
        lattice = peer.lattices([scores], LATTICE_BEAM)
        return int(nbest.from_lattice(lattice, N).intersect(lattice).tot_scores().numel())

    return step


def report(kinds: list[type[Contender]]) -> None:
    rows = [row for kind in (Pathsum, PathsumOnGraph) if kind in kinds for row in our_rows(kind)]
    if K2 not in kinds or importlib.util.find_spec("icefall") is None:
        print_left_out("icefall", "it or k2 is not importable")
    else:
        try:
            ran = measure(icefall_step, summarise=str, repeats=1)
            rows.append(("icefall", 1, ran, ran.summary))
        except (BrokenProcessPool, MemoryError, RuntimeError) as error:
            print_left_out("icefall", f"it failed within {megabytes(ICEFALL_CAP)} MB: {error}")
    print_header(
        f"The {N} best for flat scores",
        *("decoder", "utterances", "CPU time for each, s", "against the first"),
        *("memory added, MB", "whole process, MB", "distinct hypotheses"),
    )
    seconds = [ran.cpu_seconds / count for _, count, ran, _ in rows]
    for (name, count, ran, distinct), each in zip(rows, seconds, strict=True):
        times = f"{each:.3f}", f"{each / seconds[0]:.1f}x"
        sizes = megabytes(ran.added_bytes), megabytes(ran.peak_bytes)
        print_row([name, str(count), *times, *sizes, distinct])
