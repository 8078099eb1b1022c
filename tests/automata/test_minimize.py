"""minimize, against brute force and OpenFst."""

import numpy as np
import pytest
from automata_truth import language, random_fsa, to_openfst
from optimize_cases import (
    SEMIRINGS,
    assert_deterministic,
    assert_same_language,
    assert_same_scores,
    functional_transducer,
    in_quarters,
    twinned_fsa,
)

import pathsum
from pathsum import EPSILON, FINAL, Fsa, determinize, minimize


def openfst_states(fsa):
    """Epsilon inputs and final arcs get labels, which keeps OpenFst from treating them apart."""
    inputs = np.select([fsa.labels == EPSILON, fsa.labels == FINAL], [98, 99], fsa.labels)
    sides = [inputs, np.where(fsa.outputs == FINAL, EPSILON, fsa.outputs)][: 1 + fsa.is_transducer]
    rows = np.column_stack([fsa.sources, fsa.destinations, *sides, fsa.scores])
    fst = to_openfst(Fsa(rows))
    if fsa.num_states > 0:
        fst.set_final(fsa.num_states - 1)
    return fst.connect().minimize().num_states()


@pytest.mark.parametrize("semiring", SEMIRINGS)
def test_acyclic_acceptors_are_as_small_as_brute_force_says(semiring):
    for seed in range(100):
        fsa = determinize(in_quarters(random_fsa(seed, states=9, arcs=22)))
        strings = {labels: score for (labels, _), score in language(fsa).items()}
        futures = set()
        for prefix in {labels[:length] for labels in strings for length in range(len(labels) + 1)}:
            future = {k[len(prefix) :]: v for k, v in strings.items() if k[: len(prefix)] == prefix}
            best = max(future.values())
            futures.add(frozenset((rest, score - best) for rest, score in future.items()))
        result = minimize(fsa, semiring)
        assert result.num_states == len(futures) + bool(futures) == openfst_states(fsa)
        assert language(result) == language(fsa)
        assert minimize(result, semiring) == result


def test_rounding_keeps_no_states_apart():
    random = np.random.default_rng(0)
    for seed in range(60):
        fsa = pathsum.connect(twinned_fsa(seed, deterministic=True))
        lift = random.normal(size=fsa.num_states)
        noisy = fsa.with_scores(fsa.scores * 1.1 + lift[fsa.destinations] - lift[fsa.sources])
        assert minimize(noisy).num_states == minimize(fsa).num_states


def test_scores_far_closer_than_a_thousandth_keep_states_apart():
    rows = [(0, 1, 1, 0), (0, 2, 2, 0), (1, 3, 1, 0), (1, 3, 2, -1), (2, 3, 1, 0)]
    assert minimize(Fsa([*rows, (2, 3, 2, -1.00002)], [3])).num_states == 5
    assert minimize(Fsa([*rows, (2, 3, 2, -1.000002)], [3])).num_states == 4


@pytest.mark.parametrize("transducer", [False, True])
def test_cyclic_automata_are_as_small_as_openfst_makes_them(transducer):
    saved = 0
    for seed in range(150):
        fsa = pathsum.connect(twinned_fsa(seed, transducer=transducer, deterministic=True))
        result = minimize(fsa)
        assert_deterministic(result)
        assert result.num_states <= min(openfst_states(fsa), fsa.num_states)
        assert minimize(result).num_states == result.num_states
        if seed < 20:
            assert_same_scores(result, fsa, "log")
        saved += fsa.num_states - result.num_states
    assert saved > 300


def test_acyclic_transducers_are_as_small_as_openfst_makes_them():
    for seed in range(150):
        fsa = in_quarters(determinize(functional_transducer(seed)))
        result = minimize(fsa)
        assert language(result) == language(fsa)
        assert result.num_states <= min(openfst_states(fsa), fsa.num_states)
        assert minimize(result).num_states == result.num_states


