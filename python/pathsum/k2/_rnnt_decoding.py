"""Beam search for a transducer, a frame at a time. The search itself runs on the host."""

import dataclasses
import weakref
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .. import _core
from .._arguments import integer, real
from ..torch._calls import checked_tensor
from . import _differentiable, _rows
from ._arcs import LABEL, RaggedArc, made_on_host
from ._attributes import PerArc
from ._calls import CPU, ON_HOST, lend_on_host, tensors_on
from ._fsa import Fsa
from ._ragged_shape import RaggedShape
from ._ragged_tensor import RaggedTensor
from ._results import checked
from ._scores import trace

_NAME = "k2.RnntDecodingStreams"
_host_copies: "weakref.WeakValueDictionary[tuple[int, int], RaggedArc]" = (
    weakref.WeakValueDictionary()
)
"""So that the streams of one graph on a GPU share one copy of it."""


@dataclasses.dataclass
class RnntDecodingConfig:
    """The model's shape, and how much of each frame the search keeps."""

    __module__ = "pathsum.k2"

    vocab_size: int
    """The joiner's classes. The blank is 0."""
    decoder_history_len: int
    """The labels that the predictor sees: a context."""
    beam: float
    """A state is dropped once it is this far behind the best at its frame."""
    max_states: int
    """A state is a context and a state of the graph."""
    max_contexts: int
    """The most contexts to keep for a stream at a frame."""

    def _limits(self) -> tuple[int, int, float, int, int]:
        counts = []
        for name in "vocab_size", "decoder_history_len", "max_states", "max_contexts":
            if (count := integer(name, getattr(self, name))) < 1:
                raise ValueError(f"{_NAME}: {name} is {count}, but must be at least 1")
            counts.append(min(count, 2**31 - 1))
        classes, history, most_states, most_contexts = counts
        if history > 63 or classes**history >= 2**63:
            raise ValueError(
                f"{_NAME}: there are {classes}^{history} contexts, but the limit is 2^63; lower "
                "decoder_history_len"
            )
        if not (beam := real("beam", self.beam)) >= 0:
            raise ValueError(f"{_NAME}: beam is {beam}, but must be 0 or more")
        return classes, history, beam, most_states, most_contexts


class RnntDecodingStream:
    """One utterance's search through a graph, which lasts from one chunk's batch to the next."""

    __module__ = "pathsum.k2"

    def __init__(self, fsa: Fsa) -> None:
        self._arcs = arcs = checked("k2.RnntDecodingStream", fsa)
        if arcs._member_count() != 1:
            raise ValueError(f"k2.RnntDecodingStream: expected one graph, but got {arcs.dim0()}")
        self.fsa = fsa
        self.device = fsa.device
        key = id(arcs), arcs._revision()
        self._on_host = _host_copies.get(key) or _host_copies.setdefault(key, arcs.cpu())
        self._search = _core.TransducerStream()
        self._model: tuple[int, int] | None = None

    def __str__(self) -> str:
        return f"RnntDecodingStream(after {self._search.num_frames} frames, on {self.device})"


class _Searches:
    """What k2 has in C++, under the name `streams`."""

    def __init__(self, streams: list[RnntDecodingStream], classes: int) -> None:
        self._all = [stream._search for stream in streams]
        self._device = streams[0].device
        self._classes = classes

    def format_output(
        self, num_frames: Sequence[int], allow_partial: bool, shape: RaggedShape | None = None
    ) -> Any:
        """The arcs, each one's arc in its graph and, given `shape`, its place in the logprobs."""
        counts = [integer("num_frames", count) for count in num_frames]
        if len(counts) != len(self._all):
            raise ValueError(
                f"{_NAME}: there are {len(counts)} num_frames for {len(self._all)} streams"
            )
        arcs, (graph_arcs, frames, contexts) = made_on_host(
            self._device,
            _core.k2_transducer_lattices,
            _NAME,
            self._all,
            counts,
            bool(allow_partial),
        )
        if shape is None:
            return arcs, graph_arcs
        if (
            shape.num_axes != 3
            or shape.dim0 < max(counts)
            or shape.tot_size(1) != shape.dim0 * len(counts)
        ):
            raise ValueError(
                f"{_NAME}: t2s2c_shape must be [frame][stream][context], for every frame"
            )
        firsts = shape.row_splits(2).to(self._device)[
            frames.clamp(min=0) * len(counts) + _owners(arcs)
        ]
        places = (firsts + contexts) * self._classes + arcs.values()[:, LABEL]
        return arcs, graph_arcs, places.masked_fill_(frames < 0, -1)


def _owners(arcs: RaggedArc) -> Tensor:
    """The stream of each arc."""
    return _rows.row_ids(arcs._first_arcs(), arcs._count)


def _attributes(origins: list[tuple[Fsa, Tensor]]) -> dict[str, PerArc]:
    """Those that any graph has. Its map is -1 on the arcs that are not its own."""
    parts: dict[str, list[tuple[Any, Tensor]]] = {}
    for graph, arc_map in origins:
        for name, value in graph._tensor_attr.items():
            parts.setdefault(name, []).append((value, arc_map))
    attributes: dict[str, PerArc] = {}
    for name, pairs in parts.items():
        if len({type(value) is RaggedTensor for value, _ in pairs}) > 1:
            raise AttributeError(f"{_NAME}: {name!r} is ragged in some graphs, and not in others")
        values, places = pairs[0]
        for value, arc_map in pairs[1:]:
            is_ragged = isinstance(value, RaggedTensor)
            places = places.where(
                arc_map < 0, arc_map + (values.dim0 if is_ragged else len(values))
            )
            values = (RaggedTensor.cat if is_ragged else torch.cat)([values, value], 0)
        attributes[name] = (
            values.index(places)[0]
            if isinstance(values, RaggedTensor)
            else _differentiable.gather(values, places)
        )
    return attributes


