"""Operations on automata on a GPU, beside the CPU with every core. Prints Markdown tables.

Wall time runs until the GPU has finished. Each result is first checked against the CPU's.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from ctc_gpu import wall_ms
from ctc_workloads import median_ms
from markdown_tables import print_header, print_row

import pathsum
from pathsum import Fsa

CLASSES = 500
OPERATIONS: dict[str, Callable[[Fsa], Any]] = {
    "arc_sort": pathsum.arc_sort,
    "connect": pathsum.connect,
    "top_sort": pathsum.top_sort,
    "prune": partial(pathsum.prune, beam=2),
    "shortest_paths": pathsum.shortest_paths,
    "total_score": pathsum.total_score,
}
Case = tuple[str, Callable[..., Any], list[Fsa]]


def lattice(levels: int, width: int, seed: int = 0, fan_out: int = 4) -> Fsa:
    """Arcs lead at random from each level to the next. The states are numbered in no order."""
    random = np.random.default_rng(seed)
    inner = np.repeat(np.arange((levels - 1) * width), fan_out)
    onward = (inner // width + 1) * width + random.integers(width, size=len(inner))
    names = 1 + random.permutation(levels * width)
    sources = np.r_[np.zeros(width), names[inner]]
    destinations = np.r_[names[:width], names[onward]]
    labels, scores = random.integers(CLASSES, size=len(sources)), random.normal(size=len(sources))
    return Fsa(np.c_[sources, destinations, labels, scores], names[-width:].tolist())


def gradient_of(fsa: Fsa, scores: torch.Tensor) -> torch.Tensor:
    return torch.autograd.grad(pathsum.total_score(fsa.with_scores(scores)).sum(), scores)[0]


def cases_on(fsa: Fsa) -> Iterator[Case]:
    for name, operation in OPERATIONS.items():
        yield name, operation, [fsa]
    yield "compose, with a CTC topology", pathsum.compose, [fsa, pathsum.ctc_topology(CLASSES)]


def is_same(found: Any, expected: Any) -> bool:
    if isinstance(expected, Fsa):
        return bool(found == expected)
    return torch.allclose(
        torch.as_tensor(found).cpu(), torch.as_tensor(expected), rtol=1e-5, atol=1e-9
    )


def print_times(name: str, on_cpu: Callable[[], Any], on_gpu: Callable[[], Any]) -> None:
    if not is_same(on_gpu(), on_cpu()):
        raise RuntimeError(f"{name} gives another result on the GPU")
    host, wall = median_ms(on_cpu), wall_ms(on_gpu)
    print_row([name, f"{host:.2f}", f"{wall:.2f}", f"{host / wall:.1f}x"])


def print_table(title: str) -> None:
    print_header(f"{title}, in ms", "operation", "CPU", "GPU, wall", "ratio")


def compare_operations(title: str, fsa: Fsa, tensors: str) -> None:
    print_table(f"{title}: {fsa.num_arcs:,} arcs")
    for name, operation, operands in cases_on(fsa):
        moved = [each.to("cuda") for each in operands]
        print_times(name, partial(operation, *operands), partial(operation, *moved))
    scores = [torch.tensor(fsa.scores, device=on, requires_grad=True) for on in ("cpu", tensors)]
    steps = partial(gradient_of, fsa, scores[0]), partial(gradient_of, fsa.to("cuda"), scores[1])
    print_times("total_score and its gradient", *steps)


def compare_builders(batch: int, length: int, tensors: str) -> None:
    print_table(f"Building {batch:,} graphs of {length} labels, or one of {CLASSES} classes")
    targets = torch.as_tensor(np.random.default_rng(0).integers(1, CLASSES, (batch, length)))
    moved = targets.to(tensors)
    builders: list[Callable[..., Fsa]] = [pathsum.linear_fsa, pathsum.ctc_graph]
    for build in builders:
        print_times(build.__name__, partial(build, targets), partial(build, moved, device="cuda"))
    topology = partial(pathsum.ctc_topology, CLASSES)
    print_times("ctc_topology", topology, partial(topology, device="cuda"))


def main() -> None:
    if not torch.cuda.is_available():
        raise SystemExit("PyTorch finds no GPU.")
    print(f"## Automata on {torch.cuda.get_device_name()}")
    small = Fsa.batch(lattice(25, 10, seed) for seed in range(1000))
    compare_operations("1,000 small lattices", small, "cuda")
    compare_operations("One wide lattice", lattice(10, 20_000), "cuda")
    compare_operations("One deep lattice", lattice(1000, 50), "cuda")
    compare_builders(1000, 100, "cuda")


if __name__ == "__main__":
    main()
