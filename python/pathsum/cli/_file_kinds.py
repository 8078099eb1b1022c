"""Telling what a file holds. Binary files say so; for text, it is a guess from the first lines."""

import os
import re
from argparse import ArgumentParser, Namespace

from .._files import first_bytes
from .._torch_file import is_torch_file
from ._audio import is_audio
from ._output_file import content_suffix
from ._score_files import Form, form_of
from ._score_table import delimiter_of
from ._text import encoding_of, opened

KINDS = ("decoder", "automaton", "lm", "tokens", "symbols", "lexicon", "scores", "audio")

_HEAD_BYTES = 1 << 16
_OWN_SIGNATURE = b"\x89pathsum"
_OWN_KIND = slice(12, 40)
_SIGNATURES = {
    b"\xd6\xfd\xb2\x7e": "automaton",
    b"\x74\xfb\xb2\x7e": "symbols",
    # These are refused, by the reader that knows the remedy.
    b"\x5c\xf3\xb2\x7e": "automaton",
    b"mmap lm ": "lm",
}


def add_kind_flag(parser: ArgumentParser) -> None:
    parser.add_argument("--kind", choices=KINDS, help="what the file holds (default: detected)")


def holds_its_own_labels(path: str) -> bool:
    """Whether an automaton's file settles what its labels mean, as OpenFst's cannot."""
    head = first_bytes(path, 512)
    return head.startswith(_OWN_SIGNATURE) or is_torch_file(head)


def kind_of_file(path: str, flags: Namespace) -> str:
    if flags.kind is not None:
        return str(flags.kind)
    if os.path.isdir(path):
        return "tokens"
    head = first_bytes(path, _HEAD_BYTES)
    if not head:
        if os.path.isfile(path):
            with opened(path) as file:
                file.read(_HEAD_BYTES)  # which names any fault
            raise ValueError(f"{path}: the file is empty")
        os.stat(path)
        raise ValueError(f"{path}: a pipe can be read only once, so say what it holds with --kind")
    return _binary_kind(head) or _text_kind(path, head)


def _binary_kind(head: bytes) -> str | None:
    if head.startswith(_OWN_SIGNATURE):
        return "decoder" if head[_OWN_KIND].rstrip(b"\0") == b"decoder" else "automaton"
    if is_torch_file(head[:512]):
        return "automaton"
    if is_audio(head):
        return "audio"
    return next((kind for start, kind in _SIGNATURES.items() if head.startswith(start)), None)


def _text_kind(path: str, head: bytes) -> str:
    text, form = head.decode(encoding_of(head), "replace"), form_of(head)
    if form is Form.JSON:
        return "scores" if re.match(r'\s*(\{\s*"[^"]*"\s*:\s*)?\[\s*[-\d\[\]]', text) else "tokens"
    if form is not Form.TABLE or content_suffix(path) == ".scp":
        return "scores"
    if re.search(r"(?i)\\data\\\s+ngram ", text):
        return "lm"
    if content_suffix(path) in (".model", ".vocab"):
        return "tokens"
    lines = re.split(r"[\r\n]+", text)
    if len(head) == _HEAD_BYTES and len(lines) > 1:
        lines.pop()  # it may be cut
    lines = [line for line in lines if line.strip() and not re.match(r"#( |$)|;;", line)]
    rows = [re.findall(r"[^ \t]+", line) for line in lines]
    if not rows or (len(rows) == 1 and not delimiter_of(lines[0])):
        return "automaton" if rows and _are_arcs(rows) else "tokens"
    if _are_arcs(rows):
        return "automaton"
    if all(len(row) <= 2 and row[-1].isdecimal() for row in rows) and len(max(rows, key=len)) == 2:
        return "symbols" if rows[0][0] in ("<eps>", "<epsilon>") else "tokens"
    if 2 * sum(delimiter_of(line) is not None for line in lines[:50]) >= len(lines[:50]):
        return "scores"
    has_id_first = all(row[0].isdecimal() for row in rows)
    return (
        "tokens"
        if has_id_first or 2 * sum(len(row) > 1 for row in rows) <= len(rows)
        else "lexicon"
    )


def _are_arcs(rows: list[list[str]]) -> bool:
    arcs = [row for row in rows if len(row) > 2]
    return (
        bool(arcs)
        and all(len(row) <= 5 and row[0].isdecimal() for row in rows)
        and all(row[1].isdecimal() for row in arcs)
    )
