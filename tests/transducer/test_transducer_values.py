"""The loss and its gradient on every back end, against brute force and float64."""

import math

import numpy as np
import pytest
import torch
from backends import BFLOAT16
from numpy.testing import assert_allclose, assert_array_equal
from transducer_truth import (
    FORMS,
    assert_matches,
    by_brute_force,
    by_recursion,
    expected,
    random_batch,
)

import pathsum

NO_PATH = "ignore:rnnt_loss.*no path"


@pytest.mark.filterwarnings(NO_PATH)
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("from_logits", [True, False])
def test_small_batches_match_brute_force(backend, form, from_logits):
    """With empty targets, one frame, no frames, and more labels than frames."""
    lengths, counts = [4, 1, 3, 2, 0, 0, 1, 4], [3, 0, 0, 4, 0, 2, 1, 4]
    logits, targets = random_batch(np.random.default_rng(0), lengths, counts, 5, dtype=np.float64)
    options = {"form": form, "from_logits": from_logits, "delay_penalty": 0.3 * from_logits}
    right = expected(by_brute_force, logits, targets, lengths, **options)
    assert np.isinf(right[0]).sum() == (1 if form == "regular" else 2)
    assert_matches(backend.rnnt_loss(logits, targets, lengths, **options), right, 1e-12)
    assert_matches(backend.rnnt_loss(logits.astype(np.float32), targets, lengths, **options), right)
    losses, nothing = backend.rnnt_loss(logits, targets, lengths, gradient=False, **options)
    assert nothing is None
    assert_allclose(losses, right[0], rtol=1e-12)


@pytest.mark.filterwarnings(NO_PATH)
@pytest.mark.parametrize("form", FORMS)
def test_a_pruned_joiner_matches_brute_force(backend, form):
    """Starts may fall, jump, and lie outside the target."""
    random = np.random.default_rng(1)
    lengths, counts = [4] * 16, random.integers(5, size=16)
    logits, targets = random_batch(random, lengths, counts, 4, rows=3)
    starts = counts[:, None] * np.arange(4) // 4 + random.integers(-2, 2, (16, 4)) // 2
    starts[0] = [0, 10**12, -(10**12), 0]
    right = expected(by_brute_force, logits, targets, lengths, form=form, starts=starts)
    assert 4 < np.isfinite(right[0]).sum() < 16
    for put in np.asarray, backend.put:
        assert_matches(backend.rnnt_loss(logits, targets, form=form, starts=put(starts)), right)


@pytest.mark.parametrize("form", FORMS)
def test_a_band_across_many_vectors_is_the_full_joiner_masked(fast_backend, form):
    logits, targets = random_batch(np.random.default_rng(2), [50], [37], 3)
    starts = np.minimum(np.arange(50) * 36 // 48, 34)
    rows = starts[:, None] + np.arange(4)
    frames = np.arange(50)[:, None]
    masked = np.full_like(logits, -np.inf)
    masked[0, frames, rows] = band = logits[0, frames, rows]
    options = {"form": form, "from_logits": False}
    losses, gradient = fast_backend.rnnt_loss(masked, targets, **options)
    assert np.isfinite(losses[0])
    found = fast_backend.rnnt_loss(band[None], targets, starts=starts[None], **options)
    assert_matches(found, (losses, gradient[:, frames, rows]))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("scale", [1, 30])
def test_float32_is_close_to_float64(backend, form, scale):
    lengths, counts = [40, 21], [17, 8]
    logits, targets = random_batch(np.random.default_rng(3), lengths, counts, 19)
    logits *= scale
    logits[1, ..., -1] += 15 * scale
    right = expected(by_recursion, logits, targets, lengths, form=form)
    assert_matches(backend.rnnt_loss(logits, targets, lengths, form=form), right)


def test_a_target_longer_than_a_block_of_threads(backend):
    logits, targets = random_batch(np.random.default_rng(4), [3], [270], 2)
    assert_matches(backend.rnnt_loss(logits, targets), expected(by_recursion, logits, targets, [3]))


def test_uniform_scores_count_the_paths(cpu_backend):
    frames, labels = 3000, 200
    logits = np.broadcast_to(np.float32(0), (1, frames, labels + 1, 2))
    losses, gradient = cpu_backend.rnnt_loss(logits, [[0] * labels])
    count = math.comb(frames + labels - 1, labels)
    assert_allclose(losses, (frames + labels) * math.log(2) - math.log(count), rtol=1e-7)
    assert_allclose(0.5 - gradient[0, 0, 0, 0], labels / (frames + labels - 1), atol=1e-7)


def test_the_gradient_matches_finite_differences(backend):
    random = np.random.default_rng(5)
    logits, targets = random_batch(random, [9], [5], 6, dtype=np.float64)
    options = {"form": "constrained", "delay_penalty": 0.1, "blank": 5}
    step = 1e-6 * random.standard_normal(logits.shape)
    above, below = (
        backend.rnnt_loss(logits + way * step, targets, **options)[0] for way in (1, -1)
    )
    gradient = backend.rnnt_loss(logits, targets, **options)[1]
    assert_allclose((above - below) / 2, (gradient * step).sum(), rtol=1e-6)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float16, 5e-4), (BFLOAT16, 4e-3)])
