"""Estimating n-gram models."""

import itertools
import lzma
import math
import pickle
import random
import shutil
import subprocess

import numpy as np
import pytest
from automata_truth import shared_data
from ngram_truth import kneser_ney, parse_arpa

from pathsum import LimitError, NgramLm


def random_text(seed, words, sentences):
    rng = random.Random(seed)
    weights = [1 / rank for rank in range(1, words + 1)]
    vocabulary = [f"w{rank}" for rank in range(words)]
    return [rng.choices(vocabulary, weights, k=rng.randrange(12)) for _ in range(sentences)]


CORPORA = {
    "one sentence": [["a", "b", "a"]],
    "one empty sentence": [[]],
    "some empty sentences": [[], ["a"], [], []],
    "one sentence many times": [["a", "b"]] * 50,
    "one word": [["a"] * 30],
    "with <unk>": [["a", "<unk>", "b"], ["<unk>"]],
    "phones": random_text(0, 5, 400),
    "words": random_text(1, 150, 200),
}


def ngrams_of(lm, folder):
    lm.write(folder / "ours.arpa")
    return parse_arpa(folder / "ours.arpa")[0]


def assert_same_ngrams(ours, theirs, tolerance):
    assert ours.keys() == theirs.keys()
    np.testing.assert_allclose(list(ours.values()), [theirs[n] for n in ours], atol=tolerance)


@pytest.mark.parametrize("order", [1, 2, 3, 7, 40])
@pytest.mark.parametrize("name", CORPORA)
def test_it_is_the_textbooks_model(name, order, tmp_path):
    lm = NgramLm.estimate(CORPORA[name], order)
    assert lm.order == len(lm.counts) == order
    assert_same_ngrams(ngrams_of(lm, tmp_path), kneser_ney(CORPORA[name], order), 2e-6)
    assert pickle.dumps(NgramLm.read(tmp_path / "ours.arpa")) == pickle.dumps(lm)


@pytest.mark.parametrize("order", [1, 2, 4, 7])
@pytest.mark.parametrize("name", CORPORA)
def test_every_historys_probabilities_sum_to_one(name, order):
    lm = NgramLm.estimate(CORPORA[name], order)
    fsa = lm.to_fsa(backoff="exact")
    assert fsa.num_arcs == (fsa.num_states - 1) * (len(lm.words) - 1)
    np.testing.assert_allclose(np.bincount(fsa.sources, np.exp(fsa.scores)), 1, atol=1e-5)


def test_one_word_by_hand():
    # Half of each count of 1 is freed, and at last shared by <unk>, </s> and "a".
    unigram = 0.5 / 2 + 0.5 / 3
    bigram = 0.5 + 0.5 * unigram
    assert NgramLm.estimate([["a"]], 2).score(["a"]) == pytest.approx(2 * math.log(bigram))


@pytest.mark.parametrize("order", [1, 2, 5])
@pytest.mark.parametrize("unit", ["words", "characters"])
def test_it_agrees_with_lmplz(unit, order, tmp_path):
    if shutil.which("lmplz") is None:
        pytest.skip("KenLM's lmplz is not on the PATH")
    with lzma.open(shared_data("lm/books.txt.xz"), "rt", encoding="utf-8") as file:
        lines = [line.strip() for line in itertools.islice(file, 1500)]
    if unit == "characters":
        lines = [" ".join(line.replace(" ", "_")) for line in lines]
    command = f"lmplz -o {order} -S 40M -T . --discount_fallback --arpa theirs.arpa".split()
    text = "".join(f"{line}\n" for line in lines).encode()
    subprocess.run(command, input=text, cwd=tmp_path, check=True, capture_output=True)
    theirs = parse_arpa(tmp_path / "theirs.arpa")[0]
    theirs["<s>",] = (-99, theirs["<s>",][1])
    assert_same_ngrams(ngrams_of(NgramLm.estimate(lines, order), tmp_path), theirs, 1e-5)


def test_any_iterable_of_sentences_gives_the_same_model(tmp_path):
    sentences = [["a", "b"], [], ["b", "é", "a"]]
    (tmp_path / "text").write_bytes("\ufeffa b\r\n\r\n<s> b\té a </s>".encode())
    expected = pickle.dumps(NgramLm.estimate(sentences, 3))
    assert pickle.dumps(NgramLm.estimate(map(iter, sentences), 3)) == expected
    with open(tmp_path / "text", encoding="utf-8") as file:
        assert pickle.dumps(NgramLm.estimate(file, 3)) == expected


def test_text_of_many_batches_is_all_counted():
    lm = NgramLm.estimate(([f"{n:040}"] for n in range(60_000)), 2)
    assert lm.counts == (60_003, 120_000)


def test_a_character_models_space_is_a_word():
    lm = NgramLm.estimate([list("a b")], 2)
    assert lm.words == ("<unk>", "<s>", "</s>", "a", "<space>", "b")
    assert lm.score(list("b a")) == lm.score("b <space> a")


@pytest.mark.parametrize(
    ("sentences", "order", "error", "complaint"),
    [
        ([], 2, ValueError, "no sentences"),
        ("corpus.txt", 2, TypeError, "sentences is a str"),
        ([["a"], ["a", "</s>", "b"]], 2, ValueError, "sentence 1 has </s> inside it"),
        ([["a", "<s>"]], 2, ValueError, "sentence 0 has <s> inside it"),
        ([["a\0"]], 2, ValueError, r"U\+0000"),
        ([["\ud800"]], 2, ValueError, "surrogates"),
        ([["a"]], 0, ValueError, "order is 0"),
        ([["a"]], 10**9, ValueError, "must be from 1 to 1000000"),
        ([["a"]], 2**40, ValueError, "order is"),
        ([["a"]], 2.5, TypeError, "order is 2.5"),
    ],
)
def test_wrong_arguments(sentences, order, error, complaint):
    with pytest.raises(error, match=complaint):
        NgramLm.estimate(sentences, order)


def test_an_error_in_the_iterable_comes_through():
    with pytest.raises(ZeroDivisionError):
        NgramLm.estimate(([str(1 / n)] for n in (2, 1, 0)), 2)


@pytest.mark.parametrize("sentence", [[], ["a", "b"]])
def test_endless_text_meets_the_memory_limit(sentence):
    with pytest.raises(LimitError, match="the text outgrew memory_limit"):
        NgramLm.estimate(itertools.repeat(sentence), 2, memory_limit=1e6)
