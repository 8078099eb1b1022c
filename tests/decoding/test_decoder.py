"""The decoder's cases, streams, limits, files and errors."""

import copy
import json
import math
import multiprocessing
import pickle
import unicodedata
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
import torch
from automata_truth import shared_data
from backends import BFLOAT16
from decoding_examples import KINDS, TEXT, decoders, letters, noisy
from decoding_truth import WIDE, favouring, random_frames, spoken
from scipy.special import log_softmax

import pathsum
from pathsum import EPSILON, Decoder, Fsa, Lexicon, NgramLm, PathsumWarning, Tokens

on_each_device = pytest.mark.usefixtures("searcher")


@pytest.fixture(params=KINDS)
def decoder(request):
    return decoders()[request.param]


@on_each_device
def test_repeats_need_a_blank():
    tokens = Tokens(["<blk>", "A"])
    (best,) = Decoder(tokens).decode(favouring(tokens, ["A", "A", None, "A", "A"]))
    assert best.text == "AA"
    assert [span[:3] for span in best.tokens] == [(1, 0, 2), (1, 3, 5)]


def test_a_pause_belongs_to_no_word(decoder):
    scores = favouring(letters(), [None, "a", *[None] * 50, "|", "h", "a", "a", None, "t", "|"], 12)
    scores[54] = log_softmax(scores[54] / 3)
    (best,) = decoder.decode(scores)
    assert [span[:3] for span in best.words] == [("a", 1, 2), ("hat", 53, 58)]
    assert best.words[1].confidence == pytest.approx(
        np.exp(scores[[53, 54, 55, 57]].max(-1).mean())
    )
    assert best.acoustic_score == pytest.approx(scores.max(-1).sum(), abs=1e-5)


@on_each_device
def test_the_best_alignment_or_the_sum():
    decoder, scores = Decoder(Tokens(["<blk>", "a"])), np.log([[0.6, 0.4]] * 2)
    for semiring, text, score in [("tropical", "", -1.021651), ("log", "a", -0.446287)]:
        (best,) = decoder.with_options(semiring=semiring).decode(scores)
        assert (best.text, best.score) == (text, pytest.approx(score, abs=1e-6))
    assert [each.text for each in decoder.decode(scores, nbest=5)] == ["", "a"]


@pytest.mark.parametrize("nbest", [1, 3])
@pytest.mark.parametrize("kind", ["lexicon", "HLG", "LG"])
@on_each_device
def test_no_final_state_survives(kind, nbest):
    decoder = decoders()[kind]
    best = decoder.decode(spoken(letters(), "the ca", margin=40), nbest=nbest)[0]
    assert not best.complete
    assert best.text.startswith("the")
    assert [letters()[span.token] for span in best.tokens] == list("the|ca")


@pytest.mark.parametrize("nbest", [1, 3])
def test_a_frame_that_nothing_can_read(decoder, nbest):
    scores = spoken(letters(), "a hat")
    scores[3] = -math.inf
    best = decoder.decode(scores, nbest=nbest)[0]
    assert (best.text, best.complete, math.isfinite(best.score)) == ("a hat", False, True)


def test_a_batch_gives_what_each_does_alone(decoder):
    each = [noisy(text, seed) for seed, text in enumerate([*TEXT, ""] * 6)]
    padded = np.full((len(each), max(map(len, each)), 8), math.nan, np.float32)
    for row, scores in zip(padded, each, strict=True):
        row[: len(scores)] = scores
    alone = [decoder.decode(scores, nbest=4) for scores in each]
    for threads in (1, 3):
        assert decoder.decode(padded, list(map(len, each)), nbest=4, threads=threads) == alone
    assert decoder.decode(each, nbest=4) == alone
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda scores: decoder.decode(scores, nbest=4), each)) == alone
    assert decoder.decode(padded[:0]) == decoder.decode([]) == decoder.lattices([]) == []
    assert alone[4][0].text == ""


def test_arrays_of_any_kind():
    decoder, scores = decoders()["spelled"], noisy("the cat sat", noise=0.5)
    (best,) = decoder.decode(scores)
    for given in (
        scores.astype(float),
        scores.tolist(),
        np.asfortranarray(scores),
        torch.tensor(scores, requires_grad=True),
    ):
        assert decoder.decode(given) == [best]
    for given, options in [
        (scores.astype(np.float16), {}),
        (scores.astype(BFLOAT16), {}),
        (scores + 7, {"from_logits": True}),
    ]:
        (other,) = decoder.decode(given, **options)
        assert (other.text, other.score) == (best.text, pytest.approx(best.score, abs=0.05))


