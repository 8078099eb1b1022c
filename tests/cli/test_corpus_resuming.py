"""A manifest's run in one process: its journal, reruns, and what it refuses to touch."""

import fcntl
import gzip
import json
import os
import random
import re
import shutil
import tracemalloc
from pathlib import Path

import pytest

from pathsum.cli._dispatch import dispatched
from pathsum.cli._job import Result
from pathsum.cli._listed import Listed
from pathsum.cli._utterances import UtteranceReader
from pathsum.cli._work import Done, Plan

DECODE = "decode --manifest m.tsv --tokens tokens.txt --lm lm.arpa"
ALIGN = "align --manifest m.tsv --tokens tokens.txt --frame-seconds 0.02"


@pytest.fixture
def run(pathsum_command):
    return pathsum_command


@pytest.fixture
def worked_on(monkeypatch):
    """The ids that have been read. One that is put in `faults` raises what it maps to."""

    class Ids(list):
        faults = None

    ids, listed = Ids(), UtteranceReader.listed
    ids.faults = {}

    def spying(self, row, *rest):
        if row.id in ids.faults:
            raise ids.faults[row.id]
        ids.append(row.id)
        return listed(self, row, *rest)

    monkeypatch.setattr(UtteranceReader, "listed", spying)
    return ids


def files():
    return {str(file): file.read_bytes() for file in Path().rglob("*") if file.is_file()}


def edit(path, old, new):
    assert old in Path(path).read_text()
    Path(path).write_text(Path(path).read_text().replace(old, new))


def test_every_output_has_the_rows_in_order_and_the_texts_are_references(run, corpus):
    lines = corpus(40)
    before = files().keys()
    outcome = run(DECODE)
    assert outcome.out == "".join(lines)
    words = sum(len(line.split()) - 1 for line in lines)
    assert f"Word error rate: 0.00% (0 of {words}:" in outcome.err
    assert outcome.err.count("Taking") == 1
    assert files().keys() == before
    run(f"{DECODE} -o out.gz")
    assert gzip.decompress(Path("out.gz").read_bytes()).decode() == outcome.out
    assert files().keys() - before == {"out.gz", "out.gz.journal"}


def test_a_finished_run_is_not_done_again(run, corpus, worked_on):
    lines = corpus(5)
    first = run(f"{DECODE} -o out").err
    os.remove("out")
    worked_on.clear()
    again = run(f"{DECODE} -o out --threads 1 --memory-limit 1G").err
    assert (worked_on, Path("out").read_text()) == ([], "".join(lines))
    assert first.splitlines()[-2:] == again.splitlines()[-2:]  # the error rates


def test_ctrl_c_keeps_what_is_done(run, corpus, worked_on):
    lines = corpus(30)
    worked_on.faults["u20"] = KeyboardInterrupt()
    assert "the same command resumes" in run(f"{DECODE} -o out", 130).err
    done = Path("out.partial").read_text().splitlines(keepends=True)
    assert done == lines[: len(done)] != []
    assert not Path("out").exists()
    worked_on.faults.clear()
    worked_on.clear()
    run(f"{DECODE} -o out")
    assert worked_on == [f"u{index}" for index in range(len(done), 30)]
    assert Path("out").read_text() == "".join(lines)
    assert not Path("out.partial").exists()


def test_a_journal_that_is_cut_anywhere_is_repaired(run, corpus, worked_on):
    lines = corpus(6)
    run(f"{DECODE} -o out")
    whole = Path("out.journal").read_bytes()
    ends = [found.end() for found in re.finditer(b"\n", whole)]
    for size in [
        0,
        5,
        ends[0],
        ends[3] - 1,
        ends[3],
        *random.Random(0).sample(range(len(whole)), 12),
    ]:
        os.remove("out")
        Path("out.journal").write_bytes(whole[:size])
        worked_on.clear()
        run(f"{DECODE} -o out")
        assert len(worked_on) == sum(end > size for end in ends[1:])
        assert Path("out").read_text() == "".join(lines)
        assert Path("out.journal").read_bytes() == whole


def test_a_record_that_a_power_cut_zeroed_is_done_again(run, corpus, worked_on):
    lines = corpus(4)
    run(f"{DECODE} -o out")
    edit("out.journal", '{"id": "u1", ', "\0" * 13)
    worked_on.clear()
    assert "1 damaged record" in run(f"{DECODE} -o out").err
    assert (worked_on, Path("out").read_text()) == (["u1"], "".join(lines))


