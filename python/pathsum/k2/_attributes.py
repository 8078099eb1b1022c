"""An automaton's named attributes: one value, or one row, for each arc; and metadata."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from ._arcs import LABEL, RaggedArc
from ._calls import device_of
from ._differentiable import needs_gradient
from ._ragged_tensor import RaggedTensor

PerArc = Tensor | RaggedTensor


def with_prefix_changed(metadata: dict[str, Any], changes: dict[str, str | None]) -> dict[str, Any]:
    """Metadata follows the attribute whose name it starts with, or goes if that becomes None."""
    kept, moved = {}, {}
    for name, value in metadata.items():
        old = next((prefix for prefix in changes if name.startswith(prefix)), None)
        if old is None:
            kept[name] = value
        elif (new := changes[old]) is not None:
            moved[new + name[len(old) :]] = value
    return kept | moved


def as_labels(name: str, values: PerArc, arcs: RaggedArc) -> Tensor:
    """A copy with -1 on the final arcs, where the values may have 0, and 0 for any other -1."""
    if not isinstance(values, Tensor) or values.dim() != 1 or values.dtype.is_floating_point:
        raise ValueError(
            f"k2.Fsa: {name} must be a tensor with one integer for each arc; k2.invert and "
            "k2.expand_ragged_attributes take ragged ones"
        )
    is_final = arcs._final_arcs()
    labels = values.int().clamp_min(0)
    if len(values) and (int(values.min()) < -1 or bool(labels.logical_and(is_final).any())):
        arc = int(((values < -1) | (is_final & (values > 0))).nonzero()[0])
        raise ValueError(
            f"k2.Fsa: {name} has {int(values[arc])} for arc {arc}, but labels are 0 or more, and a "
            "final arc has none"
        )
    return labels.masked_fill_(is_final, -1)


class ArcsWithAttributes:
    """The state of an `Fsa`, and how attributes are read and written.

    A subclass can put off making its arcs: it starts with only `_non_tensor_attr` in its
    `__dict__`, and its `_build` calls `_fill` when anything else is first needed.
    """

    _arcs: RaggedArc
    _scores: Tensor | None
    """None until it is asked for, when it becomes a view of the arcs."""
    _copied: tuple[int, int] | None
    """If `_scores` is not a view, its version and the arcs' when it was last copied to them."""
    _tensor_attr: dict[str, PerArc]
    """Without the labels and the scores."""
    _non_tensor_attr: dict[str, Any]

    def _fill(self, arcs: RaggedArc, attributes: dict[str, PerArc]) -> None:
        self.__dict__.update(_arcs=arcs, _scores=None, _copied=None, _tensor_attr=attributes)

    def _build(self) -> None:
        raise AttributeError("the Fsa has not been initialised")

    @property
    def arcs(self) -> RaggedArc:
        """Its fourth column follows `scores`."""
        arcs = self._arcs
        if "_properties" in self.__dict__:  # how programs tell k2 that they have written labels
            del self.__dict__["_properties"]
            arcs._facts = {}
        if self._copied is not None:
            scores = self.scores
            if self._copied != (scores._version, arcs._revision()):
                self._copy_scores(scores)
        return arcs

    @property
    def num_arcs(self) -> int:
        """Over the whole batch."""
        return self._arcs._count

    @property
    def device(self) -> torch.device:
        """Where the arcs and their attributes are."""
        return self._arcs._device

    @property
    def labels(self) -> Tensor:
        """A view of the arcs. Assigning copies into them."""
        return self._arcs.values().select(1, LABEL)

    @labels.setter
    def labels(self, labels: Tensor) -> None:
        arcs = self.arcs
        self._check_per_arc("labels", labels)
        self._write_labels(as_labels("labels", labels, arcs))

    def _write_labels(self, labels: Tensor) -> None:
        """From `as_labels`, so they make nothing invalid."""
        was_valid = self._arcs._is_known_valid()
        self.labels.copy_(labels)
        if was_valid:
            self._arcs._known()["is_valid"] = True

    @property
    def scores(self) -> Tensor:
        """float32. An assigned tensor is kept, for autograd, and later writes to it count."""
        scores = self._scores
        if scores is None:
            scores = self.__dict__["_scores"] = self._arcs._score_column().detach()
        return scores

    @scores.setter
    def scores(self, scores: Tensor) -> None:
        old = self._scores
        if scores is old and self._copied is None:
            return
        if not isinstance(scores, Tensor) or scores.dtype != torch.float32 or scores.dim() != 1:
            raise TypeError("k2.Fsa: scores must be a float32 tensor with one axis")
        self._check_per_arc("scores", scores)
        column = self._arcs._score_column()
        if scores.data_ptr() == column.data_ptr() and scores.stride() == column.stride():
            self.__dict__.update(_scores=scores, _copied=None)
            return
        if old is not None and self._copied is None and needs_gradient(scores):
            old.data = old.detach().clone()  # the new scores' gradient may depend on the old
        if scores.is_inference():  # writes to it could not be noticed, so it is not kept
            self._arcs._write_scores(scores)
            self.__dict__.update(_scores=None, _copied=None)
        else:
            self.__dict__["_scores"] = scores
            self._copy_scores(scores)

    def _copy_scores(self, scores: Tensor) -> None:
        self._arcs._write_scores(scores)
        self.__dict__["_copied"] = scores._version, self._arcs._revision()

    def _differentiable_scores(self) -> Tensor | None:
        """The scores, if a gradient must reach them."""
        scores = self._scores
        return scores if scores is not None and needs_gradient(scores) else None

    def _check_per_arc(self, name: str, value: PerArc) -> None:
        arcs = self._arcs
        size: int | None
        if isinstance(value, RaggedTensor):
            size, device = value.dim0, value.device
        else:
            size, device = value.shape[0] if value.dim() else None, device_of(value)
        if size != arcs._count:
            raise ValueError(f"k2.Fsa: {name} has {size} rows, but there are {arcs._count} arcs")
        if device != arcs._device:
            raise ValueError(f"k2.Fsa: {name} is on {device}, but the arcs are on {arcs._device}")

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ("scores", "labels", "_properties"):
            object.__setattr__(self, name, value)
        elif name in self.__dict__ or hasattr(type(self), name):
            raise AttributeError(f"k2.Fsa: {name} cannot be assigned to")
        elif isinstance(value, (Tensor, RaggedTensor)):
            self._check_per_arc(name, value)
            self._tensor_attr[name] = value
            self._non_tensor_attr.pop(name, None)
        else:
            self._non_tensor_attr[name] = value
            self.__dict__.get("_tensor_attr", {}).pop(name, None)

    def __getattr__(self, name: str) -> Any:
        state = self.__dict__
        if "_arcs" not in state:
            if name in state.get("_non_tensor_attr", ()):
                return self._non_tensor_attr[name]
            if name.startswith("__") or "_non_tensor_attr" not in state:
                raise AttributeError(name)
            self._build()
            return getattr(self, name)
        if name in state["_tensor_attr"]:
            return state["_tensor_attr"][name]
        if name in state["_non_tensor_attr"]:
            return state["_non_tensor_attr"][name]
        raise AttributeError(f"k2.Fsa: there is no attribute {name!r}")

    def __delattr__(self, name: str) -> None:
        if name in self._non_tensor_attr:
            del self._non_tensor_attr[name]
        elif self._tensor_attr.pop(name, None) is None:
            raise AttributeError(f"k2.Fsa: there is no attribute {name!r} that can be deleted")

    def named_tensor_attr(self, include_scores: bool = True) -> Iterator[tuple[str, PerArc]]:
        """The per-arc attributes, without the labels."""
        if include_scores:
            yield "scores", self.scores
        yield from list(self._tensor_attr.items())

    def named_non_tensor_attr(self) -> Iterator[tuple[str, Any]]:
        """The name and value of each attribute that is not per arc."""
        yield from list(self._non_tensor_attr.items())

    def get_filler(self, attribute_name: str) -> float:
        """What new arcs get for an attribute: its `<name>_filler`, or else 0."""
        filler: float = self._non_tensor_attr.get(attribute_name + "_filler", 0)
        if filler != 0 and attribute_name == "aux_labels":
            raise ValueError(f"k2.Fsa: aux_labels_filler is {filler}, but epsilon is always 0")
        return filler
