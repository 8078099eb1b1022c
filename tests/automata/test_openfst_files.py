"""OpenFst's formats, checked against OpenFst."""

import gzip
import math
import pickle
import re
import shutil
import struct
import subprocess
from contextlib import nullcontext

import pytest
from automata_truth import from_openfst, language, random_fsa, shared_data, to_openfst

from pathsum import EPSILON, FINAL, Fsa, LimitError, PathsumWarning, Symbols

pywrapfst = pytest.importorskip("pywrapfst")


def rows(fsa):
    columns = fsa.sources, fsa.destinations, fsa.labels, fsa.outputs, fsa.scores
    return list(zip(*(column.tolist() for column in columns), strict=True))


def assert_same(fsa, fst):
    """Arc for arc, given that the start state moves to the front."""
    order = [fst.start(), *(state for state in fst.states() if state != fst.start())]
    number = {state: place for place, state in enumerate(order)}
    expected = []
    for state in order:
        expected += [
            (number[state], number[a.nextstate], a.ilabel or EPSILON, a.olabel or EPSILON, a.weight)
            for a in fst.arcs(state)
        ]
        if float(fst.final(state)) < math.inf:
            expected.append((number[state], len(order), FINAL, FINAL, fst.final(state)))
    found = sorted(rows(fsa), key=lambda row: (row[0], row[2] == FINAL))
    assert fsa.num_states == len(order) + 1
    assert [row[:4] for row in found] == [row[:4] for row in expected]
    assert [-row[4] for row in found] == pytest.approx([float(r[4]) for r in expected], rel=1e-5)


def table_of(table):
    return None if table is None else {symbol: id for id, symbol in table}


def compiled(text, **options):
    compiler = pywrapfst.Compiler(keep_state_numbering=True, **options)
    compiler.write(text)
    return compiler.compile()


def test_every_public_binary():
    files = [path for path in shared_data("fst").rglob("*") if path.suffix in (".fst", ".mod")]
    assert len(files) == 12
    for path in files:
        fst = pywrapfst.Fst.read(path)
        if fst.fst_type() == "compact_string":
            with pytest.raises(ValueError, match=r"'compact_string'.*fstconvert --fst_type=vector"):
                Fsa.read(path)
            continue
        fsa = Fsa.read(path)
        assert_same(fsa, fst)
        assert fsa.input_symbols == table_of(fst.input_symbols())
        assert fsa.output_symbols == table_of(fst.output_symbols())


def test_every_public_table_and_text():
    tables = list(shared_data("fst").rglob("*.sym*"))
    texts = {
        path: [str(path).replace("fst.txt", f"{side}.syms") for side in ("input", "output")]
        for path in shared_data("fst").rglob("*.fst.txt")
    }
    assert (len(tables), len(texts)) == (15, 6)
    for path in tables:
        assert Symbols.read(path) == table_of(pywrapfst.SymbolTable.read_text(path))
    lang = shared_data("lexicon/mfa/lang")
    texts[lang / "lexicon.text.fst"] = [lang / "phones.txt", lang / "words.txt"]
    for path, (inputs, outputs) in texts.items():
        fsa = Fsa.read(path, input_symbols=inputs, output_symbols=outputs)
        isymbols, osymbols = map(pywrapfst.SymbolTable.read_text, (inputs, outputs))
        assert_same(fsa, compiled(path.read_text(), isymbols=isymbols, osymbols=osymbols))
        with pytest.raises(ValueError, match=r"line \d+: label .* is a symbol; give input_symbols"):
            Fsa.read(path)
    grammar = shared_data("k2/G_3_gram.fst.txt")
    assert_same(Fsa.read(grammar), compiled(grammar.read_text()))
    words = shared_data("k2/words.txt")
    named = Fsa.read(grammar, input_symbols=words, output_symbols=words)
    assert named == Fsa.read(grammar).with_symbols(Symbols.read(words), Symbols.read(words))


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("arc_type", ["standard", "log", "log64"])
def test_reading_what_openfst_writes(seed, arc_type, tmp_path):
    fst = to_openfst(random_fsa(seed, transducer=seed % 2, cyclic=True))
    fst.set_start(seed % 4).set_final(1, 0.25)
    if arc_type != "standard":
        fst = pywrapfst.arcmap(fst, map_type=f"to_{arc_type}")
    for fst_type in ("vector", "const"):
        pywrapfst.convert(fst, fst_type).write(tmp_path / "a")
        assert_same(Fsa.read(tmp_path / "a"), fst)
        (tmp_path / "b").write_bytes(gzip.compress((tmp_path / "a").read_bytes()))
        assert Fsa.read(tmp_path / "b") == Fsa.read(tmp_path / "a")
    assert_same(Fsa.from_text(fst.print()), fst)


