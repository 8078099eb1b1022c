import itertools
import math
import multiprocessing
import random
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
from automata_truth import (
    combined,
    language,
    random_fsa,
    score_of,
    shared_data,
    to_openfst,
)

import pathsum
from pathsum import (
    EPSILON,
    Fsa,
    Lexicon,
    LimitError,
    NgramLm,
    PathsumWarning,
    Tokens,
    build_hlg,
    build_l,
    build_lg,
)

pywrapfst = pytest.importorskip("pywrapfst")


def random_lexicon(seed):
    """So few tokens that homophones, prefixes and repeats are the rule."""
    choose = random.Random(seed)
    symbols = choose.sample(["<blk>", "a", "b", *"|"[: seed % 2]], 3 + seed % 2)
    words = {
        word: {
            tuple(choose.choices("ab", k=choose.randint(1, 3))): choose.uniform(0.1, 1)
            for _ in range(choose.randint(1, 2))
        }
        for word in ["one", "two", "three"]
    }
    return Lexicon(words, Tokens(symbols, blank=None))


def readings(lexicon, symbols):
    """Each way to read the symbols as words, with its pronunciations' score."""
    if lexicon.tokens.separator:
        runs = [tuple(run) for run in "".join(symbols).split("|") if run]
        splits = [runs]
    else:
        splits = [
            [symbols[a:b] for a, b in itertools.pairwise([0, *cuts, len(symbols)]) if a < b]
            for count in range(max(len(symbols), 1))
            for cuts in itertools.combinations(range(1, len(symbols)), count)
        ]
    for runs in splits:
        choices = [[word for word in lexicon if run in lexicon[word]] for run in runs]
        for words in itertools.product(*choices):
            score = sum(math.log(lexicon[w][run]) for w, run in zip(words, runs, strict=True))
            yield tuple(lexicon.words[word] for word in words), score


def collapsed(tokens, frames):
    return tuple(tokens[id] for id, _ in itertools.groupby(frames) if id != tokens.blank)


def outputs_for(graph, labels, semiring):
    """{words: score}, by following every path. The graph has no cycle of epsilons."""
    columns = graph.sources, graph.destinations, graph.labels, graph.outputs, graph.scores
    arcs = list(zip(*(column.tolist() for column in columns), strict=True))
    found, pending = {}, [(0, (*labels, pathsum.FINAL), (), 0.0)]
    while pending:
        state, rest, words, total = pending.pop()
        if not rest:
            found.setdefault(words, []).append(total)
            continue
        pending += [
            (to, rest[label != EPSILON :], (*words, word) if word > 0 else words, total + score)
            for source, to, label, word, score in arcs
            if source == state and label in (EPSILON, rest[0])
        ]
    return {words: combined(scores, semiring) for words, scores in found.items()}


def expected_outputs(lexicon, symbols, score_of_words, semiring):
    found = {}
    for words, score in readings(lexicon, symbols):
        if (total := score + score_of_words(words)) > -math.inf:
            found.setdefault(words, []).append(total)
    return {words: combined(scores, semiring) for words, scores in found.items()}


def sequences(ids, longest):
    return (each for n in range(longest + 1) for each in itertools.product(ids, repeat=n))


@pytest.mark.parametrize("seed", range(24))
def test_every_path_counts_once_for_any_grammar(seed):
    lexicon, grammar = random_lexicon(seed), random_fsa(seed)
    tokens, sentences = lexicon.tokens, language(grammar)
    loop, lg, hlg = build_l(lexicon), build_lg(lexicon, grammar), build_hlg(lexicon, grammar)

    def in_grammar(words):
        return sentences.get((words, words), -math.inf)

    for frames in sequences(range(len(tokens)), 4):
        expected = expected_outputs(lexicon, collapsed(tokens, frames), in_grammar, "log")
        assert outputs_for(hlg, frames, "log") == pytest.approx(expected, abs=1e-5)
        if tokens.blank not in frames:
            symbols = tuple(tokens[id] for id in frames)
            for graph, score in [(lg, in_grammar), (loop, lambda _: 0)]:
                expected = expected_outputs(lexicon, symbols, score, "log")
                assert outputs_for(graph, frames, "log") == pytest.approx(expected, abs=1e-5)
    for graph in (loop, lg, hlg):
        assert pathsum.connect(graph) == graph


