"""k2's .pt files. PyTorch writes them here, with stand-ins that pickle as k2's classes do."""

import gzip
import os
import pickle
import subprocess
import sys
import types
import zipfile

import numpy as np
import pytest
import torch
from automata_truth import shared_data

import pathsum
from pathsum import EPSILON, FINAL, Fsa, LimitError


class RaggedTensor:
    __module__ = "_k2.ragged"

    def __init__(self, rows):
        self.rows = rows

    def __getstate__(self):
        offsets = np.cumsum([0, *map(len, self.rows)])
        values = [value for row in self.rows for value in row]
        return int32(offsets), "row_ids1", int32(values)


class SymbolTable:
    __module__ = "k2.symbol_table"

    def __init__(self, symbols):
        self._id2sym = dict(enumerate(symbols))


def int32(values):
    return torch.tensor(np.array(values), dtype=torch.int32)


def arc_tensor(arcs):
    table = np.array(arcs, np.float64).reshape(-1, 4)
    return int32(np.column_stack([table[:, :3], table[:, 3].astype(np.float32).view(np.int32)]))


@pytest.fixture(params=["zip", "legacy"])
def save(request, tmp_path, monkeypatch):
    for kind in RaggedTensor, SymbolTable:
        module = types.SimpleNamespace(**{kind.__name__: kind})
        monkeypatch.setitem(sys.modules, kind.__module__, module)
        monkeypatch.setitem(sys.modules, kind.__module__.partition(".")[0], module)

    def saved(**fields):
        path = tmp_path / "graph.pt"
        torch.save(fields, path, _use_new_zipfile_serialization=request.param == "zip")
        return path

    return saved


LINE = [(0, 1, 0, -0.5), (1, 2, 2, -1.0), (2, 3, -1, 0.25)]


def paths_of(arcs, words, state=0):
    """Labels, words and score of each path of an acyclic graph, as k2 means them."""
    for (source, destination, label, score), row in zip(arcs, words, strict=True):
        if source == state:
            own = tuple(word for word in row if word > 0)
            if label == -1:
                yield (), own, score
                continue
            for labels, later, rest in paths_of(arcs, words, destination):
                yield (label, *labels), own + later, score + rest


def random_graph(random):
    ends = sorted(sorted(random.choice(5, 2, replace=False)) for _ in range(9))
    arcs = [
        (*pair, -1 if pair[1] == 4 else random.integers(3), random.integers(9)) for pair in ends
    ]
    arcs += [(3, 4, -1, 0)]
    words = [random.integers(4, size=random.integers(4)).tolist() for _ in arcs]
    return arcs, [row + [-1] * int(arc[2] == -1) for arc, row in zip(arcs, words, strict=True)]


def listed(fsa):
    paths = pathsum.list_paths(fsa)
    return sorted((tuple(path.labels), tuple(path.outputs), path.score) for path in paths)


def test_ragged_outputs_keep_every_path(save):
    for seed in range(30):
        arcs, words = random_graph(np.random.default_rng(seed))
        path = save(arcs=arc_tensor(arcs), aux_labels=RaggedTensor(words))
        assert listed(Fsa.read(path, labels="columns")) == sorted(paths_of(arcs, words))


def test_a_batch(save):
    random = np.random.default_rng(0)
    graphs = [random_graph(random), ([], []), random_graph(random)]
    header = int32([3, 0, 0, 5, 5, 10, 0, 10, 10, 20])
    flat = torch.cat([header, *(arc_tensor(arcs).flatten() for arcs, _ in graphs)])
    words = RaggedTensor([row for _, rows in graphs for row in rows])
    batch = Fsa.read(save(arcs=flat, aux_labels=words), labels="columns")
    assert list(map(listed, batch)) == [sorted(paths_of(*graph)) for graph in graphs]


