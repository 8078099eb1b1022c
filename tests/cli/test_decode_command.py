"""`pathsum compile` and `pathsum decode`."""

import functools
import gzip
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from automata_truth import shared_data

from pathsum import Decoder, Lexicon, NgramLm, Tokens
from pathsum.cli._error_rate import edit_errors
from pathsum.cli._tuning import Weights, tuned

PARTS = "--tokens tokens.txt --lexicon lexicon.txt --lm lm.arpa"


@pytest.fixture
def run(pathsum_command, frames):
    np.save("one.npy", frames("a_|ccat_"))
    np.save("two.npy", frames("_act"))
    return pathsum_command


def test_every_route_to_a_decoder_gives_the_text(run):
    run(f"compile {PARTS} -o saved.decoder")
    for name in "HLG.fsa", "HLG.fst", "LG.fsa", "LG.fst":
        run(f"compile {PARTS} --static {Path(name).stem.lower()} -o {name}")
    run("compile --graph HLG.fsa -o graph.decoder")
    for decoder in [
        "--tokens tokens.txt",
        "--tokens tokens.txt --lm lm.arpa",
        PARTS,
        "--decoder saved.decoder",
        "--decoder graph.decoder",
        "--graph HLG.fsa",
        "--graph HLG.fst --labels shifted",
        "--graph LG.fsa --topology ctc --tokens tokens.txt",
        "--graph LG.fst --topology ctc --tokens tokens.txt",
    ]:
        assert run(f"decode one.npy {decoder} two.npy").out == "one\ta cat\ntwo\tact\n"
    assert "--labels shifted for Kaldi" in run("decode one.npy --graph HLG.fst", 2).err


def test_json_lines_hold_what_the_library_finds(run):
    options = {"lm_weight": 0.75, "word_score": -1.5, "beam": 30, "lattice_beam": 25}
    options |= {
        "max_active": 50,
        "semiring": "log",
        "unknown_score": -2,
        "unknown_letter_score": -3,
    }
    flags = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in options.items())
    run(f"compile {PARTS} {flags} -o saved")
    assert Decoder.load("saved").options == options
    run("decode one.npy --decoder saved --lm-weight 2 --nbest 4 --frame-seconds 0.5 -o out.jsonl")
    tokens = Tokens.read("tokens.txt")
    parts = {"lexicon": Lexicon.read("lexicon.txt", tokens), "lm": NgramLm.read("lm.arpa")}
    expected = Decoder(tokens, **parts, **options | {"lm_weight": 2}).decode(
        np.load("one.npy"), nbest=4
    )
    records = list(map(json.loads, Path("out.jsonl").read_text().splitlines()))
    assert [(each["id"], each["rank"]) for each in records] == [
        ("one", rank) for rank in (1, 2, 3, 4)
    ]
    for record, hypothesis in zip(records, expected, strict=True):
        assert record["text"] == hypothesis.text
        for name in "score", "acoustic_score", "lm_score":
            assert record[name] == pytest.approx(getattr(hypothesis, name), abs=1e-4)
    cat = {"word": "cat", "start_frame": 3, "end_frame": 7, "start": 1.5, "end": 3.5}
    assert records[0]["words"][1] == cat | {"confidence": pytest.approx(0.96)}


def test_ctm_and_nbest_text(run):
    ctm = run(f"decode one.npy {PARTS} --format ctm --frame-seconds 0.02").out
    assert ctm == "one 1 0.000 0.020 a 0.960\none 1 0.060 0.080 cat 0.960\n"
    assert list(run("decode two.npy --tokens tokens.txt --nbest 2").texts) == ["two-1", "two-2"]


@pytest.mark.parametrize(
    ("change", "kind"),
    [(lambda x: x, "log-probabilities"), (np.exp, "probabilities"), (lambda x: x + 7, "logits")],
)
def test_scores_of_any_kind_give_one_result(change, kind, run):
    np.save("changed.npy", change(np.load("one.npy")))
    outcome = run("decode changed.npy --tokens tokens.txt --format jsonl")
    assert json.loads(outcome.out)["score"] == pytest.approx(8 * np.log(0.96), abs=1e-5)
    assert f"as {kind}," in outcome.err
    assert run("decode changed.npy --tokens tokens.txt --quiet").err == ""


def test_a_flag_overrides_the_guess(run):
    np.save("low.npy", np.load("one.npy") - 2)
    outcome = run("decode low.npy --tokens tokens.txt --format jsonl --scores log-probs")
    assert json.loads(outcome.out)["score"] == pytest.approx(8 * (np.log(0.96) - 2), abs=1e-5)
    assert (
        "which is no probability" in run("decode low.npy --tokens tokens.txt --scores probs", 1).err
    )


