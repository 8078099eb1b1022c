"""Save a decoder, which opens at once, or write a static decoding graph."""

from argparse import ArgumentParser, Namespace

from .. import build_hlg, build_lg
from ._console import Console, UsageError
from ._decoder_flags import SEARCH_OPTIONS, add_decoder_flags, given_decoder, word_parts
from ._flags import LABELS, refuse_flags
from ._output_file import refuse_overwriting


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("-o", "--output", required=True, metavar="FILE", help="where to write it")
    add_decoder_flags(parser, "a Hugging Face model's name or folder, for its tokens")
    static = parser.add_argument_group("a static graph")
    static.add_argument(
        "--static", choices=("hlg", "lg"), help="write this graph, to a .fsa, .fst or .txt file"
    )
    static.add_argument(
        "--write-labels",
        choices=LABELS,
        help="how OpenFst's formats hold its labels (default: shifted for hlg, symbols for lg)",
    )


def run(flags: Namespace, console: Console) -> None:
    sources = flags.tokens, flags.model, flags.lexicon, flags.lm, flags.graph, flags.words
    refuse_overwriting(flags.output, sources)
    if flags.static is None:
        refuse_flags(flags, ("write_labels",), "needs --static")
        given_decoder(flags).save(flags.output)
    else:
        _write_static_graph(flags)
    console.note(f"Wrote {flags.output}.")


def _write_static_graph(flags: Namespace) -> None:
    others = "decoder", "lm_unit", "graph", "labels", "words", "topology", *SEARCH_OPTIONS
    refuse_flags(flags, others, "has no place in a --static graph")
    tokens, lexicon, lm = word_parts(flags)
    if tokens is None or lm is None:
        raise UsageError("--static needs --lm, and --tokens or --model")
    build, labels = (build_hlg, "shifted") if flags.static == "hlg" else (build_lg, "symbols")
    graph = build(tokens if lexicon is None else lexicon, lm, memory_limit=flags.memory_limit)
    graph.write(flags.output, labels=flags.write_labels or labels)
