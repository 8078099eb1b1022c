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
    if device is not CPU or any(graph.gpu is not None for graph in graphs):
        if len({fsa.device for fsa in fsas}) > 1:
            raise ValueError(f"{operation}: the automata are on several devices")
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
        taken, [arc_map] = made_on_host(
            CPU, _core.k2_take_members, "k2.index_fsa", arcs._lend(), to_dlpack(chosen)
        )
    else:
        taken, arc_map = _members_on_device(arcs, chosen)
    return mapped(src, taken, arc_map)


def _members_on_device(arcs: RaggedArc, chosen: Tensor) -> tuple[RaggedArc, Tensor]:
    states, starts = (level.int() for level in arcs._both_offsets())
    states, old_states = _rows.take_rows(states, len(starts) - 1, chosen)
    starts, arc_map = _rows.take_rows(starts, arcs._count, old_states)
    rows = arcs.values().index_select(0, arc_map)
    taken = RaggedArc._of_tensors(rows, states.long(), starts.long(), True, arcs._is_known_valid())
    return taken, arc_map


def to_tensor(fsa: Fsa) -> Tensor:
    """The arcs, as `Fsa(...)` takes them back."""
    return arcs_to_tensor(checked("k2.to_tensor", fsa))
