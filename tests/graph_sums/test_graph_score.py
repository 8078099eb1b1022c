"""`graph_score` against brute force, finite differences and its reference, on every back end."""

import math
import re

import numpy as np
import pytest
from automata_truth import random_fsa
from backends import BFLOAT16
from graph_truth import (
    KINDS,
    assert_sums_match,
    by_brute_force,
    by_differences,
    by_reference,
    connected_graph,
    frame_scores,
)
from numpy.testing import assert_allclose, assert_array_equal

import pathsum
from pathsum import EPSILON, Fsa

SEMIRINGS = ["log", "tropical"]


def tangle(seed):
    """Cyclic, with epsilon cycles, unsorted and seldom connected."""
    return random_fsa(seed, states=5, arcs=16, labels=2, cyclic=True, epsilons=0.4)


@pytest.mark.parametrize("semiring", SEMIRINGS)
@pytest.mark.parametrize("seed", range(4))
def test_any_graph_matches_brute_force(backend, seed, semiring):
    fsa, scores, lengths = tangle(seed), frame_scores("flat", (4, 3, 3), seed), [3, 0, 2, 1]
    totals, _ = backend.graph_score(scores.astype(np.float64), fsa, lengths, semiring=semiring)
    truth = [
        by_brute_force(scores[at, :n].astype(float), fsa, semiring) for at, n in enumerate(lengths)
    ]
    assert_allclose(totals, truth, atol=1e-9)


@pytest.mark.parametrize("semiring", SEMIRINGS)
def test_both_gradients_match_finite_differences(backend, semiring):
    fsa, scores = tangle(1), frame_scores("flat", (2, 3, 3)).astype(np.float64)
    weights = fsa.scores.astype(np.float64)

    def total(frames, arcs):
        return pathsum.graph_score(
            frames, fsa, [3, 2], arc_scores=arcs, semiring=semiring, gradient=False
        )[0].sum()

    totals, gradient, of_arcs = backend.graph_score(
        scores, fsa, [3, 2], arc_scores=backend.put(weights), semiring=semiring, arc_gradient=True
    )
    assert np.isfinite(totals).all()
    assert_allclose(gradient, by_differences(lambda s: total(s, weights), scores), atol=1e-7)
    assert_allclose(of_arcs, by_differences(lambda w: total(scores, w), weights), atol=1e-7)


@pytest.mark.parametrize("semiring", SEMIRINGS)
@pytest.mark.parametrize("seed", range(12))
def test_random_graphs_shared_or_not(fast_backend, seed, semiring):
    random = np.random.default_rng(seed)

    def one(member):
        sizes = {"states": 3 + seed, "arcs": 10 + 6 * seed, "labels": 4}
        return random_fsa(100 * seed + member, **sizes, cyclic=seed % 4 > 0, epsilons=seed % 3 / 4)

    def graphs():
        return one(0) if seed % 2 == 0 else Fsa.batch(map(one, range(5)))

    scores, lengths = frame_scores("flat", (5, 6, 6), seed), random.integers(7, size=5)
    results = fast_backend.graph_score(
        scores, graphs(), lengths, semiring=semiring, arc_gradient=True
    )
    assert_sums_match(results, by_reference(scores, graphs, lengths, semiring=semiring))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kind", KINDS)
def test_hard_scores_on_a_dense_graph(fast_backend, kind, dtype):
    def graph():
        return connected_graph(1, density=0.4, epsilons=3)

    batch = 3 if fast_backend.is_gpu else 19
    scores = frame_scores(kind, (batch, 14, 8)).astype(dtype)
    lengths = 14 - np.arange(batch) % 15
    results = fast_backend.graph_score(scores, graph(), lengths, arc_gradient=True)
    assert_sums_match(
        results, by_reference(scores, graph, lengths), 1e-5 if dtype == np.float32 else 1e-10
    )
    assert_allclose(results[1].sum(-1), np.arange(14) < lengths[:, None], atol=1e-6)
    assert not results[1][scores == -math.inf].any()
    assert_array_equal(
        fast_backend.graph_score(scores, graph(), lengths, gradient=False)[0], results[0]
    )


@pytest.mark.parametrize("dip", [60, 200, 2000])
@pytest.mark.parametrize("gradient", [True, False])
def test_a_path_that_underflows_from_both_ends_is_found(fast_backend, dip, gradient):
    """The best path falls far behind at first and at last, so neither pass would see it at all."""

    def graph():
        return Fsa([(0, 0, 0, 0), (0, 1, 1, 0), (1, 1, 2, 0), (1, 0, 3, 0)], [0])

    scores = np.full((5, 42, 4), -1e5, np.float32)
    scores[:, 0, :2] = scores[:, -1, ::3] = 0, -dip
    scores[:, 1:-1, ::2] = -dip / 10, 0
    scores[1] = 0
    totals, occupancy, counts = fast_backend.graph_score(
        scores, graph(), gradient=gradient, arc_gradient=True
    )
    truth = by_reference(scores, graph)
    assert truth[0][0] == pytest.approx(-2 * dip)
    assert_sums_match((totals, occupancy if gradient else truth[1], counts), truth)
    assert_allclose(
        fast_backend.graph_score(scores, graph(), gradient=False)[0], truth[0], rtol=1e-6
    )