@pytest.mark.parametrize(
    ("change", "text"), [(lambda s: s + 3, "logits"), (np.exp, "probabilities")]
)
@on_each_device
def test_one_warning_for_scores_that_are_not_log_probabilities(change, text):
    decoder, scores = Decoder(letters()), noisy("the cat")
    decoder.decode(scores.round())
    with pytest.warns(PathsumWarning, match=f"look like {text}") as caught:
        decoder.decode(change(scores))
    decoder.decode(change(scores))
    assert len(caught) == 1


@on_each_device
def test_handwriting_keeps_its_case_and_punctuation():
    tokens = Tokens([*" \"',.-TFadefhilmosty", "<blank>"], blank=-1)
    lm = NgramLm.estimate(["the family", "it's the family"], 2)
    for unknown_score in (-5, -math.inf):
        decoder = Decoder(tokens, lm=lm, unknown_score=unknown_score)
        for text in ['The "family," - it\'s.', "'the Family'"]:
            (best,) = decoder.decode(spoken(tokens, text, margin=12))
            bare = [word.strip("\"',.-").lower() for word in text.split()]
            assert best.text == text
            assert best.lm_score == pytest.approx(lm.score(list(filter(None, bare))))
            assert best.score == pytest.approx(best.acoustic_score + best.lm_score / 2)


def test_a_model_with_both_cases_tells_them_apart():
    tokens, lm = Tokens(["<blk>", " ", *"Uus"]), NgramLm.estimate(["Us", "us", "us", "us"], 1)
    for text in ("Us", "us"):
        assert Decoder(tokens, lm=lm).decode(spoken(tokens, text))[0].lm_score == pytest.approx(
            lm.score(text)
        )


@pytest.mark.parametrize("lm_text", [None, "café au", "CAFÉ AU"])
@on_each_device
def test_byte_pieces(lm_text):
    tokens = Tokens(
        ["<blk>", "▁caf", "▁au", "e", *(f"<0x{byte:02X}>" for byte in (0xC3, 0xA9, 0x89))]
    )
    lm = lm_text and NgramLm.estimate([lm_text], 2)
    stream, texts = Decoder(tokens, lm=lm).stream(), []
    for frame in favouring(tokens, ["▁caf", "<0xC3>", "<0xA9>", "▁au"], 15):
        stream.feed(frame[None])
        texts.append(stream.partial().text)
    (best,) = stream.finish()
    assert texts == ["caf", "caf\ufffd", "café", "café au"]
    assert [span[:3] for span in best.words] == [("café", 0, 3), ("au", 3, 4)]
    assert best.lm_score == pytest.approx(lm.score(lm_text) if lm else 0)


@pytest.mark.parametrize("of_tokens", ["NFC", "NFD"])
@pytest.mark.parametrize("of_words", ["NFC", "NFD"])
def test_combining_marks_match_either_form(of_tokens, of_words):
    text, words = (unicodedata.normalize(form, "thé été") for form in (of_tokens, of_words))
    tokens, lm = Tokens(["<blk>", *sorted(set(text))]), NgramLm.estimate([words], 2)
    (best,) = Decoder(tokens, lm=lm, unknown_score=-math.inf).decode(spoken(tokens, text))
    assert (best.text, best.lm_score) == (text, pytest.approx(lm.score(words)))


@on_each_device
def test_words_that_nothing_separates():
    tokens, lm = Tokens(["<blk>", *"我爱北京天"]), NgramLm.estimate(["我 爱 北京", "北京 天天"], 2)
    (best,) = Decoder(tokens, lm=lm).decode(spoken(tokens, "我爱北京"))
    assert [span[:3] for span in best.words] == [("我", 0, 1), ("爱", 2, 3), ("北京", 4, 7)]


@on_each_device
def test_a_model_with_no_unknown_word(tmp_path):
    (tmp_path / "lm.arpa").write_text(
        "\\data\\\nngram 1=3\n\\1-grams:\n-99 <s>\n-1 </s>\n-2 cat\n\\end\\\n"
    )
    (best,) = Decoder(letters(), lm=NgramLm.read(tmp_path / "lm.arpa")).decode(
        spoken(letters(), "cat he", 30)
    )
    assert (best.text, best.lm_score) == ("cat he", pytest.approx(-5 * math.log(10)))
    assert best.score == pytest.approx(best.acoustic_score + best.lm_score / 2 - 5 - 2)


