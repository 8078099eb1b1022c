"""Tries each stated limit in a child process, under caps on its address space and CPU time.

It fails unless input past a limit gets that limit's own error, and input at one works. Needs Linux.
"""

import argparse
import multiprocessing
import os
import re
import resource
import signal
import tempfile
import time
import warnings
from multiprocessing.connection import Connection

from limit_cases import GROUPS, Case
from markdown_tables import print_header, print_row
from measuring import Step, measure_here, megabytes, status_bytes

CPU_SECONDS = 20


def capped(case: Case) -> Step:
    """Prepares the input, then sets the caps. The step gives what went wrong, if anything."""
    call = case.prepare()
    size = status_bytes("VmSize") + (case.megabytes << 20)
    seconds = int(time.process_time()) + CPU_SECONDS * (10 if case.is_slow else 1)
    resource.setrlimit(resource.RLIMIT_AS, (size, size))
    resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds + 1))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    def step() -> str | None:
        try:
            call()
        except Exception as error:
            found = f"{type(error).__name__}: {error}"
            return None if case.error and re.match(case.error, found, re.DOTALL) else found
        return "it was not refused" if case.error else None

    return step


def report_from_child(case: Case, folder: str, pipe: Connection) -> None:
    os.chdir(folder)
    warnings.simplefilter("ignore")
    # Each thread would reserve address space for its stack and its heap.
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, {cores[os.getpid() % len(cores)]})
    pipe.send(measure_here(capped, (case,), lambda fault: fault, 1))


def tried(case: Case) -> bool:
    forking = multiprocessing.get_context("fork")
    results, childs_end = forking.Pipe(duplex=False)
    with tempfile.TemporaryDirectory() as folder, results, childs_end:
        child = forking.Process(target=report_from_child, args=(case, folder, childs_end))
        child.start()
        child.join()
        if code := child.exitcode:
            cause = signal.strsignal(-code) if code < 0 else "its input could not be made"
            print_row([case.name, f"FAILED: {cause}", "", "", str(case.megabytes)])
            return False
        found = results.recv()
    outcome = case.error.partition(":")[0] if case.error else "works"
    if found.summary:
        outcome = f"FAILED: {found.summary[:300]!r}"
    costs = f"{found.cpu_seconds:.2f}", megabytes(max(found.added_bytes, 0))
    print_row([case.name, outcome, *costs, str(case.megabytes)])
    return not found.summary


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="leave out the slow cases")
    parser.add_argument("--only", default="", metavar="REGEX", help="of the cases' names")
    options = parser.parse_args()
    failures = 0
    for title, cases in GROUPS.items():
        print_header(title, "Case", "Outcome", "CPU s", "Added MB", "Cap, MiB")
        for case in cases():
            if re.search(options.only, case.name) and not (options.quick and case.is_slow):
                failures += not tried(case)
    if failures:
        raise SystemExit(f"{failures} cases failed")


if __name__ == "__main__":
    main()
