"""JAX as a `Front`."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

from .._graph_fronts.kernel import Array, Kernel, Loss
from . import _calls
from ._batches import by_utterance, on_each_device, sharded_as


class _Jax:
    call = staticmethod(_calls.call)

    def owns(self, values: Any) -> bool:
        return isinstance(values, jax.Array)

    def asarray(self, values: Any) -> Array:
        return jnp.asarray(values)

    def dtype_name(self, array: Array) -> str:
        return str(array.dtype.name)

    def cast(self, array: Array, dtype: str) -> Array:
        return array.astype(dtype)

    def where(self, condition: Array, if_true: Any, if_false: Any) -> Array:
        return jnp.where(condition, if_true, if_false)

    def sum(self, array: Array, axis: Any = None) -> Array:
        return array.sum(axis)

    def ones_like(self, array: Array) -> Array:
        return jnp.ones_like(array)

    def differentiable(self, loss: Loss, parameters: Array, scores: Array, *ids: Array) -> Array:
        def run(saves: bool, *arguments: Array) -> Any:
            forward = partial(loss.forward, self, saves)
            return (by_utterance(forward) if loss.can_split else forward)(*arguments)

        def saving(*arguments: Array) -> tuple[Array, Any]:
            losses, *saved = _differentiable_once(loss.name, partial(run, True), *arguments)
            return losses, (arguments, saved)

        def gradients(shared: Array, given: Array, counts: Any, *passed: Any) -> Any:
            of_shared, of_scores = loss.backward(self, *passed, shared, given, *counts)
            # Each device has its own share of the parameters' gradient.
            return None if shared is None else of_shared[None], of_scores

        def backward(kept: Any, upstream: Array) -> tuple[Array, ...]:
            (shared, given, *counts), saved = kept
            function: Any = gradients
            if loss.can_split:
                # The parameters' gradient is a sum over a batch, so then batches must stay apart.
                joins = shared is None
                function = by_utterance(function) if joins else partial(on_each_device, function)
            shares, of_scores = _differentiable_once(
                loss.name, function, shared, given, counts, upstream, saved
            )
            of_shared = None if shared is None else sharded_as(shared, shares.sum(0))
            return of_shared, sharded_as(given, of_scores), *[None] * len(counts)

        values = jax.custom_vjp(lambda *arguments: run(False, *arguments)[0])
        values.defvjp(saving, backward)
        # Within shard_map, this makes JAX sum the parameters' gradient over the devices.
        arguments = parameters, scores, *ids
        return values(*_calls.varying_as(arguments, arguments))

    def without_gradient(self, kernel: Kernel, *inputs: Array) -> Any:
        return by_utterance(partial(self.call, kernel))(*jax.lax.stop_gradient(inputs))


def _differentiable_once(name: str, function: Any, *arguments: Any) -> Any:
    def refuse(*_: Any) -> Any:
        raise NotImplementedError(
            f"{name} has no second derivative; use jax.lax.stop_gradient on its gradient"
        )

    guarded = jax.custom_jvp(function)
    guarded.defjvp(refuse)
    return guarded(*arguments)


FRONT = _Jax()
