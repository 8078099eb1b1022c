"""Calling one of the core's algorithms on automata, and carrying tensors of scores through it."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

from ._arc_maps import arc_map
from ._devices import as_numpy, resources_on
from ._fsa import Fsa, checked

Scores = Literal["summed", "shifted", "merged"]
"""How a result's scores come of its operands'.

summed: each is the sum of those that the arc maps name.
shifted: the same, plus terms that cancel along every complete path.
merged: in no way that an arc map can tell, so there is no gradient.
"""


def apply(
    algorithm: Callable[..., Any],
    operands: Sequence[Fsa],
    *arguments: Any,
    arc_maps: bool,
    memory_limit: float | None,
    threads: int | None,
    scores: Scores = "summed",
) -> Fsa:
    """Calls `algorithm(*operands, *arguments, wants_maps, resources)`."""
    name = algorithm.__name__
    tensors = [checked(name, *named)._tensor for named in zip("ab", operands, strict=False)]
    has_tensors = any(tensor is not None for tensor in tensors)
    if has_tensors:
        from .torch import _arc_scores

        if scores == "merged":
            _arc_scores.refuse_gradient(name, tensors)
    carries_tensors = has_tensors and scores != "merged"

    made, maps = algorithm(
        *(operand._current() for operand in operands),
        *arguments,
        bool(arc_maps) or carries_tensors,
        resources_on(operands[0]._fsa.gpu, memory_limit, threads),
    )
    result = Fsa._of(made)
    if arc_maps:
        result._arc_maps = tuple(arc_map(as_numpy(arcs), offsets) for arcs, offsets in maps)
    if carries_tensors:
        given = [operand._scores_in_place() for operand in operands]
        tensor = _arc_scores.gathered(given, [arcs for arcs, _ in maps])
        if scores == "shifted":
            tensor = _arc_scores.shifted_to(result.scores, tensor)
        result._tensor = tensor
    return result
