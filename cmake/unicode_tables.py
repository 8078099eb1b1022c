"""Writes the tables of src/lang/unicode.cpp, from the Unicode database that Python carries."""

import sys
import unicodedata
from collections.abc import Callable
from pathlib import Path

CHARACTERS = [chr(point) for point in range(0x80, sys.maxunicode + 1)]


def replacements(name: str, replace: Callable[[str], str]) -> str:
    rows = []
    for character in CHARACTERS:
        is_hangul_syllable = "\uac00" <= character <= "\ud7a3"  # these decompose by arithmetic
        if (text := replace(character)) != character and not is_hangul_syllable:
            points = ", ".join(str(ord(each)) for each in text)
            rows.append(f"  {{{ord(character)}, {{{points}}}}},\n")
    return f"constexpr Replacement {name}[] = {{\n{''.join(rows)}}};\n"


def combining_classes() -> str:
    marks = filter(unicodedata.combining, CHARACTERS)
    rows = [f"  {{{ord(mark)}, {unicodedata.combining(mark)}}},\n" for mark in marks]
    return f"constexpr CombiningClass kCombiningClasses[] = {{\n{''.join(rows)}}};\n"


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(
        replacements("kDecompositions", lambda character: unicodedata.normalize("NFD", character))
        + replacements("kCaseFolds", str.casefold)
        + combining_classes()
    )
