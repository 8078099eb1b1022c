"""The core's dense intersection, on each device, and its recognition of CTC graphs."""

import itertools
import math

import numpy as np
import pytest
from backends import GPU_BACKENDS, Backend, activated
from dense_truth import UNPRUNED, lattice_of, random_frames, random_graph, rows_of

import pathsum
from pathsum import Fsa, LimitError
from pathsum._devices import as_numpy

ENDINGS = ["final", "partial", "open"]
GPU = Backend("emulated-cuda")


@pytest.fixture(params=["baseline", *GPU_BACKENDS])
def place(request):
    with activated(request.param):
        yield Backend(request.param)


def prepared(place, graphs, utterances, pruning=UNPRUNED, ending="final", limit=2**30):
    """A call of the core. There is one graph, or one for each utterance."""
    batch = Fsa.batch(Fsa(arcs) if arcs else Fsa() for arcs in graphs)
    moved = batch.to("cuda" if place.is_gpu else "cpu")
    firsts = np.cumsum([0, *(len(frames) + 1 for frames in utterances)]).tolist()
    segments = [(at % len(graphs), firsts[at], len(each)) for at, each in enumerate(utterances)]
    rows = place.put(np.concatenate([rows_of(frames) for frames in utterances]))
    arguments = moved._fsa, rows, segments, pruning, ending, [], (1, limit, 0, None)
    return lambda: pathsum._paths._core.intersect_dense(*arguments)


def assert_as_the_truth(place, graphs, utterances, pruning=UNPRUNED, ending="final", **options):
    """Returns how many arcs the lattices have."""
    (made, maps), _ = prepared(place, graphs, utterances, pruning, ending, **options)()
    origins = iter(zip(*(as_numpy(arcs).tolist() for arcs, _ in maps), strict=True))
    first_arcs, first_row = np.cumsum([0, *map(len, graphs)]), 0
    for at, (lattice, frames) in enumerate(zip(Fsa._of(made).to("cpu"), utterances, strict=True)):
        first_arc = first_arcs[at % len(graphs)]
        expected = [
            (*arc, origin + first_arc * (origin >= 0), first_row + frame)
            for *arc, origin, frame in lattice_of(graphs[at % len(graphs)], frames, pruning, ending)
        ]
        columns = lattice.sources, lattice.destinations, lattice.labels, lattice.scores
        assert [(*arc, *next(origins)) for arc in zip(*columns, strict=True)] == expected
        assert lattice == (Fsa([arc[:4] for arc in expected]) if expected else Fsa())
        first_row += len(frames) + 1
    return made.num_arcs


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("output_beam", [0.01, 2, math.inf])
def test_a_graph_for_each_utterance(place, ending, output_beam):
    graphs = [[], *(random_graph(seed, 2 + seed, 4 * seed) for seed in range(9)), []]
    utterances = [random_frames(at, at * 3 % 7) for at in range(len(graphs))]
    pruning = (math.inf, output_beam, *UNPRUNED[2:])
    assert assert_as_the_truth(place, graphs, utterances, pruning, ending) > 20


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("pruning", [(1.3, 3, 0, 1), (2.1, 1, 6, 40), (5.7, 4, 2, 12)])
def test_a_pruned_search_of_a_large_shared_graph(place, ending, pruning):
    graph, utterances = random_graph(0, 700, 3500), [random_frames(at, 14 - at) for at in range(2)]
    assert assert_as_the_truth(place, [graph], utterances, pruning, ending) > 12


def test_the_output_beam_keeps_just_the_arcs_of_good_paths(place):
    graph, frames = random_graph(3, 3, 9), random_frames(1, 4)
    rows, paths = rows_of(frames), {}
    for path in itertools.product(range(len(graph)), repeat=5):
        arcs = [graph[at] for at in path]
        if arcs[0][0] == 0 and all(a[1] == b[0] for a, b in itertools.pairwise(arcs)):
            paths[path] = sum(arc[3] + rows[at, arc[2] + 1] for at, arc in enumerate(arcs))
    good = [path for path, score in paths.items() if score > max(paths.values()) - 2]
    (_, maps), _ = prepared(place, [graph], [frames], (math.inf, 2, *UNPRUNED[2:]))()
    found = set(zip(*(as_numpy(arcs).tolist() for arcs, _ in maps), strict=True))
    assert len(good) > 2
    assert found == {(arc, frame) for path in good for frame, arc in enumerate(path)}


def test_a_state_with_tens_of_thousands_of_arcs(place):
    hub = [(0, 1 + at % 1500, at % 4, -(at % 61) / 8) for at in range(20_000)]
    graph = hub + [(1 + at, 1501, -1, -(at % 7)) for at in range(1500)]
    assert assert_as_the_truth(place, [graph], [random_frames(0, 1)], (6.3, 3, 0, 50)) > 500


@pytest.mark.parametrize("mask", [-1e4, -1e30])
def test_rounding_never_disconnects_a_lattice(place, mask):
    frames = np.random.default_rng(0).normal(size=(40, 4)).astype(np.float32)
    frames[10:12] += mask
    graph = [(*arc[:3], arc[3] * math.pi) for arc in random_graph(1)]
    (made, _), _ = prepared(place, [graph], [frames], (math.inf, 1e-6, *UNPRUNED[2:]))()
    assert made.num_arcs > 40
    assert pathsum.connect(Fsa._of(made)) == Fsa._of(made)


