"""The builders against the definitions of their languages."""

import itertools
import random

import pytest
import torch
from k2_truth import along, ints, paths_of

import pathsum.k2 as k2


def collapsed(frames):
    return tuple(label for label, _ in itertools.groupby(frames) if label)


def splittings(frames):
    """Every target that the frames can stand for, if a repeat needs no blank."""
    runs = [(label, len(list(run))) for label, run in itertools.groupby(frames) if label]
    choices = [[(label,) * count for count in range(1, length + 1)] for label, length in runs]
    return {sum(picked, ()) for picked in itertools.product(*choices)}


def pairs_of(graph, most_frames=4):
    return [
        (path.labels, along(graph, "aux_labels", path)) for path in paths_of(graph, most_frames + 1)
    ]


FRAMES = [frames for count in range(5) for frames in itertools.product(range(3), repeat=count)]


@pytest.mark.parametrize("modified", [False, True])
def test_ctc_graphs_and_topologies(modified, real_device):
    meanings = {
        (frames, target)
        for frames in FRAMES
        for target in (splittings(frames) if modified else [collapsed(frames)])
    }
    found = pairs_of(k2.ctc_topo(2, modified, real_device))
    assert set(found) == meanings
    assert modified or len(found) == len(meanings)
    targets = [[1, 2, 2], [], [2], [1, 1]]
    graphs = k2.ctc_graph(k2.RaggedTensor(targets, device=real_device), modified)
    assert graphs.device.type == real_device.type
    for target, graph in zip(targets, graphs, strict=True):
        assert set(pairs_of(graph)) == {pair for pair in meanings if pair[1] == tuple(target)}


def test_states_and_arcs_are_numbered_as_programs_expect():
    arcs = [[0, 0, 0], [0, 1, 7], [1, 2, 0], [1, 1, 7], [1, 3, -1], [2, 2, 0], [2, 3, -1]]
    assert k2.ctc_graph([[7]]).arcs_as_tensor().tolist() == arcs
    assert (k2.ctc_topo(500).shape[0], k2.ctc_topo(500).num_arcs) == (502, 251_502)
    assert k2.ctc_topo(500, modified=True).num_arcs == 2002
    assert k2.to_str(k2.trivial_graph(2)) == "0 0 1 1 0\n0 0 2 2 0\n0 1 -1 -1 0\n1\n"


def test_chains():
    assert k2.to_str(k2.linear_fsa([])) == "0 1 -1 0\n1\n"
    assert k2.to_str(k2.linear_fst([4, 0], [0, 5])) == "0 1 4 0 0\n1 2 0 5 0\n2 3 -1 -1 0\n3\n"
    batch = k2.linear_fst([[1], [], [2, 3]], [[4], [], [5, 6]])
    assert [pairs_of(chain) for chain in batch] == [[((1,), (4,))], [((), ())], [((2, 3), (5, 6))]]
    assert k2.linear_fsa(torch.tensor([[1, 2], [3, 4]])).shape == (2, None, None)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: k2.linear_fsa([[1], [2, -1]]), "sequence 1 has -1 at position 1"),
        (lambda: k2.linear_fst([1, 2], [3]), "differ in length"),
        (lambda: k2.ctc_graph([1, 2]), "list of lists"),
        (lambda: k2.ctc_graph([[1.5]]), "list of lists"),
        (lambda: k2.ctc_topo(-1), "max_token is -1"),
    ],
)
def test_bad_arguments(call, words):
    with pytest.raises(ValueError, match=words):
        call()


def edit_distance(ref, hyp):
    row = list(range(len(hyp) + 1))
    for at, wanted in enumerate(ref, 1):
        above, row = row, [at]
        for place, given in enumerate(hyp):
            row.append(min(above[place] + (given != wanted), above[place + 1] + 1, row[-1] + 1))
    return row[-1]


def test_alignments_score_minus_the_edit_distance(real_device):
    chance = random.Random(0)
    refs, hyps = (
        [chance.choices([1, 2, 3], k=chance.randrange(7)) for _ in range(n)] for n in (5, 40)
    )
    partners = [chance.randrange(5) for _ in hyps]
    graphs = [k2.levenshtein_graph(each, device=real_device) for each in (refs, hyps)]
    alignments = k2.levenshtein_alignment(*graphs, ints(partners))
    for alignment, hyp, partner in zip(alignments, hyps, partners, strict=True):
        [path], distance = paths_of(alignment), edit_distance(refs[partner], hyp)
        assert path.score == pytest.approx(-distance, abs=1e-5)
        assert list(along(alignment, "ref_labels", path)) == refs[partner]
        assert list(along(alignment, "hyp_labels", path)) == hyp
        assert (alignment.ref_labels != alignment.hyp_labels).sum() == distance
