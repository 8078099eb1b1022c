"""The public names of the C++ headers, as libclang reads them."""

import itertools
import os
import re
import subprocess
from pathlib import Path

from clang.cindex import AccessSpecifier, Cursor, CursorKind, Index, TranslationUnit

from .entries import Entry, Section

_TYPES = CursorKind.CLASS_DECL, CursorKind.STRUCT_DECL, CursorKind.CLASS_TEMPLATE
_FUNCTIONS = (
    *(CursorKind.FUNCTION_DECL, CursorKind.FUNCTION_TEMPLATE, CursorKind.CXX_METHOD),
    *(CursorKind.CONSTRUCTOR, CursorKind.CONVERSION_FUNCTION),
)
_OTHERS = (
    *(CursorKind.ENUM_DECL, CursorKind.ENUM_CONSTANT_DECL, CursorKind.FIELD_DECL),
    *(CursorKind.VAR_DECL, CursorKind.TYPE_ALIAS_DECL, CursorKind.TYPE_ALIAS_TEMPLATE_DECL),
)


def _system_folders() -> list[str]:
    """The compiler's, since libclang's wheel has no headers."""
    command = [os.getenv("CXX", "c++"), "-xc++", "-E", "-v", "-"]
    said = subprocess.run(command, input="", capture_output=True, text=True, check=True).stderr
    return re.findall(r"^ (/\S+)$", said, re.MULTILINE)


def _comment_text(comment: str) -> str:
    return "\n".join(re.sub(r"^\s*//+<? ?", "", line) for line in comment.splitlines())


def _declaration(cursor: Cursor) -> str:
    """As it is written, without comments, a body, or a constructor's initialisers."""
    start, end = cursor.extent.start, cursor.extent.end
    if cursor.kind in (*_TYPES, CursorKind.ENUM_DECL):
        end = next(each for each in cursor.get_tokens() if each.spelling == "{").extent.start
    source = Path(start.file.name).read_bytes()[start.offset : end.offset].decode()
    lines = (line.split("//")[0].rstrip() for line in source.splitlines())
    text = "\n".join(filter(None, lines))
    if cursor.kind in _FUNCTIONS:  # libclang keeps the bodies of those that are constexpr
        return re.split(r"(?:(?<=\))|(?<=const)|(?<=noexcept))\s+(?:\{|: )", text)[0]
    return text


def _text(cursor: Cursor) -> str:
    if cursor.raw_comment:
        return _comment_text(cursor.raw_comment)
    # libclang misses one that follows an alias.
    line = Path(cursor.location.file.name).read_text("utf-8").splitlines()[cursor.location.line - 1]
    return line.partition("///< ")[2] if cursor.kind == CursorKind.TYPE_ALIAS_DECL else ""


def _is_shown(cursor: Cursor) -> bool:
    if cursor.access_specifier in (AccessSpecifier.PRIVATE, AccessSpecifier.PROTECTED):
        return False
    return cursor.is_definition() if cursor.kind in _TYPES else cursor.kind in _FUNCTIONS + _OTHERS


def _entry(cursor: Cursor, *, is_member: bool) -> Entry:
    has_members = cursor.kind in (*_TYPES, CursorKind.ENUM_DECL)
    members = filter(_is_shown, cursor.get_children() if has_members else ())
    return Entry(
        cursor.spelling,
        _declaration(cursor),
        _text(cursor),
        [_entry(each, is_member=True) for each in members],
        needs_text=not is_member,
    )


def _with_overloads_joined(entries: list[Entry]) -> list[Entry]:
    joined = []
    for name, group in itertools.groupby(entries, lambda entry: entry.name):
        overloads = list(group)
        declarations = "\n".join(each.declaration for each in overloads)
        text = "\n\n".join(each.text for each in overloads if each.text)
        joined.append(Entry(name, declarations, text, overloads[0].members))
    return joined


def sections(include: Path) -> list[Section]:
    """One for each header. The namespace `detail` is left out."""
    headers = sorted(include.glob("pathsum/*.h"))
    unit = Index.create().parse(
        "all.cpp",
        ["-std=c++20", f"-I{include}", *(f"-isystem{each}" for each in _system_folders())],
        [("all.cpp", "".join(f"#include <pathsum/{header.name}>\n" for header in headers))],
        TranslationUnit.PARSE_SKIP_FUNCTION_BODIES,
    )
    for problem in unit.diagnostics:
        if problem.severity >= problem.Error:
            raise RuntimeError(f"libclang cannot read the headers: {problem}")
    entries: dict[str, list[Entry]] = {header.name: [] for header in headers}
    for space in unit.cursor.get_children():
        if space.kind == CursorKind.NAMESPACE and space.spelling == "pathsum":
            shown = filter(_is_shown, space.get_children())
            entries[Path(space.location.file.name).name] += (
                _entry(each, is_member=False) for each in shown
            )
    return [
        Section(
            f"pathsum/{header.name}",
            _comment_text(header.read_text("utf-8").split("#pragma once")[0]),
            _with_overloads_joined(entries[header.name]),
        )
        for header in headers
    ]
