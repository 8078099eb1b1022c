"""Write an automaton, language model, token list or symbol table in another format."""

import tempfile
from argparse import ArgumentParser, Namespace
from pathlib import Path

from .. import NgramLm, Symbols, Tokens
from ._as_automaton import as_automaton
from ._console import Console, UsageError, some_of
from ._file_kinds import add_kind_flag, kind_of_file
from ._flags import (
    LABELS,
    add_automaton_flags,
    add_memory_limit,
    add_token_flags,
    read_tokens,
    refuse_flags,
)
from ._output_file import content_suffix, text_output

_AUTOMATON_SUFFIXES = (".fsa", ".fst", ".att")
_WRITING_FLAGS = ("format", "write_labels", "arc_type", "symbolic")
_READING_FLAGS = ("labels", "acceptor", "input_symbols", "output_symbols")


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("input", metavar="INPUT")
    parser.add_argument("output", metavar="OUTPUT", help="gzipped if its name ends in .gz")
    add_kind_flag(parser)
    add_memory_limit(parser)
    add_automaton_flags(parser)
    group = parser.add_argument_group("writing an automaton")
    group.add_argument(
        "--format",
        choices=("fsa", "vector", "const", "text"),
        help="pathsum's own, or one of OpenFst's (default: fsa for .fsa, vector for .fst, and text "
        "for .txt or .att)",
    )
    group.add_argument("--write-labels", choices=LABELS, help="default: as --labels, or symbols")
    group.add_argument("--arc-type", choices=("standard", "log"), help="default: standard")
    group.add_argument("--symbolic", action="store_true", help="text has symbols, not ids")
    add_token_flags(parser, with_list=False)


def run(flags: Namespace, console: Console) -> None:
    kind = kind_of_file(flags.input, flags)
    if kind != "tokens":
        refuse_flags(flags, ("blank", "separator"), f"is for tokens, but {flags.input} is not")
    wants_automaton = flags.format or content_suffix(flags.output) in _AUTOMATON_SUFFIXES
    if kind == "automaton" or wants_automaton:
        as_automaton(flags.input, kind, flags).write(
            flags.output,
            labels=flags.write_labels or flags.labels or "symbols",
            format=flags.format,
            arc_type=flags.arc_type or "standard",
            acceptor=flags.acceptor,
            symbolic=flags.symbolic,
        )
        return
    refuse_flags(flags, (*_READING_FLAGS, *_WRITING_FLAGS), "is for automata")
    if kind == "lm":
        lm = NgramLm.read(flags.input, memory_limit=flags.memory_limit)
        lm.write(flags.output, memory_limit=flags.memory_limit)
    elif kind == "symbols":
        Symbols.read(flags.input, memory_limit=flags.memory_limit).write(flags.output)
    elif kind == "tokens":
        _write_tokens(read_tokens(flags.input, flags), flags.output, console)
    else:
        raise UsageError(
            f"{flags.input} seems to be of the kind {kind}, which has no other format; if it is "
            "not, give --kind"
        )


def _write_tokens(tokens: Tokens, path: str, console: Console) -> None:
    """As tokens.txt, which C++ reads too. Reading it back shows what that form cannot hold."""
    text = "".join(f"{symbol or '<blank>'} {id}\n" for id, symbol in enumerate(tokens))
    with tempfile.TemporaryDirectory() as folder:
        trial = Path(folder, "tokens.txt")
        trial.write_bytes(text.encode())
        try:
            read = Tokens.read(trial, blank=tokens.blank, separator=tokens.separator or "")
        except ValueError:
            read = None
    if read is None or read.symbols != [symbol or "<blank>" for symbol in tokens]:
        odd = [symbol for symbol in tokens if len(symbol.split()) != 1 and symbol not in ("", " ")]
        raise ValueError(
            f"tokens.txt cannot hold these tokens{f', such as {some_of(odd)}' if odd else ''}; "
            "`pathsum compile` keeps any"
        )
    if read != tokens and "" not in tokens:
        console.warn(
            "tokens.txt has no place for the pieces' scores, or for which tokens are special; "
            "`pathsum compile` keeps them"
        )
    with text_output(path) as file:
        file.write(text)
    console.note(f"Wrote {len(tokens):,} tokens; the blank is in column {tokens.blank}.")
