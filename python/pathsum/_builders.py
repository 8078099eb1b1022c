"""Automata made from label sequences, and the CTC topologies."""

from typing import Any

import numpy as np

from . import _core
from ._arguments import host_resources, integer
from ._arrays import Place, as_ids, to_host
from ._fsa import Fsa


def _sequences(operation: str, name: str, values: Any) -> Any:
    """One sequence or a padded batch, as the core can view it."""
    if values is None or isinstance(values, (str, bytes)):
        raise TypeError(f"{operation}: {name} is {values!r:.40}, but must hold ids")
    ids = as_ids(name, values)
    if len(ids.shape) not in (1, 2):
        raise ValueError(
            f"{operation}: {name} has shape {list(ids.shape)}, but must be a list of ids, or a "
            "list of such lists"
        )
    on_host = ids if isinstance(ids, np.ndarray) else to_host(ids)
    return Place(on_host).lend(on_host)


def linear_fsa(
    labels: Any,
    outputs: Any = None,
    *,
    memory_limit: float | None = None,
    threads: int | None = None,
) -> Fsa:
    """The automaton of one path, with score 0.

    Args:
        labels: A list of ids gives one automaton. A list of lists, or a `[batch, width]` array,
            gives a batch. They may hold `EPSILON`. Trailing negative ids are padding.
        outputs: The same again, to make transducers. The shorter side is padded with `EPSILON`.
        memory_limit: The most bytes to use. The default is 4 GiB.
        threads: The most threads to use. The default is every core.
    """
    read = _sequences("linear_fsa", "labels", labels)
    written = None if outputs is None else _sequences("linear_fsa", "outputs", outputs)
    return Fsa._of(_core.linear_fsa(read, written, host_resources(memory_limit, threads)))


def ctc_graph(
    targets: Any, *, blank: int = 0, memory_limit: float | None = None, threads: int | None = None
) -> Fsa:
    """A transducer with one path, of score 0, for each CTC alignment of a target.

    It reads a column for each frame, and outputs each token on its first frame.

    Args:
        targets: A list of ids gives one automaton. A list of lists, or a `[batch, width]` array,
            gives a batch. Trailing negative ids are padding.
        blank: The blank's column. It cannot be negative, since the number of columns is not known.
        memory_limit: The most bytes to use. The default is 4 GiB.
        threads: The most threads to use. The default is every core.
    """
    ids = _sequences("ctc_graph", "targets", targets)
    resources = host_resources(memory_limit, threads)
    return Fsa._of(_core.ctc_graph(ids, integer("blank", blank), resources))


def ctc_topology(
    num_classes: int, *, blank: int = 0, compact: bool = False, memory_limit: float | None = None
) -> Fsa:
    """The transducer that reads any columns, merges repeats and drops blanks.

    Args:
        num_classes: The number of columns, with the blank. A token's id is its column.
        blank: The blank's column. A negative one counts from the end.
        compact: About 3 arcs for each class, in place of one for each pair of classes. A repeated
            token then needs no blank: n frames of one token give any number of it from 1 to n.
        memory_limit: The most bytes to use. The default is 4 GiB.
    """
    sizes = integer("num_classes", num_classes), integer("blank", blank)
    return Fsa._of(_core.ctc_topology(*sizes, bool(compact), host_resources(memory_limit)))
