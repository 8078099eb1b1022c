"""`graph_score` and LF-MMI, which are both sums with parameters.

Without parameters, the forward pass saves each utterance's gradient, and the backward pass scales
it. Their derivative mixes the utterances, so with them the backward pass does the sum again.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from .. import _arguments, _core
from .._arguments import Resources
from .._fsa import Fsa
from .._graph_score import Graphs, checked_graphs
from .._lexicon import Lexicon
from .._mmi import MmiModel
from .._ngram import NgramLm
from .._tokens import Tokens
from .arguments import as_batch, check_axes, parameters_of
from .kernel import Array, Front, Kernel, Spec


@dataclass(frozen=True)
class _Sum:
    name: str
    call: Callable[..., list[str]]
    """Takes the scores, ids, options, outputs and resources, all lent."""
    resources: Resources
    can_split: bool = True

    def forward(
        self, front: Front, saves: bool, parameters: Array, scores: Array, *ids: Array
    ) -> Sequence[Array]:
        gradients = int(saves and parameters is None)
        values, *saved = front.call(self._kernel(gradients), parameters, None, scores, *ids)
        return (values, abs(values) == math.inf, *saved) if saves else (values,)

    def backward(
        self,
        front: Front,
        upstream: Array,
        saved: Sequence[Array],
        parameters: Array,
        scores: Array,
        *ids: Array,
    ) -> tuple[Array, Array]:
        weights, of_parameters = front.where(saved[0], 0, upstream), None
        if parameters is None:
            # A value that the caller masked out gives no NaN.
            weights = weights[:, None, None]
            of_scores = front.where(weights == 0, 0, saved[1] * weights)
        else:
            _, of_scores, summed = front.call(self._kernel(2), parameters, weights, scores, *ids)
            of_parameters = front.cast(summed, front.dtype_name(parameters))
        return of_parameters, front.cast(of_scores, front.dtype_name(scores))

    def _kernel(self, gradients: int) -> Kernel:
        """It gives the values, and then so many of the scores' gradient and the parameters'."""
        return Kernel(self.name, partial(self._outputs, gradients), self._run, self.resources)

    @staticmethod
    def _outputs(gradients: int, parameters: Spec, _: Spec, scores: Spec, *__: Spec) -> list[Spec]:
        arrays = (scores, parameters)[:gradients]
        values = Spec(scores.shape[:1], scores.loss_dtype)
        return [values, *(Spec(each.shape, each.loss_dtype) for each in arrays)]

    def _run(self, inputs: Sequence[Any], outputs: Sequence[Any], resources: Resources) -> Any:
        parameters, weights, scores, *ids = inputs
        written = (*outputs, None, None)[:3]
        return self.call(scores, tuple(ids), (parameters, weights, False), written, resources)


def graph_score(
    front: Front,
    given: Any,
    graphs: Graphs,
    lengths: Any,
    arc_scores: Any,
    semiring: str,
    resources: Resources,
) -> Array:
    name = "graph_score"
    scores, ids, is_batch = as_batch(front, name, "scores", given, {"lengths": lengths})
    fsa = checked_graphs(graphs, semiring, scores.shape)
    parameters = parameters_of(front, name, "arc_scores", arc_scores)
    check_axes(name, "arc_scores", parameters, "arcs")
    core = fsa._current()

    def call(lent: Any, integers: tuple[Any], *others: Any) -> list[str]:
        return _core.graph_score(lent, core, integers[0], semiring, *others)

    loss = _Sum(name, call, resources, can_split=not fsa.is_batch)
    totals = front.differentiable(loss, parameters, scores, *ids)
    return totals if is_batch else totals[0]


class Mmi:
    """The part of an `MMILoss` that is the same in each front."""

    def __init__(
        self,
        tokens: Tokens,
        lm: NgramLm | Fsa,
        *,
        lexicon: Lexicon | None = None,
        den_scale: float = 1.0,
        reduction: str = "sum",
        zero_infinity: bool = False,
        trainable: bool = False,
        memory_limit: float | None = None,
        threads: int | None = None,
    ) -> None:
        self._reduction = _arguments.reduction("MMILoss", reduction)
        self._model = MmiModel(tokens, lm, lexicon, den_scale, trainable, memory_limit)
        self._zero_infinity = bool(zero_infinity)
        # Plain numbers, so that a pickle does not name the private `Resources`.
        self._threads = _arguments.thread_count(threads)
        self._memory_limit = _arguments.byte_count(memory_limit)

    def _loss(
        self, front: Front, given: Any, transcripts: tuple[Any, Any, Any], lm_scores: Any
    ) -> Array:
        name, (targets, lengths, target_lengths) = "MMILoss", transcripts
        if targets is None:
            raise TypeError("MMILoss: targets is None, but must hold each utterance's ids")
        if not front.owns(targets):
            targets = self._model.with_word_ids(targets, len(getattr(given, "shape", ())) != 2)
        named = {"targets": targets, "target_lengths": target_lengths, "lengths": lengths}
        scores, ids, is_batch = as_batch(front, name, "log_probs", given, named)
        parameters = parameters_of(front, name, "lm_scores", lm_scores)
        check_axes(name, "lm_scores", parameters, "scores")
        core, resources = self._model.core, Resources(self._threads, self._memory_limit)
        loss = _Sum(name, lambda lent, *rest: _core.mmi_loss(lent, core, *rest), resources)
        losses = front.differentiable(loss, parameters, scores, *ids)
        if self._zero_infinity:
            losses = front.where(losses == math.inf, 0, losses)
        if self._reduction == "none":
            return losses if is_batch else losses[0]
        if self._reduction == "mean":
            dtype = front.dtype_name(losses)
            counts = front.sum(front.cast(ids[0] >= 0, dtype), 1) if ids[1] is None else ids[1]
            counts = front.cast(counts, dtype)
            losses /= front.where(counts < 1, 1, counts) * front.sum(front.ones_like(losses))
        return front.sum(losses)