@on_each_device
def test_a_token_that_a_model_without_unk_lacks(tmp_path):
    (tmp_path / "lm.arpa").write_text(
        "\\data\\\nngram 1=4\n\\1-grams:\n-99 <s>\n-1 </s>\n-1 a\n-1 <space>\n\\end\\\n"
    )
    decoder = Decoder(letters(), lm=NgramLm.read(tmp_path / "lm.arpa"))
    assert decoder.decode(spoken(letters(), "at"))[0].text == "at"
    assert (
        decoder.with_options(unknown_score=-math.inf).decode(spoken(letters(), "at"))[0].text == "a"
    )


@on_each_device
def test_words_that_only_the_lexicon_has_share_unk():
    tokens, lm = letters(), NgramLm.estimate(["cat <unk> <unk>", "<unk>"], 1)
    lexicon = Lexicon({"cat": "c a t", **{f"cat{at}": "c a t" for at in range(99)}}, tokens)
    best, second = Decoder(lexicon=lexicon, lm=lm).decode(spoken(tokens, "cat", 20), nbest=2)
    assert best.text == "cat"
    assert second.score == pytest.approx((lm.score("<unk>") - math.log(99)) / 2, abs=1e-5)


@on_each_device
def test_a_frame_that_is_passed_over_is_a_blank():
    decoder, scores = decoders()["spelled"], favouring(letters(), "aaa", 20)
    scores[1] = -math.inf
    (best,) = decoder.decode(scores)
    assert (best.text, best.lm_score) == ("aa", pytest.approx(decoder.lm.score("aa")))


@on_each_device
def test_nbest_on_a_free_cycle_of_words():
    graph = Fsa([(0, 0, EPSILON, 1, 0), (0, 1, 2, EPSILON, 0)], [1])
    decoder = Decoder(letters(), graph=graph, words={"w": 1}, topology="ctc")
    found = decoder.decode(spoken(letters(), "a"), nbest=3, memory_limit=1e6)
    assert len({each.text for each in found}) == 3
    assert {each.score for each in found} == {decoder.decode(spoken(letters(), "a"))[0].score}


@on_each_device
def test_nbest_where_many_broken_bytes_tie():
    tokens = Tokens(["<blk>", *(f"<0x{byte:02X}>" for byte in range(0x80, 0xC0))])
    scores = np.full((8, 65), -math.inf)
    scores[::2, 0], scores[1::2, 1:] = 0, -math.log(64)
    assert [each.text for each in Decoder(tokens).decode(scores, nbest=2, memory_limit=8e6)] == [
        "\ufffd" * 4
    ]


@on_each_device
def test_an_unknown_hotword_is_spared_its_price_once():
    decoder, scores = decoders()["spelled"].with_options(beam=25), spoken(letters(), "a tat", 40)
    plain = decoder.decode(scores)[0].score
    for hotwords, gain in [
        ({"tat": 1}, 9),
        ({"tat": 1, "a tat": 1}, 10),
        ({"tat": -3}, -3),
        (["tat a"], 0),
    ]:
        assert decoder.decode(scores, hotwords=hotwords)[0].score == pytest.approx(
            plain + gain, abs=1e-5
        )


def test_hotwords_in_tokens_with_no_breaks():
    tokens = Tokens(["<blk>", *"中国人"])
    assert Decoder(tokens).decode(spoken(tokens, "人中国人", 30), hotwords={"中国": 3})[
        0
    ].score == pytest.approx(3)


def test_silence_that_is_a_token_needs_no_memory():
    tokens, lm = letters(), NgramLm.estimate(["cat cat", "kat kat"], 3)
    stream = Decoder(lexicon=Lexicon({"cat": "c a t", "kat": "c a t"}, tokens), lm=lm).stream(
        memory_limit=1e6
    )
    stream.feed(favouring(tokens, "cat" + "|" * 100_000, 30))
    (best,) = stream.finish()
    assert (best.tokens[-1][1:3], best.beam_tightened) == ((3, 100_003), False)


@pytest.mark.parametrize("lm_unit", ["words", "tokens"])
def test_rescoring_with_the_same_model_changes_only_the_weight(lm_unit):
    tokens, lm = Tokens(["<blk>", "|", *"aAtT"]), NgramLm.estimate(["a A t", "T a"], 2)
    decoder = pickle.loads(pickle.dumps(Decoder(tokens, lm=lm, lm_unit=lm_unit, **WIDE)))
    scores = random_frames(0, 3, 6)
    truth = {h.text: h.score for h in decoder.with_options(lm_weight=2).decode(scores, nbest=999)}
    lattice = decoder.lattices(scores).rescore(lm, lm_weight=2)
    for found in (lattice.nbest(999), decoder.rescore(lattice.nbest(999), lm, lm_weight=2)):
        assert {h.text: h.score for h in found} == pytest.approx(truth, abs=1e-5)