@pytest.mark.parametrize("seed", range(12))
def test_openfst_reads_what_we_write(seed, tmp_path):
    names = ["<eps>", "a", "é", "c"]
    fsa = random_fsa(seed, transducer=seed % 2).with_symbols(names, names)
    for format in ("vector", "const"):
        for arc_type in ("standard", "log"):
            fsa.write(tmp_path / "a", format=format, arc_type=arc_type)
            fst = pywrapfst.Fst.read(tmp_path / "a")
            assert (fst.fst_type(), fst.arc_type(), fst.verify()) == (format, arc_type, True)
            assert_same(fsa, fst)
            assert table_of(fst.output_symbols()) == fsa.output_symbols
            for state in fst.states():
                arcs = [(arc.ilabel, arc.olabel) for arc in fst.arcs(state)]
                assert fst.num_input_epsilons(state) == sum(arc[0] == 0 for arc in arcs)
                assert fst.num_output_epsilons(state) == sum(arc[1] == 0 for arc in arcs)
            assert Fsa.read(tmp_path / "a") == fsa
    assert_same(fsa, compiled(fsa.to_text()))
    table = fst.input_symbols().copy()
    text = fsa.to_text(symbolic=True, acceptor=not fsa.is_transducer)
    assert_same(fsa, compiled(text, isymbols=table, osymbols=table, acceptor=not seed % 2))
    assert Fsa.from_text(fsa.to_text(), input_symbols=names, output_symbols=names) == fsa


def test_a_vector_file_written_to_a_stream(tmp_path):
    fst = compiled("0 1 1 2 0.5\n1\n")
    stored = fst.write_to_string()
    (tmp_path / "a").write_bytes(stored[:50] + struct.pack("<q", -1) + stored[58:])
    assert pywrapfst.equal(pywrapfst.Fst.read(tmp_path / "a"), fst)
    assert_same(Fsa.read(tmp_path / "a"), fst)


@pytest.mark.parametrize("name", ["a.fst", "a.txt", "A.FST.GZ"])
def test_the_three_forms_of_labels(name, tmp_path):
    text, names = "0\t1\t0\t0\n0\t1\t2\t2\n1\n", ["<eps>", "a", "b"]
    forms = {
        "symbols": ([EPSILON, 2], {"<eps>": 0, "a": 1, "b": 2}),
        "columns": ([0, 2], {"<eps>": 0, "a": 1, "b": 2}),
        "shifted": ([EPSILON, 1], {"a": 0, "b": 1}),
    }
    for labels, (inputs, table) in forms.items():
        fsa = Fsa.from_text(text, labels=labels, input_symbols=names)
        assert fsa.labels.tolist() == [*inputs, FINAL]
        assert fsa.outputs.tolist() == [EPSILON, 2, FINAL]
        assert (fsa.input_symbols, fsa.is_transducer) == (table, labels != "symbols")
        assert fsa.to_text(labels=labels) == text
        fsa.write(tmp_path / name, labels=labels)
        given = names if name == "a.txt" else None
        assert Fsa.read(tmp_path / name, labels=labels, input_symbols=given) == fsa


