"""CTC in TensorFlow's own operations, for where Python cannot be called.

`tf.nn.ctc_loss` will not do: it stands in about -700 for log 0, and real paths lie lower than that.
"""

import math

import tensorflow as tf

from .._graph_fronts.kernel import Array

# It stands for log 0, so that no derivative is NaN, and is far below any sum of float32 scores.
_IMPOSSIBLE = -1e200


def plain_ctc_loss(
    logits: Array, labels: Array, label_lengths: Array, lengths: Array, blank: int, priors: Array
) -> Array:
    """`logits` are time first. It cannot raise, so a bad label or length gives NaN, as on a GPU."""
    frames, batch, classes = tf.unstack(tf.shape(logits, tf.int64))
    labels, width = _whole(labels), tf.shape(labels, tf.int64)[1]
    if label_lengths is None:
        ends = tf.where(labels >= 0, tf.range(1, width + 1), 0)
        label_lengths = tf.reduce_max(tf.pad(ends, [(0, 0), (1, 0)]), 1)
    # Reshaping refuses a batch of one, which would otherwise be broadcast.
    labels, label_lengths = (
        tf.reshape(labels, (batch, width)),
        tf.reshape(_whole(label_lengths), [batch]),
    )
    lengths = tf.fill([batch], frames) if lengths is None else tf.reshape(_whole(lengths), [batch])
    column = classes * int(blank < 0) + blank

    is_label = tf.range(width) < label_lengths[:, None]
    is_bad_label = is_label & ((labels < 0) | (labels >= classes) | (labels == column))
    is_bad = tf.reduce_any(is_bad_label, 1) | (label_lengths < 0) | (label_lengths > width)
    is_bad |= (lengths < 0) | (lengths > frames) | (column < 0) | (column >= classes)
    column = tf.clip_by_value(column, 0, classes - 1)
    # The states are a blank, the first label, a blank, and so on.
    labels = tf.where(is_label & ~is_bad_label, labels, column)
    pairs = tf.reshape(tf.stack([labels, tf.zeros_like(labels) + column], 2), (batch, 2 * width))
    states = tf.pad(pairs, [(0, 0), (1, 0)], constant_values=column)

    is_frame = (tf.range(frames)[:, None] < lengths)[:, :, None]
    scores = tf.where(is_frame, tf.cast(logits, tf.float64), 0)
    is_bad |= tf.reduce_any(tf.reduce_max(scores, 2) == -math.inf, 0)
    scores = tf.nn.log_softmax(tf.where(scores == -math.inf, _constant(_IMPOSSIBLE), scores))
    if priors is not None:
        scores -= tf.cast(priors, tf.float64)
    emitted = tf.gather(tf.transpose(scores, (1, 0, 2)), states, axis=2, batch_dims=1)
    behind = 2 * label_lengths[:, None] - tf.range(2 * width + 1)
    is_end = (behind == 0) | (behind == 1)

    # The loop is differentiated here, since what it saves could not leave a compiled function.
    def total_of(cells: Array) -> tuple[Array, Array]:
        with tf.GradientTape() as tape:
            tape.watch(cells)
            last = _sweep(cells, is_frame, states)
            sums = tf.reduce_logsumexp(tf.where(is_end, last, _constant(_IMPOSSIBLE)), 1)
        occupancy = tape.gradient(sums, cells)
        return sums, lambda upstream: occupancy * tf.convert_to_tensor(upstream)[:, None]

    total = tf.custom_gradient(total_of)(tf.transpose(emitted, (1, 0, 2)))
    losses = tf.where(total < _IMPOSSIBLE / 2, _constant(math.inf), -total)
    losses = tf.where(is_bad, _constant(math.nan), losses)
    return losses if logits.dtype == tf.float64 else tf.cast(losses, tf.float32)


def _whole(ids: Array) -> Array:
    """A fraction becomes a number that no check accepts."""
    whole = tf.cast(ids, tf.int64)
    return tf.where(tf.cast(whole, ids.dtype) == ids, whole, tf.int64.max // 4)


def _constant(value: float) -> Array:
    return tf.constant(value, tf.float64)


def _sweep(emitted: Array, is_frame: Array, states: Array) -> Array:
    """The log-sum of the paths that end in each state, at each utterance's last frame."""

    def shifted(values: Array, by: int, padding: Array) -> Array:
        return tf.pad(values, [(0, 0), (by, 0)], constant_values=padding)[:, :-by]

    impossible = _constant(_IMPOSSIBLE)
    may_skip = states != shifted(states, 2, tf.constant(-1, tf.int64))

    def step(before: Array, frame: tuple[Array, Array]) -> Array:
        skipping = tf.where(may_skip, shifted(before, 2, impossible), impossible)
        ways = tf.stack([before, shifted(before, 1, impossible), skipping])
        after = tf.where(frame[1], tf.reduce_logsumexp(ways, 0) + frame[0], before)
        return tf.ensure_shape(after, before.shape)

    is_first = tf.range(tf.shape(states)[1]) == 0
    start = tf.where(is_first, tf.zeros_like(states, tf.float64), impossible)
    return tf.foldl(step, (emitted, is_frame), start)
