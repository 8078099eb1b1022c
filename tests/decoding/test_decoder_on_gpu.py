"""The search on a GPU beside the CPU's: real beams, streams, tiny budgets and failures."""

import importlib
import itertools
import math
from pathlib import Path

import numpy as np
import pytest
from automata_truth import random_fsa, shared_data
from backends import BFLOAT16, Backend
from decoding_examples import KINDS, TEXT, decoders, letters, noisy
from decoding_truth import WIDE, random_frames, spoken

import pathsum
from pathsum import EPSILON, Decoder, Fsa, Lexicon, NgramLm, Tokens

EMULATED = Backend("emulated-cuda")


def work_of(emulator, call):
    """The result, and the launches, the waits and the bytes that it took."""
    emulator.take_activity()
    before = emulator.take_activity().peak_bytes
    result, activity = call(), emulator.take_activity()
    return result, len(activity.launches), activity.host_waits, activity.peak_bytes - before


@pytest.mark.parametrize("nbest", [1, 4])
@pytest.mark.parametrize("kind", KINDS)
def test_a_batch_gives_the_cpus_hypotheses(gpu_backend, kind, nbest):
    decoder = decoders()[kind].with_options(beam=30)
    each = [noisy(text, seed) for seed, text in enumerate(["", *TEXT, ""])]
    each[2][3] = -math.inf
    padded = np.full((len(each), max(map(len, each)), 8), math.nan, np.float32)
    for row, scores in zip(padded, each, strict=True):
        row[: len(scores)] = scores
    lengths = gpu_backend.put(list(map(len, each)))
    truth = decoder.decode(each, nbest=nbest)
    assert decoder.decode(gpu_backend.put(padded), lengths, nbest=nbest) == truth
    assert decoder.decode(gpu_backend.put(padded[:0])) == []
    assert decoder.decode(gpu_backend.put(each[0]), nbest=nbest) == truth[0]


def test_scores_of_any_type_layout_and_place(gpu_backend):
    decoder, scores = decoders()["spelled"], noisy("the cat sat")
    for given in scores.astype(float), scores.astype(np.float16), scores.astype(BFLOAT16):
        assert decoder.decode(gpu_backend.put(given)) == decoder.decode(given)
    (best,) = decoder.decode(scores)
    assert decoder.decode(gpu_backend.put(np.asfortranarray(scores))) == [best]
    assert decoder.decode([gpu_backend.put(scores), scores]) == [[best]] * 2
    (other,) = decoder.decode(gpu_backend.put(scores + 7), from_logits=True)
    assert (other.text, other.score) == (best.text, pytest.approx(best.score, abs=1e-4))
    wide = np.stack([scores] * 3).astype(float)
    wide[1, 12, 0], wide[1, 4, 6] = math.nan, 1e39
    with pytest.raises(ValueError, match=r"utterance 1, frame 4, class 6 has the score 1e\+39"):
        decoder.decode(gpu_backend.put(wide))


def test_each_gpu_gets_its_own_copy_of_the_decoder(emulator):
    decoder, scores = decoders()["lexicon"], noisy("the cat")
    for device in 1, 0:
        found = decoder.decode(EMULATED.put(scores, device), hotwords=["hat"])
        assert found == decoder.decode(scores, hotwords=["hat"])
        assert {launch.device for launch in emulator.take_activity().launches} == {device}


@pytest.mark.parametrize("options", [{}, {"nbest": 3, "hotwords": ["hat"], "from_logits": True}])
@pytest.mark.parametrize("kind", ["spelled", "LG"])
def test_many_streams_give_the_offline_results(gpu_backend, kind, options):
    decoder = decoders()[kind].with_options(beam=8, max_active=12)
    each = [noisy(" ".join(TEXT[at:]), at, noise=2) for at in (1, 2, 3)]
    streams, random = [decoder.stream(**options) for _ in each], np.random.default_rng(0)
    parts = [np.split(scores, np.sort(random.integers(len(scores), size=5))) for scores in each]
    for chunks in zip(*parts, strict=True):
        decoder.feed(streams, list(map(gpu_backend.put, chunks)))
    offline = decoder.decode(list(map(gpu_backend.put, each)), **options)
    assert [stream.finish() for stream in streams] == offline


