"""Composition and intersection, against brute force and OpenFst."""

import math
import signal
import threading
from collections import Counter

import numpy as np
import pytest
import torch
from algebra_truth import assert_scores_are_summed, possible_paths, roughened, spelled
from automata_truth import complete_paths, from_openfst, language, random_fsa, score_of, to_openfst

import pathsum
from pathsum import EPSILON, FINAL, Fsa, compose, intersect

pywrapfst = pytest.importorskip("pywrapfst")


@pytest.mark.parametrize("seed", range(48))
def test_each_pair_of_agreeing_paths_gives_exactly_one_path(seed):
    # States with many arcs are indexed, in one way if labels are dense and another if sparse.
    sizes = [{"states": 6, "arcs": 14}, {"states": 3, "arcs": 36, "labels": 5}]
    names = [0, 1, 2, 3, 4] if seed < 32 else [2**31 - 1, 0, 1000, 7, 1001]
    a, b = (
        roughened(
            random_fsa(2 * seed + side, transducer=seed >> side & 1, **sizes[seed >> 2 + side & 1]),
            seed,
            names,
        )
        for side in range(2)
    )
    reading = {}
    for path in possible_paths(b):
        reading.setdefault(spelled(b.labels, path), []).append(path)
    expected = Counter(
        (first, second)
        for first in possible_paths(a)
        for second in reading.get(spelled(a.outputs, first), [])
    )

    result = compose(a, b, arc_maps=True)
    in_a, in_b = result.arc_maps
    assert result.is_transducer == (a.is_transducer or b.is_transducer)
    assert Counter((spelled(in_a, p), spelled(in_b, p)) for p in complete_paths(result)) == expected
    assert np.array_equal(result.labels, np.append(a.labels, EPSILON)[in_a])
    assert np.array_equal(result.outputs, np.append(b.outputs, EPSILON)[in_b])
    assert_scores_are_summed(result, a, b)
    assert result == pathsum.connect(result) == compose(a, b)