def test_failures_are_listed_and_tried_again(run, corpus, worked_on):
    lines = corpus(12)
    os.rename("in/2.npy", "aside.npy")
    edit("m.tsv", "in/4.npy", "touch ran |")
    edit("m.tsv", "u6\t", "u5\t")
    worked_on.faults["u9"] = RuntimeError("CUDA out of memory")
    assert "out.failed lists what failed" in run(f"{DECODE} -o out", 1).err
    assert Path("out").read_text() == "".join(lines[at] for at in (0, 1, 3, 5, 7, 8, 10, 11))
    causes = [
        r"u2\tm.tsv: line 4: .*in/2.npy: No such file.*",
        r"u4\tm.tsv: line 6 has the command 'touch ran \|', which pathsum never runs.*",
        r"u5\tm.tsv: line 8 repeats u5, of line 7",
        r"u9\tm.tsv: line 11: RuntimeError: CUDA out of memory",
    ]
    assert re.fullmatch("\n".join([*causes, ""]), Path("out.failed").read_text())
    assert not Path("ran").exists()

    os.rename("aside.npy", "in/2.npy")
    corpus(12)
    worked_on.faults.clear()
    worked_on.clear()
    run(f"{DECODE} -o out")
    assert worked_on == ["u2", "u4", "u6", "u9"]
    assert Path("out").read_text() == "".join(lines)
    assert not Path("out.failed").exists()


def test_only_the_rows_that_changed_are_done_again(run, corpus, worked_on):
    corpus(6)
    outputs = "-o all.jsonl -o all.ctm -o each/ --format json"
    run(f"{ALIGN} {outputs}")
    header, *rows = Path("m.tsv").read_text().splitlines(keepends=True)
    rows = ["new\tin/0.npy\ta\n", rows[5], "u1\tin/1.npy\tt\n", *rows[2:4], rows[0]]
    Path("m.tsv").write_text("".join([header, *rows]))
    os.remove("each/u3.json")
    worked_on.clear()
    assert "Left out 2 earlier results" in run(f"{ALIGN} {outputs}").err
    assert worked_on == ["new", "u1"]
    fresh = run(ALIGN).out
    assert Path("all.jsonl").read_text() == fresh
    assert Path("all.ctm").read_text() == run(f"{ALIGN} --format ctm").out
    for line in fresh.splitlines(keepends=True):
        assert Path(f"each/{json.loads(line)['id']}.json").read_text() == line


@pytest.mark.parametrize(
    ("command", "change", "cause"),
    [
        (f"{DECODE} --beam 9", None, "--beam was not given, and is 9.0"),
        (f"{DECODE} --hotword at", None, '--hotword was not given, and is ["at"]'),
        (f"{DECODE} --format jsonl", None, '-o was ["out as text"], and is ["out as jsonl"]'),
        (f"{ALIGN} --format ctm", None, "command was decode, and is align"),
        (DECODE, ("tokens.txt", "a 2\nc 3", "c 2\na 3"), "--tokens has other contents"),
        (DECODE, ("m.tsv", "\nu", "\nv"), "another manifest"),
    ],
)
def test_the_journal_of_another_run_is_refused(command, change, cause, run, corpus):
    corpus(3)
    run(f"{DECODE} -o out")
    if change:
        edit(*change)
    before = files()
    errors = run(f"{command} -o out", 1).err
    assert cause in errors
    assert errors.endswith("remove out.journal, out\n")
    assert files() == before


@pytest.mark.parametrize("name", ["out", "out.journal", "out.partial", "out.failed"])
@pytest.mark.parametrize("text", ["my notes", '{"my": "notes"}\n'])
def test_a_file_of_someone_elses_is_left_alone(name, text, run, corpus):
    corpus(2)
    Path(name).write_text(text)
    before = files()
    assert f"error: {name} " in run(f"{DECODE} -o out", 1).err
    assert files() == before


