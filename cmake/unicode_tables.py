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


def compositions() -> str:
    pairs = []
    for character in CHARACTERS:
        parts = unicodedata.decomposition(character).split()
        is_pair = len(parts) == 2 and not parts[0].startswith("<")
        if is_pair and unicodedata.is_normalized("NFC", character):
            pairs.append((int(parts[0], 16), int(parts[1], 16), ord(character)))
    rows = [f"  {{{{{base}, {mark}}}, {whole}}},\n" for base, mark, whole in sorted(pairs)]
    return f"constexpr Composition kCompositions[] = {{\n{''.join(rows)}}};\n"


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(
        replacements("kDecompositions", lambda character: unicodedata.normalize("NFD", character))
        + replacements("kCaseFolds", str.casefold)
        + combining_classes()
        + compositions()
    )
