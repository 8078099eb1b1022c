"""Operations against brute force over the paths, with the attributes and gradients they carry."""

import itertools
import math

import pytest
import torch
from k2_truth import acceptor_of, along, contents, fsa_of, ints, language, paths_of, rough_fsa

import pathsum
import pathsum.k2 as k2
from pathsum.k2 import fsa_properties as bits

SEEDS = range(12)
Pushing = k2.DeterminizeWeightPushingType


def assert_same(found, expected):
    assert found == pytest.approx(expected, abs=1e-5)


def by_ids(fsa, most_arcs=math.inf):
    return language((along(fsa, "ids", path), path.score) for path in paths_of(fsa, most_arcs))


def assert_attributes_follow_ids(result, source):
    """Whatever arcs each path came of, it has their other attributes and passes back to them."""
    for path in paths_of(result, 6):
        origin = path._replace(arcs=[id - 1 for id in along(result, "ids", path)])
        assert along(result, "words", path) == along(source, "words", origin)
        assert_same(sum(along(result, "extra", path)), sum(along(source, "extra", origin)))
    weights = torch.rand(result.num_arcs, device=result.device)
    expected = [0] * (source.num_arcs + 1)
    for row, weight in zip(result.ids.tolist(), weights.tolist(), strict=True):
        for id in row if isinstance(row, list) else [row]:
            expected[id] += weight
    assert_same(
        torch.autograd.grad(result.scores, source.scores, weights)[0].tolist(), expected[1:]
    )


@pytest.mark.parametrize(
    ("operation", "promised"),
    [
        (k2.arc_sort, bits.ARC_SORTED),
        (k2.connect, bits.ACCESSIBLE | bits.COACCESSIBLE),
        (k2.top_sort, bits.TOPSORTED_AND_ACYCLIC),
        (k2.invert, bits.VALID),
        (lambda fsa: k2.remove_epsilon_self_loops(k2.add_epsilon_self_loops(fsa)), bits.VALID),
        (lambda fsa: k2.reverse(k2.reverse(fsa)), bits.VALID),
        (lambda fsa: k2.union(k2.create_fsa_vec([fsa])), bits.VALID),
    ],
)
@pytest.mark.parametrize("seed", SEEDS[:5])
def test_rearranging_keeps_each_path(operation, promised, seed, real_device):
    fsa = rough_fsa(seed).to(real_device).requires_grad_(True)
    result = operation(fsa)
    assert result.properties & promised == promised
    assert_same(by_ids(result), by_ids(fsa))
    assert_attributes_follow_ids(result, fsa)


@pytest.mark.parametrize(
    "operation",
    [
        k2.arc_sort,
        k2.connect,
        k2.top_sort,
        k2.determinize,
        k2.remove_epsilon,
        k2.reverse,
        k2.closure,
        k2.add_epsilon_self_loops,
        k2.expand_ragged_attributes,
    ],
)
def test_a_batch_gives_what_its_members_do(operation, real_device):
    members = k2.create_fsa_vec([rough_fsa(seed) for seed in range(4)]).to(real_device)
    batch = operation(k2.index_fsa(members, ints([-1, 0, 1, -1, 2, 3])))
    assert batch[0].num_arcs == batch[3].num_arcs == 0
    assert [contents(batch[at]) for at in (1, 2, 4, 5)] == [contents(operation(x)) for x in members]
    assert operation(k2.index_fsa(members, ints([]))).shape == (0, None, None)


def test_connect_sees_a_cycle_that_the_property_bits_miss():
    fsa = fsa_of("0 3 -1 0;1 2 1 0;2 1 1 0;3")
    assert fsa.properties & bits.ACCESSIBLE
    connected = k2.connect(fsa)
    assert connected.num_arcs == 1
    assert k2.connect(connected) is connected


