"""One table of cases through every front. The PyTorch front's own tests hold it to the truth."""

import math
import warnings

import numpy as np
import pytest
from backends import BFLOAT16
from front_adapters import TRACED, front_named
from scipy.special import log_softmax, softmax

import pathsum
from pathsum import EPSILON, Fsa, Lexicon, NgramLm, Tokens
from pathsum._backends import forced_cpu_backend

pytestmark = pytest.mark.filterwarnings("ignore:ctc_loss. a far slower version")


@pytest.fixture(params=["torch", *TRACED, "tensorflow-xla"])
def front(request):
    return front_named(request.param)


@pytest.fixture(params=TRACED)
def traced(request):
    return front_named(request.param)


def normal(*shape, seed=0):
    return 2 * np.random.default_rng(seed).standard_normal(shape, np.float32)


def case(logits, targets, lengths=None, loss=None, **options):
    """Padding holds what would be an error, or NaN, if it were read."""
    logits = np.array(logits, logits.dtype if hasattr(logits, "dtype") else np.float32)
    lengths = np.array([logits.shape[1]] * len(logits) if lengths is None else lengths, np.int32)
    counts = np.array(list(map(len, targets)), np.int32)
    padded = np.full((len(targets), max(counts, default=0) + 1), 10**6)
    for at, target in enumerate(targets):
        padded[at, : len(target)], logits[at, lengths[at] :] = target, math.nan
    return (logits, padded, lengths, counts), options, loss


def labels(count, classes):
    return 1 + np.arange(count) % (classes - 1)


def blank_heavy():
    logits = normal(1, 1500, 32)
    logits[..., 0] += 15
    return logits


def masked():
    logits = normal(1, 2, 3)
    logits[0, :, 1] = -1e30
    return logits


def with_nan():
    logits = normal(2, 6, 4)
    logits[0, 2, 3] = math.nan
    return logits


CASES = {
    "uniform": case(np.zeros((1, 3, 3), np.float32), [[1]], loss=[1.504077]),
    "priors": case(normal(2, 9, 5), [[1, 2], [3]], [9, 4], priors=normal(5, seed=1) - 4),
    "too short": case(normal(2, 14, 95), [labels(16, 95), labels(4, 95)]),
    "repeats": case(np.zeros((2, 5, 3), np.float32), [[1] * 3] * 2, [4, 5], [math.inf, 5.493061]),
    "-inf": case([[[0, 0, -math.inf]] * 2], [[1]], loss=[0.287682]),
    "NaN": case(with_nan(), [[1], [2]]),
    "a huge mask": case(masked(), [[1, 2]]),
    "near certainty": case(50 * np.eye(3, dtype=np.float32)[None, [0, 1, 0]], [[1]], loss=[0]),
    "float16": case(np.zeros((1, 50_000, 5), np.float16), [[]], loss=[80471.9]),
    "bfloat16": case(np.zeros((1, 50_000, 5), BFLOAT16), [[]], loss=[80471.9]),
    "float64": case(normal(2, 7, 4).astype(float), [[1, 1], [3]]),
    "no utterances": case(np.zeros((0, 4, 3), np.float32), []),
    "empty targets": case(normal(2, 4, 3), [[], []], [4, 0]),
    "long": case(np.zeros((1, 20_000, 5), np.float32), [[1, 2, 3, 4, 1]], loss=[32104.8275]),
    "many labels": case(normal(3, 1100, 6), [labels(n, 6) for n in (255, 256, 1025)]),
    "blank-heavy": case(blank_heavy(), [labels(300, 32)]),
    "lengths in any order": case(normal(3, 8, 4), [[2], [1, 2, 3], [3, 3]], [2, 8, 5]),
    "the blank last": case(normal(2, 6, 4), [[0, 2], [1]], blank=-1),
    "the blank in the middle": case(normal(1, 6, 4), [[0, 3, 1]], blank=2),
}


@pytest.mark.parametrize("name", CASES)
def test_ctc(front, name):
    (logits, *ids), options, known = CASES[name]
    weights, priors = np.arange(1.0, len(logits) + 1), options.get("priors")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        losses, gradient, *of_priors = front.ctc_loss(logits, *ids, **options, weights=weights)
        texts = [str(each.message) for each in caught if "frames" in str(each.message)]
        with forced_cpu_backend("reference"):
            right, slope = pathsum.ctc_loss(
                logits.astype(float),
                *ids,
                blank=options.get("blank", 0),
                from_logits=True,
                log_priors=priors,
            )
    slope = slope * weights[:, None, None]
    assert losses.dtype == (float if logits.dtype == float else np.float32)
    assert gradient.dtype == logits.dtype
    np.testing.assert_allclose(losses, right if known is None else known, rtol=2e-6, atol=1e-6)
    assert not (losses < 0).any() or priors is not None
    is_number, tolerance = ~np.isnan(right), {2: 4e-3, 4: 2e-5, 8: 1e-12}[logits.itemsize]
    np.testing.assert_allclose(gradient.astype(float)[is_number], slope[is_number], atol=tolerance)
    assert len(texts) == (front.warns and np.isinf(right).any())
    if priors is not None:
        occupancy = softmax(logits, -1) * weights[:, None, None] - slope
        np.testing.assert_allclose(of_priors[0], np.nansum(occupancy, (0, 1)), atol=1e-4)


