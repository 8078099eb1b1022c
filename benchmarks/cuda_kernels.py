"""What can be known of the CUDA kernels without a GPU. Prints Markdown tables.

The first lists registers and spills, from the build's logs. The second shows how each launch
spreads its work, from the emulator, if the build has one.
"""

import argparse
import importlib
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
from markdown_tables import print_header, print_row

RESOURCES = re.compile(
    r"entry function '(?P<symbol>\w+)' for '(?P<architecture>\w+)'.*?"
    r"(?P<spills>\d+) bytes spill stores.*?Used (?P<registers>\d+) registers",
    re.DOTALL,
)


def short_name(name: str) -> str:
    """A loop over an array is a lambda, and goes by the name of the function that holds it."""
    name = name.replace("(anonymous namespace)::", "")
    if found := re.search(r"Each<\w+, (?:\w+::)*(\w+)", name):
        return f"Each, in {found[1]}"
    if found := re.match(r"void cub::(?:\w+::)*(\w+)", name):
        return f"cub::{found[1]}"
    return re.sub(r"\w+::|[)\n]", "", name.rpartition("(")[2])


def print_resources(build: Path) -> None:
    """Of kernels with one name, it gives the most that any uses."""
    kernels: dict[str, dict[str, tuple[int, int]]] = {}
    for log in sorted(build.glob("**/*.cu.o.log")):
        entries = list(RESOURCES.finditer(log.read_text()))
        symbols = "".join(f"{found['symbol']}\n" for found in entries)
        signatures = subprocess.check_output(["c++filt"], input=symbols, text=True).splitlines()
        for found, signature in zip(entries, signatures, strict=True):
            usage = kernels.setdefault(short_name(signature), {})
            registers, spills = usage.get(found["architecture"], (0, 0))
            usage[found["architecture"]] = (
                max(registers, int(found["registers"])),
                max(spills, int(found["spills"])),
            )
    if not kernels:
        print("\nThis build has no CUDA kernels from nvcc.")
        return
    architectures = sorted(next(iter(kernels.values())), key=lambda name: (len(name), name))
    print_header("Registers (and bytes spilled, if any)", "kernel", *architectures)
    for name, usage in sorted(kernels.items()):
        cells = (usage[architecture] for architecture in architectures)
        print_row([f"`{name}`", *(f"{r} ({s})" if s else str(r) for r, s in cells)])
    for name, usage in kernels.items():
        if "SearchLegs" in name and any(spills for _, spills in usage.values()):
            raise SystemExit(f"{name} spills registers, which the search's frame loop must not.")


def print_launches(build: Path) -> None:
    if not any((build / "tests").glob("_core_emulated*")):
        return
    sys.path.append(str(build / "tests"))
    core = importlib.import_module("_core_emulated")
    batch, frames, classes, labels = 4, 375, 500, 60
    random = np.random.default_rng(0)

    def on_gpu(*shape: int, dtype: type = np.float32) -> object:
        return core.copy_to((2 * random.standard_normal(shape)).astype(dtype), 0)

    logits, loss = on_gpu(batch, frames, classes), on_gpu(1)
    tape = (
        on_gpu(batch, frames, labels + 1 + core.TAPE_SOFTMAX_PARTS),
        on_gpu(batch, labels + 1 + core.TAPE_HEADER_WORDS, dtype=np.int32),
    )
    transcripts = core.copy_to(random.integers(1, classes, (batch, labels)), 0), None, None
    resources = 1, core.DEFAULT_MEMORY_LIMIT, 0, None
    core.ctc_forward(
        logits, True, transcripts, (0, True, None, False), "mean", False, loss, tape, resources
    )
    core.ctc_backward(
        logits, True, tape, on_gpu(1), "mean", on_gpu(batch, frames, classes), resources
    )
    core.sum_probabilities(
        logits, True, None, True, on_gpu(classes + 1, dtype=np.float64), resources
    )

    print_activity(core, f"Launches, from logits: B={batch}, T={frames}, V={classes}, U={labels}")

    topology = core.ctc_topology(classes, 0, True, 0, resources)
    targets = core.linear_fsa(transcripts[0], None, 0, resources)
    core.take_activity()
    graphs, _ = core.compose(topology, targets, False, resources)
    core.total_score(graphs, "tropical", None, None, resources)
    title = f"The searches in compose and total_score, on a CTC topology: B={batch}, U={labels}"
    print_activity(core, title, only="Step")


def print_activity(core: Any, title: str, only: str = "") -> None:
    print_header(
        title,
        *(
            "kernel",
            "blocks",
            "threads a block",
            "active threads",
            "busiest thread's share",
            "coalescing",
        ),
    )
    for launch in core.take_activity().launches:
        if only not in launch.kernel:
            continue
        counts = launch.blocks, launch.threads_per_block, launch.active_threads
        print_row(
            [
                f"`{launch.kernel}`",
                *map(str, counts),
                f"{launch.busiest_share:.3%}",
                f"{launch.coalescing:.0%}",
            ]
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, nargs="?", default=Path("build/dev"))
    build = parser.parse_args().build
    print_resources(build)
    print_launches(build)


if __name__ == "__main__":
    main()
