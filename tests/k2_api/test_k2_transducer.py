"""k2's transducer losses, pruning and activations, against brute force and their definitions."""

import itertools

import pytest
import torch
from torch.testing import assert_close
from transducer_truth import FORMS, by_brute_force

import pathsum
import pathsum.k2 as k2

BOUNDARY = torch.tensor([[0, 0, 3, 5], [1, 2, 3, 4], [0, 1, 0, 3]])
SYMBOLS = torch.tensor([[1, 0, 2], [3, 3, 1], [2, 1, 1]])  # k2 lets a symbol be the blank


def leaves(*shapes, device="cpu"):
    generator = torch.Generator().manual_seed(0)
    return [
        torch.randn(shape, generator=generator, dtype=torch.float64).to(device).requires_grad_()
        for shape in shapes
    ]


def assert_same(found, right, *inputs):
    """In value, and in the gradient of a weighted sum."""
    weights = torch.arange(1.0, len(right) + 1).to(right)
    assert_close(
        *(
            (each, *torch.autograd.grad(each, inputs, weights, retain_graph=True))
            for each in (found, right)
        )
    )


def brute_losses(scores, form, penalty=0.0):
    losses = []
    for at, (label, frame, label_end, frame_end) in enumerate(BOUNDARY.tolist()):
        target = SYMBOLS[at, label:label_end].tolist()
        loss = by_brute_force(
            scores[at, frame:, label:], target, frame_end - frame, 0, form, penalty
        )
        # k2 takes the middle frame to be half the end, wherever the first is.
        losses.append(loss + penalty * len(target) * frame / 2)
    return torch.stack(losses)


@pytest.mark.parametrize("is_regular", [True, False])
def test_the_recursion_sums_every_path(device, is_regular):
    px, py = leaves((3, 3, 5 + is_regular), (3, 4, 5), device=device)
    totals = []
    for at, (s_begin, t_begin, s_end, t_end) in enumerate(BOUNDARY.tolist()):
        steps = t_end - t_begin + (s_end - s_begin) * is_regular
        scores = []
        for across in itertools.combinations(range(steps), s_end - s_begin):
            s, t, score = s_begin, t_begin, 0
            for step in range(steps):
                score = score + (px if step in across else py)[at, s, t]
                s, t = s + (step in across), t + (step not in across or not is_regular)
            scores.append(score)
        totals.append(torch.stack(scores).logsumexp(0))
    right = torch.stack(totals)
    found, shares = k2.mutual_information_recursion(px, py, BOUNDARY.to(device), return_grad=True)
    assert_same(found, right, px, py)
    assert_close(shares, torch.autograd.grad(right.sum(), (px, py), retain_graph=True))

    parts = k2.joint_mutual_information_recursion([px / 4, px * 0.75], [py, 0 * py], BOUNDARY)
    assert_same(parts.sum(0), right, px, py)
    assert_close(parts[1], (0.75 * px * shares[0]).sum((1, 2)))


@pytest.mark.parametrize("form", FORMS)
def test_the_losses_of_an_additive_joiner(device, form):
    am, lm = leaves((3, 5, 4), (3, 4, 4), device=device)
    logits = am[:, :, None] + lm[:, None]
    options = {"boundary": BOUNDARY, "rnnt_type": form}
    losses = options | {"delay_penalty": 0.3, "reduction": "none"}
    right = brute_losses(logits.log_softmax(3), form, 0.3)
    assert_same(k2.rnnt_loss(logits, SYMBOLS, 0, **losses), right, am, lm)
    assert_same(k2.rnnt_loss_simple(lm, am, SYMBOLS, 0, **losses), right, am, lm)

    with_unigram = (am + lm.softmax(2).mean((0, 1)).log()).log_softmax(2)[:, :, None]
    smoothed = 0.7 * logits.log_softmax(3) + 0.2 * lm.log_softmax(2)[:, None] + 0.1 * with_unigram
    found = k2.rnnt_loss_smoothed(lm, am, SYMBOLS, 0, 0.2, 0.1, **losses)
    assert_same(found, brute_losses(smoothed, form, 0.3), am, lm)

    for scores, (px, py) in [
        (logits.log_softmax(3), k2.get_rnnt_logprobs(lm, am, SYMBOLS, 0, **options)),
        (logits.log_softmax(3), k2.get_rnnt_logprobs_joint(logits, SYMBOLS, 0, **options)),
        (smoothed, k2.get_rnnt_logprobs_smoothed(lm, am, SYMBOLS, 0, 0.2, 0.1, **options)),
    ]:
        found = -k2.mutual_information_recursion(px, py, BOUNDARY)
        assert_same(found, brute_losses(scores, form), am, lm)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("is_hat", [False, True])
