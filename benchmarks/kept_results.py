"""Reading the results in benchmarks/results, which are what each benchmark last printed."""

import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "benchmarks/results"


@dataclass(frozen=True)
class Table:
    title: str
    markdown: str

    def cells(self, column: str, rows: str = "*") -> list[str]:
        """Those in every column of that name, in the rows that match the shell-style pattern."""
        header, _, *lines = self.markdown.splitlines()
        wanted = [name == column for name in _split(header)]
        if not any(wanted):
            raise ValueError(f"the table {self.title!r} has no column {column!r}")
        return [
            cell
            for line in lines
            if fnmatchcase(line.strip("| "), rows)
            for cell, is_wanted in zip(_split(line), wanted, strict=True)
            if is_wanted
        ]


def _split(line: str) -> list[str]:
    return [cell.strip() for cell in re.split(r"(?<!\\)\|", line)[1:-1]]


def number(cell: str) -> float:
    """The one that starts the cell, so the lower end of a range."""
    if (found := re.match(r"\d[\d,.]*", cell)) is None:
        raise ValueError(f"the cell {cell!r} does not start with a number")
    return float(found[0].replace(",", ""))


def tables(results: Path, titles: str = "*") -> list[Table]:
    """The file's tables whose titles match the shell-style pattern."""
    found = re.findall(r"^### (.*)\n\n((?:\|.*\n)+)", results.read_text("utf-8"), re.MULTILINE)
    return [Table(title, rows) for title, rows in found if fnmatchcase(title, titles)]


def replace_file(path: Path, text: str) -> None:
    unfinished = path.with_name(f".unfinished-{path.name}")
    unfinished.write_text(text, "utf-8")
    unfinished.replace(path)
