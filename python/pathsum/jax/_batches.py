"""Telling JAX that utterances are independent: `vmap` joins batches, and a mesh splits them.

Each function here wraps one that takes parameters, which may be None, and then arrays with the
batch first. The scores come first among those.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax.sharding import AxisType, NamedSharding, PartitionSpec

from .._graph_fronts.kernel import Array
from ._calls import are_at_hand


def by_utterance(function: Callable[..., Any]) -> Callable[..., Any]:
    """It is called once on each device, even under `vmap`. Its results have the batch first."""
    joined: Any = jax.custom_batching.custom_vmap(partial(on_each_device, function))

    def rule(count: int, are_mapped: list[Any], parameters: Array, *arrays: Any) -> Any:
        def with_axis(array: Array, is_mapped: bool) -> Array:
            return array if is_mapped else jnp.broadcast_to(array, (count, *array.shape))

        arrays = jax.tree.map(with_axis, arrays, tuple(are_mapped[1:]))
        if are_mapped[0]:
            results = jax.lax.map(lambda each: joined(*each), (parameters, *arrays))
        else:
            batch = arrays[0].shape[1]
            flat = jax.tree.map(lambda a: a.reshape(count * batch, *a.shape[2:]), arrays)
            results = jax.tree.map(
                lambda a: a.reshape(count, batch, *a.shape[1:]), joined(parameters, *flat)
            )
        return results, jax.tree.map(lambda _: True, results)

    joined.def_vmap(rule)
    return lambda *all_: (function if are_at_hand(*all_) else joined)(*all_)


def on_each_device(function: Callable[..., Any], parameters: Array, *arrays: Array) -> Any:
    """Calls it on each device's own utterances, if the arrays are on a mesh and not yet split."""
    shardings = [jax.typeof(each).sharding for each in jax.tree.leaves((arrays, parameters))]
    meshes = (jax.sharding.get_abstract_mesh(), *(each.mesh for each in shardings))
    mesh = next((each for each in meshes if not each.empty), None)
    if mesh is None or mesh.manual_axes:
        return function(parameters, *arrays)
    if not isinstance(arrays[0], jax.core.Tracer) and isinstance(arrays[0].sharding, NamedSharding):
        mesh = arrays[0].sharding.mesh

    given = (*shardings[0].spec, None)[0] or ()
    explicit = (given,) if isinstance(given, str) else tuple(given)
    axes = list(explicit)
    # The compiler has yet to choose for an automatic axis. Where the batch is not split over one,
    # splitting it is only a slice, and shares the work.
    for name, kind in zip(mesh.axis_names, mesh.axis_types, strict=True):
        parts = math.prod(mesh.shape[each] for each in (*axes, name))
        if kind == AxisType.Auto and len(arrays[0]) % parts == 0:
            axes.append(name)
    if AxisType.Explicit in mesh.axis_types:
        arrays = jax.sharding.reshard(arrays, NamedSharding(mesh, PartitionSpec(explicit)))
        parameters = jax.sharding.reshard(parameters, NamedSharding(mesh, PartitionSpec()))
    split = PartitionSpec(tuple(axes))
    return jax.shard_map(
        function,
        mesh=mesh,
        in_specs=(PartitionSpec(), *[split] * len(arrays)),
        out_specs=split,
    )(parameters, *arrays)


def sharded_as(like: Array, gradient: Array) -> Array:
    """With explicit axes, a gradient must be sharded as its argument is."""
    sharding = jax.typeof(like).sharding
    is_explicit = AxisType.Explicit in sharding.mesh.axis_types
    return jax.sharding.reshard(gradient, sharding) if is_explicit else gradient
