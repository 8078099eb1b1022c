"""Forced alignment with results of a fixed shape, which a compiled program can go on with."""

from collections.abc import Sequence
from typing import Any

from .. import _arguments, _core
from .._alignment import PaddedAlignment
from .._arguments import Resources
from .arguments import as_batch, parameters_of
from .kernel import Front, Kernel, Spec


def align(
    front: Front,
    given: Any,
    transcripts: tuple[Any, Any, Any],
    options: tuple[int, bool, Any],
    resources: Resources,
) -> PaddedAlignment:
    (targets, lengths, target_lengths), (blank, from_logits, log_priors) = transcripts, options
    if targets is None:
        raise TypeError("align: targets is None, but must hold each utterance's ids")
    named = {"targets": targets, "target_lengths": target_lengths, "lengths": lengths}
    scores, ids, is_batch = as_batch(front, "align", "log_probs", given, named)
    blank, from_logits = _arguments.integer("blank", blank), bool(from_logits)

    def outputs(_: Spec, frames: Spec, labels: Spec, *__: Spec) -> list[Spec]:
        counts = Spec(frames.shape[:2], "int32"), Spec(labels.shape, "int32")
        return [*counts, Spec(frames.shape[:1], frames.loss_dtype)]

    def run(inputs: Sequence[Any], written: Sequence[Any], lent: Resources) -> None:
        priors, frames, *counts = inputs
        found = _core.align(
            "align", frames, tuple(counts), (blank, from_logits, priors), False, lent
        )
        _core.write_alignments(found, tuple(written), lent)

    priors = parameters_of(front, "align", "log_priors", log_priors)
    arrays = front.without_gradient(Kernel("align", outputs, run, resources), priors, scores, *ids)
    return PaddedAlignment(*(each if is_batch else each[0] for each in arrays))
