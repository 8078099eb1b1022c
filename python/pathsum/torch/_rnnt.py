"""The transducer loss, as a function and a module."""

from typing import Any

import torch
from torch import Tensor

from .. import _arguments
from .._transducer import check_joiner_axes, form_number
from . import _rnnt_op
from ._calls import as_lengths, as_targets, as_tensor, beside, checked_tensor, where_usable


def reduced(losses: Tensor, reduction: str) -> Tensor:
    """The mean is over utterances, and is 0 if there are none."""
    if reduction == "none":
        return losses
    return losses.mean() if reduction == "mean" and losses.shape[0] > 0 else losses.sum()


def rnnt_loss(
    logits: Tensor,
    targets: Any,
    logit_lengths: Any,
    target_lengths: Any,
    blank: int = -1,
    clamp: float = -1,
    reduction: str = "mean",
    fused_log_softmax: bool = True,
    *,
    form: str = "regular",
    delay_penalty: float = 0.0,
    starts: Any = None,
    check: bool | None = None,
    memory_limit: float | None = None,
    threads: int | None = None,
) -> Tensor:
    """The transducer (RNN-T) loss, called as `torchaudio.functional.rnnt_loss` is.

    Args:
        logits: The joiner's output, `[batch, time, labels + 1, classes]`, with any strides and any
            amount of padding; float16, bfloat16, float32 or float64.
        targets: A padded `[batch, width]` tensor, all the ids end to end, or a list of ids for each
            utterance. Like the lengths, it may be of any integer type, on any device.
        logit_lengths: Each utterance's number of frames.
        target_lengths: Each target's length.
        blank: The blank's column. A negative one counts from the end.
        clamp: If positive, each element of a loss's gradient is limited to this size, before the
            reduction or anything after it scales the gradient.
        reduction: "none", "sum", or "mean", which is over utterances.
        fused_log_softmax: False takes `logits` as log-probabilities, which need not be normalised.
        form: "regular", where a frame may write any number of labels; "modified", where a label
            uses up its frame; or "constrained", where it also pays for the blank after it.
        delay_penalty: A label written at frame t of T gains this times `(T - 1) / 2 - t`.
        starts: `[batch, time]`, for a pruned joiner: row r of frame t is the output after
            `starts[t] + r` labels. `pruned_rnnt_loss` finds these for you.
        check: Wait for arguments that are on a GPU, and validate them as those on the host are.
            Otherwise a bad one gives its utterance a NaN loss. The default is to check only under
            `torch.autograd.detect_anomaly()`.
        memory_limit: The most bytes of working memory to use. The default is 4 GiB.
        threads: The most CPU threads to use. The default is `torch.get_num_threads()`.

    Returns:
        The loss, on the logits' device: float64 for float64 logits, and otherwise float32. An
        utterance with no path gets +inf and a zero gradient.
    """
    check_joiner_axes("rnnt_loss", checked_tensor("rnnt_loss", "logits", logits).shape)
    _arguments.reduction("rnnt_loss", reduction)
    scores = where_usable(logits)
    settings = _rnnt_op.Settings(
        blank=_arguments.integer("blank", blank),
        from_logits=bool(fused_log_softmax),
        form=form_number("rnnt_loss", form),
        delay_penalty=_arguments.real("delay_penalty", delay_penalty),
        clamp=_arguments.real("clamp", clamp),
        check=None if check is None else bool(check),
        memory_limit=_arguments.byte_count(memory_limit),
        threads=_arguments.thread_count(threads),
    )
    losses = _rnnt_op.losses(
        scores,
        as_targets("rnnt_loss", targets, scores),
        as_lengths("logit_lengths", logit_lengths, scores),
        as_lengths("target_lengths", target_lengths, scores),
        settings,
        None if starts is None else beside(scores, as_tensor("starts", starts)),
    )
    return reduced(losses, reduction).to(logits.device)


class RNNTLoss(torch.nn.Module):
    """`rnnt_loss` as a module, made and called as `torchaudio.transforms.RNNTLoss` is."""

    __module__ = "pathsum.torch"

    def __init__(
        self,
        blank: int = -1,
        clamp: float = -1.0,
        reduction: str = "mean",
        fused_log_softmax: bool = True,
        *,
        form: str = "regular",
        delay_penalty: float = 0.0,
        check: bool | None = None,
        memory_limit: float | None = None,
        threads: int | None = None,
    ) -> None:
        super().__init__()
        form_number("rnnt_loss", form)
        self.blank = blank
        self.clamp = clamp
        self.reduction = _arguments.reduction("rnnt_loss", reduction)
        self.fused_log_softmax = fused_log_softmax
        self.form = form
        self.delay_penalty = delay_penalty
        self.check = check
        self.memory_limit = memory_limit
        self.threads = threads

    def forward(
        self, logits: Tensor, targets: Any, logit_lengths: Any, target_lengths: Any
    ) -> Tensor:
        """`rnnt_loss`, with this module's settings."""
        return rnnt_loss(
            logits,
            targets,
            logit_lengths,
            target_lengths,
            self.blank,
            self.clamp,
            self.reduction,
            self.fused_log_softmax,
            form=self.form,
            delay_penalty=self.delay_penalty,
            check=self.check,
            memory_limit=self.memory_limit,
            threads=self.threads,
        )

    def extra_repr(self) -> str:
        """The settings that printing the module shows."""
        return f"blank={self.blank}, reduction={self.reduction!r}, form={self.form!r}"
