import gzip
import io
import json
import pickle
import random
import unicodedata

import numpy as np
import pytest
from automata_truth import shared_data

from pathsum import LimitError, PathsumWarning, Tokens

sentencepiece = pytest.importorskip("sentencepiece")

LETTERS = ["<blk>", "a", "b", "|"]


@pytest.fixture
def read(tmp_path):
    def read(contents, name="tokens.txt", **options):
        path = tmp_path / name
        path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        return Tokens.read(path, **options)

    return read


def test_lookup():
    tokens = Tokens(LETTERS)
    assert (tokens.symbols, len(tokens), tokens.blank, tokens.separator) == (LETTERS, 4, 0, "|")
    assert (tokens[2], tokens.index("b"), "b" in tokens, "c" in tokens) == ("b", 2, True, False)
    assert tokens == Tokens({"b": 2, "a": 1, "|": 3, "<blk>": 0}) != Tokens(LETTERS, separator="")
    with pytest.raises(ValueError, match="'c' is not among"):
        tokens.index("c")


@pytest.mark.parametrize(
    "contents",
    [
        "<blk> 0\na 1\nb 2\n| 3\n",
        "b\t2\r\n\r\n|\t3  \r\n<blk>\t0\r\na\t1",
        "0 <blk>\n1 a\n2 b\n3 |\n",
        "\ufeff<blk> 0\na 1\nb 2\n| 3\n#0 4\n#1 5\n",
        "<eps> 0\n<blk> 1\na 2\nb 3\n| 4\n#0 5\n",
        "# the tokens\n<blk>\na \nb\n|\n\n\n",
        "<blk>\na\nb\n|".encode("utf-16"),
        gzip.compress(b"<blk>\na\nb\n|"),
        json.dumps(LETTERS),
        gzip.compress(json.dumps(LETTERS).encode()),
        json.dumps(LETTERS, indent=2).encode("utf-16"),
        json.dumps({"a": 1, "<blk>": 0, "b": 2, "|": 3}).encode("utf-8-sig"),
        json.dumps(dict(enumerate(LETTERS))),
        json.dumps({"labels": LETTERS, "is_bpe": False}),
    ],
)
def test_each_form_gives_the_same_tokens(read, contents):
    assert read(contents) == Tokens(LETTERS)


@pytest.mark.parametrize(
    ("contents", "blank", "symbols", "index"),
    [
        (" ab", -1, [" ", "a", "b", "<blank>"], 3),
        ("é€ \n", 3, ["é", "€", " ", "<blank>"], 3),
        ("# the letters\n-ab\n", 0, ["-", "a", "b"], 0),
        ("#& ab\n", -1, ["#", "&", " ", "a", "b", "<blank>"], 5),
        ("# a comment\n \n\\#\n# another one\n", -1, [" ", "#", "<blank>"], 2),
        (",\n;\n<blk>\n", None, [",", ";", "<blk>"], 2),
        ("-ab", 0, ["-", "a", "b"], 0),
        ("a\nb\n \n", -1, ["a", "b", " ", "<blank>"], 3),
        ("a\n<blank>\n", -1, ["a", "<blank>"], 1),
        ("  0\n# 1\n7 2\n<blk> 3\n", None, [" ", "#", "7", "<blk>"], 3),
        ("<eps> 0\nAA 1\n#0 2\n", None, ["<eps>", "AA"], 0),
        ("<pad>\n<blank>\na\n#1\n#2\n", None, ["<pad>", "<blank>", "a", "#1", "#2"], 1),
        ("<unk> 1\na 2\n", 0, ["<blank>", "<unk>", "a"], 0),
        ('["a", ""]', None, ["a", ""], 1),
        ('[\n"\n]\n{\n', -1, ["[", '"', "]", "{", "<blank>"], 4),
    ],
)
def test_columns_and_blank(read, contents, blank, symbols, index):
    tokens = read(contents, blank=blank)
    assert (tokens.symbols, tokens.blank) == (symbols, index)


