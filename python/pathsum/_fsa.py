"""The automaton."""

import copy
import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _arguments, _core
from ._arc_maps import ArcMap
from ._arc_rows import Finals, arc_rows
from ._arguments import Path, core_path, host_resources
from ._arrays import as_array, is_tensor
from ._devices import gpu_index, lent_to, resources_on
from ._errors import warn
from ._fsa_formats import Table, read_options, write_options
from ._symbols import Symbols, SymbolsLike, core_symbols

EPSILON: int = _core.EPSILON
"""The label of an arc that consumes nothing."""
FINAL: int = _core.FINAL
"""The label of each arc into an automaton's last state, and of no other."""

_MOST_ARCS_IN_A_NOTEBOOK = 200


class Fsa:
    """An immutable weighted acceptor or transducer, or a batch of them.

    Scores are natural-log probabilities: larger is better. State 0 starts. The last state is the
    only final one, so a final weight is an arc into it, labelled `FINAL`.

    Args:
        arcs: Each `(source, destination, label, score)` or, for a transducer,
            `(source, destination, label, output, score)`. They are sorted by source, and otherwise
            keep their order.
        finals: The final states, or a mapping of them to their scores. This adds the last state
            and the arcs into it. Leave it out if `arcs` has those.
        input_symbols: Names for the labels.
        output_symbols: Names for a transducer's outputs.
    """

    __module__ = "pathsum"

    _fsa: _core.Fsa
    _tensor: Any = None
    """The scores, if they are a PyTorch tensor. Those in `_fsa` may then be out of date."""
    _arc_maps: tuple[ArcMap, ...] | None = None

    def __init__(
        self,
        arcs: Iterable[Sequence[float]] = (),
        finals: Finals | None = None,
        *,
        input_symbols: SymbolsLike | None = None,
        output_symbols: SymbolsLike | None = None,
        memory_limit: float | None = None,
    ) -> None:
        fsa = _core.Fsa.from_arcs(*arc_rows(arcs, finals), host_resources(memory_limit))
        self._fsa = fsa.with_symbols(core_symbols(input_symbols), core_symbols(output_symbols))

    @classmethod
    def _of(cls, fsa: _core.Fsa, tensor: Any = None) -> "Fsa":
        made = cls.__new__(cls)
        made._fsa, made._tensor = fsa, tensor
        return made

    def _current(self) -> _core.Fsa:
        """The core's automaton, with the scores as they are now: an optimiser may change them."""
        return self._fsa if self._tensor is None else self._rescored(self._tensor)

    def _rescored(self, scores: Any) -> _core.Fsa:
        gpu = self._fsa.gpu
        if is_tensor(scores):
            from .torch._arc_scores import lent_values

            lent = lent_values(scores, gpu)
        else:
            lent = lent_to(gpu, scores)
        return self._fsa.with_scores(lent, resources_on(gpu, np.inf))

    def _scores_in_place(self) -> Any:
        """As `scores`, but those that are on a GPU stay there."""
        if self._tensor is None and self._fsa.gpu is not None:
            return self._fsa.scores_in_place()
        return self.scores

    @functools.cached_property
    def _first_arcs(self) -> NDArray[np.int64]:
        return self._fsa.first_arcs(resources_on(self._fsa.gpu))

    @classmethod
    def batch(
        cls,
        members: Iterable["Fsa"],
        *,
        memory_limit: float | None = None,
        threads: int | None = None,
    ) -> "Fsa":
        """Joins automata, or batches, into one batch. It is of transducers if any member is one."""
        members = [checked("Fsa.batch", "a member", member) for member in members]
        resources = resources_on(members[0]._fsa.gpu if members else None, memory_limit, threads)
        joined = _core.Fsa.batch([member._current() for member in members], resources)
        if all(member._tensor is None for member in members):
            return cls._of(joined)
        from .torch._arc_scores import end_to_end

        return cls._of(joined, end_to_end([member._scores_in_place() for member in members]))

    @classmethod
    def read(
        cls,
        path: Path,
        *,
        labels: str | None = None,
        acceptor: bool = False,
        input_symbols: Table = None,
        output_symbols: Table = None,
        memory_limit: float | None = None,
        threads: int | None = None,
    ) -> "Fsa":
        """Reads pathsum's own format, OpenFst's binary or text, or k2's .pt, gzipped or not.

        The contents tell which it is. A large file of pathsum's own is mapped into memory, and must
        not be changed in place while the result is in use. A .pt file needs no PyTorch, and no code
        in it is run.

        Args:
            labels: What OpenFst's or k2's input labels mean. "symbols": 0 is epsilon. "columns":
                0 is a label like any other. "shifted": 0 is epsilon, and n is label n - 1. Among
                the outputs, 0 is always epsilon. The default is "symbols", but "columns" for a .pt
                file in which label 0 loops on a state, as the blank does in an HLG.
            acceptor: Text has one label an arc. Any other file must have the same on both sides.
            input_symbols: A table with the file's ids, or its path. It replaces the file's own, and
                lets text have symbols for labels.
            output_symbols: The same, for the outputs.
        """
        from ._k2_file import is_k2_file, read_k2_file  # slow to import

        meaning = "symbols" if labels is None else labels
        options = read_options("Fsa.read", meaning, acceptor, input_symbols, output_symbols)
        path, resources = core_path("Fsa.read", path), host_resources(memory_limit, threads)
        if is_k2_file(path):
            return cls._of(read_k2_file(path, labels, acceptor, options[2:], resources))
        return cls._of(_core.read_fsa(path, options, resources))

    @classmethod
    def from_text(
        cls,
        text: str,
        *,
        labels: str = "symbols",
        acceptor: bool = False,
        input_symbols: Table = None,
        output_symbols: Table = None,
        memory_limit: float | None = None,
    ) -> "Fsa":
        """From OpenFst's text form, whose weights are costs. The arguments are those of `read`.

        An arc is "source destination label output [cost]", and a final state is "state [cost]".
        The first line's state starts.
        """
        if not isinstance(text, str):
            raise TypeError(f"Fsa.from_text: text is a {type(text).__name__}, but must be a str")
        text.encode()  # a lone surrogate raises its own clear error
        options = read_options("Fsa.from_text", labels, acceptor, input_symbols, output_symbols)
        return cls._of(_core.fsa_from_text(text, options, host_resources(memory_limit)))

    def write(
        self,
        path: Path,
        *,
        labels: str = "symbols",
        format: str | None = None,
        arc_type: str = "standard",
        acceptor: bool = False,
        symbolic: bool = False,
        threads: int | None = None,
    ) -> None:
        """Writes a file, whole or not at all. A path that ends in .gz is gzipped.

        Args:
            labels: As in `read`. A form that would lose a label is refused.
            format: "fsa" is pathsum's own, and the only one for batches. "vector", "const" and
                "text" are OpenFst's. By default, .fsa is "fsa", .fst is "vector", and .txt or .att
                is "text".
            arc_type: "standard" or "log", for OpenFst's binary formats.
            acceptor: As in `to_text`.
            symbolic: As in `to_text`.
        """
        options = write_options("Fsa.write", labels, format, arc_type, acceptor, symbolic)
        resources = host_resources(threads=threads)
        _core.write_fsa(self._current(), core_path("Fsa.write", path), options, resources)

    def to_text(
        self, *, labels: str = "symbols", acceptor: bool = False, symbolic: bool = False
    ) -> str:
        """OpenFst's text form, whose weights are costs.

        Args:
            labels: As in `read`. A form that would lose a label is refused.
            acceptor: One label an arc, not two.
            symbolic: Symbols, not ids, on each side that has a table.
        """
        options = write_options("Fsa.to_text", labels, "text", "standard", acceptor, symbolic)
        return _core.fsa_to_text(self._current(), options, host_resources())

    def draw(self, path: Path, *, max_arcs: int = 1000, memory_limit: float | None = None) -> None:
        """Writes `to_svg` to a path that ends in .svg, or `to_dot` to one in .dot or .gv."""
        path, max_arcs = core_path("Fsa.draw", path), _arguments.integer("max_arcs", max_arcs)
        _core.draw_fsa(self._current(), path, max_arcs, host_resources(memory_limit))

    def to_svg(self, *, max_arcs: int = 1000, memory_limit: float | None = None) -> str:
        """A drawing, with arcs as label:output/score. It needs no Graphviz.

        More arcs or states than `max_arcs` are a `LimitError`.
        """
        max_arcs = _arguments.integer("max_arcs", max_arcs)
        return _core.fsa_to_svg(self._current(), max_arcs, host_resources(memory_limit))

    def to_dot(self, *, max_arcs: int = 1000) -> str:
        """As `to_svg`, but in Graphviz's DOT."""
        max_arcs = _arguments.integer("max_arcs", max_arcs)
        return _core.fsa_to_dot(self._current(), max_arcs, host_resources())

    def _repr_svg_(self) -> str | None:
        """With None, a notebook shows the `repr`."""
        is_small = max(self.num_arcs, self.num_states, self._fsa.size) <= _MOST_ARCS_IN_A_NOTEBOOK
        return self.to_svg() if is_small else None

    @property
    def is_batch(self) -> bool:
        """Whether it is a batch, even of one. A single automaton's results are not batches."""
        return self._fsa.is_batch

    @property
    def is_transducer(self) -> bool:
        """Whether its arcs have output labels."""
        return self._fsa.is_transducer

    @property
    def num_states(self) -> int:
        """Over the whole batch, with each automaton's last state."""
        return self._fsa.num_states

    @property
    def num_arcs(self) -> int:
        """Over the whole batch, with the final arcs."""
        return self._fsa.num_arcs

    @property
    def device(self) -> str:
        """Where its arcs are: "cpu" or "cuda:N"."""
        return "cpu" if self._fsa.gpu is None else f"cuda:{self._fsa.gpu}"

    @property
    def input_symbols(self) -> Symbols | None:
        """The names of its labels, if it has any."""
        return Symbols._of(self._fsa.input_symbols) or None

    @property
    def output_symbols(self) -> Symbols | None:
        """An acceptor's are its input symbols."""
        return Symbols._of(self._fsa.output_symbols) or None

    def _column(self, index: int) -> NDArray[np.int32]:
        words: NDArray[np.int32] = self._fsa.arrays()[0]
        return words[index::4]

    @property
    def sources(self) -> NDArray[np.int32]:
        """Where each arc starts. Like the other arrays, it is read-only and on the host."""
        return self._column(0)

    @property
    def destinations(self) -> NDArray[np.int32]:
        """Where each arc ends."""
        return self._column(1)

    @property
    def labels(self) -> NDArray[np.int32]:
        """What each arc reads: an id, `EPSILON` or `FINAL`."""
        return self._column(2)

    @property
    def outputs(self) -> NDArray[np.int32]:
        """An acceptor's are its labels."""
        return self._fsa.arrays()[1] if self.is_transducer else self.labels

    @property
    def scores(self) -> Any:
        """For each arc: a float32 array, or a tensor if `with_scores` was given one."""
        return self._column(3).view(np.float32) if self._tensor is None else self._tensor

    @property
    def arc_maps(self) -> tuple[ArcMap, ...]:
        """For each operand of the call that made this, which of its arcs made each of these."""
        if self._arc_maps is None:
            raise AttributeError("this Fsa has no arc maps; make it with arc_maps=True")
        return self._arc_maps

    def with_scores(self, scores: Any) -> "Fsa":
        """The same automaton with other scores, one for each arc.

        A PyTorch tensor is kept as it is, so `total_score` can be differentiated in it, and sees
        changes made to it in place.
        """
        scores = as_array("scores", scores)
        if len(scores.shape) != 1:
            raise ValueError(
                f"Fsa.with_scores: scores has shape {list(scores.shape)}, but must be "
                f"[{self.num_arcs}]"
            )
        is_kept = is_tensor(scores) and scores.is_floating_point()
        return self._of(self._rescored(scores), scores if is_kept else None)

    def with_symbols(
        self, input_symbols: SymbolsLike | None = None, output_symbols: SymbolsLike | None = None
    ) -> "Fsa":
        """The same automaton with these tables, and no others."""
        named = self._fsa.with_symbols(core_symbols(input_symbols), core_symbols(output_symbols))
        return self._of(named, self._tensor)

    def to(self, device: Any) -> "Fsa":
        """The same automaton on "cpu", "cuda" or "cuda:N", which may be a `torch.device`."""
        moved = self._of(self._fsa.to(gpu_index("Fsa.to", device), host_resources()))
        if self._tensor is not None:
            moved._tensor = self._tensor.to(str(device))
        return moved

    def _detached(self) -> Any:
        """The tensor without its history, which cannot be copied. A leaf stays as it is."""
        return (
            self._tensor if self._tensor is None or self._tensor.is_leaf else self._tensor.detach()
        )

    def __getstate__(self) -> dict[str, Any]:
        stored, tensor = _core.fsa_to_bytes(self._fsa, host_resources()), self._detached()
        return {"fsa": stored, "device": self.device, "scores": tensor, "arc_maps": self._arc_maps}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._fsa = _core.fsa_from_bytes(state["fsa"], host_resources(np.inf))
        self._tensor, self._arc_maps = state["scores"], state["arc_maps"]
        if state["device"] != "cpu":
            try:
                self._fsa = self._fsa.to(int(state["device"].partition(":")[2]), host_resources())
            except RuntimeError as error:
                warn(f"an Fsa that was pickled on {state['device']} stays on the CPU: {error}")

    def __copy__(self) -> "Fsa":
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> "Fsa":
        """The arcs never change, so only a tensor of scores is copied."""
        if self._tensor is None:
            return self
        made = self._of(self._fsa, copy.deepcopy(self._detached(), memo))
        made._arc_maps = self._arc_maps
        return made

    def __len__(self) -> int:
        if not self.is_batch:
            raise TypeError("this Fsa is a single automaton, not a batch; see Fsa.batch")
        return self._fsa.size

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, index: int | slice) -> "Fsa":
        if isinstance(index, slice):
            return self.batch(self[member] for member in range(len(self))[index])
        index = _arguments.integer("index", index)
        if not -len(self) <= index < len(self):
            raise IndexError(f"there is no automaton {index} in a batch of {len(self)}")
        index %= len(self)
        member = self._of(self._fsa.member(index))
        if self._tensor is not None:
            first = int(self._first_arcs[index])
            member._tensor = self._tensor[first : first + member.num_arcs]
        return member

    def __iter__(self) -> Iterator["Fsa"]:
        return (self[index] for index in range(len(self)))

    def __eq__(self, other: object) -> bool:
        """Number for number: equivalent automata may differ."""
        if not isinstance(other, Fsa):
            return NotImplemented
        return self._current().equals(other._current())

    def __hash__(self) -> int:
        return hash((self._fsa.size, self.num_states, self.num_arcs))

    def __repr__(self) -> str:
        kind = "transducer" if self.is_transducer else "acceptor"
        what = f"a batch of {len(self)} {kind}s" if self.is_batch else kind
        where = "" if self._fsa.gpu is None else f", on {self.device}"
        return f"<Fsa: {what}, {self.num_states} states, {self.num_arcs} arcs{where}>"


def checked(operation: str, name: str, value: Any) -> Fsa:
    if not isinstance(value, Fsa):
        raise TypeError(f"{operation}: {name} is a {type(value).__name__}, but must be an Fsa")
    return value
