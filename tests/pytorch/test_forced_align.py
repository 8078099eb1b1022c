"""Forced alignment with torchaudio's signatures, and with a module's label priors."""

import numpy as np
import pytest
import torch
from truth import random_scores, random_target

import pathsum
from pathsum.torch import LabelPriorCTCLoss, TokenSpan, forced_align, merge_tokens


@pytest.mark.parametrize("id_type", [torch.int32, torch.int64])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_results_are_torchaudio_s(dtype, id_type):
    peer = pytest.importorskip("torchaudio.functional")
    random = np.random.default_rng(0)
    for frames, labels, blank in (5, 1, 0), (40, 18, 6), (300, 90, 2):
        scores = torch.from_numpy(random_scores(random, 1, frames, 7)).to(dtype)
        targets = torch.tensor([random_target(random, labels, 7, blank)], dtype=id_type)
        paths, taken = forced_align(scores, targets, blank=blank)
        right = peer.forced_align(scores, targets, blank=blank)
        torch.testing.assert_close((paths, taken), tuple(right), rtol=0, atol=0)
        ours = merge_tokens(paths[0], taken[0].exp(), blank)
        theirs = peer.merge_tokens(paths[0], taken[0].exp(), blank)
        assert [vars(each) for each in ours] == [pytest.approx(vars(each)) for each in theirs]


def test_a_batch_is_its_utterances_padded_with_blanks(real_device):
    scores = torch.from_numpy(random_scores(np.random.default_rng(0), 2, 9, 4)).to(real_device)
    scores[1, 6:] = torch.nan
    targets = torch.tensor([[1, 2, 2], [0, 3, 3]], device=real_device)
    paths, taken = forced_align(
        scores.half().requires_grad_(), targets, torch.tensor([9, 6]), torch.tensor([3, 1]), blank=3
    )
    assert (paths.device, taken.device, taken.dtype) == (scores.device, scores.device, torch.half)
    alone = forced_align(scores[1:, :6].half(), targets[1:, :1], blank=3)
    assert paths[1].tolist() == alone[0][0].tolist() + [3] * 3
    assert taken[1].tolist() == alone[1][0].tolist() + [0] * 3
    merged = merge_tokens(paths, taken, blank=3)
    assert [[span.token for span in spans] for spans in merged] == [[1, 2, 2], [0]]


def test_the_scores_carry_their_gradient():
    scores = torch.from_numpy(random_scores(np.random.default_rng(0), 2, 5, 3)).requires_grad_()
    paths, taken = forced_align(scores, [[1, 2], [2]], [5, 3])
    taken.sum().backward()
    right = torch.nn.functional.one_hot(paths, 3)
    right[1, 3:] = 0
    assert scores.grad.tolist() == right.tolist()


def test_merge_tokens():
    spans = merge_tokens(torch.tensor([0, 1, 1, 0, 1, 2]), torch.tensor([9.0, 1, 2, 9, 4, 5]))
    assert spans == [TokenSpan(1, 1, 3, 1.5), TokenSpan(1, 4, 5, 4), TokenSpan(2, 5, 6, 5)]
    assert len(spans[0]) == 2
    assert merge_tokens(torch.zeros(0), torch.zeros(0)) == []
    with pytest.raises(ValueError, match=r"shape \[2\] and scores \[3\]"):
        merge_tokens(torch.zeros(2), torch.zeros(3))


@pytest.mark.parametrize("caught", [ValueError, RuntimeError])
def test_errors_are_caught_as_torchaudio_s_are(caught):
    with pytest.raises(caught, match="forced_align: utterance 0 needs at least 3 frames and has 2"):
        forced_align(torch.zeros(1, 2, 3), torch.tensor([[1, 1]]))


@pytest.mark.parametrize("batch_first", [False, True])
def test_the_loss_aligns_with_its_own_priors(real_device, batch_first):
    logits = torch.randn(2, 30, 5, generator=torch.manual_seed(0)).to(real_device)
    logits[..., 4] += 2
    loss = LabelPriorCTCLoss(5, 1.0, blank=4, batch_first=batch_first, from_logits=True)
    arguments = (logits if batch_first else logits.transpose(0, 1), [1, 2, 3], [30, 20], [2, 1])
    peaky = loss.align(*arguments)
    loss(*arguments)
    loss.update_priors()
    found = loss.align(*arguments)
    options = {"blank": 4, "from_logits": True, "log_priors": loss.log_priors}
    assert found == pathsum.align(logits, [[1, 2], [3]], [30, 20], **options)
    assert (found[0].path != 4).sum() > (peaky[0].path != 4).sum()
