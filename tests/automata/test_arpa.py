"""Reading and writing ARPA files."""

import gzip
import math
import pickle
import random

import pytest
from automata_truth import shared_data
from ngram_truth import arpa_text, parse_arpa, random_ngrams, sentences_for, true_score

from pathsum import LimitError, NgramLm, PathsumWarning

LN10 = math.log(10)
CLEAN = """\\data\\
ngram 1=5
ngram 2=4
ngram 3=2

\\1-grams:
-99\t<s>\t-0.5
-0.75\t</s>
-2\t<unk>
-0.5\tcafé\t-0.25
-0.625\t2\t0

\\2-grams:
-0.25\t<s> café\t-0.125
-0.375\tcafé 2\t0
-0.875\tcafé café
-0.125\t2 </s>

\\3-grams:
-0.0625\t<s> café 2
-0.03125\tcafé 2 </s>

\\end\\
"""
SENTENCES = ["", "café", "café 2", "2 café café 2", "tea 2"]
SAMPLES = [
    "bpe2.arpa.gz",
    "phone3.arpa.gz",
    "samples/kaldi/0.1k_3gram_unpruned.arpa",
    "samples/kaldi/input.arpa",
    "samples/kaldi/missing_backoffs.arpa",
    "samples/kaldi/missing_bos.arpa",
    "samples/kaldi/task.arpabo",
    "samples/kaldi/unused_backoffs.arpa",
    "samples/opengrm/earnest.arpa.gz",
    "samples/pocketsphinx/100.lm.gz",
    "samples/pocketsphinx/102.lm.gz",
    "samples/pocketsphinx/104.lm.gz",
    "samples/pocketsphinx/turtle.lm",
    "samples/pocketsphinx/turtle.ug.lm",
    "samples/sphinx4/weather.lm.gz",
    pytest.param("books3.arpa.gz", marks=pytest.mark.slow),
]


@pytest.fixture
def read(tmp_path):
    def read(contents, **options):
        path = tmp_path / "model.arpa"
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return NgramLm.read(path, **options)

    return read


