"""`RnntDecodingStreams`, against a search that keeps its states in a dict."""

import random

import pytest
import torch
from torch.testing import assert_close

import pathsum.k2 as k2

CLASSES, HISTORY = 4, 2


def random_graph(seed, states=4, arcs_per_state=5):
    rng = random.Random(seed)
    lines = []
    for source in range(states):
        ends = [(rng.randrange(states), rng.randrange(CLASSES)) for _ in range(arcs_per_state)]
        lines += [f"{source} {to} {label} {-rng.random()}" for to, label in [*ends, (states, -1)]]
    graph = k2.Fsa.from_str("\n".join([*lines, str(states)]))
    graph.origin = torch.arange(1, graph.num_arcs + 1, dtype=torch.int32)
    return graph


def random_model(seed, frames):
    """[frames, *context, classes]"""
    generator = torch.Generator().manual_seed(seed)
    return torch.randn(frames, *[CLASSES] * (HISTORY + 1), generator=generator).log_softmax(-1)


def search(streams, config, models):
    """Returns the batch, and each frame's shape, contexts and logprobs."""
    batch, seen = k2.RnntDecodingStreams(streams, config), []
    for frame in torch.stack(models, 1):
        shape, contexts = batch.get_contexts()
        seen.append((shape, contexts, frame[(shape.row_ids(1), *contexts.T)]))
        batch.advance(seen[-1][2])
    batch.terminate_and_flush_to_streams()
    return batch, seen


def plain_search(graph, model, beam, most_states, most_contexts):
    """The states, with their best scores, before each frame."""
    arcs = list(zip(graph.arcs_as_tensor().tolist(), graph.scores.tolist(), strict=True))
    states, final = {((0,) * HISTORY, 0): 0.0}, graph.shape[0] - 1
    for frame in model:
        yield states
        reached = {}
        for (context, state), score in states.items():
            moves = [(arc[1], arc[2], weight) for arc, weight in arcs if arc[0] == state]
            for destination, label, weight in moves + [(state, 0, 0)] * (state != final):
                total = score + weight + frame[context][max(label, 0)].item()
                if (
                    label == 0
                    or (total if label > 0 else score + weight) >= max(states.values()) - beam
                ):
                    key = (*context[1:], label) if label > 0 else context, destination
                    reached[key] = max(reached.get(key, total), total)
        best = sorted(reached, key=reached.get, reverse=True)[:most_states]
        best = [key for key in best if reached[key] >= reached[best[0]] - beam]
        contexts = list(dict.fromkeys(context for context, _ in best))[:most_contexts]
        states = {key: reached[key] for key in best if key[0] in contexts}


@pytest.mark.parametrize("limits", [(99, 999, 999), (2.5, 999, 999), (99, 7, 999), (4, 12, 3)])
@pytest.mark.parametrize("seed", range(3))
def test_it_keeps_the_states_that_a_plain_search_does(limits, seed):
    graph, model = random_graph(seed), random_model(seed, 7)
    config = k2.RnntDecodingConfig(CLASSES, HISTORY, *limits)
    batch, seen = search([k2.RnntDecodingStream(graph)], config, [model])
    right = list(plain_search(graph, model, *limits))
    for (_, contexts, _), states in zip(seen, right, strict=True):
        assert list(map(tuple, contexts.tolist())) == sorted({context for context, _ in states})
    lattice = batch.format_output([7], allow_partial=True)
    scores = [states[key] for states in right for key in sorted(states)]
    assert_close(lattice.get_forward_scores(False, False)[:-1], torch.tensor(scores))
    has_origin = lattice.origin > 0
    labels = graph.labels[lattice.origin[has_origin] - 1]
    assert_close(lattice.labels[has_origin], labels.clamp(min=0))


def test_chunks_and_batch_mates_change_nothing():
    graphs, models = [random_graph(0), random_graph(1)], [random_model(0, 6), random_model(1, 6)]
    graphs[1].words = k2.RaggedTensor([[7, 8]] * graphs[1].num_arcs)
    config = k2.RnntDecodingConfig(CLASSES, HISTORY, beam=5, max_states=9, max_contexts=4)
    streams = [k2.RnntDecodingStream(graph) for graph in graphs]
    search(streams[::-1], config, [model[:2] for model in models[::-1]])
    together = search(streams, config, [model[2:] for model in models])[0].format_output([6, 4])
    for at, frames in enumerate([6, 4]):
        alone = search([k2.RnntDecodingStream(graphs[at])], config, [models[at]])[0]
        right = alone.format_output([frames])[0]
        assert together[at].arcs == right.arcs
        assert_close(together[at].origin, right.origin)
    assert together[0].words.numel() == 0
    assert together[1].words == right.words


def test_partial_results_and_no_frames():
    graph = k2.linear_fsa([1, 2, 3, 1, 2])
    config = k2.RnntDecodingConfig(CLASSES, HISTORY, 99, 99, 99)
    batch = search([k2.RnntDecodingStream(graph)], config, [random_model(0, 3)])[0]
    for frames, allow_partial, has_path in (3, False, False), (3, True, True), (0, True, False):
        lattice = k2.connect(batch.format_output([frames], allow_partial))
        assert (lattice.num_arcs > 0) == has_path


def test_the_gradient_reaches_the_graph_and_the_model():
    graph = random_graph(2).requires_grad_(True)
    config = k2.RnntDecodingConfig(CLASSES, HISTORY, 5, 9, 4)
    streams = [k2.RnntDecodingStream(graph) for _ in range(2)]
    batch, seen = search(streams, config, [random_model(0, 4), random_model(1, 4)])
    sizes = [shape.row_splits(1).diff().tolist() for shape, _, _ in seen]
    shape = k2.RaggedTensor([[[0] * size for size in frame] for frame in sizes]).shape
    log_probs = torch.cat([rows for _, _, rows in seen]).requires_grad_()
    scores = batch.format_output([4, 3], True, log_probs, shape).scores
    total = scores @ torch.rand(len(scores), generator=torch.Generator().manual_seed(0))
    total.backward()
    # Each arc's score is the sum of the two that its gradient reaches.
    assert_close((log_probs * log_probs.grad).sum() + graph.scores @ graph.grad, total)


def test_bad_arguments_leave_the_streams_as_they_were():
    config = k2.RnntDecodingConfig(CLASSES, HISTORY, 5, 9, 4)
    streams = [k2.RnntDecodingStream(k2.trivial_graph(most)) for most in (3, 4)]
    batch = k2.RnntDecodingStreams(streams, config)
    for logprobs, text in [
        (torch.zeros(2, 5), r"must be \[contexts, 4\]"),
        (torch.zeros(3, 4), "has 3 rows, but get_contexts gives 2"),
        (torch.full((2, 4), torch.nan), r"logprobs\[0\]\[0\] is nan"),
        (torch.zeros(2, 4), "has label 4 .* below vocab_size"),
    ]:
        with pytest.raises(ValueError, match=text):
            batch.advance(logprobs)
    with pytest.raises(ValueError, match=r"num_frames\[0\] is 1, but that stream has had 0"):
        batch.format_output([1, 0])
    with pytest.raises(ValueError, match="none twice"):
        k2.RnntDecodingStreams(streams * 2, config)
    with pytest.raises(ValueError, match="cannot change"):
        k2.RnntDecodingStreams(streams, k2.RnntDecodingConfig(5, HISTORY, 5, 9, 4))
    with pytest.raises(ValueError, match="the limit is 2"):
        k2.RnntDecodingStreams(streams, k2.RnntDecodingConfig(500, 9, 5, 9, 4))
