"""determinize, against brute force and OpenFst."""

import itertools
import math
import re
import signal
import threading
from collections import defaultdict

import numpy as np
import pytest
from automata_truth import (
    complete_paths,
    from_openfst,
    language,
    random_fsa,
    score_of,
    to_openfst,
)
from optimize_cases import (
    SEMIRINGS,
    assert_deterministic,
    assert_same_language,
    assert_same_scores,
    functional_transducer,
    in_quarters,
    nth_from_end,
    twinned_fsa,
)

import pathsum
from pathsum import EPSILON, FINAL, Fsa, LimitError, determinize

pywrapfst = pytest.importorskip("pywrapfst")


@pytest.mark.parametrize("semiring", SEMIRINGS)
def test_acyclic_acceptors_keep_their_scores(semiring):
    for seed in range(150):
        fsa = random_fsa(seed, states=8, arcs=20)
        result = determinize(fsa, semiring)
        assert_deterministic(result)
        assert EPSILON not in result.labels
        assert_same_language(result, fsa, semiring)
        assert determinize(result, semiring) == pathsum.arc_sort(result) == result


@pytest.mark.parametrize("semiring", SEMIRINGS)
def test_state_counts_are_those_of_openfst(semiring):
    for seed in range(100):
        fsa = in_quarters(pathsum.connect(random_fsa(seed, states=8, arcs=20, epsilons=0)))
        # Its final arcs are epsilons, which OpenFst takes for a label, as is wanted here.
        theirs = pywrapfst.determinize(to_openfst(fsa, semiring), delta=2**-17)
        ours = determinize(fsa, semiring)
        # Sums of quarters are exact. Logarithms are not, and its rounding then keeps subsets apart.
        assert ours.num_states <= theirs.num_states()
        assert ours.num_states == theirs.num_states() or semiring == "log"
        expected = language(from_openfst(theirs), semiring)
        assert language(ours) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("semiring", SEMIRINGS)
def test_functional_transducers_keep_their_outputs(semiring):
    chains = 0
    for seed in range(100):
        fsa = functional_transducer(seed)
        result = determinize(fsa, semiring)
        assert_deterministic(result)
        assert_same_language(result, fsa, semiring)
        assert_same_language(determinize(result, semiring), fsa, semiring)
        assert determinize(result, semiring).num_states == result.num_states
        chains += EPSILON in result.labels
    assert chains > 20


@pytest.mark.parametrize("semiring", SEMIRINGS)
@pytest.mark.parametrize("transducer", [False, True])
def test_cyclic_automata_with_epsilon_cycles(semiring, transducer):
    for seed in range(8):
        fsa = twinned_fsa(seed, transducer=transducer, epsilon_cycles=True)
        result = determinize(fsa, semiring)
        assert_deterministic(result)
        assert_same_scores(result, fsa, semiring)


def test_random_cyclic_acceptors_are_determinized_or_refused():
    outcomes = set()
    for seed in range(60):
        fsa = random_fsa(seed, states=4, arcs=7, labels=2, cyclic=True)
        try:
            result = determinize(fsa, memory_limit=20e6)
        except LimitError as error:
            outcomes.add("may not be determinizable" in str(error))
            continue
        outcomes.add("done")
        assert_deterministic(result)
        for labels in itertools.product([1, 2], repeat=3):
            expected = score_of(fsa, labels, semiring="tropical")
            assert score_of(result, labels) == pytest.approx(expected, abs=1e-5)
    assert outcomes == {True, "done"}


def exact_subset_count(fsa, most):
    """For a trim, epsilon-free acceptor with whole scores. None if over `most`."""
    leaving = defaultdict(list)
    columns = fsa.sources, fsa.destinations, fsa.labels, fsa.scores
    for source, *arc in zip(*(column.tolist() for column in columns), strict=True):
        leaving[source].append(arc)
    pending = [frozenset([(0, 0)])]
    seen = set(pending)
    for subset in pending:
        steps = defaultdict(lambda: defaultdict(lambda: -math.inf))
        for state, residual in subset:
            for destination, label, score in leaving[state]:
                steps[label][destination] = max(steps[label][destination], residual + score)
        for scores in steps.values():
            best = max(scores.values())
            if (step := frozenset((key, scores[key] - best) for key in scores)) not in seen:
                seen.add(step)
                pending.append(step)
        if len(seen) > most:
            return None
    return len(seen)


