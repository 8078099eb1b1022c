"""Each form of manifest, and the parts of recordings that their rows stand for."""

import csv
import gzip
import io
import json
import random
from pathlib import Path

import numpy as np
import pytest

from pathsum.cli._audio import audio_blocks
from pathsum.cli._console import Console
from pathsum.cli._manifest import Manifest
from pathsum.cli._segment import Segment

DECODE = "decode --tokens tokens.txt --frame-seconds 0.5"


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        if isinstance(text, list):
            text = "".join(f"{json.dumps(record)}\n" for record in text)
        data = text.encode()
        Path(name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)


def rows_of(path):
    return [each.fault or each[1:5] for each in Manifest(path, None, Console(quiet=True))]


def recording(source="talk.npy", type="file", channels=(0,), **more):
    sources = [{"type": type, "channels": channels, "source": source}]
    return {"id": "talk", "sources": sources, "sampling_rate": 2, "duration": 5.0} | more


def supervision(id, start, duration, text, **more):
    fields = {"id": id, "recording_id": "talk", "start": start, "duration": duration}
    return fields | {"channel": 0, "text": text} | more


def cut(id, start, duration, *supervisions, **more):
    fields = {"id": id, "start": start, "duration": duration, "channel": 0, "type": "MonoCut"}
    return fields | {"supervisions": supervisions, "recording": recording()} | more


SEGMENTS = {
    "TSV": {"m": "id\tpath\tstart\tend\ttext\nx\ttalk.npy\t0\t2.5\ta cat\ny\ttalk.npy\t3\t\tact\n"},
    "a spreadsheet": {
        "m": "\ufeffTalks;;;;\r\n\r\nID;Audio path;Offset;Duration;Text\r\n"
        "x;talk.npy;0;2,5;a cat\r\n;;;;\r\ny;talk.npy;3,0;2,4;act\r\n"
    },
    "NeMo": {
        "m": [
            {
                "id": "x",
                "audio_filepath": "talk.npy",
                "offset": 0,
                "duration": 2.5,
                "text": "a cat",
            },
            {"id": "y", "audio_filepath": "talk.npy", "offset": 3, "duration": None, "text": "act"},
        ]
    },
    "Lhotse's cuts": {
        "cuts.jsonl.gz": [
            cut("x", 0, 2.5, supervision("2", 1, 1.5, "cat"), supervision("1", 0, 0.5, "a")),
            cut("y", 3, 2, supervision("3", 0, 2, "act")),
        ]
    },
    "Lhotse's supervisions": {
        "d/ami_supervisions_dev.jsonl.gz": [
            supervision("x", 0, 2.5, "a cat"),
            supervision("y", 3, 2, "act"),
        ],
        "d/ami_recordings_dev.jsonl.gz": [recording()],
    },
    "Kaldi": {
        "d/wav.scp": "other gone.wav\ntalk talk.npy\n",
        "d/segments": "x talk 0.00 2.50\ny talk 3.00 -1\n",
        "d/text": "y act\nx a cat\n",
    },
}


@pytest.fixture
def run(pathsum_command, frames):
    np.save("talk.npy", frames("a|cat|_act"))
    return pathsum_command


@pytest.mark.parametrize("form", [*SEGMENTS, "Kaldi's folder"])
def test_every_form_gives_the_same_segments(form, run):
    write(files := SEGMENTS.get(form, SEGMENTS["Kaldi"]))
    manifest = f"--manifest {next(iter(files)) if form in SEGMENTS else 'd'}"
    outcome = run(f"{DECODE} {manifest}")
    assert outcome.out == "x\ta cat\ny\tact\n"
    assert "Word error rate: 0.00% (0 of 3" in outcome.err
    aligned = run(f"align --tokens tokens.txt --frame-seconds 0.5 {manifest}").out
    _, second = map(json.loads, aligned.splitlines())
    assert (second["file"], second["offset"], second["frames"]) == ("talk.npy", 3, 4)
    assert (second["words"][0]["start"], second["words"][0]["end"]) == (0.5, 2)


def test_texts_by_id_replace_a_manifests_own(run):
    write(SEGMENTS["TSV"] | {"truth": "x a cat at\nz a\n", "t/x.txt": "cat", "t/y.lab": "at"})
    errors = run(f"{DECODE} --manifest m --references truth").err
    assert "1 utterance with no reference: 'y'" in errors
    assert "Word error rate: 33.33% (1 of 3" in errors
    command = "align --tokens tokens.txt --frame-seconds 0.5 --format ctm --manifest m"
    assert run(f"{command} --transcripts t").out.split()[4::6] == ["cat", "at"]
    write({"m": "path\ntalk.npy\n"})
    assert "m has no texts" in run(command, 1).err
    assert "truth has no text for any" in run(f"{DECODE} --manifest m --references truth", 1).err


