"""What `import pathsum` adds to NumPy's import. The target is under 50 ms.

Each figure is the median over fresh processes, with compiled bytecode, as pip leaves a package.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile

from markdown_tables import print_header, print_row

PROGRAM = """
import time
start = time.perf_counter()
import numpy
middle = time.perf_counter()
import pathsum
print(middle - start, time.perf_counter() - middle)
"""


def milliseconds(environment: dict[str, str]) -> list[float]:
    """For NumPy, and then for pathsum."""
    printed = subprocess.check_output([sys.executable, "-c", PROGRAM], env=environment, text=True)
    return [1000 * float(seconds) for seconds in printed.split()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--processes", type=int, default=31)
    processes = parser.parse_args().processes
    with tempfile.TemporaryDirectory() as bytecode:
        environment = {**os.environ, "PYTHONPYCACHEPREFIX": bytecode, "PYTHONDONTWRITEBYTECODE": ""}
        milliseconds(environment)  # compiles the bytecode
        runs = [milliseconds(environment) for _ in range(processes)]
    print_header(f"Import time, over {processes} processes", "Import", "Median, ms", "Most, ms")
    for name, times in zip(("NumPy", "pathsum, after NumPy"), zip(*runs, strict=True), strict=True):
        print_row([name, f"{statistics.median(times):.1f}", f"{max(times):.1f}"])


if __name__ == "__main__":
    main()
