"""Automata made from label sequences, and the CTC topologies."""

from . import _core
from ._arguments import host_resources, integer
from ._fsa import Fsa

__all__ = ["ctc_topology"]


def ctc_topology(
    num_classes: int, *, blank: int = 0, compact: bool = False, memory_limit: float | None = None
) -> Fsa:
    """The transducer that reads any columns, merges repeats and drops blanks.

    Args:
        num_classes: The number of columns, with the blank. A token's id is its column.
        blank: The blank's column. A negative one counts from the end.
        compact: About 3 arcs for each class, in place of one for each pair of classes. A repeated
            token then needs no blank: n frames of one token give any number of it from 1 to n.
        memory_limit: The most bytes to use. The default is 4 GiB.
    """
    sizes = integer("num_classes", num_classes), integer("blank", blank)
    return Fsa._of(_core.ctc_topology(*sizes, bool(compact), host_resources(memory_limit)))
