"""Draw an automaton, or a small language model, as SVG or Graphviz's DOT."""

from argparse import ArgumentParser, Namespace

from ._as_automaton import as_automaton
from ._console import Console
from ._file_kinds import add_kind_flag, kind_of_file
from ._flags import add_automaton_flags, add_memory_limit, positive_integer


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("input", metavar="INPUT")
    parser.add_argument("output", metavar="OUTPUT", help="a .svg, .dot or .gv file")
    parser.add_argument(
        "--max-arcs",
        type=positive_integer,
        default=1000,
        metavar="N",
        help="refuse a larger automaton (default: 1000)",
    )
    add_kind_flag(parser)
    add_memory_limit(parser)
    add_automaton_flags(parser)


def run(flags: Namespace, console: Console) -> None:
    fsa = as_automaton(flags.input, kind_of_file(flags.input, flags), flags)
    fsa.draw(flags.output, max_arcs=flags.max_arcs, memory_limit=flags.memory_limit)
