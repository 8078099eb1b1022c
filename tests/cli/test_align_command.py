"""`pathsum align`: its transcripts, its outputs, and what it does with bad items."""

import json
import os
import re
from pathlib import Path

import numpy as np
import pytest

ALIGN = "align --tokens tokens.txt"
SPANS = {"one": [("a", 0, 1), ("cat", 3, 7)], "two": [("act", 1, 4)]}


@pytest.fixture
def run(pathsum_command, frames):
    Path("in").mkdir()
    np.save("in/one.npy", frames("a_|ccat_"))
    np.save("in/two.npy", frames("_act"))
    return pathsum_command


def spans(jsonl):
    return {
        record["id"]: [(w["word"], w["start_frame"], w["end_frame"]) for w in record["words"]]
        for record in map(json.loads, jsonl.splitlines())
    }


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())


ROUTES = {
    "siblings": ("in", {"in/one.txt": "a\r\n\r\ncat\r\n".encode("utf-16"), "in/two.lab": "act"}),
    "folder": ("in --transcripts t", {"t/one.TXT": "a cat", "t/two.lab": "\ufeffact\n"}),
    "Kaldi": ("in --transcripts text", {"text": "two act\nthree at\none a cat\n"}),
    "LJSpeech": ("in --transcripts m", {"m": "one|1 cat|a cat\ntwo|act|act\n"}),
    "bars, speaker first": ("--manifest m", {"m": "in/one.npy|17|a cat\nin/two.npy|4|act\n"}),
    "bars, speaker last": ("in --transcripts m", {"m": "w/one.wav|a cat|p1\nw/two.wav|act|p2\n"}),
    "TSV": (
        "--manifest in/m.tsv",
        {"in/m.tsv": "id\tpath\ttext\none\tone.npy\ta cat\ntwo\tin/two.npy\tact\n"},
    ),
    "quoted TSV": ("--manifest m", {"m": 'path\ttext\nin/one.npy\t"a\t\ncat"\nin/two.npy\tact'}),
    "CSV": ("--manifest m", {"m": 'File;Sentence\r\nin\\one.npy;"a\r\ncat"\r\nin/two.npy;act\r\n'}),
    "JSON lines": (
        "--manifest m",
        {
            "m": '{"audio_filepath": "in/one.npy", "offset": 0.0, "text": "a cat"}\n'
            '{"audio_filepath": "in/two.npy", "text": "act"}'
        },
    ),
    "script": (
        "a.scp",
        {"a.scp": "one in/one.npy\ntwo in/two.npy", "one.txt": "a cat", "two.txt": "act"},
    ),
}


@pytest.mark.parametrize("route", ROUTES)
def test_every_route_to_the_transcripts(route, run):
    flags, files = ROUTES[route]
    write(files)
    assert spans(run(f"{ALIGN} {flags}").out) == SPANS


def test_one_text_serves_every_input(run):
    write({"said": "A\n\ncat!"})
    for flag, numbers in ("--text 'A cat!'", [1, 1]), ("--text-file said", [1, 3]):
        record = json.loads(run(f"{ALIGN} in/one.npy {flag}").out)
        assert [(w["word"], w["line"]) for w in record["words"]] == [
            *zip(["A", "cat!"], numbers, strict=True)
        ]
    assert spans(run(f"{ALIGN} in --text at").out).keys() == SPANS.keys()


def test_a_manifest_keeps_its_quotation_marks_and_its_ids(run):
    write({"m": 'id\tpath\ttext\nx\tin/one.npy\t"a" "cat"\ny\tin/one.npy\t"a ""cat"""\n'})
    assert spans(run(f"{ALIGN} --manifest m").out) == {
        "x": [('"a"', 0, 1), ('"cat"', 3, 7)],
        "y": [("a", 0, 1), ('"cat"', 3, 7)],
    }


def test_bad_items_are_reported_and_the_rest_go_on(run, frames):
    texts = {
        "long": ("a cat at act", r"long.npy: the utterance .*\b12\b.*\b4\b"),
        "empty": ("\n", "its transcript, in in/empty.txt, has no words"),
        "latin": (b"a\ncaf\xe9", "in/latin.txt: line 2 is not UTF-8"),
        "subtitles": ("1\n00:00:01,000 --> 00:00:02,000\nact", "line 2 has a subtitle's times"),
        "timit": ("0 46797 act", "line 1 has the times of an HTK or TIMIT label"),
    }
    for name, (text, _) in texts.items():
        np.save(f"in/{name}.npy", frames("_act"))
        write({f"in/{name}.txt": text})
    write({"in/broken.npy": b"\x93NUMPY", "in/broken.txt": "a", "in/two.txt": "act"})
    outcome = run(f"{ALIGN} in -o out.jsonl", 1)
    assert spans(Path("out.jsonl").read_text()) == {"two": SPANS["two"]}
    for cause in *(cause for _, cause in texts.values()), "no one.txt or one.lab", "damaged":
        assert re.search(cause, outcome.err)
    assert re.search("Aligned 1 utterance .*; 7 failed", outcome.err)


