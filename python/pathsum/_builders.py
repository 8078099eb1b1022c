"""Automata made from label sequences, and the CTC topologies."""

from typing import Any

from . import _core
from ._arguments import integer
from ._arrays import as_ids, gpu_of
from ._devices import gpu_index, lent_to, resources_on
from ._fsa import Fsa


def _sequences(operation: str, name: str, values: Any) -> Any:
    """One sequence or a padded batch, as an array."""
    if values is None or isinstance(values, (str, bytes)):
        raise TypeError(f"{operation}: {name} is {values!r:.40}, but must hold ids")
    ids = as_ids(name, values)
    if len(ids.shape) not in (1, 2):
        raise ValueError(
            f"{operation}: {name} has shape {list(ids.shape)}, but must be a list of ids, or a "
            "list of such lists"
        )
    return ids


def _gpu_to_build_on(operation: str, device: Any, ids: Any) -> int | None:
    return gpu_of(ids) if device is None else gpu_index(operation, device)


def linear_fsa(
    labels: Any,
    outputs: Any = None,
    *,
    device: Any = None,
    memory_limit: float | None = None,
    threads: int | None = None,
) -> Fsa:
    """The automaton of one path, with score 0.

    Args:
        labels: A list of ids gives one automaton. A list of lists, or a `[batch, width]` array,
            gives a batch. They may hold `EPSILON`. Trailing negative ids are padding.
        outputs: The same again, to make transducers. The shorter side is padded with `EPSILON`.
        device: Where to build, as in `Fsa.to`. The default is where the labels are.
        memory_limit: The most bytes to use. The default is 4 GiB.
        threads: The most threads to use. The default is every core.
    """
    read = _sequences("linear_fsa", "labels", labels)
    gpu = _gpu_to_build_on("linear_fsa", device, read)
    written = (
        None if outputs is None else lent_to(gpu, _sequences("linear_fsa", "outputs", outputs))
    )
    resources = resources_on(gpu, memory_limit, threads)
    return Fsa._of(_core.linear_fsa(lent_to(gpu, read), written, gpu, resources))


def ctc_graph(
    targets: Any,
    *,
    blank: int = 0,
    device: Any = None,
    memory_limit: float | None = None,
    threads: int | None = None,
) -> Fsa:
    """A transducer with one path, of score 0, for each CTC alignment of a target.

    It reads a column for each frame, and outputs each token on its first frame.

    Args:
        targets: A list of ids gives one automaton. A list of lists, or a `[batch, width]` array,
            gives a batch. Trailing negative ids are padding.
        blank: The blank's column. It cannot be negative, since the number of columns is not known.
        device: Where to build, as in `Fsa.to`. The default is where the targets are.
        memory_limit: The most bytes to use. The default is 4 GiB.
        threads: The most threads to use. The default is every core.
    """
    ids = _sequences("ctc_graph", "targets", targets)
    gpu = _gpu_to_build_on("ctc_graph", device, ids)
    resources = resources_on(gpu, memory_limit, threads)
    return Fsa._of(_core.ctc_graph(lent_to(gpu, ids), integer("blank", blank), gpu, resources))


def ctc_topology(
    num_classes: int,
    *,
    blank: int = 0,
    compact: bool = False,
    device: Any = None,
    memory_limit: float | None = None,
) -> Fsa:
    """The transducer that reads any columns, merges repeats and drops blanks.

    Args:
        num_classes: The number of columns, with the blank. A token's id is its column.
        blank: The blank's column. A negative one counts from the end.
        compact: About 3 arcs for each class, in place of one for each pair of classes. A repeated
            token then needs no blank: n frames of one token give any number of it from 1 to n.
        device: Where to build, as in `Fsa.to`. The default is the CPU.
        memory_limit: The most bytes to use. The default is 4 GiB.
    """
    sizes = integer("num_classes", num_classes), integer("blank", blank)
    gpu = None if device is None else gpu_index("ctc_topology", device)
    return Fsa._of(_core.ctc_topology(*sizes, bool(compact), gpu, resources_on(gpu, memory_limit)))