def test_exactly_the_endless_automata_are_refused():
    """Each follows a chain, since loops are not tested in the first thousand states."""
    chain, refusals = pathsum.linear_fsa([7] * 1000), 0
    for seed in range(200):
        fsa = random_fsa(seed, states=5, arcs=12, labels=2, cyclic=True, epsilons=0)
        fsa = pathsum.connect(fsa.with_scores(np.round(5 * fsa.scores)))
        if fsa.num_states == 0:
            continue
        if expected := exact_subset_count(fsa, most=500):
            result = determinize(pathsum.concat(chain, fsa))
            assert result.num_states - 1000 in (expected, expected + 1)  # the join may add one
            continue
        with pytest.raises(LimitError, match="may not be determinizable"):
            determinize(pathsum.concat(chain, fsa), memory_limit=20e6)
        refusals += 1
    assert 20 < refusals < 150


def test_a_delay_that_grows_and_then_stays_is_not_refused():
    """One branch writes from the start. The other waits for up to 100 labels, and then keeps up."""
    rows = [(0, 1, 1, 5, 0), (1, 1, 1, 5, 0), (1, 103, 2, EPSILON, 0), (0, 2, 1, 5, 0)]
    rows += [(at, at + 1, 1, EPSILON, 0) for at in range(2, 102)]
    fsa = Fsa([*rows, (102, 102, 1, 5, 0), (102, 103, 3, EPSILON, 0)], [103])
    result = determinize(pathsum.concat(pathsum.linear_fsa([7] * 1000), fsa))
    for end, written in (2, 300), (3, 200):
        path = pathsum.compose(pathsum.linear_fsa([7] * 1000 + [1] * 300 + [end]), result)
        assert np.count_nonzero(path.outputs == 5) == written


def test_random_transducers_are_determinized_or_their_clash_is_real():
    clashes = 0
    for seed in range(300):
        fsa = random_fsa(seed, arcs=8, transducer=True, epsilons=0.4)
        outputs = defaultdict(set)
        for labels, output in language(fsa):
            outputs[labels].add(output)
        if all(len(each) == 1 for each in outputs.values()):
            assert_same_language(determinize(fsa), fsa, "tropical")
            continue
        with pytest.raises(ValueError, match="two outputs") as error:
            determinize(fsa)
        labels, *named = (
            tuple(map(int, text.split())) for text in re.findall(r"\[(.*?)\]", str(error.value))
        )
        assert len(set(named) & outputs[labels]) == 2
        clashes += 1
    assert 50 < clashes < 280


def test_two_words_with_one_spelling_are_named():
    rows = [(0, 1, 0, 0, 0), (1, 0, 1, EPSILON, 0), (0, 2, 0, 1, 0), (2, 0, 1, EPSILON, 0)]
    lexicon = Fsa(rows, [0], input_symbols=["T", "UW"], output_symbols=["two", "too"])
    text = r"input \['T' 'UW'\] has two outputs, \['two'\] and \['too'\].*disambiguation"
    with pytest.raises(ValueError, match=text):
        determinize(lexicon)
    with pytest.raises(ValueError, match="automaton 1: the input"):
        determinize(Fsa.batch([Fsa(), lexicon]))


def test_an_epsilon_cycle_that_writes_is_a_clash():
    rows = [(0, 1, 5, 6, 0), (1, 2, EPSILON, 7, -1), (2, 1, EPSILON, EPSILON, 0), (2, 3, 8, 9, 0)]
    with pytest.raises(ValueError, match=r"\[5 8\] has two outputs, \[6 7 7 9\] and \[6 7 9\]"):
        determinize(Fsa(rows, [3]))


def test_a_long_clash_is_shown_where_the_outputs_part():
    rows = [(state, state + 1, 1, 2, 0) for state in range(500)]
    with pytest.raises(ValueError, match=r"\[\.\.\. [2 ]+3\] and \[\.\.\. [2 ]+4\]"):
        determinize(Fsa([*rows, (500, 501, 1, 3, 0), (500, 501, 1, 4, 0)], [501]))


@pytest.mark.parametrize(("semiring", "score"), [("tropical", 0.5), ("log", 0)])
def test_epsilon_cycles_that_diverge_are_named(semiring, score):
    fsa = Fsa([(0, 1, 1, 0), (0, 3, 1, 0), (3, 3, EPSILON, score)], [3])
    with pytest.raises(ValueError, match=r"epsilon cycles.*state 3|state 3.*epsilon cycles"):
        determinize(fsa, semiring)