@pytest.mark.parametrize(
    ("contents", "options", "message"),
    [
        ("", {}, "no tokens"),
        ("-\na\n", {}, r"no token is named as the blank.*perhaps token 0.*blank=-1"),
        ("<blk>\n<blank>\n", {}, "could be token 0.*or token 1"),
        ("<blk>\na\n", {"blank": -1}, "token 0, '<blk>', that is named as a blank"),
        ("<blk>\na\n", {"blank": 2}, "blank is 2, but there are 2"),
        ("<blk>\n \n<space>\n", {}, "separated by ' ' or by '<space>'"),
        ("<blk>\na\n", {"separator": "|"}, "not among the tokens"),
        ("<blk>\na\n\nb\n", {}, "line 3: this line is empty"),
        ("<blk>\na\na\n", {}, "tokens 1 and 2 are both 'a'"),
        ("<blk> 0\na 1\nb", {}, "line 3: 'b' is not a symbol and a number"),
        ("<blk> 0\na 1\nb 1\n", {}, "line 3: id 1 is both 'a' and 'b'"),
        ("<blk> 0\na 1\nb 3\n", {}, "line 3: 'b' has id 3, but no token has id 2"),
        ("<blk> 0\na 1\nb x\n", {}, "line 3: 'x' is not an id"),
        ("| 9480\nE 5186\n", {}, "counts"),
        ("a,b,c", {"blank": -1}, "',' twice"),
        (b"a\n\xe9\n", {}, "line 2.*not UTF-8"),
        ('["a", "b"', {}, "not valid JSON"),
        ('["a", 3]', {}, "token 1 is 3"),
        ('["a", "b"]', {}, "no token is named as the blank"),
        ('{"a": 0, "b": 2}', {}, "no token has id 1"),
        ('{"model": {}}', {}, "unknown layout"),
        ('{"model": {"vocab": "a"}}', {}, "unknown layout"),
        ('{"model": {"vocab": [["<pad>"]]}}', {}, "unknown layout"),
        ('{"model": {"vocab": [["<pad>", "0"]]}}', {}, "token 0 has the score '0'"),
        (b'{"0": "b", "' + b"1" * 5000 + b'": "a"}', {}, "needs an id from 0"),
        ('{"0": "a", "1": "b", "2": "b"}', {}, "tokens 1 and 2 are both 'b'"),
        (gzip.compress(json.dumps(list(map(str, range(999)))).encode())[:-9], {}, "cut short"),
        ("<blk>,0\na,1\nb,2\n", {"blank": 0}, "line 1: '<blk>,0' looks like CSV"),
        ("0;-\n1;a\n", {"blank": -1}, "looks like CSV"),
        ("['-',\n'a',\n'b']", {"blank": 0}, "looks like CSV"),
    ],
)
def test_errors_name_the_file_and_the_cause(read, contents, options, message):
    with pytest.raises(ValueError, match=rf"Tokens\.read: .*tokens\.txt.*{message}"):
        read(contents, **options)


def test_missing_and_huge_files(read, tmp_path):
    for name in ["absent.txt", "absent.json"]:
        with pytest.raises(FileNotFoundError):
            Tokens.read(tmp_path / name)
    with pytest.raises(ValueError, match="is a folder"):
        Tokens.read(tmp_path)
    with pytest.raises(LimitError, match="at most 1048576 tokens"):
        read(b"\n" * 3_000_000)
    with pytest.raises(LimitError, match="at most 1048576 tokens"):
        read(b"a" * 2_000_000)


def test_a_file_given_to_the_constructor():
    with pytest.raises(ValueError, match=r"for a file, use Tokens\.read"):
        Tokens("abc.lst")
    with pytest.raises(ValueError, match=r"line end.*Tokens\.read"):
        Tokens(io.StringIO("<blk>\na\nb"))
    assert Tokens(["<blk>", "a", "\n"]).symbols[2] == "\n"


def test_an_index_that_counts_a_dropped_epsilon_draws_a_warning(read):
    with pytest.warns(PathsumWarning, match="token 1, 'a'.*did you mean blank=0"):
        read("<eps> 0\n<blk> 1\na 2\n", blank=1)


def test_a_doubtful_blank_draws_a_warning():
    with pytest.warns(PathsumWarning, match="did you mean blank=2"):
        doubtful = Tokens([" ", "a", "<blank>"])
    assert pickle.loads(pickle.dumps(doubtful)) == doubtful
    with pytest.warns(PathsumWarning, match="blank=1 for '_', or blank=2 to append"):
        assert Tokens("a_", blank=-1).symbols == ["a", "_"]


@pytest.mark.parametrize(
    ("name", "blank", "size", "index", "separator"),
    [
        ("emissions/iam_line/chars.txt", -1, 80, 79, " "),
        ("emissions/bentham/chars.txt", -1, 94, 93, " "),
        ("emissions/speech/labels.json", None, 29, 28, " "),
        ("k2/tokens.txt", None, 26, 0, "|"),
        ("lexicon/bpe500/bpe.model", None, 500, 0, None),
        ("lexicon/bpe500/bpe.vocab", None, 500, 0, None),
        ("lexicon/bpe500/tokens.derived.txt", None, 500, 0, None),
        ("lexicon/flashlight/letters.lst", -1, 29, 28, "|"),
        ("lexicon/mfa/lang/phones.txt", None, 23, 0, None),
    ],
)
def test_public_files(name, blank, size, index, separator):
    tokens = Tokens.read(shared_data(name), blank=blank)
    assert (len(tokens), tokens.blank, tokens.separator) == (size, index, separator)


