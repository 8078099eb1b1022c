"""NgramLm beside KenLM's probing model: reading, scoring and estimating, on one thread.

    python benchmarks/ngram.py

The peers are optional: the `kenlm` package, and KenLM's `lmplz` on the PATH. Times are CPU times.
"""

import gzip
import importlib
import importlib.util
import lzma
import math
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from markdown_tables import print_header, print_left_out, print_row
from measuring import (
    Measurement,
    Step,
    data_file,
    in_fresh_process,
    measure,
    megabytes,
    resident_bytes,
)

from pathsum import NgramLm

ORDER = 3
ROUNDS = 5
HAS_KENLM = importlib.util.find_spec("kenlm") is not None


def kenlm_model(path: Path) -> Any:
    kenlm = importlib.import_module("kenlm")
    config = kenlm.Config()
    config.show_progress = False
    config.arpa_complain = kenlm.ARPALoadComplain.NONE
    return kenlm.Model(str(path), config)


def our_reading(path: Path) -> Step:
    return lambda: NgramLm.read(path)


def kenlm_reading(path: Path) -> Step:
    importlib.import_module("kenlm")
    return lambda: kenlm_model(path)


def resident_afterwards(_: object) -> int:
    return resident_bytes()


def kept_bytes(reading: Measurement) -> float:
    return float(reading.summary - (reading.peak_bytes - reading.added_bytes))


def check_agreement(path: Path, texts: list[str]) -> None:
    peer = kenlm_model(path)
    theirs = [math.log(10) * peer.score(text) for text in texts]
    np.testing.assert_allclose(NgramLm.read(path).score_many(texts), theirs, rtol=1e-5)


def median_seconds(*steps: Step) -> list[float]:
    """The steps take turns, after a round of warm-up."""
    rounds: list[list[float]] = [[] for _ in steps]
    for _ in range(1 + ROUNDS):
        for step, seconds in zip(steps, rounds, strict=True):
            start = time.process_time()
            step()
            seconds.append(time.process_time() - start)
    return [statistics.median(seconds[1:]) for seconds in rounds]


def compare_reading(files: dict[str, Path], texts: list[str]) -> None:
    columns = ["ms", "KenLM", "speed-up", "peak MB", "KenLM", "resident MB", "KenLM"]
    print_header("Reading ARPA", "file", *columns)
    readers = [our_reading, kenlm_reading] if HAS_KENLM else [our_reading]
    for name, path in files.items():
        seconds = median_seconds(*(reader(path) for reader in readers))
        ours = measure(our_reading, path, summarise=resident_afterwards, repeats=1)
        cells = [f"{1e3 * seconds[0]:.0f}", "", ""]
        cells += [f"{ours.added_bytes / 1e6:.1f}", "", f"{kept_bytes(ours) / 1e6:.1f}", ""]
        if HAS_KENLM:
            check_agreement(path, texts[::20])
            peer = measure(kenlm_reading, path, summarise=resident_afterwards, repeats=1)
            cells[1] = f"{1e3 * seconds[1]:.0f}"
            cells[2] = f"{seconds[1] / seconds[0]:.1f}x"
            cells[4] = f"{peer.added_bytes / 1e6:.1f}"
            cells[6] = f"{kept_bytes(peer) / 1e6:.1f}"
        print_row([name, *cells])


def compare_scoring(path: Path, texts: list[str]) -> None:
    lm, lists = NgramLm.read(path), [text.split() for text in texts]
    steps: dict[str, Step] = {
        "`score`, a str a call": lambda: [lm.score(text) for text in texts],
        "`score`, a list a call": lambda: [lm.score(words) for words in lists],
        "`score_many`": lambda: lm.score_many(texts, threads=1),
    }
    peer_name = "KenLM's `Model.score`, a str a call"
    if HAS_KENLM:
        peer = kenlm_model(path)
        steps[peer_name] = lambda: [peer.score(text) for text in texts]
    seconds = dict(zip(steps, median_seconds(*steps.values()), strict=True))
    words = sum(len(each) + 1 for each in lists)
    print_header(f"Scoring {words:,} words with books3", "call", "ns a word", "speed-up")
    for name, taken in seconds.items():
        ratio = f"{seconds[peer_name] / taken:.1f}x" if HAS_KENLM else ""
        print_row([name, f"{1e9 * taken / words:.0f}", ratio])