def test_rescoring_that_leaves_no_path():
    decoder = decoders()["spelled"].with_options(unknown_score=-math.inf)
    with pytest.raises(ValueError, match="allows no path of the lattice"):
        decoder.lattices(spoken(letters(), "a cat a", 30)).rescore(
            NgramLm.estimate(["a", "the"], 1)
        )


def test_a_hotword_earns_its_boost_only_when_whole(decoder):
    scores = spoken(letters(), "the cat sat", margin=14)
    (plain,) = decoder.decode(scores)
    for hotwords, boost in [
        (["cats", "the cat ate", "the hat"], 0),
        (["CAT"], 6),
        ({"the cat": 2, "cat sat": 1}, 3),
    ]:
        (best,) = decoder.decode(scores, hotwords=hotwords)
        assert (best.text, best.acoustic_score, best.lm_score) == (
            plain.text,
            plain.acoustic_score,
            plain.lm_score,
        )
        assert best.score == pytest.approx(plain.score + boost, abs=1e-5)


@on_each_device
def test_a_hotword_that_the_model_lacks():
    scores = spoken(letters(), "the chat sat", margin=3)
    assert decoders()["spelled"].decode(scores)[0].text != "the chat sat"
    assert decoders()["spelled"].decode(scores, hotwords=["chat"])[0].text == "the chat sat"
    with pytest.warns(PathsumWarning, match="1 of the 2 hotwords .* cannot say.*chat"):
        decoders()["lexicon"].decode(scores, hotwords=["chat", "hat"])


def test_a_list_of_hotwords_that_changes_between_calls():
    decoder, scores, hotwords = Decoder(letters()), spoken(letters(), "a hat"), ["a"]
    before = decoder.decode(scores, hotwords=hotwords)[0].score
    hotwords.append("hat")
    assert decoder.decode(scores, hotwords=hotwords)[0].score == pytest.approx(before + 6)


@pytest.mark.parametrize("options", [{}, {"nbest": 5}, {"hotwords": ["hat"], "from_logits": True}])
def test_a_stream_gives_the_offline_result(decoder, options):
    scores = noisy(" ".join(TEXT * 25))
    stream = decoder.stream(**options)
    assert stream.partial().text == ""
    for chunk in np.split(scores, np.sort(np.random.default_rng(0).integers(len(scores), size=30))):
        stream.feed(chunk)
    assert stream.partial().text.startswith(decoder.decode(scores, **options)[0].text[:500])
    assert stream.finish() == decoder.decode(scores, **options)
    with pytest.raises(ValueError, match="has been finished"):
        stream.feed(scores)


def test_a_long_stream_needs_little_memory(decoder):
    """The limit would narrow the beams, or raise an error, if settled text or silence were kept."""
    speech, silence = noisy("the cat sat ", noise=0.3), favouring(letters(), [None] * 5000, 9)
    stream = decoder.with_options(max_active=50).stream(memory_limit=600_000)
    for _ in range(20):
        stream.feed(np.tile(speech, (200, 1)))
        stream.feed(silence)
    (best,) = stream.finish()
    assert (len(best.words), best.beam_tightened) == (12_000, False)
    assert best.words[-1].end == 20 * (200 * len(speech) + 5000) - 5000 - 3


@on_each_device
def test_a_chunk_that_is_refused_is_not_half_taken():
    decoder, scores = decoders()["spelled"], noisy("the cat sat")
    stream, spoilt = decoder.stream(), scores[10:].copy()
    stream.feed(scores[:10])
    spoilt[3, 2] = math.nan
    for chunk, text in [
        (spoilt, "frame 13, class 2 has the score nan"),
        (scores[:, :5], "5 classes"),
        (scores[0], "1 axes"),
    ]:
        with pytest.raises(ValueError, match=text):
            stream.feed(chunk)
    stream.feed(scores[10:])
    assert stream.finish() == decoder.decode(scores)


