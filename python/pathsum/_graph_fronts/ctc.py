"""CTC from logits, in two phases, so that the gradient is written once, already scaled."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from .. import _core
from .._arguments import Resources
from .._ctc import tape_shapes
from .kernel import Array, Front, Kernel, Spec


@dataclass(frozen=True)
class Ctc:
    """Its parameters are the log-priors, and its ids the targets, their lengths and the frames."""

    blank: int
    resources: Resources
    batch_first: bool = True
    name = "ctc_loss"
    can_split = True

    def forward(
        self, front: Front, saves: bool, parameters: Array, scores: Array, *ids: Array
    ) -> Sequence[Array]:
        kernel = Kernel(self.name, partial(self._outputs, saves), self._forward, self.resources)
        return front.call(kernel, parameters, scores, *ids)

    def backward(
        self,
        front: Front,
        upstream: Array,
        saved: Sequence[Array],
        parameters: Array,
        scores: Array,
        *ids: Array,
    ) -> tuple[Array, Array]:
        def gradient(of_logits: bool) -> Array:
            def outputs(like: Spec, *_: Spec) -> list[Spec]:
                return [like if of_logits else Spec(like.shape, like.loss_dtype)]

            kernel = Kernel(self.name, outputs, partial(self._backward, of_logits), self.resources)
            return front.call(kernel, scores, upstream, *saved)[0]

        if parameters is None:
            return None, gradient(True)
        of_priors = -front.sum(gradient(False), (0, 1))
        return front.cast(of_priors, front.dtype_name(parameters)), gradient(True)

    def _outputs(self, saves: bool, _: Spec, scores: Spec, targets: Spec, *__: Spec) -> list[Spec]:
        batch, frames = scores.shape[:2] if self.batch_first else scores.shape[1::-1]
        occupancy, index = tape_shapes(batch, frames, scores.shape[2], targets.shape[1])
        tape = [Spec(occupancy, scores.loss_dtype), Spec(index, "int32")]
        return [Spec((batch,), scores.loss_dtype), *(tape if saves else [])]

    def _forward(
        self, inputs: Sequence[Any], outputs: Sequence[Any], resources: Resources
    ) -> list[str]:
        priors, scores, targets, target_lengths, lengths = inputs
        return _core.ctc_forward(
            scores,
            self.batch_first,
            (targets, target_lengths, lengths),
            (self.blank, True, priors, False),
            "none",
            False,
            outputs[0],
            (outputs[1], outputs[2]) if len(outputs) > 1 else None,
            resources,
        )

    def _backward(
        self, of_logits: bool, inputs: Sequence[Any], outputs: Sequence[Any], resources: Resources
    ) -> None:
        scores, upstream, occupancy, index = inputs
        logits, tape = scores if of_logits else None, (occupancy, index)
        _core.ctc_backward(logits, self.batch_first, tape, upstream, "none", outputs[0], resources)
