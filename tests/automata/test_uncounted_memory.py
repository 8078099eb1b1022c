"""What lies outside the algorithms' own arrays is held to memory_limit too."""

import numpy as np
import pytest

import pathsum
from pathsum import Fsa, LimitError


@pytest.mark.parametrize("build", [pathsum.linear_fsa, pathsum.ctc_graph])
def test_a_vast_batch_of_sequences_is_refused_before_it_is_read(build):
    with pytest.raises(LimitError, match="a batch of 100000 needs"):
        build(np.broadcast_to(1, (10**5, 1)), memory_limit=1e6)


def test_the_members_of_a_batch_count_even_if_they_are_empty():
    with pytest.raises(LimitError, match="members outgrew"):
        pathsum.connect(Fsa.batch([Fsa()] * 10_000), memory_limit=1e6)


def test_the_finished_arc_map_counts():
    chain = pathsum.linear_fsa(np.ones(100_000, int))
    result_and_origins = 100_000 * (16 + 8 + 8)
    pathsum.invert(chain, arc_maps=True, memory_limit=1.5 * result_and_origins)
    with pytest.raises(LimitError, match="the arc map outgrew"):
        pathsum.invert(chain, arc_maps=True, memory_limit=1.15 * result_and_origins)


def test_listed_paths_count():
    loop = Fsa([(0, 0, 1000, -1)], [0])
    with pytest.raises(LimitError, match="the list of paths needs"):
        pathsum.list_paths(loop, 1000, memory_limit=2e7)
    with pytest.raises(LimitError, match="paths outgrew"):
        pathsum.list_paths(Fsa.batch([loop] * 100), 300, memory_limit=1e7)
