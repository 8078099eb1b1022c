"""The CTC loss, with optax's arguments."""

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from .. import _arguments
from .._graph_fronts.arguments import check_axes, ids_of, parameters_of, scores_of
from .._graph_fronts.ctc import Ctc
from .._graph_fronts.kernel import Array, Front
from ._calls import are_at_hand
from ._front import FRONT


def ctc_loss(
    logits: Any,
    logit_paddings: Any,
    labels: Any,
    label_paddings: Any,
    *,
    blank_id: int = 0,
    log_epsilon: Any = -1e5,
    log_priors: Any = None,
    memory_limit: float | None = None,
    threads: int | None = None,
) -> jax.Array:
    """Each utterance's CTC loss, called as `optax.ctc_loss` is.

    Args:
        logits: `[batch, time, classes]`, of any floating type. Log-softmax is applied.
        logit_paddings: `[batch, time]`: 1 for a frame to skip, wherever it is, and otherwise 0.
        labels: `[batch, labels]`.
        label_paddings: `[batch, labels]`: 1 for a label to skip, and otherwise 0.
        blank_id: The blank's column. A negative one counts from the end.
        log_epsilon: Ignored, since log 0 needs no stand-in here.
        log_priors: `[classes]`, subtracted from every frame after the log-softmax. The loss can be
            differentiated in them.
        memory_limit: The most bytes of working memory to use. The default is 4 GiB.
        threads: The most CPU threads to use. The default is every core.

    Returns:
        `[batch]`: float64 for float64 logits, and otherwise float32. An utterance that no path can
        spell gets +inf and a zero gradient.
    """
    scores, targets = (
        scores_of(FRONT, "ctc_loss", "logits", logits),
        ids_of(FRONT, "labels", labels),
    )
    priors = parameters_of(FRONT, "ctc_loss", "log_priors", log_priors)
    check_axes("ctc_loss", "logits", scores, "batch, time, classes")
    check_axes("ctc_loss", "labels", targets, "batch, labels")
    check_axes("ctc_loss", "log_priors", priors, "classes")
    skips_frame, skips_label = (jnp.asarray(each) != 0 for each in (logit_paddings, label_paddings))
    for name, shape, wanted in (
        ("logit_paddings", skips_frame.shape, scores.shape[:2]),
        ("labels", targets.shape, (len(scores), targets.shape[1])),
        ("label_paddings", skips_label.shape, targets.shape),
    ):
        if shape != wanted:
            raise ValueError(f"ctc_loss: {name} has shape {[*shape]}, but must have {[*wanted]}")
    resources = _arguments.host_resources(memory_limit, threads)
    loss = _PaddedCtc(_arguments.integer("blank_id", blank_id), resources)
    losses: jax.Array = FRONT.differentiable(
        loss, priors, scores, targets, skips_label, skips_frame
    )
    return losses


class _PaddedCtc(Ctc):
    """It takes masks in place of the two lengths."""

    def forward(
        self, front: Front, saves: bool, parameters: Array, scores: Array, *ids: Array
    ) -> Sequence[Array]:
        targets, skips_label, skips_frame = ids
        counts = [(~mask).sum(1, dtype=jnp.int32) for mask in (skips_label, skips_frame)]

        def run(frames: Array, labels: Array) -> Sequence[Array]:
            return Ctc.forward(self, front, saves, parameters, frames, labels, *counts)

        return _unless_packed(  # type: ignore[no-any-return]
            (skips_label, skips_frame),
            lambda: run(scores, targets),
            lambda labels, frames: run(_in_order(scores, frames), _in_order(targets, labels)),
        )

    def backward(
        self,
        front: Front,
        upstream: Array,
        saved: Sequence[Array],
        parameters: Array,
        scores: Array,
        *ids: Array,
    ) -> tuple[Array, Array]:
        def run(frames: Array) -> tuple[Array, Array]:
            return Ctc.backward(self, front, upstream, saved, parameters, frames)

        def run_in_order(order: Array) -> tuple[Array, Array]:
            of_priors, of_scores = run(_in_order(scores, order))
            return of_priors, _in_order(of_scores, jnp.argsort(order, axis=1))

        return _unless_packed(ids[2:], lambda: run(scores), run_in_order)  # type: ignore[no-any-return]


def _in_order(array: Array, order: Array) -> Array:
    return jax.vmap(lambda row, indices: row[indices])(array, order)


def _unless_packed(
    masks: Sequence[Array], if_packed: Callable[[], Any], otherwise: Callable[..., Any]
) -> Any:
    """Padding nearly always comes last. If not, `otherwise` gets the orders that put it there."""

    def reordered() -> Any:
        return otherwise(*(jnp.argsort(mask, axis=1, stable=True) for mask in masks))

    if jax.default_backend() != "cpu":
        return reordered()  # choosing would wait for the GPU, which costs more than a copy there
    if are_at_hand(masks):
        return if_packed() if _are_packed(*map(np.asarray, masks)) else reordered()
    return jax.lax.cond(_are_packed(*masks), if_packed, reordered)


def _are_packed(*masks: Array) -> Array:
    return reduce(operator.and_, ((mask[:, :-1] <= mask[:, 1:]).all() for mask in masks))
