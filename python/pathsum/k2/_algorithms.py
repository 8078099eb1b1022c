"""Operations on one automaton, or on each of a batch. Attributes and gradients follow the arcs."""

import enum
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .. import _core
from . import fsa_properties as bits
from ._arcs import RaggedArc, made_on_host
from ._attributes import PerArc
from ._builders import chains_of
from ._calls import CPU, ON_HOST, works_on
from ._fsa import Fsa
from ._ragged_tensor import RaggedTensor
from ._results import checked, made_by, mapped, merged, paired
from ._scores import trace


class DeterminizeWeightPushingType(enum.IntEnum):
    """Whether `determinize` moves scores earlier, and by which sum of the undecided paths."""

    __module__ = "pathsum.k2"

    kTropicalWeightPushing = 0  # noqa: N815
    kLogWeightPushing = 1  # noqa: N815
    kNoWeightPushing = 2  # noqa: N815


def _has(arcs: RaggedArc, wanted: int) -> bool:
    """Off the host this is only what is known already, since finding out would need a copy."""
    found = arcs._properties() if arcs._device is CPU else arcs._known().get("properties", 0)
    return bool(found & wanted == wanted)


def _unchanged(fsa: Fsa, ret_arc_map: bool) -> Any:
    if not ret_arc_map:
        return fsa
    return fsa, torch.arange(fsa.num_arcs, dtype=torch.int32, device=fsa.device)


def _on_gpu(fsa: Fsa, algorithm: Callable[..., Any], *options: Any) -> tuple[Fsa, Tensor]:
    device = fsa.device
    graph, [arc_map] = made_by(algorithm, device, fsa.arcs._lend(may_be_on_gpu=True), *options)
    return mapped(fsa, RaggedArc._of(graph, device), arc_map), arc_map


def edited(name: str, kernel: Callable[..., Any], fsa: Fsa, *options: Any) -> tuple[Fsa, Tensor]:
    arcs = checked(name, fsa)
    made, [arc_map] = made_on_host(arcs._device, kernel, name, arcs._lend(), *options)
    return mapped(fsa, made, arc_map), arc_map


def known_connected(fsa: Fsa) -> Fsa:
    fsa._arcs._known()["is_connected"] = True
    return fsa


def arc_sort(fsa: Fsa, ret_arc_map: bool = False) -> Any:
    """Sorts each state's arcs by label, with -1 last, and then by destination.

    Gives `fsa` itself if they are sorted. No operation here needs them to be.
    """
    arcs = checked("k2.arc_sort", fsa)
    if "is_sorted" in arcs._known() or _has(arcs, bits.ARC_SORTED):
        return _unchanged(fsa, ret_arc_map)
    if works_on(arcs._device):
        result, arc_map = _on_gpu(fsa, _core.arc_sort, "input")
    else:
        result, arc_map = edited("k2.arc_sort", _core.k2_sort_arcs, fsa)
    result._arcs._known()["is_sorted"] = True
    return (result, arc_map) if ret_arc_map else result


def _is_connected(arcs: RaggedArc) -> bool:
    if "is_connected" in arcs._known():
        return True
    if not _has(arcs, bits.ACCESSIBLE | bits.COACCESSIBLE):
        return False
    if _has(arcs, bits.TOPSORTED):
        return True
    return arcs._device is CPU and _core.k2_is_connected("k2.connect", arcs._lend(), ON_HOST)


def _useful_part(name: str, fsa: Fsa, in_order: bool) -> Fsa:
    if works_on(checked(name, fsa)._device):
        return known_connected(_on_gpu(fsa, _core.top_sort if in_order else _core.connect)[0])
    return known_connected(edited(name, _core.k2_keep_useful_states, fsa, in_order)[0])


def connect(fsa: Fsa) -> Fsa:
    """Keeps what lies on a complete path, in order. Gives `fsa` itself if all of it does."""
    if _is_connected(checked("k2.connect", fsa)):
        return known_connected(fsa)
    return _useful_part("k2.connect", fsa, False)


def top_sort(fsa: Fsa) -> Fsa:
    """Connects, and numbers the states so that no arc leads to a lower one. Loops are allowed."""
    return _useful_part("k2.top_sort", fsa, True)


def add_epsilon_self_loops(fsa: Fsa, ret_arc_map: bool = False) -> Any:
    """Gives each state but the last a first arc that loops, with label 0 and score 0."""
    result, arc_map = edited("k2.add_epsilon_self_loops", _core.k2_add_epsilon_loops, fsa)
    return (result, arc_map) if ret_arc_map else result


def remove_epsilon_self_loops(fsa: Fsa) -> Fsa:
    """Drops each arc with label 0 that returns to its own state."""
    return edited("k2.remove_epsilon_self_loops", _core.k2_remove_epsilon_loops, fsa)[0]


def _mark_final_outputs(fsa: Fsa) -> None:
    """Once the final arcs have moved, -1 goes on them alone among plain aux labels."""
    if isinstance(aux_labels := fsa._tensor_attr.get("aux_labels"), Tensor):
        aux_labels.clamp_min_(0).masked_fill_(fsa.labels == -1, -1)


def closure(fsa: Fsa) -> Fsa:
    """Final arcs become epsilons back to the start, which becomes final."""
    result = edited("k2.closure", _core.k2_loop_back, fsa)[0]
    _mark_final_outputs(result)
    return result


def reverse(fsa: Fsa) -> Fsa:
    """Each path backwards, after an epsilon that was its final arc."""
    return edited("k2.reverse", _core.k2_reverse_arcs, fsa)[0]


def union(fsas: Fsa) -> Fsa:
    """One automaton with the paths of every member of a batch, each after an epsilon."""
    return edited("k2.union", _core.k2_unite_members, fsas)[0]