@pytest.mark.parametrize("seed", SEEDS[:4])
def test_reverse_union_and_closure(seed):
    a, b = rough_fsa(seed), rough_fsa(seed + 50)
    spoken = [[(path.spoken, path.score) for path in paths_of(each)] for each in (a, b)]
    assert_same(
        language((path.spoken[::-1], path.score) for path in paths_of(k2.reverse(a))),
        language(spoken[0]),
    )
    united = k2.union(k2.index_fsa(k2.create_fsa_vec([a, b]), ints([0, -1, 1])))
    assert_same(
        language((path.spoken, path.score) for path in paths_of(united)),
        language(spoken[0] + spoken[1]),
    )
    once = by_ids(a)
    repeated = by_ids(k2.closure(a), 7)
    assert repeated[()] == 0
    for first, second in itertools.product(once, once):
        if len(first + second) <= 6:
            assert_same(repeated[first + second], once[first] + once[second])


def best_paths(fsa, key, most_arcs=math.inf):
    """For each key, its best score and the arcs that give it."""
    best = {}
    for path in sorted(paths_of(fsa, most_arcs), key=lambda path: path.score):
        best[key(path)] = round(path.score, 4), along(fsa, "ids", path)
    return best


def assert_same_best(found, expected):
    assert {key: ids for key, (_, ids) in found.items()} == {
        key: ids for key, (_, ids) in expected.items()
    }
    assert [found[key][0] for key in expected] == pytest.approx(
        [each[0] for each in expected.values()], abs=2e-4
    )


@pytest.mark.parametrize("pushing", Pushing)
@pytest.mark.parametrize("seed", SEEDS)
def test_determinize_keeps_each_best_path(seed, pushing, real_device):
    fsa = rough_fsa(seed, states=9, arcs=30, labels=1).to(real_device).requires_grad_(True)
    result = k2.determinize(fsa, pushing)
    assert result.properties & bits.ARC_SORTED_AND_DETERMINISTIC
    assert isinstance(result.aux_labels, k2.RaggedTensor)
    assert_same_best(*(best_paths(each, lambda path: path.labels) for each in (result, fsa)))
    assert_attributes_follow_ids(result, fsa)
    assert k2.determinize(result) is result


@pytest.mark.parametrize(
    ("pushing", "first"),
    [
        (Pushing.kNoWeightPushing, 0),
        (Pushing.kTropicalWeightPushing, 2),
        (Pushing.kLogWeightPushing, math.log(math.e + math.e**2)),
    ],
)
def test_pushing_moves_the_undecided_score_forward(pushing, first):
    fsa = fsa_of("0 1 1 1;0 2 1 2;1 0 2 0;2 0 3 0;2 3 -1 0;3")
    result = k2.determinize(fsa, pushing)
    assert result.shape[0] == 3
    assert_same(result.scores.tolist(), [first, 1 - first, 2 - first, 2 - first])


def test_determinize_stops_where_it_could_never_end():
    twins = fsa_of("0 1 1 0;0 2 1 0;1 1 1 0;1 3 -1 0;2 2 1 -1;2 3 -1 5;3")
    with pytest.raises(pathsum.LimitError, match="disambiguation symbols"):
        k2.determinize(twins)


@pytest.mark.parametrize("seed", range(30))
def test_remove_epsilon_counts_each_choice_of_real_arcs_once(seed, real_device):
    fsa = rough_fsa(seed, states=9, arcs=24, labels=2).to(real_device).requires_grad_(True)
    result = k2.remove_epsilon(fsa)
    assert result.properties & bits.EPSILON_FREE
    assert k2.top_sort(result).num_arcs == result.num_arcs
    is_real = [None, *(fsa.labels != 0).tolist()]

    def real_arcs(of):
        return lambda path: tuple(id for id in along(of, "ids", path) if is_real[id])

    expected = best_paths(fsa, real_arcs(fsa))
    assert_same_best(best_paths(result, real_arcs(result)), expected)
    assert len(paths_of(result)) == len(expected)
    assert_attributes_follow_ids(result, fsa)


@pytest.mark.parametrize("seed", SEEDS)
def test_remove_epsilon_on_cycles(seed):
    fsa = rough_fsa(seed, states=5, arcs=12, labels=2, cyclic=True)
    strings = k2.linear_fsa(
        [list(s) for n in range(4) for s in itertools.product([1, 2], repeat=n)]
    )
    found, expected = (
        k2.intersect(each, strings).get_tot_scores(True, False).tolist()
        for each in (k2.remove_epsilon(fsa), fsa)
    )
    assert_same(found, expected)