@pytest.mark.parametrize(
    ("labels", "expected", "symbols"),
    [
        (None, [EPSILON, 2], "_ab"),
        ("symbols", [EPSILON, 2], "_ab"),
        ("columns", [0, 2], "_ab"),
        ("shifted", [EPSILON, 1], "ab"),
    ],
)
def test_what_labels_mean(labels, expected, symbols, save):
    path = save(arcs=arc_tensor(LINE), labels_sym=SymbolTable("_ab"), lm_scores=torch.ones(3))
    fsa = Fsa.read(path, labels=labels)
    assert not fsa.is_transducer
    assert fsa.labels.tolist() == [*expected, FINAL]
    assert fsa.scores.tolist() == [-0.5, -1, 0.25]
    assert fsa.input_symbols == pathsum.Symbols(symbols)


def test_a_label_0_that_loops_is_a_column_by_default(save):
    path = save(arcs=arc_tensor([(0, 0, 0, 0), *LINE]))
    assert Fsa.read(path).labels.tolist() == [0, 0, 2, FINAL]
    assert Fsa.read(path, labels="symbols").labels.tolist() == [EPSILON, EPSILON, 2, FINAL]


def test_plain_outputs_in_a_strided_view_and_gzipped(save):
    outputs = int32([[9, 0], [9, 1], [9, -1]])[:, 1]
    path = save(arcs=arc_tensor(LINE), aux_labels=outputs, aux_labels_sym=SymbolTable("_x"))
    path.write_bytes(gzip.compress(path.read_bytes()))
    assert Fsa.read(path).outputs.tolist() == [EPSILON, 1, FINAL]
    assert Fsa.read(path).output_symbols.symbol(1) == "x"
    assert Fsa.read(path, output_symbols=["_", "y"]).output_symbols.symbol(1) == "y"
    with pytest.raises(ValueError, match="this is a transducer"):
        Fsa.read(path, acceptor=True)
    same_sides = save(arcs=arc_tensor(LINE), aux_labels=int32([0, 2, -1]))
    assert not Fsa.read(same_sides, acceptor=True).is_transducer


def test_the_pickles_code_is_not_run(save, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    path = save(arcs=arc_tensor(LINE), note=MakesAFolder())
    assert Fsa.read(path).num_arcs == 3
    assert not (tmp_path / "made").exists()
    torch.load(path, weights_only=False)
    assert (tmp_path / "made").exists()


def test_pytorch_is_not_imported(save):
    code = (
        "import sys, pathsum; print(pathsum.Fsa.read(sys.argv[1]).num_arcs, 'torch' in sys.modules)"
    )
    command = [sys.executable, "-c", code, save(arcs=arc_tensor(LINE))]
    assert subprocess.check_output(command, text=True) == "3 False\n"


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"weight": torch.ones(3)}, "no int32 tensor named 'arcs'"),
        ({"arcs": torch.ones(3, 4)}, "no int32 tensor named 'arcs'"),
        ({"arcs": int32([[0, 1, 2]])}, r"shape \[1, 3\]"),
        ({"arcs": int32([1, 0, 0, 2, 0, 7, 0, 1, -1, 0])}, "rise from 0 to 1"),
        ({"arcs": arc_tensor([(0, 1, EPSILON, 0)])}, f"arc 0 has label {EPSILON}"),
        ({"arcs": arc_tensor([(0, 1, -1, np.nan)])}, "(nan|NaN)"),
        ({"arcs": arc_tensor(LINE), "aux_labels": int32([1, -1])}, "2 rows, but there are 3 arcs"),
        ({"arcs": arc_tensor(LINE), "aux_labels": int32([1, -7, -1])}, "holds -7"),
        ({"arcs": arc_tensor(LINE), "aux_labels": torch.ones(3)}, "must hold an integer"),
    ],
)
def test_other_contents_are_refused(fields, cause, save):
    with pytest.raises(ValueError, match=rf"Fsa.read: .*graph.pt: .*{cause}"):
        Fsa.read(save(**fields))


