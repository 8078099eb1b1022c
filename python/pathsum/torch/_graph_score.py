"""The sum of frame scores over a graph's paths."""

from typing import Any

from torch import Tensor

from .. import _arguments, _core
from .._graph_score import Graphs, checked_graphs
from . import _sums
from ._calls import as_lengths, as_tensor, beside, checked_tensor, outside_graphs, where_usable


@outside_graphs
def graph_score(
    scores: Tensor,
    graphs: Graphs,
    lengths: Any = None,
    *,
    arc_scores: Any = None,
    semiring: str = "log",
    check: bool | None = None,
    memory_limit: float | None = None,
    threads: int | None = None,
) -> Tensor:
    """Each utterance's total score over the paths of a graph.

    A path reads one column for each frame, and adds those frame scores to its arcs' scores. The
    total can be differentiated in both.

    Args:
        scores: `[batch, time, classes]`, or `[time, classes]` for one utterance; float16, bfloat16,
            float32 or float64.
        graphs: One automaton for the whole batch, or a batch or list with one for each utterance.
            Input labels are columns. An `Fsa` keeps what the first call prepares, so reuse it.
        lengths: Each utterance's number of frames. The default is all of them.
        arc_scores: `[arcs]`, to use in place of the graphs' own scores. It may require grad, as may
            a tensor that `Fsa.with_scores` gave them.
        semiring: "log" sums over the paths, and "tropical" takes the best.
        check: Wait for arguments that are on a GPU, and validate them as those on the host are.
            Otherwise a bad one gives NaN. The default is to check only under
            `torch.autograd.detect_anomaly()`.
        memory_limit: The most bytes of working memory to use. The default is 4 GiB.
        threads: The most CPU threads to use. The default is `torch.get_num_threads()`.

    Returns:
        `[batch]`, on the scores' device: float64 for float64 scores, and otherwise float32. An
        utterance that no path fits gets -inf and zero derivatives.
    """
    fsa = checked_graphs(graphs, semiring, checked_tensor("graph_score", "scores", scores).shape)
    usable = where_usable(scores)
    arc_scores = fsa._tensor if arc_scores is None else arc_scores
    if arc_scores is not None:
        arc_scores = beside(usable, as_tensor("arc_scores", arc_scores, ids=False))

    def call(lent: Any, integers: tuple[Any], *others: Any) -> list[str]:
        return _core.graph_score(lent, fsa._fsa, integers[0], semiring, *others)

    job = _sums.Sum(
        "graph_score",
        call,
        None if check is None else bool(check),
        _arguments.byte_count(memory_limit),
        _arguments.thread_count(threads),
    )
    frames = None if lengths is None else as_lengths("lengths", lengths, usable)
    return _sums.run(job, usable, arc_scores, frames).to(scores.device)
