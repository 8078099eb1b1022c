"""Operations on a GPU give what the CPU gives, whose own tests hold it to brute force."""

import math
import re

import numpy as np
import pytest
import torch
from automata_truth import combined, language
from gpu_automata import (
    UNARY,
    assert_as_on_cpu,
    assert_totals_as_on_cpu,
    fan,
    ladder,
    rough,
    rough_batch,
)
from numpy.testing import assert_allclose
from torch.testing import assert_close

import pathsum
from pathsum import EPSILON, Fsa, LimitError

pytestmark = pytest.mark.usefixtures("gpu_backend")
SEMIRINGS = ["log", "tropical"]


@pytest.mark.parametrize("name", UNARY)
@pytest.mark.parametrize("transducer", [False, True])
def test_random_batches(name, transducer):
    cyclic = transducer and name != "top_sort"
    batch = rough_batch(30, transducer=transducer, cyclic=cyclic, loops=transducer)
    assert assert_as_on_cpu(UNARY[name], batch).num_arcs > 30
    assert_as_on_cpu(UNARY[name], rough(4, states=60, arcs=600, cyclic=cyclic))


@pytest.mark.parametrize(("first", "second"), [(False, False), (True, False), (True, True)])
def test_composing_random_batches(first, second):
    a = rough_batch(12, transducer=first, cyclic=first)
    b = rough_batch(12, 100, transducer=second, cyclic=True)
    assert assert_as_on_cpu(pathsum.compose if first else pathsum.intersect, a, b).num_arcs > 50


def test_one_automaton_meets_each_member_of_a_batch():
    one, batch = rough(5, arcs=40, cyclic=True), rough_batch(6, transducer=False)
    for operands in [(one, batch), (batch, Fsa.batch([one])), (one, one)]:
        assert assert_as_on_cpu(pathsum.compose, *operands).num_arcs > 0


def test_a_composition_with_more_lookups_in_a_level_than_arcs_in_all():
    """Each of 60 pairs walks 41 arcs and matches one, so a level is taken in several windows."""

    def operand(labels, middles):
        rows = [(0, 1 + middle, 0, 0) for middle in range(middles)]
        rows += [(1 + m, 1 + middles, label, m) for m in range(middles) for label in [1, *labels]]
        return Fsa(rows, [1 + middles])

    operands = operand(range(100, 140), 6), operand(range(200, 240), 10)
    assert assert_as_on_cpu(pathsum.intersect, *operands).num_arcs == 121


def test_a_composition_far_larger_than_its_operands():
    a, b = (pathsum.closure(pathsum.linear_fsa([1] * length)) for length in (17, 19))
    assert assert_as_on_cpu(pathsum.intersect, a, b).num_states > 17 * 19


@pytest.mark.parametrize("semiring", SEMIRINGS)
@pytest.mark.parametrize("cyclic", [False, True])
def test_totals_and_gradients(gpu_backend, semiring, cyclic):
    batch = rough_batch(20, cyclic=cyclic)
    shift = 3 if cyclic and semiring == "log" else 0
    scores = batch.scores.astype(np.float64) - shift
    totals, gradient = assert_totals_as_on_cpu(batch, semiring, gpu_backend, scores)
    assert np.isfinite(totals).sum() > 10
    assert gradient.sum() > 20
    if not cyclic:
        truth = [combined(language(member, semiring).values(), semiring) for member in batch]
        assert_allclose(pathsum.total_score(batch.to("cuda"), semiring), truth, atol=1e-12)


def test_the_gradient_conserves_probability_across_huge_scores(gpu_backend):
    rows = [(0, 1, 0, -1), (0, 1, 1, -2), (1, 2, 0, -1e30), (1, 2, 1, -1e30), (0, 2, 0, -3e38)]
    _, gradient = assert_totals_as_on_cpu(Fsa(rows, [2]), "log", gpu_backend)
    assert gradient[-1] == pytest.approx(1)


