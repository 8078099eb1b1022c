"""Pruning, the n best paths, and listing them."""

import math
import pickle

import numpy as np
import pytest
from automata_truth import complete_paths, from_openfst, random_fsa, to_openfst
from paths_truth import chain, tangle

import pathsum
from pathsum import EPSILON, FINAL, Fsa, ScoredPath, list_paths, prune, shortest_paths, total_score

pywrapfst = pytest.importorskip("pywrapfst")


def with_ties(fsa, seed, highest=1):
    scores = np.random.default_rng(seed).integers(-2, highest + 1, fsa.num_arcs).astype(float)
    scores[seed % fsa.num_arcs] = -math.inf
    return fsa.with_scores(scores)


def ranked(fsa, most_arcs=math.inf):
    """(score, arcs) of each path, by the stated rule."""
    scores = fsa.scores.tolist()
    paths = [(sum(scores[arc] for arc in path), path) for path in complete_paths(fsa, most_arcs)]
    paths.sort(key=lambda each: (-each[0], len(each[1]), each[1]))
    return [each for each in paths if each[0] > -math.inf]


def found(fsa, n):
    """The input's arcs along each chain of the result, in the order of the start's arcs."""
    best = shortest_paths(fsa, n, arc_maps=True)
    origins = best.arc_maps[0]
    for column in "labels", "outputs", "scores":
        assert getattr(best, column).tolist() == getattr(fsa, column)[origins].tolist()
    return [tuple(origins[list(path)].tolist()) for path in sorted(complete_paths(best))]


@pytest.mark.parametrize("n", [0, 1, 2, 7, 10**12])
def test_the_best_paths_come_in_the_stated_order(n):
    for seed in range(60):
        fsa = random_fsa(seed, states=8, arcs=24, transducer=True)
        fsa = with_ties(fsa, seed) if seed % 3 else fsa
        assert found(fsa, n) == [path for _, path in ranked(fsa)[:n]]


def test_the_best_paths_of_cyclic_graphs_with_cycles_that_cost_nothing():
    compared = 0
    for seed in range(100):
        fsa = with_ties(random_fsa(seed, states=4, arcs=7, cyclic=True), seed, highest=0)
        paths = found(fsa, 12)
        short = [path for path in paths if len(path) <= 7]
        expected = [path for _, path in ranked(fsa, 7)]
        assert short == expected[: len(short)]
        assert len(paths) == 12 or short == expected
        compared += len(short)
    assert compared > 300


def test_the_best_paths_of_cyclic_graphs_match_openfst():
    for seed in range(20):
        fsa = random_fsa(seed, states=15, arcs=50, cyclic=True)
        theirs = from_openfst(pywrapfst.shortestpath(to_openfst(fsa), nshortest=40))
        expected = [score for score, _ in ranked(theirs)]
        assert [path.score for path in list_paths(fsa, 40)] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("beam", [0, 1, 2.5, math.inf])
def test_prune_keeps_exactly_the_arcs_of_paths_in_the_beam(beam):
    for seed in range(60):
        fsa = random_fsa(seed, states=8, arcs=20, transducer=True)
        fsa = with_ties(fsa, seed) if seed % 2 else fsa
        paths = ranked(fsa)
        kept = sorted({arc for score, path in paths if score >= paths[0][0] - beam for arc in path})
        pruned = prune(fsa, beam, arc_maps=True)
        assert pruned.arc_maps[0].tolist() == kept
        assert pruned.outputs.tolist() == fsa.outputs[kept].tolist()
        assert pruned == pathsum.connect(pruned)


def test_prune_matches_openfst_on_cyclic_graphs():
    for seed in range(30):
        fsa = random_fsa(seed, states=15, arcs=50, cyclic=True)
        theirs = pywrapfst.prune(to_openfst(fsa), weight=4).connect()
        pruned = prune(fsa, 4)
        assert pruned.num_states == theirs.num_states()
        assert pruned.num_arcs == sum(map(theirs.num_arcs, theirs.states()))