def model_folder(folder, **files):
    for name, value in files.items():
        (folder / f"{name}.json").write_text(json.dumps(value))
    return folder


VOCABULARY = {"/": 0, "a": 1, "b": 2, "UNK": 3, "[PAD]": 4}
SETTINGS = {
    "pad_token": {"content": "[PAD]"},
    "unk_token": "UNK",
    "bos_token": "<s>",
    "eos_token": "</s>",
    "word_delimiter_token": "/",
}
ADDED = {"<s>": 5, "</s>": 6}


@pytest.mark.parametrize(
    ("files", "size"),
    [
        ({"vocab": VOCABULARY, "added_tokens": ADDED}, 7),
        ({"vocab": VOCABULARY, "added_tokens": ADDED, "config": {"vocab_size": 5}}, 5),
        ({"vocab": VOCABULARY, "config": {"vocab_size": 7, "pad_token_id": 4}}, 7),
        ({"vocab": {"fra": {"x": 0}, "eng": VOCABULARY}}, 5),
        (
            {
                "tokenizer": {
                    "model": {"vocab": VOCABULARY},
                    "added_tokens": [{"content": name, "id": id} for name, id in ADDED.items()],
                }
            },
            7,
        ),
    ],
)
def test_hugging_face_folder(tmp_path, files, size):
    settings = SETTINGS | {"target_lang": "eng"}
    tokens = Tokens.read(model_folder(tmp_path, tokenizer_config=settings, **files))
    assert (tokens.symbols, tokens.blank) == ([*VOCABULARY, *ADDED][:size], 4)
    assert tokens.text([1, 0, 2, *range(3, size), 1]) == "a ba"


def test_a_folder_that_names_no_word_delimiter(tmp_path):
    """As the first wav2vec 2.0 models were saved."""
    vocabulary = {"<pad>": 0, "<s>": 1, "</s>": 2, "<unk>": 3, "|": 4, "E": 5}
    config = {"vocab_size": 6, "pad_token_id": 0}
    model_folder(tmp_path, vocab=vocabulary, tokenizer_config={"pad_token": "<pad>"}, config=config)
    assert Tokens.read(tmp_path).text([1, 5, 4, 0, 5, 3, 2]) == "E E"
    assert Tokens.read(tmp_path) == Tokens(vocabulary.keys())
    with pytest.raises(ValueError, match="give the model's folder"):
        Tokens.read(tmp_path / "config.json")


def test_a_folder_whose_added_tokens_have_no_ids(tmp_path):
    settings = {"added_tokens_decoder": {"x": {"content": "<s>"}}}
    with pytest.raises(ValueError, match=r"Tokens\.read: .*added_tokens_decoder must be ids"):
        Tokens.read(model_folder(tmp_path, vocab=VOCABULARY, tokenizer_config=settings))


@pytest.mark.parametrize("name", ["vocab_size", "pad_token_id"])
def test_a_folder_whose_numbers_are_not_whole(name, tmp_path):
    with pytest.raises(ValueError, match=rf"config\.json has 1\.0 for {name}"):
        Tokens.read(model_folder(tmp_path, vocab=VOCABULARY, config={name: 1.0}))


def test_a_folder_that_names_two_blanks(tmp_path):
    model_folder(tmp_path, vocab=VOCABULARY, tokenizer_config=SETTINGS, config={"pad_token_id": 3})
    with pytest.warns(PathsumWarning, match="pad_token_id 3"):
        assert Tokens.read(tmp_path).blank == 4
    assert Tokens.read(tmp_path, blank=3).blank == 3


@pytest.mark.parametrize(
    ("tokens", "classes", "cause"),
    [
        (Tokens("abc"), 4, "may lack the blank.*blank=3"),
        (Tokens("abc", blank=-1), 3, "may have had one already"),
        (Tokens(LETTERS), 6, "special tokens"),
        (Tokens([*LETTERS, "#0", "</s>"]), 4, "from '#0' on"),
        (Tokens(LETTERS), 371, "last axis may be time"),
    ],
)
def test_a_wrong_width_gives_both_and_the_cause(tokens, classes, cause):
    tokens.check_classes(len(tokens))
    with pytest.raises(ValueError, match=f"{classes} classes.* {len(tokens)} tokens.*{cause}"):
        tokens.check_classes(classes)


