"""Decoding by brute force, over every alignment, from the decoder's documented scores."""

import itertools
import math
import string

import numpy as np
import pytest
from automata_truth import combined
from scipy.special import log_softmax

WIDE = {"beam": math.inf, "lattice_beam": math.inf, "max_active": 10**6}


def random_frames(seed, frames, classes, spread=1.5):
    return log_softmax(
        spread * np.random.default_rng(seed).standard_normal((frames, classes)), -1
    ).astype(np.float32)


def favouring(tokens, symbols, margin=8):
    """A frame for each symbol, or None for the blank."""
    logits = np.zeros((len(symbols), len(tokens)))
    for frame, symbol in enumerate(symbols):
        logits[frame, tokens.blank if symbol is None else tokens.index(symbol)] = margin
    return log_softmax(logits, -1).astype(np.float32)


def spoken(tokens, text, margin=8):
    """Each character, and then a blank."""
    symbols = [tokens.separator if each == " " else each for each in text]
    return favouring(tokens, [each for symbol in symbols for each in (symbol, None)], margin)


def alignments(scores, blank):
    """{token ids: the scores of their alignments}"""
    found = {}
    rows = scores.astype(float).tolist()
    for path in itertools.product(range(scores.shape[1]), repeat=len(scores)):
        said = tuple(token for token, _ in itertools.groupby(path) if token != blank)
        found.setdefault(said, []).append(sum(map(list.__getitem__, rows, path)))
    return found


def by_brute_force(scores, blank, readings, semiring="tropical"):
    """{text: (score, acoustic score, LM score)}.

    `readings(token ids)` gives each way to read them: its text, LM score, and all but its acoustic
    score.
    """
    best, sums = {}, {}
    for said, each in alignments(scores, blank).items():
        for text, lm_score, rest in readings(said):
            if rest > -math.inf:
                best[text] = max(
                    best.get(text, (-math.inf,)), (max(each) + rest, max(each), lm_score)
                )
                sums.setdefault(text, {})[said] = combined(each, "log")
    if semiring == "tropical":
        return best
    totals = {text: combined(each.values(), "log") for text, each in sums.items()}
    return {
        text: (score - one + totals[text], totals[text], lm)
        for text, (score, one, lm) in best.items()
    }


def assert_nbest(hypotheses, truth, n):
    expected = sorted(truth.values(), reverse=True)[:n]
    assert [each.score for each in hypotheses] == pytest.approx(
        [row[0] for row in expected], abs=1e-4
    )
    assert len({each.text for each in hypotheses}) == len(hypotheses)
    for each in hypotheses:
        assert (each.score, each.acoustic_score, each.lm_score) == pytest.approx(
            truth[each.text], abs=1e-4
        )
        assert each.complete
        assert " ".join(span.word for span in each.words) == each.text


def spelled_readings(tokens, lm, options, hotwords=None):
    """For a model of words, or none, spelled in the tokens."""
    vocabulary = set(lm.words) if lm else set()

    def readings(said):
        text = tokens.text(said)
        words = text.split()
        rest = options["word_score"] * len(words) + boost_of(words, hotwords)
        if lm is None:
            return [(text, 0, rest)]
        bare = [word.strip(string.punctuation).lower() for word in words]
        for word in filter(None, bare):
            if word not in vocabulary:
                letters = sum(each not in string.punctuation for each in word)
                rest += options["unknown_score"] + options["unknown_letter_score"] * letters
        lm_score = lm.score(list(filter(None, bare)))
        return [(text, lm_score, rest + options["lm_weight"] * lm_score)]

    return readings


def lexicon_readings(lexicon, lm, options, hotwords=None):
    """For a closed vocabulary."""
    tokens = lexicon.tokens
    separator = tokens.index(tokens.separator) if tokens.separator else None
    entries = [
        (word, tuple(map(tokens.index, symbols)), math.log(probability))
        for word in lexicon
        for symbols, probability in lexicon[word].items()
    ]

    def parses(said):
        if not said:
            yield (), 0
        elif said[0] == separator:
            yield from parses(said[1:])
        for word, ids, score in entries:
            rest = said[len(ids) :]
            if said[: len(ids)] == ids and (separator is None or rest[:1] in ((), (separator,))):
                yield from (((word, *words), score + more) for words, more in parses(rest))

    def readings(said):
        for words, pronunciation in parses(said):
            lm_score = lm.score(list(words)) if lm else 0
            rest = options["lm_weight"] * (lm_score + pronunciation) + options["word_score"] * len(
                words
            )
            yield " ".join(words), lm_score, rest + boost_of(words, hotwords)

    return readings


def boost_of(words, hotwords):
    return sum(
        boost
        for phrase, boost in (hotwords or {}).items()
        for at in range(len(words))
        if list(words[at : at + len(phrase.split())]) == phrase.split()
    )
