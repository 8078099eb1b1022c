"""`pathsum.Aligner`: ordinary text."""

import itertools
import unicodedata

import numpy as np
import pytest
from alignment_truth import best_by_viterbi, favouring
from automata_truth import shared_data
from backends import activated
from numpy.testing import assert_allclose
from truth import log_softmax, random_scores

import pathsum
from pathsum import Aligner, Lexicon, Tokens

SYMBOLS = ["<blk>", "|", *"ABCDEFGHIJKLMNOPQRSTUVWXYZ'"]
LETTERS = Tokens(SYMBOLS)
"""A test of each back end makes its own, since some have another core."""


def said(frames, tokens=LETTERS):
    """Scores that favour each symbol for a frame. A dot is the blank."""
    path = [tokens.blank if each == "." else tokens.index(each) for each in frames]
    return favouring(path, len(tokens), 0.999)


def spans(alignment):
    return [word[:3] for word in alignment.words]


def heard(frames, text, tokens=LETTERS, **options):
    """Each word with the frames that it was given."""
    words = Aligner(tokens, **options).align(said(frames, tokens), text).words
    return [(word.word, "".join(frames[word.start : word.end])) for word in words]


def test_a_pause_belongs_to_no_word(backend):
    alignment = Aligner(Tokens(SYMBOLS)).align(backend.put(said("A" + "." * 50 + "|B")), "a b")
    assert spans(alignment) == [("a", 0, 1), ("b", 52, 53)]
    assert alignment.durations.tolist() == [26, 26, 1]


def test_words_keep_their_case_and_punctuation():
    text = "\u201cDon\u2019t,\u201d he _said_ \u2014 'twice'."
    assert heard("DON'T|HE|.SAID|TWICE|", text) == [
        ("\u201cDon\u2019t,\u201d", "DON'T"),
        ("he", "HE"),
        ("_said_ \u2014", "SAID"),
        ("'twice'.", "TWICE"),
    ]
    assert heard("'TIS|A", "\u00ab 'Tis\u00a0a \u00bb") == [
        ("\u00ab 'Tis", "'TIS"),
        ("a \u00bb", "A"),
    ]


@pytest.mark.parametrize("mark", ["\u0387", "\u1ffd", "\u2329"])
def test_a_mark_that_normalises_to_punctuation_is_no_word(mark):
    assert heard("A|B|C", f"a b {mark} c") == [("a", "A"), (f"b {mark}", "B"), ("c", "C")]


def test_any_text_gives_its_words_in_order():
    random = np.random.default_rng(0)
    parts = [*"aB|1-',.&  \n\0\xad\xdf\xe9\u0301\u0387\u200d\u2019\u2581\u4e2d", "<blk>"]
    pieces = Tokens(["<blk>", "\u2581", "\u2581a", "a", "b", ","])
    for aligner in Aligner(LETTERS), Aligner(pieces, unmatched="lines"):
        for _ in range(500):
            text = "".join(parts[at] for at in random.integers(len(parts), size=8))
            alignment = aligner.align(random_scores(random, 60, len(aligner.tokens)), text)
            edges = [0, *(edge for word in alignment.words for edge in (word.start, word.end)), 60]
            assert edges == sorted(edges), text
            assert all(word.start < word.end and word.word in text for word in alignment.words)


@pytest.mark.parametrize("frames", ["UP|HIL.L", "UPHIL.L"])
@pytest.mark.parametrize("word", ["up-hill", "up\u2014hill", "up/hill"])
def test_a_word_in_parts_may_be_said_either_way(word, frames):
    (aligned,) = Aligner(LETTERS).align(said(frames), word).lines
    assert aligned[:3] == (word, 0, len(frames))
    assert aligned.confidence > 0.99


@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_accents_match_either_form_or_are_dropped(form):
    word = unicodedata.normalize(form, "Caf\u00e9")
    assert heard("CAFE", word) == [(word, "CAFE")]
    accented = Tokens(["<blk>", "|", *"cafe\u00e9"])
    assert Aligner(accented).align(said("caf\u00e9", accented), word).words[0].confidence > 0.99


def test_a_model_with_case_and_punctuation_uses_them():
    tokens = Tokens(["<blk>", " ", *"aAb,-"])
    assert heard("Ab, - ab", "Ab, - ab,", tokens) == [("Ab, -", "Ab, -"), ("ab,", "ab")]


@pytest.mark.parametrize("word", ["1984", "$19.84,", "1st", "\u043c\u0438\u0440", "&"])
def test_what_cannot_be_spelled_gets_a_wildcard(backend, word):
    frames = "IN|..NINE|TEEN..|WE"
    alignment = Aligner(Tokens(SYMBOLS)).align(backend.put(said(frames)), f"in {word} we")
    assert spans(alignment) == [("in", 0, 2), (word, 5, 14), ("we", 17, 19)]
    assert alignment.path.tolist() == said(frames).argmax(1).tolist()
    assert_allclose(alignment.score, len(frames) * np.log(0.999) - 9, rtol=1e-6)


