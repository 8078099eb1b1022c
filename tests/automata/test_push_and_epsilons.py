"""Pushing scores, and removing epsilons."""

import itertools
import math

import numpy as np
import pytest
from automata_truth import combined, complete_paths, language, random_fsa, score_of, to_openfst
from paths_truth import SEMIRINGS, by_linear_algebra, chain, tangle

import pathsum
from pathsum import EPSILON, Fsa, push, remove_epsilon, total_score

pywrapfst = pytest.importorskip("pywrapfst")

pytestmark = pytest.mark.parametrize("semiring", SEMIRINGS)


def test_push_normalises_the_states_and_keeps_each_path(semiring):
    for seed in range(60):
        fsa = random_fsa(seed, arcs=10, transducer=True, cyclic=seed % 3 > 0)
        pushed = push(fsa, semiring, arc_maps=True)
        origins = pushed.arc_maps[0]
        assert pushed.outputs.tolist() == fsa.outputs[origins].tolist()
        assert pushed == pathsum.connect(pushed)
        for state in range(pushed.num_states - 1):
            expected = total_score(fsa, semiring) if state == 0 else 0
            leaving = pushed.scores[pushed.sources == state]
            assert combined(leaving, semiring) == pytest.approx(expected, abs=1e-6)
        before = {path: fsa.scores[list(path)].sum() for path in complete_paths(fsa, 5)}
        after = {
            tuple(origins[list(path)].tolist()): pushed.scores[list(path)].sum()
            for path in complete_paths(pushed, 5)
        }
        assert after == pytest.approx(before, abs=1e-5)


def test_push_matches_openfst(semiring):
    for seed in range(20):
        fsa = pathsum.connect(random_fsa(seed))
        theirs = pywrapfst.push(to_openfst(fsa, semiring), push_weights=True, delta=1e-7)
        costs = [float(arc.weight) for state in theirs.states() for arc in theirs.arcs(state)]
        assert -push(fsa, semiring).scores == pytest.approx(costs, abs=1e-5)


def test_push_splits_a_start_on_a_cycle_only_if_it_has_a_total_to_keep(semiring):
    assert push(Fsa([(0, 0, 1, -1)], {0: -1}), semiring).num_states == 3
    assert push(Fsa([(0, 0, 1, -1e4)], {0: 0}), semiring).num_states == 2


def test_push_says_that_the_sum_diverges(semiring):
    with pytest.raises(ValueError, match=r"push: .* diverges: .* state 2 "):
        push(Fsa([(0, 2, 1, 0), (2, 2, 1, 1)], [2]), semiring)


def test_remove_epsilon_keeps_the_language(semiring):
    for seed in range(60):
        fsa = random_fsa(seed, states=7, arcs=16, transducer=seed % 2, epsilons=0.6)
        fsa = fsa.with_scores(np.where(np.arange(fsa.num_arcs) == seed % 16, -np.inf, fsa.scores))
        removed = remove_epsilon(fsa, semiring)
        assert not ((removed.labels == EPSILON) & (removed.outputs == EPSILON)).any()
        assert language(removed, semiring) == pytest.approx(language(fsa, semiring), abs=1e-5)
        assert removed == pathsum.connect(removed)


def test_remove_epsilon_sums_epsilon_cycles(semiring):
    for seed in range(15):
        fsa = random_fsa(seed, states=5, arcs=16, labels=2, cyclic=True, epsilons=0.6)
        removed = remove_epsilon(fsa, semiring)
        assert EPSILON not in removed.labels
        for labels in [(), (1,), (2,), *itertools.product((1, 2), repeat=2)]:
            expected = score_of(fsa, labels, semiring=semiring)
            assert score_of(removed, labels, semiring=semiring) == pytest.approx(expected, abs=1e-5)


def test_remove_epsilon_matches_openfst_in_size_and_scores(semiring):
    for seed in range(30):
        fsa = random_fsa(seed, states=10, arcs=30, transducer=True, cyclic=True, epsilons=0.7)
        theirs = to_openfst(fsa, semiring).rmepsilon(delta=1e-7)
        costs = [float(arc.weight) for state in theirs.states() for arc in theirs.arcs(state)]
        costs += [cost for s in theirs.states() if (cost := float(theirs.final(s))) < math.inf]
        ours = sorted(-remove_epsilon(fsa, semiring).scores)
        assert ours == pytest.approx(sorted(costs), abs=1e-4)


def test_the_arc_map_follows_the_best_epsilon_path(semiring):
    for seed in range(40):
        fsa = random_fsa(seed, states=7, arcs=24, labels=2, cyclic=True, epsilons=0.7)
        removed = remove_epsilon(fsa, semiring, arc_maps=True)
        assert removed == remove_epsilon(fsa, semiring)
        best = remove_epsilon(fsa, "tropical").scores
        for arc, path in enumerate(removed.arc_maps[0]):
            assert fsa.labels[path].tolist() == [EPSILON] * (len(path) - 1) + [removed.labels[arc]]
            assert fsa.destinations[path[:-1]].tolist() == fsa.sources[path[1:]].tolist()
            assert fsa.scores[path].sum() == pytest.approx(best[arc], abs=1e-5)


def test_an_output_on_an_epsilon_input_stays(semiring):
    fsa = Fsa([(0, 1, EPSILON, EPSILON, -1), (1, 2, EPSILON, 0, -2), (2, 3, 0, EPSILON, 0)], [3])
    assert remove_epsilon(fsa, semiring) == Fsa(
        [(0, 1, EPSILON, 0, -3), (1, 2, 0, EPSILON, 0)], [2]
    )


def test_only_epsilon_cycles_on_complete_paths_must_converge(semiring):
    with pytest.raises(ValueError, match=r"diverges: .*the epsilon cycles through state 1 "):
        remove_epsilon(Fsa([(0, 1, 1, 0), (1, 1, EPSILON, 0.5)], [1]), semiring)
    fsa = Fsa([(0, 0, 1, 3), (0, 1, EPSILON, 0), (1, 1, EPSILON, 0.5)], [0])
    assert remove_epsilon(fsa, semiring) == Fsa([(0, 0, 1, 3)], [0])


def test_long_runs_of_epsilons(semiring):
    assert remove_epsilon(chain(300_000, -1, labels=EPSILON), semiring) == Fsa([], {0: -300_000})
    fsa = tangle(0, 400, 0.99, spread=1, labels=EPSILON)
    expected = by_linear_algebra(fsa)[0] if semiring == "log" else 0
    assert remove_epsilon(fsa, semiring).scores == pytest.approx([expected], abs=1e-5)