def test_a_script_of_scores_points_into_archives_and_has_no_segments(run):
    write({"d/a.ark": "k [\n 0 0 9 0 0\n 0 0 0 0 9 ]\n", "d/segments": "u talk 0 1\n"})
    write({"d/logits.scp": "x a.ark:2\ny d/a.ark:2[1:1]\n"})
    assert run(f"{DECODE} --manifest d/logits.scp").out == "x\tat\ny\tt\n"


def test_rows_without_ids_get_as_much_as_tells_them_apart(run):
    paths = "a/one.wav", "a/two.wav", "b/two.wav", "long.wav", "long.wav", "long.wav"
    rows = [{"audio_filepath": path, "offset": 0, "duration": 1} for path in paths]
    rows[4]["offset"] = 61.25
    write({"m": rows})
    *found, repeat = rows_of("m")
    assert [id for id, *_ in found] == [
        *("one", "a/two.wav-00000000-00001000", "b/two.wav-00000000-00001000"),
        *("long-00000000-00001000", "long-00061250-00062250"),
    ]
    assert repeat == "repeats long-00000000-00001000, of line 4"


def test_a_duration_alone_cuts_only_nemos_rows(run):
    write({"m": [{"audio_filepath": "a.wav", "duration": 2}], "t": "path,duration\na.wav,32000"})
    assert rows_of("m") == [("a", "a.wav", Segment(None, 2), None)]
    assert rows_of("t") == [("a", "a.wav", Segment(), None)]


def test_lhotses_channels_are_found_in_their_files(run):
    sources = [*recording("l.wav")["sources"], *recording("r.wav", channels=[1, 2])["sources"]]
    both = recording(sources=sources, transforms=[{"name": "Resample"}])
    cuts = [cut(str(each), 1, 2, recording=both, channel=each) for each in (0, 2, [1, 2], [0, 1])]
    write({"m": cuts, "r": [recording(channels=[4, 5])]})
    *found, split = rows_of("m")
    assert [(path, segment) for _, path, segment, _ in found] == [
        ("l.wav", (1, 3, (0,))),
        ("r.wav", (1, 3, (1,))),
        ("r.wav", (1, 3, (0, 1))),
    ]
    assert "no one file" in split
    assert rows_of("r") == [("talk", "talk.npy", (None, None, (0, 1)), None)]


def test_a_cut_through_a_supervision_has_no_text(run):
    write({"m": [cut(str(at), 0, 2, supervision("s", at, 2, "a")) for at in (-1, 0, 1)]})
    assert [text for *_, text in rows_of("m")] == [None, "a", None]


BAD_ROWS = [
    (cut("b", 0, 1, type="MixedCut"), "is a MixedCut"),
    (cut("b", 0, 1, recording=None), "a cut with no recording"),
    (cut("b", 0, 1, recording=recording("touch ran", "command")), "never runs"),
    (cut("b", 0, 1, recording=recording("s3://a/b", "url")), "a source of type 'url'"),
    (cut("b", 0, 1, recording=recording(transforms=[{"name": "Speed"}])), "the transform Speed"),
    (cut("b", 0, 1, recording=recording(sources=[3])), "sources that are not a list of objects"),
    (cut("b", -1, 1), "the start -1"),
    (cut("b", 0, 0), "which is empty"),
    (cut("b", 5, 1), "starts at 5 s, of only 5 s"),
    (cut("b", 4, 1.6), "ends at 5.6 s, of only 5 s"),
    (cut("b", 0, 1, channel="A"), "the channel 'A'"),
    ([], "JSON that is not an object"),
]


@pytest.mark.parametrize(("row", "cause"), BAD_ROWS)
def test_a_bad_row_fails_alone(row, cause, run):
    write({"m": [cut("a", 0, 1), row, cut("c", 3, 2)]})
    outcome = run(f"{DECODE} -q --manifest m", 1)
    assert outcome.out == "a\ta\nc\tact\n"
    assert outcome.err.startswith("pathsum: error: m: line 2")
    assert cause in outcome.err
    assert not Path("ran").exists()