def test_wildcards_inside_words_and_in_a_row():
    assert heard("A|COVID|NINE|B", "a COVID-19 b")[1] == ("COVID-19", "COVID|NINE")
    assert heard("SMORBROD", "sm\u00f8rbr\u00f8d") == [("sm\u00f8rbr\u00f8d", "SMORBROD")]
    assert heard("A|ONE|TWO|SIX", "a 1 2 6")[1:] == [("1", "ONE"), ("2", "TWO"), ("6", "SIX")]


def test_a_wildcard_that_was_not_said_has_little_confidence():
    words = Aligner(LETTERS).align(said("A|......|B"), "a 7 b").words
    assert words[1].end - words[1].start == 1
    assert words[1].confidence < 0.01


def test_word_pieces():
    pieces = [
        "<blk>",
        "\u2581",
        "\u2581the",
        "\u2581cat",
        "s",
        "\u2581ten",
        "x",
        "<0xC3>",
        "<0xA9>",
    ]
    frames = [pieces[at] if at else "." for at in (2, 0, 3, 4, 0, 5, 1, 0, 6, 7, 8, 0)]
    tokens = Tokens(pieces)
    alignment = Aligner(tokens).align(said(frames, tokens), "The cats, 10 x\u00e9.")
    assert spans(alignment) == [("The", 0, 1), ("cats,", 2, 4), ("10", 5, 6), ("x\u00e9.", 8, 11)]


def test_a_lexicon_gives_pronunciations_and_phones_spell_nothing():
    phones = Tokens(["<blk>", "R", "IY", "EH", "D", "B"])
    lexicon = Lexicon({"READ": [["R", "IY", "D"], ["R", "EH", "D"]], "b'd": "B D"}, phones)
    frames = ["R", "EH", "D", ".", "R", "IY", "D", "B", "D", "IY", "EH"]
    alignment = Aligner(phones, lexicon=lexicon).align(
        said(frames, phones), "Read, read B\u2019d RD"
    )
    assert [span[1:] for span in spans(alignment)] == [(0, 3), (4, 7), (7, 9), (9, 11)]
    assert min(word.confidence for word in alignment.words) > 0.99


def test_words_outside_a_lexicon_of_spellings_are_spelled():
    lexicon = Lexicon({"cat": "C A T", "dog": "D O G", "2": "T W O"}, LETTERS)
    alignment = Aligner(LETTERS, lexicon=lexicon).align(said("TWO|OX"), "2 ox")
    assert_allclose(alignment.score, 6 * np.log(0.999), rtol=1e-4)


def random_lexicon(random, tokens, words):
    symbols = list(tokens)[1:]

    def pronunciation():
        return tuple(random.choice(symbols, random.integers(1, 5)).tolist())

    return Lexicon(
        {
            word: {pronunciation(): random.choice([1, 0.3]) for _ in range(random.integers(1, 4))}
            for word in words
        },
        tokens,
    )


def test_it_finds_the_best_of_all_pronunciations(backend):
    random = np.random.default_rng(0)
    tokens = Tokens(["<blk>", "P", "Q", "R"])
    for _ in range(15):
        lexicon = random_lexicon(random, tokens, "abc")
        words = random.choice(list("abc"), 4).tolist()
        scores = random_scores(random, random.integers(32, 90), 4)
        best = max(
            best_by_viterbi(scores, [tokens.index(each) for way, _ in ways for each in way])
            + sum(np.log(probability) for _, probability in ways)
            for ways in itertools.product(*(lexicon[word].items() for word in words))
        )
        alignment = Aligner(tokens, lexicon=lexicon).align(backend.put(scores), " ".join(words))
        assert_allclose(alignment.score, best, rtol=1e-7)


@pytest.mark.parametrize("unmatched", ["none", "lines"])
def test_long_texts_match_the_reference(fast_backend, unmatched):
    random = np.random.default_rng(1)
    tokens = Tokens(["<blk>", *"PQRSTU", "|"] if unmatched == "lines" else ["<blk>", *"PQRSTU"])
    letters = Tokens(["<blk>", *"PQRSTU"])
    lexicon = Lexicon(dict(random_lexicon(random, letters, "abcdefghij")), tokens)
    count = 30 if fast_backend.is_gpu else 400
    text = " ".join(random.choice([*"abcdefghij7\n", "a-b"], count))
    scores = log_softmax(np.round(2 * random.standard_normal((5 * count, len(tokens)))))
    aligner = Aligner(tokens, lexicon=lexicon, unmatched=unmatched)
    priors = random.integers(-1, 1, len(tokens)) / 2
    with activated("reference"):
        right = aligner.align(scores, text, log_priors=priors)
    assert aligner.align(fast_backend.put(scores), text, log_priors=priors) == right
    assert all(0 <= word.start < word.end <= len(scores) for word in right.words)
    assert all(a.end <= b.start for a, b in itertools.pairwise(right.words))