def random_lm(seed, words):
    choose = random.Random(seed)
    return NgramLm.estimate([choose.choices(words, k=choose.randint(1, 4)) for _ in range(9)], 3)


@pytest.mark.parametrize("seed", range(6))
def test_the_best_path_has_the_words_and_score_of_the_lexicon_and_lm(seed):
    lexicon = random_lexicon(seed)
    tokens, lm = lexicon.tokens, random_lm(seed, list(lexicon))
    hlg = build_hlg(lexicon, lm.to_fsa(backoff="exact"))
    frames = np.random.default_rng(seed).normal(0, 4, (5, len(tokens)))
    best, words = max(
        (frames[range(5), path].sum() + score + lm.score(map(lexicon.words.symbol, words)), words)
        for path in itertools.product(range(len(tokens)), repeat=5)
        for words, score in readings(lexicon, collapsed(tokens, path))
    )
    sausage = Fsa([(t, t + 1, id, score) for (t, id), score in np.ndenumerate(frames)], [5])
    [((_, found), score)] = language(pathsum.shortest_paths(pathsum.compose(sausage, hlg))).items()
    assert (found, score) == (words, pytest.approx(best, abs=1e-4))


@pytest.mark.parametrize("seed", range(8))
def test_direct_and_general_constructions_agree_on_cyclic_grammars(seed):
    lexicon = random_lexicon(seed)
    tokens, lm = lexicon.tokens, random_lm(seed, list(lexicon))
    grammar = random_fsa(seed, cyclic=True) if seed % 4 < 2 else lm.to_fsa(lexicon.words)
    topology = pathsum.ctc_topology(len(tokens), blank=tokens.blank)
    general = pathsum.compose(topology, pathsum.compose(build_l(lexicon), grammar))
    direct = build_hlg(lexicon, grammar if seed % 4 < 2 else lm)
    frames = np.random.default_rng(seed).normal(0, 2, (12, len(tokens)))
    sausage = Fsa([(t, t + 1, id, score) for (t, id), score in np.ndenumerate(frames)], [12])
    for semiring in ["log", "tropical"]:
        totals = [
            pathsum.total_score(pathsum.compose(sausage, g), semiring) for g in (direct, general)
        ]
        assert totals[0] == pytest.approx(totals[1], abs=1e-4)


def openfst_lg(folder):
    """By the usual recipe, from k2's inputs. A column's label is the column."""
    ids = [
        {symbol: int(id) for symbol, id in map(str.split, (folder / name).read_text().splitlines())}
        for name in ("tokens.txt", "words.txt")
    ]
    compiler, states = pywrapfst.Compiler(), itertools.count(1)
    compiler.write(f"0 0 {ids[0]['#0']} {ids[1]['#0']}\n0\n")
    for word, *symbols in map(str.split, (folder / "lexicon.txt").read_text().splitlines()):
        path = [0, *(next(states) for _ in symbols[1:]), 0]
        for at, symbol in enumerate(symbols):
            compiler.write(
                f"{path[at]} {path[at + 1]} {ids[0][symbol]} {ids[1][word] * (at == 0)}\n"
            )
    loop = compiler.compile().arcsort("olabel")
    compiler.write((folder / "G_3_gram.fst.txt").read_text())
    lg = pywrapfst.determinize(pywrapfst.compose(loop, compiler.compile()), delta=1e-6)
    return lg.relabel_pairs(ipairs=[(ids[0]["#0"], 0)]).arcsort(), ids[1]