@pytest.mark.parametrize("kind", ["characters", "spelled", "HLG"])
def test_a_small_memory_limit_narrows_the_beams(kind):
    decoder, scores = decoders()[kind].with_options(**WIDE), random_frames(0, 300, 8, spread=1)
    wide = decoder.decode(scores, nbest=3)
    narrow = decoder.decode(scores, nbest=3, memory_limit=400_000)
    assert [each.beam_tightened for each in wide + narrow] == [False] * 3 + [True] * 3
    assert narrow[0].score == pytest.approx(wide[0].score, rel=0.01)
    # Whether it narrows depends on the utterance alone.
    assert decoder.decode([scores] * 6, nbest=3, memory_limit=400_000, threads=4) == [narrow] * 6
    with pytest.raises(pathsum.LimitError, match="memory_limit"):
        decoder.decode(scores, nbest=3, memory_limit=300)


@pytest.mark.parametrize("spread", [0, 0.1])
def test_5000_pieces_and_an_untrained_model(spread):
    tokens = Tokens(["<blk>", *(f"{'▁' * (at % 2)}p{at}" for at in range(4999))])
    scores = random_frames(0, 40, 5000, spread)
    found = Decoder(tokens).decode(scores, nbest=10, memory_limit=100e6)
    assert len({each.text for each in found}) == 10
    assert found[0].score == pytest.approx(scores.max(-1).sum(dtype=float))


def test_nbest_where_every_path_ties():
    found = Decoder(letters()).decode(np.full((200, 8), -math.log(8)), nbest=300, memory_limit=50e6)
    assert len({each.text for each in found}) == 300


def test_rescoring_with_a_function():
    decoder = decoders()["spelled"].with_options(lattice_beam=20)
    results, batches = decoder.decode([noisy("the cat"), noisy("the cat", 1)], nbest=10), []

    def by_length(texts):
        batches.append(texts)
        return torch.tensor([-3.0 * len(text) for text in texts])

    rescored = decoder.rescore(results, by_length, lm_weight=2, keep=0.25, batch_size=4)
    assert max(map(len, batches)) == 4
    assert sorted(sum(batches, [])) == sorted({h.text for each in results for h in each})  # noqa: RUF017
    for before, after in zip(results, rescored, strict=True):
        expected = [
            (h.score - h.lm_score / 2 + 2 * (h.lm_score / 4 - 2.25 * len(h.text)), h.text)
            for h in before
        ]
        assert [h.text for h in after] == [text for _, text in sorted(expected, reverse=True)]
        assert after[0].score == pytest.approx(max(expected)[0])
    for function, error, text in [
        (lambda texts: [0], ValueError, "1 scores for 10 texts"),
        (lambda texts: [math.nan] * 10, ValueError, "gave nan for"),
        (lambda texts: None, TypeError, "gave a NoneType"),
        (lambda texts: 1 / 0, ZeroDivisionError, "division"),
    ]:
        with pytest.raises(error, match=text):
            decoder.rescore(results[0], function)


def test_saving_loading_and_pickling(decoder, tmp_path):
    scores = noisy("the cat ate the hat")
    found = decoder.decode(scores, nbest=5)
    decoder.save(tmp_path / "saved")
    for other in (
        Decoder.load(tmp_path / "saved"),
        pickle.loads(pickle.dumps(decoder)),
        copy.deepcopy(decoder),
    ):
        assert other.decode(scores, nbest=5) == found
        assert (other.options, repr(other), other.tokens) == (
            decoder.options,
            repr(decoder),
            letters(),
        )
    assert Decoder.load(tmp_path / "saved", beam=3).options == {**decoder.options, "beam": 3}
    assert pickle.loads(pickle.dumps(found)) == found
    (tmp_path / "cut").write_bytes((tmp_path / "saved").read_bytes()[:-70])
    with pytest.raises(ValueError, match="cut short"):
        Decoder.load(tmp_path / "cut")


def test_a_spawned_worker_gives_the_same():
    decoder, scores = decoders()["lexicon"], noisy("the cat")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert pool.submit(decoder.decode, scores, nbest=3).result() == decoder.decode(
            scores, nbest=3
        )


def test_a_graphs_disambiguation_symbols_and_markers_are_silent():
    arcs = [(0, 1, 9, 3, 0), (1, 2, 2, 1, -1), (2, 3, EPSILON, 2, 0)]
    graph = Fsa(arcs, [3], input_symbols={"a": 2, "#0": 9})
    decoder = Decoder(
        letters(), graph=graph, words={"a": 1, "</s>": 2, "#0": 3}, topology="ctc", word_score=5
    )
    (best,) = decoder.decode(spoken(letters(), "a", 30))
    assert (best.text, best.score) == ("a", pytest.approx(4))