def two_loops(first, second, *, start=0, free=1):
    """Rows for two branches on label 1, each a cycle of (label, score), which end differently."""
    rows, ends = [], []
    for loop in (first, second):
        rows.append((start, free, 1, 0))
        for at, (label, score) in enumerate(loop):
            rows.append((free + at, free + (at + 1) % len(loop), label, score))
        ends.append(free)
        free += len(loop)
    return [*rows, (ends[0], free, 98, 0), (ends[1], free, 99, 0)], free


@pytest.mark.parametrize("semiring", SEMIRINGS)
@pytest.mark.parametrize(
    ("first", "second"),
    [
        ([(2, -1)], [(2, -2)]),
        ([(2, -1)], [(2, -1.0001)]),
        ([(2, -1), (2, -3)], [(2, -2), (2, 0), (2, -5)]),
        ([(at % 7, -1) for at in range(3000)], [(at % 7, -1.5) for at in range(3000)]),
    ],
)
def test_loops_that_differ_in_score_are_refused_early(semiring, first, second):
    rows, end = two_loops(first, second)
    with pytest.raises(LimitError, match=r"may not be determinizable.*their scores"):
        determinize(Fsa(rows, [end]), semiring, memory_limit=20e6)


def test_the_refusal_names_the_shortest_way_in_and_one_turn_of_the_loop():
    rows, end = two_loops([(2, -1), (3, 0)], [(2, -2), (3, 0)])
    fsa = Fsa(rows, [end], input_symbols={"in": 1, "a": 2, "b": 3})
    with pytest.raises(LimitError, match=r"input \['in'\], several paths loop on \['a' 'b'\],"):
        determinize(fsa)


def test_loops_on_many_labels_are_refused_before_they_multiply():
    random = np.random.default_rng(0)
    loops = [(state, state, label, random.normal()) for state in (1, 2) for label in range(2, 60)]
    fsa = Fsa([(0, 1, 1, 0), (0, 2, 1, 0), *loops], [1, 2])
    with pytest.raises(LimitError, match="may not be determinizable"):
        determinize(fsa, memory_limit=20e6)


def test_a_bad_loop_is_found_beside_an_exponential_graph():
    big = nth_from_end(40)
    rows = np.column_stack([big.sources, big.destinations, big.labels + 10, big.scores])[:-1]
    loops, end = two_loops([(2, -1)], [(2, -2)], start=8, free=50)
    with pytest.raises(LimitError, match="may not be determinizable"):
        determinize(Fsa([*rows, *loops], [40, end]), memory_limit=20e6)


@pytest.mark.parametrize("outputs", [(5, 6), (5, EPSILON)])
def test_outputs_that_are_delayed_without_bound_are_refused(outputs):
    rows = []
    for state, output in enumerate(outputs, 1):
        rows += [(0, state, 1, output, 0), (state, state, 1, output, 0)]
        rows.append((state, 3, state + 1, EPSILON, 0))
    with pytest.raises(LimitError, match=r"may not be determinizable.*their outputs"):
        determinize(Fsa(rows, [3]), memory_limit=20e6)


def test_a_count_of_paths_that_grows_for_ever_is_refused_in_the_log_semiring():
    fsa = Fsa([(0, 0, 1, -1), (0, 1, 1, -1), (1, 1, 1, -1)], [1])
    assert determinize(fsa).num_states == 3
    with pytest.raises(LimitError, match="may not be determinizable"):
        determinize(fsa, "log", memory_limit=20e6)


@pytest.mark.parametrize("semiring", SEMIRINGS)
def test_a_drift_that_ends_after_thousands_of_turns_is_not_refused(semiring):
    rows, end = two_loops([(2, 0)], [(2, -1 / 128)])
    fsa = Fsa([*rows, (1, 2, 2, -100)], [end])
    result = determinize(fsa, semiring)
    assert 12_000 < result.num_states < 15_000


def test_loops_that_differ_only_by_rounding_are_not_refused():
    rows, end = two_loops([(2, -0.1), (3, -10.2)], [(2, -10.3), (3, 0)])
    assert determinize(Fsa(rows, [end])).num_states <= 8


