"""Word and character error rates."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

REFERENCES = "references"
"""The name of the count of utterances that have one."""


class Errors(NamedTuple):
    substitutions: int = 0
    deletions: int = 0
    insertions: int = 0
    length: int = 0
    """The references'."""

    @property
    def total(self) -> int:
        return self.substitutions + self.deletions + self.insertions

    @property
    def rate(self) -> str:
        return f"{self.total / self.length:.2%}" if self.length else "undefined"

    def __str__(self) -> str:
        return (
            f"{self.rate} ({self.total:,} of {self.length:,}: {self.substitutions:,} substituted, "
            f"{self.deletions:,} deleted, {self.insertions:,} inserted)"
        )


def edit_errors(reference: Sequence[str], hypothesis: Sequence[str]) -> Errors:
    """The fewest edits and, among such, the fewest insertions. It keeps one row of the table."""
    if reference == hypothesis:
        return Errors(length=len(reference))
    ids = {item: id for id, item in enumerate(hypothesis)}
    found = np.array([ids[item] for item in hypothesis], np.int64)
    # A cell is `edit` times its edits, plus its insertions, less the cost of inserting all the
    # hypothesis so far. That makes insertions free along a row, and so a running minimum.
    edit = len(hypothesis) + 1
    insertion = edit + 1
    row = np.zeros(len(hypothesis) + 1, np.int64)
    for item in reference:
        diagonal = row[:-1] + np.where(found == ids.get(item, -1), -insertion, edit - insertion)
        row += edit
        np.minimum(row[1:], diagonal, out=row[1:])
        np.minimum.accumulate(row, out=row)
    edits, insertions = divmod(int(row[-1]) + insertion * len(hypothesis), edit)
    deletions = insertions + len(reference) - len(hypothesis)
    return Errors(edits - deletions - insertions, deletions, insertions, len(reference))


def _words(text: str) -> list[str]:
    return unicodedata.normalize("NFC", text.casefold()).split()


def total_errors(pairs: Iterable[tuple[str, str]], *, of_characters: bool = False) -> Errors:
    """Over references and their hypotheses, in either letter case."""
    split = (lambda text: " ".join(_words(text))) if of_characters else _words
    each = [edit_errors(split(reference), split(hypothesis)) for reference, hypothesis in pairs]
    return Errors(*map(sum, zip(*each, strict=True)))


def error_counts(reference: str, hypothesis: str) -> dict[str, int]:
    """Of words and of characters, by names under which many utterances' can be added up."""
    counts = {REFERENCES: 1}
    for unit in "word", "character":
        errors = total_errors([(reference, hypothesis)], of_characters=unit == "character")
        counts |= {f"{unit}_{name}": count for name, count in errors._asdict().items() if count}
    return counts


def errors_in(counts: Mapping[str, int], unit: str) -> Errors:
    return Errors(*(counts.get(f"{unit}_{name}", 0) for name in Errors._fields))