def test_threads_share_one_long_text():
    random = np.random.default_rng(2)
    text = " ".join(random.choice(["one", "'two'", "3", "four-five", "\n"], 1500))
    scores = random_scores(random, 9000, len(LETTERS))
    aligner = Aligner(LETTERS, unmatched="lines")
    assert aligner.align(scores, text, threads=1) == aligner.align(scores, text, threads=3)


def test_speech_may_go_unmatched(backend):
    scores = backend.put(said("PREFACE|.RED|FOX|.INTERLUDE|.BIG|DOG|.THE|END"))

    def lines(unmatched):
        return (
            Aligner(Tokens(SYMBOLS), unmatched=unmatched).align(scores, "Red fox.\nBig dog.").lines
        )

    assert [line[:3] for line in lines("lines")] == [("Red fox.", 9, 16), ("Big dog.", 29, 36)]
    scores_by_choice = [
        Aligner(Tokens(SYMBOLS), unmatched=each).align(scores, "Red fox.\nBig dog.").score
        for each in ("none", "ends", "lines")
    ]
    assert scores_by_choice[0] < scores_by_choice[1] - 50 < scores_by_choice[2] - 100


def test_wrong_lines_have_low_confidence():
    frames = "RED|FOX|.BIG|DOG|.OLD|AND|GREY|CAT|.NEW|HAT"
    text = "red fox\nsly pup\nold cat\nnew hat"
    confidences = [line.confidence for line in Aligner(LETTERS).align(said(frames), text).lines]
    assert min(confidences[0], confidences[3]) > 0.9
    assert max(confidences[1:3]) < 0.1


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_lines_keep_their_numbers(line_end):
    text = "\ufeff" + line_end.join(["  A b ", "", "* * *", "\tC", ""])
    lines = Aligner(LETTERS).align(said("A|B|C"), text).lines
    assert [(line.text, line.number, len(line.words)) for line in lines] == [
        ("A b", 1, 2),
        ("C", 4, 1),
    ]


def test_batches_and_empty_texts(backend):
    scores = backend.put(np.stack([said("A|B."), said("....")]))
    first, second = Aligner(Tokens(SYMBOLS)).align(scores, ("a b", " ... "), [3, 4])
    assert spans(first) == [("a", 0, 1), ("b", 2, 3)]
    assert (second.words, second.path.tolist()) == ((), [0] * 4)
    assert Aligner(Tokens(SYMBOLS)).align(backend.put(np.zeros((0, 4, len(LETTERS)))), []) == []


def test_handwriting():
    folder = shared_data("emissions/iam_line")
    tokens = Tokens.read(folder / "chars.txt", blank=-1)
    logits = np.genfromtxt(folder / "rnnOutput.csv", delimiter=";")[:, :80]
    text = (folder / "gt.txt").read_text()
    alignment = Aligner(tokens).align(logits, text, from_logits=True)
    assert [word.word for word in alignment.words] == text.split()
    plain = pathsum.align(logits, tokens.spell(text), blank=-1, from_logits=True)
    assert alignment.score >= plain.score > -60


def test_it_warns_of_logits_once():
    aligner = Aligner(LETTERS)
    with pytest.warns(pathsum.PathsumWarning, match="look like logits"):
        aligner.align(said("A") + 9, "a")
    assert spans(aligner.align(said("A") + 9, "a")) == [("a", 0, 1)]


def test_bad_arguments():
    aligner, scores = Aligner(LETTERS), said("A|B")
    for call, error, text in [
        (lambda: aligner.align(scores, "a bb"), ValueError, "needs at least 5 frames and has 3"),
        (lambda: aligner.align(scores[:, :5], "a"), ValueError, "29 tokens"),
        (lambda: aligner.align(scores, ["a", "b"]), ValueError, "there are 2 texts"),
        (lambda: aligner.align(np.stack([scores] * 2), "ab"), TypeError, "texts is one str"),
        (lambda: aligner.align(scores, b"a"), TypeError, "must be a str"),
        (lambda: Aligner(LETTERS, unmatched=True), ValueError, "'none', 'ends' or 'lines'"),
        (lambda: Aligner(LETTERS, wildcard_score=1), ValueError, "wildcard_score is 1"),
        (lambda: Aligner(["a"]), TypeError, "must be a Tokens"),
        (lambda: Aligner(LETTERS, lexicon=Lexicon({"a": "a"}, Tokens("_a"))), ValueError, "other"),
    ]:
        with pytest.raises(error, match=text):
            call()