def test_an_acceptor_with_label_0(tmp_path):
    fsa = Fsa([(0, 1, 0, -1), (0, 1, EPSILON, 0)], [1], input_symbols=["<eps>"])
    fsa.write(tmp_path / "a.fst", labels="shifted")
    assert Fsa.read(tmp_path / "a.fst", labels="shifted", acceptor=True) == fsa
    assert pywrapfst.Fst.read(tmp_path / "a.fst").verify()


@pytest.mark.parametrize(
    ("arcs", "labels", "remedy"),
    [
        ([(0, 1, 0, 0)], "symbols", 'labels="shifted"'),
        ([(0, 1, EPSILON, 0)], "columns", 'labels="symbols"'),
        ([(0, 1, 0, 0), (0, 1, EPSILON, 0)], "columns", 'labels="shifted"'),
        ([(0, 1, 0, 0), (0, 1, 2**31 - 1, 0)], "shifted", 'labels="columns"'),
        ([(0, 1, 1, 0, 0)], "shifted", "pathsum's own format"),
        ([(0, 1, FINAL, 0), (0, 1, FINAL, -1)], "columns", 'labels="symbols"'),
    ],
)
def test_a_form_that_would_lose_something_is_refused(arcs, labels, remedy, tmp_path):
    with pytest.raises(ValueError, match=f"; use {remedy}"):
        Fsa(arcs).write(tmp_path / "a.fst", labels=labels)
    assert not list(tmp_path.iterdir())


def test_other_refusals_to_write(tmp_path):
    fsa = Fsa([(0, 1, 1, 2, 0)], [1], input_symbols={"a b": 1}, output_symbols={"c": 1})
    for write, cause in [
        (lambda: Fsa.batch([fsa]).write(tmp_path / "a.fst"), "batch of 1"),
        (lambda: fsa.write(tmp_path / "a.bin"), "give format"),
        (lambda: fsa.write(tmp_path / "a.fst", format="far"), "format is 'far'"),
        (lambda: fsa.write(tmp_path / "a.txt", acceptor=True), "transducer"),
        (lambda: fsa.write(tmp_path / "a.txt", symbolic=True), "'a b'"),
        (lambda: fsa.with_symbols(None, ["c"]).to_text(symbolic=True), "label 2 has no symbol"),
        (lambda: fsa.input_symbols.write(tmp_path / "a.txt"), "'a b'"),
    ]:
        with pytest.raises(ValueError, match=cause):
            write()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("format", ["vector", "const", "text"])
def test_unusual_automata(format, tmp_path):
    def again(fsa):
        fsa.write(tmp_path / "a", format=format)
        return Fsa.read(tmp_path / "a")

    is_an_empty_file = format == "text"
    with pytest.warns(PathsumWarning, match="is empty") if is_an_empty_file else nullcontext():
        assert again(Fsa()) == Fsa()
    no_arcs_at_the_start = Fsa([(2, 3, 1, 0)], [3])
    extremes = Fsa([(0, 1, 1, score) for score in (-math.inf, 3.4028235e38, -1e-45)], [1])
    for fsa in (Fsa([], [0]), Fsa([(0, 1, 1, 0)]), no_arcs_at_the_start, extremes):
        assert again(fsa) == fsa
    several = Fsa([(0, 1, 1, 0), *((1, 2, FINAL, score) for score in (-math.inf, -1, -2, -3))])
    found = again(several)
    by_openfst = (
        compiled(several.to_text()) if format == "text" else pywrapfst.Fst.read(tmp_path / "a")
    )
    for semiring in ("log", "tropical"):
        assert language(found, semiring) == pytest.approx(language(several, semiring))
        assert language(from_openfst(by_openfst), semiring) == language(found, semiring)


@pytest.mark.parametrize("spacing", [1, 2, 10**6, 2**31 - 2, 2**60])
def test_gaps_between_states_close_up(spacing):
    text = "{1} {2} 1 1\n{0} {1} 2 2\n{2} {0} 3 3\n{2}"
    expected = Fsa([(0, 2, 1, 0), (1, 0, 2, 0), (2, 1, 3, 0)], [2])
    assert Fsa.from_text(text.format(0, spacing, 2 * spacing)) == expected


