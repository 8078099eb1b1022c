"""What any release has stored must still open: data/ has a file of each version of each format.

Never change a file there. When a format's version rises, add a file that the new code wrote.
"""

import json
import math
import pickle
import re
import shutil
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
import torch
from alignment_truth import favouring
from decoding_examples import decoders, letters, noisy
from decoding_truth import spoken
from front_adapters import framework, require
from graph_truth import frame_scores
from torch.testing import assert_close

import pathsum
from pathsum import EPSILON, Decoder, Fsa, Lexicon, NgramLm, Symbols, Tokens, cli, k2
from pathsum.torch import CTCLoss, LabelPriorCTCLoss, MMILoss, RNNTLoss, TokenSpan

ROOT = Path(__file__).parents[1]
DATA = ROOT / "tests/data"
COVERED = set()
FILES_OF = defaultdict(list)
"""For each source file that declares a format's version, the stored files in that format."""


def opens(*names, versioned_in=()):
    """Runs a test on each of these files, as `path`."""
    COVERED.update(names)
    for source in versioned_in:
        FILES_OF[source] += names
    return pytest.mark.parametrize("path", [DATA / name for name in names], ids=names)


def unpickled(path):
    return pickle.loads(path.read_bytes())


def test_every_file_is_opened():
    assert {path.name for path in DATA.iterdir()} == COVERED


def test_every_formats_current_version_has_a_file():
    declarations = {
        "python/pathsum": ("*.py", r"^_?[A-Z_]*VERSION = (\d+)$"),
        "src": ("*.[ch]*", r'(?:ContainerKind \w+\{"[^"]+", |uint32_t kLayout = )(\d+)'),
    }
    current = {
        path.relative_to(ROOT / folder).as_posix(): version
        for folder, (names, pattern) in declarations.items()
        for path in (ROOT / folder).rglob(names)
        for version in re.findall(pattern, path.read_text("utf-8"), re.MULTILINE)
    }
    assert current.keys() == FILES_OF.keys()
    for source, version in current.items():
        assert any(f"_v{version}." in name for name in FILES_OF[source]), source


def test_pickles_tie_down_only_one_private_module():
    named = [re.findall(rb"pathsum[.\w]*\._[a-z_]+", path.read_bytes()) for path in DATA.iterdir()]
    assert set().union(*named) == {b"pathsum._mmi"}


@opens("batch_v1.fsa", "batch_v1.pickle", versioned_in=["io/container.cpp", "io/stored_fsa.h"])
def test_automata(path):
    arcs = [(0, 1, 0, 2, -0.5), (0, 0, EPSILON, 0, -math.inf), (1, 0, 1, EPSILON, 0.25)]
    first = Fsa(arcs, {1: -2}, input_symbols=["<blk>", "é"], output_symbols={"a b": 0, "": 2})
    stored = Fsa.read(path) if path.suffix == ".fsa" else unpickled(path)
    assert stored == Fsa.batch([first, Fsa(), Fsa([], [0])])


@opens("symbols_v1.pickle")
def test_symbols(path):
    stored = unpickled(path)
    assert (type(stored), list(stored.items())) == (Symbols, [("<eps>", 0), ("é", 1), ("a b", 7)])


@opens("results_v1.pickle")
def test_small_results(path):
    merged, best, backend, padded, span = unpickled(path)
    assert (merged.labels.tolist(), merged.scores.sum()) == ([1, pathsum.FINAL], -1)
    assert merged.arc_maps[0][0].tolist() == [0, 1]
    assert best == pathsum.ScoredPath((1,), (1,), -1, ("a",), ("a",))
    assert backend == pathsum.Backend(usable=True, detail="in use")
    assert [each.tolist() for each in padded._asdict().values()] == [[1, 0], [2], -0.5]
    assert span == TokenSpan(token=3, start=1, end=4, score=0.5)


@opens("tokens_v1.pickle", versioned_in=["_tokens.py"])
def test_tokens(path):
    for each in unpickled(path), pickle.loads(pickle.dumps(unpickled(path))):
        assert (each.symbols, each.blank, each.separator) == (["▁", "a", "▁a", "?", "<b>"], 4, None)
        assert (each.spell("a"), each.specials) == ([0, 1], ["?", "<b>"])
    with pytest.raises(ValueError, match=r"version 99.*upgrade"):
        letters().__setstate__({"version": 99})