def test_long_acyclic_branches_are_never_refused():
    length = 3000
    rows = [(0, 1, 1, 5, 0), (0, 2, 1, 6, 0)]
    rows += [(at, at + 2, 1, 5 + (at + 1) % 2, -(at % 2)) for at in range(1, 2 * length - 1)]
    end = 2 * length + 1
    result = determinize(Fsa([*rows, (end - 2, end, 2, 7, 0), (end - 1, end, 3, 7, 0)], [end]))
    assert language(result) == {
        ((1,) * length + (2,), (5,) * length + (7,)): 1 - length,
        ((1,) * length + (3,), (6,) * length + (7,)): 0,
    }


def test_residuals_far_closer_than_openfst_can_tell_stay_apart():
    rows = [(0, 1, 1, 0), (0, 2, 1, -1), (0, 1, 2, 0), (0, 2, 2, -1.00002)]
    fsa = Fsa([*rows, (1, 3, 3, 0), (2, 3, 4, 0)], [3])
    assert language(determinize(fsa)) == pytest.approx(language(fsa), abs=1e-7)


def test_exponential_growth_ends_at_the_memory_limit():
    assert determinize(nth_from_end(12)).num_states == 2**12 + 1
    with pytest.raises(LimitError, match="outgrew memory_limit"):
        determinize(nth_from_end(40), memory_limit=5e6)


def test_words_that_return_by_epsilons_share_the_start():
    words = 2000
    rows = [row for at in range(1, words) for row in [(0, at, at, 0), (at, 0, EPSILON, -1)]]
    assert determinize(Fsa(rows, [0])).num_states == 2


def test_the_arc_map_holds_the_arcs_that_read_each_label():
    for seed in range(40):
        fsa = random_fsa(seed)
        result = determinize(fsa, arc_maps=True)
        (rows,) = result.arc_maps
        keys = zip(result.sources, result.labels, strict=True)
        arc_for = {key: arc for arc, key in enumerate(keys)}
        expected = [set() for _ in rows]
        for path in complete_paths(fsa):
            state = 0
            for arc in (arc for arc in path if fsa.labels[arc] != EPSILON):
                made = arc_for[state, fsa.labels[arc]]
                expected[made].add(arc)
                state = result.destinations[made]
        assert [row.tolist() for row in rows] == [sorted(row) for row in expected]


def test_outputs_that_do_not_fit_follow_on_a_chain():
    rows = [(0, 1, 1, 7, -1), (1, 2, 2, 8, 0), (0, 3, 1, 9, -2)]
    result = determinize(Fsa(rows, [2, 3]), arc_maps=True)
    assert result.labels.tolist() == [1, EPSILON, 2, FINAL, FINAL, EPSILON]
    assert result.outputs.tolist() == [EPSILON, 9, 7, FINAL, FINAL, 8]
    assert [row.tolist() for row in result.arc_maps[0]] == [[0, 1], [4], [2], [], [3], []]


def test_a_huge_mask_does_not_disturb_other_paths():
    fsa = Fsa([(0, 1, 1, -1e30), (0, 2, 1, -1), (1, 3, 2, 0), (2, 3, 3, -0.25)], [3])
    assert language(determinize(fsa, "log")) == pytest.approx(language(fsa))
    assert not math.isnan(determinize(fsa).scores.sum())


def test_ctrl_c_stops_it():
    chain = [(state, state + 1, label, 0) for state in range(1, 40) for label in (1, 2)]
    fsa = Fsa([*[(0, 0, 1, 0), (0, 0, 2, 0)] * 20_000, (0, 1, 1, 0), *chain], [40])  # hours of work
    threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        determinize(fsa)


@pytest.mark.parametrize("length", [100, 200_000])
def test_many_arcs_into_one_long_chain_of_epsilons(length):
    """Label n enters the chain at state n, and the chain writes 7 on leaving state 60."""
    states = np.arange(1, length + 1)
    entries = np.broadcast_arrays(0, states, states, EPSILON, 0)
    chain = np.broadcast_arrays(states, states + 1, EPSILON, np.where(states == 60, 7, EPSILON), -1)
    rows = np.concatenate([np.column_stack(entries), np.column_stack(chain)])
    result = determinize(Fsa(rows, [length + 1]))
    assert result.labels.tolist() == [*states, FINAL]
    assert np.array_equal(result.scores[:-1], states - length - 1)
    assert np.array_equal(result.outputs[:-1] == 7, states <= 60)
