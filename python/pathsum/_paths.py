"""Summing, ranking and reweighting the complete paths of automata."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, SupportsFloat

from . import _core
from ._arguments import choice, host_resources, integer
from ._devices import resources_on
from ._fsa import Fsa, checked
from ._operation import apply


def total_score(
    a: Fsa, semiring: str = "log", *, memory_limit: float | None = None, threads: int | None = None
) -> Any:
    """The sum over all complete paths, which is -inf if there are none.

    Args:
        a: Any automaton or batch, with cycles or without.
        semiring: "log" for the log of the paths' total probability, or "tropical" for the best
            path's score.

    Returns:
        A float, or a float64 array for a batch. If the scores are a PyTorch tensor (see
        `Fsa.with_scores`), a differentiable tensor on its device: float64 for float64 scores, and
        otherwise float32.

    Raises:
        ValueError: The sum diverges. The message names a state.
    """
    checked("total_score", "a", a)
    choice("total_score", "semiring", semiring, "log", "tropical")
    resources = resources_on(a._fsa.gpu, memory_limit, threads)
    if a._tensor is not None:
        from .torch import _total_score

        return _total_score.total_score(a._fsa, a._tensor, semiring, resources)
    totals = _core.total_score(a._fsa, semiring, None, None, resources)
    return totals if a.is_batch else float(totals[0])


def prune(
    a: Fsa,
    beam: float,
    *,
    arc_maps: bool = False,
    memory_limit: float | None = None,
    threads: int | None = None,
) -> Fsa:
    """Keeps the arcs that lie on a complete path within `beam` of the best, in their order.

    The best path stays even with a beam of 0.
    """
    width = beam.tolist() if hasattr(beam, "tolist") else beam
    if not isinstance(width, SupportsFloat):
        raise TypeError(f"prune: beam is {beam!r:.40}, but must be a number")
    return apply(
        _core.prune,
        [a],
        float(width),
        arc_maps=arc_maps,
        memory_limit=memory_limit,
        threads=threads,
    )


def shortest_paths(
    a: Fsa,
    n: int = 1,
    *,
    arc_maps: bool = False,
    memory_limit: float | None = None,
    threads: int | None = None,
) -> Fsa:
    """An automaton of the `n` best paths, or of all if there are fewer.

    Each is a chain of its own, and the start's arcs lead into them, best first. Of paths that tie,
    the one with fewer arcs comes first, and then the one that takes the earlier arc where they
    part. Two paths may have the same labels: `determinize` first for distinct ones.
    """
    return apply(
        _core.shortest_paths,
        [a],
        integer("n", n),
        arc_maps=arc_maps,
        memory_limit=memory_limit,
        threads=threads,
    )


@dataclass(frozen=True)
class ScoredPath:
    """One complete path, without its epsilons or `FINAL`."""

    __module__ = "pathsum"

    labels: tuple[int, ...]
    """What it reads."""
    outputs: tuple[int, ...]
    """An acceptor's are its labels."""
    score: float
    """The sum of its arcs' scores."""
    input_symbols: tuple[str, ...] | None = None
    """The labels' names, if the automaton has a table. A label that it lacks is given in digits."""
    output_symbols: tuple[str, ...] | None = None
    """The same, for the outputs."""


def _namer(table: _core.Symbols) -> Callable[[list[int]], tuple[str, ...] | None]:
    """Paths share one string for each label, which bounds their memory."""

    @functools.cache
    def name_of(label: int) -> str:
        name = table.symbol(label)
        return str(label) if name is None else name

    return lambda labels: tuple(map(name_of, labels)) if len(table) else None


def list_paths(
    a: Fsa, n: int | None = None, *, memory_limit: float | None = None, threads: int | None = None
) -> list[Any]:
    """The complete paths, or the `n` best, in the order of `shortest_paths`.

    Returns:
        A list of `ScoredPath` or, for a batch, such a list for each automaton.

    Raises:
        ValueError: There is no `n`, and a cycle makes the paths endless.
        LimitError: There is no `n`, and an automaton has more than 100,000 paths.
    """
    fsa = checked("list_paths", "a", a)._current()
    count = None if n is None else integer("n", n)
    ins, outs = _namer(fsa.input_symbols), _namer(fsa.output_symbols)
    lists = [
        [
            ScoredPath(tuple(labels), tuple(outputs), score, ins(labels), outs(outputs))
            for labels, outputs, score in paths
        ]
        for paths in _core.list_paths(fsa, count, host_resources(memory_limit, threads))
    ]
    return lists if a.is_batch else lists[0]


def push(
    a: Fsa,
    semiring: str = "tropical",
    *,
    arc_maps: bool = False,
    memory_limit: float | None = None,
    threads: int | None = None,
) -> Fsa:
    """Moves scores towards the start. Each path keeps its score, its labels and its outputs.

    What lies on no complete path is dropped. A start that lies on a cycle is split in two, unless
    the total is 0.

    Args:
        a: An automaton whose total score does not diverge.
        semiring: The start's arcs will sum to the total, and each other state's to 0: by their best
            for "tropical", and as probabilities for "log".
        arc_maps: Whether to record the arc that each arc was.
    """
    return apply(
        _core.push,
        [a],
        choice("push", "semiring", semiring, "tropical", "log"),
        arc_maps=arc_maps,
        memory_limit=memory_limit,
        threads=threads,
        scores="shifted",
    )


def remove_epsilon(
    a: Fsa,
    semiring: str = "tropical",
    *,
    arc_maps: bool = False,
    memory_limit: float | None = None,
    threads: int | None = None,
) -> Fsa:
    """An equivalent automaton with no arc whose label and output are both epsilon.

    A transducer's arcs with epsilon on one side only stay. Arcs that differ only in score become
    one, and what lies on no complete path is dropped.

    Args:
        a: Any automaton whose epsilon cycles do not diverge.
        semiring: "tropical" gives each arc the score of the best of the paths that it replaces, and
            "log" that of them all.
        arc_maps: Whether to record, for each arc, the best of those paths.
    """
    return apply(
        _core.remove_epsilon,
        [a],
        choice("remove_epsilon", "semiring", semiring, "tropical", "log"),
        arc_maps=arc_maps,
        memory_limit=memory_limit,
        threads=threads,
        scores="merged",
    )
