"""A decoder from the flags: a saved one, or its parts."""

from argparse import ArgumentParser, Namespace
from typing import Any

from .. import Decoder, Fsa, Lexicon, NgramLm, Tokens
from ._console import UsageError
from ._file_kinds import holds_its_own_labels
from ._flags import (
    LABELS,
    add_memory_limit,
    add_token_flags,
    flag_name,
    given_tokens,
    positive_integer,
    refuse_flags,
)

_PARTS = (
    "tokens",
    "blank",
    "separator",
    "lexicon",
    "lm",
    "lm_unit",
    "graph",
    "labels",
    "words",
    "topology",
)
_WEIGHTS = {
    "lm_weight": "the weight of the language model's or graph's scores",
    "word_score": "added for each word",
    "unknown_score": "added for each word that the lexicon or model lacks; "
    "--unknown-score=-inf allows none",
    "unknown_letter_score": "added for each letter of such a word",
    "beam": "drop a path that is this far behind the best at its frame",
    "lattice_beam": "list only hypotheses within this of the best",
}
SEARCH_OPTIONS = (*_WEIGHTS, "max_active", "semiring")


def add_decoder_flags(parser: ArgumentParser, model_help: str) -> None:
    add_token_flags(parser)
    parts = parser.add_argument_group("the decoder")
    parts.add_argument(
        "--decoder", metavar="FILE", help="one from `pathsum compile`, in place of its parts"
    )
    parts.add_argument("--model", metavar="NAME", help=model_help)
    parts.add_argument("--lexicon", metavar="FILE", help="words, and the tokens of each")
    parts.add_argument("--lm", metavar="FILE", help="an ARPA language model")
    parts.add_argument(
        "--lm-unit", choices=("words", "tokens"), help="what it models (default: detected)"
    )
    parts.add_argument(
        "--graph", metavar="FILE", help="a ready-made graph: pathsum's, OpenFst's, or k2's HLG.pt"
    )
    parts.add_argument(
        "--labels",
        choices=LABELS,
        help="what its input labels mean: shifted for Kaldi's TLG, columns for k2's HLG, and "
        "symbols for an LG",
    )
    parts.add_argument("--words", metavar="FILE", help="a table of its outputs, such as words.txt")
    parts.add_argument("--topology", choices=("ctc",), help="add blanks and repeats, to an LG")

    search = parser.add_argument_group(
        "the search", "What is left out keeps its saved value, or else has the library's default."
    )
    for option, meaning in _WEIGHTS.items():
        search.add_argument(flag_name(option), type=float, metavar="X", help=meaning)
    search.add_argument(
        "--max-active", type=positive_integer, metavar="N", help="the most paths to keep at a frame"
    )
    search.add_argument(
        "--semiring",
        choices=("tropical", "log"),
        help="rank by the best alignment, or by the sum over all alignments",
    )
    add_memory_limit(parser)


def word_parts(flags: Namespace) -> tuple[Tokens | None, Lexicon | None, NgramLm | None]:
    tokens, lexicon, lm = given_tokens(flags), None, None
    if flags.lexicon is not None:
        if tokens is None:
            raise UsageError("--lexicon needs --tokens or --model")
        lexicon = Lexicon.read(flags.lexicon, tokens, memory_limit=flags.memory_limit)
    if flags.lm is not None:
        lm = NgramLm.read(flags.lm, memory_limit=flags.memory_limit)
    return tokens, lexicon, lm


def _graph(flags: Namespace) -> Fsa | None:
    if flags.graph is None:
        refuse_flags(flags, ("labels", "words", "topology"), "needs --graph")
        return None
    refuse_flags(flags, ("lexicon", "lm"), "cannot be given with --graph")
    graph = Fsa.read(
        flags.graph,
        labels=flags.labels,
        output_symbols=flags.words,
        memory_limit=flags.memory_limit,
    )
    # A wrong guess would decode to nonsense, with no error.
    if not (flags.labels or flags.topology or holds_its_own_labels(flags.graph)):
        raise UsageError(
            f"{flags.graph} does not say what its labels mean; give --labels shifted for Kaldi's "
            "or WeNet's TLG, --labels columns if label 0 is the blank, or --topology ctc for an LG"
        )
    return graph


def given_decoder(flags: Namespace) -> Decoder:
    options: dict[str, Any] = {
        option: value
        for option in (*SEARCH_OPTIONS, "memory_limit")
        if (value := getattr(flags, option)) is not None
    }
    if flags.decoder is not None:
        refuse_flags(flags, _PARTS, "cannot be given with --decoder, which has its own parts")
        return Decoder.load(flags.decoder, **options)
    if flags.tokens is None and flags.model is None:
        if flags.graph is None:
            raise UsageError("give --decoder, --tokens, --model or --graph")
        refuse_flags(flags, ("blank", "separator"), "needs --tokens or --model")
    if flags.lm is None:
        refuse_flags(flags, ("lm_unit",), "needs --lm")
    graph = _graph(flags)
    tokens, lexicon, lm = word_parts(flags)
    return Decoder(
        tokens,
        lexicon=lexicon,
        lm=lm,
        lm_unit=flags.lm_unit or "auto",
        graph=graph,
        topology=flags.topology,
        **options,
    )
