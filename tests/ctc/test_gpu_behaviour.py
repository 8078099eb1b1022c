"""What the CUDA path does, as the emulator sees it."""

import numpy as np
import pytest
from backends import Backend, watched
from numpy.testing import assert_array_equal
from truth import assert_matches, by_pytorch, random_scores, random_target

import pathsum

GPU = Backend("emulated-cuda")


def problem(batch=3, frames=96, classes=64, labels=63):
    random = np.random.default_rng(0)
    targets = np.array([random_target(random, labels, classes) for _ in range(batch)])
    return random_scores(random, batch, frames, classes), targets


def watch(emulator, *arguments, **options):
    with watched(emulator, "ctc_loss") as calls:
        pathsum.ctc_loss(*arguments, **options)
    return calls[0].activity, calls[0].added_bytes


@pytest.mark.parametrize("put", [np.asarray, GPU.put], ids=["host arguments", "GPU arguments"])
def test_the_host_never_waits_unless_asked_to_check(emulator, put):
    scores, targets = problem()
    arguments = GPU.put(scores), put(targets), put([96, 90, 80]), put([63, 2, 40])
    priors = put(np.zeros(64))
    assert watch(emulator, *arguments, log_priors=priors)[0].host_waits == 0
    assert watch(emulator, *arguments, log_priors=priors, memory_limit=150_000)[0].host_waits == 0
    assert (watch(emulator, *arguments, check=True)[0].host_waits > 0) == (put is not np.asarray)


def test_work_is_spread_over_threads_with_coalesced_reads(emulator):
    scores, targets = problem()
    activity, _ = watch(emulator, GPU.put(scores), GPU.put(targets), from_logits=True)
    launches = {launch.kernel.partition("<")[0]: launch for launch in activity.launches}
    assert launches["Sweep"].active_threads == 3 * 2 * 64
    for kernel in ("Emissions", "Occupancy"):
        assert launches[kernel].active_threads == 3 * 96 * 32
    for kernel in ("Emissions", "Sweep", "Occupancy"):
        assert launches[kernel].busiest_share < 2 / launches[kernel].active_threads
        # The host moves a wide number in two halves, which scores 1/2. A scatter scores 1/8.
        assert launches[kernel].coalescing > 0.45


@pytest.mark.parametrize("limit", [120_000, 300_000, 600_000])
def test_working_memory_stays_under_the_limit(emulator, limit):
    scores, targets = problem()
    assert watch(emulator, GPU.put(scores), targets)[1] > 600_000
    assert 0 < watch(emulator, GPU.put(scores), targets, memory_limit=limit)[1] <= limit


def test_scores_on_a_gpu_that_is_not_current(emulator):
    scores, targets = problem(frames=20, labels=5)
    losses, gradient = pathsum.ctc_loss(
        GPU.put(scores, 1), GPU.put(targets, 0), GPU.put([20] * 3, 1)
    )
    assert losses.__dlpack_device__() == gradient.__dlpack_device__() == (2, 1)
    assert {launch.device for launch in emulator.take_activity().launches} == {1}
    assert emulator.current_device() == 0
    assert_matches((GPU.get(losses), GPU.get(gradient)), by_pytorch(scores, targets))


def test_host_scores_with_gpu_targets(emulator):
    scores, targets = problem(frames=20, labels=5)
    assert_matches(pathsum.ctc_loss(scores, GPU.put(targets)), by_pytorch(scores, targets))


def test_the_order_of_threads_changes_no_bit(emulator):
    scores, targets = problem(classes=5, labels=40)
    results = []
    for seed in range(3):
        emulator.set_seed(seed)
        results.append(GPU.ctc_loss(scores, targets))
    for losses, gradient in results[1:]:
        assert_array_equal(losses, results[0][0])
        assert_array_equal(gradient, results[0][1])


def test_the_callers_stream_and_allocator_are_used(emulator):
    scores, targets = problem(frames=20, labels=5)
    losses = GPU.put(np.zeros(3, np.float32))
    sizes = []

    def allocate(size):
        sizes.append(size)
        return GPU.put(np.zeros(size, np.uint8))

    resources = (1, 10**6, 0x5000, allocate)
    emulator.ctc_loss(
        GPU.put(scores), (targets, None, None), (0, False, None, False), losses, None, resources
    )
    assert {launch.stream for launch in emulator.take_activity().launches} == {0x5000}
    assert len(sizes) == 1
    np.testing.assert_allclose(GPU.get(losses), by_pytorch(scores, targets)[0], rtol=1e-6)
