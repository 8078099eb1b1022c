"""What the transducer's CUDA path does, as the emulator sees it."""

import numpy as np
import pytest
from backends import Backend, watched
from numpy.testing import assert_allclose
from transducer_truth import assert_matches, by_recursion, expected, random_batch

import pathsum

GPU = Backend("emulated-cuda")


def watch(emulator, *arguments, **options):
    with watched(emulator, "rnnt_loss") as calls:
        pathsum.rnnt_loss(*arguments, **options)
    return calls[0]


@pytest.mark.parametrize("put", [np.asarray, GPU.put], ids=["host arguments", "GPU arguments"])
def test_the_host_never_waits_unless_asked_to_check(emulator, put):
    logits, targets = random_batch(np.random.default_rng(0), [6] * 4, [3] * 4, 5)
    arguments = GPU.put(logits), put(targets), put([6, 5, 4, 3]), put([3, 2, 0, 3])
    whole, limited = watch(emulator, *arguments), watch(emulator, *arguments, memory_limit=6000)
    assert whole.activity.host_waits == limited.activity.host_waits == 0
    assert 0 < limited.added_bytes <= 6000 < whole.added_bytes
    waits = watch(emulator, *arguments, check=True).activity.host_waits
    assert (waits > 0) == (put is not np.asarray)


def test_work_is_spread_over_threads_with_coalesced_reads(emulator):
    logits, targets = random_batch(np.random.default_rng(1), [4, 4], [31, 31], 128)
    activity = watch(emulator, GPU.put(logits, 1), targets).activity
    launches = {launch.kernel.partition("<")[0]: launch for launch in activity.launches}
    assert {launch.device for launch in activity.launches} == {1}
    assert launches["Sweep"].active_threads == 2 * 2 * 32
    for kernel in ("FillCells", "WriteGradient"):
        assert launches[kernel].active_threads == 2 * 4 * 32 * 32
    for kernel in ("FillCells", "Sweep", "WriteGradient"):
        # The host moves a wide number in two halves, which scores 1/2. A scatter scores 1/8.
        assert launches[kernel].coalescing > 0.45


def test_a_bad_argument_on_the_gpu_spoils_only_its_utterance(gpu_backend):
    logits, targets = random_batch(np.random.default_rng(2), [4] * 6, [2] * 6, 5)
    right = expected(by_recursion, logits[:1], targets[:1], [4])
    targets[1][0], targets[2][1] = 4, 2**40
    arguments = [
        gpu_backend.put(each) for each in (targets, [4, 4, 4, 5, -1, 4], [2, 2, 2, 2, 2, 3])
    ]
    losses, gradient = gpu_backend.rnnt_loss(logits, *arguments)
    assert_matches((losses[:1], gradient[:1]), right)
    assert_allclose(losses[1:], np.nan)
    assert_allclose(gradient[1:], np.nan)
    with pytest.raises(ValueError, match="utterance 3 has input length 5"):
        gpu_backend.rnnt_loss(logits, *arguments, check=True)
