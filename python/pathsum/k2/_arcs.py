"""The arcs of an automaton or a batch, which a program and the core both see in place."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .. import _core
from . import _nested, _rows
from ._calls import (
    CPU,
    ON_HOST,
    Device,
    device_named,
    device_of,
    from_dlpack,
    lend_on_host,
    tensors_on,
    to_dlpack,
    works_on,
)
from ._ragged_shape import RaggedShape

SOURCE, DESTINATION, LABEL, SCORE = range(4)


def _with_version(tensor: Tensor) -> Tensor:
    """The same memory, as a tensor that counts writes, which one from inference mode does not."""
    if not tensor.is_inference():
        return tensor
    with torch.inference_mode(False):
        layout = tensor.storage_offset(), tensor.shape, tensor.stride()
        return torch.empty(0, dtype=tensor.dtype, device=tensor.device).set_(
            tensor.untyped_storage(), *layout
        )


class RaggedArc:
    """Rows of (source, destination, label, the score's bits), by automaton and then by state.

    It starts either as the core's automaton or as tensors, and makes the other form when asked.
    What is known about it holds until someone writes to the rows.
    """

    __module__ = "pathsum.k2.fsa"
    __hash__ = None  # type: ignore[assignment]

    _device: torch.device
    _is_batch: bool
    _count: int
    _facts: dict[str, Any]
    _facts_version = 0
    _graph: _core.Fsa | None = None
    _rows: Tensor | None = None
    _address = 0
    """Where `_graph` takes the rows to be."""
    _offsets: tuple[Tensor, Tensor] | None = None
    """int64: where each automaton's states start, and each state's arcs."""
    _shape: RaggedShape | None = None
    _firsts: Tensor | None = None
    _scores: Tensor | None = None
    _checked_revision = -1
    """When the scores were last found to be valid."""
    _rescorings: list[int] | None = None
    """Counts `_write_scores`, among all who share the rows."""

    def __init__(self, shape: RaggedShape, values: Tensor) -> None:
        if shape.num_axes > 3 or values.shape != (shape.numel(), 4) or values.dtype != torch.int32:
            raise ValueError(
                f"k2: arcs must be int32 of shape [{shape.numel()}, 4], on two or three axes"
            )
        levels = RaggedShape._checked(shape._splits, shape.numel()).to(values.device)._splits
        states = levels[0] if len(levels) == 2 else levels[0].new_tensor([0, shape.dim0])
        self._hold(values.contiguous(), states.long(), levels[-1].long(), len(levels) == 2)

    def _hold(self, rows: Tensor, states: Tensor, starts: Tensor, is_batch: bool) -> None:
        self._rows, self._offsets = _with_version(rows), (states, starts)
        self._device, self._is_batch, self._count = device_of(rows), is_batch, rows.shape[0]
        self._facts, self._facts_version = {}, self._rows._version

    @staticmethod
    def _of_tensors(
        rows: Tensor, states: Tensor, starts: Tensor, is_batch: bool, is_valid: bool
    ) -> "RaggedArc":
        """The offsets are trusted."""
        arcs = object.__new__(RaggedArc)
        arcs._hold(rows, states, starts, is_batch)
        if is_valid:
            arcs._facts["is_valid"] = True
        return arcs

    @staticmethod
    def _of(graph: _core.Fsa, device: torch.device) -> "RaggedArc":
        """A result of the core's, whose epsilon is 0. If it is on the host, it goes to `device`."""
        arcs = object.__new__(RaggedArc)
        arcs._graph, arcs._is_batch, arcs._count = graph, graph.is_batch, graph.num_arcs
        arcs._facts = {"is_valid": True}
        arcs._device = CPU if device is CPU or graph.gpu is None else device
        return arcs if arcs._device is device else arcs.to(device)

    # What a program sees.

    def values(self) -> Tensor:
        """int32 [arcs, 4]. Writing to it changes the automaton."""
        if self._rows is None:
            assert self._graph is not None
            self._rows = _with_version(from_dlpack(_core.k2_arcs(self._graph)))
            self._address = self._rows.data_ptr()
        return self._rows

    def shape(self) -> RaggedShape:
        """How the arcs divide into states and, in a batch, the states into automata."""
        if self._shape is None:
            offsets = self._both_offsets()[0 if self._is_batch else 1 :]
            self._shape = RaggedShape._of([level.int() for level in offsets], self._count)
        return self._shape

    def num_elements(self) -> int:
        """The number of arcs."""
        return self._count

    def num_axes(self) -> int:
        """3 for a batch, and 2 for one automaton."""
        return 3 if self._is_batch else 2

    def dim0(self) -> int:
        """The automata of a batch, or the states of a single one."""
        if self._graph is not None:
            return self._graph.size if self._is_batch else self._graph.num_states
        return self._both_offsets()[0 if self._is_batch else 1].numel() - 1

    def row_splits(self, axis: int) -> Tensor:
        """That of `shape()`."""
        return self.shape().row_splits(axis)

    def row_ids(self, axis: int) -> Tensor:
        """That of `shape()`."""
        return self.shape().row_ids(axis)

    def tot_size(self, axis: int) -> int:
        """That of `shape()`."""
        return self.shape().tot_size(axis)

    def tot_sizes(self) -> list[int]:
        """That of `shape()`, as a list."""
        return list(self.shape().tot_sizes())

    def is_cpu(self) -> bool:
        """Whether they are on the host."""
        return self._device is CPU

    def is_cuda(self) -> bool:
        """Whether they are on a GPU."""
        return self._device.type == "cuda"

    def to(self, device: Device) -> "RaggedArc":
        """The arcs on `device`: these, if they are there already."""
        target = device_named(device)
        if target == self._device:
            return self
        states, starts = (level.to(target) for level in self._both_offsets())
        return self._copy(self.values().to(target), states, starts)

    def cpu(self) -> "RaggedArc":
        """The arcs on the host: these, if they are there already."""
        return self if self._device is CPU else self.to(CPU)

    def clone(self) -> "RaggedArc":
        """A copy that shares no arcs with this."""
        return self._copy(self.values().clone(), *self._both_offsets())

    def _copy(self, rows: Tensor, states: Tensor, starts: Tensor) -> "RaggedArc":
        copy = RaggedArc._of_tensors(rows, states, starts, self._is_batch, False)
        copy._facts.update(self._known())
        return copy

    def index(self, axis: int, i: int) -> tuple["RaggedArc", int]:
        """One automaton of a batch, which shares its arcs, and where they start."""
        if axis != 0 or not self._is_batch:
            raise ValueError("k2.Fsa: only a batch can be indexed, on axis 0; see create_fsa_vec")
        if not -self.dim0() <= i < self.dim0():
            raise IndexError(f"k2.Fsa: there is no automaton {i} among {self.dim0()}")
        i %= self.dim0()
        states, starts = self._both_offsets()
        states = states[i : i + 2]
        first, beyond = states.tolist()
        starts = starts[first : beyond + 1]
        bounds = starts[:: max(beyond - first, 1)].tolist()
        begin, end = bounds[0], bounds[-1]
        member = RaggedArc._of_tensors(
            self.values()[begin:end], states - first, starts - begin, False, self._is_known_valid()
        )
        member._scores = self._score_column()[begin:end]
        member._rescorings = self._rescorings
        return member, begin

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, RaggedArc):
            return NotImplemented
        theirs = other.to(self._device)
        return self.shape() == theirs.shape() and torch.equal(self.values(), theirs.values())

    def __repr__(self) -> str:
        rows = zip(self.values().tolist(), self._score_column().tolist(), strict=True)
        words = [f"{row[SOURCE]} {row[DESTINATION]} {row[LABEL]} {score:g}" for row, score in rows]
        return _nested.spaced(_nested.nested(words, self.shape()._splits))

    def __getstate__(self) -> tuple[Any, ...]:
        return (*self.shape().__getstate__(), self.values())

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        RaggedArc.__init__(self, RaggedShape._checked(state[:-1:2], len(state[-1])), state[-1])

    # What the rest of the package uses.

    def _member_count(self) -> int:
        return self.dim0() if self._is_batch else 1

    def _both_offsets(self) -> tuple[Tensor, Tensor]:
        if self._offsets is None:
            assert self._graph is not None
            states, starts = _core.k2_offsets(self._graph)
            self._offsets = from_dlpack(states), from_dlpack(starts)
        return self._offsets

    def _first_arcs(self) -> Tensor:
        """int32 [automata + 1]. It must not be written to."""
        if self._firsts is None:
            states, starts = self._both_offsets()
            self._firsts = starts.index_select(0, states).int()
        return self._firsts

    def _final_arcs(self) -> Tensor:
        """Whether each arc leads to a last state."""
        if self._is_known_valid():
            return self.values().select(1, LABEL) < 0
        lasts = self._both_offsets()[0].diff().int() - 1
        if len(lasts) != 1:
            lasts = _rows.spread(self._first_arcs(), self._count, lasts)
        return self.values().select(1, DESTINATION) == lasts

    def _score_column(self) -> Tensor:
        """A float view, whose writes are counted apart, since they change nothing that is known."""
        if self._scores is None:
            self._scores = _with_version(self.values().view(torch.float32).select(1, SCORE).data)
            self._rescorings = [0]
        return self._scores

    def _write_scores(self, scores: Tensor) -> None:
        """Unseen by autograd."""
        self._score_column().data.copy_(scores.detach())
        assert self._rescorings is not None
        self._rescorings[0] += 1

    def _revision(self) -> int:
        """It rises with every write to the rows."""
        if self._rows is None:
            return 0
        if self._scores is None or self._rescorings is None:
            return self._rows._version
        return self._rows._version + self._scores._version + self._rescorings[0]

    def _known(self) -> dict[str, Any]:
        if self._rows is not None and self._rows._version != self._facts_version:
            self._facts, self._facts_version = {}, self._rows._version
        return self._facts

    def _is_known_valid(self) -> bool:
        return "is_valid" in self._known()

    def _properties(self) -> int:
        """Raises ValueError if the arcs are not valid."""
        facts = self._known()
        if "properties" not in facts:
            facts["properties"] = _core.k2_properties("k2.Fsa", self.cpu()._unchecked(), ON_HOST)
            facts["is_valid"] = True
        properties: int = facts["properties"]
        return properties

    def _unchecked(self) -> _core.Fsa:
        # Sending a tensor to another process moves its memory.
        if self._graph is None or (
            self._rows is not None and self._rows.data_ptr() != self._address
        ):
            rows, states, starts = map(to_dlpack, (self.values(), *self._both_offsets()))
            self._graph = _core.k2_borrow(rows, states, starts, self._is_batch)
            self._address = self.values().data_ptr()
        return self._graph

    def _lend(self, *, may_be_on_gpu: bool = False) -> _core.Fsa:
        """Valid, with epsilon as 0. It is a view, unless it must be copied to the host."""
        if "is_valid" not in self._known():
            self._properties()
        stays = self._device is CPU or (may_be_on_gpu and works_on(self._device))
        return (self if stays else self.cpu())._unchecked()


