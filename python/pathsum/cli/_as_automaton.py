"""Files that can be seen as an automaton."""

from argparse import Namespace

from .. import Decoder, Fsa, NgramLm
from ._flags import read_automaton


def as_automaton(path: str, kind: str, flags: Namespace) -> Fsa:
    """A language model is an acceptor with epsilon back-off, and a decoder is its graph."""
    if kind == "lm":
        lm = NgramLm.read(path, memory_limit=flags.memory_limit)
        return lm.to_fsa(flags.input_symbols, memory_limit=flags.memory_limit)
    if kind == "decoder":
        graph = Decoder.load(path, memory_limit=flags.memory_limit).graph
        if graph is None:
            raise ValueError(
                f"{path}: this decoder has no graph; `pathsum compile --static` makes one"
            )
        return graph
    return read_automaton(path, flags)  # which says what any other file is
