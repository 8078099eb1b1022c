"""Making an automaton deterministic, and making it small."""

from . import _core
from ._arguments import choice
from ._fsa import Fsa
from ._operation import apply


def determinize(
    a: Fsa,
    semiring: str = "tropical",
    *,
    arc_maps: bool = False,
    memory_limit: float | None = None,
    threads: int | None = None,
) -> Fsa:
    """An equivalent automaton in which no state has two arcs with one label.

    Input epsilons are followed. The only ones left are chains that spell out outputs which do not
    fit on one arc.

    Args:
        a: An acceptor, or a transducer with at most one output for each input.
        semiring: "tropical" gives an input the score of its best path, and "log" that of them all.
        arc_maps: Whether to record the arcs, epsilons aside, that were merged into each arc.

    Raises:
        ValueError: An input has two outputs.
        LimitError: Paths with one input drift apart for ever, in score or in output, or the result
            outgrows `memory_limit`.
    """
    return apply(
        _core.determinize,
        [a],
        choice("determinize", "semiring", semiring, "tropical", "log"),
        arc_maps=arc_maps,
        memory_limit=memory_limit,
        threads=threads,
        scores="merged",
    )


def minimize(
    a: Fsa,
    semiring: str = "tropical",
    *,
    arc_maps: bool = False,
    memory_limit: float | None = None,
    threads: int | None = None,
) -> Fsa:
    """Merges the states whose futures differ only by a constant score and a leading output.

    Scores and outputs move along their paths as merging needs. Epsilon counts as a label. A
    nondeterministic automaton gives an equivalent one that is no larger, but may not be the
    smallest: `determinize` it first for that.

    Args:
        a: An acceptor or transducer.
        semiring: "tropical" or "log": how to combine arcs that end up with the same ends and
            labels, which happens only in a nondeterministic automaton.
        arc_maps: Whether to record the arcs that were merged into each arc.
    """
    return apply(
        _core.minimize,
        [a],
        choice("minimize", "semiring", semiring, "tropical", "log"),
        arc_maps=arc_maps,
        memory_limit=memory_limit,
        threads=threads,
        scores="merged",
    )