def test_errors_name_the_cause(tmp_path):
    tokens, lm = letters(), NgramLm.estimate(TEXT, 2)
    hlg, phones = pathsum.build_hlg(tokens, lm), Tokens(["<blk>", "K", "AE", "T"])
    for error, text, arguments in [
        (ValueError, "give tokens, or a graph", {}),
        (ValueError, "graph or a language model, not both", {"graph": hlg, "lm": lm}),
        (ValueError, "describe a graph", {"tokens": tokens, "topology": "ctc"}),
        (ValueError, "has a topology already", {"graph": hlg, "topology": "ctc"}),
        (ValueError, "reads label 7, but there are 4 tokens", {"tokens": phones, "graph": hlg}),
        (ValueError, "not among its words", {"graph": hlg, "words": {"one": 1}}),
        (ValueError, "graph is empty", {"graph": Fsa()}),
        (ValueError, "cannot be spelled .* give a lexicon", {"tokens": phones, "lm": lm}),
        (
            ValueError,
            "made with other tokens",
            {"tokens": tokens, "lexicon": Lexicon({"cat": "K AE T"}, phones)},
        ),
        (ValueError, "beam is -1", {"tokens": tokens, "beam": -1}),
        (ValueError, "lm_weight is nan", {"tokens": tokens, "lm_weight": math.nan}),
        (ValueError, "max_active is 0", {"tokens": tokens, "max_active": 0}),
        (TypeError, "use NgramLm.read", {"tokens": tokens, "lm": "lm.arpa"}),
        (TypeError, "beam is 'wide'", {"tokens": tokens, "beam": "wide"}),
    ]:
        with pytest.raises(error, match=text):
            Decoder(**arguments)
    with pytest.warns(PathsumWarning, match='give topology="ctc"'):
        Decoder(tokens, graph=pathsum.build_lg(tokens, lm))

    scores = np.stack([noisy("a hat")] * 2)
    scores[1, 4, 6] = math.inf
    for error, text, given, options in [
        (ValueError, "utterance 1, frame 4, class 6 has the score inf", scores, {}),
        (ValueError, "7 classes, but there are 8 tokens", scores[..., :7], {}),
        (ValueError, "utterance 0 has input length 11", scores, {"lengths": [11, 1]}),
        (ValueError, "nbest is 0", scores, {"nbest": 0}),
        (TypeError, "hotwords is a str", scores, {"hotwords": "cat"}),
        (ValueError, "boost nan", scores, {"hotwords": {"cat": math.nan}}),
        (TypeError, "int64, but must be float16", np.zeros((3, 8), int), {}),
    ]:
        with pytest.raises(error, match=text):
            Decoder(tokens).decode(given, **options)
    with pytest.raises(ValueError, match="cycle of epsilons whose score is positive"):
        Decoder(graph=Fsa([(0, 0, EPSILON, 1, -1), (0, 0, 0, 1, 0)], [0]), word_score=2).decode(
            scores[0]
        )
    with pytest.raises(TypeError, match="'bean' is not an option"):
        Decoder(tokens).with_options(bean=3)
    lm.write(tmp_path / "lm.arpa")
    with pytest.raises(ValueError, match="ARPA language model, not a saved decoder"):
        Decoder.load(tmp_path / "lm.arpa")


@on_each_device
def test_real_handwriting():
    """A smoke test only: the corpus holds the true words."""
    folder = shared_data("emissions/iam_line")
    tokens = Tokens.read(folder / "chars.txt", blank=-1)
    logits = np.genfromtxt(folder / "rnnOutput.csv", delimiter=";")[:, :80]
    lm = NgramLm.estimate([(folder / "corpus.txt").read_text().replace(",", "")], 1)
    assert "family" not in Decoder(tokens).decode(logits, from_logits=True)[0].text
    best = Decoder(tokens, lm=lm).decode(logits, from_logits=True)[0]
    assert best.text.startswith("the fake friend of the family")


@on_each_device
def test_real_speech_with_a_model_in_the_other_case():
    folder = shared_data("emissions/speech")
    tokens, lm = Tokens.read(folder / "labels.json"), NgramLm.read(shared_data("lm/books3.arpa.gz"))
    scores = np.array(json.loads((folder / "libri_logits.json").read_text()), np.float32)
    best = Decoder(tokens, lm=lm).decode(scores, nbest=2)[0]
    assert best.text == (folder / "text.txt").read_text().strip().lower()
    assert best.lm_score == pytest.approx(lm.score(best.text.upper()), abs=1e-4)