@pytest.mark.parametrize("kind", ["flat", "blank-heavy", "-inf"])
def test_ctc_graphs_give_the_ctc_loss(backend, kind):
    random = np.random.default_rng(0)
    frames = 40 if backend.is_gpu else 300
    targets = [random.integers(1, 6, count) for count in (frames // 5, 0, 3)]
    scores, lengths = frame_scores(kind, (3, frames, 6)), [frames, 7, 30]
    losses, gradient = pathsum.ctc_loss(scores.astype(np.float64), targets, lengths)
    results = backend.graph_score(scores, pathsum.ctc_graph(targets), lengths)
    assert_sums_match(results, (-losses, -gradient))


def test_states_with_thousands_of_arcs(fast_backend):
    def star():
        scores = np.random.default_rng(0).normal(-8, 1, 2500)
        out = [(0, 1 + at, at % 3, score) for at, score in enumerate(scores)]
        return Fsa(out + [(1 + at, 0, 3 if at % 9 else EPSILON, 0) for at in range(2500)], [0])

    scores = frame_scores("flat", (1 if fast_backend.is_gpu else 4, 3, 4))
    for semiring in SEMIRINGS:
        results = fast_backend.graph_score(scores, star(), semiring=semiring, arc_gradient=True)
        assert_sums_match(results, by_reference(scores, star, semiring=semiring))


@pytest.mark.parametrize("shift", [-300, 300])
def test_arc_scores_of_any_size(fast_backend, shift):
    def graph():
        return connected_graph(2, states=9, epsilons=1)

    arc_scores = graph().scores.astype(np.float64)
    arc_scores[::5] += shift
    arc_scores[graph().labels == EPSILON] = shift
    arc_scores[3] = -math.inf
    scores = frame_scores("flat", (4, 6, 7))
    results = fast_backend.graph_score(scores, graph(), arc_scores=arc_scores, arc_gradient=True)
    assert_sums_match(results, by_reference(scores, graph, arc_scores=arc_scores))


@pytest.mark.parametrize("score", [19, 70, 85, 600])
def test_a_high_epsilon_that_is_never_reached_is_not_counted(fast_backend, score):
    detour = [(0, 1, EPSILON, -1000), (1, 2, EPSILON, score), (2, 3, EPSILON, -1000), (3, 0, 1, 0)]
    fsa = Fsa([(0, 0, 0, 0), *detour], [0])
    counts = fast_backend.graph_score(np.zeros((4, 20, 2), np.float32), fsa, arc_gradient=True)[2]
    assert_allclose(counts, [80, 0, 4, 0, 0, 0], rtol=1e-6, atol=1e-20)


def test_arc_scores_bring_an_absent_arc_back(backend):
    fsa, scores = Fsa([(0, 1, 0, -math.inf), (0, 1, 1, -1)], [1]), np.zeros((1, 2))
    assert backend.graph_score(scores, fsa)[0] == -1
    assert backend.graph_score(scores, fsa, arc_scores=[0, -1.0, 0])[0] == pytest.approx(0.313262)


@pytest.mark.parametrize("semiring", SEMIRINGS)
def test_no_path_gives_minus_infinity_and_no_gradient(backend, semiring):
    scores = frame_scores("flat", (4, 3, 3))
    scores[3, 1] = -math.inf
    dead_end, chain = Fsa([(0, 1, 1, 0), (2, 2, 1, 0)], [2]), pathsum.linear_fsa([1, 2])
    graphs = [Fsa(), dead_end, chain, connected_graph(0, 4, 3)]
    for given, rows in [(graphs, slice(None)), (chain, slice(None)), (graphs[3], slice(3, None))]:
        totals, *gradients = backend.graph_score(
            scores[rows], given, semiring=semiring, arc_gradient=True
        )
        assert (totals == -math.inf).all()
        assert not any(gradient.any() for gradient in gradients)


@pytest.mark.parametrize("semiring", SEMIRINGS)
@pytest.mark.parametrize("bad", [math.nan, math.inf])
def test_nan_stays_in_its_utterance(backend, bad, semiring):
    fsa, scores, lengths = connected_graph(0, 6, 3), frame_scores("flat", (4, 5, 4)), [5, 4, 3, 5]
    clean = backend.graph_score(scores, fsa, lengths, semiring=semiring)
    scores[1, 2, 1] = scores[2, 3:] = scores[3, :, 3] = bad  # only the first is ever read
    totals, gradient = backend.graph_score(scores, fsa, lengths, semiring=semiring)
    assert np.isnan(totals[1])
    assert np.isnan(gradient[1, :4]).all()
    assert not gradient[1, 4:].any()
    assert_array_equal(totals[[0, 2, 3]], clean[0][[0, 2, 3]])
    assert_array_equal(gradient[[0, 2, 3]], clean[1][[0, 2, 3]])


def test_a_huge_mask_on_the_only_path(backend):
    scores = np.zeros((3, 3), np.float32)
    scores[1, 2] = -1e30
    totals, *gradients = backend.graph_score(
        scores, pathsum.linear_fsa([1, 2, 1]), arc_gradient=True
    )
    assert totals == np.float32(-1e30)
    assert_allclose(gradients[0], np.eye(3)[[1, 2, 1]])
    assert np.isfinite(gradients[1]).all()


@pytest.mark.parametrize("dtype", [np.float16, BFLOAT16])
def test_half_precision_and_strides(backend, dtype):
    def graph():
        return connected_graph(0, 6, 3)

    scores = frame_scores("flat", (5, 4, 6)).astype(dtype).transpose(1, 0, 2)[:, :, ::-2]
    totals, gradient = backend.graph_score(scores, graph())
    truth = by_reference(scores, graph)
    assert (totals.dtype, gradient.dtype) == (np.float32, dtype)
    assert_allclose(totals, truth[0], rtol=1e-6)
    assert_allclose(gradient.astype(float), truth[1], atol=4e-3)


def test_empty_batches_and_utterances(backend):
    fsa = Fsa([(0, 0, 1, 0)], {0: -0.5})
    for graphs in (fsa, []):
        totals, gradient, counts = backend.graph_score(
            np.zeros((0, 4, 2)), graphs, arc_gradient=True
        )
        assert (totals.shape, gradient.shape, counts.any()) == ((0,), (0, 4, 2), False)
    totals, _, counts = backend.graph_score(np.zeros((3, 0, 2)), fsa, arc_gradient=True)
    assert_allclose([*totals, *counts], [-0.5] * 3 + [0, 3])


@pytest.mark.parametrize("semiring", SEMIRINGS)
@pytest.mark.parametrize("shared", [True, False])
def test_checkpoints_change_no_bit(fast_backend, semiring, shared):
    fsa = connected_graph(3, states=12, epsilons=2)
    graphs = fsa if shared else Fsa.batch([fsa, pathsum.ctc_graph([1, 2, 2])])
    scores, lengths = frame_scores("confident", (2, 150, 7)), [150, 101]
    options = {"semiring": semiring, "arc_gradient": True}
    whole = fast_backend.graph_score(scores, graphs, lengths, **options)
    limit = 4000
    while True:
        try:
            lean = fast_backend.graph_score(scores, graphs, lengths, memory_limit=limit, **options)
            break
        except pathsum.LimitError:
            limit += limit // 8
    assert 4000 < limit < 50_000
    assert_array_equal(lean[0], whole[0])
    assert_array_equal(lean[1], whole[1])
    assert_allclose(lean[2], whole[2], rtol=1e-6)


def test_a_limit_error_gives_enough_for_every_graph(fast_backend):
    graphs, scores = pathsum.ctc_graph([[1, 2] * n for n in (1, 9, 4)]), np.zeros((3, 30, 3))
    whole = fast_backend.graph_score(scores, graphs)
    with pytest.raises(pathsum.LimitError) as error:
        fast_backend.graph_score(scores, graphs, memory_limit=1000)
    enough = int(re.search(r"at least (\d+)", str(error.value))[1])
    assert_sums_match(fast_backend.graph_score(scores, graphs, memory_limit=enough), whole)


def test_checkpoints_with_utterances_side_by_side(cpu_backend):
    fsa, scores = connected_graph(3, epsilons=2), frame_scores("confident", (16, 400, 7))
    lengths = 400 - 23 * np.arange(16)
    whole = cpu_backend.graph_score(scores, fsa, lengths, arc_gradient=True)
    lean = cpu_backend.graph_score(scores, fsa, lengths, arc_gradient=True, memory_limit=400_000)
    for left, right in zip(lean, whole, strict=True):
        assert_array_equal(left, right)


def test_threads_change_no_bit_and_batch_mates_only_rounding(cpu_backend):
    fsa, scores = connected_graph(4, states=60), frame_scores("confident", (41, 50, 7))
    scores[::7] *= 30
    lengths = np.random.default_rng(0).integers(30, 51, 41)
    one, many = (
        cpu_backend.graph_score(scores, fsa, lengths, arc_gradient=True, threads=threads)
        for threads in (1, 3)
    )
    for left, right in zip(one, many, strict=True):
        assert_array_equal(left, right)
    alone = [
        cpu_backend.graph_score(each[:n], fsa)[0] for each, n in zip(scores, lengths, strict=True)
    ]
    assert_allclose(one[0], alone, rtol=1e-6)


@pytest.mark.parametrize("frames", [8000, 20_000])
def test_identical_frames_do_not_build_up_rounding(cpu_backend, frames):
    """Two loops that nearly tie, and are seldom left."""

    def graph():
        loops = [(1, 1, 0, -0.3), (2, 2, 1, -0.7), (1, 2, 1, -25), (2, 1, 0, -25)]
        return Fsa([(0, 1, 0, 0), (0, 2, 1, 0), *loops], [1, 2])

    scores = np.tile(np.float32([-1.3, -0.90002]), (frames, 1))
    assert_sums_match(cpu_backend.graph_score(scores, graph()), by_reference(scores, graph), 1e-4)


@pytest.mark.parametrize("frames", [2048, 8000])
def test_a_loops_rounded_weight_does_not_build_up(cpu_backend, frames):
    """Two loops tie, one by its arc's score and one by its frames'."""
    for score in np.float32([-1.9945346, *np.random.default_rng(0).uniform(-20, 0, 10)]):
        loops = [(1, 1, 0, score), (2, 2, 1, -0.7), (1, 2, 1, score - 35), (2, 1, 0, score - 35)]
        fsa = Fsa([(0, 1, 0, 0), (0, 2, 1, 0), *loops], [1, 2])
        scores = np.tile(np.float32([-1.3, np.float32(-1.3) + score + 0.7]), (frames, 1))
        truth = cpu_backend.graph_score(scores.astype(np.float64), fsa)
        assert_sums_match(cpu_backend.graph_score(scores, fsa), truth, 1e-4)


def test_errors_name_the_place(backend):
    fsa, scores = (
        Fsa([(0, 1, 1, 0), (0, 2, 7, 0)], [1], input_symbols={"q": 7}),
        np.zeros((2, 1, 3)),
    )
    good = pathsum.linear_fsa([1])
    for error, text, graphs, options in [
        (ValueError, "arc 1 of the graph has label 7 .*q.*3 classes", fsa, {}),
        (ValueError, "arc 1 of graph 1 has label 7", [good, fsa], {}),
        (ValueError, "3 graphs, but the scores hold 2", [good] * 3, {}),
        (ValueError, "utterance 1 has input length 2", good, {"lengths": [1, 2]}),
        (
            ValueError,
            "arc_scores has 3 values, but there are 2 arcs",
            good,
            {"arc_scores": [0.0] * 3},
        ),
        (ValueError, r"arc_scores\[1\] is nan", good, {"arc_scores": [0, math.nan]}),
        (TypeError, "arc_scores is int64", good, {"arc_scores": [0, 0]}),
        (ValueError, "semiring is 'max'", good, {"semiring": "max"}),
        (TypeError, "graphs is a str", "G.fst", {}),
        (TypeError, "one of graphs is a list", [[1], [2]], {}),
    ]:
        with pytest.raises(error, match=text):
            backend.graph_score(scores, graphs, **options)


def test_an_epsilon_cycle_that_diverges(backend):
    def graph(score, exit_score=0):
        cycle = [(2, 3, EPSILON, score), (3, 2, EPSILON, 0), (3, 4, 0, exit_score)]
        return Fsa([(0, 4, 0, -1), (0, 2, EPSILON, 0), *cycle], [4])

    scores = np.zeros((1, 1))
    with pytest.raises(ValueError, match=r"epsilon cycles through state [23] add up to"):
        backend.graph_score(scores, graph(0))
    with pytest.raises(ValueError, match="has a positive score"):
        backend.graph_score(scores, graph(0.1), semiring="tropical")
    assert backend.graph_score(scores, graph(0), semiring="tropical")[0] == 0
    assert backend.graph_score(scores, graph(1, -math.inf))[0] == -1


def test_a_long_epsilon_cycle(cpu_backend):
    states = 20_000
    ring = [(at, (at + 1) % states, EPSILON, -1e-4) for at in range(states)]
    fsa = Fsa([*ring, (0, 0, 0, 0)], [0])
    lap = states * float(np.float32(-1e-4))
    totals, _ = cpu_backend.graph_score(np.zeros((4, 1)), fsa)
    assert totals == pytest.approx(-5 * math.log(-math.expm1(lap)))