def test_text():
    assert Tokens(LETTERS).text(np.array([3, 1, 1, 0, 3, 3, 2, 3])) == "aa b"
    pieces = Tokens(["<blk>", "▁caf", "<0xC3>", "<0xA9>", "<unk>", "▁", "[noise]"])
    assert pieces.text([1, 2, 0, 3, 4, 5, 5, 1, 5, 6]) == "café caf [noise]"
    assert pieces.text([1, 2]) == "caf\ufffd"
    with pytest.raises(ValueError, match="position 1 has 7"):
        pieces.text([1, 7])


def spelled(symbols, text):
    tokens = Tokens(["<blk>", *symbols])
    return [tokens[id] for id in tokens.spell(text)]


@pytest.mark.parametrize(
    ("symbols", "text", "expected"),
    [
        ("ab|", " ab \t b\n", "ab|b"),
        ("abAB", "aB", "aB"),
        ("ÉSTRA", "éstraß", "ÉSTRASS"),
        ("яд", "ЯД", "яд"),
        ("οδσςα", "ΣΟΔΟΣ", "σοδος"),
        ("e\u0301", "É", "e\u0301"),
        ("ée\u0301", "e\u0301", "é"),
        ("Eé", "É", "é"),
        ("ê\u0301", "ế", "ê\u0301"),
        ("한가각", unicodedata.normalize("NFD", "각한가"), "각한가"),
        ("\u1112\u1161\u11ab", "한", "\u1112\u1161\u11ab"),
        (["▁A", "B", "中"], "AB 中", ["▁A", "B", "中"]),
    ],
)
def test_spelling_in_any_case_and_form(symbols, text, expected):
    assert spelled(symbols, text) == list(expected)


def test_what_cannot_be_spelled_is_named():
    with pytest.raises(ValueError, match=r"cannot spell 'a<U\+00A0>b': they have no '<U\+00A0>'"):
        Tokens(LETTERS).spell("ab a\u00a0b")


def test_bytes_spell_the_composed_form_of_any_text():
    tokens = Tokens(["<blk>", *(f"<0x{byte:02X}>" for byte in range(256))])
    marks = [chr(point) for point in range(0x300, 0x12000) if unicodedata.combining(chr(point))]
    bases = [c for c in map(chr, range(0xC0, 0x30000)) if unicodedata.normalize("NFD", c) != c]
    choose = random.Random(0)
    for base in bases:
        text = base + "".join(choose.choices(marks[: choose.choice([60, None])], k=2))
        if not base.isspace():
            assert tokens.text(tokens.spell(text)) == unicodedata.normalize("NFC", text)


def random_words(seed, letters, count):
    choose = random.Random(seed)
    weights = [1 / rank for rank in range(1, len(letters) + 1)]
    return ["".join(choose.choices(letters, weights, k=choose.randint(1, 9))) for _ in range(count)]


@pytest.mark.parametrize("kind", ["unigram", "bpe"])
def test_pieces_are_sentencepieces(read, kind):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(random_words(0, "eatonisEéж", 3000)),
        model_writer=model,
        model_type=kind,
        vocab_size=400,
        byte_fallback=True,
        num_threads=1,
        minloglevel=2,
    )
    peer = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    vocab = "".join(f"{peer.id_to_piece(id)}\t{peer.get_score(id)!r}\n" for id in range(len(peer)))
    tokens = read(model.getvalue(), blank=-1)
    assert tokens == read(vocab, blank=-1)
    for word in random_words(1, "eatonisEéжAü中", 2000):
        assert tokens.spell(word) == peer.encode(word), word
        assert tokens.text(peer.encode(word)) == word
    with pytest.raises(ValueError, match="cut short"):
        read(model.getvalue()[:2000], blank=-1)


def test_a_public_model_splits_as_sentencepiece_does():
    path = shared_data("lexicon/bpe500/bpe.model")
    lines = shared_data("lexicon/flashlight/words.lst").read_text().upper().splitlines()
    text = " ".join(word for line in lines if (word := line.split()[0]).isalpha())
    peer = sentencepiece.SentencePieceProcessor(str(path))
    expected = [id for ids in peer.encode(text.split()) for id in ids]
    assert Tokens.read(path).spell(text) == expected
    assert Tokens.read(path).spell(text.lower()) == expected


@pytest.mark.parametrize(
    "call",
    [
        lambda: Tokens({"a", "b"}),
        lambda: Tokens(["a", 1]),
        lambda: Tokens("ab", blank="a"),
        lambda: Tokens("ab", separator=1),
        lambda: Tokens("ab").text([0.5]),
        lambda: Tokens("ab").text(np.array(1)),
        lambda: Tokens("ab")["a"],
    ],
)
def test_wrong_types(call):
    with pytest.raises(TypeError, match="must"):
        call()
