"""With wide beams, every kind of decoder gives what brute force does, on the CPU and a GPU."""

import math

import numpy as np
import pytest
from automata_truth import complete_paths, random_fsa
from decoding_truth import (
    WIDE,
    alignments,
    assert_nbest,
    by_brute_force,
    lexicon_readings,
    random_frames,
    spelled_readings,
)

import pathsum
from pathsum import Decoder, Lexicon, NgramLm, Tokens
from pathsum._backends import forced_cpu_backend

pytestmark = pytest.mark.usefixtures("searcher")

WEIGHTS = {"lm_weight": 0.7, "word_score": 0.9, "unknown_score": -1.5, "unknown_letter_score": -0.3}
SENTENCES = ["a ab b", "ab ab", "ba a", "b a ab", "aab"]
TOKENS = {
    "letters": (["<blk>", "|", "a", "b"], 6),
    "blank last": (["b", " ", "a", "<unk>", "<blank>"], 5),
    "pieces": (["<blk>", "▁a", "▁", "a", "b", "▁ab"], 5),
    "handwriting": (["<blk>", " ", "a", "A", "b", ","], 5),
}
N = 25


def spelled_tokens(name):
    symbols, frames = TOKENS[name]
    return Tokens(symbols, blank=None), frames


def assert_exact(decoder, scores, readings, hotwords=None):
    blank = decoder.tokens.blank
    truth = by_brute_force(scores, blank, readings)
    assert_nbest(decoder.decode(scores, hotwords=hotwords), truth, 1)
    assert_nbest(decoder.decode(scores, nbest=N, hotwords=hotwords), truth, N)
    assert_nbest(decoder.lattices(scores, hotwords=hotwords).nbest(10**6), truth, 10**6)
    with forced_cpu_backend("reference"):
        assert_nbest(decoder.decode(scores, nbest=N, hotwords=hotwords), truth, N)


def assert_exact_sums(decoder, scores, readings):
    truth = by_brute_force(scores, decoder.tokens.blank, readings, "log")
    assert_nbest(decoder.with_options(semiring="log").decode(scores, nbest=10**6), truth, 10**6)


@pytest.mark.parametrize("word_score", [0, 0.9])
@pytest.mark.parametrize("name", TOKENS)
def test_tokens_alone(name, word_score):
    tokens, frames = spelled_tokens(name)
    decoder, scores = (
        Decoder(tokens, word_score=word_score, **WIDE),
        random_frames(0, frames, len(tokens)),
    )
    assert_exact(decoder, scores, spelled_readings(tokens, None, decoder.options))
    assert_exact_sums(decoder, scores[:4], spelled_readings(tokens, None, decoder.options))


@pytest.mark.parametrize("is_open", [True, False])
@pytest.mark.parametrize("name", TOKENS)
def test_words_spelled_in_the_tokens(name, is_open):
    (tokens, frames), lm = spelled_tokens(name), NgramLm.estimate(SENTENCES, 3)
    options = WEIGHTS if is_open else {**WEIGHTS, "unknown_score": -math.inf}
    decoder, scores = (
        Decoder(tokens, lm=lm, **options, **WIDE),
        random_frames(1, frames, len(tokens)),
    )
    assert_exact(decoder, scores, spelled_readings(tokens, lm, options))
    assert_exact_sums(decoder, scores[:4], spelled_readings(tokens, lm, options))


@pytest.mark.parametrize("name", ["letters", "pieces"])
def test_a_model_of_tokens(name):
    tokens, frames = spelled_tokens(name)
    text = np.random.default_rng(0).choice(tokens[1:], (9, 5)).tolist()
    lm = NgramLm.estimate(
        [["<space>" if each == "|" else each for each in line] for line in text], 3
    )
    decoder = Decoder(tokens, lm=lm, **WEIGHTS, **WIDE)

    def readings(said):
        lm_score = lm.score([tokens[each].replace("|", "<space>") for each in said])
        return [
            (tokens.text(said), lm_score, 0.7 * lm_score + 0.9 * len(tokens.text(said).split()))
        ]

    assert decoder.lm_unit == "tokens"
    assert_exact(decoder, random_frames(2, frames, len(tokens)), readings)


def phone_lexicon(separator):
    """With homophones, a word that starts another, and one that the model lacks."""
    tokens = Tokens(["<blk>", "X", "Y", "Z"], separator=separator)
    said = {
        "a": {"X": 0.7, "Y X": 0.3},
        "b": "X",
        "ab": "X Y",
        "ba": "Y Y",
        "aab": "X X Y",
        "new": "Y",
    }
    return Lexicon(said, tokens)


