"""Scoring with an n-gram model, pickling it, and making an automaton of it."""

import itertools
import math
import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from automata_truth import score_of, shared_data
from ngram_truth import arpa_text, random_ngrams, sentences_for, true_score

from pathsum import (
    EPSILON,
    FINAL,
    Fsa,
    Lexicon,
    LimitError,
    NgramLm,
    PathsumWarning,
    Symbols,
    Tokens,
)

TEXT = ["the cat sat", "the dog sat down", "a cat", "the café"]


@pytest.fixture(scope="module")
def lm():
    return NgramLm.estimate(TEXT, 3)


def model_of(ngrams, order, folder):
    (folder / "model.arpa").write_text(arpa_text(ngrams, order))
    return NgramLm.read(folder / "model.arpa")


def follow(fsa, labels):
    """The score of the path that takes an epsilon only where no arc has the label."""
    columns = (c.tolist() for c in (fsa.sources, fsa.labels, fsa.destinations, fsa.scores))
    arcs = {(source, label): rest for source, label, *rest in zip(*columns, strict=True)}
    assert len(arcs) == fsa.num_arcs
    scores = []
    for sentence in labels:
        state, total, pending = 0, 0.0, [FINAL, *reversed(sentence)]
        while pending and total > -math.inf:
            label = pending.pop() if (state, pending[-1]) in arcs else EPSILON
            state, score = arcs.get((state, label), (None, -math.inf))
            total += score
        scores.append(total)
    return scores


@pytest.mark.parametrize(
    "sentence",
    [
        "the cat sat",
        "  the\tcat \r\n sat\n",
        "<s> the cat sat </s>",
        ("the", "cat", "sat"),
        ["<s>", "the", "cat", "sat", "</s>"],
        np.array(["the", "cat", "sat"]),
    ],
)
def test_forms_of_one_sentence(lm, sentence):
    expected = lm.score(iter(["the", "cat", "sat"]))
    assert lm.score(sentence) == lm.score_many([sentence])[0] == expected > lm.score("sat cat the")


def test_an_unknown_word_is_unk(lm):
    assert lm.score("the zebra") == lm.score("the <unk>") > -math.inf
    assert [word in lm for word in ("cat", "<unk>", "zebra", "", 3)] == [1, 1, 0, 0, 0]


def test_words_that_differ_in_one_byte_are_different():
    words = ["a" * at + "b" + "a" * (size - at - 1) for size in range(1, 26) for at in range(size)]
    words += ["a" * size for size in range(1, 26)]
    assert NgramLm.estimate([words], 1).words[3:] == tuple(words)


@pytest.mark.parametrize(
    ("sentence", "error", "complaint"),
    [
        (["the", "big cat"], ValueError, "word 1 is .big cat., but a word cannot hold a space"),
        (["the", "cat\n"], ValueError, r"word 1 is .cat.*U\+000A"),
        (["the", ""], ValueError, "word 1 is empty"),
        (["the", 7], TypeError, "word 1 is of type int"),
        ([["the"]], TypeError, "word 0 is of type list"),
        (b"the cat", TypeError, "is of type bytes"),
        (None, TypeError, "is of type NoneType"),
    ],
)
def test_a_wrong_sentence_is_named(lm, sentence, error, complaint):
    with pytest.raises(error, match=f"NgramLm.score: .*{complaint}"):
        lm.score(sentence)
    with pytest.raises(error, match=f"NgramLm.score_many: sentence 1.*{complaint}"):
        lm.score_many(["a cat", sentence])
    with pytest.raises(error, match=f"NgramLm.estimate: sentence 1.*{complaint}"):
        NgramLm.estimate(["a cat", sentence], 2)


def test_one_str_is_not_many_sentences(lm):
    with pytest.raises(TypeError, match="sentences is a str"):
        lm.score_many("the cat")


