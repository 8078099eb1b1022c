"""A quick comparison of the installed back ends with the float64 reference."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from ._align import align
from ._backends import backends, forced_cpu_backend
from ._ctc import ctc_loss
from ._decoder import Decoder
from ._fsa import EPSILON, Fsa
from ._gpu_array import GpuArray
from ._graph_score import graph_score
from ._ngram import NgramLm
from ._tokens import Tokens
from ._transducer import FORMS, rnnt_loss

_TOLERANCE = 1e-5

_Operation = Callable[..., tuple[Any, ...]]


def self_check() -> dict[str, float]:
    """Runs every back end that this machine can on a few small problems, in about a second.

    Returns:
        Each one's largest error against the reference: relative for losses, absolute for gradients.

    Raises:
        RuntimeError: An error is above 1e-5.
    """
    names = [name for name, backend in backends().items() if backend.usable and name != "reference"]
    errors = dict.fromkeys(names, 0.0)
    for operation, scores, arguments in _problems():
        exact = scores.astype(np.float64)
        right_losses, right_gradient = _solve("reference", operation, exact, arguments)
        for name in names:
            losses, gradient = _solve(name, operation, scores, arguments)
            error = np.maximum(
                np.abs(losses / right_losses - 1).max(), np.abs(gradient - right_gradient).max()
            )
            errors[name] = float(np.maximum(errors[name], error))
    wrong = {name: error for name, error in errors.items() if not error <= _TOLERANCE}
    if wrong:
        raise RuntimeError(f"these back ends differ from pathsum's reference: {wrong}")
    return errors


def _problems() -> list[tuple[_Operation, Any, dict[str, Any]]]:
    random = np.random.default_rng(0)
    problems: list[tuple[_Operation, Any, dict[str, Any]]] = []
    for dtype, from_logits, memory_limit in itertools.product(
        (np.float32, np.float64), (False, True), (None, 200_000)
    ):
        scores = (2 * random.standard_normal((3, 150, 37))).astype(dtype)
        scores[2, :, 1] = -1e9  # too low for floats, on every path of the third target
        arguments = {
            "targets": [*(random.integers(2, 37, count) for count in (70, 0)), [5, 1, 5, 5]],
            "lengths": [150, 41, 9],
            "from_logits": from_logits,
            "log_priors": random.standard_normal(37),
            "memory_limit": memory_limit,
        }
        problems.append((ctc_loss, scores, arguments))

    arcs = [(*pair, pair[1] % 7, random.normal(-2)) for pair in np.ndindex(12, 12)]
    graph = Fsa([*arcs, (3, 5, EPSILON, -1), (5, 3, EPSILON, -1)], [4])
    for semiring in ("log", "tropical"):
        scores = 2 * random.standard_normal((5, 12, 7), np.float32)
        scores[:2, -1, 3:6] = [[-1e2], [-1e4]]  # too low for scaled floats, and for scaled doubles
        arguments = {"graphs": graph, "lengths": [12, 12, 9, 1, 5], "semiring": semiring}
        problems.append((graph_score, scores, arguments))

    targets = [random.integers(1, 37, count) for count in (60, 5)]
    arguments = {"targets": targets, "lengths": [150, 41], "from_logits": True}
    problems.append((_best_paths, 2 * random.standard_normal((2, 150, 37), np.float32), arguments))

    tokens, wide = Tokens(["<blk>", "|", "a", "b"]), {"beam": 50, "lattice_beam": 50}
    words = Fsa([(0, 1, 2, 1, -1), (1, 0, 3, 2, -2), (1, 0, EPSILON, EPSILON, -0.5)], [0])
    for decoder in (
        Decoder(tokens, lm=NgramLm.estimate(["a ab", "ba a"], 2)),
        Decoder(tokens, graph=words, topology="ctc"),
    ):
        scores = 2 * random.standard_normal((2, 5, 4), np.float32)
        problems.append((_best_texts, scores, {"decoder": decoder.with_options(**wide)}))

    for form in FORMS:
        arguments = {"targets": [random.integers(18, size=count) for count in (9, 2)], "form": form}
        problems.append((rnnt_loss, random.standard_normal((2, 12, 10, 19), np.float32), arguments))
    return problems


def _best_texts(scores: Any, decoder: Decoder, **arguments: Any) -> tuple[Any, Any]:
    """The lengths of the texts stand in for the gradient."""
    found = [*itertools.chain(*decoder.decode(scores, nbest=4, from_logits=True, **arguments))]
    return np.array([each.score for each in found]), np.array([len(each.text) for each in found])


def _best_paths(scores: Any, **arguments: Any) -> tuple[Any, Any]:
    """Paths stand in for the gradient."""
    found = align(scores, **arguments)
    return np.array([each.score for each in found]), np.concatenate([each.path for each in found])


def _solve(backend: str, operation: _Operation, scores: Any, arguments: dict[str, Any]) -> Any:
    if backend == "reference":
        arguments = {**arguments, "memory_limit": None}
    if backend != "cuda":
        with forced_cpu_backend(backend):
            return operation(scores, **arguments)
    results = operation(GpuArray.copy_of(scores), **arguments)
    return [each.to_numpy() if isinstance(each, GpuArray) else each for each in results]