def test_hotwords(run, frames):
    np.save("close.npy", np.logaddexp(frames("cat") + 0.5, frames("act")))
    Path("hot.txt").write_bytes("\ufefftact\r\n\r\nact\t3\r\n".encode())
    for flags, text in [
        ("", "cat"),
        ("--hotword act", "act"),
        ("--hotword 'act :0.1'", "cat"),
        ("--hotwords hot.txt --hotword 'cat :1'", "act"),
    ]:
        assert run(f"decode close.npy --tokens tokens.txt {flags}").texts == {"close": text}
    record = json.loads(run("decode two.npy --tokens tokens.txt --hotword act --format jsonl").out)
    [best] = Decoder(Tokens.read("tokens.txt")).decode(np.load("two.npy"), hotwords=["act"])
    assert record["score"] == pytest.approx(best.score, abs=1e-5)  # the same default boost


@pytest.mark.parametrize("decoder", ["--tokens tokens.txt", "--graph HLG.fsa"])
def test_bad_files_are_reported_and_the_rest_go_on(decoder, run):
    run(f"compile {PARTS} --static hlg -o HLG.fsa")
    np.save("narrow.npy", np.zeros((3, 2)))
    np.save("silent.npy", np.zeros((0, 5)))
    Path("cut.npy").write_bytes(Path("one.npy").read_bytes()[:-9])
    outcome = run(f"decode gone.npy one.npy narrow.npy cut.npy silent.npy two.npy {decoder}", 1)
    assert outcome.texts == {"one": "a cat", "silent": "", "two": "act"}
    assert sorted(re.findall(r"error: (\w+)\.npy: ", outcome.err)) == ["cut", "gone", "narrow"]
    assert "3 failed" in outcome.err


def test_the_wrong_shape_is_explained(run, frames):
    np.save("wide.npy", np.zeros((3, 6)))
    np.save("turned.npy", frames("a" * 20).T)
    errors = run("decode wide.npy turned.npy --tokens tokens.txt", 1).err
    assert re.search(
        r"wide.npy: .*6 classes, but there are 5 tokens.*\n.*turned.npy: .*transpose", errors
    )


def test_folders_and_names_that_clash(run):
    for name in "in/x/logits.npy", "in/y/logits.npy", "in/my é.npy", "in/.hidden.npy":
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(Path("two.npy").read_bytes())
    ids = list(run("decode in --tokens tokens.txt").texts)
    assert ids == ["my_é", "in/x/logits.npy", "in/y/logits.npy"]


def test_the_output_is_replaced_whole_or_not_at_all(run):
    Path("out.txt").write_text("earlier")
    Path("out.txt").chmod(0o600)
    Path("link.txt").symlink_to("out.txt")
    before = sorted(os.listdir())
    run("decode gone.npy --tokens tokens.txt -o link.txt", 1)
    assert "is an input too" in run("decode one.npy --tokens tokens.txt -o ./one.npy", 2).err
    assert "gone/out: No such" in run("decode one.npy --tokens tokens.txt -o gone/out", 1).err
    assert (Path("out.txt").read_text(), sorted(os.listdir())) == ("earlier", before)
    run("decode two.npy --tokens tokens.txt -o link.txt")
    assert Path("out.txt").read_text() == "two\tact\n"
    assert Path("out.txt").stat().st_mode & 0o777 == 0o600
    run("decode two.npy --tokens tokens.txt -o out.jsonl.gz")
    assert json.loads(gzip.decompress(Path("out.jsonl.gz").read_bytes()))["text"] == "act"


@pytest.mark.parametrize(
    ("flags", "status", "cause"),
    [
        ("", 2, "give --decoder, --tokens"),
        ("--decoder d --lm lm.arpa", 2, "--lm cannot be given with --decoder"),
        ("--decoder d --blank 0", 2, "--blank cannot be given with --decoder"),
        ("--tokens tokens.txt --words w", 2, "--words needs --graph"),
        ("--tokens tokens.txt --tune", 2, "--tune needs --references"),
        ("--tokens tokens.txt --format ctm", 2, "needs --frame-seconds"),
        ("--tokens tokens.txt --nbest 0", 2, "not a whole number from 1"),
        ("--tokens tokens.txt --memory-limit lots", 2, "not a size"),
        ("--tokens tokens.txt --nbset 2", 2, "unrecognized"),
        ("--tokens tokens.txt --max-active 5 --beam nan", 1, "beam is nan"),
        ("--tokens tokens.txt --lm lm.arpa --memory-limit 0.1k", 1, "--memory-limit.* 102 "),
        ("--tokens tokens.txt --lm gone.arpa", 1, "gone.arpa: No such file"),
        ("--decoder lm.arpa", 1, "lm.arpa"),
    ],
)
def test_wrong_flags(flags, status, cause, run):
    outcome = run(f"decode one.npy {flags}", status)
    assert re.search(cause, outcome.err.splitlines()[-1])
    assert not outcome.out


REFERENCES = {
    "Kaldi": "one A CAT  AT\r\n\r\ntwo\tcat\nthree a\n",
    "sclite": "a cat at (one)\ncat (two)\n",
    "TSV": "id\tseconds\ttext\none\t1\ta cat at\ntwo\t2\tcat\n",
    "CSV": '\ufeffPath,Sentence\nclips/one.wav,"a cat\nat"\ntwo.wav,cat\n,\n',
    "JSON": '[\n{"id": "one",\n"text": "a cat at"}, {"id": "two", "text": "cat"}]',
    "JSON lines": '{"id": "one", "text": "a cat at"}\n{"audio_filepath": "two.wav", "text": "cat"}',
}


