"""The pruned transducer loss (Kuang et al., 2022).

A joiner that only adds its inputs is cheap to sum over every node. Its paths show which few labels
matter at each frame, and the real joiner is run on those alone.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .. import _arguments
from .._transducer import form_number
from . import _rnnt_op
from ._calls import as_lengths, as_targets, beside, checked_tensor, where_usable
from ._rnnt import reduced
from ._rnnt_arcs import Arcs, additive_scores, check_projections, sum_arcs

_OPERATION = "pruned_rnnt_loss"


def window_sums(values: Tensor, width: int) -> Tensor:
    """The sum of each run of `width` along the last axis."""
    running = values.cumsum(-1)
    sums = running[..., width - 1 :].clone()
    sums[..., 1:] -= running[..., : sums.shape[-1] - 1]
    return sums


def best_starts(shares: Arcs, width: int) -> Tensor:
    """For each frame, the first of the `width` rows that keep the most of its paths.

    Those that leave the frame from the window count, less those that enter it from below.
    """
    kept = window_sums(shares.blank, width)
    kept[..., 1:] -= shares.label[:, : kept.shape[1], : kept.shape[2] - 1]
    return kept.argmax(2)


def connected_starts(starts: Tensor, boundary: Tensor, width: int, is_regular: bool) -> Tensor:
    """The starts, moved so that the windows hold a path wherever any can.

    They begin at 0, end on the last label, never fall, and rise no faster than a path can.
    """
    frames = torch.arange(starts.shape[1], device=starts.device)
    label_ends, frame_ends = boundary.to(starts.device, torch.int64)[:, 2:, None].unbind(1)
    starts = starts.where(frames < frame_ends - 1, (label_ends - width + 1).clamp(min=0))

    def least_from_here(values: Tensor) -> Tensor:
        return values.flip(1).cummin(1).values.flip(1)

    fastest = frames * (width - 1 if is_regular else 1)
    return fastest - least_from_here(fastest - least_from_here(starts)).clamp(min=0)


def pruned_inputs(encoded: Tensor, predicted: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
    """Both as `[batch, time, width, features]`, given each frame's `rows` of `predicted`."""
    batch, count, features = predicted.shape
    firsts = torch.arange(batch, device=rows.device)[:, None, None] * count
    chosen = predicted.reshape(batch * count, features).index_select(0, (rows + firsts).flatten())
    return encoded[:, :, None].expand(*rows.shape, -1), chosen.view(*rows.shape, features)


def _padded(targets: Any, counts: Tensor, lm: Tensor) -> Tensor:
    """With a column for each of `lm`'s labels."""
    ids = as_targets(_OPERATION, targets, lm)
    if ids.ndim == 1:
        lengths = counts.tolist()
        if sum(lengths) != len(ids) or min(lengths, default=0) < 0:
            raise ValueError(
                f"{_OPERATION}: the target lengths are {lengths}, but the concatenated targets "
                f"hold {len(ids)} ids"
            )
        rows = list(ids.split(lengths))
        ids = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True) if rows else ids[:, None]
    width = max(lm.shape[1] - 1, 0) if lm.ndim == 3 else 0
    ids = ids[:, :width] if ids.is_floating_point() and ids.numel() else ids[:, :width].long()
    return torch.nn.functional.pad(ids, (0, width - ids.shape[1]), value=-1)


def _boundary(am: Tensor, frame_counts: Tensor, label_counts: Tensor) -> Tensor:
    for name, counts in ("logit_lengths", frame_counts), ("target_lengths", label_counts):
        if counts.is_floating_point() and len(counts) > 0:
            raise TypeError(f"{_OPERATION}: {name} are {counts.dtype}, but must be integers")
        if counts.shape != am.shape[:1]:
            raise ValueError(
                f"{_OPERATION}: there are {len(counts)} {name}, but am has shape {list(am.shape)}"
            )
    device = label_counts.device if frame_counts.is_cpu else frame_counts.device
    ends = torch.stack([each.to(device, torch.int64) for each in (label_counts, frame_counts)], 1)
    return torch.nn.functional.pad(ends, (2, 0))


def _checked_inputs(joiner_inputs: Any, am: Tensor, lm: Tensor) -> tuple[Tensor, Tensor]:
    if not isinstance(joiner_inputs, (tuple, list)) or len(joiner_inputs) != 2:
        raise TypeError(f"{_OPERATION}: joiner_inputs must be a pair of tensors")
    for given, like, name in zip(joiner_inputs, (am, lm), ("am", "lm"), strict=True):
        shape = checked_tensor(_OPERATION, "a joiner input", given).shape
        if shape[:-1] != like.shape[:2]:
            raise ValueError(
                f"{_OPERATION}: a joiner input has shape {list(shape)}, but must have {name}'s, "
                f"{list(like.shape)}, in all but the last axis"
            )
    return joiner_inputs[0], joiner_inputs[1]


