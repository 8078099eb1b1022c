"""Arcs and final states, as a user may give them."""

import numpy as np
import pytest
import torch

from pathsum import Fsa

ARCS = [(0, 1, 1, 0), (1, 2, 1, 0)]


@pytest.mark.parametrize(
    "convert", [list, iter, np.array, torch.tensor, lambda x: [*torch.tensor(x)]]
)
def test_a_final_state_that_is_listed_twice_counts_once(convert):
    assert Fsa(ARCS, convert([2, 2])) == Fsa(ARCS, {2: 0})


@pytest.mark.parametrize(
    ("finals", "error", "message"),
    [
        (2, TypeError, "finals is 2, but must be a list of states"),
        (b"\x02", TypeError, "must be a list of states"),
        (np.array([False, False, True]), TypeError, "finals holds False"),
        ([(2, -0.5)], TypeError, r"finals holds \(2, -0.5\)"),
        ([-1], ValueError, "finals holds -1, but states are"),
        ([1.5], ValueError, "finals holds 1.5, but states are"),
        ({2: None}, TypeError, "the score of final state 2 is None"),
    ],
)
def test_bad_finals(finals, error, message):
    with pytest.raises(error, match=message):
        Fsa(ARCS, finals)


def test_arcs_must_be_a_list():
    with pytest.raises(TypeError, match="arcs is 3, but must be a list of"):
        Fsa(3)
