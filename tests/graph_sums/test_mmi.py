"""`MMILoss` against brute force, finite differences and sums over its graphs, on every back end."""

import copy
import itertools
import math
import pickle
import re
import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
from automata_truth import combined, random_fsa, score_of, shared_data
from graph_truth import KINDS, frame_scores
from ngram_truth import arpa_text, random_ngrams
from torch.testing import assert_close

import pathsum
from pathsum import EPSILON, Fsa, Lexicon, NgramLm, Tokens
from pathsum.torch import MMILoss, ctc_loss, graph_score

ROOT = Path(__file__).parents[2]
TEXT = ["a b c", "a a b", "c", "b c a c", "b b"]


def letters():
    return Tokens(["<blk>", "a", "b", "c"])


def small_loss(order=2, **options):
    return MMILoss(letters(), NgramLm.estimate(TEXT, order), **options)


def tensor(kind, shape, device, dtype=torch.float64):
    return torch.from_numpy(frame_scores(kind, shape)).to(device, dtype).requires_grad_()


def with_gradient(loss, scores, *arguments):
    values = loss(scores, *arguments)
    return values, *torch.autograd.grad(values.sum(), [scores, *loss.parameters()])


def by_brute_force(scores, lm_score, spellings, blank=0, den_scale=1):
    """Over every alignment of one utterance."""
    scores = scores.detach().cpu().numpy()
    sums = {}
    for path in itertools.product(range(scores.shape[1]), repeat=len(scores)):
        said = tuple(token for token, _ in itertools.groupby(path) if token != blank)
        sums.setdefault(said, []).append(scores[range(len(path)), list(path)].sum())
    totals = {said: lm_score(said) + combined(each, "log") for said, each in sums.items()}
    numerator = combined([totals.get(said, -math.inf) for said in set(spellings)], "log")
    return den_scale * combined(totals.values(), "log") - numerator


def scorer(lm, tokens):
    def score(said):
        words = [tokens[token] for token in said]
        return lm.score(words) if all(word in lm.words for word in words) else -math.inf

    return score


def by_graphs(scores, tokens, lm, targets, lengths):
    """Each loss, from the model's expanded graph."""
    grammar = lm.to_fsa(tokens, backoff="exact")
    graph = pathsum.compose(pathsum.ctc_topology(len(tokens), blank=tokens.blank), grammar)
    said = scores.new_tensor([scorer(lm, tokens)(target) for target in targets])
    counts = [len(target) for target in targets]
    options = {"blank": tokens.blank, "reduction": "none", "batch_first": True}
    return (
        graph_score(scores, graph, lengths)
        - said
        + ctc_loss(scores, targets, lengths, counts, **options)
    )


@pytest.mark.parametrize("order", [1, 2, 3, 4])
def test_an_ngram_matches_brute_force(device, order, tmp_path):
    """The model is not normalised, and many of its n-grams lack their context or their suffix."""
    (tmp_path / "lm.arpa").write_text(arpa_text(random_ngrams(2 * order, order, words=3), order))
    lm, tokens = (
        NgramLm.read(tmp_path / "lm.arpa"),
        Tokens(["w0", "w1", "w2", "<blk>", "<sos/eos>"], blank=3),
    )
    scores, targets, lengths = (
        tensor("flat", (4, 5, 5), device),
        [[0, 0, 2], [], [1], [2, 1]],
        [5, 2, 1, 4],
    )
    den_scale = [1, 0.5][order % 2]
    loss = MMILoss(tokens, lm, reduction="none", den_scale=den_scale)
    losses, gradient = with_gradient(loss, scores, targets, lengths)
    truth = [
        by_brute_force(each[:n], scorer(lm, tokens), [tuple(target)], 3, den_scale)
        for each, target, n in zip(scores, targets, lengths, strict=True)
    ]
    assert losses.tolist() == pytest.approx(truth, abs=1e-6)
    assert not gradient[..., 4].any()
    assert_close(gradient[0].sum(-1), torch.full_like(gradient[0, :, 0], den_scale - 1))


@pytest.mark.parametrize("seed", [0, 3, 5])
def test_any_automaton_matches_brute_force(device, seed):
    lm = random_fsa(seed, states=4, arcs=16, labels=2, cyclic=True, epsilons=0.3)
    scores, targets = tensor("flat", (2, 4, 3), device), [[1, 1], [2]]
    losses = MMILoss(Tokens(["<blk>", "a", "b"]), lm, reduction="none")(scores, targets)
    truth = [
        by_brute_force(each, lambda said: score_of(lm, said), [tuple(target)])
        for each, target in zip(scores, targets, strict=True)
    ]
    assert losses.tolist() == pytest.approx(truth, abs=1e-8)


