"""Linear automata, CTC graphs and CTC topologies, against the rule that they stand for."""

import itertools
import math
from collections import Counter

import numpy as np
import pytest
import torch
from algebra_truth import spelled
from automata_truth import complete_paths, language

import pathsum
from pathsum import EPSILON, Fsa, ctc_graph, ctc_topology, linear_fsa


def test_linear_acceptors_and_transducers():
    assert linear_fsa([0, EPSILON, 5]) == Fsa([(0, 1, 0, 0), (1, 2, EPSILON, 0), (2, 3, 5, 0)], [3])
    assert linear_fsa([]) == Fsa([], [0])
    assert language(linear_fsa([1, 2, 3], [7])) == {((1, 2, 3), (7,)): 0}
    assert language(linear_fsa([], [7, 0])) == {((), (7, 0)): 0}
    assert list(linear_fsa([[1], [2, 3]], [[4, 5], []])) == [
        linear_fsa([1], [4, 5]),
        linear_fsa([2, 3], []),
    ]


@pytest.mark.parametrize("build", [linear_fsa, ctc_graph])
def test_every_form_of_a_batch(build):
    lists = [[3, 1, 1], [], [2]]
    padded = np.array([[3, 1, 1], [-1, -1, -1], [2, -100, -100]])
    expected = Fsa.batch(map(build, lists))
    for form in [
        lists,
        padded,
        np.asfortranarray(padded, np.int8),
        padded.astype(np.float32),
        torch.tensor(padded),
        [torch.tensor(row) for row in lists],
    ]:
        assert build(form) == expected
    assert build(padded[2]) == build(range(2, 3)) == expected[2]
    assert len(build(padded[:0])) == 0


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda: linear_fsa([1, -1, 2]), ValueError, "linear_fsa: labels holds -1 at position 1"),
        (lambda: linear_fsa([[1], [2**31]]), ValueError, "automaton 1: labels holds 2147483648"),
        (lambda: linear_fsa([1], [1.5]), ValueError, "outputs holds 1.5 at position 0"),
        (lambda: linear_fsa("abc"), TypeError, "must hold ids"),
        (lambda: linear_fsa(["a"]), TypeError, "must hold numbers"),
        (lambda: linear_fsa(3), ValueError, r"has shape \[\]"),
        (lambda: linear_fsa([1], [[1]]), ValueError, "both be one sequence"),
        (lambda: linear_fsa([[1]], [[1], [2]]), ValueError, "1 sequences of labels, but 2"),
        (lambda: ctc_graph([[1], [2, 0]]), ValueError, "1: targets holds 0 at position 1.*blank"),
        (lambda: ctc_graph([EPSILON, 1]), ValueError, "holds -2 at position 0"),
        (lambda: ctc_graph([1], blank=-1), ValueError, "cannot count from the end"),
        (lambda: ctc_graph([1] * 999, memory_limit=1e4), pathsum.LimitError, "memory_limit"),
        (lambda: ctc_topology(0), ValueError, "at least 1"),
        (lambda: ctc_topology(3, blank=3), ValueError, "blank is 3, but there are 3 classes"),
        (lambda: ctc_topology(50_000), pathsum.LimitError, "2500050000 arcs.*compact"),
        (lambda: ctc_topology(2**31 - 3), pathsum.LimitError, "arcs.*compact"),
        (lambda: ctc_topology(2**40, compact=True), pathsum.LimitError, "the limit is"),
    ],
)
def test_bad_arguments(call, error, text):
    with pytest.raises(error, match=text):
        call()


def runs_of(frames, blank):
    return [(token, len(list(run))) for token, run in itertools.groupby(frames) if token != blank]


def collapsed(frames, blank):
    return tuple(token for token, _ in runs_of(frames, blank))


def all_frames(classes, most):
    return [f for n in range(most + 1) for f in itertools.product(range(classes), repeat=n)]


def counted_paths(fsa, most_frames, most_arcs):
    paths = complete_paths(fsa, most_arcs)
    pairs = ((spelled(fsa.labels, path), spelled(fsa.outputs, path)) for path in paths)
    return Counter(pair for pair in pairs if len(pair[0]) <= most_frames)


@pytest.mark.parametrize(
    ("target", "blank"), [((), 0), ((1,), 0), ((1, 1, 2), 0), ((0, 1, 0), 2), ((2, 2, 2), 1)]
)
def test_a_ctc_graph_has_one_path_for_each_alignment(target, blank):
    expected = Counter((f, target) for f in all_frames(3, 6) if collapsed(f, blank) == target)
    assert counted_paths(ctc_graph(target, blank=blank), 6, 7) == expected


@pytest.mark.parametrize(("classes", "blank"), [(1, 0), (3, 0), (4, 2), (3, -1)])
def test_the_topology_has_one_path_for_any_frames(classes, blank):
    expected = Counter((f, collapsed(f, blank % classes)) for f in all_frames(classes, 4))
    assert counted_paths(ctc_topology(classes, blank=blank), 4, 5) == expected


@pytest.mark.parametrize("blank", [0, 1, -1])
def test_the_compact_topology_has_one_path_for_each_way_of_cutting_the_runs(blank):
    expected = Counter()
    for frames in all_frames(3, 4):
        runs = runs_of(frames, blank % 3)
        for pieces in itertools.product(*(range(1, length + 1) for _, length in runs)):
            cuts = list(zip(runs, pieces, strict=True))
            tokens = tuple(token for (token, _), count in cuts for _ in range(count))
            ways = math.prod(math.comb(length - 1, count - 1) for (_, length), count in cuts)
            expected[frames, tokens] += ways
    assert counted_paths(ctc_topology(3, blank=blank, compact=True), 4, 9) == expected
    assert ctc_topology(50_000, compact=True).num_arcs == 149_999


def test_both_routes_to_the_ctc_loss_agree_with_pytorch():
    scores = torch.randn(7, 4, generator=torch.Generator().manual_seed(0)).log_softmax(-1)
    target = [2, 2, 3]
    frames = Fsa([(t, t + 1, c, scores[t, c].item()) for t in range(7) for c in range(4)], [7])
    loss = torch.nn.functional.ctc_loss(scores, torch.tensor(target), [7], [3], reduction="sum")
    for graph in [ctc_graph(target), pathsum.compose(ctc_topology(4), linear_fsa(target))]:
        total = np.logaddexp.reduce(list(language(pathsum.compose(frames, graph)).values()))
        assert total == pytest.approx(-loss.item(), abs=1e-4)