def test_a_folder_keeps_a_file_that_was_edited_by_hand(run, corpus):
    corpus(3)
    run(f"{ALIGN} -o grids/ --format textgrid")
    Path("grids/u1.TextGrid").write_text("corrected")
    for _ in range(2):
        run(f"{ALIGN} -o grids/ --format textgrid", 1)
        assert Path("grids/pathsum.failed").read_text().startswith("u1\tgrids/u1.TextGrid exists")
        assert Path("grids/u1.TextGrid").read_text() == "corrected"


def test_a_run_that_did_nothing_does_not_stand_in_the_way(run, corpus):
    lines = corpus(2)
    before = files()
    run(f"{DECODE} --beam nan -o out.gz", 1)
    assert files() == before
    assert "nothing was decoded" in run(f"{DECODE} --scores probs -o out", 1).err
    run(f"{DECODE} -o out")
    assert Path("out").read_text() == "".join(lines)


def test_a_second_driver_is_refused(run, corpus):
    corpus(2)
    with open("out.journal", "w") as journal:
        fcntl.flock(journal, fcntl.LOCK_EX)
        assert "in use by another run" in run(f"{DECODE} -o out", 1).err
        assert Path("out.journal").exists()


def test_a_run_resumes_after_its_folder_has_moved(
    run, corpus, worked_on, monkeypatch, tmp_path_factory
):
    corpus(3)
    run(f"{DECODE} -o out")
    moved = shutil.copytree(".", tmp_path_factory.mktemp("moved") / "x")
    monkeypatch.chdir(moved.parent)
    worked_on.clear()
    run("decode --manifest x/m.tsv --tokens x/tokens.txt --lm x/lm.arpa -o x/out")
    assert worked_on == []


def test_tuning_on_a_manifests_texts(run, corpus):
    lines = corpus(4)
    outcome = run(f"{DECODE} --word-score -40 --tune -o out")
    assert re.search(r"from [1-9]\d+\.\d\d% to 0.00%", outcome.err)
    assert Path("out").read_text() == "".join(lines)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("decode in --workers 2", "--workers needs --manifest"),
        ("decode --manifest m.tsv --workers 2 --scheduler x", "not allowed with"),
        ("decode --manifest m.tsv --workers 2 --tune", "--workers cannot be given with --tune"),
        ("align --manifest m.tsv --text a", "--text cannot be given with --manifest"),
    ],
)
def test_flags_that_do_not_fit_a_corpus(flags, cause, run):
    assert cause in run(f"{flags} --tokens tokens.txt", 2).err


def test_no_row_is_kept_in_memory(run, monkeypatch):
    def work(plan, job, utterances):
        return Done([Result(each.id, {"text": each.text}, {}) for each in utterances], 0)

    monkeypatch.setattr("pathsum.cli._work.work", work)
    peaks = []
    for count in 1200, 3200:
        Path("m.tsv").write_text("path\ttext\n" + "".join(f"{n}.npy\ta\n" for n in range(count)))
        tracemalloc.start()
        run(f"{DECODE} -o {count}")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert Path(str(count)).read_text() == "a" * count
    assert peaks[1] - peaks[0] < 48 * 2000


@pytest.mark.parametrize("seed", range(20))
def test_only_the_utterances_that_kill_workers_fail(seed):
    """A death takes the killer's chunk, and any others that happen to be under way."""
    chance = random.Random(seed)
    killers = set(chance.sample(range(300), 4))

    class Workers:
        slots = chance.randint(1, 4)

        def __init__(self):
            self.waiting, self.lost = [], []

        def submit(self, chunk):
            self.waiting.append(chunk)
            assert len(self.waiting) + len(self.lost) <= 2 * self.slots

        def next_done(self):
            if self.lost:
                return self.lost.pop(), None
            chance.shuffle(self.waiting)
            chunk = self.waiting.pop()
            if killers.isdisjoint(index for index, _ in chunk):
                return chunk, Done([Result(each.id, {}, {}) for _, each in chunk], 0.01)
            self.lost, self.waiting = self.waiting[::2], self.waiting[1::2]
            return chunk, None

    utterances = ((index, Listed(index, str(index))) for index in range(300))
    outcomes = [
        (index, result.id, result.error is not None)
        for chunk, results in dispatched(Plan(None, None, "m", ()), Workers(), utterances)
        for (index, _), result in zip(chunk, results, strict=True)
    ]
    assert sorted(outcomes) == [(index, str(index), index in killers) for index in range(300)]
