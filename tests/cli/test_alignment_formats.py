"""Each format of `pathsum align`, read back by a reader that is not ours."""

import html
import json
import re
from itertools import pairwise
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

srt = pytest.importorskip("srt")
webvtt = pytest.importorskip("webvtt")
textgrid = pytest.importorskip("praatio.textgrid")

LINES = ['"Cat," --> a <i>act</i> & "at"', r"{\an8}at &amp; ]]> cät", "7"]
SUFFIXES = "json", "ctm", "TextGrid", "srt", "vtt", "svg"


@pytest.fixture
def align(pathsum_command, frames):
    """Writes every format, and returns the JSON."""

    def run(spoken, text, frame_seconds=0.1):
        np.save("talk.npy", frames(spoken))
        Path("talk.txt").write_text(text, encoding="utf-8")
        outputs = " ".join(f"-o talk.{suffix}" for suffix in SUFFIXES)
        pathsum_command(
            f"align talk.npy --tokens tokens.txt --frame-seconds {frame_seconds} {outputs}"
        )
        return json.loads(Path("talk.json").read_bytes())

    return run


@pytest.fixture
def awkward(align):
    record = align("__cat|a|_tact_|at__|_tcat_|aca|cat_|_ta__", "\n\n".join(LINES))
    assert [(line["line"], line["text"]) for line in record["lines"]] == [
        *zip([1, 3, 5], LINES, strict=True)
    ]
    assert " ".join(word["word"] for word in record["words"]) == " ".join(LINES)
    return record


def srt_cues():
    return [
        (cue.content, cue.start.total_seconds(), cue.end.total_seconds())
        for cue in srt.parse(Path("talk.srt").read_text(encoding="utf-8"))
    ]


def vtt_cues():
    def seconds(time):
        return float(np.dot(time.to_tuple(), [3600, 60, 1, 0.001]))

    return [
        (html.unescape(cue.text), seconds(cue.start_time), seconds(cue.end_time))
        for cue in webvtt.read("talk.vtt", encoding="utf-8")
    ]


def timed(spans, key):
    return [(span[key], pytest.approx(span["start"]), pytest.approx(span["end"])) for span in spans]


def test_json(align):
    record = align("_a|_ccat__", "a cat")
    assert (record["version"], record["file"], record["frames"]) == (1, "talk.npy", 10)
    assert record["score"] == pytest.approx(10 * np.log(0.96), abs=1e-5)
    assert timed(record["words"], "word") == [("a", 0.1, 0.2), ("cat", 0.4, 0.8)]
    assert [token["token"] for token in record["tokens"]] == list("a|cat")
    assert sum(token["duration_frames"] for token in record["tokens"]) == 10
    assert {word["confidence"] for word in record["words"]} == {0.96}


def test_ctm(awkward):
    rows = np.loadtxt("talk.ctm", str, comments=None, encoding="utf-8")
    assert rows[:, :2].tolist() == [["talk", "1"]] * len(awkward["words"])
    found = [
        (row[4].replace("_", " "), float(row[2]), float(row[2]) + float(row[3])) for row in rows
    ]
    assert found == timed(awkward["words"], "word")


def test_textgrid(awkward):
    grid = textgrid.openTextgrid("talk.TextGrid", includeEmptyIntervals=True)
    tokens = [token for token in awkward["tokens"] if token["token"] != "|"]
    for name, expected in [
        ("lines", timed(awkward["lines"], "text")),
        ("words", timed(awkward["words"], "word")),
        ("tokens", timed(tokens, "token")),
    ]:
        entries = grid.getTier(name).entries
        assert [(label, start, end) for start, end, label in entries if label] == expected
        assert all(before.end == after.start for before, after in pairwise(entries))
        assert (entries[0].start, entries[-1].end) == (0, pytest.approx(awkward["frames"] / 10))