def test_a_long_search_drops_dead_states_to_fit():
    """The states of all its frames would take 1.8 MB."""
    graph = [
        (state, (4 * state + arc) % 256, arc, -(state % 5))
        for state in range(256)
        for arc in range(4)
    ]
    graph += [(255, 256, -1, 0)]
    frames = np.random.default_rng(0).integers(-80, 0, (600, 4)) / 8
    pruning = (math.inf, 0.5, *UNPRUNED[2:])
    results = [
        prepared(Backend("baseline"), [graph], [frames], pruning, limit=limit)()[0][0]
        for limit in (700_000, 2**30)
    ]
    assert results[0].num_arcs > 600
    assert results[0].equals(results[1])


@pytest.mark.parametrize("limit", [1, 3000, 20_000])
def test_tiny_budgets_are_refused(place, limit):
    with pytest.raises(LimitError, match=f"outgrew memory_limit, which is {limit} bytes"):
        prepared(place, [random_graph(0, 50, 400)], [random_frames(0, 20)], limit=limit)()


def test_errors_name_their_place(place):
    frames = random_frames(0, 3)
    with pytest.raises(ValueError, match="arc 1 of graph 1 has label 4, but the scores have 4 cl"):
        prepared(
            place, [random_graph(0), [(0, 0, 0, 0), (0, 0, 4, 0), (0, 1, -1, 0)]], [frames] * 2
        )()
    with pytest.raises(ValueError, match="score at frame 0 is too large for float32"):
        prepared(place, [[(0, 0, 0, 3e38), (0, 1, -1, 0)]], [np.full((2, 1), 3e38)])()
    with pytest.raises(ValueError, match="output beam 0, but both must be above 0"):
        prepared(place, [random_graph(0)], [frames], (1, 0, 0, 1))()


def activity_of(emulator, call):
    """What the call did, and the bytes that it added at its peak."""
    emulator.take_activity()
    before = emulator.take_activity().peak_bytes
    result = call()
    activity = emulator.take_activity()
    del result
    return activity, activity.peak_bytes - before


@pytest.mark.parametrize(("frames", "utterances"), [(2, 1), (40, 1), (2, 12)])
def test_launches_and_waits_do_not_grow(emulator, frames, utterances):
    graph = [(0, 0, 0, 0), (0, 0, 1, -1), (0, 1, -1, 0)]
    activity, _ = activity_of(
        emulator, prepared(GPU, [graph], [np.zeros((frames, 2))] * utterances)
    )
    assert (len(activity.launches), activity.host_waits) == (8, 15)


def test_a_batch_that_does_not_fit_is_split(emulator):
    job = [random_graph(0, 30, 120)], [random_frames(at, 8) for at in range(5)], (9.1, 1, 0, 99)
    whole, needed = activity_of(emulator, prepared(GPU, *job))
    split, used = activity_of(emulator, prepared(GPU, *job, limit=needed // 2))
    assert used <= needed // 2
    assert len(split.launches) > len(whole.launches)
    assert assert_as_the_truth(GPU, *job, limit=needed // 2) > 40


def test_a_search_that_outgrows_its_room_starts_again(emulator):
    """With no scores to tell them apart, all 300 states stay, though 2 were asked for."""
    graph = [(state, (7 * state + arc) % 300, 0, 0) for state in range(300) for arc in range(7)]
    job = [[*graph, (299, 300, -1, 0)]], [np.zeros((6, 1))], (1, 1, 0, 2)
    activity, _ = activity_of(emulator, prepared(GPU, *job))
    assert sum("DenseSearch" in each.kernel for each in activity.launches) > 4
    for seed in range(2):
        emulator.set_seed(seed)
        assert assert_as_the_truth(GPU, *job) > 300


def test_each_allocation_may_fail(emulator):
    call = prepared(GPU, [random_graph(0)], [random_frames(0, 3)])
    emulator.take_activity()
    before = emulator.take_activity().peak_bytes
    for allocations in itertools.count():
        emulator.fail_allocation(allocations)
        try:
            call()
            break
        except LimitError:
            pass
        finally:
            emulator.fail_allocation(-1)
        emulator.take_activity()
        assert emulator.take_activity().peak_bytes == before
    assert allocations > 10


def ctc_targets(*graphs):
    labels, lengths = pathsum._core.ctc_targets(Fsa.batch(graphs)._fsa, (1, 2**30, 0, None))
    return labels.tolist(), lengths.tolist()


def test_ctc_graphs_are_recognised_in_any_order():
    targets = [[], [2], [1, 1, 3, 2, 2]]
    built = pathsum.ctc_graph(targets)
    composed = pathsum.compose(pathsum.ctc_topology(4), pathsum.linear_fsa(targets))
    for graphs in built, pathsum.arc_sort(composed):
        assert ctc_targets(graphs) == ([2, 1, 1, 3, 2, 2], [0, 1, 5])


def test_no_other_graph_is_taken_for_ctcs():
    graph = pathsum.ctc_graph([1, 1, 2])
    arcs = np.c_[graph.sources, graph.destinations, graph.labels, graph.scores]
    others = [Fsa(), Fsa([(0, 0, 0, 0), (0, 1, 1, 0), (1, 1, 1, 0), (1, 0, 0, 0)])]
    for at, (_, destination, label, _) in enumerate(arcs):
        others += [Fsa(np.delete(arcs, at, 0)), Fsa(np.r_[arcs, arcs[[at]]])]
        changes = [(3, -1)] + [(2, label + 1), (1, (destination + 1) % 7)] * bool(label != -1)
        for column, value in changes:
            changed = arcs.copy()
            changed[at, column] = value
            others.append(Fsa(changed))
    assert ctc_targets(*others) == ([], [-1] * len(others))