def test_a_back_off_arc_extends_the_few_arcs_before_it():
    words = range(1, 21)
    unigrams = ";".join(f"0 {word} {word} -1" for word in words)
    histories = ";".join(f"{word} 0 0 -2;{word} 0 1 -1" for word in words)
    model = fsa_of(f"{unigrams};0 21 -1 0;{histories};21")
    assert k2.remove_epsilon(model).num_arcs == 3 * len(words) + 1


def test_epsilons_give_way_to_loops():
    chain = k2.linear_fst([0, 1, 0, 2], [5, 0, 6, 7])
    chain.scores = torch.tensor([1.0, 2, 3, 4, 5])
    assert k2.linear_fsa_with_self_loops(chain).labels.tolist() == [0, 1, 0, 2, 0, -1]
    for looped in (
        k2.remove_epsilon_and_add_self_loops(chain),
        k2.linear_fst_with_self_loops(chain),
    ):
        assert looped.aux_labels.tolist() == [[], [5], [], [6, 7], [], []]
        assert looped.scores.tolist() == [0, 3, 0, 7, 0, 5]


@pytest.mark.parametrize("seed", SEEDS)
def test_ragged_labels_are_spelled_out_and_inverted(seed, real_device):
    fsa = rough_fsa(seed).to(real_device)
    fsa.aux_labels = fsa.words

    def triples(of, inputs, outputs):
        return language(
            (tuple(along(of, name, path) for name in ("ids", inputs, outputs)), path.score)
            for path in paths_of(of)
        )

    expected = triples(fsa, "labels", "words")
    expanded = k2.expand_ragged_attributes(fsa)
    assert isinstance(expanded.words, torch.Tensor)
    assert_same(triples(expanded, "labels", "words"), expected)
    assert_same(triples(k2.invert(fsa), "aux_labels", "labels"), expected)


@pytest.mark.parametrize("seed", SEEDS[:6])
def test_replace_fsa(seed, real_device):
    outer = acceptor_of(rough_fsa(seed, states=4, arcs=7))
    parts = [acceptor_of(rough_fsa(seed + at, states=3, arcs=4)) for at in (20, 40)]
    choices = {0: [((), 0)], 1: [((1,), 0)]}
    choices |= {
        2 + at: [(path.spoken, path.score) for path in paths_of(part)]
        for at, part in enumerate(parts)
    }
    expected = language(
        (sum((labels for labels, _ in picked), ()), path.score + sum(score for _, score in picked))
        for path in paths_of(outer)
        for picked in itertools.product(*(choices[label] for label in path.labels))
    )
    source = k2.create_fsa_vec(parts).to(real_device)
    result, in_outer, in_parts = k2.replace_fsa(source, outer.to(real_device), 2, True)
    assert_same(language((path.spoken, path.score) for path in paths_of(result)), expected)
    summed = (
        k2.index_select(outer.scores, in_outer) + k2.index_select(source.scores, in_parts).cpu()
    )
    assert result.scores.tolist() == summed.tolist()


