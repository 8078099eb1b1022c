"""Intersection and composition. Results are connected, and operands need not be sorted."""

from typing import Any

import torch
from torch import Tensor

from .. import _core
from ._algorithms import known_connected
from ._arcs import RaggedArc
from ._attributes import as_labels, with_prefix_changed
from ._calls import CPU, as_indexes, resources_on, tensors_on, to_dlpack
from ._fsa import Fsa
from ._results import checked, made_by, paired


def _operands(name: str, a: Fsa, b: Fsa) -> tuple[RaggedArc, RaggedArc]:
    first, second = checked(name, a), checked(name, b)
    if first._device != second._device:
        raise ValueError(f"{name}: the automata are on {first._device} and {second._device}")
    return first, second


def _view(
    arcs: RaggedArc, has_epsilons: bool, outputs: Tensor | None = None, on_host: bool = False
) -> _core.Fsa:
    graph = arcs._lend(may_be_on_gpu=not on_host)
    if has_epsilons and outputs is None:
        return graph
    lent = None if outputs is None else to_dlpack(outputs.cpu() if graph.gpu is None else outputs)
    return _core.k2_view(graph, arcs._is_batch, bool(has_epsilons), lent)


def _product(
    name: str, device: torch.device, a: _core.Fsa, b: _core.Fsa, partners: Tensor | None = None
) -> tuple[RaggedArc, list[Tensor]]:
    """The arcs, the two arc maps and, if `a` has outputs, the labels that were matched."""
    if partners is not None or (a.gpu is None and max(a.size, b.size) > 1):
        lent = [] if partners is None else [to_dlpack(partners)]
        graph, columns = _core.k2_compose_members(name, a, b, lent, resources_on(CPU))
        return RaggedArc._of(graph, device), tensors_on(device, columns[: 2 + a.is_transducer])
    graph, maps = made_by(_core.compose, device, a, b)
    matched = tensors_on(device, [_core.k2_outputs(graph)] if a.is_transducer else [])
    return RaggedArc._of(_core.k2_view(graph, graph.is_batch, True, None), device), maps + matched


def intersect(
    a_fsa: Fsa, b_fsa: Fsa, treat_epsilons_specially: bool = True, ret_arc_maps: bool = False
) -> Any:
    """One path for each pair of paths with the same labels, in which 0 may count as a symbol.

    A single automaton, or a batch of one, meets each member of the other operand.
    """
    a, b = _operands("k2.intersect", a_fsa, b_fsa)
    views = _view(a, treat_epsilons_specially), _view(b, treat_epsilons_specially)
    arcs, maps = _product("k2.intersect", a._device, *views)
    result = known_connected(paired(a_fsa, b_fsa, arcs, maps[0], maps[1]))
    return (result, *maps) if ret_arc_maps else result


def intersect_device(
    a_fsas: Fsa,
    b_fsas: Fsa,
    b_to_a_map: Tensor,
    sorted_match_a: bool = False,
    ret_arc_maps: bool = False,
) -> Any:
    """Intersects each `b_fsas[i]` with `a_fsas[b_to_a_map[i]]`, with 0 as a symbol.

    `sorted_match_a` has no effect, since arcs are indexed as they are needed.
    """
    name = "k2.intersect_device"
    a, b = _operands(name, a_fsas, b_fsas)
    partners = as_indexes(f"{name}: b_to_a_map", b_to_a_map, CPU)
    a_size, b_size = a._member_count(), b._member_count()
    if len(partners) != b_size:
        raise ValueError(f"{name}: b_to_a_map has {len(partners)} entries for {b_size} automata")
    if partners.tolist() == ([0] * b_size if a_size == 1 else [*range(a_size)]):
        as_batch = _core.k2_view(b._lend(may_be_on_gpu=True), True, False, None)
        arcs, maps = _product(name, a._device, _view(a, False), as_batch)
    else:
        views = _view(a, False, on_host=True), _view(b, False, on_host=True)
        arcs, maps = _product(name, a._device, *views, partners)
    result = known_connected(paired(a_fsas, b_fsas, arcs, maps[0], maps[1]))
    return (result, *maps) if ret_arc_maps else result


def compose(
    a_fsa: Fsa, b_fsa: Fsa, treat_epsilons_specially: bool = True, inner_labels: str | None = None
) -> Fsa:
    """Matches the first's aux labels, which cannot be ragged, with the second's labels.

    The result has the first's labels, and the second's aux labels or else its labels. If
    `inner_labels` names an attribute, that gets the labels that were matched.
    """
    a, b = _operands("k2.compose", a_fsa, b_fsa)
    if "aux_labels" not in a_fsa._tensor_attr:
        raise ValueError("k2.compose: the first automaton has no aux_labels; use k2.intersect")
    outputs = as_labels("the first automaton's aux_labels", a_fsa.aux_labels, a)
    views = _view(a, treat_epsilons_specially, outputs), _view(b, treat_epsilons_specially)
    arcs, [a_map, b_map, matched] = _product("k2.compose", a._device, *views)
    result = paired(a_fsa, b_fsa, arcs, a_map, b_map, ["aux_labels"])

    is_acceptor = "aux_labels" not in b_fsa._tensor_attr
    if is_acceptor:
        result.aux_labels = matched
    if inner_labels is not None:
        setattr(result, inner_labels, matched.clone() if is_acceptor else matched)
    first, second = a_fsa._non_tensor_attr, b_fsa._non_tensor_attr
    if first or second:
        metadata = with_prefix_changed(second, {"labels": "aux_labels" if is_acceptor else None})
        metadata |= with_prefix_changed(first, {"aux_labels": inner_labels})
        result.__dict__["_non_tensor_attr"] = (first if is_acceptor else {}) | metadata
    return known_connected(result)
