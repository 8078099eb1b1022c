"""TensorFlow as a `Front`."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import tensorflow as tf

from .._graph_fronts.kernel import Array, Kernel, Loss
from . import _calls


class _TensorFlow:
    call = staticmethod(_calls.call)

    def owns(self, values: Any) -> bool:
        # Keras's variables are not tensors, but can become them.
        return bool(tf.is_tensor(values)) or hasattr(values, "__tf_tensor__")

    def asarray(self, values: Any) -> Array:
        if isinstance(values, tf.RaggedTensor):
            return values.to_tensor(-1)
        return tf.convert_to_tensor(values)

    def dtype_name(self, array: Array) -> str:
        return str(array.dtype.name)

    def cast(self, array: Array, dtype: str) -> Array:
        return tf.cast(array, dtype)

    def where(self, condition: Array, if_true: Any, if_false: Any) -> Array:
        return tf.where(condition, tf.cast(if_true, if_false.dtype), if_false)

    def sum(self, array: Array, axis: Any = None) -> Array:
        return tf.reduce_sum(array, axis)

    def ones_like(self, array: Array) -> Array:
        return tf.ones_like(array)

    def differentiable(self, loss: Loss, parameters: Array, scores: Array, *ids: Array) -> Array:
        def values(*watched: Array) -> tuple[Array, Any]:
            arguments = (*watched[1:], None)[0], watched[0], *ids
            losses, *saved = loss.forward(self, True, *arguments)

            def gradients(upstream: Array, *_: Array) -> tuple[list[Array], Any]:
                of_parameters, of_scores = loss.backward(self, upstream, saved, *arguments)
                return [of_scores, of_parameters][: len(watched)], partial(refuse, upstream)

            def refuse(first: Array, *upstream: Array) -> list[Array]:
                # A persistent tape traces this, with zeros, even if nobody asks for it.
                is_asked = tf.reduce_any([tf.reduce_any(each != 0) for each in upstream])
                text = f"{loss.name} has no second derivative; use tf.stop_gradient on its gradient"
                with tf.control_dependencies([tf.debugging.Assert(~is_asked, [text])]):
                    return [tf.zeros_like(each) for each in (first, *watched)]

            def backward(upstream: Array) -> Array:
                # After tf.gather it is not yet a tensor.
                return tf.custom_gradient(gradients)(tf.convert_to_tensor(upstream), *watched)

            return _tied_to(watched[0], losses, loss.name), backward

        return tf.custom_gradient(values)(scores, *([] if parameters is None else [parameters]))

    def without_gradient(self, kernel: Kernel, *inputs: Array) -> Sequence[Array]:
        return self.call(kernel, *(None if a is None else tf.stop_gradient(a) for a in inputs))


def _tied_to(scores: Array, losses: Array, name: str) -> Array:
    """tf.vectorized_map drops a custom gradient, which would then be zero without a word."""
    if tf.executing_eagerly():
        return losses
    text = f"{name} cannot be differentiated through tf.vectorized_map; give it the whole batch"
    nothing = tf.raw_ops.PreventGradient(input=scores[:0], message=text)
    return losses + tf.cast(tf.reduce_sum(nothing), losses.dtype)


FRONT = _TensorFlow()
