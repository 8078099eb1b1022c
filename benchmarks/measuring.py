"""Finding the benchmarks' data, and the time and peak memory of a step in a fresh process."""

import ctypes
import multiprocessing
import os
import re
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

Result = TypeVar("Result")
Step = Callable[[], Any]


def data_file(name: str) -> Path:
    """A public data file, such as "lm/books3.arpa.gz". Exits with a message if it is absent."""
    path = Path(os.getenv("PATHSUM_DATA", Path(__file__).parents[2] / "shared/data")) / name
    if not path.exists():
        raise SystemExit(f"there is no {path}; set PATHSUM_DATA to the folder of test data")
    return path


@dataclass(frozen=True)
class Measurement:
    seconds: float
    """The median by the clock."""
    cpu_seconds: float
    """The median over every thread, which a busy machine disturbs less."""
    peak_bytes: int
    """The whole process at its largest during the first run, interpreter and inputs included."""
    added_bytes: int
    """How far that peak is above the process just before the run."""
    summary: Any
    """What `summarise` made of the first run's result."""


def megabytes(count: float) -> str:
    return f"{count / 1e6:,.0f}"


def in_fresh_process(function: Callable[..., Result], *arguments: Any) -> Result:
    """The function must be at the top level of its module, and its arguments must pickle."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def measure(
    prepare: Callable[..., Step],
    *arguments: Any,
    summarise: Callable[[Any], Any] | None = None,
    repeats: int = 3,
) -> Measurement:
    """In a fresh process, runs the step that `prepare(*arguments)` returns. Needs Linux.

    Preparing counts towards neither the time nor the peak, beyond the memory that it keeps.
    """
    return in_fresh_process(measure_here, prepare, arguments, summarise, repeats)


def status_bytes(field: str) -> int:
    found = re.search(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())
    assert found is not None
    return 1024 * int(found[1])


def resident_bytes() -> int:
    return status_bytes("VmRSS")


def release_freed_memory() -> None:
    """What the allocator still holds would let a step grow unseen."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def _reset_peak() -> None:
    release_freed_memory()
    Path("/proc/self/clear_refs").write_text("5")


def measure_here(
    prepare: Callable[..., Step],
    arguments: tuple[Any, ...],
    summarise: Callable[[Any], Any] | None,
    repeats: int,
) -> Measurement:
    """As `measure`, in this process."""
    step = prepare(*arguments)
    _reset_peak()
    before, peak, summary = resident_bytes(), 0, None
    seconds, cpu_seconds = [], []
    for repeat in range(repeats):
        start, cpu_start = time.perf_counter(), time.process_time()
        result = step()
        seconds.append(time.perf_counter() - start)
        cpu_seconds.append(time.process_time() - cpu_start)
        if repeat == 0:
            peak = status_bytes("VmHWM")
            summary = summarise(result) if summarise else None
        del result
    return Measurement(
        statistics.median(seconds), statistics.median(cpu_seconds), peak, peak - before, summary
    )