@pytest.mark.parametrize("has_epsilons", [True, False])
@pytest.mark.parametrize("seed", SEEDS)
def test_each_pair_of_matching_paths_gives_one_path(seed, has_epsilons, real_device):
    a, b = (rough_fsa(seed + at, states=5, arcs=12, labels=1).to(real_device) for at in (0, 30))
    b.rename_tensor_attribute_("ids", "b_ids")
    del b.words

    def matched(fsa, side, path):
        labels = getattr(fsa, side).tolist()
        return tuple(labels[arc] for arc in path.arcs if labels[arc] or not has_epsilons)

    def pairs(side):
        return {
            (along(a, "ids", x), along(b, "b_ids", y)): x.score + y.score
            for x, y in itertools.product(paths_of(a), paths_of(b))
            if matched(a, side, x) == matched(b, "labels", y)
        }

    def found(result):
        return language(
            ((along(result, "ids", path), along(result, "b_ids", path)), path.score)
            for path in paths_of(result)
        )

    composed = k2.compose(a, b, has_epsilons, inner_labels="inner")
    assert_same(found(composed), pairs("aux_labels"))
    in_a, in_b = composed.ids - 1, composed.b_ids - 1
    assert torch.equal(composed.labels, k2.index_select(a.labels, in_a))
    assert torch.equal(composed.inner, k2.index_select(a.aux_labels, in_a))
    assert torch.equal(composed.aux_labels, k2.index_select(b.aux_labels, in_b))
    assert torch.equal(
        composed.extra, k2.index_select(a.extra, in_a) + k2.index_select(b.extra, in_b)
    )
    with pytest.raises(AttributeError, match="both automata have 'aux_labels'"):
        k2.intersect(a, b)
    del b.aux_labels
    assert_same(found(k2.intersect(a, b, has_epsilons)), pairs("labels"))


def test_compose_hands_on_the_outer_symbols():
    a, b = k2.linear_fst([1], [2]), k2.linear_fsa([2])
    a.labels_sym, a.aux_labels_sym = "letters", "phones"
    result = k2.compose(a, b)
    assert (result.aux_labels.tolist(), result.aux_labels_sym) == ([2, -1], "phones")
    b.aux_labels, b.labels_sym, b.aux_labels_sym = k2.RaggedTensor([[3, 4], []]), "phones", "words"
    metadata = dict(k2.compose(a, b, inner_labels="inner").named_non_tensor_attr())
    assert metadata == {"labels_sym": "letters", "inner_sym": "phones", "aux_labels_sym": "words"}


@pytest.mark.parametrize("partners", [[0, 1, 2], [2, 0, 2], [0, 0, 0]])
def test_intersect_device_pairs_as_it_is_told(partners, real_device):
    a = k2.create_fsa_vec([rough_fsa(seed, labels=1) for seed in range(3)]).to(real_device)
    b = k2.create_fsa_vec([acceptor_of(rough_fsa(seed, labels=1)) for seed in range(3, 6)])
    b = b.to(real_device).requires_grad_(True)
    result, in_a, in_b = k2.intersect_device(a, b, ints(partners), ret_arc_maps=True)
    for at, partner in enumerate(partners):
        assert contents(result[at]) == contents(k2.intersect(a[partner], b[at], False))
    assert torch.equal(result.scores, a.scores[in_a] + b.scores[in_b])
    result.scores.sum().backward()
    assert b.grad.tolist() == in_b.bincount(minlength=b.num_arcs).tolist()
    with pytest.raises(ValueError, match=r"b_to_a_map\[1\] is 3"):
        k2.intersect_device(a, b, ints([0, 3, 0]))


def test_running_out_of_memory_is_survived(monkeypatch):
    with pytest.raises(RuntimeError, match="limit"):
        k2.ctc_topo(100_000)
    topology = k2.ctc_topo(100)
    with monkeypatch.context() as patch:
        patch.setattr(k2._calls, "ON_HOST", k2._calls.ON_HOST._replace(memory_limit=10_000))
        with pytest.raises(RuntimeError, match="outgrew"):
            k2.compose(topology, topology)
    assert k2.compose(topology, k2.linear_fsa([1])).num_arcs > 0


def test_random_automata_are_compared_by_their_paths():
    torch.manual_seed(0)
    fsas = k2.random_fsa_vec(3, 5, True, 2, 40, 60)
    assert 40 <= fsas.num_arcs <= 60
    assert fsas.properties & bits.TOPSORTED_AND_ACYCLIC
    assert k2.is_rand_equivalent(fsas, k2.remove_epsilon(fsas), False, delta=1e-4)
    twice, once = fsa_of("0 1 1 0;0 1 1 0;0 1 2 -9;1 2 -1 0;2"), k2.linear_fsa([1])
    assert k2.is_rand_equivalent(twice, once, False, beam=5)
    assert not k2.is_rand_equivalent(twice, once, True, beam=5)
    assert not k2.is_rand_equivalent(twice, once, False)