@opens("lexicon_v1.pickle", versioned_in=["_lexicon.py"])
def test_a_lexicon(path):
    for each in unpickled(path), pickle.loads(pickle.dumps(unpickled(path))):
        assert list(each.items()) == [("b", {("b", "a"): 0.3, ("b",): 1}), ("a", {("a",): 1})]
        assert each.tokens == Tokens("_ab|")


@opens("ngram_lm_v1.pickle", versioned_in=["io/ngram_container.cpp"])
def test_a_language_model(path):
    text = ["the cat sat", "the dog sat down", "a cat", "the café"]
    stored, lm = unpickled(path), NgramLm.estimate(text, 3)
    assert (stored.order, stored.words, stored.counts) == (lm.order, lm.words, lm.counts)
    texts = [*text, "dog the zebra", ""]
    assert stored.score_many(texts) == pytest.approx(lm.score_many(texts))


@opens(
    "characters_v1.decoder",
    "lexicon_v1.decoder",
    "LG_v1.decoder",
    versioned_in=["decode/stored_decoder.cpp"],
)
def test_decoders(path):
    scores, fresh = noisy("the cat ate the hat"), decoders()[path.name.partition("_")[0]]
    assert Decoder.load(path).decode(scores, nbest=3) == fresh.decode(scores, nbest=3)


@opens("decoder_v1.pickle", versioned_in=["_hypothesis.py"])
def test_a_pickled_decoder_and_its_hypotheses(path):
    decoder, (found,) = unpickled(path)
    assert decoder.decode(spoken(letters(), "a hat"))[0].text == found.text == "a hat"
    assert [span[:3] for span in found.words] == [("a", 0, 1), ("hat", 4, 9)]


@opens("alignment_v1.pickle", versioned_in=["_align.py", "_alignment.py"])
def test_an_aligner_and_its_alignment(path):
    aligner, stored = unpickled(path)
    scores = favouring([2, 0, 1, 3, 3, 0], 4)
    assert aligner.align(scores, "Oh,\n7") == stored == pickle.loads(pickle.dumps(stored))
    assert [line[:3] for line in stored.lines] == [("Oh,", 0, 1), ("7", 3, 5)]
    assert stored.path.dtype == np.int64