@pytest.mark.parametrize("label", [0, -3, 4])
def test_a_bad_label(front, label):
    arguments = case(normal(2, 5, 4), [[1], [2, label]])[0]
    if front.raises:
        with pytest.raises(Exception, match=f"utterance 1 holds .*{label}.* at position 1"):
            front.ctc_loss(*arguments)
    else:
        assert np.isnan(front.ctc_loss(*arguments)[0]).tolist() == [False, True]


def loops():
    arcs = [(*pair, (pair[0] + 2 * pair[1]) % 4, -0.3 * sum(pair)) for pair in np.ndindex(3, 3)]
    return Fsa([*arcs, (0, 2, EPSILON, -1)], [2])


@pytest.mark.parametrize("kind", ["shared", "tropical", "arc scores", "each its own", "unbatched"])
def test_graph_score(traced, kind):
    graphs, arrays, lengths = loops(), [normal(3, 5, 4)], np.array([5, 2, 4])
    weights = np.array([1, 0, -2.5])
    if kind == "each its own":
        graphs = [loops(), pathsum.ctc_graph([1, 1]), pathsum.ctc_graph([2])]
    if kind == "arc scores":
        arrays.append(normal(graphs.num_arcs))
    if kind == "unbatched":
        arrays, lengths, weights = [arrays[0][0]], 4, None

    def results(front):
        def totals(scores, arc_scores=None):
            semiring = "tropical" if kind == "tropical" else "log"
            return front.library.graph_score(
                scores, graphs, lengths, arc_scores=arc_scores, semiring=semiring
            )

        return front.differentiate(totals, weights, *arrays)

    for ours, right in zip(results(traced), results(front_named("torch")), strict=True):
        np.testing.assert_allclose(ours, right, atol=1e-5, strict=True)


@pytest.mark.filterwarnings("ignore:MMILoss.*frames")
@pytest.mark.parametrize("kind", ["none", "sum", "mean", "words"])
def test_mmi(traced, kind):
    tokens, lm = Tokens(["<blk>", *"abc"]), NgramLm.estimate(["a b", "b c a", "c c"], 2)
    options, targets = {"reduction": kind, "zero_infinity": kind != "none"}, [[1, 2], [3, 3], []]
    if kind == "words":
        options = {"lexicon": Lexicon({"ab": "a b", "c": "c"}, tokens), "den_scale": 0.5}
        targets = ["ab c", "c", ""]

    def results(front):
        loss = front.library.MMILoss(tokens, lm, **options)
        return front.differentiate(lambda x: loss(x, targets, [6, 2, 3]), None, normal(3, 6, 4))

    for ours, right in zip(results(traced), results(front_named("torch")), strict=True):
        np.testing.assert_allclose(ours, right, atol=1e-5, strict=True)


@pytest.mark.parametrize("dtype", [np.float32, float])
def test_align(traced, dtype):
    scores, targets, lengths = (
        log_softmax(normal(2, 7, 4), -1).astype(dtype),
        [[1, 1, 2], [3]],
        [7, 4],
    )
    options = {"log_priors": normal(4, seed=1).astype(dtype)}
    path, durations, score = traced.run(
        lambda x: traced.library.align(x, targets, lengths, **options), scores
    )
    first, second = pathsum.align(scores, targets, lengths, **options)
    assert path.tolist() == [first.path.tolist(), [*second.path, -1, -1, -1]]
    assert durations.tolist() == [first.durations.tolist(), [4, 0, 0]]
    assert (score.dtype, score.tolist()) == (dtype, pytest.approx([first.score, second.score]))


@pytest.mark.parametrize("name", ["jax-eager", "tensorflow-eager", *TRACED[-2:]])
def test_their_arrays_go_to_the_rest_of_pathsum(name):
    front, scores = front_named(name), log_softmax(normal(2, 6, 3), -1)
    decoder, targets = pathsum.Decoder(Tokens(["<blk>", "a", "b"])), [[1], [2, 2]]
    if "jax" in name:
        given = front.jax.device_put(scores, front.device)
    else:
        with front.tf.device("GPU" if "gpu" in name else "CPU"):
            given = front.tf.identity(scores)
    assert decoder.decode(given, nbest=2) == decoder.decode(scores, nbest=2)
    assert decoder.decode(given[:0]) == []
    assert pathsum.align(given, targets) == pathsum.align(scores, targets)
    losses = pathsum.ctc_loss(given, targets)[0]
    assert type(losses) is type(given)
    np.testing.assert_allclose(losses, pathsum.ctc_loss(scores, targets)[0], rtol=1e-6)
