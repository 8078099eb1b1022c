"""Operations that rearrange and combine automata."""

from . import _core
from ._fsa import Fsa
from ._operation import apply

__all__ = ["connect"]


def connect(
    a: Fsa, *, arc_maps: bool = False, memory_limit: float | None = None, threads: int | None = None
) -> Fsa:
    """Keeps the states and arcs that lie on a complete path, in their order."""
    return apply(_core.connect, [a], arc_maps=arc_maps, memory_limit=memory_limit, threads=threads)
