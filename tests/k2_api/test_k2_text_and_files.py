"""Text, symbol tables and drawings; k2's own files; and standing in for k2."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import pytest
import torch
from automata_truth import shared_data
from k2_truth import contents, fsa_of, rough_fsa

import pathsum
import pathsum.k2 as k2

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("seed", range(4))
def test_text_round_trips(seed):
    fsa = rough_fsa(seed)
    fsa.scores = fsa.scores.mul(8).round() / 8
    del fsa.extra
    names = {"aux_label_names": ["aux_labels", "ids"], "ragged_label_names": ["words"]}
    assert contents(k2.Fsa.from_str(k2.to_str(fsa), **names)) == contents(fsa)
    text = k2.to_str_simple(fsa, openfst=True)
    total = pytest.approx(fsa.get_tot_scores(True, True).item())
    assert k2.Fsa.from_openfst(text, acceptor=False).get_tot_scores(True, True).item() == total
    backwards = k2.to_str(k2.reverse(k2.Fsa(fsa.arcs)), openfst=True)
    assert pathsum.total_score(pathsum.Fsa.from_text(backwards, acceptor=True)) == total


def test_openfst_text_may_start_anywhere_and_leave_out_costs():
    text = "\ufeff2\t1 5 6 0.5\r\n1 0.25\r\n\r\n1 0 7 8\r\n0\r\n2 Infinity\r\n"
    expected = "0 1 5 6 -0.5\n1 2 7 8 -0\n1 3 -1 -1 -0.25\n2 3 -1 -1 -0\n3\n"
    assert k2.to_str(k2.Fsa.from_openfst(text, acceptor=False)) == expected


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        ("0 1 1 5 0.5;1 2 -1 -1 0;2", {}, "line 1: expected the end of the line"),
        ("0 1 -1 0.5;1", {"acceptor": False}, "line 1: expected an extra label"),
        ("0 1 1 0;1 2 -1 nan;2", {}, "line 2: expected a score"),
        ("0 1 1 [2;1", {"ragged_label_names": ["a"]}, "line 1: expected a label or ]"),
        ("0 1 1 0;1 2 -1 0", {}, "line for the final state"),
        ("0 1 1 0;1 0.5", {}, "use from_openfst"),
        ("0 1 1 0;1", {}, "labelled FINAL"),
        ("0 1 99999999999 0;1", {"openfst": True}, "line 1: expected a label"),
    ],
)
def test_bad_text(text, options, words):
    with pytest.raises(ValueError, match=words):
        fsa_of(text, **options)


def test_symbol_tables(tmp_path):
    table = k2.SymbolTable.from_str("b 2\n\né 1\n")
    assert (table["b"], table[1], table.ids, table.eps) == (2, "é", [0, 1, 2], "<eps>")
    assert [table.add("b"), table.add("z", 9), table.add("y")] == [2, 9, 10]
    table.to_file(tmp_path / "words.txt")
    assert (tmp_path / "words.txt").read_text("utf-8").split() == table.to_str().split()
    (tmp_path / "saved.txt").write_bytes(table.to_str().replace("\n", "\r\n").encode("utf-8-sig"))
    assert k2.SymbolTable.from_file(tmp_path / "saved.txt") == table
    assert len(table.merge(k2.SymbolTable.from_str("b 2\nw 20"))) == 6
    assert k2.SymbolTable.from_str("<eps> 2\ra 1").ids == [1, 2]
    for bad in (
        lambda: table.add("q", 9),
        lambda: table.merge(k2.SymbolTable.from_str("b 3")),
        lambda: k2.SymbolTable.from_str("a 1\na 2"),
        lambda: k2.SymbolTable.from_str("a b 1"),
    ):
        with pytest.raises(ValueError, match="SymbolTable"):
            bad()


@pytest.fixture
def awkward():
    fsa = k2.linear_fst([1, 0], [2, 1])
    fsa.labels_sym = fsa.aux_labels_sym = k2.SymbolTable.from_str('<b>"\\N 1\n&lt; 2')
    return fsa


def test_symbols_stay_text_in_dot(awkward):
    source = k2.to_dot(awkward, "<i>").source
    assert r'0 -> 1 [label="<b>\"\\N:&amp;lt;/0"]' in source
    assert 'label="<i>"' in source


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
def test_drawing_to_a_file(awkward, tmp_path):
    awkward.draw(str(tmp_path / "picture.svg"))
    assert os.listdir(tmp_path) == ["picture.svg"]
    assert '<b>"\\N:&lt;/0' in ElementTree.parse(tmp_path / "picture.svg").getroot().itertext()


def test_saved_graphs_load_safely_without_install(tmp_path):
    fsa = k2.create_fsa_vec([rough_fsa(0), rough_fsa(1)])
    fsa.labels_sym = k2.SymbolTable.from_str("a 1")
    torch.save(fsa.as_dict(), tmp_path / "graph.pt")
    loaded = k2.Fsa.from_dict(torch.load(tmp_path / "graph.pt", weights_only=True))
    assert (contents(loaded), loaded.labels_sym) == (contents(fsa), fsa.labels_sym)


PROGRAM = """
import sys
from pathlib import Path