def test_streams_fed_together_keep_their_own_options(gpu_backend):
    decoder, scores = decoders()["spelled"], spoken(letters(), "the chat", margin=3)
    options = [{}, {"hotwords": ["chat"]}, {"nbest": 2}]
    streams = [decoder.stream(**each) for each in options]
    decoder.feed(streams, gpu_backend.put(np.stack([scores[:5]] * 3)))
    decoder.feed(streams, np.stack([scores[5:9]] * 3), [4, 0, 2])
    decoder.feed(streams, [gpu_backend.put(scores[start:]) for start in (9, 5, 7)])
    assert [stream.finish() for stream in streams] == [
        decoder.decode(scores, **each) for each in options
    ]


@pytest.mark.usefixtures("searcher")
def test_streams_that_are_refused_stay_as_they_were():
    decoder, scores = decoders()["spelled"], noisy("the cat")
    first, second, finished = decoder.stream(), decoder.stream(), decoder.stream()
    finished.finish()
    spoilt = np.where(np.arange(len(scores))[:, None] == 5, math.inf, scores)
    for streams, chunks, error, text in [
        ([first, second], [scores, spoilt], ValueError, "utterance 1, frame 5, class 0"),
        ([first, second], [scores], ValueError, "2 streams, but 1 chunks"),
        ([first, first], [scores] * 2, ValueError, "stream 1 is given twice"),
        ([first, Decoder(letters()).stream()], [scores] * 2, ValueError, "1 was not started by"),
        ([first, finished], [scores] * 2, ValueError, "has been finished"),
        (first, scores, TypeError, "must be a list"),
    ]:
        with pytest.raises(error, match=text):
            decoder.feed(streams, chunks)
    decoder.feed([first, second], [scores] * 2)
    assert first.finish() == second.finish() == decoder.decode(scores)


def tied_frames(frames, classes):
    return np.full((frames, classes), -math.log(classes), np.float32)


@pytest.mark.parametrize("limit", [None, 100_000])
@pytest.mark.parametrize("kind", ["spelled", "HLG"])
def test_the_order_of_threads_changes_nothing(emulator, kind, limit):
    """Even where every path ties, and only some of them can be kept."""
    decoder = decoders()[kind].with_options(max_active=100 if limit else 9, lm_weight=0)
    scores = [EMULATED.put(tied_frames(8, 8)), EMULATED.put(random_frames(0, 8, 8, spread=1))]
    found = []
    for seed in range(3):
        emulator.set_seed(seed)
        lattices = decoder.lattices(scores, memory_limit=limit)
        found.append([lattice.to_fsa().to_text(labels="shifted") for lattice in lattices])
        found[-1].append(decoder.decode(scores, memory_limit=limit))
    assert found[0] == found[1] == found[2]


@pytest.mark.parametrize("nbest", [1, 2])
@pytest.mark.parametrize("kind", ["characters", "LG"])
def test_a_tiny_budget_narrows_the_beams_and_holds(emulator, kind, nbest):
    decoder, scores = decoders()[kind].with_options(**WIDE), random_frames(0, 20, 8, spread=1)
    given, limit = EMULATED.put(scores), 24_000
    (wide,) = decoder.decode(given)
    narrow, _, _, peak = work_of(
        emulator, lambda: decoder.decode(given, nbest=nbest, memory_limit=limit)
    )
    assert (wide.beam_tightened, narrow[0].beam_tightened) == (False, True)
    assert narrow[0].score == pytest.approx(wide.score, rel=0.1)
    assert limit / 2 < peak <= limit
    with pytest.raises(pathsum.LimitError, match=r"needs at least \d+ bytes .* raise memory_limit"):
        decoder.decode(given, memory_limit=5000)


def test_a_batch_that_does_not_fit_is_split(emulator):
    decoder = decoders()["lexicon"].with_options(max_active=20)
    each = [EMULATED.put(noisy(text, seed)) for seed, text in enumerate(TEXT * 2)]
    whole, launches, _, needed = work_of(emulator, lambda: decoder.decode(each, nbest=2))
    limit = needed // 3
    split, more, _, peak = work_of(
        emulator, lambda: decoder.decode(each, nbest=2, memory_limit=limit)
    )
    assert split == whole
    assert more >= launches + 2
    assert peak <= limit


