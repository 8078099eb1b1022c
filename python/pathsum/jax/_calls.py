"""Running a kernel on JAX's arrays: at once if they are real, or else as an XLA custom call.

The custom call is JAX's own `buffer_callback`, which lends XLA's buffers and stream. A handler of
ours would need XLA's headers to build, and would abort the process under an older JAX.
"""

import logging
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from .. import _core
from .._arrays import Place, gpu_of
from .._errors import warn
from .._graph_fronts.kernel import Array, Kernel, Spec, scores_among

try:
    from jax.experimental.buffer_callback import buffer_callback
except ImportError:
    raise ImportError(
        f"pathsum.jax needs jax.experimental.buffer_callback, which JAX {jax.__version__} lacks; "
        "upgrade pathsum, or install JAX 0.10"
    ) from None


def are_at_hand(*arrays: Array) -> bool:
    """Whether they have values, each on one device."""
    return all(
        not isinstance(each, jax.core.Tracer) and len(each.devices()) == 1
        for each in jax.tree.leaves(arrays)
    )


def varying_axes(array: Array) -> frozenset[Any]:
    """Within `shard_map`, those over which the devices hold different parts of it."""
    kind = jax.typeof(array)
    return frozenset(kind.vma if hasattr(kind, "vma") else kind.manual_axis_type.varying)


def varying_as(like: Array, arrays: Any) -> Any:
    """The arrays, marked as varying over the axes that any of `like` does."""
    axes = frozenset().union(*map(varying_axes, jax.tree.leaves(like)))

    def marked(array: Array) -> Array:
        missing = tuple(axes - varying_axes(array))
        if not missing:
            return array
        if hasattr(jax.lax, "pcast"):
            return jax.lax.pcast(array, missing, to="varying")
        return getattr(jax.lax, "pvary")(array, missing)  # noqa: B009

    return jax.tree.map(marked, arrays) if axes else arrays


def call(kernel: Kernel, *inputs: Array) -> Sequence[Array]:
    given = (None if each is None else Spec(each.shape, each.dtype.name) for each in inputs)
    specs = kernel.outputs(*given)
    if are_at_hand(*inputs):
        return _call_now(kernel, specs, inputs)
    is_shard = bool(jax.sharding.get_abstract_mesh().manual_axes)

    def run(context: Any, outputs: Sequence[Any], *buffers: Any) -> None:
        if gpu_of(outputs[0]) is not None:
            kernel.run(buffers, outputs, kernel.resources._replace(stream=context.stream))
        elif outputs[0].__dlpack_device__()[0] != 1:
            raise RuntimeError(
                f"{kernel.name}: compiled JAX code can call pathsum only on a CPU, or on an NVIDIA "
                "GPU if pathsum was built with CUDA; put nvcc on PATH and install it again"
            )
        elif is_shard:
            _run_shard(kernel, buffers, outputs)
        else:
            kernel.run(buffers, outputs, kernel.resources)

    shapes = [jax.ShapeDtypeStruct(*spec) for spec in specs]
    results = buffer_callback(run, shapes, vmap_method="sequential")(*inputs)
    return varying_as(inputs, results)  # type: ignore[no-any-return]


def _run_shard(kernel: Kernel, inputs: Sequence[Any], outputs: Sequence[Any]) -> None:
    """If one device raised, XLA would abort when the others tired of waiting for it."""
    try:
        kernel.run(inputs, outputs, kernel.resources)
    except (ValueError, RuntimeError) as error:
        for output in map(np.asarray, outputs):
            output[...] = 0 if output.dtype == np.int32 else np.nan
        logging.getLogger("pathsum").error("%s; this device's results are NaN", error)


def _call_now(kernel: Kernel, specs: Sequence[Spec], inputs: Sequence[Array]) -> Sequence[Array]:
    """This spares a compilation, and errors and warnings are as in the other fronts."""
    place = Place(scores_among(inputs))
    outputs = [_core.empty(*spec, gpu_of(place.scores)) for spec in specs]
    for text in kernel.run(list(map(place.lend, inputs)), outputs, kernel.resources) or ():
        warn(text)
    return list(map(place.hand_over, outputs))
