"""k2's automaton."""

import operator
from typing import Any

import torch
from torch import Tensor

from . import _scores, _text, fsa_properties
from ._arcs import RaggedArc, arcs_from_tensor, arcs_to_tensor
from ._attributes import ArcsWithAttributes, PerArc, as_labels, with_prefix_changed
from ._calls import Device, device_named
from ._ragged_tensor import RaggedTensor


class Fsa(ArcsWithAttributes):
    """A mutable acceptor, or a batch of them, with attributes that follow its arcs.

    A tensor or a ragged tensor that is assigned to it has a row for each arc; `aux_labels` makes it
    a transducer. Anything else that is assigned is metadata, which results inherit.

    Args:
        arcs: Another automaton's `arcs`, or a tensor as `k2.to_tensor` gives. It is not copied.
        properties: Ignored, since they are worked out when needed.
    """

    __module__ = "pathsum.k2"

    def __init__(
        self, arcs: Tensor | RaggedArc, aux_labels: PerArc | None = None, properties: Any = None
    ) -> None:
        if isinstance(arcs, Tensor):
            arcs = arcs_from_tensor(arcs)
        elif not isinstance(arcs, RaggedArc):
            raise TypeError(f"k2.Fsa: arcs is a {type(arcs).__name__}; for text, use Fsa.from_str")
        self._fill(arcs, {})
        self.__dict__["_non_tensor_attr"] = {}
        if aux_labels is not None:
            self.aux_labels = aux_labels.int() if isinstance(aux_labels, Tensor) else aux_labels

    @staticmethod
    def _of(arcs: RaggedArc, attributes: dict[str, PerArc], metadata: dict[str, Any]) -> "Fsa":
        """It takes over the two dicts, and checks nothing."""
        fsa = object.__new__(Fsa)
        fsa._fill(arcs, attributes)
        fsa.__dict__["_non_tensor_attr"] = metadata
        return fsa

    @classmethod
    def from_str(
        cls,
        s: str,
        acceptor: bool | None = None,
        num_aux_labels: int | None = None,
        aux_label_names: list[str] | None = None,
        ragged_label_names: list[str] | None = None,
        openfst: bool = False,
    ) -> "Fsa":
        """Reads a line for each arc, and one with the final state.

        An arc is `source destination label [aux labels] [ragged labels] score`. Any one of
        `acceptor`, `num_aux_labels` and `aux_label_names` says how many aux labels there are.
        """
        names = _text.column_names(acceptor, num_aux_labels, aux_label_names)
        return Fsa._of(*_text.read(s, openfst, names, ragged_label_names or []), {})

    @classmethod
    def from_openfst(
        cls,
        s: str,
        acceptor: bool | None = None,
        num_aux_labels: int | None = None,
        aux_label_names: list[str] | None = None,
        ragged_label_names: list[str] | None = None,
    ) -> "Fsa":
        """As `from_str`, for OpenFst's text, which has costs and any number of final states."""
        return cls.from_str(s, acceptor, num_aux_labels, aux_label_names, ragged_label_names, True)

    @classmethod
    def from_fsas(cls, fsas: list["Fsa"]) -> "Fsa":
        """The same as `k2.create_fsa_vec`."""
        from ._batches import create_fsa_vec

        return create_fsa_vec(fsas)

    @classmethod
    def from_dict(cls, dict_in: dict[str, Any]) -> "Fsa":
        """Undoes `as_dict`."""
        if not isinstance(dict_in, dict) or "arcs" not in dict_in:
            raise ValueError("k2.Fsa.from_dict: expected a dict with 'arcs', as as_dict gives")
        fsa = Fsa(dict_in["arcs"], dict_in.get("aux_labels"))
        for name, value in dict_in.items():
            if name not in ("arcs", "aux_labels"):
                setattr(fsa, name, value)
        return fsa

    def as_dict(self) -> dict[str, Any]:
        """The arcs and every attribute, for `torch.save`."""
        return {"arcs": arcs_to_tensor(self.arcs), **self._tensor_attr, **self._non_tensor_attr}

    def __reduce__(self) -> tuple[Any, ...]:
        scores = {"scores": self.scores} if self.requires_grad else {}
        return Fsa.from_dict, (self.as_dict() | scores,)

    def arcs_as_tensor(self) -> Tensor:
        """A view of each arc's source, destination and label."""
        return self.arcs.values()[:, :3]

    @property
    def shape(self) -> tuple[int | None, ...]:
        """(states, None) for one automaton, and (automata, None, None) for a batch."""
        arcs = self._arcs
        return (arcs.dim0(), None, None) if arcs._is_batch else (arcs.dim0(), None)

    @property
    def properties(self) -> int:
        """See `k2.fsa_properties`."""
        return self.arcs._properties()

    @property
    def properties_str(self) -> str:
        """The names of the bits that are set in `properties`."""
        return fsa_properties.to_str(self.properties)

    @property
    def requires_grad(self) -> bool:
        """Whether `scores` does."""
        return self._scores is not None and self._scores.requires_grad

    @property
    def grad(self) -> Tensor | None:
        """The gradient of `scores`."""
        return self.scores.grad

    def requires_grad_(self, requires_grad: bool) -> "Fsa":
        """Sets it on `scores`, and returns this automaton."""
        self.scores.requires_grad_(requires_grad)
        return self

    def is_cpu(self) -> bool:
        """Whether it is on the host."""
        return self.device.type == "cpu"

    def is_cuda(self) -> bool:
        """Whether it is on a GPU."""
        return self.device.type == "cuda"

    def _with_arcs(self, arcs: RaggedArc, attributes: dict[str, PerArc]) -> "Fsa":
        copy = Fsa._of(arcs, attributes, self._non_tensor_attr.copy())
        _scores.trace(copy, (self, None))
        return copy

    def to(self, device: Device) -> "Fsa":
        """This same object, if it is there already. Gradients flow back."""
        target = device_named(device)
        if target == self.device:
            return self
        moved = {name: value.to(target) for name, value in self._tensor_attr.items()}
        return self._with_arcs(self.arcs.to(target), moved)

    def clone(self) -> "Fsa":
        """Copies every tensor. Gradients flow back."""
        copies = {name: value.clone() for name, value in self._tensor_attr.items()}
        return self._with_arcs(self.arcs.clone(), copies)

    def detach(self) -> "Fsa":
        """Shares every tensor, with no gradient."""
        detached = {
            name: value.detach()
            if isinstance(value, Tensor)
            else value._with(value.values.detach())
            for name, value in self._tensor_attr.items()
        }
        return Fsa._of(self.arcs, detached, self._non_tensor_attr.copy())

    def __getitem__(self, i: int) -> "Fsa":
        """One automaton of a batch, which shares its tensors."""
        arcs, begin = self.arcs.index(0, operator.index(i))
        part = slice(begin, begin + arcs._count)
        attributes = {name: value[part] for name, value in self._tensor_attr.items()}
        member = Fsa._of(arcs, attributes, self._non_tensor_attr.copy())
        if self._scores is not None:
            scores = self._scores[part]
            copied = None if self._copied is None else (scores._version, arcs._revision())
            member.__dict__.update(_scores=scores, _copied=copied)
        return member

    def rename_tensor_attribute_(self, src_name: str, dest_name: str) -> "Fsa":
        """Also renames the metadata whose names start with `src_name`. Labels and scores stay."""
        is_column = src_name in ("labels", "scores")
        if not is_column and src_name not in self._tensor_attr:
            raise AttributeError(f"k2.Fsa: there is no tensor attribute {src_name!r} to rename")
        if src_name == dest_name:
            return self
        value = getattr(self, src_name)
        setattr(self, dest_name, value.clone() if is_column else value)
        self._tensor_attr.pop(src_name, None)
        changes = sorted({src_name: dest_name, dest_name: None}.items(), key=lambda c: -len(c[0]))
        self.__dict__["_non_tensor_attr"] = with_prefix_changed(
            self._non_tensor_attr, dict(changes)
        )
        return self

    def convert_attr_to_ragged_(self, name: str, remove_eps: bool = True) -> "Fsa":
        """Each value becomes a row, which is empty for 0 if `remove_eps`."""
        values = self._tensor_attr.get(name)
        if not isinstance(values, Tensor) or values.dim() != 1:
            raise ValueError(f"k2.Fsa: {name!r} is not an attribute with one value for each arc")
        splits = torch.arange(len(values) + 1, dtype=torch.int32, device=values.device)
        ragged = RaggedTensor._of([splits], values)
        self._tensor_attr[name] = ragged.remove_values_eq(0) if remove_eps else ragged
        return self

    def invert_(self) -> "Fsa":
        """Swaps `labels` with `aux_labels`, and their symbols. For ragged ones, see `k2.invert`."""
        if "aux_labels" not in self._tensor_attr:
            raise RuntimeError("k2.Fsa.invert_: there are no aux_labels")
        labels = as_labels("aux_labels", self._tensor_attr["aux_labels"], self.arcs)
        self._tensor_attr["aux_labels"] = self.labels.clone()
        self._write_labels(labels)
        self._swap_metadata()
        return self

    def _swap_metadata(self) -> None:
        swapped: dict[str, str | None] = {"labels": "aux_labels", "aux_labels": "labels"}
        self.__dict__["_non_tensor_attr"] = with_prefix_changed(self._non_tensor_attr, swapped)

    def invert(self) -> "Fsa":
        """As `invert_`, on a copy."""
        return self.clone().invert_()

    def set_scores_stochastic_(self, scores: Tensor) -> None:
        """Assigns the scores, shifted so that each state's probabilities sum to 1."""
        self._check_per_arc("scores", scores)
        by_state = RaggedTensor._of(self.arcs.shape()._splits, scores)
        self.scores = by_state.normalize(use_log=True).values

    def get_tot_scores(self, use_double_scores: bool, log_semiring: bool) -> Tensor:
        """For each automaton, the sum over its complete paths, or their best. Differentiable."""
        return _scores.totals(self, use_double_scores, log_semiring)

    def get_forward_scores(self, use_double_scores: bool, log_semiring: bool) -> Tensor:
        """The same for the paths from the start to each state."""
        return _scores.of_states(self, True, use_double_scores, log_semiring)

    def get_backward_scores(self, use_double_scores: bool, log_semiring: bool) -> Tensor:
        """The same for the paths from each state to the end."""
        return _scores.of_states(self, False, use_double_scores, log_semiring)

    def get_arc_post(self, use_double_scores: bool, log_semiring: bool) -> Tensor:
        """The same for the complete paths through each arc, less the total."""
        return _scores.of_arcs(self, use_double_scores, log_semiring)

    def to_str(self, openfst: bool = False) -> str:
        """The arcs, the properties and every attribute, to be read by people."""
        if self._arcs._is_batch:
            members = enumerate(self[at] for at in range(self._arcs.dim0()))
            text = "k2.FsaVec: \n" + "".join(
                f"FsaVec[{at}]: {_text.to_str(member, openfst)}" for at, member in members
            )
        else:
            text = "k2.Fsa: " + _text.to_str(self, openfst)
        attributes = self._tensor_attr | self._non_tensor_attr
        lines = "".join(f"\n{name}: {value}" for name, value in attributes.items())
        return f"{text}properties_str = {self.properties_str}.{lines}"

    def __str__(self) -> str:
        return self.to_str()

    def draw(self, filename: str | None, title: str | None = None) -> Any:
        """As `k2.to_dot`. If there is a file name, Graphviz writes the picture in its format."""
        from ._drawing import draw

        return draw(self, filename, title)
