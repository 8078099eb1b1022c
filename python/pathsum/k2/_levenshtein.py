"""Edit distance, as the best path through the intersection of two graphs."""

from torch import Tensor

from .. import _core
from ._algorithms import remove_epsilon_self_loops
from ._builders import Sequences, as_sequences, transducer
from ._calls import Device
from ._fsa import Fsa
from ._intersect import intersect_device
from ._paths import shortest_path
from ._results import checked, paired

_HALF_AN_EDIT = -0.5
_OFFSET = "__ins_del_score_offset_internal_attr_"
"""How far each arc's score is from half an edit. Saved graphs hold it under k2's name."""


def levenshtein_graph(
    symbols: Sequences, ins_del_score: float = -0.501, device: Device = "cpu"
) -> Fsa:
    """A batch for `levenshtein_alignment`. Below -0.5, `ins_del_score` prefers substitutions."""
    name = "k2.levenshtein_graph"
    rows, target = as_sequences(name, symbols, device)
    graphs = transducer(
        target, _core.k2_edit_graphs, name, rows._lend_lists(), float(ins_del_score)
    )
    sources, destinations, *_ = graphs.arcs.values().unbind(1)
    graphs._tensor_attr[_OFFSET] = (graphs.scores - _HALF_AN_EDIT).masked_fill_(
        sources != destinations, 0
    )
    return graphs


def levenshtein_alignment(
    refs: Fsa, hyps: Fsa, hyp_to_ref_map: Tensor, sorted_match_ref: bool = False
) -> Fsa:
    """A chain for each hypothesis, whose total score is minus its edit distance.

    Its arcs pair `ref_labels` with `hyp_labels`, with 0 for a gap. As in k2, the `aux_labels` of
    `hyps` are renamed `hyp_labels`.
    """
    for graphs in (refs, hyps):
        checked("k2.levenshtein_alignment", graphs)
        if _OFFSET not in graphs._tensor_attr:
            raise ValueError(
                "k2.levenshtein_alignment: the graphs must come from levenshtein_graph"
            )
    if hyps is refs:
        hyps = hyps.detach()
    if "aux_labels" in hyps._tensor_attr:
        hyps.rename_tensor_attribute_("aux_labels", "hyp_labels")
    # Only the best paths are given the graphs' attributes.
    lattices, *maps = intersect_device(Fsa(refs.arcs), Fsa(hyps.arcs), hyp_to_ref_map, True, True)
    lattices.in_refs, lattices.in_hyps = maps
    best = shortest_path(remove_epsilon_self_loops(lattices), True)
    alignments = paired(refs, hyps, best.arcs, best.in_refs, best.in_hyps)
    alignments.scores = alignments.scores - getattr(alignments, _OFFSET)
    return alignments.rename_tensor_attribute_("aux_labels", "ref_labels")
