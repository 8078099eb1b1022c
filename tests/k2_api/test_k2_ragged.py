"""Ragged arrays against nested lists, through the core's loops and through tensor operations."""

import copy
import math
import pickle
import random
from itertools import accumulate

import pytest
import torch
from k2_truth import ints

import pathsum.k2 as k2
from pathsum.k2 import RaggedShape, RaggedTensor, _rows

SEEDS = range(6)


@pytest.fixture(params=["core", "tensors"], autouse=True)
def route(request, monkeypatch):
    if request.param == "tensors":
        monkeypatch.setattr(_rows, "_CORE_TYPES", frozenset())


def lists(seed, axes=2, rows=6):
    chance = random.Random(seed)

    def made(depth):
        if depth == 0:
            return chance.randint(-1, 3)
        return [made(depth - 1) for _ in range(chance.randrange(4))]

    first = 2
    for _ in range(axes - 1):
        first = [first]
    return [[], first, *(made(axes - 1) for _ in range(rows - 2))]


def flat(rows):
    return [item for row in rows for item in row]


@pytest.mark.parametrize("axes", [2, 3, 4])
def test_lists_text_and_pickles_round_trip(axes, real_device):
    rows = lists(axes, axes)
    ragged = RaggedTensor(rows, device=real_device)
    assert (ragged.tolist(), ragged.num_axes, ragged.dim0) == (rows, axes, 6)
    assert RaggedTensor(str(rows).replace(",", " "), device=real_device) == ragged
    assert RaggedShape(str(ragged.shape)) == ragged.shape
    assert pickle.loads(pickle.dumps(ragged)) == ragged == copy.deepcopy(ragged)
    assert pickle.loads(pickle.dumps(ragged.shape)) == ragged.shape
    assert [row.tolist() for row in ragged] == rows
    for part in (slice(1, 4), slice(-2, None), slice(4, 2), slice(None, None, 2)):
        assert ragged[part].tolist() == rows[part]


def test_types_and_printing():
    assert RaggedTensor([[1], []]).dtype == torch.int32
    assert RaggedTensor("[[1 2.5]]").dtype == torch.float32
    assert RaggedTensor([[1]], dtype=torch.float64).to(torch.int32).dtype == torch.int32
    assert RaggedTensor(torch.arange(12).view(2, 3, 2)).tolist()[1] == [[6, 7], [8, 9], [10, 11]]
    ragged = RaggedTensor([[0.5], []])
    assert str(ragged) == "RaggedTensor([[0.5],\n              []], dtype=torch.float32)"
    assert ragged.to_str_simple() == "RaggedTensor([[0.5], []], dtype=torch.float32)"
    assert ragged != RaggedTensor([[], [0.5]])


def test_a_shape_from_splits_or_ids():
    shape = k2.ragged.create_ragged_shape2(row_ids=ints([0, 0, 2]))
    assert str(shape) == "[ [ x x ] [ ] [ x ] ]"
    assert shape == k2.ragged.create_ragged_shape2(torch.tensor([0, 2, 2, 3]), None, 3)
    assert (shape.row_ids(1).tolist(), shape.max_size(1)) == ([0, 0, 2], 2)
    deeper = shape.compose(k2.ragged.regular_ragged_shape(3, 2))
    assert deeper.tot_sizes() == (3, 3, 6)
    assert deeper.remove_axis(2) == deeper.get_layer(0) == shape
    assert str(deeper[2]) == "[ [ x x ] ]"
    for _ in range(20):
        shape = k2.ragged.random_ragged_shape(max_num_elements=20)
        assert pickle.loads(pickle.dumps(shape)) == shape  # which checks the splits


@pytest.mark.parametrize("seed", SEEDS)
def test_choosing_and_joining(seed, real_device):
    rows, others = lists(seed, 3), lists(seed + 100, 3)
    ragged, other = (RaggedTensor(each, device=real_device) for each in (rows, others))
    chosen, places = ragged.index(ints([5, -1, 1, 1]), 0, need_value_indexes=True)
    assert chosen.tolist() == [rows[5], [], rows[1], rows[1]]
    assert torch.equal(ragged.values[places], chosen.values)
    assert ragged.index(RaggedTensor([[2, 1], []])).tolist() == [[rows[2], rows[1]], []]
    firsts = [
        start for start, row in zip(accumulate([0, *map(len, rows)]), rows, strict=False) if row
    ]
    assert ragged.index(ints(firsts), 1)[0].tolist() == [row[:1] for row in rows]
    assert ragged.remove_axis(0).tolist() == flat(rows)
    assert ragged.remove_axis(1).tolist() == [flat(row) for row in rows]
    assert ragged.arange(1, 1, len(flat(rows))).tolist() == flat(rows)[1:]
    assert k2.ragged.cat([ragged, other], 0).tolist() == rows + others
    assert k2.ragged.cat([ragged, other], 1).tolist() == [
        a + b for a, b in zip(rows, others, strict=True)
    ]


