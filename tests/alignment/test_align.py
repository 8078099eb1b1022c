"""`pathsum.align`, on every back end."""

import signal
import threading

import numpy as np
import pytest
from alignment_truth import best_by_enumeration, best_by_viterbi, collapsed, favouring, score_of
from backends import BFLOAT16, Backend, activated, watched
from numpy.testing import assert_allclose
from truth import log_softmax, random_scores, random_target, uniform

import pathsum

unnormalised = pytest.mark.filterwarnings("ignore:.*the scores look like")


def assert_is_best(alignment, scores, target, best, blank=0):
    assert collapsed(alignment.path, blank) == list(target)
    assert_allclose([alignment.score, score_of(scores, alignment.path)], best, rtol=1e-12)


def test_it_finds_the_best_of_all_paths(backend):
    random = np.random.default_rng(0)
    for _ in range(40):
        blank = random.integers(3)
        target = random_target(random, random.integers(4), 3, blank)
        scores = random_scores(random, random.integers(6, 8) if len(target) > 2 else 4, 3)
        best = best_by_enumeration(scores, target, blank)
        assert_is_best(backend.align(scores, target, blank=blank - 3), scores, target, best, blank)


@pytest.mark.parametrize("classes", [2, 7, 300])
def test_a_batch_matches_viterbi_at_lengths_round_each_checkpoint(backend, classes):
    random = np.random.default_rng(classes)
    lengths = [64, 0, 1, 2, 63, 65, 80, 81, 99, 100, 150]
    targets = [random_target(random, random.integers(each // 2 + 1), classes) for each in lengths]
    scores = random_scores(random, len(lengths), 150, classes)
    for row, length in zip(scores, lengths, strict=True):
        row[length:] = np.nan
    found = backend.align(scores, targets, lengths)
    for alignment, row, target, length in zip(found, scores, targets, lengths, strict=True):
        assert_is_best(alignment, row, target, best_by_viterbi(row[:length], target))


@unnormalised
@pytest.mark.parametrize(("frames", "labels"), [(300, 70), (200, 150), (4200, 30)])
def test_ties_fall_as_in_the_reference_whatever_the_memory(fast_backend, frames, labels):
    random = np.random.default_rng(frames)
    scores = -random.integers(3, size=(frames, 6)).astype(np.float32)
    target = random_target(random, labels, 6)
    with activated("reference"):
        right = pathsum.align(scores, target)
    for limit in None, 36 * frames + 250 * labels + 9000:
        assert fast_backend.align(scores, target, memory_limit=limit) == right


@pytest.mark.parametrize(("frames", "labels"), [(4095, 1600), (4096, 3000), (9000, 5500)])
def test_long_utterances_are_exact_at_any_thread_count(cpu_backend, frames, labels):
    random = np.random.default_rng(frames)
    scores, target = random_scores(random, frames, 32), random_target(random, labels, 32)
    alignment = pathsum.align(scores, target, threads=1)
    assert_is_best(alignment, scores, target, best_by_viterbi(scores, target))
    assert pathsum.align(scores, target, threads=3) == alignment
    assert pathsum.align(scores, target, threads=3, memory_limit=1.4e6) == alignment


def test_a_gpu_block_takes_more_nodes_than_it_has_threads(gpu_backend):
    random = np.random.default_rng(0)
    scores, target = random_scores(random, 640, 32), random_target(random, 600, 32)
    assert gpu_backend.align(scores, target) == pathsum.align(scores, target)


@pytest.mark.slow
def test_more_cells_than_an_int32_counts():
    random = np.random.default_rng(0)
    scores, target = random_scores(random, 70_000, 32), random_target(random, 15_500, 32)
    alignment = pathsum.align(scores, target, memory_limit=30e6)
    assert_is_best(alignment, scores, target, best_by_viterbi(scores, target))


def test_ties_go_by_the_stated_rule(backend):
    assert backend.align(uniform(6, 3), [1, 2]).path.tolist() == [1, 2, 2, 2, 2, 2]
    assert backend.align(uniform(5, 3), [1, 1]).path.tolist() == [1, 0, 1, 1, 1]
    # Both ways into the last frame beat staying, which a rule of strict comparisons gets wrong.
    scores = np.log([[0.1, 0.8, 0.1], [0.45, 0.45, 0.1], [0.1, 0.1, 0.8]])
    assert backend.align(scores, [1, 2]).path.tolist() == [1, 0, 2]


def test_spans_confidences_and_durations(backend):
    path = [0, 0, 1, 1, 0, 0, 0, 1, 2, 0, 0, 3, 0]
    scores = favouring(path, 4, 0.7)
    scores[3] = favouring([1], 4, 0.5)
    alignment = backend.align(scores, [1, 1, 2, 3])
    assert alignment.path.tolist() == path
    assert [span[:3] for span in alignment.tokens] == [(1, 2, 4), (1, 7, 8), (2, 8, 9), (3, 11, 12)]
    confidences = [span.confidence for span in alignment.tokens]
    assert_allclose(confidences, [0.35**0.5, 0.7, 0.7, 0.7], rtol=1e-6)
    assert alignment.durations.tolist() == [6, 2, 2, 3]
    assert alignment.words == alignment.lines == ()


def test_nothing_to_align(backend):
    assert backend.align(np.zeros((0, 5, 3), np.float32), []) == []
    silence, nothing = backend.align(np.stack([uniform(4, 3)] * 2), [[], []], [4, 0])
    assert (silence.path.tolist(), silence.tokens, silence.durations.size) == ([0] * 4, (), 0)
    assert_allclose(silence.score, -4 * np.log(3), rtol=1e-6)
    assert (nothing.path.size, nothing.score) == (0, 0)


@pytest.mark.parametrize("classes", [5, 90])
@pytest.mark.parametrize("dtype", [np.float16, BFLOAT16, np.float32, np.float64])
def test_logits_priors_types_and_strides(backend, dtype, classes):
    random = np.random.default_rng(1)
    logits = (3 * random.standard_normal((2, 70, classes)) + 20).astype(dtype)
    targets = [random_target(random, 20, classes), random_target(random, 3, classes)]
    priors = random.standard_normal(classes)
    normalised = log_softmax(logits.astype(np.float64))
    for given in logits, np.ascontiguousarray(logits.transpose(2, 1, 0)).transpose(2, 1, 0):
        found = backend.align(given, targets, from_logits=True, log_priors=backend.put(priors))
        for alignment, scores, target in zip(found, normalised, targets, strict=True):
            best = best_by_viterbi(scores - priors, target)
            assert_allclose(
                [alignment.score, score_of(scores - priors, alignment.path)], best, 1e-6
            )
            token, start, end, confidence = alignment.tokens[0]
            assert_allclose(confidence, np.exp(scores[start:end, token].mean()), rtol=1e-5)


def test_ids_and_lengths_may_be_on_the_device(backend):
    scores = random_scores(np.random.default_rng(0), 2, 9, 4)
    ids, counts = backend.put(np.int16([1, 2, 3, 3, 1])), backend.put(np.uint8([2, 3]))
    found = backend.align(scores, ids, backend.put([9, 7]), counts)
    assert found == pathsum.align(scores, [[1, 2], [3, 3, 1]], [9, 7])


@unnormalised
def test_masked_scores_are_ordinary(backend):
    scores = np.full((3, 4), -np.inf, np.float32)
    scores[range(3), [1, 0, 2]] = [-1, -1e30, -2]
    scores[:, 3] = np.nan  # no target has it
    alignment = backend.align(scores, [1, 2])
    assert (alignment.path.tolist(), np.float32(alignment.score)) == ([1, 0, 2], np.float32(-1e30))


def test_a_transcript_that_is_too_long_is_an_error_with_both_counts(backend):
    with pytest.raises(ValueError, match="align: utterance 1 needs at least 5 frames and has 4"):
        backend.align(np.stack([uniform(4, 3)] * 2), [[1], [1, 1, 1]])


@pytest.mark.parametrize("from_logits", [False, True])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_an_undefined_score_is_named(backend, bad, from_logits):
    scores = np.stack([uniform(80, 40)] * 2)
    column = 39 if from_logits else 2
    scores[1, 0, column] = bad  # no path is at that token so soon
    with pytest.raises(
        ValueError, match=f"utterance 1, frame 0, class {column} has the score {bad}"
    ):
        backend.align(scores, [[1], [1, 2]], from_logits=from_logits)


def test_no_path_with_a_finite_score_is_an_error(backend):
    scores = uniform(90, 3)
    scores[:, 2] = -np.inf
    with pytest.raises(ValueError, match="utterance 0 has no path with a finite score"):
        backend.align(scores, [1, 2])
    scores[7] = -np.inf
    for from_logits in False, True:
        with pytest.raises(ValueError, match="at frame 7, the blank and all"):
            backend.align(scores, [1], from_logits=from_logits)


@pytest.mark.parametrize(
    ("targets", "options", "error", "text"),
    [
        ([1, 0], {}, ValueError, "holds 0 at position 1, which is the blank"),
        ([3], {}, ValueError, "holds 3 at position 0"),
        ("ab", {}, TypeError, "Aligner takes text"),
        ([1], {"lengths": 9}, ValueError, "input length 9"),
        ([1], {"log_priors": [0.0, -np.inf, 0]}, ValueError, r"log_priors\[1\] is -inf"),
        ([1], {"log_priors": [0.0]}, ValueError, "log_priors has 1 values"),
        ([1], {"memory_limit": 100}, pathsum.LimitError, "memory_limit"),
    ],
)
def test_bad_arguments(fast_backend, targets, options, error, text):
    with pytest.raises(error, match=text):
        fast_backend.align(uniform(4, 3), targets, **options)


def test_scores_that_are_not_log_probabilities_draw_a_warning(backend):
    for scores, text in (np.exp(uniform(4, 3)), "probabilities"), (uniform(4, 3) + 5, "logits"):
        with pytest.warns(pathsum.PathsumWarning, match=f"look like {text}"):
            backend.align(scores, [1])


def test_a_gpu_keeps_the_scores_and_splits_a_batch_that_does_not_fit(emulator):
    random = np.random.default_rng(0)
    scores = random_scores(random, 6, 90, 500)
    targets = [random_target(random, 20, 500) for _ in scores]
    on_gpu = Backend("emulated-cuda").put(scores, device=1)
    with watched(emulator, "align") as calls:
        whole = pathsum.align(on_gpu, targets, from_logits=True)
        assert pathsum.align(on_gpu, targets, from_logits=True, memory_limit=30_000) == whole
    assert [(each.kernel, each.device) for each in calls[0].activity.launches] == [
        ("Summarise<float>", 1),
        ("Solve", 1),
    ]
    assert calls[0].activity.host_waits <= 4
    assert calls[1].added_bytes <= 30_000 < calls[0].added_bytes < scores.nbytes / 10
    assert emulator.current_device() == 0


def test_ctrl_c_stops_it():
    scores = np.broadcast_to(uniform(1, 3), (2_000_000, 3))
    threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        pathsum.align(scores, np.tile([1, 2], 400_000), threads=2)
