"""Making an operation's result from its arcs, and carrying attributes along its arc maps."""

from collections.abc import Callable, Collection
from typing import Any

import torch
from torch import Tensor

from .. import _core
from . import _differentiable, _rows
from ._arcs import RaggedArc
from ._attributes import PerArc
from ._calls import CPU, as_indexes, from_dlpack, resources_on
from ._fsa import Fsa
from ._ragged_tensor import RaggedTensor
from ._scores import trace


def checked(operation: str, fsa: Fsa) -> RaggedArc:
    """An operand's arcs."""
    if not isinstance(fsa, Fsa):
        raise TypeError(f"{operation}: expected a k2.Fsa, but got a {type(fsa).__name__}")
    return fsa.arcs


def made_by(
    algorithm: Callable[..., Any], device: torch.device, *arguments: Any
) -> tuple[_core.Fsa, list[Tensor]]:
    """Runs one of pathsum's own algorithms, whose first argument is an automaton.

    Gives the result as it comes, and its arc maps as int32 on `device`.
    """
    place = CPU if arguments[0].gpu is None else device
    graph, maps = algorithm(*arguments, True, resources_on(place))
    narrowed = []
    while maps:  # each is freed before the next is made
        wide = maps.pop(0)[0]
        tensor = torch.from_numpy(wide) if hasattr(wide, "astype") else from_dlpack(wide)
        narrowed.append(tensor.to(device, torch.int32))
    if graph.num_arcs >= 2**31:
        raise RuntimeError(f"k2: the result has {graph.num_arcs} arcs, but the limit is 2^31 - 1")
    return graph, narrowed


def gathered(fsa: Fsa, arc_map: Tensor, skipped: Collection[str] = ()) -> dict[str, PerArc]:
    """Each attribute of the mapped arcs. A new arc gets the filler, or an empty row."""
    attributes: dict[str, PerArc] = {}
    for name, value in fsa._tensor_attr.items():
        if name in skipped:
            continue
        if isinstance(value, Tensor):
            attributes[name] = _differentiable.gather(value, arc_map, fsa.get_filler(name))
        else:
            attributes[name] = value.index(arc_map)[0]
    return attributes


def mapped(src: Fsa, arcs: RaggedArc, arc_map: Tensor, skipped: Collection[str] = ()) -> Fsa:
    """A result whose arcs each come of one arc of `src`, or of none."""
    result = Fsa._of(arcs, gathered(src, arc_map, skipped), src._non_tensor_attr.copy())
    trace(result, (src, arc_map))
    return result


def merged(src: Fsa, arcs: RaggedArc, arc_map: RaggedTensor, remove_filler: bool = True) -> Fsa:
    """A result whose arcs each come of several. Floats are summed, and the rest strung together."""
    [splits], origins = arc_map.shape._splits, arc_map.values
    attributes: dict[str, PerArc] = {}
    for name, value in src._tensor_attr.items():
        if isinstance(value, RaggedTensor):
            attributes[name] = value.index(arc_map).remove_axis(1)
        elif value.dim() != 1:
            raise ValueError(f"k2: {name} has several values for each arc, which cannot be merged")
        elif value.dtype.is_floating_point:
            attributes[name] = _differentiable.sum_rows(splits, value, 0, origins)
        else:
            filler = src.get_filler(name)
            if remove_filler and filler != -1:
                value = value.masked_fill((value == -1) & (src.labels == -1), filler)
            strung = arc_map._with(_rows.gather(value, origins, filler))
            attributes[name] = strung.remove_values_eq(filler) if remove_filler else strung
    result = Fsa._of(arcs, attributes, src._non_tensor_attr.copy())
    trace(result, (src, arc_map))
    return result


def paired(
    a: Fsa,
    b: Fsa,
    arcs: RaggedArc,
    a_map: Tensor,
    b_map: Tensor,
    skipped_in_a: Collection[str] = (),
) -> Fsa:
    """A result whose arcs come of one arc of each operand. Floats of one name are summed."""
    attributes = gathered(a, a_map, skipped_in_a)
    for name, second in gathered(b, b_map).items():
        first = attributes.get(name)
        if first is None:
            attributes[name] = second
        elif all(isinstance(each, Tensor) and each.is_floating_point() for each in (first, second)):
            attributes[name] = first + second  # type: ignore[operator]
        else:
            raise AttributeError(
                f"k2: both automata have {name!r}, and only floats are summed; rename one"
            )
    result = Fsa._of(arcs, attributes, b._non_tensor_attr | a._non_tensor_attr)
    trace(result, (a, a_map), (b, b_map))
    return result


def _checked_map(arc_map: Tensor, arcs: RaggedArc) -> Tensor:
    if len(arc_map) != arcs._count:
        raise ValueError(f"k2: the arc map has {len(arc_map)} entries for {arcs._count} arcs")
    return as_indexes("k2: the arc map", arc_map, arcs._device)


def fsa_from_unary_function_tensor(src: Fsa, dest_arcs: RaggedArc, arc_map: Tensor) -> Fsa:
    """An automaton of `dest_arcs`, with the attributes and the gradient of `src`'s mapped arcs."""
    return mapped(src, dest_arcs, _checked_map(arc_map, dest_arcs))


def fsa_from_unary_function_ragged(
    src: Fsa, dest_arcs: RaggedArc, arc_map: RaggedTensor, remove_filler: bool = True
) -> Fsa:
    """The same, where an arc comes of a row of arcs."""
    if arc_map.num_axes != 2 or arc_map.dim0 != dest_arcs._count:
        raise ValueError(f"k2: the arc map must have a row for each of {dest_arcs._count} arcs")
    return merged(src, dest_arcs, arc_map.to(dest_arcs._device, torch.int32), remove_filler)


def fsa_from_binary_function_tensor(
    a_fsa: Fsa, b_fsa: Fsa, dest_arcs: RaggedArc, a_arc_map: Tensor, b_arc_map: Tensor
) -> Fsa:
    """The same, for two operands."""
    maps = _checked_map(a_arc_map, dest_arcs), _checked_map(b_arc_map, dest_arcs)
    return paired(a_fsa, b_fsa, dest_arcs, *maps)
