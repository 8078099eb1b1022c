"""Runs the CPU benchmarks, keeps what they print in benchmarks/results, and rewrites the pages.

A run is kept only if it is whole: it passed, left no peer out, and was given no arguments. Any
other run's output goes to build/benchmarks.
"""

import argparse
import os
import platform
import re
import subprocess
import sys
import time
from pathlib import Path

from kept_results import RESULTS, ROOT, replace_file
from markdown_tables import LEFT_OUT
from pages import write_pages

import pathsum

CPU_BENCHMARKS = [
    *("ctc_cpu", "ctc_fronts", "mmi_cpu", "transducer_cpu", "align_cpu", "align_confidence"),
    *("decoding", "automata", "paths", "decoding_graph", "ngram", "fsa_files"),
    *("k2_dense", "k2_hlg", "k2_operations", "corpus", "soak", "limits", "import_time"),
]


def machine() -> str:
    about = Path("/proc/cpuinfo").read_text()
    named = re.search(r"^model name\s*: (.*)", about, re.MULTILINE)
    processor = named[1] if named else platform.machine()
    # Virtual machines give one name to processors of several generations.
    in_use = next(name for name, each in pathsum.backends().items() if each.detail == "in use")
    vectors = {"avx2": " with AVX2", "avx512": " with AVX-512"}.get(in_use, "")
    return f"{len(os.sched_getaffinity(0))} cores of {processor}{vectors}"


def run(script: Path, arguments: list[str], kept: Path, not_kept: Path) -> bool:
    """Whether it passed."""
    lines = [f"# `{script.stem}`\n\nTaken on {time.strftime('%Y-%m-%d')}, on {machine()}.\n\n"]
    command = [sys.executable, str(script), *arguments]
    # Unbuffered, so that the lines of a benchmark's several processes stay in order.
    environment = os.environ | {"PYTHONUNBUFFERED": "1"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        for line in process.stdout or ():
            print(line, end="", flush=True)
            lines.append(line)
    passed = process.returncode == 0
    is_whole = passed and not arguments and not any(line.startswith(LEFT_OUT) for line in lines)
    path = (kept if is_whole else not_kept) / f"{script.stem}.md"
    path.parent.mkdir(parents=True, exist_ok=True)
    replace_file(path, re.sub(r"\n{3,}", "\n\n", "".join(lines)))
    verdict = "Kept" if is_whole else f"{'Partial' if passed else 'FAILED'}, so not kept"
    print(f"\n{verdict}: {path}", flush=True)
    return passed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", nargs="?", help="one benchmark; by default, all those for a CPU")
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="for that benchmark")
    options = parser.parse_args()
    names = [options.name] if options.name else CPU_BENCHMARKS
    failed = [
        name
        for name in names
        if not run(
            ROOT / f"benchmarks/{name}.py", options.arguments, RESULTS, ROOT / "build/benchmarks"
        )
    ]
    write_pages()
    if failed:
        raise SystemExit(f"These failed: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
