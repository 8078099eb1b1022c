"""`total_score` of automata whose scores are tensors."""

import math

import pytest
import torch
from automata_truth import complete_paths, random_fsa
from paths_truth import SEMIRINGS
from torch.autograd import forward_ad, gradcheck

import pathsum
from pathsum import Fsa, total_score

LOOP = Fsa([(0, 0, 1, -1), (0, 1, 2, -2), (0, 1, 3, -0.5)], [1])


def leaf(fsa, dtype=torch.float64):
    return torch.tensor(fsa.scores, dtype=dtype, requires_grad=True)


def loop_total(scores):
    return total_score(LOOP.with_scores(scores))


def closed_form(scores):
    return scores[1:3].logsumexp(0) + scores[3] - torch.log1p(-scores[0].exp())


@pytest.mark.parametrize("semiring", SEMIRINGS)
def test_a_batch_matches_finite_differences(semiring):
    batch = Fsa.batch(random_fsa(seed, cyclic=seed % 2) for seed in range(6))
    finite = torch.tensor(total_score(batch)).isfinite()
    assert finite.sum() >= 4
    assert gradcheck(lambda s: total_score(batch.with_scores(s), semiring)[finite], leaf(batch))


CHAINS = {
    "compose": pathsum.compose,
    "prune": lambda a, b: pathsum.prune(pathsum.compose(pathsum.connect(a), b), 3),
    "best": lambda a, b: pathsum.compose(pathsum.shortest_paths(a, 9), pathsum.prune(b, 50)),
    "twice": lambda a, b: pathsum.compose(pathsum.compose(a, b), b),
    "joined": lambda a, b: pathsum.concat(pathsum.union(a, pathsum.reverse(b)), pathsum.invert(a)),
    "sorted": lambda a, b: pathsum.intersect(
        pathsum.arc_sort(pathsum.project(a)),
        pathsum.top_sort(pathsum.shortest_paths(pathsum.project(b), 9)),
    ),
    "batch": lambda a, b: pathsum.compose(Fsa.batch([a, b]), b),
}


@pytest.mark.parametrize("semiring", SEMIRINGS)
@pytest.mark.parametrize("name", CHAINS)
def test_chains_of_operations_match_finite_differences(name, semiring):
    a, b = (
        random_fsa(seed, states=3, arcs=12, labels=2, transducer=True, cyclic=True)
        for seed in (1, 2)
    )

    def total(of_a, of_b):
        return total_score(CHAINS[name](a.with_scores(of_a), b.with_scores(of_b)), semiring)

    assert gradcheck(total, (leaf(a), leaf(b)))


def test_a_closure_matches_its_closed_form():
    scores = (leaf(LOOP) - 1).detach().requires_grad_()
    total = total_score(pathsum.closure(LOOP.with_scores(scores)))
    expected = -torch.log1p(-closed_form(scores).exp())
    torch.testing.assert_close(total, expected)
    torch.testing.assert_close(*(torch.autograd.grad(each, scores) for each in (total, expected)))


@pytest.mark.parametrize("pushing", SEMIRINGS)
def test_the_gradient_passes_through_push(pushing):
    for seed in range(10):
        fsa = random_fsa(seed, cyclic=True)
        scores = leaf(fsa)
        scored = fsa.with_scores(scores)
        direct, pushed = (
            torch.autograd.grad(total_score(each), scores)[0]
            for each in (scored, pathsum.push(scored, pushing))
        )
        torch.testing.assert_close(pushed, direct, rtol=1e-5, atol=1e-6)


def test_remove_epsilon_refuses_to_drop_a_gradient():
    with pytest.raises(ValueError, match="remove_epsilon merges arcs"):
        pathsum.remove_epsilon(LOOP.with_scores(leaf(LOOP)))


