"""Graphs on another device. With a GPU, the other files' `real_device` tests cover it too."""

import numpy as np
import pretend_device
import pytest
import torch
from k2_truth import acceptor_of, contents, ints, rough_fsa

import pathsum.k2 as k2


def results_on(device):
    source = k2.create_fsa_vec([rough_fsa(seed, labels=1) for seed in range(3)]).requires_grad_(
        True
    )
    batch = source.to(device)
    acceptors = k2.Fsa(k2.to_tensor(batch))
    batch.labels[batch.labels == 5] = 0
    made = [
        k2.top_sort(k2.arc_sort(k2.connect(batch))),
        k2.remove_epsilon(k2.determinize(batch)),
        k2.expand_ragged_attributes(k2.invert(batch)),
        k2.compose(batch, acceptors, inner_labels="inner"),
        k2.intersect_device(batch, acceptors, ints([2, 0, 0])),
        k2.cat([k2.index_fsa(batch, ints([2, -1])), batch[1]]),
        k2.shortest_path(k2.prune_on_arc_post(batch, 0.01, True), True),
        k2.Nbest.from_lattice(batch, 10).top_k(2).fsa,
        k2.ctc_graph([[1, 1]], device=device),
    ]
    assert {fsa.device.type for fsa in made} == {device.type}
    sums = [fsa.get_tot_scores(True, True) for fsa in made[:-1]] + [batch.get_arc_post(True, True)]
    torch.cat(sums).clamp_min(-50).sum().backward()
    return [contents(fsa) for fsa in made], source.grad


def test_results_stay_on_a_device_that_the_core_cannot_use():
    expected, gradient = results_on(torch.device("cpu"))
    with pretend_device.Dispatch(), pretend_device.Literals():
        found, found_gradient = results_on(pretend_device.DEVICE)
    assert found == expected
    torch.testing.assert_close(found_gradient, gradient)


@pytest.mark.parametrize("has_epsilons", [True, False])
def test_the_core_works_on_a_gpus_arrays_in_place(gpu_backend, has_epsilons):
    core, limits = k2._arcs._core, k2._calls.ON_HOST
    a, b = rough_fsa(1, labels=1), acceptor_of(rough_fsa(2, labels=1))

    def lent(fsa, outputs=None):
        arrays = fsa.arcs.values(), *fsa.arcs._both_offsets()
        graph = core.k2_borrow(*(gpu_backend.put(array.numpy()) for array in arrays), False)
        return core.k2_view(graph, False, has_epsilons, outputs)

    made, _ = core.compose(lent(a, gpu_backend.put(a.aux_labels.numpy())), lent(b), False, limits)
    expected = k2.compose(a, b, has_epsilons)
    assert made.gpu == 0
    assert expected.num_arcs > 0
    for capsule, truth in [
        (core.k2_arcs(made), expected.arcs.values()),
        (core.k2_outputs(made), expected.aux_labels),
        (core.k2_offsets(made)[1], expected.arcs.row_splits(1)),
    ]:
        assert np.from_dlpack(core.copy_to(capsule, None)).tolist() == truth.tolist()