@pytest.mark.parametrize("order", ["random", "unsigned", "signed"])
@pytest.mark.parametrize("spread", [1, 30, 2**31 // 6000])
def test_a_state_with_many_arcs_in_any_order(spread, order):
    random = np.random.default_rng(spread)
    labels = np.r_[spread * random.integers(0, 6000, 9000), EPSILON, EPSILON, FINAL]
    keys = {"random": random.random(9003), "unsigned": labels.astype(np.uint32), "signed": labels}
    labels = labels[np.argsort(keys[order])]
    scores = np.where((labels >= 0) & (random.random(9003) < 0.1), -math.inf, 0)
    wide = Fsa(np.column_stack([0 * labels, labels == FINAL, labels, scores]))
    asked = [0, labels.max(), labels.max() + 1, *(spread * random.integers(0, 6000, 200)), 77]
    narrow = Fsa([(0, 0, label, 0) for label in set(asked)], [0])
    is_expected = (np.isin(labels, asked) | (labels < 0)) & (scores == 0)
    for side, operands in enumerate([(wide, narrow), (narrow, wide)]):
        used = compose(*operands, arc_maps=True).arc_maps[side]
        assert sorted(used) == np.flatnonzero(is_expected).tolist()


def openfst_compose(a, b):
    return pywrapfst.compose(to_openfst(a, "log").arcsort("olabel"), to_openfst(b, "log"))


def openfst_total(fst):
    if fst.start() < 0:
        return -math.inf
    return -float(pywrapfst.shortestdistance(fst, delta=1e-8, reverse=True)[fst.start()])


@pytest.mark.parametrize("seed", range(12))
def test_cyclic_transducers_compose_as_in_openfst(seed):
    a, b = (
        random_fsa(2 * seed + side, states=4, arcs=12, labels=2, transducer=True, cyclic=True)
        for side in range(2)
    )
    result, expected = compose(a, b), from_openfst(openfst_compose(a, b))
    for pair in [([], []), ([1], [2]), ([2, 1], [1])]:
        assert score_of(result, *pair) == pytest.approx(score_of(expected, *pair), abs=1e-4)


@pytest.mark.parametrize(("states", "arcs"), [(60, 200), (12, 300)])
@pytest.mark.parametrize("seed", range(3))
def test_larger_compositions_have_the_total_that_openfst_finds(seed, states, arcs):
    options = {"states": states, "arcs": arcs, "labels": 4, "transducer": True, "cyclic": True}
    a, b = random_fsa(seed, **options), random_fsa(seed + 9, **options)
    total = openfst_total(to_openfst(compose(a, b), "log"))
    assert total == pytest.approx(openfst_total(openfst_compose(a, b)), abs=1e-3)


@pytest.mark.parametrize("seed", range(10))
def test_composition_is_associative_and_intersection_commutes(seed):
    a, b, c = (random_fsa(3 * seed + i, arcs=11, labels=2, transducer=True) for i in range(3))
    expected = language(compose(a, compose(b, c)))
    assert language(compose(compose(a, b), c)) == pytest.approx(expected, abs=1e-4)
    a, b = random_fsa(seed, labels=2), random_fsa(seed + 50, labels=2)
    first, second = language(a), language(b)
    expected = {key: first[key] + second[key] for key in first.keys() & second.keys()}
    assert language(intersect(a, b)) == pytest.approx(expected, abs=1e-4)
    assert language(intersect(b, a)) == pytest.approx(expected, abs=1e-4)


def test_nothing_in_common_gives_no_states():
    one, two = Fsa([(0, 1, 1, 0)], [1]), Fsa([(0, 1, 2, 0)], [1])
    assert compose(one, two) == compose(one, Fsa()) == compose(Fsa(), one) == Fsa()
    assert len(compose(Fsa.batch([]), one)) == 0


def test_intersect_refuses_transducers():
    with pytest.raises(ValueError, match=r"intersect: the second operand is a transducer.*compose"):
        intersect(random_fsa(0), random_fsa(0, transducer=True))


@pytest.mark.parametrize("threads", [1, 3])
def test_a_shared_operand_gives_each_member_what_it_gives_alone(threads):
    shared = random_fsa(0, states=20, arcs=400, transducer=True, cyclic=True)
    members = [Fsa(), *(random_fsa(seed, transducer=True) for seed in range(40))]
    batch = Fsa.batch(members)
    assert list(compose(batch, shared, threads=threads)) == [compose(m, shared) for m in members]
    assert list(compose(shared, batch, threads=threads)) == [compose(shared, m) for m in members]
    with pytest.raises(ValueError, match="the batches have 41 and 2 automata"):
        compose(batch, batch[:2])


def test_symbols_are_checked_and_carried():
    a = Fsa([(0, 1, 0, 1, 0)], [1], input_symbols=["a"], output_symbols={"x": 1})
    b = Fsa([(0, 1, 1, 0, 0)], [1], input_symbols={"x": 1, "y": 2}, output_symbols=["z"])
    assert (compose(a, b).input_symbols, compose(a, b).output_symbols) == ({"a": 0}, {"z": 0})
    bare = Fsa([(0, 1, 1, 0)], [1])
    assert compose(a, bare).output_symbols == {"x": 1}
    assert compose(bare, b).input_symbols == {"x": 1, "y": 2}
    with pytest.raises(ValueError, match="second's inputs disagree: 0 is 'z' and 'a'"):
        compose(b, a)


def test_gradients_reach_both_operands():
    a = Fsa([(0, 1, 1, 0), (0, 1, 2, 0)], [1])
    b = Fsa([(0, 1, EPSILON, 0), (1, 2, 2, 0), (1, 2, 2, 0)], [2])
    scores = [torch.ones(each.num_arcs, requires_grad=True) for each in (a, b)]
    result = compose(a.with_scores(scores[0]), b.with_scores(scores[1]))
    gradients = torch.autograd.grad(result.scores.sum(), scores)
    assert [each.tolist() for each in gradients] == [[0, 2, 1], [1, 1, 1, 1]]


def test_a_score_past_float32_is_an_error():
    large = Fsa([(0, 1, 1, 3e38)], [1])
    with pytest.raises(ValueError, match="too large for float32"):
        compose(large, large)


def ring(states):
    sources = np.arange(states)
    rows = np.column_stack([sources, (sources + 1) % states, np.ones(states), np.zeros(states)])
    return Fsa(rows, [0])


def test_a_product_too_large_is_refused():
    assert compose(ring(100), ring(101), memory_limit=1e6).num_states == 10_101
    with pytest.raises(pathsum.LimitError, match=r"compose: the .* outgrew memory_limit"):
        compose(ring(100_000), ring(100_001), memory_limit=1e6)


def test_ctrl_c_stops_a_composition():
    # Each of 10**8 pairs of states tries 12 labels, and matches only one.
    def crowded(states, first_label):
        rows = [(s, (s + 1) % states, 0, 0) for s in range(states)]
        return Fsa(
            rows + [(s, s, first_label + i, 0) for s in range(states) for i in range(11)], [0]
        )

    a, b = crowded(10_000, 1), crowded(10_001, 20)
    threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        compose(a, b, memory_limit=1e9)