def test_launches_and_waits_do_not_grow_with_the_frames_or_the_batch(emulator):
    """The emulator counts two waits for a copy that is then waited for."""
    decoder = decoders()["spelled"].with_options(beam=10)
    decoder.decode(EMULATED.put(noisy("a")))
    for batch, text in (1, "a"), (5, "the cat"), (1, " ".join(TEXT * 6)):
        scores = EMULATED.put(np.stack([noisy(text, noise=2)] * batch))
        assert work_of(emulator, lambda: decoder.decode(scores))[1:3] == (2, 2 * 8)  # noqa: B023
    streams = [decoder.stream() for _ in range(3)]
    chunks = EMULATED.put(np.stack([noisy("the ")] * 3))
    decoder.feed(streams, chunks)
    assert work_of(emulator, lambda: decoder.feed(streams, chunks))[1:3] == (2, 2 * 5)


def test_a_history_that_fills_is_pruned_on_the_gpu(emulator):
    """The paths at all the frames together would take more than the limit."""
    decoder, scores = decoders()["characters"], random_frames(0, 150, 8, spread=1)
    given, truth = EMULATED.put(scores), decoder.decode(scores)
    found, launches, _, _ = work_of(emulator, lambda: decoder.decode(given, memory_limit=300_000))
    assert (found, launches) == (truth, 2)


def test_a_lattice_that_outgrows_its_room_comes_back_in_parts(emulator):
    decoder = decoders()["characters"].with_options(beam=math.inf, lattice_beam=4)
    scores = random_frames(0, 60, 8, spread=1)
    given, truth = EMULATED.put(scores), decoder.with_options(max_active=100).lattices(scores)
    found, launches, _, _ = work_of(
        emulator, lambda: decoder.with_options(max_active=100).lattices(given)
    )
    assert launches > 2
    assert (found.num_arcs, found.nbest(20)) == (truth.num_arcs, truth.nbest(20))


@pytest.mark.parametrize("label", [1, EPSILON])
def test_a_state_with_tens_of_thousands_of_arcs(gpu_backend, label):
    count, random = 20_000, np.random.default_rng(0)
    states, weights = np.arange(2, count + 2), -4 * random.random((2, count))
    arcs = [(0, 1, 0, EPSILON, 0)]
    arcs += [(1, at, label, at, weight) for at, weight in zip(states, weights[0], strict=True)]
    arcs += [(at, 0, 2, EPSILON, weight) for at, weight in zip(states, weights[1], strict=True)]
    scores = random_frames(0, 2 if label == EPSILON else 3, 3)
    for max_active in 300, count:
        decoder = Decoder(graph=Fsa(arcs, [0]), max_active=max_active)
        assert decoder.decode(gpu_backend.put(scores)) == decoder.decode(scores)
    assert decoder.decode(scores)[0].text == str(2 + weights.sum(0).argmax())


def test_a_word_with_more_homophones_than_there_is_room_for(gpu_backend):
    tokens = letters()
    lexicon = Lexicon({f"w{at}": {"a": 0.5 + at / 4000} for at in range(2000)}, tokens)
    decoder = Decoder(lexicon=lexicon, max_active=10)
    scores = gpu_backend.put(spoken(tokens, "a a"))
    (best,), (narrow,) = decoder.decode(scores), decoder.decode(scores, memory_limit=100_000)
    assert (best.text, best.beam_tightened) == ("w1999 w1999", False)
    assert (len(narrow.words), narrow.beam_tightened) == (2, True)
    # There is room for every move only if no more than `max_active` are charged as paths.
    assert decoder.decode(scores, memory_limit=600_000) == [best]


@pytest.mark.parametrize("spread", [0, 0.1])
def test_5000_pieces_and_an_untrained_model_on_a_gpu(gpu_backend, spread):
    tokens = Tokens(["<blk>", *(f"{'▁' * (at % 2)}p{at}" for at in range(4999))])
    scores = random_frames(0, 4, 5000, spread)
    found = Decoder(tokens, max_active=50).decode(gpu_backend.put(scores), nbest=10)
    assert len({each.text for each in found}) == 10
    assert found[0].score == pytest.approx(scores.max(-1).sum(dtype=float))