import _k2.ragged
import k2
import k2.version
import torch
from k2.fsa_algo import arc_sort
from k2.symbol_table import SymbolTable

import beside

folder = Path(sys.argv[1])
assert __name__ == "__main__" and k2.version.__version__ == "1.24.4"
assert _k2.ragged.RaggedTensor is k2.ragged.RaggedTensor


def load(name):
    return k2.Fsa.from_dict(torch.load(folder / name, weights_only=True))


theirs, ours = load("ctc_graphs.pt"), k2.ctc_graph([[1, 2, 2], [3], []])
assert theirs.arcs == ours.arcs and torch.equal(theirs.aux_labels, ours.aux_labels)
assert isinstance(theirs.labels_sym, SymbolTable)
torch.save(theirs.as_dict(), "graphs.pt")

tokens, words = (SymbolTable.from_file(folder / name) for name in ("tokens.txt", "words.txt"))
model = k2.Fsa.from_openfst((folder / "G_3_gram.fst.txt").read_text(), acceptor=False)
graph = k2.connect(k2.determinize(k2.compose(arc_sort(load("L_disambig.pt")), arc_sort(model))))
graph.labels[graph.labels >= tokens["#0"]] = 0
graph.aux_labels.values[graph.aux_labels.values >= words["#0"]] = 0
graph = k2.compose(k2.ctc_topo(tokens["#0"] - 1), k2.remove_epsilon(graph), inner_labels="tokens")
torch.save(graph.as_dict(), "HLG.pt")

theirs = load("HLG.pt")
walk = k2.Fsa(theirs.arcs.clone())
walk.set_scores_stochastic_(walk.scores.clone())
paths = k2.random_paths(walk, True, 40).remove_axis(0)
frames = k2.linear_fsa(k2.ragged.index(walk.labels, paths).remove_values_eq(-1))
best = [k2.shortest_path(k2.intersect(each, frames, False), True) for each in (graph, theirs)]
torch.testing.assert_close(*(each.get_tot_scores(False, False) for each in best))
assert k2.get_aux_labels(best[0]) == k2.get_aux_labels(best[1])
print(sum(map(len, k2.get_aux_labels(best[0]))))
"""


def pickled_names(path):
    with zipfile.ZipFile(path) as archive:
        return archive.read(f"{path.stem}/data.pkl")


def test_a_k2_program_rebuilds_k2s_own_hlg(tmp_path):
    folder = shared_data("k2")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/program.py").write_text(PROGRAM)
    (tmp_path / "bin/beside.py").touch()
    command = [sys.executable, "-m", "pathsum.k2", "bin/program.py", folder]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stderr
    assert int(run.stdout) > 40
    assert b"c_k2.ragged\nRaggedTensor\n" in pickled_names(tmp_path / "HLG.pt")
    assert b"ck2.symbol_table\nSymbolTable\n" in pickled_names(tmp_path / "graphs.pt")
    assert not any(b"pathsum" in pickled_names(path) for path in tmp_path.glob("*.pt"))
    assert pathsum.Fsa.read(tmp_path / "graphs.pt") == pathsum.Fsa.read(folder / "ctc_graphs.pt")


WORKERS = """
import multiprocessing

import k2.ragged

def work(rows):
    return k2.linear_fsa(rows).num_arcs, k2.__name__

if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(*pool.apply_async(work, [k2.RaggedTensor([[1, 2]])]).get(100))
"""


def test_a_programs_workers_get_pathsum_too(tmp_path):
    (tmp_path / "workers.py").write_text(WORKERS)
    command = [sys.executable, "-m", "pathsum.k2", "-m", "workers"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert run.stdout == "3 pathsum.k2\n", run.stderr


def test_install_refuses_to_mix_with_k2(monkeypatch):
    monkeypatch.setitem(sys.modules, "k2", os)
    with pytest.raises(RuntimeError, match=r"call install\(\) first"):
        k2.install()


def test_the_manual_lists_every_name():
    manual = (ROOT / "docs/k2.md").read_text("utf-8")
    assert [name for name in [*k2.__all__, *k2.ragged.__all__] if f"{name}`" not in manual] == []