def estimated(text: Path) -> NgramLm:
    with text.open(encoding="utf-8") as file:
        return NgramLm.estimate(file, ORDER)


def estimating(text: Path) -> Step:
    return lambda: estimated(text)


def estimating_to_file(text: Path, arpa: Path) -> Step:
    return lambda: estimated(text).write(arpa)


def run_lmplz(text: Path, arpa: Path) -> float:
    """Its CPU seconds, with room to sort in memory."""
    command = ["lmplz", "-o", str(ORDER), "-S", "1G", "-T", str(arpa.parent)]
    before = os.times()
    subprocess.run([*command, "--text", text, "--arpa", arpa], check=True, capture_output=True)
    after = os.times()
    return after.children_user + after.children_system - sum(before[2:4])


def compare_estimating(text: Path, texts: list[str], theirs: Path | None) -> None:
    ours = text.with_suffix(".arpa")
    rows = {"`estimate` and `write`": measure(estimating_to_file, text, ours).cpu_seconds}
    if theirs:
        rows["lmplz"] = statistics.median(run_lmplz(text, theirs) for _ in range(3))
        scores = [NgramLm.read(path).score_many(texts) for path in (ours, theirs)]
        np.testing.assert_allclose(scores[0], scores[1], rtol=1e-5)
    print_header("From the books' text to a trigram in ARPA", "by", "seconds")
    for name, seconds in rows.items():
        print_row([name, f"{seconds:.2f}"])


def graph_making(path: Path) -> Step:
    return NgramLm.read(path).to_fsa


def scoring(path: Path, text: Path) -> Step:
    lm, texts = NgramLm.read(path), text.read_text(encoding="utf-8").splitlines()
    return lambda: lm.score_many(texts, threads=1)


def write_model(text: Path) -> int:
    lm = estimated(text)
    lm.write(text.with_suffix(".arpa"))
    return sum(lm.counts)


def show_growth(small: Path, large: Path) -> None:
    ngrams = [in_fresh_process(write_model, text) for text in (small, large)]
    title = f"A tenth of the text ({ngrams[0]:,} n-grams), and all of it ({ngrams[1]:,})"
    print_header(title, "step", "ms", "ms", "growth", "peak MB", "peak MB")
    model = large.with_suffix(".arpa")
    inputs: dict[str, list[tuple[Any, ...]]] = {
        "estimate": [(estimating, text) for text in (small, large)],
        "read": [(our_reading, text.with_suffix(".arpa")) for text in (small, large)],
        "to_fsa": [(graph_making, text.with_suffix(".arpa")) for text in (small, large)],
        "score_many": [(scoring, model, text) for text in (small, large)],
    }
    for name, pair in inputs.items():
        runs = [measure(*arguments) for arguments in pair]
        times = [f"{1e3 * run.cpu_seconds:.0f}" for run in runs]
        growth = f"{runs[1].cpu_seconds / runs[0].cpu_seconds:.1f}x"
        print_row([f"`{name}`", *times, growth, *(megabytes(run.added_bytes) for run in runs)])


def main() -> None:
    has_lmplz = shutil.which("lmplz") is not None
    if not HAS_KENLM:
        print_left_out("KenLM", "the kenlm package is not installed")
    if not has_lmplz:
        print_left_out("lmplz", "KenLM's programs are not on PATH")
    packed = data_file("lm/books3.arpa.gz")
    texts = lzma.decompress(data_file("lm/books.txt.xz").read_bytes()).decode().splitlines()
    with tempfile.TemporaryDirectory() as name:
        plain, theirs = Path(name, "books3.arpa"), Path(name, "lmplz.arpa")
        plain.write_bytes(gzip.decompress(packed.read_bytes()))
        whole, tenth = Path(name, "whole.txt"), Path(name, "tenth.txt")
        for path, lines in ((whole, texts), (tenth, texts[::10])):
            path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")

        compare_estimating(whole, texts, theirs if has_lmplz else None)
        files = {"books3.arpa": plain, "books3.arpa.gz": packed}
        # lmplz sorts by the last word, which suits KenLM, and makes us sort.
        compare_reading(files | ({"lmplz's trigram": theirs} if has_lmplz else {}), texts)
        compare_scoring(plain, texts)
        show_growth(tenth, whole)


if __name__ == "__main__":
    main()
