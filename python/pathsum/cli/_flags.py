"""Flags that several subcommands share, each beside the code that acts on it."""

import argparse
import contextlib
import math
import re
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from pathlib import Path

from .. import Fsa, Tokens
from ._acoustic_model import model_folder
from ._console import UsageError

LABELS = ("symbols", "columns", "shifted")


def flag_name(option: str) -> str:
    return "--" + option.replace("_", "-")


def refuse_flags(flags: Namespace, options: Iterable[str], reason: str) -> None:
    """So that no flag is ignored in silence."""
    for option in options:
        if (value := getattr(flags, option)) is not None and value is not False:
            raise UsageError(f"{flag_name(option)} {reason}")


def positive_integer(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1")
    return int(text)


def positive_number(text: str) -> float:
    if not re.fullmatch(r"(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", text) or not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number above 0")
    return float(text)


def probability(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 <= float(text) <= 1:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a number from 0 to 1")


def _byte_count(text: str) -> float:
    found = re.fullmatch(r"(.*?) ?([kmgt]?)(i?b)?", text.lower(), re.DOTALL)
    assert found
    try:
        return positive_number(found[1]) * (1 << 10 * " kmgt".index(found[2] or " "))
    except argparse.ArgumentTypeError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a size, such as 256M or 2G") from None


def add_memory_limit(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--memory-limit",
        type=_byte_count,
        metavar="SIZE",
        help="working memory for each step, such as 256M (default: 4G)",
    )


def add_token_flags(parser: ArgumentParser, *, with_list: bool = True) -> None:
    group = parser.add_argument_group("tokens")
    if with_list:
        group.add_argument(
            "--tokens",
            metavar="PATH",
            help="what the columns stand for: a list, or a model's folder",
        )
    group.add_argument(
        "--blank",
        type=int,
        metavar="INDEX",
        help="the blank's column; -1 is the last (default: found by its name)",
    )
    group.add_argument(
        "--separator", metavar="SYMBOL", help="the token between words (default: found by its name)"
    )


def read_tokens(path: str | Path, flags: Namespace) -> Tokens:
    return Tokens.read(path, blank=flags.blank, separator=flags.separator)


def given_tokens(flags: Namespace) -> Tokens | None:
    """Those of --tokens, or else of --model."""
    if flags.tokens is not None:
        return read_tokens(flags.tokens, flags)
    return None if flags.model is None else read_tokens(model_folder(flags.model), flags)


def add_automaton_flags(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("reading an automaton")
    group.add_argument(
        "--labels",
        choices=LABELS,
        help="what the input labels mean. symbols: 0 is epsilon (the default, but for k2's HLG); "
        "columns: 0 is a column; shifted: 0 is epsilon, and n is column n - 1",
    )
    group.add_argument("--acceptor", action="store_true", help="its text has one label an arc")
    group.add_argument("--input-symbols", metavar="FILE", help="a table of the labels' names")
    group.add_argument("--output-symbols", metavar="FILE", help="a table of the outputs' names")


def read_automaton(path: str, flags: Namespace) -> Fsa:
    return Fsa.read(
        path,
        labels=flags.labels,
        acceptor=flags.acceptor,
        input_symbols=flags.input_symbols,
        output_symbols=flags.output_symbols,
        memory_limit=flags.memory_limit,
    )
