"""DenseFsaVec and the dense intersections, against a plain search in float64."""

import math

import numpy as np
import pytest
import torch
from automata_truth import shared_data
from dense_truth import (
    UNPRUNED,
    k2_graphs,
    lattice_of,
    plain_total,
    random_frames,
    random_graph,
    rows_of,
)
from torch.testing import assert_close

from pathsum import PathsumWarning, k2
from pathsum.k2 import _dense, _dense_totals

SEGMENTS = [(2, 1, 3), (0, 0, 6), (2, 0, 5), (1, 4, 0)]
GRAPHS = [random_graph(seed) for seed in range(4)]
LARGE = random_graph(0, 12, 1100)


def log_probs(device="cpu", sequences=3, frames=6):
    return torch.tensor(
        np.stack([random_frames(at, frames) for at in range(sequences)]), device=device
    )


def dense_of(scores, rows=SEGMENTS):
    return k2.DenseFsaVec(scores, torch.tensor(rows, device=scores.device))


def cut(scores, rows=SEGMENTS):
    return [scores[sequence, start : start + length] for sequence, start, length in rows]


def arcs_of(lattices):
    rows = lattices.arcs.values()[:, :3].tolist()
    return [(*row, score) for row, score in zip(rows, lattices.scores.tolist(), strict=True)]


def test_scores_have_k2s_layout_and_a_gradient(real_device):
    scores = log_probs(real_device).requires_grad_()
    dense = k2.DenseFsaVec(scores, torch.tensor([(2, 1, 3), (0, 4, 4), (2, 2, 0)]), 2)
    parts = cut(scores.detach().cpu().numpy(), [(2, 1, 3), (0, 4, 2), (2, 2, 0)])
    assert_close(dense.scores.cpu(), torch.tensor(np.concatenate(list(map(rows_of, parts)))))
    assert (dense.dim0(), dense.duration.tolist()) == (3, [3, 2, 0])
    assert dense.dense_fsa_vec.shape().row_splits(1).tolist() == [0, 4, 7, 8]
    assert dense.to(real_device) is dense
    dense.scores.backward(torch.ones_like(dense.scores))
    assert scores.grad[..., 0].tolist() == [[0, 0, 0, 0, 1, 1], [0] * 6, [0, 1, 1, 1, 0, 0]]


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float64])
def test_scores_of_other_types(dtype):
    scores, results = log_probs().to(dtype).requires_grad_(), []
    for given in scores, scores.float():
        lattices = k2.intersect_dense(k2_graphs(GRAPHS), dense_of(given), 2)
        totals = sum(each.get_tot_scores(False, True) for each in (lattices, lattices.clone()))
        results.append((totals, torch.autograd.grad(totals.sum(), scores)[0]))
    assert_close(*results, atol=0.02, rtol=0)


def test_as_ordinary_acceptors():
    scores = torch.arange(4.0).view(1, 2, 2)
    acceptors = k2.convert_dense_to_fsa_vec(dense_of(scores, [(0, 1, 0), (0, 0, 2)]))
    expected = [(0, 1, 0, 0), (0, 1, 1, 1), (1, 2, 0, 2), (1, 2, 1, 3), (2, 3, -1, 0)]
    assert arcs_of(acceptors) == [(0, 1, -1, 0), *expected]
    assert acceptors.get_tot_scores(True, False).tolist() == [0, 4]


@pytest.mark.parametrize(
    ("rows", "error"),
    [
        ([(3, 0, 1)], "segment 0 names sequence 3 of 3"),
        ([(0, 0, 1), (0, 2, 5)], "segment 1 has 5 frames from frame 2, but the scores have 6"),
        ([(0, -1, 1)], "from frame -1"),
        ([(0, 1)], r"has shape \[1, 2\]"),
    ],
)
def test_bad_segments(rows, error):
    with pytest.raises(ValueError, match=error):
        dense_of(log_probs(), rows)


