"""Sums over paths, against brute force, closed forms, linear algebra and OpenFst."""

import math

import numpy as np
import pytest
import torch
from automata_truth import combined, complete_paths, random_fsa, shared_data, to_openfst
from paths_truth import SEMIRINGS, arcs_fsa, by_linear_algebra, chain, grid, tangle

import pathsum
from pathsum import Fsa, total_score

pywrapfst = pytest.importorskip("pywrapfst")


def gradient_of(fsa, semiring="log"):
    scores = torch.tensor(fsa.scores, dtype=torch.float64, requires_grad=True)
    total_score(fsa.with_scores(scores), semiring).sum().backward()
    return scores.grad.numpy()


def tilted(fsa, seed, size):
    """The same paths' scores, by way of huge ones that cancel exactly."""
    heights = np.random.default_rng(seed).integers(-size, size, fsa.num_states).astype(float)
    heights[[0, -1]] = 0
    scores = fsa.scores.astype(float) + heights[fsa.destinations] - heights[fsa.sources]
    return fsa.with_scores(torch.tensor(scores))


@pytest.mark.parametrize("semiring", SEMIRINGS)
def test_acyclic_graphs_that_are_neither_sorted_nor_connected(semiring):
    for seed in range(60):
        fsa = random_fsa(seed, states=8, transducer=seed % 2)
        fsa = fsa.with_scores(
            np.where(np.arange(fsa.num_arcs) % 7 == seed % 7, -np.inf, fsa.scores)
        )
        scores = [fsa.scores[list(path)].sum(dtype=float) for path in complete_paths(fsa)]
        assert total_score(fsa, semiring) == pytest.approx(combined(scores, semiring), abs=1e-12)


def test_cyclic_graphs_match_linear_algebra():
    for seed in range(0, 100, 3):
        fsa = random_fsa(seed, states=3 + seed, arcs=3 * seed, cyclic=True)
        total, counts = by_linear_algebra(fsa)
        assert total_score(fsa) == pytest.approx(total, abs=1e-10)
        assert gradient_of(fsa) == pytest.approx(counts, abs=1e-9)


@pytest.mark.parametrize("semiring", SEMIRINGS)
def test_cyclic_graphs_match_openfst(semiring):
    for seed in range(30):
        fsa = random_fsa(seed, states=20, arcs=70, cyclic=True)
        costs = pywrapfst.shortestdistance(to_openfst(fsa, semiring), delta=1e-7, reverse=True)
        assert total_score(fsa, semiring) == pytest.approx(-float(costs[0]), abs=1e-4)


@pytest.mark.parametrize("semiring", SEMIRINGS)
@pytest.mark.parametrize("states", [5, 40, 2000])
def test_huge_and_positive_scores_that_cancel(semiring, states):
    for seed in range(3):
        fsa = tangle(seed, states, 0.9)
        total = total_score(tilted(fsa, seed, 10_000), semiring).item()
        assert total == pytest.approx(total_score(fsa, semiring), abs=1e-8)


@pytest.mark.parametrize("staying", [1e-30, 0.5, 0.9999])
@pytest.mark.parametrize("states", [1, 2, 30, 300, 5000])
def test_a_likely_return_is_summed_to_the_end(states, staying):
    fsa = tangle(0, states, staying)
    expected = -math.log1p(-staying)
    scores = torch.tensor(np.where(fsa.labels < 0, 0, math.log(staying / 6)), requires_grad=True)
    total = total_score(fsa.with_scores(scores))
    total.backward()
    assert total.item() == pytest.approx(expected, abs=1e-9)
    assert scores.grad.sum().item() == pytest.approx(1 / (1 - staying), rel=1e-6)


@pytest.mark.parametrize("fsa", [tangle(1, 600, 0.999, spread=1), grid(30, 0.9999)], ids=repr)
def test_large_components_match_linear_algebra(fsa):
    total, counts = by_linear_algebra(fsa)
    assert total_score(fsa) == pytest.approx(total, abs=1e-9)
    assert gradient_of(fsa) == pytest.approx(counts, rel=1e-6, abs=1e-9)


def two_towns(states, staying):
    """Two tangles that paths seldom cross between. The second's arcs add up to `staying`."""
    towns = [tangle(seed, states, each) for seed, each in enumerate([0.9998, staying])]
    rows = [(0, states, 1, -9), (states, 0, 1, -9)]
    for first, town in zip((0, states), towns, strict=True):
        arcs = np.stack([town.sources + first, town.destinations + first, town.labels, town.scores])
        rows += arcs.T[town.labels >= 0].tolist()
    return Fsa(rows, [1, states + 1])


