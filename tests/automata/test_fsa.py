"""Making automata, batching them, and moving them."""

import math
import pickle

import numpy as np
import pytest
import torch
from automata_truth import complete_paths, from_openfst, language, random_fsa, score_of, to_openfst

import pathsum
from pathsum import EPSILON, FINAL, Fsa, Symbols


def test_arcs_are_grouped_by_source_and_finals_become_arcs():
    fsa = Fsa([(1, 2, 0, -1.5), (0, 1, 7, 0.5), (1, 0, EPSILON, 0)], {2: -2, 0: 0})
    assert (fsa.num_states, fsa.num_arcs) == (4, 5)
    assert fsa.sources.tolist() == [0, 0, 1, 1, 2]
    assert fsa.destinations.tolist() == [1, 3, 2, 0, 3]
    assert fsa.labels.tolist() == fsa.outputs.tolist() == [7, FINAL, 0, EPSILON, FINAL]
    assert fsa.scores.tolist() == [0.5, 0, -1.5, 0, -2]
    assert not fsa.scores.flags.writeable


def test_the_smallest_automata():
    assert (Fsa().num_states, language(Fsa())) == (0, {})
    assert language(Fsa([], [0])) == {((), ()): 0}
    assert language(Fsa([(0, 1, 4, 0)])) == {}
    assert Fsa([(0, 1, FINAL, 0)]) == Fsa([], [0])


@pytest.mark.parametrize(
    ("arcs", "error", "text"),
    [
        ([(0, 1, 1)], ValueError, "must all be"),
        ([(0, 1, 1, 0), (0, 1, 1, 1, 0)], ValueError, "must all be"),
        ([(0, 1, "a", 0)], TypeError, "must hold numbers"),
        ([(0, 1, 1, 0), (0, 1.5, 1, 0)], ValueError, "arc 1 holds 1.5"),
        ([(0, 1, 2**31, 0)], ValueError, "below 2"),
        ([(0, -1, 1, 0)], ValueError, "states start at 0"),
        ([(0, 1, -3, 0)], ValueError, "from 0 to 1 with label -3 .* negative"),
        ([(0, 1, 1, math.nan)], ValueError, "neither finite nor -inf"),
        ([(0, 1, 1, 1e39)], ValueError, "neither finite nor -inf"),
        ([(0, 1, FINAL, 0), (0, 2, 1, 0)], ValueError, "into the last state"),
        ([(0, 1, FINAL, 0), (1, 0, 1, 0)], ValueError, "leaves the last state"),
        ([(0, 1, FINAL, 3, 0)], ValueError, "only one of"),
        ([(0, 2**30, 1, 0)], pathsum.LimitError, "states outgrew memory_limit"),
    ],
)
def test_bad_arcs(arcs, error, text):
    with pytest.raises(error, match=text):
        Fsa(arcs)


def test_a_batch_gives_back_its_members():
    members = [random_fsa(0), Fsa(), random_fsa(1, cyclic=True)]
    batch = Fsa.batch(members)
    assert list(batch) == members
    assert batch[-1] == members[2]
    assert Fsa.batch([batch[:1], batch[1:]]) == batch
    assert len(Fsa.batch([])) == 0
    assert Fsa.batch(members[:1]) != members[0]
    with pytest.raises(IndexError, match="no automaton 3"):
        batch[3]
    with pytest.raises(TypeError, match="not a batch"):
        len(members[0])


def test_acceptors_in_a_batch_of_transducers_output_what_they_read():
    members = [random_fsa(0), random_fsa(1, transducer=True)]
    assert list(map(language, Fsa.batch(members))) == list(map(language, members))


def test_a_batch_merges_symbols_that_agree():
    a, b, c = (Fsa().with_symbols(table) for table in ({"x": 1}, {"y": 2}, {"y": 1}))
    assert Fsa.batch([a, b, Fsa()]).input_symbols == {"x": 1, "y": 2}
    with pytest.raises(ValueError, match="1 is 'x' and 'y'"):
        Fsa.batch([a, c])
    with pytest.raises(ValueError, match="'y' is 2 and 1"):
        Fsa.batch([b, c])


