"""Automata as k2 saves them: `torch.save(fsa.as_dict(), path)`."""

import os
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._arguments import Resources
from ._errors import LimitError
from ._files import first_bytes, unzipped
from ._symbols import core_symbols
from ._torch_file import MALFORMED, Record, TorchFile, is_torch_file

Integers = NDArray[np.signedinteger[Any]]

_SOURCE, _DESTINATION, _LABEL = range(3)
_WORKING_BYTES_PER_ARC = 64
_BYTES_PER_STATE = 8
_BYTES_PER_MEMBER = 1024


class _Words(NamedTuple):
    """The outputs that are neither epsilon nor final, in order, and the arc that has each."""

    ids: Integers
    arcs: Integers

    def of_arcs(self, start: int, end: int) -> "_Words":
        first, last = np.searchsorted(self.arcs, [start, end])
        return _Words(self.ids[first:last], self.arcs[first:last] - start)


def is_k2_file(path: bytes) -> bool:
    return is_torch_file(first_bytes(path, 512))


def read_k2_file(
    path: bytes,
    labels: str | None,
    acceptor: bool,
    tables: tuple[_core.Symbols, _core.Symbols],
    resources: Resources,
) -> _core.Fsa:
    """The arguments are those of `Fsa.read`. An empty table leaves the file's own."""
    place = f"Fsa.read: {os.fsdecode(path)}"
    with unzipped(path) as file:
        try:
            saved = TorchFile(file, resources.memory_limit)
            return _automaton(saved, labels, acceptor, tables, resources)
        except LimitError as error:
            raise LimitError(f"{place}: {str(error).removeprefix('Fsa: ')}") from None
        except MALFORMED as error:
            cause = f"{type(error).__name__}: {error!s:.200}"
            raise ValueError(f"{place}: the file is damaged or cut short: {cause}") from None
        except ValueError as error:
            raise ValueError(f"{place}: {str(error).removeprefix('Fsa: ')}") from None


