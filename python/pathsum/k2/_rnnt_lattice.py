"""A pruned joiner's nodes as an automaton."""

import torch
from torch import Tensor

from ..torch._calls import checked_tensor
from ..torch._rnnt_arcs import label_columns
from ._arcs import RaggedArc
from ._rnnt_logprobs import joiner_boundary

_NAME = "k2.pruned_ranges_to_lattice"


def _starts(counts: Tensor) -> Tensor:
    return torch.nn.functional.pad(counts.cumsum(0), (1, 0))


def _checked(
    ranges: Tensor, frames: Tensor, symbols: Tensor, logits: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """The first three as int64, beside the logits."""
    joiner_boundary(_NAME, logits, symbols, checked_tensor(_NAME, "ranges", ranges), None)
    if checked_tensor(_NAME, "frames", frames).is_floating_point() or ranges.is_floating_point():
        raise TypeError(f"{_NAME}: ranges and frames must hold integers")
    if not 0 < logits.numel() < 2**31:
        raise ValueError(f"{_NAME}: there are {logits.numel()} logits, but must be 1 to 2^31 - 1")
    batch, most, _, classes = logits.shape
    if frames.shape != (batch,) or ((frames < 0) | (frames > most)).any():
        raise ValueError(
            f"{_NAME}: frames is {frames.tolist()}, but must be {batch} counts from 0 to {most}"
        )
    count = symbols.shape[1]
    if (ranges < 0).any() or (ranges[..., :-1] >= count).any():
        raise ValueError(f"{_NAME}: ranges must be rising runs from 0 to {count}")
    every_label = torch.tensor([[0, 0, count, 0]], device="cpu")
    labels = label_columns(_NAME, symbols.cpu(), every_label, classes, logits.device)[0]
    return ranges.to(labels), frames.to(labels), labels


def pruned_ranges_to_lattice(
    ranges: Tensor, frames: Tensor, symbols: Tensor, logits: Tensor
) -> tuple[RaggedArc, Tensor]:
    """The regular form's arcs, and each one's place in the flattened logits, which are its score.

    A state is a row of a frame, and the blank is 0. The last row of an utterance's last frame has
    the final arc, whose place is -1.
    """
    ranges, frames, labels = _checked(ranges, frames, symbols, logits)
    batch, most, width, classes = logits.shape
    cells = torch.arange(batch * most * width, device=logits.device).view(batch, most, width)
    state, row = cells - cells[:, :1, :1], cells % width
    states = frames[:, None, None] * width
    is_last = state == states - 1

    # Each state has room for two arcs: its label's, or the final one, and then its blank's.
    label = labels.gather(1, ranges[..., :-1].flatten(1)).view(batch, most, width - 1)
    label = torch.nn.functional.pad(label, (0, 1), value=-1)
    has_label = (state < states) & ((row < width - 1) | is_last)
    next_row = ranges - ranges[..., :1].roll(-1, 1)
    has_blank = (state + width < states) & (next_row >= 0) & (next_row < width)
    exists = torch.stack([has_label, has_blank], 3)

    def of_arcs(for_label: Tensor, for_blank: Tensor) -> Tensor:
        return torch.stack([for_label, for_blank], 3)[exists].int()

    places = of_arcs((cells * classes + label).masked_fill(is_last, -1), cells * classes)
    scores = logits.detach().take(places.long()).float().masked_fill(places < 0, 0)
    columns = [
        of_arcs(state, state),
        of_arcs(state + 1, state - row + width + next_row),
        of_arcs(label, torch.zeros_like(label)),
        scores.view(torch.int32),
    ]
    state_counts = frames * width + (frames > 0)
    arc_counts = torch.nn.functional.pad(exists.sum(3).flatten(1), (0, 1))
    is_state = torch.arange(most * width + 1, device=logits.device) < state_counts[:, None]
    offsets = _starts(state_counts), _starts(arc_counts[is_state])
    return RaggedArc._of_tensors(torch.stack(columns, 1), *offsets, True, False), places
