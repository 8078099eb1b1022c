"""Graphs made from label sequences, and the CTC topologies. They are made on the host."""

import numbers
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from .. import _core
from .._arguments import integer
from . import _nested
from ._arcs import made_on_host
from ._calls import Device, device_named
from ._fsa import Fsa
from ._ragged_tensor import RaggedTensor

Sequences = Sequence[Sequence[int]] | RaggedTensor


def _is_flat(labels: Any) -> bool:
    if isinstance(labels, Tensor):
        return labels.dim() == 1
    return isinstance(labels, Sequence) and (not labels or isinstance(labels[0], numbers.Integral))


def as_sequences(
    operation: str, sequences: Any, device: Device
) -> tuple[RaggedTensor, torch.device]:
    """With the device to build on. A ragged tensor's own stands in for the default."""
    target = device_named(device)
    if isinstance(sequences, Tensor):
        sequences = RaggedTensor(sequences)
    if isinstance(sequences, RaggedTensor):
        target = sequences.device if target.type == "cpu" else target
    else:
        try:
            sequences = RaggedTensor._of(*_nested.as_tensors(sequences, torch.int32))
        except (TypeError, ValueError) as error:
            raise ValueError(f"{operation}: expected a list of lists of labels") from error
    if sequences.num_axes != 2:
        raise ValueError(f"{operation}: the labels have {sequences.num_axes} axes, but must have 2")
    return sequences, target


def transducer(device: torch.device, kernel: Callable[..., Any], name: str, *arguments: Any) -> Fsa:
    arcs, [aux_labels] = made_on_host(device, kernel, name, *arguments)
    return Fsa._of(arcs, {"aux_labels": aux_labels}, {})


def chains_of(rows: RaggedTensor, is_batch: bool, device: torch.device) -> Fsa:
    lists = rows._lend_lists()
    return Fsa._of(
        made_on_host(device, _core.k2_linear_graphs, "k2.linear_fsa", lists, is_batch)[0], {}, {}
    )


def linear_fsa(labels: Sequence[int] | Sequences, device: Device = None) -> Fsa:
    """The acceptor of one sequence; or a batch, with one for each of several."""
    is_one = _is_flat(labels)
    if is_one:
        labels = labels[None] if isinstance(labels, Tensor) else [labels]  # type: ignore[assignment]
    rows, target = as_sequences("k2.linear_fsa", labels, device)
    return chains_of(rows, not is_one, target)


def linear_fst(labels: Sequence[Any], aux_labels: Sequence[Any]) -> Fsa:
    """As `linear_fsa`, with an aux label for each label."""
    inputs, outputs = ([labels], [aux_labels]) if _is_flat(labels) else (labels, aux_labels)
    if list(map(len, inputs)) != list(map(len, outputs)):
        raise ValueError("k2.linear_fst: labels and aux_labels differ in length")
    fst = linear_fsa(labels)
    ended = [[*row, -1] for row in outputs]
    fst._tensor_attr["aux_labels"] = _nested.as_tensors(ended, torch.int32)[1]
    return fst


def ctc_graph(symbols: Sequences, modified: bool = False, device: Device = "cpu") -> Fsa:
    """A batch with a path for each alignment of each target, whose tokens are the aux labels.

    The blank is 0. If `modified`, a repeated token needs no blank before it.
    """
    targets, target = as_sequences("k2.ctc_graph", symbols, device)
    lists = targets._lend_lists()
    return transducer(target, _core.k2_ctc_graphs, "k2.ctc_graph", lists, bool(modified))


def _token_count(operation: str, max_token: int) -> int:
    count = integer(f"{operation}: max_token", max_token)
    if not 0 <= count < 2**29:
        raise ValueError(f"{operation}: max_token is {count}, but must be 0 to 2^29 - 1")
    return count


def ctc_topo(max_token: int, modified: bool = False, device: Device = None) -> Fsa:
    """The transducer from frames' labels to tokens, which are 1 to `max_token`.

    It has an arc for each pair of tokens. If `modified`, it has four for each token, and a repeated
    token needs no blank before it.
    """
    count = _token_count("k2.ctc_topo", max_token)
    return transducer(
        device_named(device), _core.k2_ctc_topology, "k2.ctc_topo", count, bool(modified)
    )


def trivial_graph(max_token: int, device: Device = None) -> Fsa:
    """The transducer that passes on any sequence of the tokens 1 to `max_token`."""
    count = _token_count("k2.trivial_graph", max_token)
    return transducer(device_named(device), _core.k2_token_loops, "k2.trivial_graph", count)
