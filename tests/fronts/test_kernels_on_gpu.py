"""What the fronts for JAX and TensorFlow share, on a GPU's arrays, with NumPy for the framework."""

from types import SimpleNamespace

import numpy as np
from backends import Backend

from pathsum._arguments import host_resources
from pathsum._graph_fronts import alignment
from pathsum._graph_fronts.ctc import Ctc
from pathsum._graph_fronts.kernel import Spec


def front_on(backend):
    def call(kernel, *inputs):
        specs = kernel.outputs(
            *(None if a is None else Spec(a.shape, a.dtype.name) for a in inputs)
        )
        outputs = [backend.put(np.zeros(*spec)) for spec in specs]
        kernel.run(
            [None if a is None else backend.put(a) for a in inputs], outputs, kernel.resources
        )
        return list(map(backend.get, outputs))

    return SimpleNamespace(
        call=call,
        without_gradient=call,
        owns=lambda values: isinstance(values, np.ndarray),
        asarray=np.asarray,
        dtype_name=lambda array: array.dtype.name,
        cast=np.ndarray.astype,
        sum=np.sum,
    )


def test_a_gpu_gives_what_the_cpu_does(gpu_backend):
    random, resources = np.random.default_rng(0), host_resources()
    logits, priors = random.standard_normal((2, 7, 4), np.float32), np.float32([-1, -2, -3, -1])
    targets, counts, lengths = np.int32([[1, 1, 2], [3, 9, 9]]), np.int32([3, 1]), np.int32([7, 4])

    def results(front):
        loss, arguments = Ctc(0, resources), (priors, logits, targets, counts, lengths)
        values, *saved = loss.forward(front, True, *arguments)
        gradients = loss.backward(front, np.float32([1, -2]), saved, *arguments)
        options = 0, True, priors
        aligned = alignment.align(front, logits, (targets, lengths, counts), options, resources)
        return values, *gradients, *aligned

    for ours, right in zip(
        *(results(front_on(b)) for b in (gpu_backend, Backend("cpu"))), strict=True
    ):
        np.testing.assert_allclose(ours, right, atol=1e-5)
