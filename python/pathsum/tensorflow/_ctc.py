"""The CTC loss, with `tf.nn.ctc_loss`'s arguments."""

import functools
from typing import Any

import tensorflow as tf

from .. import _arguments
from .._errors import warn
from .._graph_fronts.arguments import check_axes, ids_of, parameters_of, scores_of
from .._graph_fronts.ctc import Ctc
from .._graph_fronts.kernel import Array
from ._calls import why_python_cannot_run
from ._front import FRONT
from ._plain_ctc import plain_ctc_loss


def ctc_loss(
    labels: Any,
    logits: Any,
    label_length: Any,
    logit_length: Any,
    logits_time_major: bool = True,
    unique: Any = None,
    blank_index: int | None = None,
    name: str | None = None,
    *,
    log_priors: Any = None,
    memory_limit: float | None = None,
    threads: int | None = None,
) -> Any:
    """Each utterance's CTC loss, called as `tf.nn.ctc_loss` is. It runs where the logits are.

    Args:
        labels: Padded `[batch, labels]`, a `SparseTensor`, a `RaggedTensor`, or lists.
        logits: `[time, batch, classes]`, of any floating type. Log-softmax is applied.
        label_length: Each target's length. Sparse labels need none. For others, None means that
            trailing negative ids are padding.
        logit_length: Each utterance's number of frames, or None for all of them.
        logits_time_major: False if the logits are `[batch, time, classes]`.
        unique: Ignored.
        blank_index: The blank's column; a negative one counts from the end. The default is 0, but
            sparse labels have none.
        name: For the operations in a graph.
        log_priors: `[classes]`, subtracted from every frame after the log-softmax. The loss can be
            differentiated in them.
        memory_limit: The most bytes of working memory to use. The default is 4 GiB.
        threads: The most CPU threads to use. The default is TensorFlow's for one operation.

    Returns:
        `[batch]`: float64 for float64 logits, and otherwise float32. An utterance that no path can
        spell gets +inf and a zero gradient.
    """
    is_sparse = isinstance(labels, tf.SparseTensor)
    if is_sparse and blank_index is None:
        raise ValueError(
            "ctc_loss: sparse labels need a blank_index, as in TensorFlow; give 0 for the first "
            "class, or -1 for the last"
        )
    if labels is None:
        raise TypeError("ctc_loss: labels is None, but must hold each utterance's ids")
    blank = 0 if blank_index is None else _arguments.integer("blank_index", blank_index)
    resources = _arguments.host_resources(memory_limit, threads)
    with tf.name_scope(name or "ctc_loss"):
        scores = scores_of(FRONT, "ctc_loss", "logits", logits)
        priors = parameters_of(FRONT, "ctc_loss", "log_priors", log_priors)
        targets, counts = _padded(labels) if is_sparse else (labels, label_length)
        given = {"labels": targets, "label_length": counts, "logit_length": logit_length}
        ids = [ids_of(FRONT, *each) for each in given.items()]
        layout = "time, batch" if logits_time_major else "batch, time"
        scores, priors, *ids = (
            _with_axes(*each)
            for each in zip(
                ("logits", "log_priors", *given),
                (scores, priors, *ids),
                (f"{layout}, classes", "classes", "batch, labels", "batch", "batch"),
                strict=True,
            )
        )
        if reason := why_python_cannot_run():
            _warn_once_of_plain_version(reason)
            time_first = scores if logits_time_major else tf.transpose(scores, (1, 0, 2))
            return plain_ctc_loss(time_first, ids[0], ids[1], ids[2], blank, priors)
        loss = Ctc(blank, resources, batch_first=not logits_time_major)
        return FRONT.differentiable(loss, priors, scores, *ids)


@functools.cache
def _warn_once_of_plain_version(reason: str) -> None:
    warn(f"ctc_loss: a far slower version is used, since pathsum's kernels cannot run {reason}")


def _with_axes(name: str, array: Array, axes: str) -> Array:
    """In a graph, even the number of axes may be unknown."""
    if array is not None and array.shape.rank is None:
        return tf.ensure_shape(array, [None] * len(axes.split(",")))
    check_axes("ctc_loss", name, array, axes)
    return array


def _padded(labels: Any) -> tuple[Array, Array]:
    """Each row's values in their order, without its gaps, and their number."""
    rows = labels.indices[:, 0]
    counts = tf.math.unsorted_segment_sum(tf.ones_like(rows), rows, labels.dense_shape[0])
    width = tf.cast(labels.dense_shape[1], rows.dtype)
    order = tf.argsort(rows * width + labels.indices[:, 1])
    starts = tf.cumsum(counts, exclusive=True)
    # The extra value is for the padding to read, and for a batch that has no labels.
    values = tf.pad(tf.gather(labels.values, order), [(0, 1)])
    places = tf.minimum(starts[:, None] + tf.range(width), tf.size(rows, rows.dtype))
    return tf.gather(values, places), counts
