"""One automaton as text."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from .. import _core
from ._arcs import RaggedArc, made_on_host
from ._attributes import ArcsWithAttributes, PerArc
from ._calls import CPU, ON_HOST, as_indexes, to_dlpack
from ._ragged_tensor import RaggedTensor


def column_names(acceptor: bool | None, count: int | None, names: list[str] | None) -> list[str]:
    if names is not None:
        return list(names)
    if count is None:
        count = 0 if acceptor is None or acceptor else 1
    return [f"aux_labels{column + 1 if column else ''}" for column in range(count)]


def read(
    text: str, is_openfst: bool, names: Sequence[str], ragged_names: Sequence[str]
) -> tuple[RaggedArc, dict[str, PerArc]]:
    operation = "k2.Fsa.from_openfst" if is_openfst else "k2.Fsa.from_str"
    if not isinstance(text, str):
        raise TypeError(f"{operation}: s is a {type(text).__name__}, but must be a str")
    arcs, columns = made_on_host(
        CPU, _core.k2_read_text, operation, text, bool(is_openfst), len(names), len(ragged_names)
    )
    attributes: dict[str, PerArc] = dict(zip(names, columns, strict=False))
    pairs = columns[len(names) :]
    for name, splits, values in zip(ragged_names, pairs[::2], pairs[1::2], strict=True):
        attributes[name] = RaggedTensor._of([splits], values)
    return arcs, attributes


def _write(fsa: ArcsWithAttributes, is_openfst: bool, attributes: Iterable[PerArc]) -> str:
    if fsa.arcs._is_batch:
        raise ValueError("k2.to_str: this is a batch; give one automaton, such as fsas[0]")
    plain, ragged = [], []
    for value in attributes:
        if value.dtype != torch.int32:
            continue
        if isinstance(value, Tensor):
            plain += [to_dlpack(as_indexes("labels", value, CPU))] if value.dim() == 1 else []
        elif value.num_axes == 2:
            ragged.append(value._lend_lists())
    graph = fsa.arcs._lend()
    return _core.k2_write_text("k2.to_str", graph, bool(is_openfst), plain, ragged, ON_HOST)


def to_str(fsa: ArcsWithAttributes, openfst: bool = False) -> str:
    """As `Fsa.from_str` reads it, with a column for each int32 attribute, in order of name."""
    return _write(fsa, openfst, [value for _, value in sorted(fsa._tensor_attr.items())])


def to_str_simple(fsa: ArcsWithAttributes, openfst: bool = False) -> str:
    """As `to_str`, with no attribute but `aux_labels`, and those only if they are not ragged."""
    aux_labels = fsa._tensor_attr.get("aux_labels")
    return _write(fsa, openfst, [aux_labels.int()] if isinstance(aux_labels, Tensor) else [])