def test_an_automaton_names_its_tokens_by_its_symbols(device):
    lm, scores = NgramLm.estimate(TEXT[::-1], 2), tensor("flat", (1, 5, 4), device)
    by_name = MMILoss(letters(), lm.to_fsa(backoff="exact"))
    assert_close(
        by_name(scores, [[1, 3]]), MMILoss(letters(), lm)(scores, [[1, 3]]), atol=1e-6, rtol=0
    )


@pytest.mark.parametrize("separator", [None, "c"])
@pytest.mark.parametrize("as_fsa", [False, True])
def test_each_distinct_pronunciation_counts_once(device, separator, as_fsa):
    tokens, ngrams = (
        Tokens(["<blk>", "a", "b", "c"], separator=separator),
        NgramLm.estimate(TEXT, 2),
    )
    said = {"x": {"a": 0.9, "a b": 0.1}, "y": {"b a": 1, "a": 1}}
    lm = ngrams.to_fsa(tokens) if as_fsa else ngrams
    score = (lambda each: score_of(lm, each)) if as_fsa else scorer(lm, tokens)
    loss = MMILoss(tokens, lm, lexicon=Lexicon(said, tokens), reduction="none")
    scores, sentences = tensor("flat", (3, 5, 4), device), [["x", "y"], [], ["y"]]
    truth = []
    for each, words in zip(scores, sentences, strict=True):
        texts = [f" {separator or ''} ".join(c) for c in itertools.product(*map(said.get, words))]
        truth.append(
            by_brute_force(each[:4], score, [tuple(map(tokens.index, t.split())) for t in texts])
        )
    for targets in (sentences, ["x \ty\n", "", "y"], torch.tensor([[1, 2], [-1, -1], [2, -1]])):
        assert loss(scores, targets, [4] * 3).tolist() == pytest.approx(truth, abs=1e-6)
    for target in ("x y", ["x", "y"], [1, 2]):
        assert loss(scores[0, :4], target).item() == pytest.approx(truth[0], abs=1e-6)


@pytest.mark.parametrize("form", ["ngram", "automaton", "lexicon"])
def test_both_gradients_match_finite_differences(device, form):
    lm = NgramLm.estimate(TEXT, 3)
    lexicon = (
        Lexicon({"x": [["a"], ["b", "c"]], "y": "c"}, letters()) if form == "lexicon" else None
    )
    lm = lm.to_fsa(letters()) if form == "automaton" else lm
    options = {"lexicon": lexicon, "den_scale": 0.8, "reduction": "none", "trainable": True}
    loss = MMILoss(letters(), lm, **options).to(device, torch.float64)

    def losses(scores, lm_scores):
        return torch.func.functional_call(
            loss, {"lm_scores": lm_scores}, (scores, [[1, 2], [2]], [4, 3])
        )

    scores = tensor("flat", (2, 4, 4), device)
    assert torch.autograd.gradcheck(
        losses, (scores, loss.lm_scores), fast_mode=True, atol=1e-7, rtol=1e-6
    )
    assert torch.autograd.gradcheck(
        lambda s: losses(s, loss.lm_scores.detach()), scores, fast_mode=True
    )


def sparse_model(words, order, sentences):
    random = np.random.default_rng(0)
    names = [f"t{at}" for at in range(words)]
    text = [names] + [
        [names[at] for at in (random.zipf(1.3, 9) - 1) % words] for _ in range(sentences)
    ]
    return Tokens(["<blk>", *names]), NgramLm.estimate(text, order)


@pytest.mark.parametrize("kind", KINDS)
def test_factored_back_off_is_exact_on_hard_scores(device, kind):
    tokens, lm = sparse_model(130, 3, 12)
    loss = MMILoss(tokens, lm, reduction="none")
    assert loss._model.core.denominator_slots < lm.to_fsa(backoff="exact").num_arcs / 3
    scores = tensor(kind, (3, 7, 131), device, torch.float32)
    targets, lengths = [[1, 1, 2], [130], [7, 3]], [7, 3, 6]
    with torch.no_grad():
        for utterance, target in enumerate(targets):
            scores[utterance, :, target] = scores[utterance, :, target].clamp(min=-2e4)
    losses, gradient = with_gradient(loss, scores, targets, lengths)
    exact = scores.detach().cpu().double().requires_grad_()
    truth = by_graphs(exact, tokens, lm, targets, lengths)
    assert_close(losses.cpu().double(), truth, rtol=1e-6, atol=1e-5)
    assert_close(
        gradient.cpu().double(), torch.autograd.grad(truth.sum(), exact)[0], rtol=0, atol=1e-5
    )