def replace_fsa(
    src: Fsa, index: Fsa, symbol_begin_range: int = 1, ret_arc_map: bool = False
) -> Any:
    """Puts `src[i]` in the place of each arc of `index` labelled `symbol_begin_range + i`.

    If asked, it also gives the arc maps into `index` and into `src`, in that order.
    """
    name = "k2.replace_fsa"
    parts, outer = checked(name, src), checked(name, index)
    arcs, maps = made_on_host(
        outer._device, _core.k2_insert_parts, name, outer._lend(), parts._lend(), symbol_begin_range
    )
    result = paired(src.to(outer._device), index, arcs, maps[1], maps[0])
    return (result, *maps) if ret_arc_map else result


def _merging(
    name: str, kernel: Callable[..., Any], arcs: RaggedArc, *options: Any
) -> tuple[RaggedArc, RaggedTensor]:
    made, [splits, origins] = made_on_host(arcs._device, kernel, name, arcs._lend(), *options)
    made._known()["is_connected"] = True
    return made, RaggedTensor._of([splits], origins)


def determinize(
    fsa: Fsa,
    weight_pushing_type: int = DeterminizeWeightPushingType.kNoWeightPushing,
) -> Fsa:
    """Keeps the best path for each sequence of labels, in which 0 counts as a symbol.

    Integer attributes become ragged. Gives `fsa` itself if it is sorted and deterministic.
    """
    arcs = checked("k2.determinize", fsa)
    pushing = ("tropical", "log", "")[DeterminizeWeightPushingType(weight_pushing_type)]
    if arcs._properties() & bits.ARC_SORTED_AND_DETERMINISTIC:
        return fsa
    return merged(fsa, *_merging("k2.determinize", _core.k2_determinize, arcs, pushing))


def epsilon_free_arcs(arcs: RaggedArc) -> tuple[RaggedArc, RaggedTensor]:
    return _merging("k2.remove_epsilon", _core.k2_bypass_epsilons, arcs)


def remove_epsilon(fsa: Fsa) -> Fsa:
    """Removes label 0, keeping each sequence's best score. Integer attributes become ragged."""
    return merged(fsa, *epsilon_free_arcs(checked("k2.remove_epsilon", fsa)))


def _bypassed_with_loops(fsa: Fsa, remove_filler: bool = True) -> Fsa:
    looped: Fsa = add_epsilon_self_loops(merged(fsa, *epsilon_free_arcs(fsa.arcs), remove_filler))
    return looped


def remove_epsilon_and_add_self_loops(fsa: Fsa, remove_filler: bool = True) -> Fsa:
    """The two operations in turn. With no epsilon to remove, attributes do not become ragged."""
    if checked("k2.remove_epsilon", fsa)._properties() & bits.EPSILON_FREE:
        looped: Fsa = add_epsilon_self_loops(fsa)
        return looped
    return _bypassed_with_loops(fsa, remove_filler)


def linear_fsa_with_self_loops(fsas: Fsa) -> Fsa:
    """Chains without their epsilons, scores or attributes, and with a loop on each state."""
    checked("k2.linear_fsa_with_self_loops", fsas)
    labels = RaggedTensor._of([fsas.arcs._first_arcs()], fsas.labels).remove_values_leq(0)
    looped: Fsa = add_epsilon_self_loops(chains_of(labels, fsas.arcs._is_batch, fsas.device))
    return looped


def linear_fst_with_self_loops(fsts: Fsa) -> Fsa:
    """As `linear_fsa_with_self_loops`, but with the scores, and with ragged aux labels."""
    bare = Fsa(checked("k2.linear_fst_with_self_loops", fsts), fsts.aux_labels)
    trace(bare, (fsts, None))
    return _bypassed_with_loops(bare)


def expand_ragged_attributes(
    fsas: Fsa, ret_arc_map: bool = False, ragged_attribute_names: list[str] | None = None
) -> Any:
    """Turns arcs into chains, so that ragged int32 attributes, or the named ones, become tensors.

    The label, the score and the other attributes go on a chain's first arc.
    """
    name = "k2.expand_ragged_attributes"
    arcs = checked(name, fsas)

    def is_expandable(value: PerArc | None) -> bool:
        return (
            isinstance(value, RaggedTensor) and value.dtype == torch.int32 and value.num_axes == 2
        )

    names = ragged_attribute_names
    if names is None:
        names = [key for key, value in fsas._tensor_attr.items() if is_expandable(value)]
    for key in names:
        if not is_expandable(fsas._tensor_attr.get(key)):
            raise ValueError(f"{name}: {key!r} is not a ragged int32 attribute with two axes")
    if not names:
        return _unchanged(fsas, ret_arc_map)
    lists = [getattr(fsas, key)._lend_lists() for key in names]
    made, [arc_map, *columns] = made_on_host(
        arcs._device, _core.k2_spell_out, name, arcs._lend(), lists
    )
    result = mapped(fsas, made, arc_map, skipped=names)
    _mark_final_outputs(result)
    result._tensor_attr.update(zip(names, columns, strict=True))
    return (result, arc_map) if ret_arc_map else result


def invert(fsa: Fsa, ret_arc_map: bool = False) -> Any:
    """Swaps `labels` and `aux_labels`. Ragged aux labels are first spread over chains of arcs."""
    checked("k2.invert", fsa)
    if not isinstance(fsa._tensor_attr.get("aux_labels"), RaggedTensor):
        return _unchanged(fsa.invert(), ret_arc_map)
    result, arc_map = expand_ragged_attributes(fsa, True, ["aux_labels"])
    return (result.invert_(), arc_map) if ret_arc_map else result.invert_()