def test_half_precision_is_rounded_once(backend, dtype, tolerance):
    logits, targets = random_batch(np.random.default_rng(6), [7, 5], [3, 4], 21, dtype=dtype)
    losses, gradient = backend.rnnt_loss(logits, targets, [7, 5])
    right = expected(by_recursion, logits, targets, [7, 5])
    assert (losses.dtype, gradient.dtype) == (np.float32, dtype)
    assert_allclose(losses, right[0], rtol=1e-6)
    assert_allclose(gradient.astype(np.float64), right[1], rtol=tolerance, atol=1e-6)


def test_clamp_limits_each_element(backend):
    logits, targets = random_batch(np.random.default_rng(7), [6], [3], 20)
    losses, gradient = expected(by_recursion, logits, targets, [6])
    assert gradient.max() > 0.05 > -0.05 > gradient.min()
    assert_matches(
        backend.rnnt_loss(logits, targets, clamp=0.05), (losses, gradient.clip(-0.05, 0.05))
    )


def test_any_strides_and_any_form_of_targets(backend):
    logits, targets = random_batch(np.random.default_rng(8), [6, 4], [3, 2], 18, rows=6)
    right = expected(by_recursion, logits, targets, [6, 4])
    padded = np.array([targets[0], [*targets[1], -1]])
    for put in np.asarray, backend.put:
        lengths, counts = put(np.uint8([6, 4])), put(np.int16([3, 2]))
        for arguments in [
            (put(padded), lengths),
            (put(padded.astype(np.int8)), lengths, counts),
            (put(np.concatenate(targets).astype(np.uint64)), lengths, counts),
            (targets, [6, 4], counts),
        ]:
            assert_matches(backend.rnnt_loss(logits, *arguments), right)
    assert_matches(backend.rnnt_loss(np.asfortranarray(logits), targets, [6, 4]), right)


def test_padding_is_never_read_and_nan_stays_in_its_utterance(backend):
    lengths = [6, 4, 5, 5]
    logits, targets = random_batch(np.random.default_rng(9), lengths, [3, 2, 3, 1], 5)
    losses, gradient = expected(by_recursion, logits, targets, lengths)
    logits[1, 4:] = logits[1, :, 3:] = np.nan
    logits[2, 1, 1, 0], logits[3, 0, 1, 2] = np.nan, np.inf
    losses[2:] = gradient[2, :5] = gradient[3, :5, :2] = np.nan
    assert_matches(backend.rnnt_loss(logits, targets, lengths), (losses, gradient))


def test_masks(backend):
    logits, _ = random_batch(np.random.default_rng(10), [4] * 4, [2] * 4, 4)
    targets = [[0, 1]] * 4
    logits[0, :2, :, 0] = logits[1, ..., 1] = -np.inf
    logits[2, ..., 1], logits[3, ..., :2] = -1e30, -3e38
    losses, gradient = backend.rnnt_loss(logits, targets)
    finite = np.maximum(logits[:1], -1e4)
    assert_matches((losses[:1], gradient[:1]), expected(by_brute_force, finite, targets[:1], [4]))
    assert_allclose(losses[1:], [np.inf, 1e30, np.inf], rtol=1e-6)
    assert not gradient[[1, 3]].any()
    assert np.abs(gradient[2]).max() <= 2


