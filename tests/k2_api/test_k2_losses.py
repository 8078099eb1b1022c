"""Training and aligning the k2 way, against PyTorch in float64 and against brute force."""

import itertools
import math

import pytest
import torch
from dense_truth import segments
from torch.testing import assert_close

import pathsum
from pathsum import k2
from pathsum.k2 import _dense_totals

TARGETS = [[1, 2, 2], [], [4, 1], [3, 3, 3]]


def random_logits(*shape, device="cpu"):
    return (
        torch.randn(*shape, generator=torch.Generator().manual_seed(0)).to(device).requires_grad_()
    )


def pytorch_losses(logits, rows, targets):
    return torch.stack(
        [
            torch.nn.functional.ctc_loss(
                logits[sequence, start : start + length].double().log_softmax(-1),
                torch.tensor(target, dtype=torch.int64, device=logits.device),
                (length,),
                (len(target),),
                reduction="sum",
            )
            for (sequence, start, length), target in zip(rows, targets, strict=True)
        ]
    ).float()


def assert_same_losses(found, expected, logits):
    weights = torch.arange(1.0, expected.numel() + 1, device=logits.device).view(expected.shape)
    assert_close(found, expected)
    assert_close(*(torch.autograd.grad(each, logits, weights) for each in (found, expected)))


def composed(targets, device):
    chains = k2.add_epsilon_self_loops(k2.linear_fsa(targets, device))
    return k2.compose(k2.ctc_topo(4, device=device), chains, treat_epsilons_specially=False)


@pytest.mark.parametrize(
    "build", [lambda targets, device: k2.ctc_graph(targets, device=device), composed]
)
@pytest.mark.parametrize(
    "rows",
    [
        [(0, 0, 9), (1, 0, 3), (2, 0, 7), (3, 0, 5)],
        [(4, 0, 5), (0, 0, 9), (3, 0, 2), (1, 0, 6)],
        [(1, 2, 7), (1, 0, 4), (0, 5, 3), (1, 2, 7)],
    ],
    ids=["in order", "shuffled", "overlapping"],
)
def test_plain_graphs_use_the_ctc_kernel(real_device, monkeypatch, build, rows):
    monkeypatch.setattr(_dense_totals, "graph_score", None)
    logits = random_logits(1 + max(rows)[0], 9, 5, device=real_device)
    dense = k2.DenseFsaVec(logits.log_softmax(-1), torch.tensor(rows))
    losses = k2.ctc_loss(build(TARGETS, real_device), dense, 0.1, reduction="none")
    assert_same_losses(losses, pytorch_losses(logits, rows, TARGETS), logits)


def test_reductions_and_the_module():
    logits, rows, sizes = random_logits(4, 9, 5), segments([9, 3, 7, 5]), torch.tensor([3, 1, 2, 3])
    graphs, dense = k2.ctc_graph(TARGETS), k2.DenseFsaVec(logits.log_softmax(-1), rows)
    expected = pytorch_losses(logits, rows.tolist(), TARGETS)
    assert_close(k2.ctc_loss(graphs, dense), expected.sum())
    assert_close(
        k2.CtcLoss(10, "mean")(graphs, dense, target_lengths=sizes), (expected / sizes).mean()
    )
    with pytest.raises(ValueError, match="needs target_lengths"):
        k2.ctc_loss(graphs, dense, reduction="mean")


def test_a_segment_that_is_too_short_costs_infinity_and_spoils_no_gradient(real_device):
    logits = random_logits(4, 9, 5, device=real_device)
    dense = k2.DenseFsaVec(logits, segments([3, 0, 2, 4]))
    losses = k2.ctc_loss(k2.ctc_graph(TARGETS, device=real_device), dense, reduction="none")
    losses.sum().backward()
    assert losses.isinf().tolist() == [True, False, False, True]
    assert_close(logits.grad.sum((1, 2)).tolist(), [0.0, 0.0, -2.0, 0.0], atol=1e-6, rtol=0)


def spellings(target, frames, classes, modified=False):
    """Each path that spells the target, with the frames at which its tokens start."""
    for path in itertools.product(range(classes), repeat=frames):
        said = [at for at in range(frames) if path[at]]
        must = {at for at in said if at == 0 or path[at - 1] != path[at]}
        for starts in itertools.combinations(said, len(target)):
            fits = must <= set(starts) if modified else must == set(starts)
            if fits and [path[at] for at in starts] == target:
                yield path, starts


