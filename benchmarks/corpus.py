"""What a manifest's run costs its driver, and two workers against two independent processes."""

import argparse
import contextlib
import io
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from decoding_graph import TOKENS
from decoding_workloads import flat_utterance
from markdown_tables import print_header, print_row
from measuring import Measurement, Step, data_file, measure, megabytes

from pathsum import Decoder, NgramLm
from pathsum.cli import _decode, _dispatch, main
from pathsum.cli._console import Console
from pathsum.cli._error_rate import error_counts
from pathsum.cli._job import Finder, Result
from pathsum.cli._utterances import Pending, UtteranceReader

TEXT = "he began a confused complaint against the wizard who had vanished behind the curtain"
SECONDS_FOR_AN_UTTERANCE = 0.005, 0.05, 1.0


class NoWork:
    """A job that has each result at once, so that the driver is all that is measured."""

    def __init__(self, flags: argparse.Namespace, console: Console) -> None:
        self.reader, self._counts = UtteranceReader(console), error_counts(TEXT, TEXT[2:])

    def results(self, utterances: Iterable[Pending], find_text: Finder) -> Iterator[Result]:
        for each in utterances:
            yield Result(each.id, {"text": f"{each.id}\t{TEXT}\n"}, self._counts)


def driving(rows: int, chunk: int | None, folder: Path) -> Step:
    """The command, with Dask's scheduler in its process, and one worker in another."""
    _decode.Decoding = NoWork  # type: ignore[assignment,attr-defined,misc]
    _dispatch._MOST_IN_A_CHUNK = chunk or _dispatch._MOST_IN_A_CHUNK
    manifest, output = folder / "rows.jsonl", folder / f"{rows}-{chunk}.txt"
    with manifest.open("w") as lines:
        for row in range(rows):
            path = f"/corpus/{row % 997}/{row * 7919 % 1_000_003:07}-{row}.flac"
            print(json.dumps({"audio_filepath": path, "duration": 7.4, "text": TEXT}), file=lines)

    def step() -> None:
        with contextlib.redirect_stderr(errors := io.StringIO()):
            status = main(["decode", f"--manifest={manifest}", f"-o{output}", "--workers=1"])
        with output.open() as lines:
            if status or sum(1 for _ in lines) != rows:
                raise SystemExit(f"the run lost utterances: {errors.getvalue()}")

    return step


def report_driver(rows: int, folder: Path) -> None:
    def cost(rows: int, chunk: int | None = None) -> Measurement:
        return measure(driving, rows, chunk, folder, repeats=1)

    tasks = 300
    start, whole, singly = cost(1), cost(rows), cost(tasks, 1)
    for_a_row = (whole.cpu_seconds - start.cpu_seconds) / rows
    for_a_task = (singly.cpu_seconds - start.cpu_seconds) / tasks
    print_header(
        "The driver, with Dask's scheduler in it",
        *("manifest's rows", "CPU time, s", "for each row, µs", "peak memory, MB"),
    )
    print_row(["1", f"{start.cpu_seconds:.1f}", "", megabytes(start.peak_bytes)])
    each = f"{1e6 * for_a_row:.0f}"
    print_row([f"{rows:,}", f"{whole.cpu_seconds:.1f}", each, megabytes(whole.peak_bytes)])
    print(f"\nOne of Dask's tasks costs it {1e3 * for_a_task:.1f} ms.")

    # However large the cluster, chunks grow so that tasks come at a fixed rate, or are full.
    spare = max(1 - _dispatch._MOST_CHUNKS_A_SECOND * for_a_task, 0)
    print_header(
        "Workers that one core's driver can feed, by arithmetic from those costs",
        *("a worker's time for an utterance, s", "workers"),
    )
    for seconds in SECONDS_FOR_AN_UTTERANCE:
        print_row([f"{seconds:g}", f"{spare * seconds / for_a_row:,.0f}"])


class Timed(NamedTuple):
    seconds: float
    cpu_seconds: float
    output: str


def childrens_cpu_seconds() -> float:
    return os.times().children_user + os.times().children_system


def timed(folder: Path, *runs: tuple[range, list[str]]) -> Timed:
    """Commands that run at once, each on its own rows. Their outputs are joined."""
    place = Path(tempfile.mkdtemp(dir=folder))
    command = [sys.executable, "-m", "pathsum", "decode", "-q", "--decoder=saved", "--threads=1"]
    for index, (rows, _) in enumerate(runs):
        lines = (f"u{row}\t{folder}/{row % 2}.npy\n" for row in rows)
        (place / f"{index}.tsv").write_text("id\tpath\n" + "".join(lines))
    started, cpu_started = time.perf_counter(), childrens_cpu_seconds()
    processes = [
        subprocess.Popen(
            [*command, f"--manifest={place}/{index}.tsv", f"-o{place}/{index}.txt", *flags],
            cwd=folder,
        )
        for index, (_, flags) in enumerate(runs)
    ]
    if any([process.wait() for process in processes]):  # noqa: C419 (waits for each)
        raise SystemExit("a command failed")
    seconds, cpu_seconds = time.perf_counter() - started, childrens_cpu_seconds() - cpu_started
    output = "".join((place / f"{index}.txt").read_text() for index in range(len(runs)))
    return Timed(seconds, cpu_seconds, output)


def report_workers(seconds: float, folder: Path) -> None:
    """Real speech's scores and a word trigram, with enough rows to take about `seconds`."""
    decoder = Decoder(TOKENS, lm=NgramLm.read(data_file("lm/books3.arpa.gz")))
    decoder.save(folder / "saved")
    utterances = [flat_utterance(divisor) for divisor in (1, 3)]
    for index, scores in enumerate(utterances):
        np.save(folder / f"{index}.npy", scores)
    decoder.decode(utterances, threads=1)  # the first call sets up more
    started = time.process_time()
    decoder.decode(utterances * 4, threads=1)
    half = 2 * max(round(seconds * 4 / (time.process_time() - started)), 1)

    print_header(
        "Two workers against two independent processes, from launch to exit",
        *("utterances", "two processes, s", "--workers 2, s", "longer by", "more CPU time by"),
    )
    for count in 2, half:
        apart = timed(folder, (range(count), []), (range(count, 2 * count), []))
        shared = timed(folder, (range(2 * count), ["--workers=2"]))
        if shared.output != apart.output:
            raise SystemExit("the workers' output differs")
        excesses = [
            f"{ours - theirs:.1f} s ({ours / theirs - 1:.0%})"
            for ours, theirs in zip(shared[:2], apart[:2], strict=True)
        ]
        print_row([f"{2 * count:,}", f"{apart.seconds:.1f}", f"{shared.seconds:.1f}", *excesses])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="0 skips the driver's costs")
    parser.add_argument("--seconds", type=float, default=30, help="of work for each; 0 skips it")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        if options.rows:
            report_driver(options.rows, Path(name))
        if options.seconds:
            report_workers(options.seconds, Path(name))
