"""Chooses a subcommand, and turns its outcome into an exit status."""

import argparse
import io
import os
import signal
import sys
import warnings
from collections.abc import Sequence

from .. import PathsumWarning, __version__
from . import _align, _compile, _convert, _decode, _draw, _info
from ._console import FAULTS, Console, UsageError

_COMMANDS = {
    "compile": _compile,
    "decode": _decode,
    "align": _align,
    "info": _info,
    "convert": _convert,
    "draw": _draw,
}
"""Each module has a docstring for its help, `add_flags(parser)` and `run(flags, console)`."""


def _parse(arguments: Sequence[str]) -> tuple[argparse.ArgumentParser, argparse.Namespace]:
    """The subcommand's parser, and its flags."""
    # An abbreviation would stop working when a later release added a flag that starts alike.
    parser = argparse.ArgumentParser(
        "pathsum",
        description="Decodes and aligns CTC models' scores, and handles their files.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"pathsum {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, module in _COMMANDS.items():
        summary = module.__doc__
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        module.add_flags(command)
        command.add_argument("-q", "--quiet", action="store_true", help="no progress or notes")
    flags, unknown = parser.parse_known_args(arguments)
    command = commands.choices[flags.command]
    if unknown:  # such as files that follow a flag that follows files
        flags = command.parse_intermixed_args(
            arguments[1:], argparse.Namespace(command=flags.command)
        )
    return command, flags


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs the command. It returns 1 if anything failed, and exits with 2 on wrong flags."""
    parser, flags = _parse(sys.argv[1:] if arguments is None else arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    console = Console(flags.quiet)
    if flags.quiet or not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    with warnings.catch_warnings():
        warnings.simplefilter("always", PathsumWarning)
        warnings.showwarning = lambda message, *_, **__: console.warn(message)
        try:
            _COMMANDS[flags.command].run(flags, console)
            sys.stdout.flush()
        except UsageError as error:
            parser.error(str(error))
        except BrokenPipeError:
            # Or else Python would fail again, flushing the rest as it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 128 + signal.SIGPIPE
        except KeyboardInterrupt:
            console.fail("interrupted")
            return 128 + signal.SIGINT
        except FAULTS as error:
            console.fail(error)
    return int(console.failures > 0)
