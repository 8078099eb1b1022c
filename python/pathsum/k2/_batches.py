"""Joining automata into batches, and choosing from them."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from .. import _core
from . import _rows
from ._arcs import RaggedArc, arcs_to_tensor, made_on_host
from ._attributes import PerArc
from ._calls import CPU, as_indexes, resources_on, to_dlpack
from ._fsa import Fsa
from ._ragged_tensor import RaggedTensor
from ._results import checked, mapped


def _joined(operation: str, fsas: Sequence[Fsa], needs_every_attribute: bool) -> Fsa:
    if not fsas:
        raise ValueError(f"{operation}: there are no automata")
    graphs = [checked(operation, fsa)._lend(may_be_on_gpu=True) for fsa in fsas]
    device = fsas[0].device
    if any(fsa._arcs._device != device for fsa in fsas):
        raise ValueError(f"{operation}: the automata are on several devices")
    if graphs[0].gpu is None:
        arcs = made_on_host(device, _core.k2_join_members, operation, graphs)[0]
    else:
        arcs = RaggedArc._of(_core.Fsa.batch(graphs, resources_on(device)), device)
    attributes: dict[str, PerArc] = {}
    for name in fsas[-1]._tensor_attr:
        parts = [fsa._tensor_attr.get(name) for fsa in fsas]
        kinds = {None if part is None else isinstance(part, Tensor) for part in parts}
        if None in kinds and not needs_every_attribute:
            continue
        if len(kinds) > 1:
            raise AttributeError(
                f"{operation}: every automaton must have {name!r} as the last does, ragged or not"
            )
        attributes[name] = torch.cat(parts) if True in kinds else RaggedTensor.cat(parts, 0)  # type: ignore[arg-type]
    metadata = {name: value for fsa in fsas[::-1] for name, value in fsa._non_tensor_attr.items()}
    batch = Fsa._of(arcs, attributes, metadata)
    if any(fsa._differentiable_scores() is not None for fsa in fsas):
        batch.scores = torch.cat([fsa.scores for fsa in fsas])
    return batch


def create_fsa_vec(fsas: Iterable[Fsa]) -> Fsa:
    """A batch of copies, with the attributes that the last automaton has."""
    return _joined("k2.create_fsa_vec", list(fsas), True)


def cat(srcs: Iterable[Fsa]) -> Fsa:
    """Batches end to end, with the attributes that all of them have."""
    return _joined("k2.cat", list(srcs), False)


def index_fsa(src: Fsa, indexes: Tensor) -> Fsa:
    """A batch of the chosen automata. -1 chooses an empty one."""
    arcs = checked("k2.index_fsa", src)
    chosen = as_indexes("k2.index_fsa: indexes", indexes, arcs._device)
    if arcs._device is CPU:
        lent = arcs._lend(), to_dlpack(chosen)
        taken = made_on_host(CPU, _core.k2_take_members, "k2.index_fsa", *lent)[0]
    else:
        taken = _members_on_device(arcs, chosen)

    # A member's values lie together, so plain vectors need no arc map.
    plain = {
        name: value
        for name, value in src._tensor_attr.items()
        if isinstance(value, Tensor) and value.dim() == 1 and not value.requires_grad
    }
    rows = arcs._first_arcs(), arcs._count, chosen
    if len(plain) < len(src._tensor_attr) or src._differentiable_scores() is not None:
        result = mapped(src, taken, _rows.take_rows(*rows)[1], skipped=plain)
    else:
        result = Fsa._of(taken, {}, src._non_tensor_attr.copy())
    for name, value in plain.items():
        result._tensor_attr[name] = _rows.take_rows(*rows, value)[1]
    return result


def _members_on_device(arcs: RaggedArc, chosen: Tensor) -> RaggedArc:
    states, starts = (level.int() for level in arcs._both_offsets())
    states, old_states = _rows.take_rows(states, len(starts) - 1, chosen)
    starts, arc_map = _rows.take_rows(starts, arcs._count, old_states)
    rows = arcs.values().index_select(0, arc_map)
    return RaggedArc._of_tensors(rows, states.long(), starts.long(), True, arcs._is_known_valid())


def to_tensor(fsa: Fsa) -> Tensor:
    """The arcs, as `Fsa(...)` takes them back."""
    return arcs_to_tensor(checked("k2.to_tensor", fsa))
