"""Reading and writing a graph the size of books3's HLG, in each format, beside OpenFst.

Usage: python benchmarks/fsa_files.py [ARCS]
"""

import importlib.util
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from markdown_tables import print_header, print_left_out, print_row
from measuring import Measurement, Step, in_fresh_process, measure, megabytes

from pathsum import EPSILON, Fsa

SUFFIXES = {"fsa": ".fsa", "vector": ".fst", "const": ".fst", "text": ".txt"}
HAS_OPENFST = importlib.util.find_spec("pywrapfst") is not None


def write_graph(arcs: int, folder: Path) -> dict[str, Path]:
    """A random transducer with four arcs a state, and 52,000 words, on a tenth of its arcs."""
    random, states = np.random.default_rng(0), arcs // 4
    table = np.empty((arcs, 5), np.float32 if states < 2**24 else np.float64)
    table[:, 0] = np.sort(random.integers(states, size=arcs))
    table[:, 1] = random.integers(states, size=arcs)
    table[:, 2] = random.integers(1, 30, arcs)
    table[:, 3] = np.where(random.random(arcs) < 0.1, random.integers(1, 52_000, arcs), EPSILON)
    table[:, 4] = -10 * random.random(arcs)
    words = ["<eps>", *(f"WORD{id}" for id in range(1, 52_000))]
    graph = Fsa(table, range(0, states, 100), output_symbols=words)
    paths = {format: folder / f"{format}{suffix}" for format, suffix in SUFFIXES.items()}
    for format, path in paths.items():
        graph.write(path, format=format)
        assert Fsa.read(path, output_symbols=words) == graph
    if HAS_OPENFST:
        import pywrapfst

        expected = openfst_read(paths["vector"])
        assert all(pywrapfst.equal(openfst_read(paths[f]), expected) for f in ("const", "text"))
        expected.write(folder / "openfst.fst")
        assert Fsa.read(folder / "openfst.fst") == graph
    return paths


def openfst_read(path: Path) -> Any:
    import pywrapfst

    if path.suffix != ".txt":
        return pywrapfst.Fst.read(path)
    compiler = pywrapfst.Compiler(keep_state_numbering=True)
    compiler.write(path.read_text())
    return compiler.compile()


def our_reading(path: Path, threads: int) -> Step:
    return partial(Fsa.read, path, threads=threads)


def openfst_reading(path: Path) -> Step:
    return partial(openfst_read, path)


def our_writing(path: Path, format: str) -> Step:
    return partial(Fsa.read(path).write, path.with_stem("written"), format=format, threads=1)


def cells(found: Measurement, path: Path) -> list[str]:
    rate = path.stat().st_size / found.seconds / 1e9
    return [
        f"{found.seconds:.3f}",
        f"{found.cpu_seconds:.3f}",
        f"{rate:.2f}",
        megabytes(found.added_bytes),
    ]


def main() -> None:
    arcs = int(sys.argv[1]) if len(sys.argv) > 1 else 9_000_000
    columns = "file, MB", "seconds", "CPU seconds", "GB/s", "memory added, MB"
    with tempfile.TemporaryDirectory() as folder:
        paths = in_fresh_process(write_graph, arcs, Path(folder))
        print_header(f"Reading {arcs:,} arcs from the page cache, on one thread", "", *columns)
        for format, path in paths.items():
            size = megabytes(path.stat().st_size)
            print_row([f"{format}, pathsum", size, *cells(measure(our_reading, path, 1), path)])
            if HAS_OPENFST and format != "fsa":
                print_row(
                    [f"{format}, OpenFst", size, *cells(measure(openfst_reading, path), path)]
                )
        if not HAS_OPENFST:
            print_left_out("OpenFst", "pynini is not installed")
        print_header("Writing them, through to the disk", "", *columns)
        for format, path in paths.items():
            size = megabytes(path.stat().st_size)
            print_row([format, size, *cells(measure(our_writing, path, format), path)])


if __name__ == "__main__":
    main()