def test_a_component_that_mixes_slowly():
    fsa = two_towns(400, 0.9999)
    total, counts = by_linear_algebra(fsa)
    assert total_score(fsa) == pytest.approx(total, abs=1e-8)
    assert gradient_of(fsa) == pytest.approx(counts, rel=1e-5)
    for staying in 1, 1.0001:
        with pytest.raises(ValueError, match="diverges"):
            total_score(two_towns(3000, staying))


def test_divergence_is_found_exactly_when_the_spectral_radius_passes_one():
    for seed in range(12):
        fsa = tangle(seed, 20 + 15 * seed, 1)
        scores = np.random.default_rng(seed).normal(size=fsa.num_arcs) * (1 + seed % 4)
        matrix = np.zeros((fsa.num_states,) * 2)
        np.add.at(matrix, (fsa.sources, fsa.destinations), np.exp(scores))
        scores -= math.log(np.abs(np.linalg.eigvals(matrix)).max())
        below = fsa.with_scores(scores - 1e-5)
        assert total_score(below) == pytest.approx(by_linear_algebra(below)[0], abs=1e-7)
        with pytest.raises(ValueError, match="diverges"):
            total_score(fsa.with_scores(scores + 1e-5))


@pytest.mark.parametrize("name", ["phone3", "bpe2"])
def test_a_language_model_sums_to_one_unless_its_back_off_counts_twice(name):
    model = pathsum.NgramLm.read(shared_data(f"lm/{name}.arpa.gz"))
    assert total_score(model.to_fsa(backoff="exact")) == pytest.approx(0, abs=1e-4)
    with pytest.raises(ValueError, match="diverges"):
        total_score(model.to_fsa())


def test_a_component_that_paths_go_round_in_step():
    layers, width = 5, 40
    ends = [
        (layer * width + a, (layer + 1) % layers * width + b)
        for layer in range(layers)
        for a in range(width)
        for b in range(width)
    ]
    fsa = arcs_fsa(*np.transpose(ends), math.log(0.999 / width), [3])
    assert total_score(fsa) == pytest.approx(by_linear_algebra(fsa)[0], abs=1e-9)


@pytest.mark.parametrize("staying", [1, 1.0001, 3, 1e30])
@pytest.mark.parametrize("states", [1, 2, 30, 300, 5000])
def test_a_certain_return_diverges(states, staying):
    with pytest.raises(ValueError, match=r"total_score: the sum .* diverges: .* state \d+ add up"):
        total_score(tangle(0, states, staying))


@pytest.mark.parametrize("loops", [1, 2, 3, 7, 10, 41, 500, 50_000])
def test_probability_one_diverges_however_it_was_rounded(loops):
    with pytest.raises(ValueError, match="state 1 add up to a probability of 1"):
        total_score(Fsa([(0, 1, 1, 0), *[(1, 1, 1, -math.log(loops))] * loops], [1]))


def test_a_grid_that_loses_nothing_diverges():
    with pytest.raises(ValueError, match="diverges"):
        total_score(grid(40, 1))


def test_a_loop_that_loses_very_little_converges():
    assert total_score(Fsa([(0, 0, 1, -(2.0**-30))], [0])) == pytest.approx(30 * math.log(2))


def test_a_gaining_cycle_is_named_and_an_even_one_is_harmless():
    def cycle(*scores):
        arcs = [(1 + at, 1 + (at + 1) % len(scores), 1, score) for at, score in enumerate(scores)]
        return Fsa([(0, 1, 1, -1), *arcs], {2: -2})

    assert total_score(cycle(0.5, -0.5), "tropical") == -2.5
    assert total_score(cycle(-0.1, -0.2, 0.3), "tropical") == pytest.approx(-3.1)
    with pytest.raises(ValueError, match=r"automaton 1: .* diverges: .* state [12] has a positive"):
        total_score(Fsa.batch([Fsa(), cycle(0.5, -0.49999)]), "tropical")


def test_a_huge_score_does_not_hide_a_gaining_cycle():
    with pytest.raises(ValueError, match="state 0 has a positive score"):
        total_score(Fsa([(0, 0, 1, 0.5)], {0: -1e30}), "tropical")


