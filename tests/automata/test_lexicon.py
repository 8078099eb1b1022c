import gzip
import re

import pytest
from automata_truth import shared_data

from pathsum import Lexicon, LimitError, PathsumWarning, Tokens

PHONES = Tokens(["<blk>", "R", "EH", "IY", "D", "2", "9", "|"])
READ = {"read": {("R", "EH", "D"): 1, ("R", "IY", "D"): 1}, "d": {("D", "IY"): 1}}


@pytest.fixture
def read(tmp_path):
    def read(contents, tokens=PHONES, **options):
        path = tmp_path / "lexicon.txt"
        path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        return Lexicon.read(path, tokens, **options)

    return read


@pytest.mark.parametrize(
    "contents",
    [
        "read R EH D\nd D IY\nread R IY D\nread R IY D",
        ";;; # CMUdict\nread  R EH D # past\nread(1)  R IY D\n## letters\n# R is next\nd D IY\n",
        "\ufeffread\tR EH D |\r\n\r\nread\t| R IY D |  \r\nd\tD IY |\r\n",
        "read 1.0 R EH D #1\nread\t1 0.4 1.2 0.8\tR\tIY\tD\n<eps> 2\nd 1e0 0.5 D IY\n",
        "read R EH D\n\u00a0\n\ufeffread R IY D\nd D IY\n\x1a",
        "read r eh d\nread(2) r iy d\nd d iy\n",
        gzip.compress("read R EH D\nread R IY D\nd D IY".encode("utf-16")),
    ],
)
def test_each_layout_gives_the_same_lexicon(read, contents):
    lexicon = read(contents)
    assert lexicon == READ
    assert dict(lexicon.words) == {"read": 1, "d": 2}


def test_a_field_that_is_a_token_is_a_phone(read):
    assert read("deux 2 9\nneuf 0.25 9 2\nneuf 0.5 9 2\nneuf 0.1 2") == {
        "deux": {("2", "9"): 1},
        "neuf": {("9", "2"): 0.5, ("2",): 0.1},
    }


def test_probabilities_may_have_decimal_commas(read):
    assert read("a\t0,25\tD\nb 1,0 0,5 R") == {"a": {("D",): 0.25}, "b": {("R",): 1}}


def test_odd_words_stay_whole(read):
    words = ["a\u00a0b", "a\x0bb\u2028", "#", "#D", "(2)", ")", "()", "f(x)", ";", "1.5", "\u3000"]
    assert list(read("".join(f"{word} D\n" for word in words))) == words


def test_unknown_tokens_draw_one_summary(read):
    with pytest.warns(PathsumWarning, match="2 of the 5 .*'7' on line 2.*'b', 'c'") as caught:
        lexicon = read("a D\nb 7 D\nc d D\nd R\ne 2")
    assert (list(lexicon), len(caught)) == (["a", "d", "e"], 1)


def test_a_dropped_pronunciation_is_not_called_a_word(read):
    with pytest.warns(PathsumWarning, match="2 of the 5 pronunciations"):
        assert list(read("a D\na X\na Y\nb R\nc R")) == ["a", "b", "c"]


def test_a_phrase_before_a_tab_draws_a_warning(read):
    with pytest.warns(PathsumWarning, match="1 line has more before it.*'vitamin D' on line 2"):
        read("red\tR EH D\nvitamin D\tD IY\nd \tD IY")
    assert read("d 0.5\tD\nr 1.0\tR\ne EH\t# a comment\n")["d"] == {("D",): 0.5}


def test_stress_is_dropped_if_the_tokens_have_none(read):
    with pytest.warns(PathsumWarning, match="without their stress"):
        assert read("read R EH1 D\nread R IY1 D\nread R IY2 D\nd D IY0") == READ


def test_a_bar_stands_for_the_space(read):
    assert read("ab a | b |", Tokens("_ab ")) == {"ab": {("a", " ", "b"): 1}}


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("# nothing\n", "no words"),
        ("a D\nb\u00a0D\n", r"line 2: the word 'b<U\+00A0>D' has no tokens"),
        ("a D\nb 0.5\n", "line 2: the word 'b' has no tokens"),
        ("a D\nb 1.5 D\n", "line 2: '1.5' is neither a token nor a probability"),
        ("a D\nb -0.1 D\n", "line 2: '-0.1' is neither"),
        ("a,R D\nb;0.5;D IY\n", "line 1: 'a,R' looks like CSV"),
        ("a D <blk>\n", "line 1: '<blk>' is the blank"),
        ("a X\nb Y\nc D\n", "unknown tokens, such as 'X' on line 1.*made for these tokens"),
    ],
)
def test_errors_name_the_place(read, contents, message):
    with pytest.raises(ValueError, match=rf"Lexicon\.read: .*lexicon\.txt.*{message}"):
        read(contents)


