"""How `graph_score` and `MMILoss` behave in PyTorch's autograd and its modes."""

import math

import pytest
import torch
from graph_truth import connected_graph, frame_scores
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close

import pathsum
from pathsum.torch import MMILoss, graph_score


def scores_on(device, dtype=torch.float64):
    return torch.from_numpy(frame_scores("flat", (3, 4, 3))).to(device, dtype).requires_grad_()


def graph():
    return connected_graph(0, states=4, classes=3, epsilons=2)


@pytest.fixture(params=["graph_score", "MMILoss", "trainable MMILoss"])
def function(request):
    if request.param == "graph_score":
        fsa = graph()
        return lambda scores: graph_score(scores, fsa)
    tokens, lm = pathsum.Tokens(["<blk>", "a", "b"]), pathsum.NgramLm.estimate(["a b", "b"], 2)
    loss = MMILoss(tokens, lm, reduction="none", trainable="trainable" in request.param)
    return lambda scores: loss(scores, [[1, 2]] * 3 if scores.ndim == 3 else [1, 2])


@pytest.mark.parametrize("semiring", ["log", "tropical"])
@pytest.mark.parametrize("shared", [True, False])
def test_each_utterance_has_its_own_weight_from_upstream(device, shared, semiring):
    graphs = graph() if shared else pathsum.Fsa.batch([graph(), pathsum.ctc_graph([1]), graph()])
    arc_scores = torch.tensor(graphs.scores, device=device).double().requires_grad_()

    def totals(scores, arcs=None):
        return graph_score(scores, graphs, [4, 2, 3], arc_scores=arcs, semiring=semiring)

    assert torch.autograd.gradcheck(
        totals, (scores_on(device), arc_scores), fast_mode=True, atol=1e-7, rtol=1e-6
    )
    assert torch.autograd.gradcheck(totals, scores_on(device), fast_mode=True, atol=1e-7, rtol=1e-6)


def test_a_gradient_reaches_scores_that_an_automaton_carries(device):
    weights = torch.zeros(2, device=device, requires_grad=True)
    loop = pathsum.Fsa([(0, 0, 1, 0)], [0]).with_scores(weights)
    graphs = [pathsum.concat(loop, pathsum.linear_fsa([2])), loop, loop]
    graph_score(scores_on(device), graphs, [4, 2, 1]).sum().backward()
    assert weights.grad.tolist() == pytest.approx([6, 3])
    before = graph_score(scores_on(device), loop)
    with torch.no_grad():
        weights += 1
    assert_close(graph_score(scores_on(device), loop), before + 5)


@pytest.mark.parametrize("of_arcs", [False, True])
def test_an_utterance_with_no_path_gives_no_nan(device, of_arcs):
    chain, scores = pathsum.linear_fsa([1, 2]), scores_on(device)
    arc_scores = torch.zeros(3, device=device, requires_grad=of_arcs)
    totals = graph_score(scores, chain, [2, 3, 2], arc_scores=arc_scores)
    totals.backward(totals.new_tensor([1, math.nan, 2]))
    assert scores.grad.sum((1, 2)).tolist() == pytest.approx([2, 0, 4])
    assert not of_arcs or arc_scores.grad.tolist() == pytest.approx([3] * 3)


def test_float16_is_scaled_before_it_is_rounded(device):
    scores = scores_on(device, torch.float16)
    with torch.no_grad():
        scores[..., 1] -= 20
    exact = scores.detach().double().requires_grad_()
    for each in (scores, exact):
        (graph_score(each, graph()).sum() * 2**15).backward()
    assert_close(scores.grad.double(), exact.grad, rtol=2e-3, atol=1e-7)


def test_transforms(function):
    scores = scores_on("cpu")
    (gradient,) = torch.autograd.grad(function(scores).sum(), scores)
    assert_close(torch.func.grad(lambda s: function(s).sum())(scores), gradient)
    assert_close(torch.vmap(torch.func.grad(function))(scores), gradient)
    with torch.inference_mode():
        assert_close(function(scores.clone()), torch.vmap(function)(scores))


def test_compiling_and_recording(function):
    scores = scores_on("cpu")

    def step(logits):
        return 2 * function(logits.log_softmax(-1)).sum()

    compiled = torch.compile(step, backend="aot_eager")
    assert_close(*(torch.autograd.grad(each(scores), scores) for each in (compiled, step)))
    with pytest.raises(NotImplementedError, match="cannot be exported"):
        make_fx(step)(scores)


def test_there_is_no_second_derivative(function):
    scores = scores_on("cpu")
    (gradient,) = torch.autograd.grad(function(scores).sum(), scores, create_graph=True)
    with pytest.raises(NotImplementedError, match="no second derivative"):
        gradient.square().sum().backward()


def test_arguments_overwritten_before_the_backward_pass():
    scores, lengths, fsa = scores_on("cpu"), torch.tensor([4, 2, 3]), graph()
    totals = graph_score(scores, fsa, lengths)
    again = graph_score(scores, fsa, lengths, arc_scores=torch.tensor(fsa.scores).requires_grad_())
    lengths.zero_()
    assert torch.autograd.grad(totals.sum(), scores)[0].sum().item() == pytest.approx(9)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        again.sum().backward()