def test_factored_back_off_can_be_trained(device):
    tokens, lm = sparse_model(130, 3, 12)
    loss = MMILoss(tokens, lm, trainable=True).to(device, torch.float64)
    scores = tensor("flat", (1, 4, 131), device)
    assert torch.autograd.gradcheck(
        lambda values: torch.func.functional_call(loss, {"lm_scores": values}, (scores, [[2, 9]])),
        loss.lm_scores,
        fast_mode=True,
        atol=1e-7,
        rtol=1e-6,
    )


@pytest.mark.parametrize("kind", ["flat", "confident", "blank-heavy"])
@pytest.mark.parametrize("name", ["phone3", "bpe2"])
def test_real_models_in_float32(name, kind):
    lm = NgramLm.read(shared_data(f"lm/{name}.arpa.gz"))
    tokens = Tokens(["<blk>", *(word for word in lm.words if word not in ("<s>", "</s>", "<unk>"))])
    targets = np.random.default_rng(0).integers(1, len(tokens), (4, 20)).tolist()
    scores, lengths = tensor(kind, (4, 80, len(tokens)), "cpu", torch.float32), [80, 45, 77, 60]
    losses, gradient = with_gradient(
        MMILoss(tokens, lm, reduction="none"), scores, targets, lengths
    )
    exact = scores.detach().double().requires_grad_()
    truth = by_graphs(exact, tokens, lm, targets, lengths)
    assert_close(losses.double(), truth, rtol=1e-6, atol=0)
    assert_close(gradient.double(), torch.autograd.grad(truth.sum(), exact)[0], rtol=0, atol=1e-5)


def test_1250_phones_fit_the_memory_limit():
    tokens, lm = sparse_model(1250, 3, 2000)
    limit = 100e6
    assert 16 * 1250 * lm.counts[1] > limit  # the expanded graph's arcs alone
    scores = tensor("flat", (8, 60, 1251), "cpu", torch.float32)
    loss, gradient = with_gradient(
        MMILoss(tokens, lm, memory_limit=limit), scores, [[5, 1250, 5]] * 8
    )
    assert 0 < loss < math.inf
    assert gradient.sum(-1).abs().max() < 1e-5


@pytest.mark.parametrize("words", [False, True])
def test_the_manuals_simple_version_agrees(device, words):
    source = (ROOT / "examples/simple_mmi.py").read_text()
    assert source.split("\n", 2)[2] in (ROOT / "docs/lf-mmi.md").read_text()
    tokens, lm = Tokens(["a", "b", "c", "<blk>"], blank=3), NgramLm.estimate(TEXT, 3)
    said = {"x": [["a"], ["a", "b"]], "y": [["b", "a"], ["a"], ["c"]]}
    options = {"lexicon": Lexicon(said, tokens) if words else None, "den_scale": 0.7}
    targets = [list("xyxxy"), [], list("yy")] if words else [[0, 0, 1, 2, 2], [], [1, 0]]
    scores, lengths = tensor("confident", (3, 25, 4), device), [25, 4, 18]
    simple = runpy.run_path(ROOT / "examples/simple_mmi.py")["SimpleMMI"](tokens, lm, **options)
    truth = simple(scores, targets, lengths)
    results = with_gradient(
        MMILoss(tokens, lm, reduction="none", **options), scores, targets, lengths
    )
    assert_close(results, (truth, *torch.autograd.grad(truth.sum(), scores)), rtol=1e-6, atol=1e-6)


def test_the_loss_is_never_negative(device):
    only_sentence = Fsa([(0, 1, 1, -0.3), (1, 2, 2, -0.7)], {2: -0.1})
    scores = tensor("flat", (12, 9, 4), device, torch.float32)
    losses = MMILoss(letters(), only_sentence, reduction="none")(scores, [[1, 2]] * 12)
    assert losses.min() >= 0
    assert losses.max() < 1e-5