@pytest.mark.parametrize("pruning", [(math.inf, 1.5, *UNPRUNED[2:]), (3.7, 2, 1, 4)])
def test_lattices_and_their_attributes(real_device, pruning):
    graphs, scores = k2_graphs(GRAPHS, real_device), log_probs(real_device)
    graphs.origin = torch.arange(graphs.num_arcs, dtype=torch.int32, device=real_device)
    graphs.words = k2.RaggedTensor(
        [[at] * (at % 3) for at in range(graphs.num_arcs)], device=real_device
    )
    graphs.name = "kept"
    names = {"seqframe_idx_name": "row", "frame_idx_name": "frame"}
    if pruning[0] == math.inf:
        lattices = k2.intersect_dense(graphs, dense_of(scores), pruning[1], **names)
    else:
        lattices = k2.intersect_dense_pruned(graphs, dense_of(scores), *pruning, **names)
    assert (lattices.name, lattices.shape) == ("kept", (4, None, None))
    assert lattices.num_arcs > 20
    first_arc = first_row = 0
    for at, frames in enumerate(cut(scores.cpu().numpy())):
        lattice, expected = lattices[at], lattice_of(GRAPHS[at], frames, pruning)
        assert arcs_of(lattice) == [arc[:4] for arc in expected]
        assert lattice.origin.tolist() == [first_arc + arc[4] for arc in expected]
        assert lattice.words.tolist() == [[arc] * (arc % 3) for arc in lattice.origin.tolist()]
        assert (
            lattice.frame.tolist()
            == (lattice.row - first_row).tolist()
            == [arc[5] for arc in expected]
        )
        first_arc, first_row = first_arc + len(GRAPHS[at]), first_row + len(frames) + 1


def assert_as_plain_sums(totals, graphs, lists, scores, rows, is_log=True):
    """Values and gradients, under uneven weights."""
    arc_scores = graphs.scores.double().split(list(map(len, lists)))
    truth = torch.stack(
        [
            plain_total(
                lists[at % len(lists)], arc_scores[at % len(lists)], frames.double(), is_log
            )
            for at, frames in enumerate(cut(scores, rows))
        ]
    )
    assert truth.isfinite().sum() >= min(2, len(rows))
    assert_close(totals, truth, atol=1e-5, rtol=1e-6)
    inputs = [each for each in (scores, graphs.scores) if each.requires_grad]
    weights = torch.arange(1.0, len(truth) + 1, device=scores.device) * truth.isfinite()
    assert_close(
        *(torch.autograd.grad(each, inputs, weights.double()) for each in (totals, truth)),
        atol=2e-5,
        rtol=1e-5,
    )


def random_scores(device, *shape):
    random = torch.Generator().manual_seed(0)
    return torch.randn(*shape, generator=random).to(device).requires_grad_()


@pytest.mark.parametrize("is_log", [False, True])
@pytest.mark.parametrize("trains_graphs", [False, True])
@pytest.mark.parametrize(
    "lists",
    [GRAPHS, GRAPHS[:1], [LARGE, GRAPHS[1], LARGE, GRAPHS[2]]],
    ids=["own", "one", "repeats"],
)
def test_totals_are_exact_at_any_beam_and_build_nothing(
    real_device, monkeypatch, lists, trains_graphs, is_log
):
    monkeypatch.setattr(_dense, "Search", None)
    graphs, scores = k2_graphs(lists, real_device), random_scores(real_device, 3, 6, 4)
    graphs.scores = graphs.scores + 0.01 * random_scores(real_device, graphs.num_arcs).detach() * (
        not is_log
    )
    graphs.requires_grad_(trains_graphs)
    totals = k2.intersect_dense(graphs, dense_of(scores), 0.1).get_tot_scores(True, is_log)
    assert_as_plain_sums(totals, graphs, lists, scores, SEGMENTS, is_log)


def test_gradients_flow_through_a_lattice(real_device):
    graphs = k2_graphs(GRAPHS, real_device).requires_grad_(True)
    scores = random_scores(real_device, 3, 6, 4)
    lattices = k2.intersect_dense_pruned(graphs, dense_of(scores), 1e20, 1e20, 0, 100)
    assert_as_plain_sums(lattices.get_tot_scores(True, True), graphs, GRAPHS, scores, SEGMENTS)


