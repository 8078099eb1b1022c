"""`rnnt_loss` beside torchaudio's and under PyTorch's modes, and `pruned_rnnt_loss`."""

import inspect

import numpy as np
import pytest
import torch
from torch.testing import assert_close
from transducer_truth import FORMS, by_brute_force, random_batch

import pathsum
from pathsum.torch import RNNTLoss, pruned_rnnt_loss, rnnt_loss


def batch(device="cpu", dtype=torch.float32):
    logits, targets = random_batch(np.random.default_rng(0), [9, 6, 1], [4] * 3, 7)
    integers = (torch.tensor(each, dtype=torch.int32) for each in (targets, [9, 6, 1], [4, 0, 2]))
    return torch.tensor(logits, dtype=dtype, device=device, requires_grad=True), *integers


def with_gradient(loss, *leaves):
    weights = torch.arange(1.0, loss.numel() + 1).view(loss.shape).to(loss)
    return [each.cpu() for each in (loss, *torch.autograd.grad(loss, leaves, weights))]


@pytest.mark.parametrize(
    "options",
    [{}, {"reduction": "none"}, {"reduction": "sum", "fused_log_softmax": False}, {"clamp": 0.1}],
)
def test_it_matches_torchaudio(device, options):
    torchaudio = pytest.importorskip("torchaudio")
    logits, *rest = batch()
    theirs = with_gradient(torchaudio.functional.rnnt_loss(logits, *rest, **options), logits)
    logits = batch(device)[0]
    for loss in rnnt_loss(logits, *rest, **options), RNNTLoss(**options)(logits, *rest):
        assert_close(with_gradient(loss, logits), theirs, atol=5e-5, rtol=1e-5)


def test_it_has_torchaudios_signatures():
    torchaudio = pytest.importorskip("torchaudio")

    def positional(function):
        parameters = inspect.signature(function).parameters.values()
        return [(each.name, each.default) for each in parameters if each.kind != each.KEYWORD_ONLY]

    assert positional(rnnt_loss) == positional(torchaudio.functional.rnnt_loss)
    assert positional(RNNTLoss) == positional(torchaudio.transforms.RNNTLoss)
    assert positional(RNNTLoss.forward) == positional(torchaudio.transforms.RNNTLoss.forward)


def test_half_precision_is_scaled_before_it_is_rounded(device):
    logits, *rest = batch(device, torch.float16)
    exact = logits.detach().double().requires_grad_()
    for leaf in logits, exact:
        (4096 * rnnt_loss(leaf, *rest)).backward()
    assert_close(logits.grad.double(), exact.grad, rtol=1e-3, atol=1e-3)
    with torch.no_grad():
        assert_close(rnnt_loss(logits, *rest), rnnt_loss(exact, *rest).float())


def test_a_masked_loss_gives_no_nan_and_a_second_derivative_is_refused():
    logits, *rest = batch()
    logits.data[1] = torch.nan
    losses = rnnt_loss(logits, *rest, reduction="none")
    [gradient] = torch.autograd.grad(losses[[0, 2]].sum(), logits, create_graph=True)
    assert gradient.isfinite().all()
    with pytest.raises(NotImplementedError, match="rnnt_loss has no second derivative"):
        gradient.sum().backward()


def test_compile_and_transforms():
    logits, *rest = batch()
    right = with_gradient(rnnt_loss(logits, *rest), logits)
    compiled = torch.compile(rnnt_loss, fullgraph=True, backend="aot_eager")
    assert_close(with_gradient(compiled(logits, *rest), logits), right)
    gradients = torch.vmap(torch.func.grad(lambda each: rnnt_loss(each, *rest)))
    assert_close(gradients(torch.stack([logits.detach()] * 2)), torch.stack([right[1]] * 2))


def projections(device="cpu", lengths=(5, 4, 3), counts=(3, 0, 2), classes=4):
    generator = torch.Generator().manual_seed(0)
    am, lm = (
        torch.randn(len(lengths), size, classes, generator=generator, dtype=torch.float64)
        .to(device)
        .requires_grad_()
        for size in (max(lengths), max(counts) + 1)
    )
    targets = [torch.randint(classes - 1, (n,), generator=generator).tolist() for n in counts]
    return am, lm, (targets, list(lengths), list(counts))


def joiner(encoded, predicted):
    return 3 * torch.tanh(encoded * predicted)


@pytest.mark.parametrize("form", FORMS)
def test_unpruned_it_gives_both_losses_exactly(device, form):
    am, lm, (targets, lengths, counts) = projections(device)
    options = {"form": form, "delay_penalty": 0.2}
    found = pruned_rnnt_loss(
        am, lm, joiner, targets, lengths, counts, prune_range=9, reduction="none", **options
    )
    pair = am[:, :, None], lm[:, None]
    smoothed = 0.75 * (pair[0] + pair[1]).log_softmax(3) + 0.25 * pair[1].log_softmax(3)
    for losses, scores in zip(found, (joiner(*pair).log_softmax(3), smoothed), strict=True):
        right = [
            by_brute_force(*each, -1, **options)
            for each in zip(scores, targets, lengths, strict=True)
        ]
        assert_close(with_gradient(losses, am, lm), with_gradient(torch.stack(right), am, lm))


