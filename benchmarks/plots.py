"""The plots in docs/benchmarks.md."""

import io
import statistics
from pathlib import Path

import matplotlib
from headlines import HEADLINES
from kept_results import number, tables
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

OUR_STYLES = ["o-", "s--", "^:"]
OUR_COLOUR = "#0060b0"
PEER_COLOURS = ["#e69f00", "#009e73", "#cc79a7", "#d55e00"]
TIMES = "\N{MULTIPLICATION SIGN}"


def as_svg(figure: Figure) -> str:
    """Text stays text, and the same figures give the same small file."""
    text = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "pathsum"}):
        figure.savefig(text, format="svg", metadata={"Date": None, "Creator": None})
    return text.getvalue()


def ratios_plot(results: Path) -> Figure:
    """A line over each headline's cases, and a dot at their geometric mean."""
    figure = Figure(figsize=(9, 0.24 * len(HEADLINES) + 0.7), layout="constrained")
    axes = figure.subplots()
    for row, headline in enumerate(HEADLINES):
        ratios = headline.ratios(results)
        axes.plot([min(ratios), max(ratios)], [row, row], "|-", color=OUR_COLOUR, lw=1.2, ms=5)
        axes.plot(statistics.geometric_mean(ratios), row, "o", color=OUR_COLOUR, ms=5)
    names = [f"{each.task.replace('`', '')} / {each.peer}" for each in HEADLINES]
    axes.set_yticks(range(len(names)), names)
    axes.axvline(1, color="grey", lw=1)
    axes.set(xscale="log", xlabel="times as fast as the peer", ylim=(len(names) - 0.4, -0.6))
    axes.xaxis.set_major_formatter("{x:g}" + TIMES)
    axes.grid(alpha=0.25)
    return figure


def decoding_plot(results: Path) -> Figure | None:
    """A point for each setting, and a line through each decoder's best. None without settings."""
    path = results / "decoding.md"
    if not (conditions := tables(path, "Every setting, *")):
        return None
    figure = Figure(figsize=(9, 4.2), layout="constrained")
    for axes, table in zip(figure.subplots(1, len(conditions)), conditions, strict=True):
        styles, colours = iter(OUR_STYLES), iter(PEER_COLOURS)
        for name in dict.fromkeys(table.cells("decoder")):
            is_ours = name.startswith("pathsum")
            style, colour = (next(styles), OUR_COLOUR) if is_ours else ("o-", next(colours))
            every, its_best = f"{name} |*", f"{name} |*| yes"
            for rows, line, label in (every, style[0], None), (its_best, style, name):
                speeds, rates = (table.cells(each, rows) for each in ("x real time", "WER, %"))
                points = sorted(zip(map(number, speeds), map(number, rates), strict=True))
                axes.plot(*zip(*points, strict=True), line, color=colour, ms=3, lw=1.2, label=label)
        condition = table.title.removeprefix("Every setting, ")
        [summary] = tables(path, f"The {condition} speech, *")
        [greedy] = map(number, summary.cells("WER as tuned, %", "greedy |*"))
        axes.axhline(greedy, color="grey", lw=0.8, label="greedy")
        best = min(map(number, table.cells("WER, %")))
        axes.set_ylim(0.97 * min(best, greedy), 1.2 * max(best, greedy))
        axes.set(title=f"{condition.capitalize()} speech", ylabel="word error rate, %")
        axes.set(xscale="log", xlabel=f"{TIMES} real time, on one thread")
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.xaxis.set_minor_locator(NullLocator())
        axes.grid(alpha=0.25)
    figure.legend(
        *axes.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False
    )
    return figure