def test_a_map_pairs_graphs_with_segments_in_any_order():
    graphs, scores, partners = k2_graphs(GRAPHS), random_scores("cpu", 3, 6, 4), [2, 0, 2, 1]
    lattices = k2.intersect_dense(graphs, dense_of(scores), 1e20, a_to_b_map=torch.tensor(partners))
    rows = [SEGMENTS[at] for at in partners]
    assert_as_plain_sums(lattices.get_tot_scores(True, True), graphs, GRAPHS, scores, rows)
    assert_as_plain_sums(lattices.clone().get_tot_scores(True, True), graphs, GRAPHS, scores, rows)


def test_a_repeated_graph_is_prepared_once_and_never_taken_for_another():
    scores, rows = random_scores("cpu", 2, 5, 4), [(0, 0, 5), (1, 0, 4)]
    changed = [*LARGE[:7], (*LARGE[7][:3], 3.0), *LARGE[8:]]
    prepared = []
    for lists in [LARGE] * 2, [LARGE] * 2, [changed] * 2, [LARGE, changed]:
        graphs = k2_graphs(lists)
        lattices = k2.intersect_dense(graphs, dense_of(scores, rows), 1e20)
        assert_as_plain_sums(lattices.get_tot_scores(True, True), graphs, lists, scores, rows)
        assert_as_plain_sums(
            lattices.clone().get_tot_scores(True, True), graphs, lists, scores, rows
        )
        prepared.append(_dense_totals._prepared[-1])
    assert prepared[0] is prepared[1] is not prepared[2]


def test_totals_stay_exact_until_the_lattice_is_changed():
    def lattice():
        return k2.intersect_dense(k2_graphs(GRAPHS[:1]), dense_of(scores, [(0, 0, 6)]), 1)

    scores = random_scores("cpu", 1, 6, 4)
    exact, pruned = (each.get_tot_scores(True, True) for each in (lattice(), lattice().clone()))
    assert exact > pruned + 0.5
    read, shifted, watched = (lattice() for _ in range(3))
    assert read.get_forward_scores(True, True)[-1].item() == pytest.approx(pruned.item())
    assert read.get_tot_scores(True, True) == exact
    shifted.scores = shifted.scores + 1
    watched.scores.retain_grad()
    assert_close(shifted.get_tot_scores(True, True), pruned + 7)
    watched.get_tot_scores(True, True).backward()
    assert_close(watched.scores.grad.sum().item(), 7.0)


def test_later_writes_do_not_reach_a_lattice():
    graphs, scores = k2_graphs(GRAPHS), log_probs()
    expected = k2.intersect_dense(graphs, dense_of(scores), 2).clone()
    dense = dense_of(scores)
    scores += 1
    first = k2.intersect_dense(graphs, dense, 2)
    dense.scores[:, 1:] += 1
    second = k2.intersect_dense(graphs, dense, 2)
    dense.scores.zero_()
    graphs.scores.zero_()
    best = expected.get_tot_scores(False, False)
    assert_close(second.get_tot_scores(False, False), best + dense.duration)
    assert arcs_of(first) == arcs_of(expected)


def test_a_write_to_scores_in_training_is_an_error():
    scores = log_probs().requires_grad_().clone()
    dense = dense_of(scores)
    scores += 1
    with pytest.raises(RuntimeError, match="changed in place after it was given"):
        k2.ctc_loss(k2.ctc_graph([[1]] * 4), dense)


def test_a_lattice_keeps_the_gradient_mode_that_it_was_made_in():
    scores = random_scores("cpu", 3, 6, 4)
    dense, graphs = dense_of(scores), k2_graphs(GRAPHS)
    recorded = k2.intersect_dense(graphs, dense, 2)
    with torch.no_grad():
        unrecorded = k2.intersect_dense(graphs, dense, 2)
        assert recorded.num_arcs > 0
    assert recorded.scores.requires_grad
    assert not unrecorded.get_tot_scores(True, True).requires_grad
    assert not unrecorded.scores.requires_grad
    with torch.inference_mode():
        assert arcs_of(k2.intersect_dense(k2_graphs(GRAPHS), dense_of(scores + 0), 2)) == arcs_of(
            recorded
        )