def test_states_in_text():
    fsa = Fsa.from_text(
        f"7 {2**62} 1\n\n 3\t7 2  Infinity \n{2**62} 1\n7\n{2**62} 2\n7 inf", acceptor=True
    )
    assert rows(fsa) == [(0, 2, 1, 1, 0), (1, 0, 2, 2, -math.inf), (2, 3, FINAL, FINAL, -2)]


@pytest.mark.parametrize(
    ("line", "options", "cause"),
    [
        ("0 1 2", {}, "3 fields.*acceptor=True"),
        ("0 1 2 0.5", {}, "'0.5'.*acceptor=True"),
        ("0 1 2 2 0.5", {"acceptor": True}, "leave out acceptor=True"),
        ("0 1 2 2 0 0", {}, "6 fields"),
        ("0 -1 2 2", {}, "state '-1'"),
        ("0 1 -1 -1", {}, "k2"),
        ("0 1 2147483648 1", {}, "2147483648"),
        ("0 1 2 2 0,5", {}, "decimals take a point"),
        ("0 1 2 2 nan", {}, "not a number"),
        ("0 -Infinity", {}, "float32"),
        ("0 -1e39", {}, "float32"),
        ("0 1 b\xa0 1", {"input_symbols": ["a", "b"]}, r"'b<U\+00A0>' is not in input_symbols"),
        ("0 1 1 1", {"input_symbols": ["a", "2"]}, "with_symbols"),
    ],
)
def test_bad_lines(line, options, cause):
    with pytest.raises(ValueError, match=f"line 2: .*{cause}"):
        Fsa.from_text("0\n" + line, **options)


def test_symbol_tables(tmp_path):
    path = tmp_path / "words.txt"
    symbols = Symbols({"\ufeff": 0, "é\xa0": 3, "7": 2**31 - 1})
    symbols.write(path)
    assert Symbols.read(path) == symbols
    Symbols({"<eps>": 0, "é": 5}).write(path)
    table = pywrapfst.SymbolTable.read_text(path)
    table.add_symbol(" ")
    table.add_symbol("new york")
    for write in (table.write, table.write_text):
        write(path)
        assert Symbols.read(path) == {"<eps>": 0, "é": 5, " ": 6, "new york": 7}
    path.write_text("")
    with pytest.warns(PathsumWarning, match="is empty"):
        assert Symbols.read(path) == {}
    for line, cause in [
        ("b", "not a symbol and then its id"),
        ("2 b", "swap the columns"),
        ("b -1", "ids are 0 to"),
        ("b 1", "id 1 is both 'a' and 'b'"),
        ("a 2", "'a' has two ids"),
    ]:
        path.write_text(f"a 1\na 1\n{line}\n")
        with pytest.raises(ValueError, match=f"words.txt, line 3: .*{cause}"):
            Symbols.read(path)


def test_an_embedded_table_that_is_not_utf8_can_be_replaced(tmp_path):
    path = tmp_path / "a.fst"
    Fsa([(0, 1, 1, 2, 0)], [1], input_symbols={"cafe": 1}).write(path)
    path.write_bytes(path.read_bytes().replace(b"cafe", b"caf\xe9"))
    with pytest.raises(ValueError, match="not UTF-8; give input_symbols"):
        Fsa.read(path)
    assert Fsa.read(path, input_symbols={"café": 1}).input_symbols == {"café": 1}


