"""A network's frame scores, cut into the segments that graphs are intersected with."""

import copy
import itertools
import math
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from .._arguments import integer
from ._arcs import DESTINATION, LABEL, SCORE, SOURCE, RaggedArc
from ._calls import Device, device_named, device_of
from ._differentiable import needs_gradient
from ._fsa import Fsa
from ._ragged_shape import RaggedShape

_NAME = "k2.DenseFsaVec"


class Segment(NamedTuple):
    sequence: int
    start: int
    frames: int


def _checked_segments(table: Tensor, shape: torch.Size, overrun: int) -> list[Segment]:
    sequences, frames, _ = shape
    if not isinstance(table, Tensor) or table.is_floating_point():
        raise TypeError(f"{_NAME}: supervision_segments must be a tensor of integers")
    if table.dim() != 2 or table.shape[1] != 3:
        raise ValueError(
            f"{_NAME}: supervision_segments has shape {list(table.shape)}, but must have a row of "
            "(sequence, start, duration) for each segment"
        )
    if overrun < 0:
        raise ValueError(f"{_NAME}: allow_truncate is {overrun}, but must be 0 or more")
    segments = []
    for at, (sequence, start, duration) in enumerate(table.tolist()):
        if not 0 <= sequence < sequences:
            raise ValueError(f"{_NAME}: segment {at} names sequence {sequence} of {sequences}")
        if not (0 <= start < frames and 0 <= duration <= frames + overrun - start):
            raise ValueError(
                f"{_NAME}: segment {at} has {duration} frames from frame {start}, but the scores "
                f"have {frames}, and allow_truncate is {overrun}"
            )
        segments.append(Segment(sequence, start, min(duration, frames - start)))
    return segments


def whole_sequences(lengths: list[int]) -> Tensor:
    """The segments of a padded batch."""
    rows = [(sequence, 0, length) for sequence, length in enumerate(lengths)]
    return torch.tensor(rows, dtype=torch.int64).view(-1, 3)


class _WithFinalRows(torch.autograd.Function):
    """Makes `DenseFsaVec.scores` in one copy, where indexing and padding would take two."""

    @staticmethod
    def forward(ctx: Any, log_probs: Tensor, segments: list[Segment], bounds: list[int]) -> Tensor:
        ctx.shape, ctx.segments, ctx.bounds = log_probs.shape, segments, bounds
        shape = bounds[-1], 1 + log_probs.shape[2]
        scores = log_probs.new_full(shape, -math.inf, dtype=torch.float32)
        for (sequence, start, frames), first in zip(segments, bounds, strict=False):
            scores[first : first + frames, 1:] = log_probs[sequence, start : start + frames]
        scores[[end - 1 for end in bounds[1:]], 0] = 0
        return scores

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> Any:
        gradient = upstream[0].new_zeros(ctx.shape)
        for (sequence, start, frames), first in zip(ctx.segments, ctx.bounds, strict=False):
            gradient[sequence, start : start + frames] += upstream[0][first : first + frames, 1:]
        return gradient, None, None


