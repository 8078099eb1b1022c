"""The automaton itself: its layout, its attributes, writes to it, and batches."""

import copy
import math
import pickle

import pytest
import torch
from k2_truth import contents, fsa_of, ints, rough_fsa

import pathsum.k2 as k2
from pathsum.k2 import fsa_properties as bits


@pytest.fixture
def fsa(real_device):
    return fsa_of("0 1 2 7 0.5;0 1 1 0 -1;1 2 -1 -1 0.25;2", acceptor=False).to(real_device)


def best(fsa):
    return fsa.get_tot_scores(True, False).item()


def test_the_layout_is_k2s(fsa):
    rows = fsa.arcs.values()
    assert rows[:, :3].tolist() == [[0, 1, 2], [0, 1, 1], [1, 2, -1]]
    assert rows[:, 3].view(torch.float32).tolist() == [0.5, -1, 0.25]
    assert (fsa.shape, fsa.arcs.row_splits(1).tolist()) == ((3, None), [0, 2, 3, 3])
    batch = k2.create_fsa_vec([fsa, fsa])
    assert (batch.shape, batch.arcs.tot_sizes()) == ((2, None, None), [2, 6, 6])
    assert k2.to_tensor(batch).tolist() == [2, 0, 0, 3, 6, 0, 3, 6, *rows.flatten().tolist() * 2]
    assert contents(k2.Fsa(k2.to_tensor(batch), batch.aux_labels)) == contents(batch)


@pytest.mark.parametrize(
    ("text", "missing"),
    [
        ("0 1 1 0;1 2 -1 0;2", 0),
        ("", bits.NONEMPTY),
        ("0 0 1 0;0 1 -1 0;1", bits.TOPSORTED_AND_ACYCLIC),
        ("0 1 1 0;1 0 1 0;1 2 -1 0;2", bits.TOPSORTED | bits.TOPSORTED_AND_ACYCLIC),
        ("0 1 1 0;0 1 1 0;1 2 -1 0;2", bits.ARC_SORTED_AND_DETERMINISTIC),
        ("0 2 -1 0;0 1 1 0;1 2 -1 0;2", bits.ARC_SORTED | bits.ARC_SORTED_AND_DETERMINISTIC),
        ("0 1 0 0;1 2 -1 0;2", bits.EPSILON_FREE),
        ("0 2 -1 0;1 2 -1 0;2", bits.ACCESSIBLE),
        ("0 1 1 0;0 2 -1 0;2", bits.COACCESSIBLE),
    ],
)
def test_properties(text, missing):
    assert fsa_of(text).properties == bits.ALL & ~missing


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
def test_writes_to_labels_take_effect_unannounced(mode, real_device):
    with mode():
        fsa = k2.linear_fsa([1, 5, 2], real_device)
        assert fsa.properties & bits.EPSILON_FREE
        fsa.labels[fsa.labels >= 5] = 0
        assert not fsa.properties & bits.EPSILON_FREE
        assert k2.remove_epsilon(fsa).labels.tolist() == [1, 2, -1]


def test_writes_that_pytorch_cannot_see_are_announced_as_in_k2():
    fsa = k2.linear_fsa([1])
    assert fsa.properties & bits.EPSILON_FREE
    fsa.labels.numpy()[0] = 0
    fsa.__dict__["_properties"] = None
    assert not fsa.properties & bits.EPSILON_FREE


def test_sorting_is_not_trusted_after_a_write_through_a_member(fsa):
    batch = k2.arc_sort(k2.create_fsa_vec([fsa]))
    assert k2.arc_sort(batch) is batch
    batch[0].labels[0] = 9
    assert k2.arc_sort(batch).labels.tolist() == [2, 9, -1]


@pytest.mark.parametrize(("column", "value"), [(0, 1), (1, 99), (1, -1), (2, -1), (2, -7)])
def test_a_write_that_breaks_the_arcs_is_an_error_and_no_crash(fsa, column, value):
    fsa.arcs.values()[0, column] = value
    with pytest.raises(ValueError, match="the arc from"):
        k2.top_sort(fsa)


def test_assigned_labels_are_repaired(fsa):
    labels = fsa.labels
    labels[:] = 0
    fsa.labels = labels
    assert fsa.labels.tolist() == [0, 0, -1]
    with pytest.raises(ValueError, match="has 3 for arc 2"):
        fsa.labels = ints([1, 2, 3], fsa.device)


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
def test_every_write_to_scores_counts(fsa, mode):
    with mode():
        fsa.scores *= 2
        assert best(fsa) == 1.5
        scores = torch.ones(3, device=fsa.device)
        fsa.scores = scores
        assert fsa.scores is scores or scores.is_inference()
        assert best(fsa) == 2
        fsa.scores[0] = 5
        assert best(fsa) == 6
        assert best(k2.Fsa.from_dict(fsa.as_dict())) == 6


