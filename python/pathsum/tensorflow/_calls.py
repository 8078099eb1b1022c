"""Running a kernel on TensorFlow's tensors: at once, or in a graph through `tf.py_function`."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf
from tensorflow.python.saved_model.save_context import in_save_context

from .. import _core
from .._arguments import Resources
from .._arrays import warn_once_of_host_fallback
from .._errors import LimitError, warn
from .._graph_fronts.kernel import Array, Kernel, Spec, scores_among


def why_python_cannot_run() -> str | None:
    """The cause and its remedy, if what is being traced could not call back into Python."""
    if tf.executing_eagerly():
        return None
    if in_save_context():
        return "in an exported SavedModel; leave it out of what you export"
    if tf.__internal__.get_enclosing_xla_context() is not None:
        return "under XLA; give jit_compile=False to tf.function or Model.compile"
    return None


def call(kernel: Kernel, *inputs: Array) -> Sequence[Array]:
    if tf.executing_eagerly():
        outputs, warnings = _run(kernel, inputs)
        for text in warnings:
            warn(text)
        return outputs
    if reason := why_python_cannot_run():
        raise RuntimeError(f"{kernel.name}: pathsum cannot run {reason}")

    def run(*tensors: Array) -> list[Array]:
        given = iter(tensors)
        arrays = [None if each is None else _as(each.dtype, next(given)) for each in inputs]
        return [_as(_carried(each.dtype), each) for each in _run(kernel, arrays)[0]]

    # A size that comes out differently for two guesses at the unknown ones is itself unknown.
    small, large = (kernel.outputs(*(_spec(each, n) for each in inputs)) for n in (1, 2**20))
    present = [_as(_carried(each.dtype), each) for each in inputs if each is not None]
    outputs = tf.py_function(run, present, [_carried(spec.dtype) for spec in small], kernel.name)
    for output, low, high in zip(outputs, small, large, strict=True):
        output.set_shape(
            [a if a == b else None for a, b in zip(low.shape, high.shape, strict=True)]
        )
    # Otherwise TensorFlow would try to differentiate the Python function itself.
    return [_as(spec.dtype, tf.stop_gradient(a)) for spec, a in zip(small, outputs, strict=True)]


def _carried(dtype: Any) -> Any:
    """TensorFlow keeps int32 on the host, along with any Python function that takes or gives it."""
    return tf.float32 if tf.as_dtype(dtype) == tf.int32 else dtype


def _as(dtype: Any, tensor: Array) -> Array:
    """The same bytes."""
    return tensor if tensor.dtype == dtype else tf.bitcast(tensor, dtype)


def _spec(tensor: Array, unknown: int = 0) -> Spec | None:
    if tensor is None:
        return None
    sizes = tuple(unknown if size is None else size for size in tensor.shape)
    return Spec(sizes, tensor.dtype.name)


def _lend(tensor: Array) -> Any:
    if tensor is None:
        return None
    if 0 in tensor.shape:  # TensorFlow would lend a null pointer with no device
        return _core.empty(tuple(tensor.shape), tensor.dtype.name, _gpu_of(tensor))
    return tf.experimental.dlpack.to_dlpack(tensor)


def _gpu_of(tensor: Array) -> int | None:
    device = tf.DeviceSpec.from_string(tensor.backing_device)
    return int(device.device_index) if device.device_type == "GPU" else None


def _run(kernel: Kernel, inputs: Sequence[Array]) -> tuple[list[Array], list[str]]:
    """The outputs and any warnings."""
    gpu = _gpu_of(scores_among(inputs))
    if gpu is not None and not _core.HAS_CUDA:
        warn_once_of_host_fallback(True)
    if not _core.HAS_CUDA:
        gpu = None
    threads = kernel.resources.threads or tf.config.threading.get_intra_op_parallelism_threads()
    resources = kernel.resources._replace(threads=threads)
    with tf.device("CPU:0" if gpu is None else f"GPU:{gpu}"):
        inputs = [None if each is None else _brought_here(each, gpu) for each in inputs]
        outputs = [_empty(spec) for spec in kernel.outputs(*map(_spec, inputs))]
        lent = list(map(_lend, inputs)), list(map(_lend, outputs))
        if gpu is None:
            return outputs, kernel.run(*lent, resources) or []
        return outputs, _run_on_gpu(kernel, lent, resources, gpu)


def _empty(spec: Spec) -> Array:
    """TensorFlow holds nearly all of a GPU's memory, so ours must come from it."""
    return _as(spec.dtype, tf.raw_ops.Empty(shape=spec.shape, dtype=_carried(spec.dtype)))


def _brought_here(tensor: Array, gpu: int | None) -> Array:
    if _gpu_of(tensor) == gpu:
        return tensor
    return _as(tensor.dtype, tf.identity(_as(_carried(tensor.dtype), tensor)))


def _run_on_gpu(kernel: Kernel, lent: Any, resources: Resources, gpu: int) -> list[str]:
    """TensorFlow lends no stream, so its work must finish before ours starts, and ours after."""
    borrowed = []

    def allocate(size: int) -> Any:
        try:
            borrowed.append(_empty(Spec((size // 4 + 1,), "float32")))
        except tf.errors.ResourceExhaustedError as error:
            raise LimitError(
                f"{kernel.name}: TensorFlow could not lend {size} bytes of working memory on GPU "
                f"{gpu}; a lower memory_limit makes the call use less"
            ) from error
        tf.test.experimental.sync_devices()  # the memory's last user may still be running
        return _lend(borrowed[-1])

    tf.test.experimental.sync_devices()
    try:
        return kernel.run(lent[0], lent[1], resources._replace(allocate=allocate)) or []
    finally:
        _core.wait_for_default_stream(gpu)