@pytest.mark.parametrize("form", FORMS)
def test_pruning_keeps_the_paths_that_the_simple_loss_favours(form):
    am, lm, (_, lengths, counts) = projections(lengths=(60, 45), counts=(20, 15), classes=30)
    am.data[..., -1] += 14
    am.data[:, torch.arange(20) * 3 + 1, torch.arange(20)] += 28
    rest = [list(range(count)) for count in counts], lengths, counts
    options = {"form": form, "reduction": "none"}
    shapes = []

    def add(encoded, predicted):
        shapes.append((encoded.shape, predicted.shape))
        return encoded[..., :30] + predicted

    wider = torch.nn.functional.pad(am, (0, 2))
    pruned, simple = pruned_rnnt_loss(
        am, lm, add, *rest, joiner_inputs=(wider, lm), prune_range=3, lm_only_scale=0, **options
    )
    assert shapes == [((2, 60, 3, 32), (2, 60, 3, 30))]
    assert_close(simple, rnnt_loss(am[:, :, None] + lm[:, None], *rest, **options))
    assert ((simple <= pruned + 1e-9) & (pruned < simple + 0.1)).all()


@pytest.mark.filterwarnings("ignore:.*no path")
@pytest.mark.parametrize(("form", "width"), [*zip(FORMS, (2, 2, 2), strict=True), ("regular", 4)])
def test_the_range_holds_a_path_whenever_one_could_fit(form, width):
    lengths, counts = zip(*np.ndindex(6, 9), strict=True)
    am, lm, rest = projections(lengths=lengths, counts=counts)
    am.data *= 10
    options = {"prune_range": width, "form": form, "reduction": "none"}
    pruned, simple = pruned_rnnt_loss(am, lm, joiner, *rest, **options)
    fits = torch.tensor(counts) <= torch.tensor(lengths) * (width - 1)
    assert_close(pruned.isfinite(), fits)
    assert (pruned[~fits] == torch.inf).all()
    assert all(
        each.isfinite().all() for each in torch.autograd.grad((pruned + simple).sum(), (am, lm))
    )


def test_a_range_that_is_too_narrow_is_warned_of():
    am, lm, rest = projections(lengths=(5, 2), counts=(3, 3))
    with pytest.warns(pathsum.PathsumWarning, match="utterance 1 .* pruning range of 2"):
        pruned_rnnt_loss(am, lm, joiner, *rest, prune_range=2)


def test_the_simple_loss_ignores_padding_autocast_and_the_form_of_targets():
    am, lm, (targets, *counts) = projections()
    am, lm = (each.detach().float().requires_grad_() for each in (am, lm))
    right = with_gradient(pruned_rnnt_loss(am, lm, joiner, targets, *counts)[1], am, lm)
    am.data[1, 4:] = lm.data[1, 1:] = torch.nan
    am.data[2, 3:] = lm.data[2, 3:] = -torch.inf
    flat = torch.tensor([label for target in targets for label in target], dtype=torch.uint8)
    with torch.autocast("cpu"):
        found = with_gradient(pruned_rnnt_loss(am, lm, joiner, flat, *counts)[1], am, lm)
    assert_close(found, right)


def test_projections_that_disagree_wildly_give_no_nan():
    am, lm, rest = projections()
    am, lm = ((1000 * each.detach().float()).requires_grad_() for each in (am, lm))
    loss = sum(pruned_rnnt_loss(am, lm, torch.add, *rest))
    assert all(each.isfinite().all() for each in with_gradient(65536 * loss, am, lm))


@pytest.mark.parametrize(
    ("change", "error", "text"),
    [
        ({"prune_range": 1}, ValueError, "the regular form needs at least 2"),
        ({"lm_only_scale": 1}, ValueError, "lm_only_scale is 1"),
        ({"targets": [[0, 7, 1], [], [0, 0]]}, ValueError, "utterance 0 holds 7 at position 1"),
        ({"targets": [[0, 3, 1], [], [0, 0]]}, ValueError, "which is the blank"),
        ({"target_lengths": [4, 0, 2]}, ValueError, "utterance 0 has labels 0 to 4"),
        ({"logit_lengths": [5, 4]}, ValueError, "there are 2 logit_lengths"),
        ({"lm": torch.zeros(3, 4, 5)}, ValueError, "am and lm have shapes"),
        ({"joiner": lambda a, b: a[..., :2]}, ValueError, "the joiner gave shape"),
        ({"joiner_inputs": (torch.zeros(3, 4, 2),) * 2}, ValueError, "must have am's"),
    ],
)
def test_bad_arguments_to_the_pruned_loss(change, error, text):
    am, lm, rest = projections()
    arguments = dict(zip(("targets", "logit_lengths", "target_lengths"), rest, strict=True))
    with pytest.raises(error, match=text):
        pruned_rnnt_loss(**{"am": am, "lm": lm, "joiner": joiner} | arguments | change)