@pytest.mark.parametrize("dtype", [torch.int32, torch.float32, torch.float64])
@pytest.mark.parametrize("seed", SEEDS)
def test_rows_are_reduced_filtered_sorted_and_padded(seed, dtype, real_device):
    rows = lists(seed)
    ragged = RaggedTensor(rows, dtype, real_device)
    starts = list(accumulate([0, *map(len, rows)]))
    assert ragged.sum(2).tolist() == [sum(row, 2) for row in rows]
    assert ragged.max(0).tolist() == [max([0, *row]) for row in rows]
    assert ragged.min(2).tolist() == [min([2, *row]) for row in rows]
    assert ragged.argmax().tolist() == [
        max(zip(row, range(start, 99), strict=False), default=(0, -1))[1]
        for row, start in zip(rows, starts, strict=False)
    ]
    assert ragged.remove_values_leq(0).tolist() == [[x for x in row if x > 0] for row in rows]
    assert ragged.remove_values_eq(2).tolist() == [[x for x in row if x != 2] for row in rows]
    width = max(map(len, rows))
    assert ragged.pad("constant", 9).tolist() == [row + [9] * (width - len(row)) for row in rows]
    assert ragged.pad("replicate", 9, True).tolist() == [
        (row[:1] or [9]) * (width - len(row)) + row for row in rows
    ]
    places = ragged.sort_(descending=True, need_new2old_indexes=True).tolist()
    assert ragged.tolist() == [sorted(row, reverse=True) for row in rows]
    ids = [at for at, row in enumerate(rows) for _ in row]
    assert places == sorted(range(len(ids)), key=lambda at: (ids[at], -flat(rows)[at]))


@pytest.mark.parametrize("seed", SEEDS)
def test_unique_is_exact(seed, real_device):
    groups = [group + group[:2] for group in lists(seed, 3)]
    kept, counts, firsts = RaggedTensor(groups, device=real_device).unique(True, True)
    expected = [
        sorted(map(list, set(map(tuple, group))), key=lambda row: (len(row), row))
        for group in groups
    ]
    assert kept.tolist() == expected
    assert counts.tolist() == [
        [*map(group.count, each)] for group, each in zip(groups, expected, strict=True)
    ]
    assert [flat(groups)[at] for at in firsts.tolist()] == flat(expected)
    assert RaggedTensor([[2], [1], [2]]).unique() == (RaggedTensor([[1], [2]]), None, None)