def test_damage_is_an_error(save):
    path = save(arcs=arc_tensor(LINE), aux_labels=RaggedTensor([[1, 2], [], [-1]]))
    whole, right, is_zip = path.read_bytes(), Fsa.read(path), zipfile.is_zipfile(path)
    for size in range(1, len(whole), 7):
        path.write_bytes(whole[:size])
        with pytest.raises(ValueError, match=r"graph\.pt"):
            Fsa.read(path)
    random = np.random.default_rng(0)
    for place in range(0, len(whole), 2):
        changed = bytearray(whole)
        changed[place] ^= random.integers(1, 256)
        path.write_bytes(changed)
        try:
            read = Fsa.read(path, memory_limit=1e7)
        except (ValueError, LimitError):
            continue
        assert read == right or not is_zip  # the older form has no checksum


def test_the_memory_limit_holds(save):
    path = save(arcs=arc_tensor([(0, 0, 1, 0)]).expand(10**9, 4))
    with pytest.raises(LimitError, match=r"graph\.pt: .*memory_limit"):
        Fsa.read(path)


def with_pickle(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            archive.writestr(name, change(data) if name.endswith(".pkl") else data)
    return path


@pytest.mark.parametrize(
    "pickled",
    [
        b"})" + b"\x85" * 500_000 + b"Ns.",  # a key of deep tuples, whose hash recurses
        b"})" + b"2\x86" * 100 + b"Ns.",  # a key that holds 2**100 tuples
        b"(" + b"\x8f" * 100_000 + b"l.",  # a set for each byte
        b"ca\nb\nq\0(" + b"N" * 2000 + b"tq\1(" + b"h\0h\1R" * 2000 + b"l.",  # copies of a tuple
    ],
)
def test_a_small_pickle_cannot_take_much(pickled, tmp_path):
    torch.save({}, tmp_path / "graph.pt")
    with pytest.raises(LimitError, match=r"graph\.pt: .*memory_limit"):
        Fsa.read(with_pickle(tmp_path / "graph.pt", lambda _: pickled), memory_limit=2e7)


@pytest.mark.parametrize(
    ("stride", "cause"),
    [(2**60, "reaches element"), (-4, "impossible"), ("four", "impossible")],
)
def test_a_tensor_stays_within_its_storage(stride, cause, tmp_path):
    torch.save({"arcs": arc_tensor([(0, 0, 1, 0)] * 5)}, tmp_path / "graph.pt")
    strides = pickle.dumps(stride, 2)[2:-1] + b"K\1\x86"
    path = with_pickle(tmp_path / "graph.pt", lambda data: data.replace(b"K\4K\1\x86", strides))
    with pytest.raises(ValueError, match=rf"graph\.pt: .*damaged.*{cause}"):
        Fsa.read(path)


def test_a_batchs_states_count_together(save):
    header = [100, 0, *range(101), *range(101)]
    path = save(arcs=int32([*header, *[0, 100_000, -1, 0] * 100]))
    with pytest.raises(LimitError, match="its contents need"):
        Fsa.read(path, memory_limit=1e7)


def test_files_that_k2_wrote():
    folder = shared_data("k2")
    graphs = Fsa.read(folder / "ctc_graphs.pt")
    scores = np.log(np.random.default_rng(0).dirichlet(np.ones(4), (3, 6)))
    losses, _ = pathsum.ctc_loss(scores, [[1, 2, 2], [3], []])
    assert pathsum.graph_score(scores, graphs, gradient=False)[0] == pytest.approx(-losses)

    tokens = pathsum.Tokens.read(folder / "tokens.txt")
    spelled = [*tokens.spell("GO HOME"), tokens.index("|")]
    frames = [column for token in spelled for column in (token, token, tokens.blank)]
    for name, labels in ("HLG.pt", frames), ("L_disambig.pt", spelled):
        graph = Fsa.read(folder / name, output_symbols=folder / "words.txt")
        found = pathsum.compose(pathsum.linear_fsa(labels), graph)
        [best] = pathsum.list_paths(pathsum.shortest_paths(found))
        assert best.output_symbols == ("GO", "HOME")
