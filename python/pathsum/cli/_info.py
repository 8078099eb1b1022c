"""Check files, and say what each one holds."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

import numpy as np

from .. import EPSILON, FINAL, Decoder, Fsa, Lexicon, NgramLm, Symbols, Tokens
from ._audio import sound_in
from ._console import Console, some_of
from ._file_kinds import add_kind_flag, kind_of_file
from ._flags import (
    add_automaton_flags,
    add_memory_limit,
    add_token_flags,
    read_automaton,
    read_tokens,
)
from ._score_kinds import KINDS
from ._text import opened
from ._utterances import UtteranceReader

Facts = Iterator[tuple[str, object]]


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument(
        "files",
        nargs="+",
        metavar="FILE",
        help="a decoder, automaton, language model, token list, symbol table, lexicon (with "
        "--tokens), scores or audio",
    )
    add_kind_flag(parser)
    add_memory_limit(parser)
    add_automaton_flags(parser)
    add_token_flags(parser)


def run(flags: Namespace, console: Console) -> None:
    for path in flags.files:
        with console.going_on_after_faults(path):
            kind = kind_of_file(path, flags)
            facts = [_line(*fact) for fact in _facts(path, kind, flags, console)]
            console.clear_progress()
            print(f"{path}: {kind}", *facts, sep="\n")


def _line(name: str, value: object) -> str:
    return f"  {name}: {value:,}" if isinstance(value, int) else f"  {name}: {value}"


def _facts(path: str, kind: str, flags: Namespace, console: Console) -> Facts:
    if kind == "decoder":
        return _of_decoder(Decoder.load(path, memory_limit=flags.memory_limit))
    if kind == "automaton":
        return _of_automaton(read_automaton(path, flags))
    if kind == "lm":
        return _of_lm(NgramLm.read(path, memory_limit=flags.memory_limit))
    if kind == "tokens":
        return _of_tokens(read_tokens(path, flags))
    if kind == "symbols":
        return _of_symbols(Symbols.read(path, memory_limit=flags.memory_limit))
    if kind == "audio":
        return _of_audio(path)
    tokens = None if flags.tokens is None else read_tokens(flags.tokens, flags)
    if kind == "scores":
        return _of_scores(path, tokens, console)
    if tokens is None:
        raise ValueError(
            "this looks like a lexicon, which needs --tokens; if it is not, give --kind"
        )
    return _of_lexicon(Lexicon.read(path, tokens, memory_limit=flags.memory_limit))


def _of_decoder(decoder: Decoder) -> Facts:
    if decoder.tokens is not None:
        yield from _of_tokens(decoder.tokens)
    if decoder.lexicon is not None:
        yield from _of_lexicon(decoder.lexicon)
    if decoder.lm is not None:
        yield from _of_lm(decoder.lm)
        yield "lm-unit", decoder.lm_unit
    if decoder.graph is not None:
        yield from _of_automaton(decoder.graph)
        yield "topology", decoder.topology or "in the graph"
    yield from ((name.replace("_", "-"), value) for name, value in decoder.options.items())


def _of_automaton(fsa: Fsa) -> Facts:
    yield "form", "transducer" if fsa.is_transducer else "acceptor"
    if fsa.is_batch:
        yield "automata", len(fsa)
    yield "states", fsa.num_states
    yield "arcs", fsa.num_arcs
    yield "final arcs", int(np.count_nonzero(fsa.labels == FINAL))
    sides = [("input", fsa.labels, fsa.input_symbols), ("output", fsa.outputs, fsa.output_symbols)]
    for side, labels, symbols in sides[: 1 + fsa.is_transducer]:
        ordinary = labels[labels >= 0]
        yield f"{side} labels", f"{ordinary.min()} to {ordinary.max()}" if len(ordinary) else "none"
        yield f"{side} epsilons", int(np.count_nonzero(labels == EPSILON))
        yield f"{side} symbols", len(symbols) if symbols else "none"


def _of_lm(lm: NgramLm) -> Facts:
    yield "order", lm.order
    yield from ((f"{length}-grams", count) for length, count in enumerate(lm.counts, 1))
    yield "markers", " ".join(word for word in ("<s>", "</s>", "<unk>") if word in lm) or "none"


def _of_tokens(tokens: Tokens) -> Facts:
    yield "tokens", len(tokens)
    yield "blank", f"{tokens[tokens.blank]!r}, in column {tokens.blank}"
    yield "separator", "none" if tokens.separator is None else repr(tokens.separator)


def _of_symbols(symbols: Symbols) -> Facts:
    yield "symbols", len(symbols)
    yield "first", some_of(list(symbols))


def _of_lexicon(lexicon: Lexicon) -> Facts:
    yield "words", len(lexicon)
    yield "pronunciations", lexicon._lexicon.num_pronunciations


def _of_audio(path: str) -> Facts:
    with opened(path) as file, sound_in(file, path) as sound:
        yield "format", sound.format
        yield "channels", sound.channels
        yield "samples a second", sound.samplerate
        yield "seconds", f"{sound.frames / sound.samplerate:.3f}"


def _of_scores(path: str, tokens: Tokens | None, console: Console) -> Facts:
    reader = UtteranceReader(console, tokens=tokens, says_kinds=False)
    found = [
        (each.id, len(each.log_probs), each.log_probs.shape[1]) for each in reader.read([path])
    ]
    ids = [id for id, _, _ in found]
    widths = sorted({classes for _, frames, classes in found if frames})
    yield "utterances", f"{len(ids):,} ({some_of(ids)})" if ids else 0
    yield "frames", sum(frames for _, frames, _ in found)
    yield "classes", ", ".join(map(str, widths)) or "none"
    yield "values", ", ".join(KINDS[kind] for kind in reader.kinds_found) or "none"