@pytest.mark.parametrize("has_lm", [True, False])
@pytest.mark.parametrize("separator", ["", "Z"])
def test_a_lexicon(separator, has_lm):
    lexicon, lm = phone_lexicon(separator), NgramLm.estimate(SENTENCES, 3) if has_lm else None
    options = {"lm_weight": 0.7, "word_score": 0.9}
    decoder, scores = (
        Decoder(lexicon.tokens, lexicon=lexicon, lm=lm, **options, **WIDE),
        random_frames(3, 6, 4),
    )
    assert_exact(decoder, scores, lexicon_readings(lexicon, lm, options))
    assert_exact_sums(decoder, scores[:4], lexicon_readings(lexicon, lm, options))


def test_a_lexicon_of_spellings_with_an_open_vocabulary():
    (tokens, frames), lm = spelled_tokens("letters"), NgramLm.estimate(SENTENCES, 2)
    decoder = Decoder(tokens, lexicon=Lexicon.spell(lm.words, tokens), lm=lm, **WEIGHTS, **WIDE)
    assert_exact(decoder, random_frames(4, frames, 4), spelled_readings(tokens, lm, WEIGHTS))


HOTWORDS = {"a": -0.5, "a b": 2, "b a b": 3, "ab": 1, "b a": 0.7}


@pytest.mark.parametrize("name", ["letters", "pieces"])
@pytest.mark.parametrize("has_lm", [True, False])
def test_hotwords_that_overlap(name, has_lm):
    (tokens, frames), lm = spelled_tokens(name), NgramLm.estimate(SENTENCES, 2) if has_lm else None
    decoder = Decoder(tokens, lm=lm, **WEIGHTS, **WIDE)
    readings = spelled_readings(tokens, lm, WEIGHTS, HOTWORDS)
    assert_exact(decoder, random_frames(5, frames, len(tokens)), readings, HOTWORDS)


@pytest.mark.parametrize("hotwords", [None, HOTWORDS])
@pytest.mark.parametrize("form", ["on the fly", "LG", "HLG"])
@pytest.mark.parametrize("separator", ["", "Z"])
def test_static_graphs_agree_where_their_back_off_is_exact(separator, form, hotwords):
    tokens = phone_lexicon(separator).tokens
    lexicon = Lexicon(
        {"a": [["X"], ["Y", "X"]], "b": "X", "ab": "X Y", "ba": "Y Y", "aab": "X X Y"}, tokens
    )
    lm, options = NgramLm.estimate(SENTENCES, 3), {"lm_weight": 0.7, "word_score": 0.9}
    grammar = lm.to_fsa(lexicon, backoff="exact")
    parts = {
        "on the fly": {"lexicon": lexicon, "lm": lm},
        "LG": {"graph": pathsum.build_lg(lexicon, grammar), "topology": "ctc"},
        "HLG": {"graph": pathsum.build_hlg(lexicon, grammar)},
    }[form]
    decoder = Decoder(tokens, **parts, **options, **WIDE)
    assert_exact(
        decoder, random_frames(6, 6, 4), lexicon_readings(lexicon, lm, options, hotwords), hotwords
    )


@pytest.mark.parametrize("seed", range(12))
def test_any_graph_with_epsilons(seed):
    graph = random_fsa(seed, states=7, arcs=26, labels=2, transducer=True, epsilons=0.3)
    scores, truth = random_frames(seed, 2, 3), {}
    for path in complete_paths(graph):
        labels = [graph.labels[arc] for arc in path if graph.labels[arc] >= 0]
        if len(labels) == 2:
            words = [str(graph.outputs[arc]) for arc in path if graph.outputs[arc] >= 0]
            acoustic, lm = (
                scores[[0, 1], labels].sum(dtype=float),
                graph.scores[list(path)].sum(dtype=float),
            )
            row = acoustic + lm + 0.2 * len(words), acoustic, lm
            truth[" ".join(words)] = max(truth.get(" ".join(words), row), row)
    decoder = Decoder(graph=graph, word_score=0.2, **WIDE)
    assert_nbest(decoder.decode(scores), truth, 1)
    assert_nbest(decoder.decode(scores, nbest=1000), truth, 1000)


@pytest.mark.parametrize("seed", range(6))
def test_the_best_path_through_epsilon_cycles(seed):
    graph = random_fsa(
        seed, states=6, arcs=30, labels=3, transducer=True, cyclic=True, epsilons=0.4
    )
    scores, decoder = random_frames(seed, 12, 4), Decoder(graph=graph, **WIDE)
    best = pathsum.graph_score(scores, graph, semiring="tropical")[0]
    several = decoder.decode(scores, nbest=30)
    assert decoder.decode(scores)[0].score == several[0].score == pytest.approx(best, abs=1e-4)
    assert len({each.text for each in several}) == 30