def edited(*changes):
    text = CLEAN
    for old, new in zip(changes[::2], changes[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    return text


def assert_scores_match(lm, ngrams, order, count=200):
    sentences = sentences_for(ngrams, count)
    expected = [true_score(ngrams, order, words) for words in sentences]
    assert lm.score_many(sentences).tolist() == pytest.approx(expected, rel=1e-6, abs=1e-5)


def test_a_small_model_by_hand(read):
    lm = read(CLEAN)
    assert (lm.order, lm.counts) == (3, (5, 4, 2))
    assert lm.words == ("<s>", "</s>", "<unk>", "café", "2")
    assert lm.score([]) == pytest.approx(LN10 * (-0.5 - 0.75))
    assert lm.score(["café", "2"]) == pytest.approx(LN10 * (-0.25 - 0.0625 - 0.03125))
    assert lm.score(["café"]) == pytest.approx(LN10 * (-0.25 - 0.125 - 0.25 - 0.75))


@pytest.mark.parametrize(
    "contents",
    [
        edited("\n", "\r\n"),
        edited("\n", "\r"),
        edited("\n", " \t\n  "),
        edited("\n", "\n \t\n\u00a0\n\f\n\u200b\n"),
        edited("\n\n", "\n"),
        edited("\t", "   "),
        edited(" ", "\t"),
        "\ufeff" + CLEAN,
        CLEAN.encode("utf-16"),
        gzip.compress(CLEAN.encode()),
        CLEAN.rstrip(),
        "Made by a toolkit.\nIt starts at \\data\\\nngram 1=nr\n\\1-grams:\n-1 x\n" + CLEAN,
        CLEAN + "The end.\n\x1a",
        edited("ngram ", "ngram   ", "=", " =    00"),
        edited("\t0\n", "\n"),
        edited("\t0\n", "\t-0.000\n"),
        edited("<s> café 2\n", "<s> café 2\t-0.7\n"),
        edited("-0.03125", "-3.125e-02", "-2\t", "-.2E+1\t", "\t0\n", "\t+0.\n"),
        edited("-99", "-inf"),
        edited("-99", "-Infinity"),
        edited("-99", "-1e999"),
        edited("-99", "0"),
        edited("<unk>", "<UNK>"),
        edited("<s>", "<S>", "</s>", "</S>"),
    ],
    ids=range(24),
)
def test_a_file_as_people_save_it_is_the_clean_model(read, contents):
    clean, lm = read(CLEAN), read(contents)
    assert (lm.words, lm.counts) == (clean.words, clean.counts)
    assert lm.score_many(SENTENCES).tolist() == clean.score_many(SENTENCES).tolist()
    assert lm.to_fsa() == clean.to_fsa()


def test_only_spaces_and_tabs_divide_words(read):
    lm = read(edited("café", "a\u00a0b\u3000\x0b\\end\\"))
    assert lm.score(["a\u00a0b\u3000\x0b\\end\\", "2"]) == read(CLEAN).score("café 2")


def test_an_empty_order_may_lack_its_section(read):
    lm = read(edited("ngram 3=2\n", "ngram 3=2\nngram 4=0\n"))
    assert (lm.order, lm.counts) == (4, (5, 4, 2, 0))


@pytest.mark.parametrize("order", [None, 1])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_no_beginning_of_a_file_is_a_model(read, pack, order):
    whole = pack(CLEAN.rstrip().encode())
    for size in range(len(whole)):
        with pytest.raises(ValueError, match=r"model\.arpa"):
            read(whole[:size], order=order)


@pytest.mark.parametrize(
    ("contents", "complaint"),
    [
        ("", "is empty"),
        ("some text\n", r"no \\data\\ line.*estimate"),
        (CLEAN[: CLEAN.index("-0.875")], "line 15: .*after 2 of the 4 2-grams.*cut short"),
        (edited("\\end\\\n", ""), r"line 22: .*before \\end\\"),
        (edited("café café", "café café café"), "line 16: .* is not a 2-gram.*not a number"),
        (edited("café café", "café"), "line 16: .* is not a 2-gram.*2 fields"),
        (edited("café café", "café\t-0.5"), "line 16: .*'?-0.5.? is not among the 1-grams"),
        (edited("café café", "café 2 2 2"), "line 16: .*5 fields"),
        (edited("café café", "café cafe\u200b"), r"line 16: .*U\+200B.* not among the 1-grams"),
        (edited("-0.875", "nan"), "line 16: .*not a number"),
        (edited("-0.875", "-0,875"), "line 16: .*decimals need a point"),
        (edited("-0.875", "inf"), "line 16: .*too large"),
        (edited("ngram 2=4", "ngram 2=5"), "line 19: .*declares 5 2-grams, but there are 4"),
        (edited("ngram 2=4", "ngram 2=3"), 'line 19: .*there are 4.*"ngram 2=4"'),
        (edited("ngram 2=4", f"ngram 2={2**62}"), f"declares {2**62} 2-grams, but there are 4"),
        (edited("ngram 2=4", "ngram 2=-4"), "line 3: .*ngram 2=COUNT"),
        (edited("ngram 2=4\n", ""), "line 3: .*ngram 2=COUNT"),
        (edited("ngram 3=2\n", ""), r"line 18: expected \\end\\ .*2 orders"),
        (edited("ngram 3=2\n", "ngram 3=2\nngram 4=1\n"), r"line 24: expected \\4-grams:"),
        (edited("\\2-grams:", "\\3-grams:"), r"line 13: expected \\2-grams:"),
        ("\\data\\\nngram 1=0\n\\1-grams:\n\\end\\\n", "no words"),
        (CLEAN + CLEAN, "line 24: a second model"),
        (CLEAN.encode("latin-1"), "line 10: .*not UTF-8"),
        (
            b"mmap lm http://kheafield.com/code format version 5\n\0\0",
            "KenLM binary.*the ARPA file",
        ),
        (b"Trie Language Model\3\0\0", "Sphinx binary.*sphinx_lm_convert"),
        (b"\x11\0\0\0Darpa Trigram LM\0", "Sphinx binary"),
        (b"SRILM_BINARY_NGRAM_002\n\0", "SRILM binary"),
        ("iARPA\n\n" + CLEAN, "IRSTLM.*compile-lm"),
        (b"\xd6\xfd\xb2\x7e\6\0\0\0vector", "OpenFst"),
    ],
    ids=range(29),
)
def test_a_fault_is_named_with_its_place(read, contents, complaint):
    with pytest.raises(ValueError, match=rf"NgramLm\.read: .*model\.arpa.*{complaint}"):
        read(contents)


def test_missing_markers_cost_nothing_and_draw_one_warning(read):
    ngrams = {("a",): (-0.5, -0.25), ("b",): (-1, -2), ("a", "b"): (-0.125, 0)}
    with pytest.warns(PathsumWarning, match="no <s> or </s>") as warnings:
        lm = read(arpa_text(ngrams, 2))
    assert len(warnings) == 1
    assert lm.score([]) == 0
    assert lm.score("a b") == pytest.approx(LN10 * -0.625)
    assert lm.score("a c") == -math.inf


def test_a_marker_may_be_missing_only_from_the_unigrams(read):
    with pytest.warns(PathsumWarning, match="<s> is in longer n-grams but not among the 1-grams"):
        lm = read(edited("ngram 1=5", "ngram 1=4", "-99\t<s>\t-0.5\n", ""))
    assert lm.score("café 2") == read(CLEAN).score("café 2")
    assert lm.score([]) == pytest.approx(LN10 * -0.75)


@pytest.mark.parametrize("seed", range(12))
def test_of_repeated_ngrams_the_most_probable_is_kept(read, seed):
    ngrams = random_ngrams(seed, 4)
    repeated = random.Random(seed).choice([n for n in ngrams if len(n) == 1 + seed % 4])
    extra = {("REPEAT",) * len(repeated): (-7, -7)}
    text = arpa_text(ngrams | extra if seed % 8 < 4 else extra | ngrams, 4)
    text = text.replace(" ".join(*extra), " ".join(repeated))
    with pytest.warns(PathsumWarning, match=f"1 line repeats .*{' '.join(repeated)}"):
        assert_scores_match(read(text), ngrams, 4)


def test_a_probability_above_one_is_kept_with_a_warning(read):
    with pytest.warns(PathsumWarning, match="probability above 1, the first on line 8"):
        assert read(edited("-0.75", "0.75")).score([]) == pytest.approx(LN10 * 0.25)


@pytest.mark.parametrize("seed", range(36))
def test_random_models_in_any_order_with_missing_contexts(read, seed):
    order = 1 + seed % 9
    sizes = {"words": 150, "each": 5000} if seed % 9 in (1, 2) else {}
    ngrams = random_ngrams(seed, order, impossible=0.02 * (seed > 18), **sizes)
    assert_scores_match(read(arpa_text(ngrams, order)), ngrams, order)


@pytest.mark.parametrize("order", [1, 2, 3, 4, 9])
def test_order_leaves_out_longer_ngrams(read, order):
    ngrams = random_ngrams(1, 4)
    lm = read(arpa_text(ngrams, 4), order=order)
    assert lm.order == min(order, 4)
    assert_scores_match(lm, ngrams, lm.order)


@pytest.mark.filterwarnings("ignore:.*missing_bos.*no <s>")
@pytest.mark.parametrize("name", SAMPLES)
def test_real_files_score_as_their_numbers_say_and_survive_writing(name, tmp_path):
    path = shared_data("lm") / name
    lm = NgramLm.read(path)
    assert_scores_match(lm, *parse_arpa(path))
    lm.write(tmp_path / path.name)
    assert pickle.dumps(NgramLm.read(tmp_path / path.name)) == pickle.dumps(lm)


def test_perplexity_is_opengrms():
    folder = shared_data("lm/samples/opengrm")
    lines = (folder / "earnest.txt").read_text().splitlines()
    total = NgramLm.read(folder / "earnest.arpa.gz").score_many(lines).sum()
    assert total / LN10 == pytest.approx(-7104.39, abs=0.005)
    predictions = sum(len(line.split()) + 1 for line in lines)
    assert math.exp(-total / predictions) == pytest.approx(2.3054, abs=5e-5)


def test_writing_keeps_the_numbers_as_they_were_spelled(read, tmp_path):
    text = edited("\t0\n", "\n", "-0.875", "-5.99389", "-99", "-inf", "-0.0625", "-1.5e-09")
    read(text).write(tmp_path / "out.arpa")
    assert sorted((tmp_path / "out.arpa").read_text().split("\n")) == sorted(text.split("\n"))


@pytest.mark.filterwarnings("ignore:.*above 1")
@pytest.mark.parametrize("seed", range(1, 6))
def test_a_written_file_has_every_context(read, tmp_path, seed):
    ngrams = random_ngrams(seed, 5)
    read(arpa_text(ngrams, 5)).write(tmp_path / "out.arpa.gz")
    written, order = parse_arpa(tmp_path / "out.arpa.gz")
    assert set(written) == {ngram[:end] for ngram in ngrams for end in range(1, 6)}
    assert_scores_match(NgramLm.read(tmp_path / "out.arpa.gz"), ngrams, order)


@pytest.mark.parametrize("name", [name for name in SAMPLES if "gz" in str(name)])
def test_kenlm_reads_our_files_and_gives_our_scores(name, tmp_path):
    kenlm = pytest.importorskip("kenlm")
    path = shared_data("lm") / name
    lm = NgramLm.read(path)
    lm.write(tmp_path / "out.arpa")
    peer = kenlm.Model(str(tmp_path / "out.arpa"))
    # With no <unk>, KenLM makes up a score for it.
    sentences = sentences_for(parse_arpa(path)[0], 300)
    texts = [" ".join(each) for each in sentences if "<unk>" in lm or "never-seen" not in each]
    assert lm.score_many(texts) == pytest.approx([LN10 * peer.score(t) for t in texts], rel=1e-5)


def test_wrong_arguments_and_limits(read, tmp_path):
    with pytest.raises(FileNotFoundError):
        NgramLm.read(tmp_path / "absent.arpa")
    with pytest.raises(FileNotFoundError):
        read(CLEAN).write(tmp_path / "absent" / "out.arpa")
    with pytest.raises(ValueError, match="order is 0"):
        read(CLEAN, order=0)
    with pytest.raises(LimitError, match="n-grams outgrew memory_limit"):
        read(arpa_text(random_ngrams(0, 2, words=100, each=9000), 2), memory_limit=50_000)