def test_gaining_cycles_are_found_exactly_when_there_are_any():
    outcomes = set()
    for seed in range(150):
        fsa = pathsum.connect(random_fsa(seed, states=9, arcs=20, cyclic=True))
        if fsa.num_states == 0:
            continue
        fsa = fsa.with_scores(np.random.default_rng(seed).integers(-6, 3, fsa.num_arcs))
        best = np.full((fsa.num_states,) * 2, -np.inf)
        np.maximum.at(best, (fsa.sources, fsa.destinations), fsa.scores)
        for via in range(fsa.num_states):
            best = np.maximum(best, best[:, [via]] + best[via])
        outcomes.add(gains := best.diagonal().max() > 0)
        if gains:
            with pytest.raises(ValueError, match="diverges"):
                total_score(fsa, "tropical")
        else:
            assert total_score(fsa, "tropical") == best[0, -1]
    assert outcomes == {False, True}


@pytest.mark.parametrize("semiring", SEMIRINGS)
def test_cycles_off_every_complete_path_do_not_matter(semiring):
    dead_end = [(0, 2, 1, 0), (2, 2, 1, 5)]
    unreachable = [(3, 3, 1, 5), (3, 1, 1, 0)]
    shut = [(0, 4, 1, -math.inf), (4, 4, 1, 5), (4, 1, 1, 0), (1, 0, 1, -math.inf)]
    fsa = Fsa([(0, 1, 7, -1), *dead_end, *unreachable, *shut], [1])
    assert total_score(fsa, semiring) == -1
    on_path = (fsa.labels == 7) | (fsa.labels == pathsum.FINAL)
    assert gradient_of(fsa, semiring).tolist() == on_path.tolist()


@pytest.mark.parametrize("semiring", SEMIRINGS)
def test_no_complete_path(semiring):
    for fsa in Fsa(), Fsa([(0, 0, 1, 1)]), Fsa([(0, 1, 1, -math.inf)], [1]):
        assert total_score(fsa, semiring) == -math.inf
        assert gradient_of(fsa, semiring).tolist() == [0] * fsa.num_arcs


@pytest.mark.parametrize("score", [-3e38, -1e30, -1e4, 1e4, 1e30, 3e38])
def test_extreme_scores_give_a_sound_gradient(score):
    rungs = [(state, state + 1, label, score) for state in range(1200) for label in (1, 2)]
    fsa = Fsa([*rungs, (5, 5, 1, -1), (6, 4, 1, -math.inf if score > 0 else -1)], [1200])
    assert total_score(fsa) == pytest.approx(1200 * (score + math.log(2)), rel=1e-6)
    counts = gradient_of(fsa)
    assert np.isfinite(counts).all()
    assert counts[-3:] == pytest.approx([0.5, 0.5, 1])


@pytest.mark.parametrize("semiring", SEMIRINGS)
def test_a_batch_gives_an_array_whatever_the_threads(semiring):
    members = [Fsa(), *(random_fsa(seed, cyclic=True) for seed in range(5))] * 100
    alone = [total_score(member, semiring) for member in members]
    assert type(alone[1]) is float
    for threads in 1, 3:
        totals = total_score(Fsa.batch(members), semiring, threads=threads)
        assert (totals.dtype, totals.tolist()) == (np.float64, alone)
    assert total_score(Fsa.batch([]), semiring).shape == (0,)


@pytest.mark.parametrize("semiring", SEMIRINGS)
def test_a_million_states_in_a_shuffled_chain(semiring):
    assert total_score(chain(1_000_000, -0.5), semiring) == -500_000


def test_a_large_ring():
    states, step = 2**17, -(2.0**-30)
    ring = chain(states, step, closing=0)
    assert total_score(ring, "tropical") == states * step
    assert total_score(ring) == pytest.approx(states * step - math.log(-math.expm1(states * step)))
    for semiring, closing in ("log", -states * step), ("tropical", 0.01):
        with pytest.raises(ValueError, match="diverges"):
            total_score(chain(states, step, closing=closing), semiring)


def test_bad_arguments():
    with pytest.raises(ValueError, match="semiring is 'real', but must be 'log' or 'tropical'"):
        total_score(Fsa(), "real")
    with pytest.raises(TypeError, match="a is a list, but must be an Fsa"):
        total_score([Fsa()])


@pytest.mark.parametrize("huge", [1e20, 1e38])
@pytest.mark.parametrize("gain", [0.01, 1, 1e3])
def test_a_gaining_cycle_is_found_between_huge_scores(huge, gain):
    """Whichever way the search runs, it comes to state 1 with a score that swallows the gain."""
    ring = [(0, 1, 1, huge), (1, 2, 1, huge), (2, 0, 1, -3 * huge)]
    loop = [(1, 3, 1, gain), (3, 1, 1, 0)]
    assert math.isfinite(total_score(Fsa(ring, [2]), "tropical"))
    for semiring in SEMIRINGS:
        with pytest.raises(ValueError, match="diverges"):
            total_score(Fsa(ring + loop, [2]), semiring)
