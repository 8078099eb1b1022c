"""The operations that rearrange and join automata, against brute force and OpenFst."""

import itertools
import math
from collections import defaultdict

import numpy as np
import pytest
import torch
from algebra_truth import assert_scores_are_summed, roughened
from automata_truth import combined, from_openfst, language, random_fsa, score_of, to_openfst

import pathsum
from pathsum import EPSILON, FINAL, Fsa, closure, concat, invert, project, replace, reverse, union

SEEDS = range(12)


def rough(seed, **options):
    return roughened(random_fsa(seed, transducer=seed % 2, **options), seed)


def rough_pair(seed):
    """Every mixture of acceptors and transducers."""
    return rough(seed, arcs=9), rough(100 + seed // 2, arcs=9)


def merged(entries):
    found = defaultdict(list)
    for key, score in entries:
        found[key].append(score)
    return {key: combined(scores, "log") for key, scores in found.items()}


def product(first, second):
    pairs = itertools.product(first.items(), second.items())
    return merged(((a[0] + b[0], a[1] + b[1]), s + t) for (a, s), (b, t) in pairs)


def assert_language(fsa, expected):
    assert language(fsa) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("seed", SEEDS)
def test_union_and_concat(seed):
    a, b = rough_pair(seed)
    assert_language(union(a, b), merged([*language(a).items(), *language(b).items()]))
    assert_language(concat(a, b), product(language(a), language(b)))


@pytest.mark.parametrize("seed", SEEDS)
def test_invert_project_and_reverse(seed):
    a = rough(seed)
    entries = language(a).items()
    assert_language(invert(a), {(y, x): score for (x, y), score in entries})
    assert_language(reverse(a), {(x[::-1], y[::-1]): score for (x, y), score in entries})
    assert_language(project(a), merged(((x, x), score) for (x, _), score in entries))
    assert_language(project(a, "output"), merged(((y, y), score) for (_, y), score in entries))
    assert not project(a).is_transducer


@pytest.mark.parametrize("seed", SEEDS)
def test_laws(seed):
    a, b = rough_pair(seed)
    c = rough(seed + 200, arcs=7)
    compose = pathsum.compose
    assert invert(invert(a)) == a
    for left, right in [
        (reverse(concat(a, b)), concat(reverse(b), reverse(a))),
        (concat(union(a, b), c), union(concat(a, c), concat(b, c))),
        (compose(union(a, b), c), union(compose(a, c), compose(b, c))),
        (invert(compose(a, b)), compose(invert(b), invert(a))),
        (reverse(compose(a, b)), compose(reverse(a), reverse(b))),
    ]:
        assert_language(left, language(right))


@pytest.mark.parametrize("seed", range(6))
def test_cyclic_automata_agree_with_openfst(seed):
    a, b = (random_fsa(seed + i, states=3, arcs=9, labels=2, cyclic=True) for i in (0, 50))
    a = a.with_scores(a.scores - 2 * (a.labels == FINAL))  # so that its closure converges
    for ours, theirs in [
        (union(a, b), to_openfst(a).union(to_openfst(b))),
        (concat(a, b), to_openfst(a).concat(to_openfst(b))),
        (closure(a), to_openfst(a).closure()),
        (closure(a, plus=True), to_openfst(a).closure("plus")),
        (reverse(a), pytest.importorskip("pywrapfst").reverse(to_openfst(a))),
    ]:
        for labels in [[], [2], [1, 2, 2]]:
            assert score_of(ours, labels) == pytest.approx(score_of(from_openfst(theirs), labels))


def test_closure_counts_each_way_of_cutting_a_string_once():
    # Arcs lead back to the start, which is not final: it accepts (1 2)* 1, and 2.
    a = Fsa([(0, 1, 1, -0.5), (1, 0, 2, -0.25), (0, 2, 2, -1)], {1: -2, 2: -3})

    def by_cutting(labels):
        cuts = range(1, len(labels) + 1)
        scores = [score_of(a, labels[:cut]) + by_cutting(labels[cut:]) for cut in cuts]
        return combined(scores, "log") if labels else 0

    for labels in [[1], [1, 2], [1, 2, 1], [1, 2, 2, 1]]:
        assert score_of(closure(a), labels) == pytest.approx(by_cutting(labels))
        assert score_of(closure(a, plus=True), labels) == pytest.approx(by_cutting(labels))
    assert (score_of(closure(a), []), score_of(closure(a, plus=True), [])) == (0, -math.inf)
    halves = closure(Fsa([], {0: math.log(0.5)}))
    assert score_of(halves, []) == pytest.approx(math.log(2))


def test_the_empty_automaton():
    a, empty = random_fsa(0), Fsa()
    for operation in [pathsum.top_sort, pathsum.arc_sort, invert, project, reverse]:
        assert operation(empty) == empty
    assert union(empty, empty) == concat(a, empty) == concat(empty, a) == empty
    assert closure(empty, plus=True) == replace(empty, {9: a}) == empty
    assert language(union(a, empty)) == language(union(empty, a)) == language(a)
    assert language(closure(empty)) == {((), ()): 0}


@pytest.mark.parametrize("seed", SEEDS)
def test_top_sort(seed):
    a = rough(seed, states=9, arcs=25)
    ordered = pathsum.top_sort(a)
    assert (ordered.sources < ordered.destinations).all()
    assert ordered.num_arcs == pathsum.connect(a).num_arcs
    assert pathsum.top_sort(ordered) == ordered
    assert_language(ordered, language(a))


def test_top_sort_goes_by_depth_and_then_by_number():
    arcs = [(0, 4, 1, 0), (0, 3, 2, 0), (0, 1, 3, 0), (3, 1, 4, 0), (4, 2, 5, 0), (1, 2, 6, 0)]
    ordered = pathsum.top_sort(Fsa(arcs, [2]))
    assert ordered.labels.tolist() == [1, 2, 3, 4, 5, 6, pathsum.FINAL]
    assert ordered.destinations.tolist() == [2, 1, 3, 3, 4, 4, 5]


def test_top_sort_minds_only_cycles_on_complete_paths():
    path = [(0, 5, 1, 0), (5, 5, 2, 0), (5, 4, 1, 0), (4, 3, 1, 0)]
    dead_end = [(0, 1, 1, 0), (1, 2, 1, 0), (2, 1, 1, 0)]
    unreachable = [(6, 7, 1, 0), (7, 6, 1, 0), (7, 0, 1, 0)]
    arcs = path + dead_end + unreachable
    expected = Fsa([(0, 1, 1, 0), (1, 1, 2, 0), (1, 2, 1, 0), (2, 3, 1, 0)], [3])
    assert pathsum.top_sort(Fsa([*arcs, (4, 5, 1, -math.inf)], [3])) == expected
    with pytest.raises(ValueError, match="top_sort: automaton 1: state 4 is on a cycle"):
        pathsum.top_sort(Fsa.batch([expected, Fsa([*arcs, (4, 5, 1, 0)], [3])]))


@pytest.mark.parametrize("by", ["input", "output"])
@pytest.mark.parametrize("seed", range(4))
def test_arc_sort(seed, by):
    a = rough(seed, states=3, arcs=90, cyclic=True)
    labels = a.labels if by == "input" else a.outputs
    order = np.lexsort([a.destinations, labels, labels != EPSILON, labels == FINAL, a.sources])
    ordered = pathsum.arc_sort(a, by, arc_maps=True)
    assert np.array_equal(ordered.arc_maps[0], order)
    for column in ["sources", "destinations", "labels", "outputs"]:
        assert np.array_equal(getattr(ordered, column), getattr(a, column)[order])


def test_a_side_must_be_named():
    with pytest.raises(ValueError, match="by is 'olabel', but must be 'input' or 'output'"):
        pathsum.arc_sort(Fsa(), by="olabel")
    with pytest.raises(ValueError, match="side is 1, but must be"):
        project(Fsa(), 1)


def test_symbols_follow_their_side():
    a = Fsa([(0, 1, 0, 0, 0)], [1], input_symbols=["a"], output_symbols=["x"])
    b = Fsa([(0, 1, 1, 0)], [1], input_symbols={"b": 1})

    def tables(fsa):
        return list(fsa.input_symbols), list(fsa.output_symbols)

    assert tables(invert(a)) == (["x"], ["a"])
    assert tables(project(a, "output")) == (["x"], ["x"])
    assert tables(closure(a)) == tables(reverse(a)) == (["a"], ["x"])
    for joined in [union(a, b), concat(b, a), replace(b, {1: a})]:
        assert tables(joined) == (["a", "b"], ["x", "b"])
    with pytest.raises(ValueError, match="union: the symbols of the operands' labels disagree"):
        union(a, invert(a))


def substituted(fsa, parts):
    """By brute force. Each label of `parts` must be on both sides of its arcs."""
    entries = []
    for (labels, _), score in language(fsa).items():
        found = {((), ()): score}
        for label in labels:
            found = product(found, parts.get(label, {((label,), (label,)): 0}))
        entries += found.items()
    return merged(entries)


@pytest.mark.parametrize("seed", SEEDS)
def test_replace_with_parts_that_use_parts(seed):
    root = roughened(random_fsa(seed, states=4, arcs=7), seed, [0, 8, 9])
    outer = roughened(random_fsa(seed + 30, states=3, arcs=4), seed + 30, [1, 2, 9])
    inner = rough(seed + 60, states=3, arcs=3)
    meanings = {9: language(inner)}
    meanings[8] = substituted(outer, meanings)
    assert_language(replace(root, {8: outer, 9: inner}), substituted(root, meanings))
    assert_language(replace(root, {9: inner, 8: outer}), substituted(root, meanings))


@pytest.mark.parametrize("seed", range(6))
def test_replace_in_cyclic_transducers_agrees_with_openfst(seed):
    root = random_fsa(seed, states=3, arcs=9, transducer=True, cyclic=True)
    part = random_fsa(seed + 9, states=3, arcs=6, labels=2, transducer=True, cyclic=True)
    part = part.with_scores(part.scores - 2 * (part.labels == FINAL))
    pairs = [(99, to_openfst(root)), (3, to_openfst(part))]
    expected = from_openfst(
        pytest.importorskip("pywrapfst").replace(pairs, epsilon_on_replace=True)
    )
    for pair in [([], []), ([1], [2]), ([2, 1], [1, 1])]:
        assert score_of(replace(root, {3: part}), *pair) == pytest.approx(score_of(expected, *pair))


def test_arcs_with_one_part_and_one_destination_share_a_copy():
    root = Fsa([(0, 1, 1, 0), (0, 2, 9, -1), (1, 2, 9, -2)], [2])
    result = replace(root, {9: pathsum.linear_fsa([5, 6])})
    assert result.num_states == root.num_states + 3
    assert language(result) == {((5, 6), (5, 6)): -1, ((1, 5, 6), (1, 5, 6)): -2}
    assert replace(root, {}) == root
    assert language(replace(root, {9: Fsa()})) == {}


@pytest.mark.parametrize(
    ("parts", "error", "text"),
    [
        ({7: [1, 7]}, ValueError, "the part for label 7 uses itself, so"),
        ({5: [7], 7: [8], 8: [7]}, ValueError, "label [78] uses itself, through the part for"),
        ({EPSILON: [1]}, ValueError, "has label -2"),
        ({"$NAME": [1]}, TypeError, "must be an integer"),
        ({7: [[1], [2]]}, ValueError, "label 7 is a batch"),
        ({n: [n + 1, n + 1] for n in range(7, 2000)}, pathsum.LimitError, "states, but the limit"),
        ({n: [n + 1, n + 1] for n in range(7, 35)}, pathsum.LimitError, "result, of \\d+ arcs"),
    ],
)
def test_bad_parts(parts, error, text):
    with pytest.raises(error, match=text):
        replace(pathsum.linear_fsa([7]), {k: pathsum.linear_fsa(v) for k, v in parts.items()})


def test_parts_may_nest_deeply():
    depth = 5000
    parts = dict(enumerate(pathsum.linear_fsa(np.arange(1, depth + 1)[:, None])))
    assert language(replace(pathsum.linear_fsa([0]), parts)) == {((depth,), (depth,)): 0}


UNARY = {
    "top_sort": pathsum.top_sort,
    "arc_sort": pathsum.arc_sort,
    "invert": invert,
    "project": project,
    "reverse": reverse,
    "star": closure,
    "plus": lambda a, **options: closure(a, plus=True, **options),
}
BINARY = {
    "compose": pathsum.compose,
    "union": union,
    "concat": concat,
    "replace": lambda a, b, **options: replace(a, {3: b}, **options),
}


@pytest.fixture(params=[*UNARY, *BINARY])
def operation(request):
    """Takes two operands, and gives the result and the operands that it used."""

    def run(a, b, **options):
        operands = [a] if request.param in UNARY else [a, b]
        return (UNARY | BINARY)[request.param](*operands, **options), operands

    return run


def test_batches_and_arc_maps(operation):
    members = [random_fsa(1, transducer=True), Fsa(), *(rough(seed) for seed in range(3, 30))]
    batch, other = Fsa.batch(members), random_fsa(0, labels=2)
    result, operands = operation(batch, other, arc_maps=True, threads=2)
    assert list(result) == [operation(member, other)[0] for member in batch]
    assert_scores_are_summed(result, *operands)
    assert len(operation(Fsa.batch([]), other)[0]) == 0


def test_gradients_count_the_uses_of_each_arc(operation):
    given = [random_fsa(1, transducer=True), random_fsa(0, labels=2)]
    leaves = [torch.tensor(each.scores, requires_grad=True) for each in given]
    result, operands = operation(*map(Fsa.with_scores, given, leaves), arc_maps=True)
    assert result.scores.tolist() == operation(*given)[0].scores.tolist()
    result.scores.sum().backward()
    for operand, arcs in zip(operands, result.arc_maps, strict=True):
        uses = np.bincount(arcs[arcs >= 0], minlength=operand.num_arcs)
        assert operand.scores.grad.tolist() == uses.tolist()


@pytest.fixture(scope="module")
def long_chain():
    """A million states, numbered against the direction of their arcs."""
    states = np.arange(1_000_000, 0, -1)
    rows = np.column_stack([np.r_[0, states[:-1]], states, np.ones_like(states), 0 * states])
    return Fsa(rows, [1])


def test_a_long_chain_and_the_memory_limit(operation, long_chain):
    loop = Fsa([(0, 0, 1, 0)], [0])
    result = pathsum.connect(operation(long_chain, loop)[0])
    assert np.count_nonzero(result.labels == 1) in (1_000_000, 1_000_001)
    with pytest.raises(pathsum.LimitError, match="raise memory_limit"):
        operation(long_chain, loop, memory_limit=5e6)


def test_results_stay_on_the_gpu(operation, gpu_backend):
    a, b = random_fsa(1, transducer=True), random_fsa(0, labels=2)
    result = operation(a.to("cuda"), b.to("cuda"))[0]
    assert result.device == "cuda:0"
    assert result == operation(a, b)[0]


def test_errors_name_the_function_and_the_operand():
    with pytest.raises(TypeError, match="union: b is a list"):
        union(Fsa(), [])
    parts = {1: Fsa().with_symbols(["a"]), 2: Fsa().with_symbols(["b"])}
    with pytest.raises(ValueError, match=r"^replace: .* 0 is 'a' and 'b'"):
        replace(Fsa(), parts)


def test_sums_of_scores_beyond_float32():
    low, high = (Fsa([(0, 1, 1, score)], [1]) for score in (-3e38, 3e38))
    assert pathsum.compose(low, low) == Fsa()
    with pytest.raises(ValueError, match="a score is too large for float32"):
        pathsum.compose(high, high)