def test_the_best_path_survives_rounding():
    for seed in range(20):
        fsa = tangle(seed, 300, 0.9)
        scores = -(10.0 ** np.random.default_rng(seed).uniform(-20, 20, fsa.num_arcs))
        fsa = fsa.with_scores(np.where(fsa.labels == FINAL, -1e21 * (fsa.sources != 299), scores))
        best = pytest.approx(total_score(fsa, "tropical"), rel=1e-12)
        assert total_score(prune(fsa, 0), "tropical") == best
        assert list_paths(fsa, 1)[0].score == best


def test_a_cycle_that_gains_only_by_rounding_is_not_taken():
    fsa = Fsa([(0, 1, 1, -0.1), (1, 2, 2, -0.2), (2, 0, 3, 0.3)], [1])
    assert [path.labels for path in list_paths(fsa, 2)] == [(1,), (1, 2, 3, 1)]


@pytest.mark.parametrize("operation", [shortest_paths, prune, list_paths])
def test_a_gaining_cycle_has_no_best_path(operation):
    with pytest.raises(ValueError, match=f"{operation.__name__}: .* diverges: .* state 1 "):
        operation(Fsa([(0, 1, 1, 0), (1, 1, 1, 0.5)], [1]), 1)


def test_a_long_chain():
    fsa = chain(300_000, -1)
    assert shortest_paths(fsa, 2).num_arcs == prune(fsa, 0).num_arcs == 300_001
    assert list_paths(fsa) == [ScoredPath((1,) * 300_000, (1,) * 300_000, -300_000)]


def test_list_paths_matches_brute_force():
    members = [Fsa(), *(with_ties(random_fsa(seed, transducer=True), seed) for seed in range(20))]

    def spelled(fsa, score, path):
        sides = (side[list(path)] for side in (fsa.labels, fsa.outputs))
        return ScoredPath(*(tuple(side[side >= 0].tolist()) for side in sides), score)

    expected = [[spelled(fsa, *each) for each in ranked(fsa)] for fsa in members]
    assert list_paths(Fsa.batch(members)) == expected
    assert [list_paths(fsa, 2) for fsa in members] == [paths[:2] for paths in expected]


def test_list_paths_gives_symbols():
    fsa = Fsa([(0, 1, 0, EPSILON, -1), (1, 2, 9, 1, -1)], [2], input_symbols=["a"])
    assert list_paths(fsa) == [ScoredPath((0, 9), (1,), -2, ("a", "9"), None)]
    (path,) = list_paths(fsa.with_symbols(None, ["x", "é"]))
    assert (path.input_symbols, path.output_symbols) == (None, ("é",))
    assert pickle.loads(pickle.dumps(path)) == path


def test_list_paths_refuses_endless_or_enormous_lists():
    with pytest.raises(ValueError, match=r"state 1 lies on a cycle.*give n"):
        list_paths(Fsa([(0, 1, 1, 0), (1, 1, 1, -1)], [1]))
    assert len(list_paths(Fsa([(0, 1, 1, 0), (1, 1, 1, -1)], [0]))) == 1
    ladder = Fsa([(at, at + 1, label, 0) for at in range(200) for label in (0, 1)], [200])
    with pytest.raises(pathsum.LimitError, match="more than 100000 paths; give n"):
        list_paths(ladder)
    counted = [int("".join(map(str, path.labels)), 2) for path in list_paths(ladder, 300)]
    assert counted == list(range(300))


def test_bad_arguments():
    for beam in -1, math.nan:
        with pytest.raises(ValueError, match=f"prune: beam is {beam}, but must be 0 or more"):
            prune(Fsa(), beam)
    with pytest.raises(TypeError, match="beam is '3', but must be a number"):
        prune(Fsa(), "3")
    for operation in shortest_paths, list_paths:
        with pytest.raises(ValueError, match="n is -1, but must be 0 or more"):
            operation(Fsa(), -1)
        with pytest.raises(TypeError, match="must be an integer"):
            operation(Fsa(), 1.5)


@pytest.mark.parametrize("beam", [np.array([1, 2]), np.complex64(1), np.str_("3")])
def test_a_beam_is_one_real_number(beam):
    with pytest.raises(TypeError, match="prune: beam is"):
        pathsum.prune(Fsa(), beam)