def test_subtitles_keep_markup_as_text(awkward):
    expected = [(line["text"], pytest.approx(line["start"])) for line in awkward["lines"]]
    assert [cue[:2] for cue in vtt_cues()] == expected
    assert [
        (text.replace("\N{WORD JOINER}", ""), start) for text, start, _ in srt_cues()
    ] == expected
    for text, _, _ in srt_cues():
        assert not re.search(r"-->|</?i>|\{\\|&amp;", text)


def test_the_picture_has_every_word_as_text(awkward):
    root = ElementTree.parse("talk.svg").getroot()
    labels = [each.text for each in root.iterfind(".//*[@class='word']")]
    assert labels == [word["word"] for word in awkward["words"]]


def test_the_picture_puts_words_over_their_frames(align):
    spoken = "|".join(["_cat|__at"] * 40)
    align(spoken, "cat at\a\n" * 40)
    strips = ElementTree.parse("talk.svg").getroot().findall("{*}g")
    assert len(strips) > 1
    drawn = ""
    for strip in strips:
        runs = re.findall(r"M(\d+) (\d)\.5H(\d+)", strip.find(".//*[@class='path']").get("d"))
        runs = sorted(tuple(map(int, run)) for run in runs)
        own = "".join("_|act"[row] * (end - start) for start, row, end in runs)
        scale = float(re.search(r"scale\((\S+)", strip.find("{*}g").get("transform"))[1])
        for label in strip.iterfind("*[@class='word']"):
            assert own[round(float(label.get("x")) / scale)] == label.text[0]
        drawn += own
    assert drawn == spoken


def test_a_long_line_is_split_at_its_punctuation_and_pauses(align):
    parts = ["cat act " * 6 + "at.", "act cat " * 7 + "a", "cat at cat"]
    spoken = [part.replace(" ", "|").rstrip(".") for part in parts]
    align(f"{spoken[0]}|{spoken[1]}|{'_' * 60}{spoken[2]}", " ".join(parts), 0.05)
    assert [text.replace("\n", " ") for text, _, _ in srt_cues()] == parts


def test_a_short_cue_stays_until_it_can_be_read(align):
    align("a|__at|" + "_" * 20 + "cat_", "a\nat\ncat", 0.1)
    assert srt_cues() == [("a", 0, 0.4), ("at", 0.4, 1.4), ("cat", 2.7, 3.1)]


def test_times_past_an_hour(align):
    align("___a_", "a", 1234.5678)
    assert srt_cues() == [("a", 3703.703, 4938.271)]
    assert vtt_cues() == [("a", pytest.approx(3703.703), pytest.approx(4938.271))]


@pytest.mark.parametrize("seed", range(5))
def test_cues_are_readable_and_lose_nothing(seed, align):
    random = np.random.default_rng(seed)
    words = ["cat" * count for count in random.choice([1, 1, 1, 2, 2, 3, 5, 13, 15], 200)]
    pauses = random.choice([0, 0, 0, 0, 1, 2, 10, 60], 200)
    spoken = "|".join(word + "_" * pause for word, pause in zip(words, pauses, strict=True))
    marks = random.choice([" ", ", ", ". ", "\n"], 200, p=[0.8, 0.1, 0.07, 0.03])
    record = align(spoken, "".join(map(str.__add__, words, marks)), 0.05)
    cues, left = srt_cues(), record["words"]
    assert vtt_cues() == [(text, pytest.approx(a), pytest.approx(b)) for text, a, b in cues]
    assert all(before[2] <= after[1] for before, after in pairwise(cues))
    for text, start, end in cues:
        own, left = left[: len(text.split())], left[len(text.split()) :]
        assert text.split() == [word["word"] for word in own]
        assert len({word["line"] for word in own}) == 1
        assert start == own[0]["start"] < own[-1]["end"] <= end <= start + 7.001
        assert all(after["start"] - before["end"] < 2.001 for before, after in pairwise(own))
        rows = text.split("\n")
        assert len(own) == 1 or (len(rows) <= 2 and max(map(len, rows)) <= 42)
    assert not left