class RnntDecodingStreams:
    """Some streams, searched together for a chunk of frames.

    For each frame, call `get_contexts`, run the model on those, and `advance`.
    """

    __module__ = "pathsum.k2"

    def __init__(
        self, src_streams: Sequence[RnntDecodingStream], config: RnntDecodingConfig
    ) -> None:
        streams = list(src_streams)
        if not isinstance(config, RnntDecodingConfig) or not all(
            isinstance(stream, RnntDecodingStream) for stream in streams
        ):
            raise TypeError(
                f"{_NAME}: expected a list of RnntDecodingStream and a RnntDecodingConfig"
            )
        if not streams or len(set(map(id, streams))) < len(streams):
            raise ValueError(f"{_NAME}: there must be at least one stream, and none twice")
        if any(stream.device != streams[0].device for stream in streams):
            raise ValueError(f"{_NAME}: the streams' graphs are on several devices")
        self._limits = config._limits()
        for index, stream in enumerate(streams):
            if stream._model not in (None, self._limits[:2]):
                raise ValueError(
                    f"{_NAME}: stream {index} began with a vocab_size and decoder_history_len of "
                    f"{stream._model}, which cannot change"
                )
        for stream in streams:
            stream._model = self._limits[:2]
        self.src_streams = streams
        self.num_streams = len(streams)
        self.device = streams[0].device
        self.streams = _Searches(streams, self._limits[0])
        self._is_terminated = False

    def __str__(self) -> str:
        return "\n".join(map(str, self.src_streams))

    def get_contexts(self) -> tuple[RaggedShape, Tensor]:
        """[stream][context], and each context's labels, as int32 `[contexts, history]`."""
        columns = _core.k2_transducer_contexts(_NAME, self.streams._all, self._limits, ON_HOST)
        splits, labels = tensors_on(CPU if self.device.type == "cpu" else self.device, columns)
        contexts = labels.view(-1, self._limits[1])
        return RaggedShape._of([splits], len(contexts)), contexts

    def advance(self, logprobs: Tensor) -> None:
        """Takes one frame's `[contexts, vocab_size]`."""
        if self._is_terminated:
            raise RuntimeError(f"{_NAME}: these were terminated; make new ones of the same streams")
        shape = checked_tensor(_NAME, "logprobs", logprobs).shape
        if len(shape) != 2 or shape[1] != self._limits[0]:
            raise ValueError(
                f"{_NAME}: logprobs has shape {list(shape)}, but must be "
                f"[contexts, {self._limits[0]}]"
            )
        graphs = [stream._on_host._lend() for stream in self.src_streams]
        scores = lend_on_host(logprobs.detach().float().flatten())
        _core.k2_transducer_advance(_NAME, self.streams._all, graphs, scores, self._limits, ON_HOST)

    def terminate_and_flush_to_streams(self) -> None:
        """Ends the chunk. The streams can then join another batch."""
        self._is_terminated = True

    def format_output(
        self,
        num_frames: Sequence[int],
        allow_partial: bool = False,
        log_probs: Tensor | None = None,
        t2s2c_shape: RaggedShape | None = None,
    ) -> Fsa:
        """Each stream's lattice of its first `num_frames`, with the attributes of any graph.

        Args:
            allow_partial: If no path ends its graph, let every path end.
            log_probs: All that `advance` was given, end to end, for the scores' gradient to reach.
            t2s2c_shape: How those rows divide, as [frame][stream][context].
        """
        if (log_probs is None) != (t2s2c_shape is None):
            raise ValueError(f"{_NAME}: give both log_probs and t2s2c_shape, or neither")
        arcs, graph_arcs, *places = self.streams.format_output(
            num_frames, allow_partial, t2s2c_shape
        )
        graphs = {id(stream.fsa): stream.fsa for stream in self.src_streams}
        owners = _owners(arcs)
        origins = []
        for graph in graphs.values():
            uses_it = [stream.fsa is graph for stream in self.src_streams]
            is_own = torch.tensor(uses_it, device=self.device)[owners]
            origins.append((graph, graph_arcs.where(is_own, -1)))
        metadata = {
            name: value for each, _ in origins for name, value in each.named_non_tensor_attr()
        }
        lattices = Fsa._of(arcs, _attributes(origins), metadata)
        trace(lattices, *origins)
        if log_probs is not None and t2s2c_shape is not None:
            if log_probs.shape != (t2s2c_shape.numel(), self._limits[0]):
                raise ValueError(
                    f"{_NAME}: log_probs has shape {list(log_probs.shape)}, but must have "
                    f"{[t2s2c_shape.numel(), self._limits[0]]}"
                )
            # The scores already hold these, so only the gradient is new.
            taken = _differentiable.gather(log_probs.float().flatten(), places[0])
            lattices.scores = lattices.scores + (taken - taken.detach())
        return lattices