@pytest.mark.parametrize(
    "empty", [Fsa, lambda: Fsa.batch([]), lambda: Fsa.batch([Fsa()] * 2)], ids=["one", "0", "2"]
)
def test_empty_automata_and_batches(gpu_backend, empty):
    for operation in UNARY.values():
        assert_as_on_cpu(operation, empty())
    for operands in [(empty(), rough(0)), (rough(0), empty()), (empty(), empty())]:
        assert_as_on_cpu(pathsum.compose, *operands)
    for semiring in SEMIRINGS:
        assert_totals_as_on_cpu(empty(), semiring, gpu_backend)


@pytest.mark.parametrize("name", ["arc_sort", "top_sort", "prune", "compose", "total_score"])
def test_a_state_with_tens_of_thousands_of_arcs(gpu_backend, name):
    batch = Fsa.batch([rough(0), fan(20_000), fan(4200, 10)])
    if name == "total_score":
        assert_totals_as_on_cpu(batch, "log", gpu_backend)
    elif name == "compose":
        any_labels = Fsa([(0, 0, label, 0) for label in range(0, 10_000, 2)], [0])
        assert assert_as_on_cpu(pathsum.compose, batch, any_labels).num_arcs > 5000
    else:
        assert_as_on_cpu(UNARY[name], batch)


@pytest.mark.slow
@pytest.mark.parametrize("cyclic", [False, True])
def test_large_random_automata(gpu_backend, cyclic):
    large = rough(1, states=6000, arcs=60_000, labels=40, cyclic=cyclic)
    batch = Fsa.batch([large, ladder(500), *(fan(4200 + extra, 10) for extra in range(9))])
    for name in set(UNARY) - {"top_sort" if cyclic else ""}:
        assert_as_on_cpu(UNARY[name], batch)
    assert_as_on_cpu(pathsum.compose, batch, rough(2, states=3, arcs=100, labels=40, cyclic=True))
    assert_totals_as_on_cpu(batch, "tropical" if cyclic else "log", gpu_backend)


def assert_same_error(operation, *operands):
    with pytest.raises(ValueError, match=": ") as on_cpu:
        operation(*operands)
    with pytest.raises(ValueError, match=re.escape(str(on_cpu.value))):
        operation(*(each.to("cuda") for each in operands))


def ring(*scores):
    return Fsa([(at, (at + 1) % len(scores), 1, score) for at, score in enumerate(scores)], [0])


def test_errors_are_the_cpus():
    gains = Fsa.batch([rough(0), ring(1, -0.5)])
    hidden = Fsa([(0, 1, 1, 0), (1, 1, 1, 1.0), (1, 2, 1, -1e30)], [2])
    for fsa in gains, hidden:
        assert_same_error(UNARY["prune"], fsa)
        assert_same_error(pathsum.shortest_paths, fsa)
        assert_same_error(pathsum.total_score, fsa)
    assert_same_error(pathsum.top_sort, gains)
    assert_same_error(pathsum.compose, ring(3e38), ring(3e38))
    assert_same_error(pathsum.compose, gains, rough_batch(1))
    assert_same_error(lambda fsa: fsa.with_scores([0, math.nan]), ring(0))
    with pytest.raises(ValueError, match="one automaton is on cuda:0 and another on cpu"):
        pathsum.compose(gains.to("cuda"), gains)


def test_scores_that_underflow_or_gain_only_by_rounding():
    assert assert_as_on_cpu(pathsum.compose, ring(-3e38), ring(-3e38)).num_arcs == 1
    assert assert_as_on_cpu(pathsum.shortest_paths, ring(-0.1, -0.2, 0.3)).num_arcs == 1