def test_bad_rows_of_a_manifest_are_reported_and_the_rest_go_on(run, frames):
    np.savez("both.npz", x=frames("a"), y=frames("a"))
    rows = {
        "a,gone.npy,a": "gone.npy: No such file",
        "b,in/one.npy": "m: line 3: there is no text for b",
        "c,in/one.npy,a, cat,0": "m: line 4 has 5 fields",
        "d,,a": "m: line 5 names no file",
        "e,in/one.npy,a,1.5": "m: line 6: a segment of stored scores needs --frame-seconds",
        "f,both.npz,a": "both.npz has 2 matrices",
        "two,in/two.npy,act,": "; 7 failed",
        "two,in/one.npy,act": "m: line 9 repeats two, of line 8",
    }
    write({"m": "\n".join(["id,path,text,offset", *rows])})
    outcome = run(f"{ALIGN} --manifest m", 1)
    assert spans(outcome.out) == {"two": SPANS["two"]}
    assert [cause for cause in rows.values() if cause not in outcome.err] == []


def test_a_bar_within_a_text_is_not_taken_for_its_end(run):
    write({"m": "in/two.npy|act\nin/one.npy|a|cat\nin/three.npy|at"})
    assert "m: line 2 has 3 fields, but most have 2" in run(f"{ALIGN} --manifest m", 1).err


def test_a_text_that_is_missing_or_given_twice_is_not_guessed(run):
    write({"text": "one a\none at\n", "t/one.txt": "a", "t/more/one.txt": "at"})
    errors = run(f"{ALIGN} in --transcripts text", 1).err
    assert "text gives one two texts, on lines 1 and 2" in errors
    assert "text has no text for 'two'" in errors
    assert "transcripts with the same name" in run(f"{ALIGN} in --transcripts t", 1).err


@pytest.mark.parametrize(
    ("flags", "status", "cause"),
    [
        ("", 2, "either INPUT or --manifest"),
        ("in --manifest lexicon.txt", 2, "either INPUT or --manifest"),
        ("--manifest lexicon.txt", 1, "a manifest needs a header that names its column"),
        ("in --text a --transcripts in", 2, "not allowed with"),
        ("in --text a --prior-scale 1", 2, "--prior-scale needs --priors"),
        ("in --text a --min-confidence 50", 2, "from 0 to 1"),
        ("in --text a --wildcard-score nan", 1, "--wildcard-score"),
        ("in --text a --format ctm", 2, "needs --frame-seconds"),
        ("in --text a -o a.svg", 2, "a.svg can hold one utterance"),
        ("in --text a -o out", 2, "out needs one --format"),
        ("in --text a -o a.jsonl --format svg", 2, "--format svg is for no output"),
        ("in --text a --format svg --format json", 2, "standard output needs one --format"),
    ],
)
def test_flags_that_do_not_fit(flags, status, cause, run):
    before = sorted(os.listdir())
    outcome = run(f"{ALIGN} {flags}", status)
    assert cause in outcome.err.splitlines()[-1]
    assert not outcome.out
    assert sorted(os.listdir()) == before


def test_an_earlier_output_outlives_a_run_that_fails(run, frames):
    np.savez("both.npz", x=frames("a"), y=frames("a"))
    write({"old.json": "kept"})
    assert "can hold one utterance" in run(f"{ALIGN} both.npz --text a -o old.json", 2).err
    assert "nothing was aligned" in run(f"{ALIGN} in/one.npy -o old.json", 1).err
    assert Path("old.json").read_text() == "kept"


def test_no_input_is_written_over(run, frames):
    write({"in/one.txt": "a cat", "a.scp": "one in/one.npy", "m": "path,text\nin/one.npy,a"})
    write({"j/one.json": json.dumps(frames("a").tolist())})
    os.link("in/one.txt", "link")
    before = {file: file.read_bytes() for file in Path().rglob("*") if file.is_file()}
    for flags in [
        "in/one.npy -o in/one.txt",
        "in/one.npy -o link",
        "in/one.npy -o tokens.txt",
        "in/one.npy --transcripts in -o in/one.txt",
        "in/one.npy --text-file link -o link",
        "a.scp --text a -o in/one.npy",
        "--manifest m -o m",
    ]:
        assert "is an input too" in run(f"{ALIGN} --format jsonl {flags}", 2).err
    assert "one.npy exists" in run(f"{ALIGN} --format jsonl --manifest m -o in/one.npy", 1).err
    assert "j/one.json is an input too" in run(f"{ALIGN} j --text a -o j", 1).err
    for flags in "a.scp -o in/one.npy", "in/one.npy --references in -o in/one.txt":
        assert "is an input too" in run(f"decode --tokens tokens.txt {flags}", 2).err
    assert {file: file.read_bytes() for file in Path().rglob("*") if file.is_file()} == before


