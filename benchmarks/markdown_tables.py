"""Printing the benchmarks' results."""

import statistics
from collections.abc import Sequence

LEFT_OUT = "Left out: "


def print_header(title: str, *columns: str) -> None:
    print(f"\n### {title}\n")
    print_row(columns)
    print("|---" + "|--:" * (len(columns) - 1) + "|")


def print_row(cells: Sequence[str]) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def print_left_out(what: str, why: str) -> None:
    """A run that prints this is incomplete, so it does not replace the kept results."""
    print(f"\n{LEFT_OUT}{what}, since {why}.", flush=True)


def print_geometric_mean(ratios: Sequence[float]) -> None:
    print(f"\nGeometric mean: {statistics.geometric_mean(ratios):.1f}x; least: {min(ratios):.1f}x")