def test_gradients_match_finite_differences():
    shape, indexes = RaggedShape("[ [x x x] [] [x x] ]"), RaggedTensor([[0, -1, 4], [], [4]])

    def everything(values):
        ragged = RaggedTensor(shape, values)
        return (
            ragged.sum(),
            ragged.logsumexp(0.5),
            ragged.normalize(True).values,
            ragged.normalize(False).values,
            ragged.add(values[:3], 2).values,
            ragged.index(ints([2, 0, 2]), 0)[0].values,
            ragged.pad("replicate", 0),
            k2.ragged.index(values, indexes, 7).values,
            k2.ragged.index_and_sum(values, indexes),
            k2.index_select(values[:4].view(2, 2), ints([1, -1, 1])),
        )

    values = torch.tensor([1, 2, 0.5, 3, 1.5], dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(everything, values)
    assert everything(values)[1][0].item() == pytest.approx(
        math.log(sum(map(math.exp, [1, 2, 0.5, 0.5])))
    )


def test_a_row_of_impossible_scores_makes_no_nan():
    ragged = RaggedTensor([[-math.inf, -math.inf], [0.0]]).requires_grad_()
    sums = ragged.logsumexp()
    sums.backward(torch.ones(2))
    assert (sums.tolist(), ragged.grad.tolist()) == ([-math.inf, 0], [0, 0, 1])


def test_tensor_utilities(real_device):
    source = ints([5, 0, 7, 0, 9, 0], real_device)[::2]
    assert k2.index_select(source, torch.tensor([2, -1]), 4).tolist() == [9, 4]
    assert k2.index_select(source > 5, ints([1, -1, 0])).tolist() == [True, False, False]
    assert k2.index_select(source[:0], ints([-1])).tolist() == [0]
    assert k2.compose_arc_maps(ints([3, -1]), ints([1, -1, 0])).tolist() == [-1, -1, 3]
    k2.index_add(ints([0, -1, 0]), ints([1, 2, 3], real_device), source)
    assert source.tolist() == [9, 7, 9]
    picked = k2.simple_ragged_index_select(ints([0, 5, 6]), RaggedTensor([[0, 1], [], [2]]))
    assert picked.tolist() == [5, 0, 6]


def test_sparse_matrices_keep_their_gradient():
    values = torch.tensor([-1.0, 2.0, -3.0], requires_grad=True)
    matrix = k2.sparse.abs(k2.create_sparse(ints([0, 1, 1]), ints([1, 0, 2]), values, None, 1))
    assert matrix.to_dense().tolist() == [[0, 1, 0], [0, 0, 3]]
    torch.sparse.sum(matrix).backward()
    assert values.grad.tolist() == [-1, 0, -1]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda r: RaggedTensor([1, 2]), "where a list should be"),
        (lambda r: RaggedTensor([[1], [[2]]]), "same depth"),
        (lambda r: RaggedTensor([[2**31]]), "32 bits"),
        (lambda r: RaggedTensor("[ [1] ] ]"), "balanced"),
        (lambda r: RaggedTensor(r.shape, torch.ones(2)), r"shape \[3\]"),
        (lambda r: r.index(ints([2]), 0), "index is 2"),
        (lambda r: r.index(torch.tensor([2**32]), 0), "index is"),
        (lambda r: r.index(ints([2, 0]), 1), "rows' order"),
        (lambda r: r.arange(0, 1, 3), "within 0 to 2"),
        (lambda r: r.remove_axis(0), "one axis"),
        (lambda r: r.pad("reflect", 0), "'reflect'"),
        (lambda r: k2.index_select(r.values, ints([-2])), "index is -2"),
        (lambda r: k2.index_add(ints([3]), ints([1]), r.values), "index is 3"),
        (lambda r: k2.ragged.cat([r, r[:1]], 1), "as many rows"),
        (lambda r: k2.ragged.create_ragged_shape2(ints([0, 2, 1])), "must rise"),
        (lambda r: k2.ragged.create_ragged_shape2(row_ids=ints([1, 0])), "must rise"),
    ],
)
def test_bad_arguments(call, words):
    with pytest.raises(ValueError, match=words):
        call(RaggedTensor([[1, 2], [3]]))


def test_matching_stats_agree_with_a_search_of_all_pairs():
    chance, eos, most = random.Random(0), 9, 3
    groups = [
        [[*chance.choices([1, 2, 3], k=chance.randrange(5)), eos] for _ in range(6)]
        for _ in range(8)
    ]
    tokens = RaggedTensor(groups)
    counts = ints([chance.random() < 0.6 for _ in range(tokens.numel())])
    scores = torch.rand(tokens.numel(), generator=torch.Generator().manual_seed(0)) * counts
    found = k2.get_best_matching_stats(tokens, scores, counts, eos, 1, eos, most)
    first = 0
    for group in groups:
        text = [eos, *flat(group)]
        histories = [text[at + 1 :: -1] for at in range(len(text) - 1)]
        keys = [at for at in range(len(histories)) if counts[first + at]]
        for at, position in enumerate(flat(range(len(row)) for row in group)):
            shared = [
                [*(x == y for x, y in zip(histories[at], other, strict=False)), False].index(False)
                for other in histories
            ]
            rivals = range(len(histories)) if at in keys else keys
            length = max([0, *(shared[other] for other in rivals if other != at)])
            matches = scores[[first + key for key in keys if shared[key] >= length]]
            expected = [
                matches.mean().item(),
                matches.var(correction=0).item(),
                len(matches) if length else 0,
                most if length > position + 1 else min(length, most),
            ]
            assert [each[first + at].item() for each in found] == pytest.approx(expected, abs=1e-6)
        first += len(histories)