@pytest.mark.parametrize("seed", range(8))
def test_lattices_of_graphs_with_epsilon_cycles_are_the_cpus(gpu_backend, seed):
    graph = random_fsa(
        seed, states=12, arcs=60, labels=3, transducer=True, cyclic=True, epsilons=0.4
    )
    decoder = Decoder(graph=graph, beam=math.inf, lattice_beam=1 + seed)
    scores = random_frames(seed, 10, 4)
    ours, truth = decoder.lattices(gpu_backend.put(scores)), decoder.lattices(scores)
    assert ours.num_arcs == truth.num_arcs
    assert [each.score for each in ours.nbest(20)] == pytest.approx(
        [each.score for each in truth.nbest(20)]
    )


@pytest.mark.parametrize("limit", [None, 20_000])
def test_a_positive_cycle_of_epsilons_is_an_error(gpu_backend, limit):
    arcs = [(0, 1, 0, 1, 0), (1, 2, EPSILON, 1, -1), (2, 1, EPSILON, 1, -1)]
    decoder, scores = Decoder(graph=Fsa(arcs, [1]), word_score=2), tied_frames(1, 2)
    with pytest.raises(ValueError, match="cycle of epsilons whose score is positive"):
        decoder.decode(gpu_backend.put(scores), memory_limit=limit)


def test_a_graph_that_has_no_path(gpu_backend):
    decoder = Decoder(graph=Fsa([(0, 1, 1, 1, 0), (2, 2, 0, 1, 0)], [2]))
    for nbest in 1, 2:
        found = decoder.decode(gpu_backend.put(tied_frames(3, 2)), nbest=nbest)
        assert found == decoder.decode(tied_frames(3, 2), nbest=nbest)
        assert not found[0].complete


@pytest.mark.parametrize("is_stream", [False, True])
def test_each_allocation_may_fail(emulator, is_stream):
    scores = EMULATED.put(noisy("the cat"))
    truth = decoders()["spelled"].decode(scores, nbest=2, hotwords=["hat"])
    for successes in itertools.count():
        decoder = decoders()["spelled"]
        stream = decoder.stream(["hat"], nbest=2)

        def run(decoder=decoder, stream=stream):
            if not is_stream:
                return decoder.decode(scores, nbest=2, hotwords=["hat"])
            stream.feed(scores)
            return stream.finish()

        emulator.fail_allocation(successes)
        try:
            assert run() == truth
            break
        except pathsum.LimitError as error:
            assert "could not allocate" in str(error)  # noqa: PT017
        finally:
            emulator.fail_allocation(-1)
        assert run() == truth
    assert successes == 4  # the check, the decoder, the search and the hotwords


@pytest.mark.slow
@pytest.mark.parametrize("form", ["on the fly", "HLG"])
@pytest.mark.parametrize("condition", ["clean", "noisy"])
def test_the_cpus_word_error_rate_on_real_speech(gpu_backend, monkeypatch, condition, form):
    """The acoustic model is downloaded, and run once. The emulator then takes minutes."""
    for module in "jiwer", "soundfile", "transformers":
        pytest.importorskip(module)
    lm = NgramLm.read(shared_data("lm/books3.arpa.gz"))
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    workloads = importlib.import_module("decoding_workloads")
    speech, tokens = workloads.speech(condition, "report"), Tokens(list(workloads.TOKENS))
    parts = {"lm": lm} if form == "on the fly" else {"graph": pathsum.build_hlg(tokens, lm)}
    decoder = Decoder(tokens, **parts, lm_weight=0.5)
    ours, truth = (
        speech.word_errors([best.text for (best,) in decoder.decode(scores)])
        for scores in (list(map(gpu_backend.put, speech.scores)), speech.scores)
    )
    print(f"{ours} errors in {speech.words} words, and {truth} on the CPU")
    assert ours == pytest.approx(truth, abs=1)
