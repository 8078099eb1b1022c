"""Sums over graphs, LF-MMI and alignment, for TensorFlow."""

import functools
from typing import Any

import tensorflow as tf

from .._alignment import PaddedAlignment
from .._arguments import host_resources
from .._fsa import Fsa
from .._graph_fronts import alignment, sums
from .._graph_score import Graphs
from .._ngram import NgramLm
from .._tokens import Tokens
from ._front import FRONT


def graph_score(
    scores: Any,
    graphs: Graphs,
    lengths: Any = None,
    *,
    arc_scores: Any = None,
    semiring: str = "log",
    memory_limit: float | None = None,
    threads: int | None = None,
) -> Any:
    """The totals of `pathsum.graph_score`, differentiable in `scores` and `arc_scores`."""
    resources = host_resources(memory_limit, threads)
    return sums.graph_score(FRONT, scores, graphs, lengths, arc_scores, semiring, resources)


class MMILoss(sums.Mmi, tf.Module):  # type: ignore[misc]
    """Exact lattice-free MMI, made as `pathsum.torch.MMILoss` is.

    With `trainable=True`, P's scores are a variable, `lm_scores`.
    """

    __module__ = "pathsum.tensorflow"

    lm_scores: Any

    @functools.wraps(sums.Mmi.__init__)  # type: ignore[misc]  # for its signature
    def __init__(self, tokens: Tokens, lm: NgramLm | Fsa, **options: Any) -> None:
        tf.Module.__init__(self, name="mmi_loss")
        sums.Mmi.__init__(self, tokens, lm, **options)
        self.lm_scores = None
        if self._model.trainable:
            self.lm_scores = tf.Variable(self._model.core.lm_scores(), name="lm_scores")

    @property
    def lm(self) -> NgramLm | Fsa:
        """P, with its scores as they are now. Training does not keep them normalised."""
        if self.lm_scores is None:
            return self._model.lm
        return self._model.lm_with(self.lm_scores.numpy())

    def __call__(
        self, log_probs: Any, targets: Any, lengths: Any = None, target_lengths: Any = None
    ) -> Any:
        """The loss of `[batch, time, classes]`, with padded or ragged targets, or lists."""
        return self._loss(FRONT, log_probs, (targets, lengths, target_lengths), self.lm_scores)


def align(
    log_probs: Any,
    targets: Any,
    lengths: Any = None,
    target_lengths: Any = None,
    *,
    blank: int = 0,
    from_logits: bool = False,
    log_priors: Any = None,
    memory_limit: float | None = None,
    threads: int | None = None,
) -> PaddedAlignment:
    """As `pathsum.align`, but it gives padded tensors: `path`, `durations` and `score`."""
    return alignment.align(
        FRONT,
        log_probs,
        (targets, lengths, target_lengths),
        (blank, from_logits, log_priors),
        host_resources(memory_limit, threads),
    )