def test_the_tropical_gradient_is_that_of_the_first_shortest_path():
    for seed in range(20):
        fsa = random_fsa(seed)
        scores = torch.zeros(fsa.num_arcs, requires_grad=True)
        total_score(fsa.with_scores(scores), "tropical").backward()
        first = min(complete_paths(fsa), key=lambda path: (len(path), path), default=())
        assert scores.grad.tolist() == [arc in first for arc in range(fsa.num_arcs)]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_types(dtype):
    scores = leaf(LOOP, dtype)
    total = loop_total(scores.repeat_interleave(2)[::2])
    total.backward()
    assert (total.shape, total.dtype) == ((), torch.promote_types(dtype, torch.float32))
    exact = leaf(LOOP)
    torch.testing.assert_close(total, closed_form(exact).to(total.dtype))
    torch.testing.assert_close(scores.grad, torch.func.grad(closed_form)(exact).to(dtype))


def test_no_path_gives_no_nan():
    batch = Fsa.batch([LOOP, Fsa([(0, 1, 1, 0)]), Fsa()])
    scores = leaf(batch)
    total_score(batch.with_scores(scores)).square().sum().backward()
    assert scores.grad.isfinite().all()
    assert scores.grad[-1] == 0


def test_a_second_derivative_is_refused_in_the_log_semiring():
    scores = leaf(LOOP)
    (gradient,) = torch.autograd.grad(loop_total(scores), scores, create_graph=True)
    with pytest.raises(NotImplementedError, match="no second derivative"):
        (gradient.square().sum() + scores.sum()).backward()
    with pytest.raises(NotImplementedError, match="no second derivative"):
        torch.func.jacrev(torch.func.grad(loop_total))(scores)


def test_second_derivatives_that_are_known_are_right():
    def squared_best(scores):
        return total_score(LOOP.with_scores(scores), "tropical").square()

    assert torch.autograd.gradgradcheck(squared_best, leaf(LOOP))


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
def test_a_forward_mode_derivative_is_refused():
    with forward_ad.dual_level(), pytest.raises(NotImplementedError, match="jvp"):
        loop_total(forward_ad.make_dual(torch.tensor(LOOP.scores), torch.ones(4)))


def test_scores_that_change_in_place():
    scores = leaf(LOOP)
    fsa = LOOP.with_scores(scores)
    total = total_score(fsa)
    scores.detach()[0] = -3
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        total.backward()
    torch.testing.assert_close(total_score(fsa), closed_form(scores))
    scores.detach()[1] = math.nan
    with pytest.raises(ValueError, match="total_score: score 1 is nan"):
        total_score(fsa)


def test_an_arc_that_was_shut_can_be_opened_in_place():
    scores = torch.tensor([-1, -math.inf, -math.inf, 0])
    fsa = LOOP.with_scores(scores)
    assert total_score(fsa) == -math.inf
    scores[1] = 0
    torch.testing.assert_close(total_score(fsa), closed_form(scores))


def test_torch_func():
    scores = torch.tensor(LOOP.scores)
    fixed = pathsum.connect(LOOP.with_scores(scores))

    def totals(scores):
        return total_score(Fsa.batch([pathsum.prune(LOOP.with_scores(scores), 9), fixed]))

    expected = torch.func.grad(closed_form)(scores)
    torch.testing.assert_close(torch.func.grad(loop_total)(scores), expected)
    torch.testing.assert_close(
        torch.func.jacrev(totals)(scores), torch.stack([expected, torch.zeros(4)])
    )
    with pytest.raises(NotImplementedError, match=r"use Fsa\.batch"):
        torch.vmap(loop_total)(scores.expand(2, 4))


def test_an_arc_that_is_used_very_often_has_an_accurate_gradient():
    scores = torch.zeros(2, requires_grad=True)
    loop = Fsa([(0, 0, 1, 0)], [0]).with_scores(scores)
    (0.1 * total_score(pathsum.compose(loop, pathsum.linear_fsa([1] * 200_000)))).backward()
    assert scores.grad[0].item() == pytest.approx(20_000, rel=1e-6)


def test_a_gradient_is_never_lost_in_the_constructor():
    score = torch.zeros((), requires_grad=True)
    for arguments in ([(0, 1, 1, score)], [1]), ([(0, 1, 1, 0)], {1: score}):
        with pytest.raises(TypeError, match="give a tensor to with_scores"):
            Fsa(*arguments)
