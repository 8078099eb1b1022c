"""Sums over graphs, LF-MMI and alignment, for JAX."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from .._alignment import PaddedAlignment
from .._arguments import host_resources
from .._fsa import Fsa
from .._graph_fronts import alignment, sums
from .._graph_score import Graphs
from .._ngram import NgramLm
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
) -> jax.Array:
    """The totals of `pathsum.graph_score`, differentiable in `scores` and `arc_scores`.

    The graphs are part of the compiled program, so close over them.
    """
    resources = host_resources(memory_limit, threads)
    totals: jax.Array = sums.graph_score(
        FRONT, scores, graphs, lengths, arc_scores, semiring, resources
    )
    return totals


class MMILoss(sums.Mmi):
    """Exact lattice-free MMI, made as `pathsum.torch.MMILoss` is. It is immutable.

    With `trainable=True`, keep `lm_scores` among your parameters, and pass them to each call.
    """

    __module__ = "pathsum.jax"

    @property
    def lm_scores(self) -> jax.Array:
        """The scores that P was made with."""
        return jnp.asarray(self._model.core.lm_scores())

    def lm_with(self, lm_scores: Any) -> NgramLm | Fsa:
        """P, with other scores. Training does not keep them normalised."""
        return self._model.lm_with(np.asarray(lm_scores, np.float64))

    def __call__(
        self,
        log_probs: Any,
        targets: Any,
        lengths: Any = None,
        target_lengths: Any = None,
        *,
        lm_scores: Any = None,
    ) -> jax.Array:
        """The loss of `[batch, time, classes]`, with padded `[batch, labels]` targets or lists."""
        loss: jax.Array = self._loss(
            FRONT, log_probs, (targets, lengths, target_lengths), lm_scores
        )
        return loss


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
    """As `pathsum.align`, but it gives padded arrays: `path`, `durations` and `score`."""
    return alignment.align(
        FRONT,
        log_probs,
        (targets, lengths, target_lengths),
        (blank, from_logits, log_priors),
        host_resources(memory_limit, threads),
    )
