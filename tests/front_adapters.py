"""One way to call each front, with NumPy arrays in and out, so that one test serves them all."""

import importlib.util
import os

import numpy as np
import pytest
import torch
from backends import BFLOAT16

import pathsum
import pathsum.torch

# Before either starts: several devices to shard over, and a GPU left for the other frameworks.
os.environ.setdefault("JAX_NUM_CPU_DEVICES", "4")
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")


def require(name):
    """Skips the test if a package is missing, unless `scripts/test --frameworks` forbids that."""
    if not os.getenv("PATHSUM_TEST_ALL_FRONTS") and importlib.util.find_spec(name) is None:
        pytest.skip(f"{name} is not installed", allow_module_level=True)


def framework(name):
    """The module, and pathsum's front for it."""
    require(name)
    return importlib.import_module(name), importlib.import_module(f"pathsum.{name}")


class Front:
    """`differentiate` gives a function's values, and the gradients of their weighted sum."""

    raises = True
    """Whether bad ids are an error, and not NaN."""
    warns = False

    def ctc_loss(self, logits, targets, lengths, counts, blank=0, priors=None, weights=None):
        def losses(scores, *log_priors):
            return self.ctc(scores, targets, lengths, counts, blank, (*log_priors, None)[0])

        return self.differentiate(losses, weights, logits, *([] if priors is None else [priors]))


class Torch(Front):
    warns = True
    library = pathsum.torch

    def differentiate(self, function, weights, *arrays):
        tensors = [
            torch.tensor(a.astype(np.float32)).bfloat16()
            if a.dtype == BFLOAT16
            else torch.tensor(a)
            for a in arrays
        ]
        values = function(*(each.requires_grad_() for each in tensors))
        upstream = torch.ones_like(values) if weights is None else torch.tensor(weights)
        gradients = torch.autograd.grad(values, tensors, upstream.to(values.dtype))
        return values.detach().numpy(), *(
            each.double().numpy().astype(like.dtype)
            for each, like in zip(gradients, arrays, strict=True)
        )

    def ctc(self, logits, targets, lengths, counts, blank, priors):
        options = {"batch_first": True, "from_logits": True, "log_priors": priors}
        return pathsum.torch.ctc_loss(logits, targets, lengths, counts, blank, "none", **options)


class Jax(Front):
    def __init__(self, mode):
        self.jax, self.library = framework("jax")
        self.is_compiled, self.warns = mode != "eager", mode == "eager"
        self.raises = mode != "gpu"
        try:
            self.device = self.jax.devices("gpu" if mode == "gpu" else "cpu")[0]
        except RuntimeError:
            pytest.skip("JAX finds no GPU")

    def differentiate(self, function, weights, *arrays):
        def both(*given):
            values, pull = self.jax.vjp(function, *given)
            upstream = np.ones(values.shape) if weights is None else weights
            return values, *pull(self.jax.numpy.asarray(upstream, values.dtype))

        return self.run(both, *arrays)

    def run(self, function, *arrays):
        with self.jax.enable_x64(arrays[0].dtype == float), self.jax.default_device(self.device):
            function = self.jax.jit(function) if self.is_compiled else function
            return tuple(map(np.asarray, function(*map(self.jax.numpy.asarray, arrays))))

    def ctc(self, logits, targets, lengths, counts, blank, priors):
        frames, labels = (
            (np.arange(array.shape[1]) >= np.asarray(sizes)[:, None]).astype(np.float32)
            for array, sizes in ((logits, lengths), (targets, counts))
        )
        return self.library.ctc_loss(
            logits, frames, targets, labels, blank_id=blank, log_priors=priors
        )


class TensorFlow(Front):
    def __init__(self, mode):
        self.tf, self.library = framework("tensorflow")
        self.mode, self.warns, self.raises = mode, mode == "eager", mode not in ("xla", "gpu")
        if mode == "gpu" and not self.tf.config.list_physical_devices("GPU"):
            pytest.skip("TensorFlow finds no GPU")

    def differentiate(self, function, weights, *arrays):
        def both(*given):
            with self.tf.GradientTape() as tape:
                tape.watch(given)
                values = function(*given)
            upstream = None if weights is None else self.tf.cast(weights, values.dtype)
            return values, *tape.gradient(values, given, upstream)

        return self.run(both, *arrays)

    def run(self, function, *arrays):
        tf = self.tf
        if self.mode == "xla":
            function = tf.function(function, jit_compile=True, autograph=False)
        elif self.mode != "eager":
            unknown = [tf.TensorSpec([None] * each.ndim, each.dtype) for each in arrays]
            function = tf.function(function, input_signature=unknown, autograph=False)
        with tf.device("GPU" if self.mode == "gpu" else "CPU"):
            return tuple(map(np.asarray, function(*map(tf.constant, arrays))))

    def ctc(self, logits, targets, lengths, counts, blank, priors):
        return self.library.ctc_loss(
            targets, logits, counts, lengths, False, blank_index=blank, log_priors=priors
        )


TRACED = [
    "jax-eager",
    "jax-jit",
    "tensorflow-eager",
    "tensorflow-function",
    pytest.param("jax-gpu", marks=pytest.mark.gpu),
    pytest.param("tensorflow-gpu", marks=pytest.mark.gpu),
]


def front_named(name):
    library, _, mode = name.partition("-")
    return Torch() if library == "torch" else {"jax": Jax, "tensorflow": TensorFlow}[library](mode)
