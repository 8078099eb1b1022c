"""What determinize and minimize have in common."""

import math

import numpy as np
import pytest
import torch
from automata_truth import language, random_fsa
from optimize_cases import nth_from_end

import pathsum
from pathsum import Fsa, LimitError

pytestmark = pytest.mark.parametrize("optimize", [pathsum.determinize, pathsum.minimize])


def test_automata_that_accept_nothing_or_only_the_empty_string(optimize):
    for fsa in Fsa(), Fsa([(0, 1, 1, 0)]), Fsa([(0, 1, 1, -math.inf)], [1]):
        result = optimize(fsa, arc_maps=True)
        assert (result, len(result.arc_maps[0])) == (Fsa(), 0)
    assert optimize(Fsa([], {0: -2})) == Fsa([], {0: -2})
    assert len(optimize(Fsa.batch([]))) == 0


def test_label_zero_absent_arcs_and_several_final_arcs(optimize):
    rows = [(0, 1, 0, 0, -1), (0, 1, 0, 5, -math.inf), (1, 2, -1, -1, -1), (1, 2, -1, -1, -2)]
    fsa = Fsa(rows, input_symbols=["a"], output_symbols=["x"])
    result = optimize(fsa, "log")
    assert result.num_arcs == 2
    assert language(result) == pytest.approx({((0,), (0,)): np.logaddexp(-2, -3)})
    assert (result.input_symbols, result.output_symbols) == ({"a": 0}, {"x": 0})


@pytest.mark.parametrize("threads", [1, 2])
def test_a_batch_is_its_members_alone(optimize, threads):
    members = [Fsa(), *(random_fsa(seed, states=10, arcs=50) for seed in range(120))]
    batch = optimize(Fsa.batch(members), "log", arc_maps=True, threads=threads)
    alone = [optimize(member, "log", arc_maps=True) for member in members]
    assert list(batch) == alone
    firsts = np.cumsum([0, *(member.num_arcs for member in members[:-1])])
    rows = [
        first + row for first, each in zip(firsts, alone, strict=True) for row in each.arc_maps[0]
    ]
    assert [row.tolist() for row in batch.arc_maps[0]] == [row.tolist() for row in rows]


def test_bad_arguments(optimize):
    with pytest.raises(ValueError, match="semiring is 'real'"):
        optimize(Fsa(), "real")
    with pytest.raises(TypeError, match="must be an Fsa"):
        optimize([])
    with pytest.raises(LimitError, match="outgrew memory_limit"):
        optimize(pathsum.determinize(nth_from_end(12)), memory_limit=50_000)


def test_a_gradient_is_refused(optimize):
    fsa = Fsa([(0, 1, 1, 0)], [1]).with_scores(torch.zeros(2, requires_grad=True))
    with pytest.raises(ValueError, match=optimize.__name__):
        optimize(fsa)


def test_indexing_the_arc_map(optimize):
    rows = optimize(Fsa([(0, 1, 1, 0)], [1]), arc_maps=True).arc_maps[0]
    assert rows[-1].tolist() == rows[np.int64(1)].tolist() == [1]
    with pytest.raises(IndexError, match="there is no arc 2 among 2"):
        rows[2]
    with pytest.raises(TypeError, match="must be an integer"):
        rows[:1]
