"""Automata whose arcs, or tensors of scores, are on a GPU."""

import pickle

import pytest
import torch
from automata_truth import random_fsa
from torch.testing import assert_close

import pathsum


@pytest.mark.parametrize("moves_arcs", [False, True])
def test_totals_and_gradients_are_on_the_tensors_device(real_device, moves_arcs):
    a, b = random_fsa(1, cyclic=True), pathsum.closure(pathsum.linear_fsa([1]))

    def total_and_gradient(device):
        scores = torch.tensor(a.scores, device=device, requires_grad=True)
        operands = [fsa.to(device) if moves_arcs else fsa for fsa in (a.with_scores(scores), b)]
        total = pathsum.total_score(pathsum.push(pathsum.intersect(*operands)))
        return total, torch.autograd.grad(total, scores)[0]

    results = total_and_gradient(real_device)
    assert {result.device.type for result in results} == {real_device.type}
    assert results[1].any()
    assert_close(results, total_and_gradient("cpu"), check_device=False)


def test_everything_that_takes_an_automaton_takes_one_on_a_gpu(gpu_backend, tmp_path):
    words = pathsum.NgramLm.estimate(["a b", "b"], 2).to_fsa(backoff="exact")
    moved = words.to("cuda")
    tokens = pathsum.Tokens(["<blk>", "|", "a", "b"])
    for operation in (pathsum.determinize, pathsum.minimize):
        assert (operation(moved).device, operation(moved)) == ("cuda:0", operation(words))
    assert pathsum.build_hlg(tokens, moved) == pathsum.build_hlg(tokens, words)
    assert (moved.to_text(), moved.to_svg()) == (words.to_text(), words.to_svg())
    moved.write(tmp_path / "words.fsa")
    assert pathsum.Fsa.read(tmp_path / "words.fsa") == words
    unpickled = pickle.loads(pickle.dumps(moved))
    assert (unpickled.device, unpickled) == ("cuda:0", words)