def _automaton(
    file: TorchFile,
    labels: str | None,
    acceptor: bool,
    tables: tuple[_core.Symbols, _core.Symbols],
    resources: Resources,
) -> _core.Fsa:
    saved = file.value.entries if isinstance(file.value, Record) else file.value
    stored = file.array(saved.get("arcs")) if isinstance(saved, dict) else None
    if stored is None or stored.dtype.str[1:] != "i4":
        raise ValueError(
            "this is a PyTorch file, but it has no int32 tensor named 'arcs', as one from k2's "
            "torch.save(fsa.as_dict(), path) has"
        )
    file.count(_WORKING_BYTES_PER_ARC * stored.size // 4)
    arcs, arc_offsets = _arcs(stored)
    file.count(_BYTES_PER_MEMBER * (len(arc_offsets) - 1))
    words = _words(file, saved["aux_labels"], len(arcs)) if "aux_labels" in saved else None
    if acceptor and words is not None:
        [labelled] = np.nonzero(arcs[:, _LABEL] > 0)
        if not all(map(np.array_equal, words, (arcs[labelled, _LABEL], labelled))):
            raise ValueError("this is a transducer; read it without acceptor=True")
        words = None

    labels = labels or ("columns" if _has_blank_loop(arcs) else "symbols")
    _relabel(arcs[:, _LABEL], labels)
    members = []
    for member in _members(arcs, arc_offsets, words, resources):
        file.count(_BYTES_PER_STATE * member.num_states)  # one arc can name any number of them
        members.append(member)
    fsa = members[0] if stored.ndim == 2 else _core.Fsa.batch(members, resources)

    inputs = tables[0] or _symbols(saved.get("labels_sym"))
    if labels == "shifted":
        inputs = _core.Symbols([(symbol, id - 1) for symbol, id in inputs.entries() if id > 0])
    outputs = tables[1] or _symbols(saved.get("aux_labels_sym") if fsa.is_transducer else None)
    return fsa.with_symbols(inputs, outputs)


def _check_offsets(name: str, offsets: Integers, total: int) -> None:
    is_rising = offsets.dtype.kind == "i" and len(offsets) and (offsets[:-1] <= offsets[1:]).all()
    if not is_rising or offsets[0] != 0 or offsets[-1] != total:
        raise ValueError(f"the offsets in {name!r} must rise from 0 to {total}")


def _arcs(stored: Integers) -> tuple[Integers, Integers]:
    """A copy of the [arcs, 4] words, and where each automaton's start and end."""
    if stored.ndim == 2 and stored.shape[1] == 4:
        arcs, offsets = stored, np.array([0, len(stored)])
    else:
        # A batch: its size, a zero, the states' offsets, the arcs' offsets, and the arcs.
        size = int(stored[0]) if stored.ndim == 1 and len(stored) else -1
        start = 2 * size + 4
        if size < 0 or start > len(stored) or (len(stored) - start) % 4:
            raise ValueError(f"'arcs', of shape {list(stored.shape)}, is no automaton or batch")
        arcs, offsets = stored[start:].reshape(-1, 4), stored[size + 3 : start]
        _check_offsets("arcs", offsets, len(arcs))
    for arc in np.flatnonzero(arcs[:, _LABEL] < _core.FINAL)[:1]:
        raise ValueError(f"arc {arc} has label {arcs[arc, _LABEL]}, but k2's are -1 or more")
    return np.array(arcs, np.int32, order="C"), offsets


def _words(file: TorchFile, saved: Any, num_arcs: int) -> _Words:
    is_ragged = isinstance(saved, Record) and saved.name.endswith(".RaggedTensor")
    if is_ragged and len(saved.state) == 3:
        offsets, ids = file.array(saved.state[0]), file.array(saved.state[2])
    else:
        offsets, ids = np.arange(num_arcs + 1), file.array(saved)
    if ids is None or offsets is None or ids.ndim != 1 or ids.dtype.kind != "i":
        raise ValueError("'aux_labels' must hold an integer, or a list of them, for each arc")
    rows = offsets.size - 1 if is_ragged else len(ids)
    if rows != num_arcs or offsets.ndim != 1:
        raise ValueError(f"'aux_labels' has {rows} rows, but there are {num_arcs} arcs")
    _check_offsets("aux_labels", offsets, len(ids))
    for id in ids.min(initial=0), ids.max(initial=0):
        if not _core.FINAL <= int(id) < 2**31:
            raise ValueError(f"'aux_labels' holds {id}, but outputs are -1 to 2**31 - 1")
    is_word = ids > 0
    file.count(_WORKING_BYTES_PER_ARC * int(np.count_nonzero(is_word)))
    [places] = np.nonzero(is_word)
    return _Words(ids[places], np.searchsorted(offsets, places, side="right") - 1)


def _has_blank_loop(arcs: Integers) -> bool:
    """Every CTC topology repeats label 0, which would be pointless if it were epsilon."""
    return bool(((arcs[:, _LABEL] == 0) & (arcs[:, _SOURCE] == arcs[:, _DESTINATION])).any())


def _relabel(ids: Integers, labels: str) -> None:
    if labels != "columns":
        ids[ids == 0] = _core.EPSILON
    if labels == "shifted":
        ids[ids > 0] -= 1


def _members(
    arcs: Integers, offsets: Integers, words: _Words | None, resources: Resources
) -> Iterator[_core.Fsa]:
    for start, end in pairwise(offsets.tolist()):
        if words is None:
            yield _core.Fsa.from_arcs(arcs[start:end], None, resources)
        else:
            transducer = _one_word_an_arc(arcs[start:end], words.of_arcs(start, end))
            yield _core.Fsa.from_arcs(*transducer, resources)


def _one_word_an_arc(arcs: Integers, words: _Words) -> tuple[Integers, Integers]:
    """The arcs and their outputs, after those with too many words have become chains.

    A chain's first arc has the score and the label, and the rest read epsilon. A final arc can
    output nothing, so its words come before it.
    """
    is_final = arcs[:, _LABEL] == _core.FINAL
    lengths = np.maximum(np.bincount(words.arcs, minlength=len(arcs)) + is_final, 1)
    ends = np.cumsum(lengths)
    starts = ends - lengths
    chains = np.repeat(arcs, lengths, axis=0)
    outputs = np.full(len(chains), _core.EPSILON, np.int32)
    place_in_arc = np.arange(len(words.arcs)) - np.searchsorted(words.arcs, words.arcs)
    outputs[starts[words.arcs] + place_in_arc] = words.ids
    outputs[ends[is_final] - 1] = _core.FINAL
    if len(chains) == len(arcs):
        return chains, outputs

    is_added = np.ones(len(chains), bool)
    is_added[starts] = False
    [added] = np.nonzero(is_added)
    # The new states go before the last one.
    states = chains[:, :_LABEL]
    first_new = int(states.max()) + (not is_final.any())
    if first_new + len(added) > np.iinfo(np.int32).max:
        raise LimitError(f"it has state {states.max()}, which leaves no room for its words' states")
    states[states == first_new] += len(added)
    chains[added, _SOURCE] = chains[added - 1, _DESTINATION] = first_new + np.arange(len(added))
    chains[added, _LABEL:] = _core.EPSILON, 0
    chains[starts[is_final], _LABEL] = _core.EPSILON
    chains[ends[is_final] - 1, _LABEL] = _core.FINAL
    return chains, outputs


def _symbols(saved: Any) -> _core.Symbols:
    is_table = isinstance(saved, Record) and saved.name.endswith(".SymbolTable")
    entries = saved.state["_id2sym"].items() if is_table else ()
    if not all(isinstance(symbol, (str, int)) for _, symbol in entries):
        raise ValueError("its symbol table has a symbol that is neither text nor an integer")
    return core_symbols({str(symbol): id for id, symbol in entries if id >= 0})
