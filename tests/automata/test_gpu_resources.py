"""The launches, waits and memory of the operations on a GPU, as the emulator sees them."""

import itertools
import re
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from backends import Backend
from gpu_automata import (
    UNARY,
    assert_as_on_cpu,
    assert_totals_as_on_cpu,
    fan,
    ladder,
    rough,
    rough_batch,
    totals_and_gradient,
)
from numpy.testing import assert_array_equal

import pathsum
from pathsum import Fsa, LimitError

GPU = Backend("emulated-cuda")


def calls_on(fsa, width=3):
    """Named as in the manual's table. Whatever they read is already on the GPU."""
    moved, gradient = fsa.to("cuda"), GPU.put(np.zeros(fsa.num_arcs))
    ids = GPU.put(np.ones((2, width), int))

    def total(semiring, into):
        resources = pathsum._paths.resources_on(0)
        return pathsum._paths._core.total_score(moved._fsa, semiring, None, into, resources)

    return {
        **{name: partial(UNARY[name], moved) for name in UNARY if " " not in name},
        "compose": partial(pathsum.compose, moved, moved),
        "total_score": partial(total, "log", None),
        "log gradient": partial(total, "log", gradient),
        "tropical gradient": partial(total, "tropical", gradient),
        "linear_fsa": partial(pathsum.linear_fsa, ids),
        "ctc_graph": partial(pathsum.ctc_graph, ids),
        "ctc_topology": partial(pathsum.ctc_topology, width, device="cuda"),
    }


def activity_of(emulator, call):
    """Without the wait in freeing the result."""
    emulator.take_activity()
    result = call()
    activity = emulator.take_activity()
    del result
    return activity


def bytes_in_use(emulator):
    emulator.take_activity()
    return emulator.take_activity().peak_bytes


@pytest.mark.parametrize(("depth", "members"), [(2, 1), (100, 1), (2, 30)])
def test_launches_and_waits_are_the_manuals_at_any_depth_and_batch_size(emulator, depth, members):
    manual = (Path(__file__).parents[2] / "docs/gpu-automata.md").read_text()
    rows = re.findall(r"^\| `?([\w ]+)`?[^|]*\| (\d+) \| (\d+) \|$", manual, re.MULTILINE)
    found = {}
    for name, call in calls_on(Fsa.batch([ladder(depth)] * members), depth).items():
        activity = activity_of(emulator, call)
        found[name] = len(activity.launches), activity.host_waits
    assert found == {name: (int(launches), int(waits)) for name, launches, waits in rows}


def test_cycles_in_the_tropical_semiring_stay_on_the_gpu(emulator):
    """The host's part would end in copies, and not in the kernel that writes the result."""
    acyclic, cyclic = (rough_batch(20, cyclic=each).to("cuda") for each in (False, True))
    plain, relaxed = (
        activity_of(emulator, partial(pathsum.shortest_paths, each)) for each in (acyclic, cyclic)
    )
    assert relaxed.launches[-1].kernel == plain.launches[-1].kernel
    assert len(relaxed.launches) == len(plain.launches) + 3
    assert relaxed.host_waits == plain.host_waits + 6


def test_work_is_spread_over_the_gpu(emulator):
    wide, many = fan(20_000).to("cuda"), Fsa.batch([ladder(2)] * 50).to("cuda")
    launches = activity_of(emulator, partial(pathsum.connect, wide)).launches
    first = next(each for each in launches if "StepTogether" in each.kernel)
    assert first.active_threads == first.blocks * first.threads_per_block > 1024
    assert first.busiest_share < 3 / first.active_threads
    launches = activity_of(emulator, partial(pathsum.connect, many)).launches
    assert [each.blocks for each in launches if "Step" in each.kernel] == [50, 50]


def test_many_wide_steps_do_not_each_get_launches(emulator):
    """The first lot takes 8 of the 26 steps, after which they no longer count as wide."""
    moved = ladder(26, 4097).to("cuda")
    launches = activity_of(emulator, partial(pathsum.connect, moved)).launches
    assert sum("StepTogether" in each.kernel for each in launches) == 2 * (8 + 16)


def test_the_order_of_threads_changes_no_bit(emulator):
    fsa, results = rough(0, states=30, arcs=500), []
    for seed in range(3):
        emulator.set_seed(seed)
        results.append(np.concatenate(totals_and_gradient(fsa, "log", GPU)))
        assert_as_on_cpu(pathsum.compose, rough(1, cyclic=True), rough(2, cyclic=True))
    assert_array_equal(results, results[:1] * 3)