def made_on_host(
    device: torch.device, kernel: Callable[..., Any], operation: str, *arguments: Any
) -> tuple[RaggedArc, list[Tensor]]:
    """What one of the core's `k2_` functions makes, and its columns, on `device`."""
    graph, columns = kernel(operation, *arguments, ON_HOST)
    return RaggedArc._of(graph, device), tensors_on(device, columns)


def arcs_from_tensor(stored: Tensor) -> RaggedArc:
    """Reads what `arcs_to_tensor` gives, in place if it is contiguous."""
    if stored.dtype != torch.int32:
        raise TypeError(f"k2.Fsa: the arcs are {stored.dtype}, but must be int32")
    is_batch = stored.dim() == 1 and stored.numel() > 0
    if not is_batch and stored.numel() and (stored.dim() != 2 or stored.shape[1] != 4):
        raise ValueError(
            f"k2.Fsa: the arcs have shape {list(stored.shape)}, but must be [arcs, 4], or a batch "
            "as to_tensor gives it"
        )
    words = stored.contiguous() if is_batch else stored.contiguous().view(-1)
    offsets = _core.k2_read_stored("k2.Fsa", lend_on_host(words), is_batch, ON_HOST)
    states, starts = tensors_on(device_of(words), offsets)
    rows = (words[2 * states.numel() + 2 :] if is_batch else words).view(-1, 4)
    arcs = RaggedArc._of_tensors(rows, states, starts, is_batch, False)
    arcs._properties()
    return arcs


def arcs_to_tensor(arcs: RaggedArc) -> Tensor:
    """One automaton's rows; or a flat copy of a batch's, after a header of its offsets."""
    if not arcs._is_batch:
        return arcs.values()
    return tensors_on(arcs._device, _core.k2_stored_batch("k2.to_tensor", arcs._lend(), ON_HOST))[0]
