"""The plot of word error rate against speed."""

from pathlib import Path

import matplotlib
from decoding_accuracy import Comparison
from decoding_workloads import SNR_DB
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

OUR_LINES = ["o-", "s--", "^:"]
PEER_COLOURS = ["#e69f00", "#009e73", "#cc79a7", "#d55e00"]


def draw(comparisons: list[Comparison], path: Path) -> None:
    figure = Figure(figsize=(9, 4.2), layout="constrained")
    for axes, results in zip(figure.subplots(1, len(comparisons)), comparisons, strict=True):
        lines, colours = iter(OUR_LINES), iter(PEER_COLOURS)
        for kind, trials in results.curves.items():
            points = sorted((results.speed(each), results.error_rate(each)) for each in trials)
            line, colour = (next(lines), "#0060b0") if kind.is_ours else ("o-", next(colours))
            axes.plot(*zip(*points, strict=True), line, color=colour, ms=3, lw=1.2, label=kind.name)
        greedy = results.error_rate(results.greedy)
        axes.axhline(greedy, color="grey", lw=0.8, label="greedy")
        snr = SNR_DB[results.condition]
        axes.set_title("Clean" if snr is None else f"With white noise, at an SNR of {snr:g} dB")
        axes.set(xscale="log", xlabel="× real time, on one thread", ylabel="word error rate, %")  # noqa: RUF001
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.xaxis.set_minor_locator(NullLocator())
        axes.grid(alpha=0.25)
    figure.legend(
        *axes.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False
    )
    unfinished = path.with_name(f"unfinished-{path.name}")
    # Text stays text, and the same figures give the same small file.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "pathsum"}):
        figure.savefig(unfinished, format="svg", metadata={"Date": None, "Creator": None})
    unfinished.replace(path)
