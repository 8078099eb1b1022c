"""`pathsum info`, `convert` and `draw`."""

import json
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from automata_truth import random_fsa, shared_data

from pathsum import Fsa, NgramLm, Symbols, Tokens


def test_info_tells_each_kind_of_file(pathsum_command, frames):
    run = pathsum_command
    run("compile --tokens tokens.txt --lexicon lexicon.txt --lm lm.arpa --beam 9 -o saved")
    fsa = Fsa.from_text("0 1 3 0 0.5\n1 1 0 4\n1\n")
    for name in "a.fsa", "a.fst", "a.txt.gz":
        fsa.write(name)
    Symbols(["<eps>", "yes"]).write("words.txt")
    np.save("a.npy", frames("cat"))
    np.savetxt("a.csv", np.exp(frames("cat")))
    Path("a.json").write_text(json.dumps({"x": frames("at").tolist()}))
    Path("vocab.json").write_text('{"a": 0, "<pad>": 1}')
    automaton = ["states: 3", "arcs: 3", "input labels: 3 to 3", "output epsilons: 1"]
    for name, kind, facts in [
        ("saved", "decoder", ["tokens: 5", "words: 4", "order: 2", "beam: 9.0"]),
        *((name, "automaton", automaton) for name in ("a.fsa", "a.fst", "a.txt.gz")),
        ("lm.arpa", "lm", ["order: 2", "1-grams: 7"]),
        ("tokens.txt", "tokens", ["tokens: 5", "separator: '|'"]),
        ("vocab.json", "tokens", ["blank: '<pad>', in column 1"]),
        ("words.txt", "symbols", ["symbols: 2"]),
        ("words.txt --kind tokens", "tokens", ["tokens: 2"]),
        ("lexicon.txt --tokens tokens.txt", "lexicon", ["pronunciations: 4"]),
        ("a.npy", "scores", ["frames: 3", "classes: 5", "values: log-probabilities"]),
        ("a.csv", "scores", ["frames: 3", "values: probabilities"]),
        ("a.json", "scores", ["utterances: 1 ('x')"]),
    ]:
        first, *rest = run(f"info {name}").out.splitlines()
        assert first == f"{name.split()[0]}: {kind}"
        assert set(facts) <= {line.strip() for line in rest}


def test_info_goes_on_after_a_bad_file(pathsum_command):
    Path("cut.arpa").write_bytes(Path("lm.arpa").read_bytes()[:-40])
    Path("empty").touch()
    outcome = pathsum_command("info gone cut.arpa empty lexicon.txt tokens.txt", 1)
    assert re.findall(r"error: ([\w.]+)", outcome.err) == [
        "gone",
        "cut.arpa",
        "empty",
        "lexicon.txt",
    ]
    assert outcome.out.startswith("tokens.txt: tokens\n")


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("k2/ctc_graphs.pt", "automaton"),
        ("k2/G_3_gram.fst.txt", "automaton"),
        ("k2/tokens.txt", "tokens"),
        ("k2/words.txt", "symbols"),
        ("fst/rustfst/fst_012_hcl.fst", "automaton"),
        ("lm/samples/pocketsphinx/100.lm.gz", "lm"),
        ("lexicon/bpe500/bpe.model --blank 0", "tokens"),
        ("lexicon/bpe500/bpe.vocab --blank 0", "tokens"),
        ("emissions/iam_line/chars.txt --blank -1", "tokens"),
        ("emissions/iam_line/rnnOutput.csv", "scores"),
        ("emissions/speech/labels.json", "tokens"),
        ("emissions/speech/libri_logits.json", "scores"),
    ],
)
def test_info_on_real_files(name, kind, pathsum_command):
    assert pathsum_command(f"info {shared_data(name)}").out.splitlines()[0].endswith(f": {kind}")


def test_an_automaton_survives_a_round_of_formats(pathsum_command):
    random_fsa(3, transducer=True).write("first.fst")
    pathsum_command("convert first.fst a.fsa")
    pathsum_command("convert a.fsa b.txt.gz --write-labels shifted")
    pathsum_command("convert b.txt.gz c --labels shifted --format const --arc-type log")
    assert b"const" in Path("c").read_bytes()[:20]
    assert Fsa.read("c", labels="shifted") == Fsa.read("first.fst")


def test_a_lost_label_is_refused_with_the_flag_that_keeps_it(pathsum_command):
    Fsa([(0, 0, 0, 0.0)], finals=[0]).write("blank.fsa")
    assert "--write-labels shifted" in pathsum_command("convert blank.fsa blank.fst", 1).err
    assert not Path("blank.fst").exists()


def test_a_language_model_converts(pathsum_command):
    pathsum_command("convert lm.arpa lm.arpa.gz")
    pathsum_command("convert lm.arpa.gz G.fsa")
    assert Fsa.read("G.fsa") == NgramLm.read("lm.arpa").to_fsa()


def test_tokens_convert_to_a_form_that_cpp_reads(pathsum_command):
    Path("a.json").write_text(json.dumps([" ", "é", "1", "#", "<blank>"]))
    pathsum_command("convert a.json a.txt")
    assert Tokens.read("a.txt") == Tokens.read("a.json")
    Path("b.json").write_text(json.dumps(["<blank>", "a", "two\nlines"]))
    assert r"'two\nlines'" in pathsum_command("convert b.json b.txt", 1).err
    assert not Path("b.txt").exists()


def test_draw(pathsum_command):
    Path("a.txt").write_text("0 1 <b>&\n1\n")
    Path("words.txt").write_text("<eps> 0\n<b>& 1\n")
    pathsum_command("draw a.txt a.svg --acceptor --input-symbols words.txt")
    assert "<b>&" in ElementTree.parse("a.svg").getroot().itertext()
    pathsum_command("draw lm.arpa lm.dot")
    assert Path("lm.dot").read_text() == NgramLm.read("lm.arpa").to_fsa().to_dot()
    assert "--max-arcs is 2" in pathsum_command("draw lm.arpa lm.svg --max-arcs 2", 1).err