@pytest.mark.parametrize("searcher", ["cpu"], indirect=True)
@pytest.mark.parametrize("seed", range(4))
def test_a_pruned_lattice_holds_everything_within_its_beam(seed):
    """Long enough for it to be pruned several times on the way."""
    tokens, lm = spelled_tokens("letters")[0], NgramLm.estimate(SENTENCES, 3)
    decoder, scores = (
        Decoder(tokens, lm=lm, **WEIGHTS, **WIDE),
        random_frames(seed, 400, 4, spread=9),
    )
    whole, pruned = (
        decoder.with_options(lattice_beam=beam).lattices(scores) for beam in (math.inf, 0.5)
    )
    best = whole.nbest(40)
    within = [each.text for each in best if each.score > best[0].score - 0.499]
    assert len(within) > 1
    assert pruned.num_arcs < whole.num_arcs / 10
    assert [each.text for each in pruned.nbest(len(within))] == within
    assert decoder.decode(scores)[0].text == within[0]


@pytest.mark.parametrize("max_active", [1, 9, 40, 150])
def test_max_active_keeps_exactly_the_best_paths(max_active):
    """No arc scores above 0, so the running cutoff must change nothing."""
    random = np.random.default_rng(0)
    ends, labels = random.integers(400, size=(400, 6)), random.integers(5, size=(400, 6))
    weights = -random.random((400, 6), np.float32)
    arcs = [(at[0], ends[at], labels[at], 1, weights[at]) for at in np.ndindex(400, 6)]
    scores, best = random_frames(0, 30, 5), np.r_[0, np.full(399, -math.inf)]
    for frame in scores:
        reached = np.full(400, -math.inf)
        np.maximum.at(reached, ends, best[:, None] + frame[labels] + weights)
        best = np.where(reached >= np.sort(reached)[-max_active], reached, -math.inf)
    decoder = Decoder(graph=pathsum.Fsa(arcs, range(400)), beam=math.inf, max_active=max_active)
    assert decoder.decode(scores)[0].score == pytest.approx(best.max(), abs=1e-9)


def test_a_lattice_as_an_automaton():
    lexicon, lm = phone_lexicon(""), NgramLm.estimate(SENTENCES, 2)
    lattice = Decoder(lexicon=lexicon, lm=lm, **WIDE).lattices(random_frames(0, 4, 4))
    words = pathsum.determinize(pathsum.remove_epsilon(pathsum.project(lattice.to_fsa(), "output")))
    paths = {" ".join(path.output_symbols): path.score for path in pathsum.list_paths(words)}
    assert paths == pytest.approx(
        {each.text: each.score for each in lattice.nbest(10**6)}, abs=1e-4
    )


@pytest.mark.parametrize("first", ["tokens alone", "a smaller model", "a lexicon", "a graph"])
def test_rescoring_gives_what_the_larger_model_does(first):
    tokens, small, large = (
        spelled_tokens("letters")[0],
        NgramLm.estimate(["a b", "ab"], 1),
        NgramLm.estimate(SENTENCES, 3),
    )
    lexicon, scores = Lexicon.spell(large.words, tokens), random_frames(7, 6, 4)
    is_closed = first in ("a lexicon", "a graph")
    options = {**WEIGHTS, "unknown_score": -math.inf} if is_closed else WEIGHTS
    parts = {
        "tokens alone": {},
        "a smaller model": {"lm": small},
        "a lexicon": {"lexicon": lexicon, "lm": NgramLm.estimate(SENTENCES, 1)},
        "a graph": {"graph": pathsum.build_hlg(lexicon, NgramLm.estimate(SENTENCES, 2))},
    }[first]
    decoder = Decoder(tokens, **parts, **{**options, "lm_weight": 0.3}, **WIDE)
    truth = by_brute_force(scores, 0, spelled_readings(tokens, large, options, HOTWORDS))
    lattice = decoder.lattices(scores, hotwords=HOTWORDS)
    assert_nbest(lattice.rescore(large, lm_weight=0.7).nbest(N), truth, N)
    if is_closed:
        assert_nbest(decoder.rescore(lattice.nbest(10**6), large, lm_weight=0.7)[:N], truth, N)


def test_alignments_add_up_to_one():
    scores = random_frames(0, 4, 3)
    found = Decoder(Tokens(["<blk>", "a", "b"]), semiring="log", **WIDE).decode(scores, nbest=1000)
    assert len(found) == len(alignments(scores, 0))
    assert sum(math.exp(each.score) for each in found) == pytest.approx(1, abs=1e-6)