def test_logits_do_as_well_as_log_probabilities(device):
    scores = tensor("flat", (2, 30, 4), device, torch.float32)
    shifts = 8 * torch.arange(30, device=device)[:, None]
    assert_close(
        small_loss()(scores + shifts, [[1], [2, 3]]),
        small_loss()(scores, [[1], [2, 3]]),
        atol=2e-4,
        rtol=0,
    )


@pytest.mark.parametrize("trainable", [False, True])
@pytest.mark.parametrize("words", [False, True])
def test_an_impossible_utterance_behaves_as_in_ctc(device, words, trainable):
    lexicon = Lexicon({"a": [["a"], ["a", "b", "c"]], "b": "b"}, letters()) if words else None
    options = {"lexicon": lexicon, "trainable": trainable}
    scores, targets = tensor("flat", (2, 4, 4), device), [[1, 1, 1], [2]]
    alone = with_gradient(small_loss(**options).to(device), scores[1:], targets[1:])
    for zero_infinity, first in [(False, math.inf), (True, 0)]:
        loss = small_loss(reduction="none", zero_infinity=zero_infinity, **options).to(device)
        with pytest.warns(
            pathsum.PathsumWarning, match="0 needs at least 5 frames and has 4"
        ) as caught:
            losses, gradient, *of_lm = with_gradient(loss, scores, targets)
        assert len(caught) == 1
        assert losses.tolist() == [first, pytest.approx(alone[0].item())]
        assert not gradient[0].any()
        assert_close([gradient[1:], *of_lm], list(alone[1:]))


def test_a_target_that_the_model_rules_out(device):
    loss = MMILoss(letters(), Fsa([(0, 1, 1, 0), (1, 2, 2, 0)], [2]), trainable=True).to(device)
    with pytest.warns(pathsum.PathsumWarning, match="no probability to the target of utterance 0"):
        value, *gradients = with_gradient(loss, tensor("flat", (1, 4, 4), device), [[2, 1]])
    assert value == math.inf
    assert not any(each.any() for each in gradients)


@pytest.mark.parametrize("trainable", [False, True])
def test_nan_that_is_masked_out_does_no_harm(device, trainable):
    loss = small_loss(reduction="none", trainable=trainable).to(device)
    scores, targets = tensor("flat", (4, 5, 4), device, torch.float32), [[1], [2], [3], [1, 2]]
    clean = torch.autograd.grad(loss(scores, targets)[1:].sum(), [scores, *loss.parameters()])
    with torch.no_grad():
        scores[0, 2, 3] = math.nan  # which only the denominator reads
    losses = loss(scores, targets)
    assert losses.isnan().tolist() == [True, False, False, False]
    inputs = [scores, *loss.parameters()]
    assert_close(torch.autograd.grad(losses[1:].sum(), inputs, retain_graph=True), clean)
    assert all(each.isnan().any() for each in torch.autograd.grad(losses.sum(), inputs))


def test_reductions_and_forms_of_target(device):
    scores, lists = tensor("flat", (3, 6, 4), device), [[1, 2, 3], [], [2, 2]]
    each = small_loss(reduction="none")(scores, lists)
    padded = torch.tensor([[1, 2, 3], [9, 9, 9], [2, 2, 0]], dtype=torch.uint8, device=device)
    for given in [(lists,), (padded, None, [3, 0, 2]), ([1, 2, 3, 2, 2], [6] * 3, [3, 0, 2])]:
        assert_close(small_loss()(scores, *given), each.sum())
        assert_close(
            small_loss(reduction="mean")(scores, *given), (each / each.new_tensor([3, 1, 2])).mean()
        )
    for reduction, shape in [("none", (0,)), ("sum", ()), ("mean", ())]:
        loss = small_loss(reduction=reduction, trainable=True).to(device)
        value, _, of_lm = with_gradient(loss, scores[:0], [])
        assert value.shape == shape
        assert not value.any()
        assert not of_lm.any()
        assert small_loss(reduction=reduction)(scores[0], lists[0]).shape == ()