def brute_force_loss(scores, target, penalty=0, modified=False):
    frames, classes = scores.shape
    terms = [
        scores.double()[range(frames), path].sum()
        + penalty * sum(frames // 2 - at for at in starts)
        for path, starts in spellings(target, frames, classes, modified)
    ]
    return -torch.stack(terms).logsumexp(0).float()


@pytest.mark.parametrize("modified", [False, True])
@pytest.mark.parametrize("penalty", [0, 0.3])
def test_delay_penalty_and_the_modified_topology(real_device, modified, penalty):
    logits, targets, lengths = random_logits(2, 5, 3, device=real_device), [[2, 2], [1, 2]], [4, 5]
    graphs = k2.ctc_graph(targets, modified, real_device)
    losses = k2.ctc_loss(graphs, k2.DenseFsaVec(logits, segments(lengths)), 10, penalty, "none")
    expected = [
        brute_force_loss(logits[at, : lengths[at]], targets[at], penalty, modified) for at in (0, 1)
    ]
    assert_same_losses(losses, torch.stack(expected), logits)


def test_delay_penalty_by_repeat_flags():
    logits, graphs = random_logits(1, 5, 3), k2.ctc_graph([[1, 2]])
    dense, is_repeat = k2.DenseFsaVec(logits, segments([5])), graphs.labels != graphs.aux_labels
    del graphs.aux_labels
    with pytest.raises(ValueError, match="to tell where a token starts"):
        k2.ctc_loss(graphs, dense, delay_penalty=0.2)
    graphs._is_repeat_token_ = is_repeat
    assert_same_losses(
        k2.ctc_loss(graphs, dense, delay_penalty=0.2),
        brute_force_loss(logits[0], [1, 2], 0.2),
        logits,
    )


def test_a_loss_with_label_priors(real_device):
    """The scores are not normalised, so PyTorch's own gradient would be wrong."""
    logits, targets = random_logits(2, 5, 3, device=real_device), [[1, 1], [2]]
    log_priors = torch.tensor([0.8, 0.05, 0.15], device=real_device).log()

    def scores():
        return logits.log_softmax(-1) - 0.3 * log_priors

    dense = k2.DenseFsaVec(scores(), segments([5, 5]))
    loss = k2.ctc_loss(k2.ctc_graph(targets, device=real_device), dense, reduction="sum")
    assert_same_losses(loss, sum(map(brute_force_loss, scores(), targets)), logits)


def test_alignment_by_the_best_path(real_device):
    scores = random_logits(3, 6, 4, device=real_device).detach().log_softmax(-1)
    targets, lengths = [[3, 3], [1, 2, 1], []], [5, 6, 2]
    dense = k2.DenseFsaVec(scores, segments(lengths))
    lattices = k2.intersect_dense(k2.ctc_graph(targets, device=real_device), dense, 3)
    best = k2.shortest_path(lattices, use_double_scores=True)
    assert k2.get_aux_labels(best) == targets
    for at, native in enumerate(pathsum.align(scores, targets, lengths)):
        paths = [list(path) for path, _ in spellings(targets[at], lengths[at], 4)]
        truth = max(paths, key=lambda path: scores[at, range(len(path)), path].sum())
        assert best[at].labels.tolist() == [*truth, -1] == [*native.path, -1]


@pytest.mark.parametrize("temperature", [1, 2.5])
def test_mwer_is_the_expected_number_of_errors(real_device, temperature):
    """Each lattice says 1 or 2, and then 3 or nothing."""
    text = "0 1 1 1 0\n0 1 2 2 0\n1 2 3 3 0\n1 2 4 0 0\n2 3 -1 -1 0\n3"
    lattices = k2.create_fsa_vec([k2.Fsa.from_str(text, acceptor=False)] * 2).to(real_device)
    lattices.scores = scores = random_logits(10, device=real_device)
    errors = torch.tensor([[[0, 1], [1, 2]], [[2, 1], [2, 1]]], device=real_device)
    by_lattice = scores.double().view(2, 5) / temperature
    shares = by_lattice[:, :2].softmax(1)[:, :, None] * by_lattice[:, 2:4].softmax(1)[:, None]
    expected, references = (shares * errors).sum((1, 2)), [[1, 3], []]
    losses = k2.MWERLoss(temperature, reduction="none")(lattices, references, 0.1, 50)
    assert_close(
        k2.mwer_loss(lattices, references, temperature=temperature, reduction="mean"),
        expected.sum() / 8,
    )
    assert_same_losses(losses.sum(), expected, scores)
    with pytest.raises(ValueError, match="1 references for 2 lattices"):
        k2.mwer_loss(lattices, [[1]])
    assert math.isfinite(
        k2.mwer_loss(k2.index_fsa(lattices, torch.tensor([-1, 0])), references).item()
    )
