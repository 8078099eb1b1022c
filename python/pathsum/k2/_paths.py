"""Choosing paths: the best, a spread of likely ones, or all that are likely enough."""

import math

import torch

from .. import _core
from .._arguments import integer
from . import _scores
from ._algorithms import edited, known_connected
from ._arcs import RaggedArc
from ._calls import ON_HOST, lend_on_host, tensors_on
from ._fsa import Fsa
from ._ragged_tensor import RaggedTensor
from ._results import checked, made_by, mapped


def shortest_path(fsa: Fsa, use_double_scores: bool) -> Fsa:
    """The best path of each automaton, as a chain; or no states, where there is no path.

    Scores are always summed in double precision.
    """
    arcs = checked("k2.shortest_path", fsa)
    lent = _scores.lend_with_checked_scores("k2.shortest_path", arcs)
    graph, [arc_map] = made_by(_core.shortest_paths, arcs._device, lent, 1)
    return known_connected(mapped(fsa, RaggedArc._of(graph, arcs._device), arc_map))


def one_best_decoding(lattice: Fsa, use_double_scores: bool = True) -> Fsa:
    """The same as `shortest_path`."""
    return shortest_path(lattice, use_double_scores)


def random_paths(fsas: Fsa, use_double_scores: bool, num_paths: int) -> RaggedTensor:
    """Arc indexes, as [automaton][path][arc]. An automaton with no complete path gets none.

    Nothing is random: path i is the one at quantile (i + 0.5) / `num_paths` of the distribution.
    """
    name = "k2.random_paths"
    arcs = checked(name, fsas)
    count = integer(f"{name}: num_paths", num_paths)
    if not 0 <= count < 2**31:
        raise ValueError(f"{name}: num_paths is {count}, but must be 0 to 2^31 - 1")
    *splits, taken = tensors_on(
        arcs._device, _core.k2_spaced_paths(name, arcs._lend(), count, ON_HOST)
    )
    return RaggedTensor._of(splits, taken)


def prune_on_arc_post(fsas: Fsa, threshold_prob: float, use_double_scores: bool) -> Fsa:
    """Drops the arcs whose posterior probability is below the threshold. Every state stays."""
    name = "k2.prune_on_arc_post"
    checked(name, fsas)
    if not 0 <= threshold_prob <= 1:
        raise ValueError(f"{name}: threshold_prob is {threshold_prob}, but must be 0 to 1")
    with torch.no_grad():
        posteriors = lend_on_host(fsas.get_arc_post(use_double_scores, True))
    least = math.log(threshold_prob) if threshold_prob else -math.inf
    return edited(name, _core.k2_keep_arcs, fsas, posteriors, least)[0]


def aux_label_rows(paths: Fsa) -> RaggedTensor:
    """Each automaton's aux labels in the order of its arcs, without 0 and -1."""
    splits, aux_labels = checked("k2.get_aux_labels", paths)._first_arcs(), paths.aux_labels
    if isinstance(aux_labels, RaggedTensor):
        rows = RaggedTensor._of([splits, *aux_labels.shape._splits], aux_labels.values)
        return rows.remove_axis(1).remove_values_leq(0)
    return RaggedTensor._of([splits], aux_labels).remove_values_leq(0)


def get_aux_labels(best_paths: Fsa) -> list[list[int]]:
    """What each path of a batch outputs."""
    return aux_label_rows(best_paths).tolist()