def pruned_rnnt_loss(
    am: Tensor,
    lm: Tensor,
    joiner: Callable[[Tensor, Tensor], Tensor],
    targets: Any,
    logit_lengths: Any,
    target_lengths: Any,
    *,
    joiner_inputs: tuple[Tensor, Tensor] | None = None,
    prune_range: int = 5,
    blank: int = -1,
    lm_only_scale: float = 0.25,
    form: str = "regular",
    delay_penalty: float = 0.0,
    reduction: str = "mean",
    check: bool | None = None,
    memory_limit: float | None = None,
    threads: int | None = None,
) -> tuple[Tensor, Tensor]:
    """The transducer loss, with the joiner run on only `prune_range` labels for each frame.

    Args:
        am: The encoder's output, projected to `[batch, time, classes]`.
        lm: The predictor's output, projected to `[batch, labels + 1, classes]`. Row u has seen u
            labels.
        joiner: Called once, with its two inputs as `[batch, time, prune_range, features]`. It
            returns logits of `[batch, time, prune_range, classes]`.
        joiner_inputs: What the joiner joins: `[batch, time, features]` and
            `[batch, labels + 1, features]`. The default is `am` and `lm`.
        prune_range: The rows that a frame keeps, so it can write one fewer labels than this.
        lm_only_scale: The part of the simple loss's scores that comes from `lm` alone.

    The other arguments are `rnnt_loss`'s.

    Returns:
        The pruned loss, and the simple one, whose joiner is `am + lm`. Train on both, as in
        `pruned + 0.5 * simple`, since it is the simple one that learns where to prune.
    """
    checked_tensor(_OPERATION, "am", am)
    checked_tensor(_OPERATION, "lm", lm)
    _arguments.reduction(_OPERATION, reduction)
    settings = _rnnt_op.Settings(
        blank=_arguments.integer("blank", blank),
        form=form_number(_OPERATION, form),
        delay_penalty=_arguments.real("delay_penalty", delay_penalty),
        check=None if check is None else bool(check),
        memory_limit=_arguments.byte_count(memory_limit),
        threads=_arguments.thread_count(threads),
    )
    least = 1 if form == "modified" else 2
    if _arguments.integer("prune_range", prune_range) < least:
        raise ValueError(
            f"{_OPERATION}: prune_range is {prune_range}, but the {form} form needs at least "
            f"{least} to write a label"
        )
    if not 0 <= (scale := _arguments.real("lm_only_scale", lm_only_scale)) < 1:
        raise ValueError(f"{_OPERATION}: lm_only_scale is {scale}, but must be from 0 to under 1")
    frame_counts = as_lengths("logit_lengths", logit_lengths, am)
    label_counts = as_lengths("target_lengths", target_lengths, am)
    boundary = _boundary(am, frame_counts, label_counts)
    ids = _padded(targets, label_counts, lm)
    check_projections(_OPERATION, am, lm, ids, settings.blank)
    inputs = (am, lm) if joiner_inputs is None else _checked_inputs(joiner_inputs, am, lm)

    scores = additive_scores(_OPERATION, am, lm, ids, boundary, settings.blank, scale)
    simple, shares = sum_arcs(_OPERATION, scores, boundary, settings, needs_shares=True)
    width = min(int(prune_range), lm.shape[1])
    starts = connected_starts(best_starts(shares, width), boundary, width, form == "regular")
    # A length that is wrong, and on a GPU, must not index past the end.
    starts = starts.clamp(0, lm.shape[1] - width)
    rows = starts[..., None] + torch.arange(width, device=starts.device)

    logits = checked_tensor(
        _OPERATION, "the joiner's result", joiner(*pruned_inputs(*inputs, rows))
    )
    if logits.shape != (*rows.shape, am.shape[2]):
        raise ValueError(
            f"{_OPERATION}: the joiner gave shape {list(logits.shape)}, but must give "
            f"{[*rows.shape, am.shape[2]]}"
        )
    usable = where_usable(logits)
    ids, frame_counts, label_counts, starts = (
        beside(usable, each) for each in (ids, frame_counts, label_counts, starts)
    )
    pruned = _rnnt_op.losses(usable, ids, frame_counts, label_counts, settings, starts)
    return reduced(pruned.to(logits.device), reduction), reduced(simple, reduction)
