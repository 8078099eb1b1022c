"""Operations that rearrange and combine automata."""

from collections.abc import Mapping
from typing import Literal

from . import _core
from ._arguments import choice, integer
from ._errors import LimitError
from ._fsa import Fsa, checked
from ._operation import apply

Side = Literal["input", "output"]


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


def top_sort(
    a: Fsa, *, arc_maps: bool = False, memory_limit: float | None = None, threads: int | None = None
) -> Fsa:
    """Connects, and numbers the states so that no arc leads to a lower one.

    Unless they are in such an order already, states go by the most arcs on a path to them, and
    then by their old numbers.

    Raises ValueError if a complete path can go round a cycle other than a self-loop.
    """
    return apply(_core.top_sort, [a], arc_maps=arc_maps, memory_limit=memory_limit, threads=threads)


def arc_sort(
    a: Fsa,
    by: Side = "input",
    *,
    arc_maps: bool = False,
    memory_limit: float | None = None,
    threads: int | None = None,
) -> Fsa:
    """Sorts each state's arcs by one side's label, and then by destination. Ties keep their order.

    `EPSILON` comes first, as OpenFst and Kaldi expect, and `FINAL` last.
    """
    side = choice("arc_sort", "by", by, "input", "output")
    return apply(
        _core.arc_sort, [a], side, arc_maps=arc_maps, memory_limit=memory_limit, threads=threads
    )


def invert(
    a: Fsa, *, arc_maps: bool = False, memory_limit: float | None = None, threads: int | None = None
) -> Fsa:
    """Swaps labels and outputs, and their symbols."""
    return apply(_core.invert, [a], arc_maps=arc_maps, memory_limit=memory_limit, threads=threads)


def project(
    a: Fsa,
    side: Side = "input",
    *,
    arc_maps: bool = False,
    memory_limit: float | None = None,
    threads: int | None = None,
) -> Fsa:
    """The acceptor of one side's labels."""
    choice("project", "side", side, "input", "output")
    return apply(
        _core.project, [a], side, arc_maps=arc_maps, memory_limit=memory_limit, threads=threads
    )


def reverse(
    a: Fsa, *, arc_maps: bool = False, memory_limit: float | None = None, threads: int | None = None
) -> Fsa:
    """Each path, backwards."""
    return apply(_core.reverse, [a], arc_maps=arc_maps, memory_limit=memory_limit, threads=threads)


def union(
    a: Fsa,
    b: Fsa,
    *,
    arc_maps: bool = False,
    memory_limit: float | None = None,
    threads: int | None = None,
) -> Fsa:
    """The paths of `a`, and those of `b`."""
    return apply(_core.union, [a, b], arc_maps=arc_maps, memory_limit=memory_limit, threads=threads)


def concat(
    a: Fsa,
    b: Fsa,
    *,
    arc_maps: bool = False,
    memory_limit: float | None = None,
    threads: int | None = None,
) -> Fsa:
    """Each path of `a`, followed by each path of `b`."""
    return apply(
        _core.concat, [a, b], arc_maps=arc_maps, memory_limit=memory_limit, threads=threads
    )


def closure(
    a: Fsa,
    *,
    plus: bool = False,
    arc_maps: bool = False,
    memory_limit: float | None = None,
    threads: int | None = None,
) -> Fsa:
    """Any number of paths of `a`, one after another; with `plus`, at least one."""
    return apply(
        _core.closure,
        [a],
        bool(plus),
        arc_maps=arc_maps,
        memory_limit=memory_limit,
        threads=threads,
    )


def replace(
    a: Fsa,
    parts: Mapping[int, Fsa],
    *,
    arc_maps: bool = False,
    memory_limit: float | None = None,
    threads: int | None = None,
) -> Fsa:
    """Puts the paths of `parts[label]` in the place of each arc that outputs `label`.

    The arc's score stays, and both of its labels go. Parts may use other parts, but none may come
    to use itself. The second arc map counts the parts' arcs end to end, in the mapping's order.
    """
    if not isinstance(parts, Mapping):
        raise TypeError(f"replace: parts is a {type(parts).__name__}, but must map labels to Fsas")
    labels = [integer("replace: a part's label", label) for label in parts]
    for label, part in zip(labels, parts.values(), strict=True):
        if not 0 <= label < 2**31:
            raise ValueError(f"replace: a part has label {label}, but labels are 0 to 2**31 - 1")
        if checked("replace", f"the part for label {label}", part).is_batch:
            raise ValueError(f"replace: the part for label {label} is a batch; give one automaton")
    try:
        batch = Fsa.batch(parts.values(), memory_limit=memory_limit, threads=threads)
    except (ValueError, LimitError) as error:
        cause = str(error).removeprefix("Fsa.batch: ")
        raise type(error)(f"replace: in joining the parts, {cause}") from None
    return apply(
        _core.replace,
        [a, batch],
        labels,
        arc_maps=arc_maps,
        memory_limit=memory_limit,
        threads=threads,
    )