def test_symbols():
    symbols = Symbols({"é": 9, "<eps>": 0})
    assert list(symbols.items()) == [("<eps>", 0), ("é", 9)]
    assert symbols.symbol(9) == "é"
    assert "x" not in symbols
    assert pickle.loads(pickle.dumps(symbols)) == symbols
    with pytest.raises(KeyError):
        symbols.symbol(1)
    with pytest.raises(ValueError, match=r"'a<U\+00A0>' has two ids, 0 and 1"):
        Symbols(["a\xa0", "a\xa0"])
    with pytest.raises(ValueError, match="id 1 is both"):
        Symbols({"a": 1, "b": 1})


def test_with_scores():
    fsa = Fsa([(0, 1, 1, 0)], [1])
    assert fsa.with_scores([-math.inf, 2]).scores.tolist() == [-math.inf, 2]
    assert fsa.with_scores(np.array([1, 2])[::-1]).scores.tolist() == [2, 1]
    assert fsa.scores.tolist() == [0, 0]
    with pytest.raises(ValueError, match="3 scores for 2 arcs"):
        fsa.with_scores([1, 2, 3])
    with pytest.raises(ValueError, match="score 1 is nan"):
        fsa.with_scores([0, math.nan])


def test_a_tensor_of_scores_follows_batches_and_changes_in_place():
    fsa = Fsa([(0, 1, 1, 0), (0, 2, 2, 0)], [1])
    scores = torch.tensor([1.0, 2, 3], requires_grad=True)
    scored = fsa.with_scores(scores)
    kept = pathsum.connect(Fsa.batch([fsa, scored]))[1].scores
    assert kept.tolist() == [1, 3]
    assert torch.autograd.grad(kept.sum(), scores)[0].tolist() == [1, 0, 1]
    scores.detach()[0] = -math.inf
    assert pathsum.connect(scored).num_states == 0


def test_an_automaton_on_a_gpu_gives_results_there(gpu_backend):
    batch = Fsa.batch([random_fsa(seed, transducer=True) for seed in range(3)])
    moved = batch.to("cuda")
    assert moved.device == moved[1].device == pathsum.connect(moved).device == "cuda:0"
    assert pathsum.connect(moved).to("cpu") == pathsum.connect(batch)
    assert moved.outputs.tolist() == batch.outputs.tolist()
    with pytest.raises(ValueError, match="one automaton is on cuda:0 and another on"):
        Fsa.batch([moved, batch])


@pytest.mark.parametrize("seed", range(30))
def test_connect_keeps_exactly_the_arcs_of_complete_paths(seed):
    fsa = random_fsa(seed, states=7, arcs=10, transducer=True, cyclic=True)
    connected = pathsum.connect(fsa, arc_maps=True)
    used = sorted({arc for path in complete_paths(fsa, most_arcs=13) for arc in path})
    assert connected.arc_maps[0].tolist() == used
    assert connected.outputs.tolist() == fsa.outputs[used].tolist()
    assert connected.num_states == to_openfst(fsa).connect().num_states()


def test_connect_follows_a_long_chain_against_the_order_of_its_states():
    chain = [(state + 1, state, 1, 0) for state in range(1, 100)]
    fsa = Fsa([(0, 100, 1, 0), (50, 101, 1, 0), *chain], [1])
    assert pathsum.connect(fsa).num_states == 102


@pytest.mark.parametrize("seed", range(5))
def test_the_three_sources_of_truth_agree(seed):
    fsa = random_fsa(seed, transducer=True)
    expected = language(fsa)
    assert language(from_openfst(to_openfst(fsa))) == pytest.approx(expected, abs=1e-4)
    for (labels, outputs), score in expected.items():
        assert score_of(fsa, labels, outputs) == pytest.approx(score)