def test_bad_lines_of_a_kaldi_folder_fail_alone(run):
    segments = "a talk 0 1\nb gone 0 1\nc talk 0\nd piped 0 1\ne talk 2 1\nf talk 0 1\n"
    write({"d/wav.scp": "talk talk.npy\npiped touch ran |\n", "d/segments": segments})
    write({"d/text": "a a\nf a\nf at\n"})
    outcome = run(f"{DECODE} -q --manifest d", 1)
    assert outcome.out == "a\ta\n"
    causes = "wav.scp lacks", "a start and an end", "never runs", "is empty", "gives f two texts"
    for number, (cause, line) in enumerate(zip(causes, outcome.err.splitlines(), strict=False), 2):
        assert line.startswith(f"pathsum: error: d/segments: line {number} ")
        assert cause in line
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"m": ""}, "m: it lists no utterances"),
        ({"m": "path\ttext\n"}, "m: it lists no utterances"),
        ({"m": "x\ttalk.npy\ta cat\n"}, "m: a manifest needs a header"),
        ({"m": '{"path": "talk.npy",\n"text": "a"}'}, "m: line 1 is not valid JSON"),
        ({"m": 'path,text\ntalk.npy,"a\ntalk.npy,a\n'}, "m: line 2 is not valid CSV"),
        ({"m/text": "x a"}, "m: a folder is a manifest only if it is Kaldi's"),
        ({"m": [supervision("x", 0, 1, "a")]}, "need their recordings beside them"),
        ({"m/wav.scp": "r a.wav\nr b.wav", "m/segments": "x r 0 1"}, "line 2 repeats r, of line 1"),
    ],
)
def test_a_manifest_that_cannot_be_read_is_refused_before_any_work(files, cause, run):
    write(files)
    assert cause in run(f"{DECODE} --manifest m -o out", 1).err
    assert not list(Path().glob("out*"))


@pytest.mark.parametrize("delimiter", ["\t", ",", ";"])
def test_whatever_a_csv_writer_writes_is_read_back(delimiter, run):
    chance = random.Random(0)
    pieces = ["a", "é", '"', '""', ",", ";", "\t", "\nb", "|", " c"]
    texts = ["x" + "".join(chance.choices(pieces, k=chance.randint(0, 5))) for _ in range(1500)]
    if delimiter == "\t":  # or else each line could be a whole row, with bare quotation marks
        texts = [text for text in texts if "\n" not in text or "\t" not in text]
    with open("m", "w", encoding="utf-8", newline="") as file:
        rows = [("path", "text"), *((f"{at}.wav", text) for at, text in enumerate(texts))]
        csv.writer(file, delimiter=delimiter).writerows(rows)
    assert [text for *_, text in rows_of("m")] == texts


@pytest.mark.parametrize(
    "rows",
    [
        '"my a.wav"|"a"\nb.wav|at\n|\n',
        '{"path": "my a.wav", "text": "a"}\n{"file": "b", "text": "at"}',
    ],
)
def test_a_title_does_not_hide_a_form_that_has_no_header(rows, run):
    write({"m": f"My corpus\n{rows}"})
    fault, *found = rows_of("m")
    assert isinstance(fault, str)
    assert [(id, text) for id, *_, text in found] == [("my_a", "a"), ("b", "at")]


def test_bare_quotation_marks_join_no_rows_of_a_tsv(run):
    write({"m": 'path\ttext\na.wav\t"Go\nb.wav\thome"\npath\ttext\nc.wav\t"Now," I said\n'})
    assert [text for *_, text in rows_of("m")] == ['"Go', 'home"', '"Now," I said']


@pytest.mark.parametrize("form", ["WAV", "FLAC"])
def test_a_segment_of_audio_is_exactly_its_samples(form):
    soundfile = pytest.importorskip("soundfile")
    samples = np.random.default_rng(0).integers(-9000, 9000, (400_000, 2), np.int16)
    soundfile.write(file := io.BytesIO(), samples, 8000, format=form)

    def read(*segment):
        file.seek(0)
        return np.concatenate(
            list(audio_blocks(file, "a", 8000, lambda _: None, Segment(*segment)))
        )

    assert np.array_equal(read(1.25, 45.5, (1,)), samples[10_000:364_000, 1] / 2**15)
    assert np.array_equal(read(49, 50.4), samples[392_000:].mean(axis=1) / 2**15)
    assert len(read(None, 1e5)) == 400_000
    with pytest.raises(ValueError, match="no channel 2"):
        read(None, None, (2,))