def test_k2s_inputs_give_what_openfst_does():
    folder = shared_data("k2")
    tokens = Tokens.read(folder / "tokens.txt")
    lexicon = Lexicon.read(folder / "lexicon.txt", tokens)
    peer, word_ids = openfst_lg(folder)
    assert all(word_ids[word] == id for word, id in lexicon.words.items())
    grammar = Fsa.read(folder / "G_3_gram.fst.txt").with_symbols(word_ids, word_ids)
    lm = NgramLm.read(shared_data("lm/samples/pocketsphinx/turtle.lm"))
    graphs = [build_lg(lexicon, grammar), build_lg(lexicon, lm), build_lg(tokens, lm)]
    graphs = [(graph, to_openfst(graph).arcsort()) for graph in graphs]
    choose = random.Random(0)
    texts = ["GO FORWARD TEN METERS", "TURN LEFT", "WHAT ARE YOU DOING"]
    for text in texts + [" ".join(choose.choices(list(lexicon), k=3)) for _ in range(20)]:
        line = to_openfst(pathsum.linear_fsa([*tokens.spell(text), tokens.index("|")]))

        def best(fst, line=line):
            return -float(pywrapfst.shortestdistance(pywrapfst.compose(line, fst), reverse=True)[0])

        for graph, fst in graphs:
            assert best(fst) == pytest.approx(best(peer), abs=1e-3)
            path = pywrapfst.shortestpath(pywrapfst.compose(line, fst)).topsort()
            words = [
                arc.olabel for state in path.states() for arc in path.arcs(state) if arc.olabel
            ]
            assert " ".join(map(graph.output_symbols.symbol, words)) == text


def k2s_hlg(path):
    """With each arc's index as its output, and the word ids of each arc."""
    torch = pytest.importorskip("torch")

    class Ragged:
        def __setstate__(self, state):
            splits, _, values = state
            self.rows = np.split(values.numpy(), splits.numpy()[1:-1])

    with torch.serialization.safe_globals([(Ragged, "_k2.ragged.RaggedTensor")]):
        saved = torch.load(path, weights_only=True)
    arcs = saved["arcs"].numpy()
    outputs = np.where(arcs[:, 2] == pathsum.FINAL, pathsum.FINAL, np.arange(len(arcs)))
    fsa = Fsa(np.column_stack([arcs[:, :3], outputs, arcs[:, 3].view(np.float32)]))
    return fsa, saved["aux_labels"].rows


def test_hlg_decodes_as_k2s_does():
    folder = shared_data("k2")
    peer, arc_words = k2s_hlg(folder / "HLG.pt")
    tokens = Tokens.read(folder / "tokens.txt")
    lexicon = Lexicon.read(folder / "lexicon.txt", tokens)
    hlg = build_hlg(lexicon, NgramLm.read(shared_data("lm/samples/pocketsphinx/turtle.lm")))
    random_source = np.random.default_rng(0)
    bar = tokens.index("|")
    for _ in range(20):
        text = " ".join(random_source.choice(list(lexicon), 3))
        favoured = [
            column
            for token in tokens.spell(text)
            for column in [token] * random_source.integers(1, 3) + [tokens.blank]
        ]
        scores = random_source.normal(-6, 2, (len(favoured), len(tokens)))
        scores[np.arange(len(favoured)), favoured] = 0
        # k2's graph takes one separator after each word, where ours takes any number.
        scores[np.not_equal(favoured, bar), bar] = -np.inf
        arcs = [(at, at + 1, column, score) for (at, column), score in np.ndenumerate(scores)]
        frames = Fsa([*arcs, (len(scores), len(scores) + 1, bar, 0)], finals=[len(scores) + 1])
        [ours], [theirs] = (
            pathsum.list_paths(pathsum.shortest_paths(pathsum.compose(frames, graph)))
            for graph in (hlg, peer)
        )
        assert ours.score == pytest.approx(theirs.score, abs=2e-3)
        assert list(ours.outputs) == [word for arc in theirs.outputs for word in arc_words[arc]]


