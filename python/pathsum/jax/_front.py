"""JAX as a `Front`."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

from .._graph_fronts.kernel import Array, Kernel, Loss
from . import _calls
from ._batches import joining_batches, on_each_device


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
        def run(saves: bool, *arguments: Array) -> Sequence[Array]:
            forward = partial(loss.forward, self, saves)
            return (joining_batches(forward) if loss.can_split else forward)(*arguments)

        def saving(*arguments: Array) -> tuple[Array, Any]:
            losses, *saved = _differentiable_once(loss.name, partial(run, True), *arguments)
            return losses, (arguments, saved)

        def backward(kept: Any, upstream: Array) -> tuple[Array, ...]:
            def gradients(shared: Array, given: Array, counts: Any, *passed: Any) -> Any:
                return loss.backward(self, *passed, shared, given, *counts)

            (shared, given, *counts), saved = kept
            # The parameters' gradient is a sum over the batch, so then batches must stay apart.
            joins = loss.can_split and shared is None
            function = joining_batches(gradients) if joins else gradients
            found = _differentiable_once(
                loss.name, function, shared, given, counts, upstream, saved
            )
            return *found, *[None] * len(counts)

        values = jax.custom_vjp(lambda *arguments: run(False, *arguments)[0])
        values.defvjp(saving, backward)

        def of_shard(*arguments: Array) -> Array:
            # So that JAX sums the parameters' gradient over the devices.
            return values(*_calls.varying_as(arguments, arguments))

        if not loss.can_split:
            return of_shard(parameters, scores, *ids)
        return on_each_device(of_shard, parameters, scores, *ids)

    def without_gradient(self, kernel: Kernel, *inputs: Array) -> Any:
        function = joining_batches(partial(self.call, kernel))
        return on_each_device(function, *jax.lax.stop_gradient(inputs))


def _differentiable_once(name: str, function: Any, *arguments: Any) -> Any:
    def refuse(*_: Any) -> Any:
        raise NotImplementedError(
            f"{name} has no second derivative; use jax.lax.stop_gradient on its gradient"
        )

    guarded = jax.custom_jvp(function)
    guarded.defjvp(refuse)
    return guarded(*arguments)


FRONT = _Jax()
