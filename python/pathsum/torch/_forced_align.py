"""Forced alignment with torchaudio's signatures."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._align import align_ids
from ._calls import checked_tensor


@dataclass
class TokenSpan:
    """One token's frames, as torchaudio gives them. `end` is exclusive."""

    __module__ = "pathsum.torch"

    token: int
    """Its id."""
    start: int
    """Its first frame."""
    end: int
    """The frame after its last."""
    score: float
    """The mean of its frames' scores."""

    def __len__(self) -> int:
        return self.end - self.start


class _AlignmentError(ValueError, RuntimeError):
    """torchaudio raises one or the other, and programs catch them."""


def forced_align(
    log_probs: Tensor,
    targets: Any,
    input_lengths: Any = None,
    target_lengths: Any = None,
    blank: int = 0,
    *,
    memory_limit: float | None = None,
    threads: int | None = None,
) -> tuple[Tensor, Tensor]:
    """`torchaudio.functional.forced_align`, for any batch size and any length.

    Args:
        log_probs: `[batch, time, classes]`, on any device.

    The other arguments are those of `pathsum.align`.

    Returns:
        Each frame's class, with the targets' type, and its score in `log_probs`. Both are
        `[batch, time]`, on the scores' device. Frames past a length hold the blank and 0.
        The scores carry their gradient.
    """
    checked_tensor("forced_align", "log_probs", log_probs)
    scores = log_probs.detach()
    transcripts = (targets, target_lengths, input_lengths)
    try:
        found = align_ids(
            "forced_align",
            scores,
            transcripts,
            (blank, False, None),
            memory_limit,
            threads,
            may_warn=False,
        )
    except ValueError as error:
        raise _AlignmentError(*error.args) from None
    alignments = found if scores.dim() == 3 else [found]
    columns = np.full((len(alignments), scores.shape[-2]), blank % scores.shape[-1], np.int64)
    lengths = [len(each.path) for each in alignments]
    for row, alignment in zip(columns, alignments, strict=True):
        row[: len(alignment.path)] = alignment.path
    paths = torch.from_numpy(columns.reshape(scores.shape[:-1])).to(scores.device)
    taken = log_probs.gather(-1, paths.unsqueeze(-1)).squeeze(-1)
    if any(length < columns.shape[1] for length in lengths):
        is_padding = np.arange(columns.shape[1]) >= np.array(lengths)[:, None]
        taken.masked_fill_(torch.from_numpy(is_padding).reshape(taken.shape).to(scores.device), 0)
    is_int32 = isinstance(targets, Tensor) and targets.dtype == torch.int32
    return paths.int() if is_int32 else paths, taken


def merge_tokens(tokens: Tensor, scores: Tensor, blank: int = 0) -> Any:
    """`torchaudio.functional.merge_tokens`: a `TokenSpan` for each run of a path but the blanks.

    Args:
        tokens: `[time]`, from `forced_align`. For `[batch, time]` the result is a list of lists.
        scores: Of the same shape.
        blank: The blank's column, from 0.
    """
    checked_tensor("merge_tokens", "tokens", tokens)
    checked_tensor("merge_tokens", "scores", scores)
    if tokens.shape != scores.shape or tokens.dim() not in (1, 2):
        raise ValueError(
            f"merge_tokens: tokens has shape {list(tokens.shape)} and scores {list(scores.shape)}, "
            "but both must be [time], or both [batch, time]"
        )
    if blank < 0:
        raise ValueError(f"merge_tokens: blank is {blank}, but must count from 0, as tokens do")
    paths, values = tokens.detach().cpu().numpy(), scores.detach().cpu().double().numpy()
    if paths.ndim == 1:
        return _spans_of(paths, values, blank)
    return [_spans_of(*pair, blank) for pair in zip(paths, values, strict=True)]


def _spans_of(path: Any, scores: Any, blank: int) -> list[TokenSpan]:
    if len(path) == 0:
        return []
    starts = np.flatnonzero(np.r_[True, path[1:] != path[:-1]])
    ends = np.r_[starts[1:], len(path)]
    means = np.add.reduceat(scores, starts) / (ends - starts)
    is_token = path[starts] != blank
    return list(
        map(TokenSpan, *(each[is_token].tolist() for each in (path[starts], starts, ends, means)))
    )
