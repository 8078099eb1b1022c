"""What the operations on paths share: batches, empty input, limits and Ctrl-C."""

import math
import signal
import threading

import numpy as np
import pytest
from automata_truth import random_fsa
from paths_truth import arcs_fsa, chain, grid

import pathsum
from pathsum import EPSILON, Fsa

OPERATIONS = {
    "prune": lambda fsa, **options: pathsum.prune(fsa, 2, **options),
    "shortest_paths": lambda fsa, **options: pathsum.shortest_paths(fsa, 3, **options),
    "push": lambda fsa, **options: pathsum.push(fsa, "log", **options),
    "remove_epsilon": lambda fsa, **options: pathsum.remove_epsilon(fsa, "log", **options),
}


@pytest.mark.parametrize("name", OPERATIONS)
def test_a_batch_gives_its_members_results(name):
    operation = OPERATIONS[name]
    members = [Fsa(), *(random_fsa(seed, cyclic=True) for seed in range(9))] * 30
    batch = Fsa.batch(members).with_symbols(["_", "a", "b", "c"])
    result = operation(batch, arc_maps=True, threads=3)
    assert result.input_symbols == batch.input_symbols
    assert list(result.with_symbols()) == [operation(member) for member in members]
    last_origins = [np.ravel(origins)[-1] for origins in result.arc_maps[0]]
    assert batch.labels[last_origins].tolist() == result.labels.tolist()
    assert len(operation(Fsa.batch([]), arc_maps=True)) == 0


@pytest.mark.parametrize("name", OPERATIONS)
def test_no_complete_path_gives_an_empty_result(name):
    for fsa in Fsa(), Fsa([(0, 0, EPSILON, 1)]), Fsa([(0, 1, 1, -math.inf)], [1]):
        assert OPERATIONS[name](fsa) == Fsa()
        assert pathsum.list_paths(fsa) == []


def test_an_automaton_on_a_gpu(gpu_backend):
    fsa = random_fsa(1, cyclic=True)
    moved = fsa.to("cuda")
    assert pathsum.total_score(moved) == pathsum.total_score(fsa)
    assert pathsum.list_paths(moved, 3) == pathsum.list_paths(fsa, 3)
    for operation in OPERATIONS.values():
        assert (operation(moved).device, operation(moved)) == ("cuda:0", operation(fsa))


@pytest.mark.parametrize("operation", [*OPERATIONS.values(), pathsum.total_score])
def test_memory_limit(operation):
    with pytest.raises(pathsum.LimitError, match="outgrew memory_limit, which is 100000 bytes"):
        operation(chain(20_000, -1, closing=-1), memory_limit=100_000)


def test_results_that_blow_up_are_refused():
    loop = Fsa([(0, 0, 1, -1)], [0])
    for operation in pathsum.shortest_paths, pathsum.list_paths:
        with pytest.raises(pathsum.LimitError, match="the best paths outgrew memory_limit"):
            operation(loop, 10**5, memory_limit=1e7)
        with pytest.raises(pathsum.LimitError, match="1000000000000000 best paths cannot fit"):
            operation(loop, 10**15)
    back_off = [(state, 0, EPSILON, -1) for state in range(1, 5000)]
    bigram = Fsa([*back_off, *((0, word, word, -9) for word in range(1, 5000))], [0])
    with pytest.raises(pathsum.LimitError, match="arcs outgrew memory_limit"):
        pathsum.remove_epsilon(bigram, memory_limit=1e7)


def slow_removal():
    """Each state has the rest of a long run of epsilons in its closure."""
    states = np.arange(300_000).repeat(2)
    ends = np.where(np.arange(len(states)) % 2, states, states + 1)
    labels = np.where(ends == states, 1, EPSILON)
    fsa = arcs_fsa(np.where(ends == states, 0, states), ends, -1, [300_000], labels)
    return lambda: pathsum.remove_epsilon(fsa)


def slow_sum():
    fsa = grid(400, 0.999_99)
    return lambda: pathsum.total_score(fsa)


@pytest.mark.parametrize("prepare", [slow_removal, slow_sum])
def test_ctrl_c_stops_a_long_call(prepare):
    call = prepare()
    interrupt = threading.Timer(0.2, signal.raise_signal, [signal.SIGINT])
    interrupt.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            call()
    finally:
        interrupt.cancel()
