"""Operations that rearrange and combine automata."""

from . import _core
from ._fsa import Fsa
from ._operation import apply

__all__ = ["compose", "connect", "intersect"]


def compose(
    a: Fsa,
    b: Fsa,
    *,
    arc_maps: bool = False,
    memory_limit: float | None = None,
    threads: int | None = None,
) -> Fsa:
    """Feeds the outputs of `a` to `b`.

    The result is connected, and has exactly one path for each pair of paths that agree, so totals
    are right in either semiring. It is an acceptor if both operands are. Neither need be sorted.
    """
    return apply(
        _core.compose, [a, b], arc_maps=arc_maps, memory_limit=memory_limit, threads=threads
    )


def intersect(
    a: Fsa,
    b: Fsa,
    *,
    arc_maps: bool = False,
    memory_limit: float | None = None,
    threads: int | None = None,
) -> Fsa:
    """What two acceptors both accept, with the scores added. For transducers, see `compose`."""
    return apply(
        _core.intersect, [a, b], arc_maps=arc_maps, memory_limit=memory_limit, threads=threads
    )


def connect(
    a: Fsa, *, arc_maps: bool = False, memory_limit: float | None = None, threads: int | None = None
) -> Fsa:
    """Keeps the states and arcs that lie on a complete path, in their order."""
    return apply(_core.connect, [a], arc_maps=arc_maps, memory_limit=memory_limit, threads=threads)