def test_the_parts_work_in_a_spawned_process():
    tokens = Tokens("_|ab")
    parts = Lexicon.spell(["ab", "b"], tokens), NgramLm.estimate(["ab b", "b"], 2)
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        assert pool.submit(build_hlg, *parts).result() == build_hlg(*parts)


def test_words_match_across_case_and_form_and_the_rest_draw_one_summary():
    tokens = Tokens("_abc|")
    lexicon = Lexicon({"éa": "a", "ЯД": "b", "us": "c", "<UNK>": "a b", "spare": "a a"}, tokens)
    lm = NgramLm.estimate([["E\u0301A", "яд", "US", "us", "gone"]], 2)
    with pytest.warns(PathsumWarning, match="build_lg: 2 of the 5 .*'US', 'gone'") as caught:
        lg = build_lg(lexicon, lm)
    assert len(caught) == 1
    assert set(lg.outputs[lg.outputs > 0]) == {1, 2, 3, 4}
    assert (lg.output_symbols, list(lg.input_symbols)) == (lexicon.words, tokens.symbols)
    with pytest.raises(ValueError, match=r"not in the lexicon.*'x'.*in the lexicon there are 4"):
        build_hlg(lexicon, NgramLm.estimate([["x", "y", "us"]], 1))
    with pytest.raises(ValueError, match="cannot be spelled"):
        build_hlg(tokens, lm)


def test_words_are_spelled_in_pieces():
    tokens = Tokens(["<blk>", "▁a", "▁", "a", "b"])
    lm = NgramLm.estimate([["AB", "B"], ["A"]], 2)
    hlg = build_hlg(tokens, lm)
    words = [hlg.output_symbols[word] for word in ["AB", "B"]]
    score = score_of(hlg, [1, 1, 4, 0, 2, 4], words, "tropical")
    assert score == pytest.approx(lm.score("AB B"), abs=1e-5)


def test_an_ngram_word_that_looks_like_a_marker_is_a_word():
    lexicon = Lexicon({"#1": "a", "b": "b"}, Tokens("_ab"))
    lm = NgramLm.estimate(["#1 b"], 2)
    best = outputs_for(build_lg(lexicon, lm), (1, 2), "tropical")
    assert best == pytest.approx({(1, 2): lm.score("#1 b")})


def test_impossible_parts_are_absent():
    lexicon = Lexicon({"a": {"a": 0, "a a": 1}, "b": "b"}, Tokens("_ab"))
    grammar = Fsa([(0, 1, 1, 0), (0, 1, 2, -math.inf)], [1])
    assert language(build_lg(lexicon, grammar)) == {((1, 1), (1,)): 0}
    assert np.isfinite(build_l(lexicon).scores).all()
    for empty in [Fsa(), Fsa([(0, 1, 1, 0)])]:
        assert build_hlg(lexicon, empty).num_states == 0


def test_wrong_arguments():
    lexicon = random_lexicon(0)
    for given, lm, message in [
        (lexicon, Fsa([(0, 1, 4, 0)], [1]), "label 4, but the lexicon's words are 1 to 3"),
        (lexicon, Fsa([(0, 1, 4, 0)], [1], input_symbols=["one"]), "do not name"),
        (lexicon, Fsa([(0, 1, 1, 2, 0)], [1]), "project"),
        (lexicon, Fsa.batch([Fsa()]), "batch"),
        (lexicon.tokens, Fsa([(0, 1, 1, 0)], [1]), "no symbols"),
    ]:
        with pytest.raises(ValueError, match=f"build_lg: .*{message}"):
            build_lg(given, lm)
    with pytest.raises(TypeError, match="NgramLm or an Fsa"):
        build_hlg(lexicon, "lm.arpa")
    with pytest.raises(LimitError, match=r"build_hlg.*memory_limit"):
        build_hlg(lexicon, random_fsa(0), memory_limit=500)