def test_the_callers_device_stream_and_allocator_are_used(emulator):
    moved, lent = rough(0, cyclic=True).to("cuda:1"), []

    def allocate(size):
        lent.append(emulator.empty((size,), "uint8", 1))
        return lent[-1]

    before = bytes_in_use(emulator)
    made = emulator.compose(moved._fsa, moved._fsa, True, (1, 10**8, 0x5000, allocate))
    activity = emulator.take_activity()
    assert {(each.device, each.stream) for each in activity.launches} == {(1, 0x5000)}
    assert (made[0].gpu, emulator.current_device()) == (1, 0)
    assert [arcs.__dlpack_device__() for arcs, _ in made[1]] == [(2, 1)] * 2
    # Nothing was freed, so the peak is the result and what was lent, unless more was allocated.
    assert len(lent) > 10
    assert activity.peak_bytes == bytes_in_use(emulator)
    lent.clear()
    del made
    assert bytes_in_use(emulator) == before


@pytest.mark.parametrize("name", ["arc_sort", "top_sort", "prune", "shortest_paths", "compose"])
def test_a_batch_that_does_not_fit_is_split(emulator, name):
    # Nearly all of it is useless, so that the result is small beside the work.
    batch = Fsa.batch([rough(seed, states=300, arcs=300) for seed in range(4)] + [rough(1)] * 2)
    operation = UNARY.get(name, pathsum.compose)
    operands = [batch, rough(3, cyclic=True)][: 1 + (name == "compose")]
    moved = [each.to("cuda") for each in operands]
    before = bytes_in_use(emulator)
    whole = activity_of(emulator, partial(operation, *moved, arc_maps=True))
    limit = int(0.8 * (whole.peak_bytes - before))
    if name == "arc_sort":  # its result is as large as its operand, and a split one is made twice
        with pytest.raises(LimitError, match=r"arc_sort: the .* outgrew memory_limit"):
            operation(*moved, arc_maps=True, memory_limit=limit)
        assert emulator.take_activity().peak_bytes - before <= limit
        return
    split = activity_of(emulator, partial(operation, *moved, arc_maps=True, memory_limit=limit))
    assert split.peak_bytes - before <= limit
    assert len(split.launches) > len(whole.launches)
    assert assert_as_on_cpu(operation, *operands, memory_limit=limit).num_arcs > 0


def test_totals_are_split_too(gpu_backend):
    batch = Fsa.batch([rough(seed, states=40, arcs=400) for seed in range(5)])
    scores = batch.scores.astype(np.float64) + 1
    assert_totals_as_on_cpu(batch, "log", gpu_backend, scores, memory_limit=30_000)


@pytest.mark.parametrize("limit", [1, 2000, 20_000])
def test_tiny_budgets_are_refused(gpu_backend, limit):
    moved = Fsa.batch([rough(0), rough(1, states=300, arcs=2000)]).to("cuda")
    for operation in *UNARY.values(), partial(pathsum.compose, moved), pathsum.total_score:
        with pytest.raises(LimitError, match=f"outgrew memory_limit, which is {limit} bytes"):
            operation(moved, memory_limit=limit)


def test_a_composition_uses_what_room_there_is(gpu_backend):
    a, b = (pathsum.closure(pathsum.linear_fsa([1] * length)) for length in (17, 19))
    assert_as_on_cpu(pathsum.intersect, a, b, memory_limit=80_000)
    with pytest.raises(LimitError, match="the pairs of states outgrew memory_limit"):
        pathsum.intersect(a.to("cuda"), b.to("cuda"), memory_limit=40_000)


def test_each_allocation_may_fail(emulator):
    calls = calls_on(ladder(2))
    calls["compose"] = partial(calls["compose"], arc_maps=True)
    before = bytes_in_use(emulator)
    for name, call in calls.items():
        for allocations in itertools.count():
            emulator.fail_allocation(allocations)
            try:
                call()
                break
            except LimitError as error:
                message = str(error)
            finally:
                emulator.fail_allocation(-1)
            assert "could not allocate" in message
            assert bytes_in_use(emulator) == before, (name, allocations)
        assert allocations > 0


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_a_step_on_a_real_gpu_follows_its_stream_and_copies_no_arcs(monkeypatch):
    a = Fsa.batch([ladder(50)] * 3)
    expected = pathsum.total_score(pathsum.compose(a, pathsum.ctc_topology(3)))
    moved = a.to("cuda")
    for name in "arrays", "to":
        monkeypatch.setattr(pathsum._core.Fsa, name, None)
    monkeypatch.setattr(pathsum._core, "copy_to", None)
    with torch.cuda.stream(torch.cuda.Stream()):
        given = torch.zeros(a.num_arcs, device="cuda")
        values = torch.from_dlpack(moved._scores_in_place()).clone()
        torch.cuda._sleep(10**8)
        scores = given.add_(values).requires_grad_()
        topology = pathsum.ctc_topology(3, device="cuda")
        totals = pathsum.total_score(pathsum.compose(moved.with_scores(scores), topology))
        totals.sum().backward()
        assert totals.tolist() == pytest.approx(expected)
        assert float(scores.grad.sum()) == pytest.approx(3 * 51)
