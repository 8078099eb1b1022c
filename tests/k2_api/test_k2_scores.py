"""Sums over paths against brute force in float64, and their gradients against its autograd."""

import math
from collections import Counter

import pytest
import torch
from k2_truth import along, fsa_of, ints, paths_of, rough_fsa, walks

import pathsum.k2 as k2


def batch_of(seed):
    """With a member in order, one out of order, one with no states and one with no path."""
    members = [
        rough_fsa(seed, in_order=True),
        fsa_of(""),
        rough_fsa(seed + 20),
        fsa_of("0 1 1 0;2"),
    ]
    return k2.create_fsa_vec([k2.Fsa(member.arcs) for member in members])


def brute_force(batch, scores, is_log):
    def summed(paths, own):
        terms = torch.stack([torch.tensor(-math.inf), *(own[list(arcs)].sum() for arcs in paths)])
        return terms.logsumexp(0) if is_log and paths else terms.max()

    sums = {name: [] for name in ("tot_scores", "forward_scores", "backward_scores", "arc_post")}
    for fsa, own in zip(batch, scores.split([fsa.num_arcs for fsa in batch]), strict=True):
        last, from_start = fsa.shape[0] - 1, list(walks(fsa))
        complete = [arcs for arcs, end in from_start if end == last]
        total = summed(complete, own)
        sums["tot_scores"].append(total)
        for state in range(last + 1):
            sums["forward_scores"].append(summed([a for a, end in from_start if end == state], own))
            sums["backward_scores"].append(
                summed([a for a, end in walks(fsa, state) if end == last], own)
            )
        for arc in range(fsa.num_arcs):
            through = [arcs for arcs in complete if arc in arcs]
            sums["arc_post"].append(summed(through, own) - (total if through else 0))
    return {name: torch.stack(values) for name, values in sums.items()}


@pytest.mark.parametrize("is_log", [True, False])
@pytest.mark.parametrize("seed", range(6))
def test_sums_and_their_gradients(seed, is_log, real_device):
    batch = batch_of(seed)
    scores = batch.scores.double().requires_grad_()
    on_device = batch.clone().to(real_device).requires_grad_(True)
    for name, expected in brute_force(batch, scores, is_log).items():
        method = getattr(on_device, f"get_{name}")
        found = method(True, is_log)
        torch.testing.assert_close(found.cpu(), expected, rtol=0, atol=1e-12)
        torch.testing.assert_close(method(False, is_log).cpu(), expected.float())
        weights = torch.randn(len(found), dtype=torch.float64) * expected.isfinite()
        [gradient] = torch.autograd.grad(found, on_device.scores, weights.to(real_device))
        [truth] = torch.autograd.grad(expected, scores, weights, retain_graph=True)
        torch.testing.assert_close(gradient.cpu(), truth.float())


def test_a_gradient_is_of_the_scores_that_were_summed():
    fsa = fsa_of("0 1 1 0;0 1 2 0;1 2 -1 0;2").requires_grad_(True)
    scores = fsa.scores
    sums = fsa.get_forward_scores(True, True)[-1] + fsa.get_tot_scores(True, True)[0]
    fsa.scores = torch.tensor([9.0, 0, 0])
    assert torch.autograd.grad(sums, scores)[0].tolist() == pytest.approx([1, 1, 2])


def test_cycles_are_summed():
    loop = fsa_of(f"0 0 1 {math.log(0.75)};0 1 -1 0;1").requires_grad_(True)
    total = loop.get_tot_scores(True, True)
    assert total.exp().item() == pytest.approx(4)
    assert torch.autograd.grad(total, loop.scores)[0].tolist() == pytest.approx([3, 1])
    assert loop.get_arc_post(True, True).exp().tolist() == pytest.approx([3, 1])
    assert k2.shortest_path(loop, True).labels.tolist() == [-1]
    with pytest.raises(ValueError, match="has a cycle"):
        loop.get_forward_scores(True, True).sum().backward()
    with pytest.raises(ValueError, match="state 0"):
        k2.ctc_topo(2).get_tot_scores(True, True)


def test_an_empty_member_does_not_spoil_the_gradient():
    batch = k2.create_fsa_vec([k2.linear_fsa([1]), fsa_of("0 1 1 0;2")]).requires_grad_(True)
    (batch.get_tot_scores(True, True) ** 2).sum().backward()
    assert batch.grad.tolist() == [0, 0, 0]