def test_memory_limit(read):
    with pytest.raises(LimitError, match="memory_limit"):
        read("".join(f"w{n} R EH D\n" for n in range(20_000)), memory_limit=200_000)


@pytest.mark.parametrize(
    "name",
    [
        "k2/lexicon.txt",
        "lexicon/cmudict/cmudict.dict.gz",
        "lexicon/flashlight/words.lst",
        "lexicon/kaldi/chime1/lexicon.txt",
        "lexicon/kaldi/librispeech_subset/pronunciation.txt",
        "lexicon/kaldi/yesno/lexicon.txt",
        "lexicon/mfa/english_us_mfa_reduced.dict",
        "lexicon/mfa/test_basic.txt",
        "lexicon/mfa/test_mixed_format_dictionary.txt",
        "lexicon/mfa/test_tabbed_dictionary.txt",
        "lexicon/pocketsphinx/turtle.dic",
    ],
)
def test_public_files(name):
    path = shared_data(name)
    data = gzip.decompress(path.read_bytes()) if name.endswith(".gz") else path.read_bytes()
    layout = re.compile(r"(\S+?)(?:\(\d+\))?\s+((?:\d\.\d+\s+)*)([^#|]+).*")
    expected = {}
    for line in data.decode().splitlines():
        word, numbers, phones = layout.fullmatch(line).groups()
        each = expected.setdefault(word, {})
        key = tuple(phones.split())
        each[key] = max(each.get(key, 0), float([*numbers.split(), 1][0]))
    symbols = {phone for each in expected.values() for phones in each for phone in phones}
    lexicon = Lexicon.read(path, Tokens(["<blk>", "|", *sorted(symbols)]))
    assert list(lexicon) == list(expected)
    for word in list(expected)[:: 1 + len(expected) // 10_000]:
        assert list(lexicon[word].items()) == list(expected[word].items())


def test_from_a_mapping():
    assert Lexicon({"read": [["R", "EH", "D"], ("R", "IY", "D")], "d": "D IY"}, PHONES) == READ
    assert Lexicon(READ | {"d": ["D", "IY"]}, PHONES) == READ
    assert Lexicon({"d": {"D IY": 0.5, "D": 1}}, PHONES)["d"] == {("D", "IY"): 0.5, ("D",): 1}


@pytest.mark.parametrize(
    ("mapping", "message"),
    [
        ({}, "no words"),
        ({"": "D"}, "is empty"),
        ({"d": []}, "'d' has a pronunciation with no tokens"),
        ({"d": ["D IY", "D"]}, "'D IY' is not among the tokens"),
        ({"d": "<blk>"}, "has the blank"),
        ({"d": {"D": float("nan")}}, "probability nan"),
    ],
)
def test_wrong_mappings(mapping, message):
    with pytest.raises(ValueError, match=message):
        Lexicon(mapping, PHONES)


def test_spelling():
    tokens = Tokens("_ab|")
    with pytest.warns(PathsumWarning, match="1 of the 3 words.*lack 'c'.*dropped: 'abc'"):
        lexicon = Lexicon.spell(["<s>", "AB", "abc", "<unk>", "#0", "b"], tokens)
    assert lexicon == {"AB": {("a", "b"): 1}, "b": {("b",): 1}}
    with pytest.raises(ValueError, match=r"2 of the 3 words.*phones need a lexicon"):
        Lexicon.spell(["a", "x", "y"], tokens)
    with pytest.raises(TypeError, match="list of words"):
        Lexicon.spell("ab", tokens)


def test_a_set_gives_no_chance_order():
    words = ["a" * length for length in range(1, 20)]
    assert list(Lexicon.spell(set(words), Tokens("_a"))) == words
    with pytest.raises(TypeError, match="in order"):
        Lexicon({"red": {"R", "EH", "D"}}, PHONES)