def test_many_sentences_score_as_each_alone_on_any_threads(lm):
    rng = random.Random(0)
    texts = [" ".join(rng.choices(lm.words[3:], k=rng.randrange(40))) for _ in range(15_000)]
    texts[7] = " ".join(texts[:1000])
    expected = [lm.score(text) for text in texts]
    with ThreadPoolExecutor(3) as pool:
        for scores in pool.map(lambda n: lm.score_many(iter(texts), threads=n), [1, 2, 5]):
            assert scores.tolist() == expected
    assert lm.score_many([]).shape == (0,)


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_pickling(lm, protocol):
    copy = pickle.loads(pickle.dumps(lm, protocol))
    assert (copy.words, copy.counts) == (lm.words, lm.counts)
    assert repr(copy) == "<NgramLm: order 3, 10 words, 34 n-grams>"
    assert copy.to_fsa() == lm.to_fsa()


def test_a_damaged_pickle_is_refused(lm):
    stored = pickle.dumps(lm)
    with pytest.raises(ValueError, match="damaged"):
        pickle.loads(stored.replace(b"catsat", b"catsit"))


@pytest.mark.parametrize("seed", range(16))
def test_automata_give_the_models_scores(seed, tmp_path):
    order = 1 + seed % 5
    ngrams = random_ngrams(seed, order, impossible=0.05 * (seed >= 10))
    lm = model_of(ngrams, order, tmp_path)
    sentences = [words for words in sentences_for(ngrams, 300) if "never-seen" not in words]
    expected = pytest.approx([true_score(ngrams, order, s) for s in sentences], abs=1e-4)
    exact = lm.to_fsa(backoff="exact")
    labels = [[exact.input_symbols[word] for word in words] for words in sentences]
    assert EPSILON not in exact.labels
    assert follow(exact, labels) == expected
    if seed < 10:  # an impossible n-gram has no arc, so `follow` would back off past it
        assert follow(lm.to_fsa(), labels) == expected


def test_guided_searches_give_the_models_scores(tmp_path):
    ngrams = random_ngrams(3, 2, words=40, each=1200)
    lm = model_of(ngrams, 2, tmp_path)
    sentences = list(itertools.product([f"w{i}" for i in range(40)], repeat=2))
    expected = pytest.approx([true_score(ngrams, 2, s) for s in sentences], abs=1e-5)
    assert lm.score_many(sentences).tolist() == expected
    fsa = lm.to_fsa()
    assert follow(fsa, [[fsa.input_symbols[w] for w in s] for s in sentences]) == expected


def test_the_default_symbols_leave_out_label_0(lm):
    fsa = lm.to_fsa()
    assert not fsa.is_transducer
    assert dict(fsa.input_symbols) == {word: i + 1 for i, word in enumerate(lm.words)}
    unspoken = {fsa.input_symbols["<s>"], fsa.input_symbols["</s>"], 0}
    assert not unspoken & set(fsa.labels.tolist())
    assert Fsa.from_text(fsa.with_symbols().to_text()).num_arcs == fsa.num_arcs


@pytest.mark.parametrize("backoff", ["epsilon", "exact"])
def test_with_no_sentence_end_every_state_is_final(backoff, tmp_path):
    with pytest.warns(PathsumWarning, match="no </s>"):
        lm = model_of({("<s>",): (-99, -1), ("a",): (-0.5, -2)}, 2, tmp_path)
    fsa = lm.to_fsa(["a"], backoff=backoff)
    assert follow(fsa, [[], [0, 0]]) == pytest.approx([0, lm.score("a a")])


@pytest.mark.parametrize(
    "symbols",
    [
        ["b", "A", "x", "a", "<space>"],
        {"b": 0, "a": 3, " ": 4},
        Symbols({"B": 0, "A": 3, " ": 4}),
        Tokens(["b", "<blank>", "x", "a", "|"], blank=1, separator="|"),
    ],
)
def test_symbols_choose_the_labels(symbols):
    lm = NgramLm.estimate([list("ab ba"), list("a b")], 2)
    fsa = lm.to_fsa(symbols, backoff="exact")
    assert set(fsa.labels.tolist()) == {FINAL, 0, 3, 4}
    assert follow(fsa, [[3, 4, 0, 0]]) == pytest.approx([lm.score(list("a bb"))])