class DenseFsaVec:
    """For each segment, an acceptor with an arc for every frame and class. Class 0 is the blank.

    Args:
        log_probs: `[sequences, frames, classes]`. They need not be normalised.
        supervision_segments: A row of (sequence, start, duration) for each segment, in any order
            and on any device.
        allow_truncate: By how many frames a segment may overrun the scores. It is cut short.
    """

    __module__ = "pathsum.k2"

    def __init__(
        self, log_probs: Tensor, supervision_segments: Tensor, allow_truncate: int = 0
    ) -> None:
        if not isinstance(log_probs, Tensor) or not log_probs.is_floating_point():
            raise TypeError(f"{_NAME}: log_probs must be a floating-point tensor")
        if log_probs.dim() != 3:
            raise ValueError(
                f"{_NAME}: log_probs has shape {list(log_probs.shape)}, but must be "
                "[sequences, frames, classes]"
            )
        overrun = integer(f"{_NAME}: allow_truncate", allow_truncate)
        self._segments = _checked_segments(supervision_segments, log_probs.shape, overrun)
        self._first_rows = [0, *itertools.accumulate(each.frames + 1 for each in self._segments)]
        # A copy would take longer than a loss does. So in training there is none, and a later write
        # is an error, as it is for whatever autograd saves.
        self._log_probs = log_probs if needs_gradient(log_probs) else log_probs.detach().clone()
        self._version = log_probs._version if self._log_probs is log_probs else None
        self._scores: Tensor | None = None

    @property
    def scores(self) -> Tensor:
        """`[rows, 1 + classes]`: each segment's frames, and then a row for its final arcs.

        Column 0 is for label -1. Once this has been read, it is what later calls use.
        """
        if self._scores is None:
            with torch.enable_grad():
                self._scores = _WithFinalRows.apply(
                    self._unchanged_log_probs(), self._segments, self._first_rows
                )
        return self._scores

    @scores.setter
    def scores(self, scores: Tensor) -> None:
        shape = [self._first_rows[-1], self.scores_dim1()]
        if list(scores.shape) != shape or scores.dtype != torch.float32:
            raise ValueError(f"{_NAME}: scores must be float32 of shape {shape}")
        self._scores = scores

    @property
    def duration(self) -> Tensor:
        """Each segment's frames, on the host."""
        return torch.tensor([each.frames for each in self._segments], dtype=torch.int32)

    @property
    def device(self) -> torch.device:
        """Where the scores are."""
        return device_of(self._log_probs if self._scores is None else self._scores)

    def dim0(self) -> int:
        """The number of segments."""
        return len(self._segments)

    def is_cpu(self) -> bool:
        """Whether the scores are on the host."""
        return self.device.type == "cpu"

    def is_cuda(self) -> bool:
        """Whether the scores are on a GPU."""
        return self.device.type == "cuda"

    def to(self, device: Device) -> "DenseFsaVec":
        """This same object, if it is there already."""
        target = device_named(device)
        if target == self.device:
            return self
        moved = copy.copy(self)
        if self._scores is None:
            moved._log_probs, moved._version = self._unchanged_log_probs().to(target), None
        else:
            moved._scores = self._scores.to(target)
        return moved

    def __str__(self) -> str:
        return f"row_splits1: {self._first_rows}\nscores: {self.scores.detach()}\n"

    # k2 has a second object, with the next three methods, which its private functions take.

    @property
    def dense_fsa_vec(self) -> "DenseFsaVec":
        """This object, which also stands for the one that k2 keeps in C++."""
        return self

    def shape(self) -> RaggedShape:
        """Each segment's rows of `scores`."""
        splits = torch.tensor(self._first_rows, dtype=torch.int32, device=self.device)
        return RaggedShape._of([splits], self._first_rows[-1])

    def scores_dim1(self) -> int:
        """The columns of `scores`: one for label -1, and one for each class."""
        return 1 + self._log_probs.shape[2]

    def to_str(self) -> str:
        """The same as `str(self)`."""
        return str(self)

    # What the rest of the package uses.

    def _unchanged_log_probs(self) -> Tensor:
        if self._version is not None and self._log_probs._version != self._version:
            raise RuntimeError(
                f"{_NAME}: log_probs requires grad and was changed in place after it was given; "
                "give a clone"
            )
        return self._log_probs

    def _differentiable_scores(self) -> Tensor:
        """Flat, as `_scores.trace` takes an operand's."""
        return self.scores.flatten()

    def _snapshot(self) -> "DenseFsaVec":
        """One that later writes to `scores` do not reach."""
        snapshot = copy.copy(self)
        snapshot._scores = None if self._scores is None else self._scores.clone()
        return snapshot

    def _sequences_of(self, chosen: list[int]) -> list[int] | None:
        """Each segment's place in `log_probs`, if they start different sequences there."""
        sequences = [self._segments[at].sequence for at in chosen]
        is_plain = self._scores is None and not any(self._segments[at].start for at in chosen)
        return sequences if is_plain and len(set(sequences)) == len(chosen) else None

    def _padded(self, chosen: list[int]) -> tuple[Tensor, list[int]]:
        """The segments as `[chosen, frames, classes]`, which may be a copy, and their lengths."""
        lengths = [self._segments[at].frames for at in chosen]
        if self._sequences_of(chosen) == list(range(len(self._log_probs))):
            return self._unchanged_log_probs(), lengths
        if self._scores is None:
            rows, width = self._unchanged_log_probs().flatten(0, 1), self._log_probs.shape[1]
            firsts = [width * each.sequence + each.start for each in self._segments]
        else:
            rows, firsts = self._scores[:, 1:], self._first_rows
        frames = np.arange(max(lengths))
        places = np.array(firsts)[chosen, None] + frames * (frames < np.array(lengths)[:, None])
        taken = rows.index_select(0, torch.from_numpy(places.ravel()).to(self.device))
        return taken.view(len(chosen), len(frames), taken.shape[1]), lengths


def convert_dense_to_fsa_vec(dense_fsa_vec: DenseFsaVec) -> Fsa:
    """The segments as a batch of ordinary acceptors, with no gradient. It works on the host."""
    bits = dense_fsa_vec.scores.detach().cpu().numpy().view(np.int32)
    classes, bounds = bits.shape[1] - 1, dense_fsa_vec._first_rows
    arcs = np.empty(((len(bits) - len(bounds) + 1) * classes + len(bounds) - 1, 4), np.int32)
    first, starts = 0, []
    for begin, end in itertools.pairwise(bounds):
        frames = end - begin - 1
        last = first + frames * classes
        block = arcs[first:last].reshape(frames, classes, 4)
        block[..., SOURCE] = sources = np.arange(frames)[:, None]
        block[..., DESTINATION] = sources + 1
        block[..., LABEL] = np.arange(classes)
        block[..., SCORE] = bits[begin : end - 1, 1:]
        arcs[last] = frames, frames + 1, -1, bits[end - 1, 0]
        starts += [*(first + frame * classes for frame in range(frames + 1)), last + 1]
        first = last + 1
    first_states = np.add(bounds, range(len(bounds)))
    rows, states, offsets = map(torch.from_numpy, (arcs, first_states, np.array([*starts, first])))
    return Fsa(RaggedArc._of_tensors(rows, states, offsets, True, True).to(dense_fsa_vec.device))
