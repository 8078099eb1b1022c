"""The plot of word error rate against speed."""

from pathlib import Path

import matplotlib
from decoding_accuracy import Comparison
from decoding_tuning import frontier
from decoding_workloads import SNR_DB
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

OUR_STYLES = ["o-", "s--", "^:"]
OUR_COLOUR = "#0060b0"
PEER_COLOURS = ["#e69f00", "#009e73", "#cc79a7", "#d55e00"]


def draw(comparisons: list[Comparison], path: Path) -> None:
    """A point for each setting, and a line through each decoder's best."""
    figure = Figure(figsize=(9, 4.2), layout="constrained")
    for axes, results in zip(figure.subplots(1, len(comparisons)), comparisons, strict=True):
        styles, colours = iter(OUR_STYLES), iter(PEER_COLOURS)
        for kind, trials in results.curves.items():
            style, colour = (next(styles), OUR_COLOUR) if kind.is_ours else ("o-", next(colours))
            for shown, line, label in (
                (trials, style[0], None),
                (frontier(trials), style, kind.name),
            ):
                points = [(results.speed(each), results.error_rate(each)) for each in shown]
                axes.plot(*zip(*points, strict=True), line, color=colour, ms=3, lw=1.2, label=label)
        greedy = results.error_rate(results.greedy)
        axes.axhline(greedy, color="grey", lw=0.8, label="greedy")
        best = min(results.error_rate(each) for curve in results.curves.values() for each in curve)
        axes.set_ylim(0.97 * min(best, greedy), 1.2 * max(best, greedy))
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
