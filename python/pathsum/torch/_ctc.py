"""The CTC loss, as a function and a module."""

from typing import Any

import torch
from torch import Tensor

from .. import _arguments
from . import _ctc_op
from ._calls import (
    as_lengths,
    as_targets,
    as_tensor,
    beside,
    checked_tensor,
    is_traced,
    is_transformed,
    may_need_gradient,
    where_usable,
)


def _most_labels(ids: Tensor, counts: Tensor) -> int | None:
    """Concatenated targets would otherwise be taken for one long one, and waste memory."""
    if ids.ndim == 2 or is_traced(counts) or is_transformed() or not counts.is_cpu:
        return None
    # The core has yet to validate them, so they may be floats, or out of range.
    whole = [count for count in counts.tolist() if isinstance(count, int)]
    return min(max([0, *whole]), len(ids))


def ctc_loss(
    log_probs: Tensor,
    targets: Any,
    input_lengths: Any,
    target_lengths: Any,
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
    *,
    batch_first: bool = False,
    from_logits: bool = False,
    log_priors: Any = None,
    check: bool | None = None,
    memory_limit: float | None = None,
    threads: int | None = None,
) -> Tensor:
    """The CTC loss, called as `torch.nn.functional.ctc_loss` is.

    Its gradient is the true derivative, whether or not the scores are normalised.

    Args:
        log_probs: `[time, batch, classes]`, or `[time, classes]` for one utterance; float16,
            bfloat16, float32 or float64.
        targets: A padded `[batch, width]` tensor, all the ids end to end, or a list of ids for each
            utterance. Like the lengths, it may be of any integer type, on any device.
        input_lengths: Each utterance's number of frames.
        target_lengths: Each target's length.
        blank: The blank's column. A negative one counts from the end.
        reduction: "none", "sum", or "mean", which first divides each loss by its target's length.
        zero_infinity: Give 0, not +inf, for an utterance that no path can spell. Its gradient is
            zero either way.
        batch_first: `log_probs` is `[batch, time, classes]`.
        from_logits: Apply log-softmax first, which is faster and leaner than doing it yourself.
        log_priors: `[classes]`, subtracted from every frame after any log-softmax. It may require
            grad.
        check: Wait for arguments that are on a GPU, and validate them as those on the host are.
            Otherwise a bad one gives its utterance a NaN loss. The default is to check only under
            `torch.autograd.detect_anomaly()`.
        memory_limit: The most bytes of working memory to use. The default is 4 GiB.
        threads: The most CPU threads to use. The default is `torch.get_num_threads()`.

    Returns:
        The loss, on the scores' device: float64 for float64 scores, and otherwise float32.
    """
    checked_tensor("ctc_loss", "log_probs", log_probs)
    _arguments.check_score_axes(
        "ctc_loss", log_probs.shape, "batch, time" if batch_first else "time, batch"
    )
    _arguments.reduction("ctc_loss", reduction)
    scores = where_usable(log_probs)
    ids = as_targets("ctc_loss", targets, scores)
    if log_priors is not None:
        log_priors = beside(scores, as_tensor("log_priors", log_priors, ids=False))
    counts = as_lengths("target_lengths", target_lengths, scores)
    settings = _ctc_op.Settings(
        blank=_arguments.integer("blank", blank),
        reduction=reduction,
        zero_infinity=bool(zero_infinity),
        batch_first=bool(batch_first),
        from_logits=bool(from_logits),
        check=None if check is None else bool(check),
        keep_tape=may_need_gradient(scores, log_priors),
        most_labels=_most_labels(ids, counts),
        memory_limit=_arguments.byte_count(memory_limit),
        threads=_arguments.thread_count(threads),
    )
    loss = _ctc_op.loss(
        scores,
        ids,
        as_lengths("input_lengths", input_lengths, scores),
        counts,
        log_priors,
        settings,
    )
    return loss if scores is log_probs else loss.to(log_probs.device)


class CTCLoss(torch.nn.CTCLoss):
    """`ctc_loss` as a module, made and called as `torch.nn.CTCLoss` is."""

    __module__ = "pathsum.torch"

    def __init__(
        self,
        blank: int = 0,
        reduction: str = "mean",
        zero_infinity: bool = False,
        *,
        batch_first: bool = False,
        from_logits: bool = False,
        check: bool | None = None,
        memory_limit: float | None = None,
        threads: int | None = None,
    ) -> None:
        _arguments.reduction("ctc_loss", reduction)
        super().__init__(blank, reduction, zero_infinity)
        self.batch_first = batch_first
        self.from_logits = from_logits
        self.check = check
        self.memory_limit = memory_limit
        self.threads = threads

    def forward(
        self,
        log_probs: Tensor,
        targets: Any,
        input_lengths: Any,
        target_lengths: Any,
        *,
        log_priors: Any = None,
    ) -> Tensor:
        """`ctc_loss`, with this module's settings."""
        return ctc_loss(
            log_probs,
            targets,
            input_lengths,
            target_lengths,
            self.blank,
            self.reduction,
            self.zero_infinity,
            batch_first=self.batch_first,
            from_logits=self.from_logits,
            log_priors=log_priors,
            check=self.check,
            memory_limit=self.memory_limit,
            threads=self.threads,
        )

    def extra_repr(self) -> str:
        """The settings that printing the module shows."""
        return (
            f"blank={self.blank}, reduction={self.reduction!r}, zero_infinity={self.zero_infinity}"
        )