def test_a_table_may_be_a_file_or_a_lexicon(tmp_path):
    lm = NgramLm.estimate(["ab a"], 2)
    lexicon = Lexicon.spell(["a", "ab"], Tokens("_ab"))
    path = tmp_path / "words.txt"
    lexicon.words.write(path)
    expected = lm.to_fsa({"a": 1, "ab": 2})
    assert lm.to_fsa(lexicon) == lm.to_fsa(path) == lm.to_fsa(str(path)) == expected
    assert expected.with_symbols(str(path)).input_symbols == lexicon.words
    for wrong in ({"a", "ab"}, 3):
        with pytest.raises(TypeError, match="must list the symbols in order"):
            lm.to_fsa(wrong)


def test_no_word_is_read_as_the_blank():
    tokens = Tokens("ab-", blank=2)
    with pytest.warns(PathsumWarning, match="dropped: '-'"):
        fsa = NgramLm.estimate([list("a-b")], 2).to_fsa(tokens)
    assert {0, 1} == {label for label in fsa.labels if label >= 0}
    assert list(fsa.input_symbols) == tokens.symbols


def test_a_byte_order_mark_is_no_part_of_a_word():
    lm = NgramLm.estimate(["a b", "\ufeffb"], 2)
    assert lm.words == NgramLm.estimate(["a b", "b"], 2).words
    assert lm.score_many(["\ufeffa b\r\n"])[0] == lm.score("a b")


def test_a_set_is_no_sentence(lm):
    with pytest.raises(TypeError, match="of type set"):
        lm.score({"a", "b"})


def test_a_lone_surrogate_is_no_word(lm):
    assert "\udce9" not in lm
    assert "\udce9" not in Symbols(["a"])


def test_words_that_the_symbols_lack(lm):
    with pytest.warns(PathsumWarning, match="2 of the 7 words.*dog.*café") as warnings:
        fsa = lm.to_fsa(["the", "cat", "sat", "a", "down"])
    assert len(warnings) == 1
    assert follow(fsa, [[0, 1, 2]]) == pytest.approx([lm.score("the cat sat")])
    with pytest.raises(ValueError, match="6 of the 7 words"):
        lm.to_fsa(["a", "b", "c"])
    with pytest.raises(ValueError, match="symbols is empty"):
        lm.to_fsa([])


def test_an_expansion_that_cannot_fit_is_refused(lm):
    with pytest.raises(LimitError, match=r'each of 8 words.*backoff="epsilon"'):
        lm.to_fsa(backoff="exact", memory_limit=2000)
    with pytest.raises(ValueError, match="backoff is 'phi'"):
        lm.to_fsa(backoff="phi")


def test_g_agrees_with_kaldis():
    words = Symbols.read(shared_data("k2/words.txt"))
    rows, finals = [], {}
    for fields in map(str.split, shared_data("k2/G_3_gram.fst.txt").read_text().splitlines()):
        cost = float(fields[-1]) if len(fields) in (2, 5) else 0
        if len(fields) > 2:
            rows.append((int(fields[0]), int(fields[1]), int(fields[3]) or EPSILON, -cost))
        elif fields:
            finals[int(fields[0])] = -cost
    name = {rows[0][0]: 0, 0: rows[0][0]}
    theirs = Fsa(
        [(name.get(a, a), name.get(b, b), *rest) for a, b, *rest in rows],
        {name.get(state, state): score for state, score in finals.items()},
    )
    ours = NgramLm.read(shared_data("lm/samples/pocketsphinx/turtle.lm")).to_fsa(words)
    for text in ["GO FORWARD TEN METERS", "ARE YOU READY", "TURN TURN AND THEN", ""]:
        labels = [words[word] for word in text.split()]
        assert score_of(ours, labels) == pytest.approx(score_of(theirs, labels), abs=1e-4)