@pytest.mark.parametrize("trainable", [False, True])
def test_bfloat16_rounds_the_gradient_once(device, trainable):
    """Near the optimum it is a small difference of two occupancies near 1."""
    scores = torch.full((1, 3, 4), -7.0, device=device, dtype=torch.bfloat16)
    scores[0, [0, 1, 2], [1, 0, 2]] = 0
    loss = small_loss(trainable=trainable).to(device)
    value, gradient, *_ = with_gradient(loss, scores.requires_grad_(), [[1, 2]])
    truth = with_gradient(loss, scores.detach().double().requires_grad_(), [[1, 2]])[1]
    assert (value.dtype, gradient.dtype) == (torch.float32, torch.bfloat16)
    assert_close(gradient.double(), truth, rtol=1e-2, atol=1e-6)


@pytest.mark.parametrize("words", [False, True])
def test_a_batch_is_split_to_fit_the_memory_limit(device, words):
    lexicon = Lexicon({"a": "a", "b": "b c"}, letters()) if words else None
    loss = small_loss(reduction="none", lexicon=lexicon, trainable=True).to(device)
    scores = tensor("flat", (7, 100, 4), device)
    arguments = [[1, 2], [2], [], [1], [2, 2], [1], [2]], [100, 3, 9, 8, 20, 7, 11]
    whole = with_gradient(loss, scores, *arguments)
    loss.memory_limit = 80_000
    assert_close(with_gradient(loss, scores, *arguments), whole)
    loss.memory_limit = 3000
    with pytest.raises(pathsum.LimitError, match="memory_limit"):
        loss(scores, *arguments)


def raise_limit_until_it_fits(loss, *arguments):
    """Takes each error's advice. Gives the results, and the errors."""
    messages, loss.memory_limit = [], 8000
    while True:
        try:
            return with_gradient(loss, *arguments), messages
        except pathsum.LimitError as error:
            messages.append(str(error))
        assert re.search(rf"memory_limit(, which)? is {loss.memory_limit}\b", messages[-1])
        needed = re.search(r"at least (\d+)", messages[-1])
        loss.memory_limit = int(needed[1]) if needed else loss.memory_limit + 1000


def test_limit_errors_speak_of_the_whole_call(device):
    loss = small_loss(reduction="none", trainable=True).to(device)
    scores = tensor("flat", (4, 40, 4), device, torch.float32)
    arguments = scores, [[1], [2], [3], [1, 2] * 8], [2, 2, 2, 40]
    whole = with_gradient(loss, *arguments)
    lean, messages = raise_limit_until_it_fits(loss, *arguments)
    assert_close(lean, whole)
    assert re.search("(utterance 3, with|an utterance of up to) 40 frames", " ".join(messages))


def test_a_batch_needs_little_more_than_one_utterance(device):
    """The denominator takes most of the limit, and leaves room for one utterance's gradient."""
    words = [f"w{at}" for at in range(60)]
    lm = NgramLm.estimate([" ".join(words)], 2).to_fsa(backoff="exact")
    loss = MMILoss(Tokens(["<blk>", *words]), lm, reduction="none")
    scores, targets = tensor("flat", (2, 20, 61), device), [[1, 2], [3]]
    whole = with_gradient(loss, scores, targets, [2, 1])
    raise_limit_until_it_fits(loss, scores[:1], targets[:1], [2])
    loss.memory_limit += scores[0].nbytes // 2
    assert_close(with_gradient(loss, scores, targets, [2, 1]), whole)


def test_bytes_are_not_taken_for_word_ids():
    loss = small_loss(lexicon=Lexicon({f"w{at}": "a" for at in range(200)}, letters()))
    with pytest.raises(TypeError, match="a target is bytes"):
        loss(torch.zeros(1, 9, 4), [b"w1"])