@pytest.mark.parametrize("form", [*REFERENCES, "folder"])
def test_error_rates(form, run):
    if form == "folder":
        Path("truth").mkdir()
        Path("truth/one.txt").write_text("a cat\nat\n")
        Path("truth/two.txt").write_text("cat")
    else:
        Path("truth").write_bytes(REFERENCES[form].encode())
    report = run("decode one.npy two.npy --tokens tokens.txt --references truth").err
    assert "Word error rate: 50.00% (2 of 4: 1 substituted, 1 deleted, 0 inserted)" in report
    assert "Character error rate: 45.45% (5 of 11" in report


def test_references_that_do_not_fit(run):
    command = "decode one.npy two.npy --tokens tokens.txt --references truth"
    for text, status, message in [
        ("one a cat", 0, "1 utterance with no reference: 'two'"),
        ("a cat", 1, "their ids are 'one', 'two', and the references' are 'a'"),
        ("one a\none at", 1, "truth: line 2 gives one a second text"),
        ("id,text\none,a, cat", 1, "truth: line 2 has 3 fields"),
    ]:
        Path("truth").write_text(text)
        assert message in run(command, status).err


def test_edit_errors_match_the_recursive_definition():
    @functools.cache
    def best(a, b):
        """Edits, insertions, deletions."""
        if not a or not b:
            return len(a + b), len(b), len(a)
        steps = [(a[1:], b[1:], (a[0] != b[0], 0, 0)), (a, b[1:], (1, 1, 0)), (a[1:], b, (1, 0, 1))]
        return min(tuple(np.add(best(x, y), cost)) for x, y, cost in steps)

    random = np.random.default_rng(0)
    for _ in range(200):
        a, b = ("".join(random.choice(list("abc"), random.integers(8))) for _ in range(2))
        found = edit_errors(a, b)
        assert (found.total, found.insertions, found.deletions) == best(a, b)


def test_tuning_finds_the_bottom_of_a_valley():
    def errors_at(weights):
        return 80 * abs(weights.lm_weight - 1.375) + 4 * abs(weights.word_score + 4.5)

    assert tuned(errors_at, Weights(0.5, 0), has_lm=True) == (1.375, -4.5)
    assert tuned(errors_at, Weights(0.5, 0), has_lm=False) == (0.5, -4.5)
    assert tuned(lambda _: 3, Weights(0.3, 0.1), has_lm=True) == (0.3, 0.1)


def test_tuned_flags_give_the_tuned_result(run, frames):
    np.save("close.npy", np.logaddexp(frames("a|cat"), frames("a|act") + 1.5))
    Path("truth").write_text("close a cat\n")
    command = f"decode close.npy {PARTS} --references truth"
    outcome = run(f"{command} --lm-weight 0.1 --tune")
    assert outcome.texts == {"close": "a cat"}
    flags = re.search(r": (--lm-weight .*), which .* from 50.00% to 0.00%", outcome.err)[1]
    assert run(f"{command} {flags}").texts == {"close": "a cat"}


def test_as_a_process_in_a_pipeline_with_numpy_alone(run):
    Path("tokens.txt").write_text("<blk>\n|\né\nc\nt\n", encoding="utf-8")
    command = [sys.executable, "-X", "importtime", "-m", "pathsum", "decode", "ark:-"]
    done = subprocess.run(
        [*command, "--tokens", "tokens.txt"],
        input=b"key [\n 0 0 9 0 0 ]\n",
        capture_output=True,
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
    )
    assert (done.returncode, done.stdout) == (0, "key\té\n".encode())
    assert not re.search(rb"\| +(torch|transformers|soundfile)\n", done.stderr)

    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "pathsum", "decode", "-q", "one.npy", "--tokens", "tokens.txt"]
    done = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"")


def test_real_speech_and_handwriting(run):
    speech, line = shared_data("emissions/speech"), shared_data("emissions/iam_line")
    outcome = run(f"decode {speech}/libri_logits.json --tokens {speech}/labels.json")
    assert outcome.texts == {"libri_logits": (speech / "text.txt").read_text().strip()}
    assert "as log-probabilities" in outcome.err
    outcome = run(f"decode {line}/rnnOutput.csv --tokens {line}/chars.txt --blank -1")
    assert outcome.texts == {"rnnOutput": "the fak friend of the fomly hae tC"}
    assert "as logits" in outcome.err


def test_k2s_hlg(run):
    folder = shared_data("k2")
    tokens = Tokens.read(folder / "tokens.txt")
    columns = [column for symbol in "GO|HOME|" for column in (tokens.index(symbol), tokens.blank)]
    np.save("go.npy", 12 * np.eye(len(tokens))[columns])
    run(f"convert {folder}/HLG.pt HLG.fsa --output-symbols {folder}/words.txt")
    for graph in "HLG.fsa", f"{folder}/HLG.pt --words {folder}/words.txt":
        assert run(f"decode go.npy --graph {graph}").texts == {"go": "GO HOME"}