@pytest.mark.parametrize("prune", [k2.get_rnnt_prune_ranges, k2.get_rnnt_prune_ranges_deprecated])
def test_the_pruned_pipeline(real_device, form, is_hat, prune):
    am, lm = leaves((2, 5, 4), (2, 4, 4), device=real_device)
    symbols = torch.tensor([[1, 3, 2], [2, 2, 0]], device=real_device)
    boundary = torch.tensor([[0, 0, 3, 5], [0, 0, 2, 3]], device=real_device)
    options = {"boundary": boundary, "rnnt_type": form}
    _, shares = k2.rnnt_loss_simple(lm, am, symbols, 0, return_grad=True, **options)
    assert shares[0].shape == (2, 3, 5 + (form == "regular"))
    ranges = prune(*shares, boundary, 2)
    encoded, predicted = k2.do_rnnt_pruning(am, lm, ranges)
    assert_close(predicted[1, 2], lm[1, ranges[1, 2]])
    logits = encoded * predicted

    scores = logits.log_softmax(3)
    if is_hat:
        blank = logits[..., :1].sigmoid()
        scores = torch.cat([blank, (1 - blank) * logits[..., 1:].softmax(3)], 3).log()
    right = torch.stack(
        [
            by_brute_force(scores[at], symbols[at, :count], frames, 0, form, 0, ranges[at, :, 0])
            for at, (count, frames) in enumerate(boundary[:, 2:].tolist())
        ]
    )
    assert right.isfinite().all()
    options_of_loss = options | {"reduction": "none", "use_hat_loss": is_hat}
    assert_same(k2.rnnt_loss_pruned(logits, symbols, ranges, 0, **options_of_loss), right, am, lm)
    if not is_hat:
        px, py = k2.get_rnnt_logprobs_pruned(logits, symbols, ranges, 0, **options)
        assert_same(-k2.mutual_information_recursion(px, py, boundary), right, am, lm)


def test_ranges_follow_the_paths_and_grow_to_hold_one():
    px, py = torch.zeros(1, 6, 9), torch.zeros(1, 7, 8)
    ends = [0, 0, 1, 3, 3, 3, 5, 6]  # the labels written by the end of each frame
    for frame, (first, last) in enumerate(itertools.pairwise([0, *ends])):
        px[0, first:last, frame] = py[0, last, frame] = 1
    ranges = k2.get_rnnt_prune_ranges(px, py, torch.tensor([[0, 0, 6, 8]]), 3)[0].tolist()
    for rows, first, last in zip(ranges, [0, *ends], ends, strict=False):
        assert {first, last} <= set(rows)
    with pytest.warns(pathsum.PathsumWarning, match="s_range of 2"):
        assert k2.get_rnnt_prune_ranges(px, py, torch.tensor([[0, 0, 6, 2]]), 2).shape[2] == 4