@pytest.mark.parametrize("bad", [math.nan, math.inf])
@pytest.mark.parametrize(
    "call",
    [
        lambda fsa: fsa.get_tot_scores(True, True),
        lambda fsa: fsa.get_backward_scores(True, False),
        lambda fsa: k2.shortest_path(fsa, True),
        lambda fsa: k2.random_paths(fsa, True, 2),
        k2.determinize,
        k2.remove_epsilon,
    ],
)
def test_bad_scores_are_named(call, bad, real_device):
    fsa = rough_fsa(0).to(real_device)
    fsa.scores[3] = bad
    with pytest.raises(ValueError, match=f"score 3 is {bad}"):
        call(fsa)


@pytest.mark.parametrize("seed", range(8))
def test_the_shortest_path(seed, real_device):
    fsa = rough_fsa(seed, in_order=seed % 2).to(real_device).requires_grad_(True)
    expected = max(paths_of(fsa), key=lambda path: path.score)
    best = k2.shortest_path(k2.index_fsa(k2.create_fsa_vec([fsa]), ints([-1, 0])), True)
    assert (best.ids - 1).tolist() == list(expected.arcs)
    assert k2.get_aux_labels(best) == [[], list(along(fsa, "aux_labels", expected))]
    best.scores.sum().backward()
    assert fsa.grad.nonzero().flatten().tolist() == sorted(expected.arcs)


@pytest.mark.parametrize("seed", range(4))
def test_paths_are_drawn_in_proportion(seed, real_device):
    batch, count = batch_of(seed), 500
    drawn = k2.random_paths(batch.to(real_device), True, count).tolist()
    assert list(map(len, drawn)) == [count, 0, count, 0]
    times = Counter(tuple(arc - batch[0].num_arcs for arc in path) for path in drawn[2])
    paths = paths_of(batch[2])
    total = sum(math.exp(path.score) for path in paths)
    assert times.keys() <= {path.arcs for path in paths}
    for path in paths:
        assert abs(times[path.arcs] - count * math.exp(path.score) / total) <= 1


def test_pruning_keeps_the_likely_arcs_and_every_state(real_device):
    batch = batch_of(1).to(real_device)
    batch.ids = torch.arange(batch.num_arcs, device=real_device)
    chances = brute_force(batch.to("cpu"), batch.scores.cpu().double(), True)["arc_post"].exp()
    pruned = k2.prune_on_arc_post(batch, 0.1, True)
    assert 0 < pruned.num_arcs < batch.num_arcs
    assert pruned.ids.tolist() == (chances >= 0.1).nonzero().flatten().tolist()
    assert torch.equal(pruned.arcs.row_splits(1), batch.arcs.row_splits(1))


@pytest.fixture
def lattices(real_device):
    """Words 5 or 6, and then 7 or nothing; one word alone; and no path."""
    first = "0 1 1 5 1;0 1 2 6 0.5;0 1 3 5 0;1 2 0 0 0;1 2 4 7 0.25;2 3 -1 -1 0;3"
    texts = first, "0 1 1 5 0;1 2 -1 -1 0;2", ""
    return k2.create_fsa_vec([fsa_of(text, acceptor=False) for text in texts]).to(real_device)


@pytest.mark.parametrize("is_ragged", [False, True])
def test_nbest_lists(lattices, is_ragged):
    if is_ragged:
        lattices.convert_attr_to_ragged_("aux_labels")
    nbest = k2.Nbest.from_lattice(lattices.requires_grad_(True), 50)
    assert k2.get_aux_labels(nbest.fsa) == [[5], [6], [5, 7], [6, 7], [5]]
    assert nbest.total_scores().tolist() == [[1, 0.5, 1.25, 0.75], [0], []]
    nbest.total_scores().values.sum().backward()
    assert lattices.grad.tolist() == [2, 2, 0, 2, 2, 4, 1, 1]
    assert k2.get_aux_labels(nbest.top_k(2).fsa) == [[5, 7], [5], [5], [5], [], []]
    assert k2.get_aux_labels(nbest.build_levenshtein_graphs())[2] == [5, 5, 7, 7]
    lattices.scores = lattices.scores.detach() * 2
    assert nbest.intersect(lattices).total_scores().tolist() == [[2, 1, 2.5, 1.5], [0], []]


def test_a_lattice_is_rescored_whole(lattices):
    lattices.lm_scores = lattices.scores.clone()
    model = k2.add_epsilon_self_loops(fsa_of("0 0 5 -3;0 0 6 -2;0 0 7 1;0 1 -1 0;1"))
    rescored = k2.nbest.whole_lattice_rescoring(lattices, model.to(lattices.device))
    assert k2.get_aux_labels(k2.one_best_decoding(rescored)) == [[6, 7], [5], []]
    assert rescored.get_tot_scores(True, False).tolist() == [-1, -3, -math.inf]
