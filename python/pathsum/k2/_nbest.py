"""Lists of paths from lattices, and rescoring with another language model."""

import torch
from torch import Tensor

from . import _rows
from ._algorithms import invert, linear_fsa_with_self_loops, top_sort
from ._batches import index_fsa
from ._builders import linear_fsa
from ._fsa import Fsa
from ._intersect import intersect_device
from ._levenshtein import levenshtein_graph
from ._paths import aux_label_rows, random_paths, shortest_path
from ._ragged_shape import RaggedShape
from ._ragged_tensor import RaggedTensor
from ._results import checked, gathered
from .ragged import index


def _along(paths: RaggedTensor, attribute: Tensor | RaggedTensor) -> RaggedTensor:
    """An attribute's labels along each path, without 0 and -1."""
    if isinstance(attribute, Tensor):
        return index(attribute, paths).remove_values_leq(0)
    rows: RaggedTensor = attribute.index(paths)
    return rows.remove_axis(paths.num_axes - 1).remove_values_leq(0)


def _rescaled(lattice: Fsa, scale: float) -> Fsa:
    """Only the arcs."""
    copy = Fsa(lattice.arcs.clone())
    copy.scores.mul_(scale)
    return copy


class Nbest:
    """Some paths for each utterance.

    Args:
        fsa: A batch with a chain for each path.
        shape: [utterance][path].
        kept_path: [path][arc], in the lattices that they came from.
    """

    __module__ = "pathsum.k2"

    def __init__(self, fsa: Fsa, shape: RaggedShape, kept_path: RaggedTensor | None = None) -> None:
        if fsa.shape != (shape.numel(), None, None) or shape.num_axes != 2:
            raise ValueError(
                f"k2.Nbest: fsa has shape {fsa.shape}, but must be a batch with an automaton for "
                f"each of the {shape.numel()} items of a shape with two axes"
            )
        self.fsa, self.shape, self.kept_path = fsa, shape, kept_path

    def __str__(self) -> str:
        return f"Nbest(num_seqs:{self.shape.dim0}, num_fsas:{self.shape.numel()})"

    @staticmethod
    def from_lattice(
        lattice: Fsa, num_paths: int, use_double_scores: bool = True, nbest_scale: float = 0.5
    ) -> "Nbest":
        """Takes `random_paths` under scaled scores, and keeps one for each sequence of aux labels.

        The chains have the lattice's labels, aux labels and own scores, which stay differentiable.
        """
        checked("k2.Nbest.from_lattice", lattice)
        paths = random_paths(_rescaled(lattice, nbest_scale), use_double_scores, num_paths)
        words, _, firsts = _along(paths, lattice.aux_labels).unique(need_new2old_indexes=True)
        assert firsts is not None
        kept: RaggedTensor = paths.remove_axis(0).index(firsts)[0]
        chains = linear_fsa(index(lattice.labels, kept).remove_values_eq(-1))
        chains.scores = index(lattice.scores, kept).values
        others = lattice._tensor_attr.keys() - {"aux_labels"}
        chains._tensor_attr.update(gathered(lattice, kept.values, skipped=others))
        return Nbest(chains, words.shape.get_layer(0), kept)

    def intersect(self, lats: Fsa) -> "Nbest":
        """For each path, the best one in its utterance's lattice with the same labels, 0 aside."""
        matches = intersect_device(
            lats, linear_fsa_with_self_loops(self.fsa), self.shape.row_ids(1)
        )
        return Nbest(shortest_path(matches, True), self.shape)

    def total_scores(self) -> RaggedTensor:
        """float32, as [utterance][path]."""
        return RaggedTensor(self.shape, self.fsa.get_tot_scores(False, False))

    def top_k(self, k: int) -> "Nbest":
        """The best `k` for each utterance, whose worst is repeated if it has too few."""
        with torch.no_grad():
            scores = self.total_scores()
        splits = scores.shape.row_splits(1)
        ranked = _rows.sort_rows(splits, scores.values, descending=True)
        ranks = torch.arange(k, dtype=torch.int32, device=splits.device)
        begins, ends = splits[:-1, None], splits[1:, None]
        places = torch.minimum(begins + ranks, ends - 1).masked_fill_(begins == ends, -1)
        chosen = _rows.gather(ranked, places.flatten(), -1)
        shape = RaggedShape.regular_ragged_shape(self.shape.dim0, k).to(splits.device)
        return Nbest(index_fsa(self.fsa, chosen), shape)

    def build_levenshtein_graphs(self) -> Fsa:
        """Of each path's aux labels."""
        return levenshtein_graph(aux_label_rows(self.fsa))


def generate_nbest_list(lats: Fsa, num_paths: int) -> Nbest:
    """As `Nbest.from_lattice`, with unscaled scores."""
    return Nbest.from_lattice(lats, num_paths, nbest_scale=1.0)


def whole_lattice_rescoring(lats: Fsa, G_with_epsilon_loops: Fsa) -> Fsa:  # noqa: N803
    """The lattices with their `lm_scores` replaced by the model's, which reads their aux labels."""
    checked("k2.nbest.whole_lattice_rescoring", lats)
    acoustic = lats.clone()
    acoustic.scores = lats.scores - lats.lm_scores
    del acoustic.lm_scores
    the_model = torch.zeros(lats.arcs.dim0(), dtype=torch.int32)
    rescored: Fsa = invert(
        top_sort(intersect_device(G_with_epsilon_loops, invert(acoustic), the_model))
    )
    return rescored