def test_errors_name_the_cause():
    tokens = Tokens(["<blk>", "a", "b", "c", "<sos/eos>", "|"])
    lm, scores = NgramLm.estimate(TEXT, 2), torch.zeros(2, 9, 6)
    by_ids = MMILoss(tokens, lm)
    by_words = MMILoss(tokens, lm, lexicon=Lexicon({"X": "a", "odd": "a <sos/eos>"}, tokens))
    for error, text, loss, targets in [
        (
            ValueError,
            "utterance 1 holds .<sos/eos>. .id 4. at position 1, which the language",
            by_ids,
            [[1], [1, 4]],
        ),
        (ValueError, "utterance 0 holds 6 at position 0, but ids must be", by_ids, [[6], []]),
        (ValueError, "holds 0 at position 0, which is the blank", by_ids, [[0], []]),
        (ValueError, "1 targets, but the scores hold 2", by_ids, [[1]]),
        (TypeError, "text, but there is no lexicon", by_ids, ["a", "b"]),
        (
            ValueError,
            "utterance 1 holds 'zebra' at position 1, which is not in the lexicon",
            by_words,
            ["X", "X zebra"],
        ),
        (ValueError, "'x' .* it has 'X'", by_words, ["x", ""]),
        (ValueError, "holds 3 at position 0, which is not the id of a word", by_words, [[3], []]),
        (
            ValueError,
            "odd.* whose token .<sos/eos>. .id 4. the language model lacks",
            by_words,
            ["odd", ""],
        ),
        (ValueError, r"position 1, after the separator .\|.", by_words, ["X X", ""]),
        (TypeError, "one str, but a batch", by_words, "X X"),
    ]:
        with pytest.raises(error, match=text):
            loss(scores, targets)
    with pytest.raises(ValueError, match="5 classes, but there are 6 tokens"):
        by_ids(scores[..., :5], [[1], [1]])
    for error, text, given, options in [
        (ValueError, "den_scale is nan", lm, {"den_scale": math.nan}),
        (ValueError, "reduction is 'max'", lm, {"reduction": "max"}),
        (ValueError, "made with other tokens", lm, {"lexicon": Lexicon({"X": "a"}, letters())}),
        (TypeError, "lm is a str", "lm.arpa", {}),
        (ValueError, "label 0, which is the blank", Fsa([(0, 0, 0, 0)], [0]), {}),
        (ValueError, "label 9, but there are 6 tokens", Fsa([(0, 0, 9, 0)], [0]), {}),
        (ValueError, "no path", Fsa(), {}),
        (ValueError, "not in the tokens", NgramLm.estimate(["some other words"], 1), {}),
        (
            ValueError,
            "require grad",
            pathsum.linear_fsa([]).with_scores(torch.zeros(1).requires_grad_()),
            {},
        ),
    ]:
        with pytest.raises(error, match=text):
            MMILoss(tokens, given, **options)
    diverging = Fsa([(0, 2, 1, 0), (1, 2, 2, 0), (2, 2, EPSILON, 0)], [2])
    with pytest.raises(ValueError, match="epsilon cycles through state 2"):
        MMILoss(tokens, diverging)(scores, [[1], [1]])


@pytest.mark.parametrize("as_fsa", [False, True])
def test_training_the_model_and_taking_it_out(as_fsa, tmp_path):
    lm = NgramLm.estimate(TEXT, 2)
    loss = MMILoss(letters(), lm.to_fsa(letters()) if as_fsa else lm, trainable=True)
    scores, targets = tensor("flat", (2, 6, 4), "cpu").detach(), [[3, 3], [3, 2]]
    before = loss(scores, targets)
    optimiser = torch.optim.Adam(loss.parameters(), 0.2)
    for _ in range(20):
        optimiser.zero_grad()
        loss(scores, targets).backward()
        optimiser.step()
    trained = loss.lm
    if not as_fsa:
        trained.write(tmp_path / "lm.arpa")
        with pytest.warns(pathsum.PathsumWarning, match="probability above 1"):
            trained = NgramLm.read(tmp_path / "lm.arpa")
    assert 0 <= loss(scores, targets) < before / 2
    assert_close(
        MMILoss(letters(), trained)(scores, targets), loss(scores, targets), atol=1e-4, rtol=0
    )


def stored_loss():
    lexicon = Lexicon({"x": [["a"], ["b", "c"]], "y": "c"}, letters())
    loss = small_loss(lexicon=lexicon, den_scale=0.9, reduction="mean", trainable=True)
    with torch.no_grad():
        loss.lm_scores += torch.arange(len(loss.lm_scores)).sin()
    return loss


def test_copies_and_stored_state_give_the_same_loss():
    loss, scores = stored_loss(), tensor("flat", (1, 6, 4), "cpu")
    restored = stored_loss()
    torch.nn.init.zeros_(restored.lm_scores)
    restored.load_state_dict(loss.state_dict())
    for other in (restored, copy.deepcopy(loss), pickle.loads(pickle.dumps(loss))):
        assert_close(other(scores, ["x y"]), loss(scores, ["x y"]), rtol=1e-6, atol=0)
    with pytest.raises(RuntimeError, match="upgrade pathsum"):
        restored.load_state_dict({**loss.state_dict(), "_format_version": torch.tensor(2)})
    assert not small_loss().state_dict()