def test_outputs_move_forward_so_that_endings_merge():
    rows = []
    for word, first in enumerate([1, 11, 21]):
        rows += [(0, first, word, EPSILON, 0)]
        rows += [(at, at + 1, 5, EPSILON, -word) for at in range(first, first + 3)]
        rows += [(first + 3, 30, 6, word, 0)]
    fsa = Fsa(rows, [30])
    result = minimize(fsa)
    assert result.num_states == 7
    assert language(result) == language(fsa)


@pytest.mark.parametrize("semiring", SEMIRINGS)
@pytest.mark.parametrize("transducer", [False, True])
def test_nondeterministic_automata_keep_their_meaning(semiring, transducer):
    saved = 0
    for seed in range(200):
        fsa = random_fsa(seed, states=7, arcs=12, labels=1 + seed % 2, transducer=transducer)
        fsa = pathsum.connect(fsa.with_scores(np.round(fsa.scores / 2)))
        result = minimize(fsa, semiring)
        assert_same_language(result, fsa, semiring)
        assert result.num_states <= fsa.num_states
        saved += fsa.num_states - result.num_states
    assert saved > 0


def test_equal_paths_still_count_twice_in_the_log_semiring():
    fsa = Fsa([(0, 1, 1, 0), (0, 2, 1, 0), (1, 3, 2, 0), (2, 3, 2, 0)], [3])
    assert minimize(fsa, "log").scores.tolist() == pytest.approx([np.log(2), 0, 0])
    assert minimize(fsa).scores.tolist() == [0, 0, 0]


@pytest.mark.parametrize("semiring", SEMIRINGS)
def test_cycles_whose_sum_diverges(semiring):
    fsa = Fsa([(0, 1, 1, 3), (1, 2, 1, 0), (2, 0, 1, 3)], {0: 0, 1: -1, 2: 1})
    assert minimize(fsa, semiring) == Fsa([(0, 0, 1, 2), (0, 1, FINAL, 0)])


@pytest.mark.parametrize("mask", [-1e5, -1e30])
def test_masks_do_not_disturb_other_paths(mask):
    rows = [(0, 1, 1, 0), (0, 2, 2, 0), (0, 3, 3, 0), (0, 4, 4, -0.3)]
    rows += [(1, 5, 1, mask), (1, 5, 2, -1), (2, 5, 1, mask), (2, 5, 2, -2)]
    fsa = Fsa([*rows, (3, 5, 1, mask), (4, 5, 1, -0.1)], [5])
    assert language(minimize(fsa)) == pytest.approx(language(fsa), rel=1e-6)


@pytest.mark.parametrize("transducer", [False, True])
def test_long_chains(transducer):
    length = 100_000
    states = np.arange(1, 2 * length - 1)
    outputs = [np.where(states > length, 3, EPSILON)] * transducer
    rows = np.column_stack([states, states + 2, 0 * states, *outputs, -(states % 2)])
    starts = [(0, state, state, *[EPSILON] * transducer, 0) for state in (1, 2)]
    fsa = Fsa(np.vstack([starts, rows]), [2 * length - 1, 2 * length])
    assert minimize(fsa).num_states == length + 2


@pytest.mark.parametrize("transducer", [False, True])
def test_the_arc_map_follows_each_path(transducer):
    for seed in range(40):
        fsa = twinned_fsa(seed, transducer=transducer, deterministic=True)
        result = minimize(fsa, arc_maps=True)
        useful = pathsum.connect(fsa, arc_maps=True).arc_maps[0]
        expected = [set() for _ in range(result.num_arcs)]
        pairs = [(0, 0)]
        for state, image in pairs:
            for arc in useful[fsa.sources[useful] == state]:
                (made,) = np.flatnonzero(
                    (result.sources == image) & (result.labels == fsa.labels[arc])
                )
                expected[made].add(arc)
                if (pair := (fsa.destinations[arc], result.destinations[made])) not in pairs:
                    pairs.append(pair)
        assert [set(row) for row in result.arc_maps[0]] == expected
