"""The one order of arcs that arc_sort, determinize and minimize give."""

import pytest
import pywrapfst
from automata_truth import random_fsa
from optimize_cases import functional_transducer

import pathsum
from pathsum import EPSILON, FINAL, Fsa


@pytest.mark.parametrize(
    ("by", "is_sorted"),
    [("input", pywrapfst.I_LABEL_SORTED), ("output", pywrapfst.O_LABEL_SORTED)],
)
def test_openfst_finds_a_written_graph_sorted(by, is_sorted, tmp_path):
    def seems_sorted(fsa):
        fsa.write(tmp_path / "a.fst")
        return pywrapfst.Fst.read(str(tmp_path / "a.fst")).properties(is_sorted, True) == is_sorted

    for seed in range(5):
        fsa = random_fsa(seed, arcs=60, transducer=True, cyclic=True)
        assert not seems_sorted(fsa)
        assert seems_sorted(pathsum.arc_sort(fsa, by))


def test_epsilon_comes_before_label_zero_and_final_after_the_highest():
    labels = [FINAL, 2**31 - 1, 0, EPSILON]
    fsa = Fsa([*((0, 2 if x == FINAL else 1, x, 0) for x in labels), (1, 2, FINAL, 0)])
    for operation in pathsum.arc_sort, pathsum.minimize:
        assert operation(fsa).labels[:4].tolist() == labels[::-1]
    assert pathsum.determinize(fsa).labels[:3].tolist() == [0, 2**31 - 1, FINAL]


def test_a_chain_to_the_end_comes_first_with_its_origins():
    fsa = Fsa([(0, 1, 1, 7, 0), (0, 2, 1, 8, 0), (2, 3, 2, EPSILON, 0)], [1, 3])
    result = pathsum.determinize(fsa, arc_maps=True)
    assert result.labels[1:3].tolist() == [EPSILON, 2]
    assert [fsa.labels[result.arc_maps[0][arc]].tolist() for arc in (1, 2)] == [[FINAL], [2]]


@pytest.mark.parametrize("optimize", [pathsum.determinize, pathsum.minimize])
def test_optimized_transducers_are_sorted(optimize):
    for seed in range(100):
        result = optimize(functional_transducer(seed))
        assert pathsum.arc_sort(result) == result