def test_batches_members_and_new_scores(gpu_backend):
    members = [rough(0, transducer=False), Fsa(), rough_batch(2)]
    members[0] = members[0].with_symbols(["a", "b", "c"])
    batch, moved = Fsa.batch(members), Fsa.batch(member.to("cuda") for member in members)
    assert (moved.device, moved) == ("cuda:0", batch)
    assert [(each.device, each) for each in moved] == [("cuda:0", each) for each in batch]
    for scores in np.arange(2.0 * batch.num_arcs)[::-2], np.arange(batch.num_arcs, dtype=np.int16):
        for given in scores, gpu_backend.put(scores):
            assert moved.with_scores(given) == batch.with_scores(scores)


@pytest.mark.parametrize("semiring", SEMIRINGS)
def test_autograd_follows_the_arc_maps(gpu_backend, semiring):
    """On the emulator the tensors are on the host, since PyTorch cannot reach its memory."""
    a, b = rough_batch(4), rough(2, states=3, transducer=False, cyclic=True)
    b = pathsum.remove_epsilon(b)

    def totals_and_gradient(device, tensors_device):
        scores = torch.tensor(a.scores, device=tensors_device, requires_grad=True)
        joined = Fsa.batch(list(a.to(device).with_scores(scores)))
        composed = pathsum.prune(pathsum.top_sort(pathsum.compose(joined, b.to(device))), 5)
        totals = pathsum.total_score(composed, semiring)
        weights = torch.arange(len(totals), device=tensors_device, dtype=torch.float32)
        return totals, torch.autograd.grad(totals, scores, weights)[0]

    where = "cuda" if gpu_backend.name == "cuda" else "cpu"
    results = totals_and_gradient("cuda", where)
    assert {result.device.type for result in results} == {where}
    assert results[1].any()
    assert_close(results, totals_and_gradient("cpu", "cpu"), check_device=False)


PADDED = np.array([[3, 3, 1, -1, -1], [-1, -1, -1, -1, -1], [2, 1, 2, 2, 5], [4, -1, -1, -5, -1]])
LONG = np.r_[np.arange(1, 71) % 5 + 1, [-1] * 40].astype(np.int16)


@pytest.mark.parametrize(
    "ids",
    [PADDED, PADDED[::-1, :3], PADDED.T.copy().T, LONG, PADDED[:0], PADDED[:, :0], LONG[:0]],
    ids=["padded", "reversed", "transposed", "one", "no rows", "no columns", "no labels"],
)
def test_builders(gpu_backend, ids):
    others = np.where(ids[..., :2] == 3, EPSILON, ids[..., :2])
    builders = [
        lambda labels, **where: pathsum.ctc_graph(labels, blank=7, **where),
        pathsum.linear_fsa,
        lambda labels, **where: pathsum.linear_fsa(labels, others, **where),
    ]
    for build in builders:
        for built in build(gpu_backend.put(ids)), build(ids, device="cuda"):
            assert (built.device, built) == ("cuda:0", build(ids))


@pytest.mark.parametrize("compact", [False, True])
@pytest.mark.parametrize(("classes", "blank"), [(1, 0), (2, 1), (20, 7), (20, -1)])
def test_topologies(compact, classes, blank):
    built = pathsum.ctc_topology(classes, blank=blank, compact=compact, device="cuda")
    assert built.device == "cuda:0"
    assert built == pathsum.ctc_topology(classes, blank=blank, compact=compact)


def test_the_builders_errors_are_the_cpus(gpu_backend):
    with pytest.raises(ValueError, match="automaton 1: targets holds 0 at position 1, which is"):
        pathsum.ctc_graph(gpu_backend.put([[1, 2], [1, 0]]))
    with pytest.raises(ValueError, match="labels holds 4294967297 at position 0"):
        pathsum.linear_fsa(gpu_backend.put([2**32 + 1]))
    with pytest.raises(ValueError, match="outputs holds -1 at position 0"):
        pathsum.linear_fsa([1, 2], [-1, 2], device="cuda")
    with pytest.raises(ValueError, match="ctc_topology: device is 'tpu'"):
        pathsum.ctc_topology(3, device="tpu")
    with pytest.raises(LimitError, match="use the compact topology"):
        pathsum.ctc_topology(10**5, device="cuda")