def test_a_batch_with_no_symbols():
    am, lm = leaves((2, 3, 4), (2, 1, 4))
    symbols, boundary = torch.zeros(2, 0, dtype=torch.int64), torch.tensor([[0, 0, 0, 3]] * 2)
    right = -(am + lm).log_softmax(2)[..., 0].sum()
    simple, shares = k2.rnnt_loss_simple(lm, am, symbols, 0, reduction="sum", return_grad=True)
    ranges = k2.get_rnnt_prune_ranges(*shares, boundary, 5)
    logits = torch.add(*k2.do_rnnt_pruning(am, lm, ranges))
    assert_close(
        (simple, k2.rnnt_loss_pruned(logits, symbols, ranges, 0, reduction="sum")), (right,) * 2
    )


def test_bad_arguments():
    px, py, am, lm = leaves((3, 3, 6), (3, 4, 5), (3, 5, 4), (3, 4, 4))
    with pytest.raises(ValueError, match="px and py have shapes"):
        k2.mutual_information_recursion(px, py[:, :, :3])
    with pytest.raises(ValueError, match="utterance 1 has labels 2 to 1"):
        k2.mutual_information_recursion(px, py, torch.tensor([[0, 0, 3, 5], [2, 0, 1, 5], [0] * 4]))
    with pytest.raises(ValueError, match="utterance 1 holds 4 at position 0"):
        k2.rnnt_loss_simple(lm, am, SYMBOLS + 1, 0)
    with pytest.raises(ValueError, match="rnnt_type is 'plain'"):
        k2.rnnt_loss_simple(lm, am, SYMBOLS, 0, rnnt_type="plain")
    with pytest.raises(ValueError, match="lm has rows 0 to 3"):
        k2.do_rnnt_pruning(am, lm, torch.full((3, 5, 2), 4))


@pytest.mark.parametrize(("side", "shift", "offset"), [("l", 4, 0.035), ("r", 1, 0.313261687)])
def test_swoosh(real_device, side, shift, offset):
    activate, forward, with_derivative = (
        getattr(k2, f"swoosh_{side}{end}") for end in ("", "_forward", "_forward_and_deriv")
    )
    x = torch.linspace(-200, 200, 4001, device=real_device, requires_grad=True)
    right = (torch.logaddexp(x.double() - shift, x.new_zeros(())) - 0.08 * x - offset).float()
    [slope] = torch.autograd.grad(right.sum(), x)
    assert_close(forward(x), right)
    assert_close(with_derivative(x), (right, slope))
    assert_close(activate(x.detach(), 0.5), right)
    for dropout in 0, 0.25:
        found = activate(x, dropout)
        scale = (found != 0) / (1 - dropout)
        assert abs(scale.mean() - 1) < 0.05
        assert_close(found, right * scale)
        assert_close(torch.autograd.grad(found.sum(), x)[0], slope * scale, atol=4e-4, rtol=0)


def test_the_lattice_of_the_ranges_has_the_paths_that_the_loss_sums(real_device):
    [logits] = leaves((3, 4, 3, 5), device=real_device)
    ranges = torch.tensor([[0, 0, 2, 2], [0, 2, 2, 2], [0] * 4])[..., None] + torch.arange(3)
    symbols, frames = torch.tensor([[1, 2, 3, 4], [4, 4, 2, 1], [1] * 4]), [4, 2, 0]
    arcs, places = k2.pruned_ranges_to_lattice(ranges, torch.tensor(frames), symbols, logits)
    lattice = k2.Fsa(arcs)
    assert_close(lattice.scores, k2.index_select(logits.detach().flatten().float(), places))
    totals = lattice.get_tot_scores(True, True)
    for at, count in enumerate(frames[:2]):
        loss = by_brute_force(logits[at], symbols[at], count, 0, "regular", 0, ranges[at, :, 0])
        # The final arc stands in the place of the last blank.
        assert_close(totals[at].float(), (-loss - logits[at, count - 1, -1, 0]).float())
    assert totals[2] == -torch.inf
    with pytest.raises(ValueError, match="counts from 0 to 4"):
        k2.pruned_ranges_to_lattice(ranges, torch.tensor([5, 1, 1]), symbols, logits)
