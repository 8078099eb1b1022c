"""What the graph sums' CUDA path does, as the emulator sees it, and as a real GPU does."""

import math

import numpy as np
import pytest
import torch
from backends import Backend, watched
from graph_truth import connected_graph, frame_scores
from numpy.testing import assert_array_equal

import pathsum
import pathsum.torch
from pathsum._mmi import MmiModel

GPU = Backend("emulated-cuda")
TARGETS = [[1, 2], [2], [1, 1]]


def language():
    return pathsum.Tokens(["<blk>", "a", "b"]), pathsum.NgramLm.estimate(["a b", "b a a"], 2)


@pytest.mark.parametrize("put", [np.asarray, GPU.put], ids=["host arguments", "GPU arguments"])
def test_the_host_waits_only_to_prepare_a_shared_graph(emulator, put):
    fsa, scores = connected_graph(0, 6, 3, epsilons=4), GPU.put(frame_scores("flat", (3, 5, 3)))
    options = {"lengths": put([5, 2, 4]), "arc_scores": put(fsa.scores), "arc_gradient": True}

    def waits(graphs, **others):
        with watched(emulator, "graph_score") as calls:
            pathsum.graph_score(scores, graphs, **others)
        return calls[0].activity.host_waits

    assert waits(fsa, **options) > 0
    assert waits(fsa, **options) == 0
    assert waits(pathsum.ctc_graph(TARGETS), lengths=options["lengths"]) == 0
    assert (waits(fsa, **options, check=True) > 0) == (put is not np.asarray)


@pytest.mark.parametrize("words", [False, True])
@pytest.mark.parametrize("batch", [1, 3])
def test_lf_mmi_never_waits_after_its_first_call(emulator, words, batch):
    tokens, lm = language()
    lexicon = pathsum.Lexicon({"x": [["a"], ["b"]], "y": "b"}, tokens) if words else None
    core = MmiModel(tokens, lm, lexicon, 1, True, None).core
    scores, parameters = GPU.put(frame_scores("flat", (batch, 6, 3))), GPU.put(core.lm_scores())
    outputs = [
        GPU.put(np.zeros(shape, np.float32)) for shape in (batch, scores.shape, parameters.shape)
    ]
    transcripts = np.ones((batch, 2), int), None, GPU.put([6] * batch)
    for _ in range(2):
        with watched(emulator, "mmi_loss") as calls:
            emulator.mmi_loss(
                scores,
                core,
                transcripts,
                (parameters, None, False),
                tuple(outputs),
                (1, 10**8, 0x5000, None),
            )
    assert calls[0].activity.host_waits == 0
    assert {launch.stream for launch in calls[0].activity.launches} == {0x5000}
    assert (GPU.get(outputs[0]) > 0).all()


def test_bad_arguments_on_the_gpu_give_nan(gpu_backend):
    fsa, scores = connected_graph(0, 6, 3), frame_scores("flat", (3, 5, 3))
    totals, _ = gpu_backend.graph_score(scores, fsa, gpu_backend.put([-1, 5, 2**40]))
    assert np.isnan(totals).tolist() == [True, False, True]
    loop = pathsum.Fsa([(0, 0, pathsum.EPSILON, -1), (0, 0, 1, 0)], [0])
    for arc_scores, text in [([-1, math.nan, 0], "is nan"), ([0.0, 0, 0], "diverges")]:
        given = gpu_backend.put(arc_scores)
        assert np.isnan(gpu_backend.graph_score(scores, loop, arc_scores=given)[0]).all()
        with pytest.raises(ValueError, match=text):
            gpu_backend.graph_score(scores, loop, arc_scores=given, check=True)


def test_work_is_spread_over_a_block(emulator):
    fsa = connected_graph(0, states=128, classes=64, density=1)
    pathsum.graph_score(GPU.put(frame_scores("flat", (2, 4, 64))), fsa)
    first, *redone = (each for each in emulator.take_activity().launches if "Solve" in each.kernel)
    assert first.active_threads == 2 * 512
    assert first.busiest_share < 4 / first.active_threads
    assert first.coalescing > 0.7
    assert len(redone) == 2


@pytest.mark.parametrize("limit", [60_000, 120_000])
def test_working_memory_stays_under_the_limit(emulator, limit):
    fsa, scores = connected_graph(0, density=0.2), GPU.put(frame_scores("flat", (12, 100, 7)))
    pathsum.graph_score(GPU.put(np.zeros((1, 1, 7))), fsa)
    with watched(emulator, "graph_score") as calls:
        results = [pathsum.graph_score(scores, fsa, memory_limit=each) for each in (None, limit)]
    assert calls[1].added_bytes <= limit < calls[0].added_bytes
    assert_array_equal(*(GPU.get(gradient) for _, gradient in results))


def test_the_order_of_threads_and_the_device_change_no_bit(emulator):
    fsa, scores = connected_graph(0, epsilons=5), frame_scores("confident", (3, 6, 7))
    results = []
    for seed in range(2):
        emulator.set_seed(seed)
        emulator.take_activity()
        results.append(
            pathsum.graph_score(GPU.put(scores, seed), fsa.to("cuda:0"), arc_gradient=True)
        )
        assert {launch.device for launch in emulator.take_activity().launches} == {seed}
    assert emulator.current_device() == 0
    for left, right in zip(*results, strict=True):
        assert_array_equal(GPU.get(left), GPU.get(right))


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
@pytest.mark.parametrize("trainable", [False, True])
def test_a_step_never_waits_for_a_real_gpu(trainable):
    """The stream is kept busy for far longer than queueing a step can take."""
    loss = pathsum.torch.MMILoss(*language(), reduction="mean", trainable=trainable).cuda()
    scores = torch.randn(3, 9, 3, device="cuda", requires_grad=True)
    lengths = torch.tensor([9, 4, 7], device="cuda")
    loss(scores, TARGETS, lengths).backward()
    torch.cuda._sleep(2 * 10**9)
    slept = torch.cuda.Event()
    slept.record()
    loss(scores, TARGETS, lengths).backward()
    assert not slept.query()
    torch.cuda.synchronize()
