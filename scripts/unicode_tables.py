"""Writes src/lang/unicode_tables.inc, from the Unicode database that this Python carries.

The C++ library knows letter case and accents only by the process's locale. The tables are kept in
the repository so that building needs no Python, and every build matches words in the same way.
"""

import sys
import textwrap
import unicodedata
from collections.abc import Callable
from pathlib import Path

CHARACTERS = [chr(point) for point in range(0x80, sys.maxunicode + 1)]


def table(row_type: str, name: str, rows: list[str]) -> str:
    body = textwrap.fill(", ".join(rows), 100, break_long_words=False)
    return f"constexpr {row_type} {name}[] = {{\n{body}}};\n"


def replacements(name: str, replace: Callable[[str], str]) -> str:
    rows = []
    for character in CHARACTERS:
        is_hangul_syllable = "\uac00" <= character <= "\ud7a3"  # these decompose by arithmetic
        if (text := replace(character)) != character and not is_hangul_syllable:
            points = ",".join(str(ord(each)) for each in text)
            rows.append(f"{{{ord(character)},{{{points}}}}}")
    return table("Replacement", name, rows)


def combining_classes() -> str:
    marks = filter(unicodedata.combining, CHARACTERS)
    rows = [f"{{{ord(mark)},{unicodedata.combining(mark)}}}" for mark in marks]
    return table("CombiningClass", "kCombiningClasses", rows)


def compositions() -> str:
    pairs = []
    for character in CHARACTERS:
        parts = unicodedata.decomposition(character).split()
        is_pair = len(parts) == 2 and not parts[0].startswith("<")
        if is_pair and unicodedata.is_normalized("NFC", character):
            pairs.append((int(parts[0], 16), int(parts[1], 16), ord(character)))
    rows = [f"{{{{{base},{mark}}},{whole}}}" for base, mark, whole in sorted(pairs)]
    return table("Composition", "kCompositions", rows)


if __name__ == "__main__":
    (Path(__file__).parents[1] / "src/lang/unicode_tables.inc").write_text(
        f"// Unicode {unicodedata.unidata_version}, as written by scripts/unicode_tables.py.\n"
        + replacements("kDecompositions", lambda character: unicodedata.normalize("NFD", character))
        + replacements("kCaseFolds", str.casefold)
        + combining_classes()
        + compositions()
    )
