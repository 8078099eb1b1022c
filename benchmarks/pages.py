"""Writes the kept results into the manual and the README, and draws their plots.

A page asks for figures with a comment, and they fill the lines up to `<!-- end -->`:

    <!-- headlines: all -->                  every headline; or `readme` for the README's
    <!-- results: NAME -->                   a link to that benchmark's results
    <!-- results: NAME: TITLE; TITLE -->     and the tables whose titles match those patterns
"""

import re
from pathlib import Path

from headlines import HEADLINES, spread
from kept_results import RESULTS, ROOT, replace_file, tables
from plots import TIMES, as_svg, decoding_plot, ratios_plot

PAGES = [ROOT / "docs/benchmarks.md", ROOT / "docs/corpora.md", ROOT / "README.md"]
_PLACE = re.compile(r"(<!-- (headlines|results): ([^\n]*?) -->\n).*?(?=<!-- end -->)", re.DOTALL)


def _link(text: str, benchmark: str) -> str:
    return f"[{text}](../benchmarks/results/{benchmark}.md)"


def headline_table(results: Path, which: str) -> str:
    text = "| Task | Peer | Times as fast |\n|---|---|--:|\n"
    for each in HEADLINES:
        if which == "all" or each.in_readme:
            task = _link(each.task, each.benchmark) if which == "all" else each.task
            text += f"| {task} | {each.peer} | {spread(each.ratios(results))} |\n"
    return text


def chosen_tables(results: Path, request: str) -> str | None:
    name, _, patterns = request.partition(": ")
    path = results / f"{name}.md"
    if not path.exists():
        return None
    parts = []
    for pattern in filter(None, patterns.split("; ")):
        if not (found := tables(path, pattern)):
            raise ValueError(f"{path} has no table whose title matches {pattern!r}")
        parts += [f"**{table.title}**\n\n{table.markdown}\n" for table in found]
    return "".join(parts) + _link(f"All the results of `{name}`", name) + "\n"


def filled(page: str, results: Path = RESULTS) -> str:
    """A place whose benchmark has no results stays as it is."""

    def fill(place: re.Match[str]) -> str:
        comment, kind, request = place.groups()
        text = (headline_table if kind == "headlines" else chosen_tables)(results, request)
        if text is None:
            return place[0]
        return comment + re.sub(r"(?<=\d)x\b|\bx(?= real time)", TIMES, text)

    return _PLACE.sub(fill, page)


def write_pages() -> None:
    for page in PAGES:
        replace_file(page, filled(page.read_text("utf-8")))
    for name, plot in ("ratios", ratios_plot), ("decoding", decoding_plot):
        if (figure := plot(RESULTS)) is not None:
            replace_file(ROOT / f"docs/{name}.svg", as_svg(figure))


if __name__ == "__main__":
    write_pages()