def test_an_optimiser_trains_the_scores(fsa):
    fsa.scores = torch.nn.Parameter(fsa.scores.clone())
    optimiser = torch.optim.SGD([fsa.scores], lr=0.25)
    fsa.get_tot_scores(True, False).sum().backward()
    optimiser.step()
    assert best(fsa) == 0.25


def test_rescaling_by_a_parameter_has_the_right_gradient(fsa):
    scale = torch.tensor(3.0, requires_grad=True)
    fsa.scores = fsa.scores * scale
    fsa.get_tot_scores(True, False).sum().backward()
    assert scale.grad.item() == 0.75


def test_attributes_and_metadata(fsa):
    fsa.tokens, fsa.tokens_filler, fsa.note = ints([1, 2, 3], fsa.device), 8, "kept"
    fsa.is_odd = fsa.tokens % 2 == 1
    looped = k2.add_epsilon_self_loops(fsa.rename_tensor_attribute_("tokens", "phones"))
    assert (looped.phones.tolist(), looped.note) == ([8, 1, 2, 8, 3], "kept")
    assert looped.is_odd.tolist() == [False, True, False, False, True]
    del looped.note, looped.phones
    assert not any(hasattr(looped, name) for name in ("note", "phones", "tokens"))
    assert fsa.convert_attr_to_ragged_("aux_labels").aux_labels.tolist() == [[7], [], [-1]]
    with pytest.raises(ValueError, match="2 rows, but there are 3 arcs"):
        fsa.tokens = ints([1, 2], fsa.device)
    with pytest.raises(AttributeError, match="cannot be assigned"):
        fsa.num_arcs = 1


def test_inverting_swaps_the_symbols_too(fsa):
    fsa.labels_sym = "inputs"
    inverse = fsa.invert()
    assert (inverse.labels.tolist(), inverse.aux_labels.tolist()) == ([7, 0, -1], [2, 1, -1])
    assert dict(inverse.named_non_tensor_attr()) == {"aux_labels_sym": "inputs"}
    assert contents(inverse.invert_()) == contents(fsa)


def test_copies(real_device):
    fsa = rough_fsa(0).to(real_device).requires_grad_(True)
    before = contents(fsa)
    for duplicate in (fsa.clone(), copy.deepcopy(fsa), pickle.loads(pickle.dumps(fsa))):
        assert contents(duplicate) == before
        assert duplicate.requires_grad
        duplicate.ids[0] = duplicate.labels[0] = 50
        assert contents(fsa) == before
    fsa.clone().to("cpu").scores.sum().backward()
    assert fsa.grad.tolist() == [1] * fsa.num_arcs
    assert not fsa.detach().requires_grad


def test_arcs_may_move_to_shared_memory():
    for fsa in (k2.linear_fsa([1, 2]), k2.linear_fsa([1, 2]).clone()):
        assert best(fsa) == 0
        fsa.as_dict()["arcs"].share_memory_()
        fsa.scores += 1
        assert best(fsa) == 3


def test_batches_are_joined_and_indexed(real_device):
    members = [rough_fsa(seed, arcs=5 + seed).to(real_device) for seed in range(3)]
    members[1].requires_grad_(True)
    batch = k2.cat([k2.Fsa.from_fsas(members[:2]), k2.create_fsa_vec(members[2:])])
    assert [contents(member) for member in batch] == [contents(member) for member in members]
    chosen = k2.index_fsa(batch, torch.tensor([1, -1, 2, 1]))
    assert chosen[1].shape == (0, None)
    assert [contents(chosen[at]) for at in (0, 2, 3)] == [contents(members[at]) for at in (1, 2, 1)]
    (chosen.scores.sum() + chosen[0].scores.sum()).backward()
    assert members[1].grad.tolist() == [3] * 6
    del members[0].ids
    assert not hasattr(k2.cat(members), "ids")
    with pytest.raises(AttributeError, match="'ids'"):
        k2.create_fsa_vec(members)
    with pytest.raises(ValueError, match="3"):
        k2.index_fsa(batch, ints([3]))


def test_scores_become_stochastic(fsa):
    fsa.set_scores_stochastic_(torch.tensor([0, math.log(3), 5], device=fsa.device))
    assert fsa.scores.exp().tolist() == pytest.approx([0.25, 0.75, 1])


@pytest.mark.parametrize(
    ("stored", "words"),
    [
        ([[1, 2, -1, 0], [0, 1, 1, 0]], "order of their sources"),
        ([[0, 5, 1, 0], [0, 1, -1, 0]], "leads to no state"),
        ([[0, 1, 1]], r"shape \[1, 3\]"),
        ([9, 0, 0, 2], r"shape \[4\]"),
        ([1, 0, 0, 2, 0, 2, 0, 1, -1, 0], "do not cover"),
        ([2, 0, 0, 4, 2, 0, 1, 1, 0, 1, -1, 0], "must rise"),
    ],
)
def test_bad_arcs(stored, words):
    with pytest.raises(ValueError, match=words):
        k2.Fsa(ints(stored))