def test_a_folder_gets_each_format_of_each_utterance_and_no_id_leaves_it(run):
    write({"m": "id,path,text\n../up,in/one.npy,a cat\na/b,in/two.npy,act\na_b,in/one.npy,a"})
    flags = "-o out/ --format json --format SRT -o all.ctm --frame-seconds 0.02"
    errors = run(f"{ALIGN} --manifest m {flags}", 1).err
    assert "out/a_b.json exists, and was not written for a_b" in errors
    assert sorted(os.listdir("out")) == ["_._up.json", "_._up.srt", "a_b.json", "a_b.srt"]
    assert spans(Path("out/a_b.json").read_text()) == {"a/b": SPANS["two"]}
    assert len(Path("all.ctm").read_text().splitlines()) == 3
    np.savez("clash.npz", **{"x:y": np.load("in/one.npy"), "x_y": np.load("in/two.npy")})
    errors = run(f"{ALIGN} clash.npz --text a -o more/", 1).err
    assert "more/x_y.json was written for an earlier utterance" in errors


def test_lines_of_low_confidence_are_named_by_their_place_in_the_file(run, frames):
    np.save("talk.npy", frames("_cat|_aaa_|act_"))
    write({"talk.txt": "\ncat\x0c\n\n\ntc\nact\n", "m": "path,text\n\ntalk.npy,tc"})
    warnings = run(f"{ALIGN} -q talk.npy --frame-seconds 0.5").err
    assert re.fullmatch(
        r".* talk.txt:5: confidence 0.01 at 00:00:0[2-4].\d00 of talk: 'tc'\n", warnings
    )
    assert run(f"{ALIGN} -q talk.npy --min-confidence 0").err == ""
    errors = run(f"{ALIGN} talk.npy --min-confidence 1").err
    assert re.findall(r"talk.txt:(\d)", errors) == ["2", "5", "6"]
    assert "with 3 lines to check" in errors
    assert "m:3: " in run(f"{ALIGN} --manifest m --min-confidence 1").err


def test_a_lexicon_gives_pronunciations(run):
    write({"own.txt": "a a\ndog t a\ndog c a t\n"})
    record = json.loads(run(f"{ALIGN} in/one.npy --text 'a dog' --lexicon own.txt").out)
    assert record["score"] == pytest.approx(8 * np.log(0.96), abs=1e-5)


def test_unmatched_speech_is_left_out(run, frames):
    np.save("talk.npy", frames("cc|tt|cat|tt|at|tt"))
    command = f"{ALIGN} talk.npy --text 'cat\nat' --unmatched lines"
    assert spans(run(command).out) == {"talk": [("cat", 6, 9), ("at", 13, 15)]}
    assert spans(run(f"{command} --wildcard-score=-99").out) != spans(run(command).out)


PRIORS = [0.96, 0.01, 0.01, 0.01, 0.01]
PRIOR_FILES = {
    "JSON logarithms": json.dumps(np.log(PRIORS).tolist(), indent=1),
    "JSON probabilities": json.dumps(PRIORS),
    "Kaldi's counts": " [ 960 10 10 10 10 ]\n",
    "a column": "prior\r\n0,96\r\n" + "0,01\r\n" * 4,
    "a row": "blank;|;a;c;t\n0,96" + ";0,01" * 4,
    "quoted": '"0.96"' + ',"0.01"' * 4,
    "npy": None,
}


@pytest.mark.parametrize("form", PRIOR_FILES)
def test_label_priors_widen_spans(form, run, frames):
    scores = frames("___a___")
    scores[[2, 4]] = np.log([0.6, 0.01, 0.37, 0.01, 0.01])
    np.save("talk.npy", scores)
    np.save("priors.npy", np.log(PRIORS))
    if PRIOR_FILES[form]:
        write({"priors.npy": PRIOR_FILES[form]})
    command = f"{ALIGN} -q talk.npy --text a --priors priors.npy"
    outcome = run(command)
    assert (spans(outcome.out), outcome.err) == ({"talk": [("a", 2, 5)]}, "")
    assert spans(run(f"{command} --prior-scale 0.1").out) == {"talk": [("a", 3, 4)]}


@pytest.mark.parametrize(
    ("text", "status", "cause"),
    [
        ("0.5 0.5", 1, "a number for each of the 5 tokens"),
        ("1 -1 0 0 0", 1, "neither logarithms"),
        ("1 nan 1 1 1", 1, "class 1 has the prior nan"),
        ("1\n1\nx\n1\n1\n1", 1, "line 3"),
        ("-0.1 -0.2 -1 -1 -1", 0, "if they are scaled already"),
        ("9 0 1 1 1", 0, "Aligned 1"),
    ],
)
def test_odd_priors(text, status, cause, run):
    write({"priors": text})
    assert cause in run(f"{ALIGN} in/two.npy --text act --priors priors", status).err