@pytest.mark.parametrize("format", ["vector", "const"])
def test_a_cut_or_changed_binary(format, tmp_path):
    path = tmp_path / "a.fst"
    random_fsa(0, arcs=6, transducer=True).with_symbols(list("abcd"), list("wxyz")).write(
        path, format=format
    )
    whole = path.read_bytes()
    for size in range(len(whole)):
        path.write_bytes(whole[:size])
        with pytest.raises(ValueError, match="cut short"):
            Fsa.read(path)
    path.write_bytes(whole + whole)
    with pytest.raises(ValueError, match="goes on past its end"):
        Fsa.read(path)
    # With no checksum a change may pass, but the result is valid. A false count takes no memory.
    refused = 0
    for at in range(len(whole)):
        for mask in (0x01, 0x40, 0xFF):
            path.unlink()  # writing over a file makes some file systems wait for the disk
            path.write_bytes(whole[:at] + bytes([whole[at] ^ mask]) + whole[at + 1 :])
            try:
                fsa = Fsa.read(path, memory_limit=20_000)
            except ValueError:
                refused += 1
                continue
            assert pickle.loads(pickle.dumps(fsa)) == fsa  # which validates it
    assert refused > len(whole)


def test_the_memory_limit_holds(tmp_path):
    fsa = Fsa([(0, 1, 1, 0)] * 5000, [1])
    for name in ("a.fst", "a.txt", "a.fsa.gz"):
        fsa.write(tmp_path / name)
        with pytest.raises(LimitError, match="memory_limit"):
            Fsa.read(tmp_path / name, memory_limit=20_000)


def test_other_kinds_of_file_are_named(tmp_path):
    fst = compiled("0 1 1 1\n1\n")
    stored = fst.write_to_string()
    lattice = stored.replace(b"\x08\0\0\0standard", b"\x10\0\0\0compactlattice44")
    path = tmp_path / "a"
    for contents, cause in [
        (lattice, "'compactlattice44'.*lattice-to-fst"),
        (stored.replace(b"\x06\0\0\0vector", b"\x05\0\0\0ngram"), "'ngram'.*fstconvert"),
        (b"utt1 " + stored, "Kaldi archive.*'utt1'.*fstcopy"),
        (b"utt1 " + lattice, "Kaldi archive.*lattice-to-fst"),
        (b"utt1 \n0 1 1 1\n1\n", "Kaldi archive.*fstcopy"),
        (b"\n\\data\\\nngram 1=1\n", "NgramLm.read"),
    ]:
        path.write_bytes(contents)
        with pytest.raises(ValueError, match=cause):
            Fsa.read(path)
    for far_type in ("sttable", "stlist"):
        writer = pywrapfst.FarWriter.create(path, far_type=far_type)
        writer["key"] = fst
        del writer
        with pytest.raises(ValueError, match=r"FAR.*farextract"):
            Fsa.read(path)


@pytest.mark.skipif(not shutil.which("fstconvert"), reason="OpenFst's tools are not installed")
class TestWithOpenFstsTools:
    @pytest.mark.parametrize("pack", [bytes, gzip.compress])
    def test_the_suggested_command_works(self, pack, tmp_path):
        fst = compiled("0 1 1 1 0.5\n1\n")
        path = tmp_path / "it's $HOME; a.fst"
        path.write_bytes(pack(pywrapfst.convert(fst, "compact_acceptor").write_to_string()))
        with pytest.raises(ValueError, match="compact_acceptor") as refusal:
            Fsa.read(path)
        command = re.search("convert it with: (.*)", str(refusal.value))[1]
        subprocess.run(command, shell=True, cwd=tmp_path, check=True)
        assert_same(Fsa.read(tmp_path / "converted.fst"), fst)

    @pytest.mark.parametrize("fst_type", ["vector", "const"])
    @pytest.mark.parametrize("arc_type", ["standard", "log"])
    def test_aligned_files(self, fst_type, arc_type, tmp_path):
        fsa = random_fsa(1, states=7).with_symbols(["<eps>", "a", "b", "c"])
        fsa.write(tmp_path / "a.fst", arc_type=arc_type)
        command = ["fstconvert", "--fst_align", f"--fst_type={fst_type}", "a.fst", "b.fst"]
        subprocess.run(command, cwd=tmp_path, check=True)
        assert Fsa.read(tmp_path / "b.fst") == fsa