def test_threads_and_the_memory_limit_change_no_bit(fast_backend):
    size = 1 if fast_backend.is_gpu else 6
    lengths = [12 * size, 9, 11, 3, 12]
    logits, targets = random_batch(np.random.default_rng(11), lengths, [5 * size, 2, 0, 4, 5], 30)
    losses, gradient = fast_backend.rnnt_loss(logits, targets, lengths, threads=1)
    for options in {"threads": 3}, {"memory_limit": 14_000 * size**2}:
        again = fast_backend.rnnt_loss(logits, targets, lengths, **options)
        assert_array_equal(again[0], losses)
        assert_array_equal(again[1], gradient)
    with pytest.raises(pathsum.LimitError, match=f"up to {12 * size} frames.*raise memory_limit"):
        fast_backend.rnnt_loss(logits, targets, lengths, memory_limit=4000)


@pytest.mark.parametrize("shape", [(0, 3, 2, 4), (2, 0, 1, 4)])
def test_empty_arrays(backend, shape):
    losses, gradient = backend.rnnt_loss(np.zeros(shape, np.float32), [[]] * shape[0])
    assert_array_equal(losses, np.zeros(shape[0]))
    assert gradient.shape == shape


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ({"form": "modified"}, "utterance 1 has 3 labels and 2 frames, so no path spells"),
        ({"starts": np.zeros((2, 2), int)}, "utterance 1 .* no path fits a pruning range of 2"),
    ],
)
def test_an_utterance_with_no_path_is_warned_of(backend, options, text):
    logits = np.zeros((2, 2, 2 if "starts" in options else 4, 3), np.float32)
    with pytest.warns(pathsum.PathsumWarning, match=text):
        losses, gradient = backend.rnnt_loss(logits, [[0], [0, 1, 0]], **options)
    assert np.isfinite(losses[0])
    assert losses[1] == np.inf
    assert not gradient[1].any()


@pytest.mark.parametrize(
    ("change", "error", "text"),
    [
        ({"targets": [[0, 3], [1]]}, ValueError, "utterance 0 holds 3 at position 1, which is the"),
        ({"targets": [[0], [9]]}, ValueError, "utterance 1 holds 9 at position 0"),
        ({"targets": [[0], [0, 1, 2]]}, ValueError, "utterance 1 has 3 labels, .* but has 3"),
        ({"targets": [[0.0], [1.0]]}, TypeError, "must be integers"),
        ({"targets": [[0]]}, ValueError, "there are 1 targets"),
        ({"lengths": [5, 6]}, ValueError, "utterance 1 has input length 6"),
        ({"logits": np.zeros((2, 5, 4))}, ValueError, r"must be \[batch, time, labels \+ 1"),
        ({"logits": np.zeros((2, 5, 0, 4))}, ValueError, "each frame must have from 1"),
        ({"logits": np.zeros((2, 5, 3, 4), int)}, TypeError, "must be float16"),
        ({"blank": 4}, ValueError, "blank is 4"),
        ({"form": "monotonic"}, ValueError, "form is 'monotonic'"),
        ({"delay_penalty": np.inf}, ValueError, "delay_penalty is inf"),
        ({"clamp": np.nan}, ValueError, "clamp is NaN"),
        ({"starts": np.zeros((2, 4), int)}, ValueError, r"starts has shape \[2, 4\]"),
        ({"starts": np.zeros((2, 5))}, TypeError, "must hold integers"),
    ],
)
def test_bad_arguments(change, error, text):
    with pytest.raises(error, match=text):
        pathsum.rnnt_loss(**{"logits": np.zeros((2, 5, 3, 4)), "targets": [[0, 1], [2]]} | change)


@pytest.mark.slow
def test_more_logits_than_an_int32_counts(real_device):
    batch, frames, classes = 12, 128, 1 << 19
    logits = np.zeros((batch, frames, 3, classes), np.float16)
    assert logits[:-1].size > 2**31
    logits[-1, ..., -1] = 8
    lengths = [2] * (batch - 1) + [frames]
    on_device = torch.from_numpy(logits).to(real_device)
    losses, gradient = pathsum.rnnt_loss(on_device, [[0, 1]] * batch, lengths)
    normaliser = math.log(classes - 1 + math.exp(8))
    last = (frames + 2) * normaliser - 8 * frames - math.log(math.comb(frames + 1, 2))
    assert_allclose(losses[-2:].cpu(), [4 * math.log(classes) - math.log(3), last], rtol=1e-6)
    assert_allclose(gradient[-1, -1, -1, -1].item(), math.exp(8 - normaliser) - 1, rtol=1e-3)