@opens("aligned_v1.json", versioned_in=["cli/_alignment_formats.py"])
def test_the_command_still_writes_every_field_that_other_programs_read(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("talk.npy", favouring([2, 0, 1, 3, 3, 0], 4))
    Path("tokens.txt").write_text("<blk>\n|\na\nb\n")
    flags = ["--tokens", "tokens.txt", "--text", "A b", "--frame-seconds", "0.02", "-q"]
    assert cli.main(["align", "talk.npy", *flags, "-o", "talk.json"]) == 0

    def assert_holds(written, stored):
        if isinstance(stored, dict):
            for key, value in stored.items():
                assert_holds(written[key], value)
        elif isinstance(stored, list):
            for pair in zip(written, stored, strict=True):
                assert_holds(*pair)
        else:
            assert written == pytest.approx(stored)

    assert_holds(*(json.loads(each.read_text()) for each in (Path("talk.json"), path)))


@opens("corpus_v1.journal", versioned_in=["cli/_journal.py"])
def test_a_corpus_resumes_from_its_journal(path, tmp_path, monkeypatch, capsys):
    """The first result can come only from the journal, since there is no one.npy."""
    monkeypatch.chdir(tmp_path)
    journal = Path(shutil.copy(path, "out.txt.journal"))
    Path("tokens.txt").write_text("<blk> 0\n| 1\na 2\nc 3\nt 4\n")
    Path("m.tsv").write_text("id\tpath\ttext\none\tone.npy\ta cat at\ntwo\ttwo.json\tact\n")
    Path("two.json").write_text(json.dumps(favouring([0, 2, 3, 4], 5).tolist()))
    command = ["decode", "--manifest=m.tsv", "--tokens=tokens.txt", "--beam=12", "-oout.txt"]
    assert cli.main(command) == 0
    assert "Word error rate: 25.00% (1 of 4: 0 substituted, 1 deleted" in capsys.readouterr().err
    assert Path("out.txt").read_text() == "one\ta cat\ntwo\tact\n"

    journal.write_text(journal.read_text().replace('_journal": 1', '_journal": 99'))
    assert cli.main(command) == 1
    assert "a journal of version 99" in capsys.readouterr().err


@opens("ctc_and_rnnt_losses_v1.pickle")
def test_modules_that_are_only_settings(path):
    ctc, rnnt = unpickled(path)
    assert (type(ctc), type(rnnt)) == (CTCLoss, RNNTLoss)
    # Three of the four paths of two frames spell one label. The transducer has two, of three arcs.
    assert_close(ctc(torch.zeros(1, 2, 2), [[0]], [2], [1]), -torch.tensor(3 / 4).log())
    assert_close(rnnt(torch.zeros(1, 2, 2, 2), [[1]], [2], [1]), -torch.tensor([2 / 8]).log())


@opens(
    "label_priors_state_v1.pt", "label_priors_module_v1.pt", versioned_in=["torch/_label_priors.py"]
)
def test_label_priors(path):
    """Both were saved after an update on frames of (1/2, 1/4, 1/4), and 4 of (1/8, 1/8, 3/4)."""
    with torch.serialization.safe_globals([LabelPriorCTCLoss, set]):
        module = torch.load(path, weights_only=True)
    if isinstance(module, dict):
        state, module = module, LabelPriorCTCLoss(3, 0.5, reduction="sum")
        module.load_state_dict(state)
    assert_close(module.eval()(torch.zeros(1, 3), [1], 1, 1), torch.tensor(0.5).log())
    module.update_priors()
    assert_close(module.log_priors.exp(), torch.tensor([1 / 8, 1 / 8, 3 / 4]))


def mmi_loss(front=MMILoss):
    tokens = Tokens(["<blk>", "a", "b", "c"])
    lm = NgramLm.estimate(["a b c", "a a b", "c", "b c a c", "b b"], 2)
    lexicon = Lexicon({"x": [["a"], ["b", "c"]], "y": "c"}, tokens)
    return front(tokens, lm, lexicon=lexicon, den_scale=0.9, reduction="mean", trainable=True)


@opens("mmi_state_v1.pt", "mmi_loss_v1.pickle", versioned_in=["_mmi.py", "torch/_mmi.py"])
def test_an_mmi_loss_whose_model_was_trained(path):
    trained, scores = mmi_loss(), torch.from_numpy(frame_scores("flat", (1, 6, 4))).double()
    with torch.no_grad():
        trained.lm_scores += torch.arange(len(trained.lm_scores)).sin()
    if path.suffix == ".pickle":
        stored = unpickled(path)
    else:
        stored = mmi_loss()
        stored.load_state_dict(torch.load(path, weights_only=True))
    assert_close(stored(scores, ["x y"]), trained(scores, ["x y"]), rtol=1e-6, atol=0)


@opens("jax_mmi_loss_v1.pickle")
def test_an_mmi_loss_for_jax(path):
    _, front = framework("jax")
    scores = frame_scores("flat", (1, 6, 4)).astype(np.float32)
    stored = unpickled(path)
    assert type(stored) is front.MMILoss
    expected = mmi_loss()(torch.from_numpy(scores), ["x y"]).item()
    assert float(stored(scores, ["x y"])) == pytest.approx(expected, rel=1e-5)


@opens("ctc_v1.keras", versioned_in=["keras/_ctc.py"])
def test_a_keras_model(path):
    """fronts/keras_checks.py also evaluates it, on each of Keras's back ends."""
    require("tensorflow")
    keras, front = framework("keras")
    loss = keras.saving.load_model(path).loss
    assert (type(loss), loss.zero_infinity) == (front.CTC, True)


@opens("k2_graph_v1.pt")
def test_a_k2_graph(path):
    fsa = k2.Fsa.from_dict(torch.load(path, weights_only=True))
    assert (fsa[1].aux_labels.tolist(), fsa.labels_sym[1]) == ([[4, 5], [], []], "a")


@opens("k2_objects_v1.pickle")
def test_pickles_of_k2s_classes(path):
    fsa, arcs, shape, config, ctc, mwer = unpickled(path)
    assert k2.to_str_simple(fsa) == k2.to_str_simple(k2.linear_fst([1, 2], [3, 0]))
    assert arcs.values().tolist() == fsa.arcs.values().tolist()
    assert shape == k2.RaggedShape("[[x x] [] [x]]")
    assert config == k2.RnntDecodingConfig(5, 2, 8.0, 64, 16)
    assert (ctc.output_beam, ctc.reduction, mwer.temperature) == (6, "none", 0.5)
