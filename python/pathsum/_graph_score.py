"""Sums over a graph's paths, for arrays of any library."""

from collections.abc import Iterable, Sequence
from typing import Any

from . import _arguments, _core
from ._arrays import Place, as_array, as_ids
from ._errors import warn
from ._fsa import Fsa, checked

Graphs = Fsa | Sequence[Fsa]


def checked_graphs(graphs: Graphs, semiring: str, shape: Sequence[int]) -> Fsa:
    """One automaton or a batch, after the checks that every front makes."""
    _arguments.check_score_axes("graph_score", shape, "batch, time", name="scores")
    _arguments.choice("graph_score", "semiring", semiring, "log", "tropical")
    if isinstance(graphs, Iterable) and not isinstance(graphs, (Fsa, str, bytes)):
        return Fsa.batch(checked("graph_score", "one of graphs", each) for each in graphs)
    return checked("graph_score", "graphs", graphs)


def graph_score(
    scores: Any,
    graphs: Graphs,
    lengths: Any = None,
    *,
    arc_scores: Any = None,
    semiring: str = "log",
    gradient: bool = True,
    arc_gradient: bool = False,
    check: bool | None = None,
    memory_limit: float | None = None,
    threads: int | None = None,
) -> tuple[Any, ...]:
    """Each utterance's total score over the paths of a graph, and its derivative.

    A path reads one column for each frame, and adds those frame scores to its arcs' scores.

    Args:
        scores: `[batch, time, classes]`, or `[time, classes]` for one utterance. Any DLPack array
            of float16, bfloat16, float32 or float64, on the CPU or a GPU.
        graphs: One automaton for the whole batch, or a batch or list with one for each utterance.
            Input labels are columns. An `Fsa` keeps what the first call prepares, so reuse it.
        lengths: Each utterance's number of frames. The default is all of them.
        arc_scores: `[arcs]`, to use in place of the graphs' own scores.
        semiring: "log" sums over the paths, and "tropical" takes the best.
        gradient: False leaves out the derivative with respect to `scores`.
        arc_gradient: Also return the derivative with respect to the arcs' scores.
        check: Wait for arguments that are on a GPU, and validate them as those on the host are.
            Otherwise a bad one gives NaN.
        memory_limit: The most bytes of working memory to use. The default is 4 GiB.
        threads: The most CPU threads to use. The default is every core or, for a PyTorch tensor,
            `torch.get_num_threads()`.

    Returns:
        The totals, which are float64 for float64 scores and otherwise float32; and the gradient,
        with the scores' shape and type, or None. With `arc_gradient`, a third: how often each arc
        is expected to be taken in the whole batch. An utterance that no path fits gets -inf and
        zero derivatives. Results are arrays of the scores' own library, on their device.
    """
    place = Place(as_array("scores", scores), "scores")
    fsa = checked_graphs(graphs, semiring, place.shape)
    arc_scores = fsa._tensor if arc_scores is None else as_array("arc_scores", arc_scores)
    outputs = (
        place.empty(place.shape[:-2], for_losses=True),
        place.empty(place.shape, for_losses=False) if gradient else None,
        place.empty((fsa.num_arcs,), for_losses=True) if arc_gradient else None,
    )
    for text in _core.graph_score(
        place.lend(place.scores),
        fsa._fsa,
        place.lend(as_ids("lengths", lengths)),
        semiring,
        (place.lend(arc_scores), None, bool(check)),
        (place.lend(outputs[0]), place.lend(outputs[1]), place.lend(outputs[2])),
        place.resources(threads, memory_limit),
    ):
        warn(text)
    return tuple(map(place.hand_over, outputs if arc_gradient else outputs[:2]))