def test_no_path_no_graph_and_no_segment(real_device):
    graphs = k2.index_fsa(k2.linear_fsa([[1, 2, 3]], real_device), torch.tensor([0, -1]))
    dense = dense_of(torch.zeros(1, 2, 4, device=real_device), [(0, 0, 2)] * 2)
    for lattices in (
        k2.intersect_dense(graphs, dense, 5),
        k2.intersect_dense_pruned(graphs, dense, 9, 5, 0, 9),
    ):
        assert lattices.get_tot_scores(False, True).tolist() == [-math.inf] * 2
        assert (lattices.num_arcs, k2.shortest_path(lattices, True).num_arcs) == (0, 0)
    partial = k2.intersect_dense_pruned(graphs, dense, 9, 5, 0, 9, allow_partial=True)
    assert partial.labels.tolist() == [1, 2, -1]
    nothing = k2.DenseFsaVec(
        torch.zeros(1, 2, 4, device=real_device), torch.zeros(0, 3, dtype=torch.int32)
    )
    lattices = k2.intersect_dense(graphs[0], nothing, 5)
    assert (lattices.get_tot_scores(True, True).shape, lattices.num_arcs) == ((0,), 0)


def test_the_beam_narrows_to_the_size_that_was_asked_for():
    graphs, dense = k2_graphs(GRAPHS), dense_of(log_probs())
    whole = k2.intersect_dense(graphs, dense, 1e20)
    with pytest.warns(PathsumWarning, match="output_beam was cut to"):
        narrow = k2.intersect_dense(graphs, dense, 1e20, max_arcs=whole.num_arcs // 2).clone()
    assert 0 < narrow.num_arcs <= whole.num_arcs // 2
    assert_close(narrow.get_tot_scores(True, False), whole.get_tot_scores(True, False))


def test_bad_arguments():
    graphs, scores = k2_graphs(GRAPHS), log_probs()
    dense = dense_of(scores)
    with pytest.raises(ValueError, match="4 graphs for 2 segments"):
        k2.intersect_dense(graphs, dense_of(scores, SEGMENTS[:2]), 1)
    with pytest.raises(ValueError, match=r"a_to_b_map\[1\] names segment 4 of 4"):
        k2.intersect_dense(graphs, dense, 1, a_to_b_map=torch.tensor([0, 4, 1, 1]))
    with pytest.raises(ValueError, match="search_beam is nan"):
        k2.intersect_dense_pruned(graphs, dense, math.nan, 1, 0, 5)
    with pytest.raises(ValueError, match="min_active_states is 6 and max_active_states 5"):
        k2.intersect_dense_pruned(graphs, dense, 1, 1, 6, 5)
    with pytest.raises(ValueError, match="two attributes named 'labels'"):
        k2.intersect_dense(graphs, dense, 1, frame_idx_name="labels")
    with pytest.raises(ValueError, match="has label 3, but the scores have 3 classes"):
        k2.intersect_dense(graphs, dense_of(scores[..., :3]), 1).get_tot_scores(True, True)
    scores[0, 4, 2] = math.nan
    with pytest.raises(ValueError, match="segment 1 has nan at frame 4, class 2"):
        k2.intersect_dense_pruned(graphs, dense_of(scores), 1, 1, 0, 5)
    k2.intersect_dense_pruned(graphs, dense, 1, 1, 0, 5)
    graphs.scores[3] = math.nan
    with pytest.raises(ValueError, match="nan"):
        k2.intersect_dense_pruned(graphs, dense, 1, 1, 0, 5)


def test_the_private_form_maps_arcs_to_both_operands():
    graphs, dense = k2_graphs(GRAPHS), dense_of(log_probs())
    arcs, in_graphs, in_scores = _dense.raw_intersect_dense(
        graphs.arcs, dense.dense_fsa_vec, None, 2
    )
    assert arcs == k2.intersect_dense(graphs, dense, 2).arcs
    assert_close(k2.Fsa(arcs).scores, graphs.scores[in_graphs] + dense.scores.flatten()[in_scores])


@pytest.mark.parametrize("allow_partial", [False, True])
def test_streams_give_the_lattices_of_their_frames_so_far(real_device, allow_partial):
    """Chunks are uneven, and streams change places, start late, and are resumed twice."""
    graph = k2_graphs([random_graph(2, 30, 90)], real_device)
    graph.origin = torch.arange(1, graph.num_arcs + 1, dtype=torch.int32, device=real_device)
    scores = log_probs(real_device, 3, 20)
    online = k2.OnlineDenseIntersecter(graph, 2, 1e20, 2.1, 0, 1000, allow_partial)
    states, done, arcs = [None, k2.DecodeStateInfo(), None], [0, 0, 0], 0
    for chunks in {0: 1, 1: 5}, {1: 0, 0: 4}, {2: 7}, {0: 9, 2: 1, 1: 12}:
        dense = dense_of(scores, [(at, done[at], length) for at, length in chunks.items()])
        before = [states[at] for at in chunks]
        online.decode(dense, before)
        lattices, after = online.decode(dense, before)
        for (at, length), state in zip(chunks.items(), after, strict=True):
            states[at], done[at] = state, done[at] + length
        so_far = dense_of(scores, [(at, 0, done[at]) for at in chunks])
        whole = k2.intersect_dense_pruned(
            graph, so_far, 1e20, 2.1, 0, 1000, allow_partial=allow_partial
        )
        assert lattices.arcs == whole.arcs
        assert lattices.origin.tolist() == whole.origin.tolist()
        arcs += whole.num_arcs
    assert arcs > 100


def test_a_streams_beam_carries_over_and_a_dead_stream_stays_empty():
    graph, scores = k2_graphs([random_graph(2, 30, 200)]), log_probs(frames=12)
    online = k2.OnlineDenseIntersecter(graph, 1, 3.3, 2.1, 2, 4)
    at_once, states = online.decode(dense_of(scores, [(0, 0, 12)]), [None])[0], [None]
    for start in range(0, 12, 2):
        lattices, states = online.decode(dense_of(scores, [(0, start, 2)]), states)
    assert lattices.num_arcs > 12
    assert lattices.arcs == at_once.arcs
    for frames in torch.full_like(scores, -math.inf), scores:
        lattices, states = online.decode(dense_of(frames, [(0, 0, 2)]), states)
        assert lattices.num_arcs == 0
    with pytest.raises(ValueError, match="state 0 comes of another graph"):
        k2.OnlineDenseIntersecter(k2.ctc_topo(3), 1, 9, 9, 0, 9).decode(
            dense_of(scores, [(0, 0, 2)]), states
        )


def test_decoding_with_an_hlg_that_k2_saved(real_device):
    folder = shared_data("k2")
    tokens, words = (
        k2.SymbolTable.from_file(folder / name) for name in ("tokens.txt", "words.txt")
    )
    lexicon = {
        word: said
        for word, *said in map(str.split, (folder / "lexicon.txt").read_text().splitlines())
    }
    sentences = [text.split() for text in ("GO FORWARD TEN METERS", "TURN LEFT")]
    scores = torch.full((2, 60, tokens["#0"]), -12.0)
    scores[..., 0] = -5
    for at, sentence in enumerate(sentences):
        path = [
            label for word in sentence for token in lexicon[word] for label in (tokens[token], 0)
        ]
        scores[at, range(len(path)), path] = 0
    with torch.serialization.safe_globals([(k2.RaggedTensor, "_k2.ragged.RaggedTensor")]):
        graph = k2.Fsa.from_dict(torch.load(folder / "HLG.pt", real_device))
    lattices = k2.get_lattice(scores.to(real_device), torch.tensor([60, 30]), graph)
    decoded = k2.get_aux_labels(k2.one_best_decoding(lattices))
    assert [[words[word] for word in sentence] for sentence in decoded] == sentences
