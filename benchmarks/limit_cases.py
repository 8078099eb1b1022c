"""Input at, and past, each limit that docs/limits.md states."""

import contextlib
import io
import json
import struct
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import limit_files as files
import numpy as np
from limit_files import BOMB_BYTES, file_of, file_of_lines, gzip_bomb, zip_bomb
from measuring import Step
from numpy.typing import NDArray

import pathsum
from pathsum import Aligner, Decoder, Fsa, Lexicon, NgramLm, Symbols, Tokens, cli

MEMORY_LIMIT = 4 << 20
OVER_BUDGET = "LimitError: .*memory_limit"
MOST_TOKENS = 1 << 20
LONGEST_LINE = 64 << 20
LONGEST_AXIS = 2**31 - 2**16
LETTERS = Tokens("_|0123456789")


class Case(NamedTuple):
    name: str
    prepare: Callable[[], Step]
    """Makes the input, in an empty folder and before the caps are set, and gives the call."""
    error: str | None = None
    """A pattern for the error's type, a colon and its message. None if the call must work."""
    megabytes: int = 24
    """The address space that the call may add."""
    is_slow: bool = False


class CommandError(Exception):
    """What the command printed, when it failed."""


def info(path: str) -> None:
    errors = io.StringIO()
    with contextlib.redirect_stderr(errors), contextlib.redirect_stdout(io.StringIO()):
        if cli.main(["info", "--kind", "scores", path]):
            raise CommandError(errors.getvalue())


def uniform(*shape: int) -> NDArray[np.float32]:
    """Log-probabilities that take no memory."""
    return np.broadcast_to(np.float32(-np.log(shape[-1])), shape)


def noise(frames: int) -> NDArray[np.float64]:
    return np.log(np.random.default_rng(0).dirichlet(np.ones(len(LETTERS)), frames))


def chain(arcs: int = 1_000_000) -> Fsa:
    return pathsum.linear_fsa(np.ones(arcs, np.int32))


def choices(width: int, length: int) -> Fsa:
    """It has `width ** length` paths."""
    arcs = [(state, state + 1, label, 0) for state in range(length) for label in range(width)]
    return Fsa(arcs, [length])


def remembering(length: int) -> Fsa:
    """Strings with label 1 at that distance from the end: `2 ** length` states, determinized."""
    later = [(state, state + 1, label, 0) for state in range(1, length) for label in (1, 2)]
    return Fsa([(0, 0, 1, 0), (0, 0, 2, 0), (0, 1, 1, 0), *later], [length])


def doubling(depth: int) -> Step:
    parts = {label: pathsum.linear_fsa([label + 1] * 2) for label in range(depth)}
    return partial(pathsum.replace, pathsum.linear_fsa([0]), parts)


def numerals(count: int) -> list[str]:
    return list(map(str, range(count)))


def unigrams(count: int = 200_000) -> NgramLm:
    return NgramLm.estimate([numerals(count)], 1)


def written(write: Callable[[str], None], name: str) -> str:
    write(name)
    return name


def counts() -> Iterator[Case]:
    for count, error in (MOST_TOKENS, None), (MOST_TOKENS + 1, "LimitError: .*1048576 tokens"):
        forms: dict[str, Callable[[list[str]], Step]] = {
            "in a list": lambda symbols: partial(Tokens, symbols),
            "in text": lambda symbols: partial(Tokens.read, file_of_lines(symbols), blank=0),
            "in JSON": lambda symbols: partial(
                Tokens.read, file_of_lines([json.dumps(symbols)]), blank=0
            ),
        }
        for form, make in forms.items():
            prepare = partial(lambda make, count: make(numerals(count)), make, count)
            is_slow = error is None or form == "in JSON"
            yield Case(f"{count:,} tokens {form}", prepare, error, 1024, is_slow)
    yield Case("Label 2³¹ - 1", lambda: partial(Fsa.from_text, f"0 1 {2**31 - 1} 1\n1"))
    yield Case(
        "Label 2³¹", lambda: partial(Fsa.from_text, f"0 1 {2**31} 1\n1"), "ValueError: .*line 1"
    )
    yield Case("A symbol with id 2³¹ - 1", lambda: partial(Symbols.read, file_of(b"a 2147483647")))
    yield Case(
        "A symbol with id 2³¹",
        lambda: partial(Symbols.read, file_of(b"a 2147483648")),
        "ValueError: .*line 1",
    )
    yield Case("A state numbered 2³¹ - 3 in text", lambda: partial(Fsa.from_text, f"{2**31 - 3}"))
    yield Case("2³¹ states, from `replace`", partial(doubling, 31), "LimitError: .*2147483646")
    yield Case(
        "A topology of 2³¹ - 2 classes",
        lambda: partial(pathsum.ctc_topology, 2**31 - 2, compact=True),
        "LimitError: .*2147483645",
    )
    too_long = f"LimitError: .*{LONGEST_AXIS}"
    for axis, name in enumerate(("utterances", "frames", "classes")):
        shape = [LONGEST_AXIS + 1 if each == axis else 2 for each in range(3)]
        # A loss's results are allocated first, so they must not be as large as the scores.
        loss = partial(pathsum.ctc_loss, gradient=False)
        calls: list[tuple[str, Callable[..., Any]]] = [("align", pathsum.align), ("ctc_loss", loss)]
        for call, run in calls[: 1 + bool(axis)]:
            step = partial(run, uniform(*shape), [[1], [1]])
            yield Case(f"`{call}`, 2³¹ - 2¹⁶ + 1 {name}", partial(partial, step), too_long)
    widest = partial(pathsum.ctc_loss, uniform(2, LONGEST_AXIS), [1], gradient=False)
    yield Case("`ctc_loss`, 2³¹ - 2¹⁶ classes", lambda: widest)
    labels = np.broadcast_to(np.int32(1), (1, LONGEST_AXIS + 1))
    yield Case(
        "`ctc_loss`, 2³¹ - 2¹⁶ + 1 labels",
        lambda: partial(pathsum.ctc_loss, uniform(1, 2, 2), labels),
        too_long,
    )
    yield Case(
        "`graph_score`, 2³¹ - 2¹⁶ + 1 frames",
        lambda: partial(
            pathsum.graph_score, uniform(LONGEST_AXIS + 1, 2), chain(1), gradient=False
        ),
        too_long,
    )
    yield Case(
        "`rnnt_loss`, 2³¹ - 2¹⁶ + 1 frames",
        lambda: partial(
            pathsum.rnnt_loss, uniform(1, LONGEST_AXIS + 1, 2, 2), [[0]], gradient=False
        ),
        too_long,
    )
    yield Case(
        "A stream of 2³¹ - 1 frames",
        lambda: partial(Decoder(LETTERS).stream().feed, uniform(2**31 - 1, len(LETTERS))),
        "LimitError: .*(2147483646|no axis may exceed)",
    )
    yield Case(
        "Listing 100,000 paths", lambda: partial(pathsum.list_paths, choices(10, 5)), None, 256
    )
    yield Case(
        "Listing 2⁶⁰ paths",
        lambda: partial(pathsum.list_paths, choices(2, 60)),
        "LimitError: .*100000 paths",
    )
    yield Case("Drawing 1,000 arcs", lambda: choices(9, 111).to_svg)
    yield Case("Drawing 1,001 arcs", lambda: choices(10, 100).to_svg, "LimitError: .*max_arcs")
    yield Case("Estimating order 10⁶", lambda: partial(NgramLm.estimate, ["a"], 10**6))
    yield Case(
        "Estimating order 10⁶ + 1",
        lambda: partial(NgramLm.estimate, ["a"], 10**6 + 1),
        "ValueError: .*1 to 1000000",
    )
    drifting = [(0, 1, 1, 0), (0, 2, 1, 0), (1, 1, 2, -1), (2, 2, 2, -2)]
    yield Case(
        "Determinizing loops that drift apart",
        lambda: partial(pathsum.determinize, Fsa(drifting, [1, 2])),
        "LimitError: .*may not be determinizable",
        128,
    )


def large_files() -> Iterator[Case]:
    def line(length: int) -> Step:
        return partial(Symbols.read, file_of(b"a" * (length - 2) + b" 1\n"))

    def fields(count: int) -> Step:
        return partial(Lexicon.read, file_of(b"word" + b" 1" * (count - 1)), LETTERS)

    long_line = f"LimitError: .*line can have at most {LONGEST_LINE} bytes"
    yield Case("A line of 64 MiB", partial(line, LONGEST_LINE), None, 512)
    yield Case("A line of 64 MiB + 1", partial(line, LONGEST_LINE + 1), long_line, 256)
    yield Case("A line of 2²⁰ fields", partial(fields, 1 << 20), None, 128)
    yield Case("A line of 2²⁰ + 1 fields", partial(fields, 2**20 + 1), "LimitError: .*1048576 f")

    small: dict[str, Any] = {"memory_limit": MEMORY_LIMIT}
    read_fsa, read_lm = partial(Fsa.read, **small), partial(NgramLm.read, **small)
    read_lexicon = partial(Lexicon.read, tokens=LETTERS, **small)
    arpa = b"\\data\\\nngram 1=2000000000\n\\1-grams:\n"
    endless_fst = files.openfst_header(b"vector", -1, 0)
    long_string = b"X" + struct.pack("<I", BOMB_BYTES)
    bombs: list[tuple[str, Callable[[str], Any], bytes, bytes, str, int]] = [
        ("one line of an automaton", read_fsa, b"", b"1", long_line, 256),
        ("one line of ARPA", read_lm, b"", b"1", long_line, 256),
        ("arcs as text", read_fsa, b"", b"0 0 1 1\n", OVER_BUDGET, 24),
        ("OpenFst's states", read_fsa, endless_fst, b"\0", OVER_BUDGET, 24),
        ("OpenFst's header", read_fsa, endless_fst[:4] + b"\0\0\0\x7f", b"a", "ValueError: ", 256),
        (
            "a k2 graph's string",
            read_fsa,
            files.LEGACY_TORCH_START + long_string,
            b"a",
            OVER_BUDGET,
            24,
        ),
        ("a k2 graph's sets", read_fsa, files.LEGACY_TORCH_START, b"\x8f", OVER_BUDGET, 24),
        ("n-grams", read_lm, arpa, b"-1 a\n", OVER_BUDGET, 24),
        ("pronunciations", read_lexicon, b"", b"word 1 2\n", OVER_BUDGET, 24),
        ("lines of tokens", Tokens.read, b"", b"a\n", "LimitError: .*1048576 tokens", 512),
        ("long tokens", Tokens.read, b"", b"a" * 999 + b"\n", "LimitError: .*67108864 b", 256),
        ("tokens in JSON", Tokens.read, b'["a"', b" ", "LimitError: .*268435456 bytes", 384),
        ("Kaldi's padding", info, b"\0BF", b"\n", "CommandError: .*no key ends", 24),
    ]
    for name, read, start, repeated, error, megabytes in bombs:
        prepare = partial(_reading, read, partial(gzip_bomb, start, repeated))
        yield Case(f"2 GiB gzipped: {name}", prepare, error, megabytes)

    damaged, cut = "ValueError: .*(damaged|cut short)", "CommandError: .*(damaged|ends at byte)"
    kaldi = b"a \0BFM " + struct.pack("<bibi", 4, 2**31 - 1, 4, 2**31 - 1)
    claims: list[tuple[str, Callable[[str], Any], bytes, str]] = [
        (
            "2⁶⁰ states, in OpenFst's vector",
            Fsa.read,
            files.openfst_header(b"vector", 2**60, 0),
            damaged,
        ),
        (
            "2⁶⁰ arcs, in OpenFst's const",
            Fsa.read,
            files.openfst_header(b"const", 2**30, 2**60),
            damaged,
        ),
        ("2 billion n-grams", NgramLm.read, arpa + b"-1 a\n\\end\\\n", "ValueError: .*2000000000"),
        (
            "a 2 GiB string, in a k2 graph",
            Fsa.read,
            files.LEGACY_TORCH_START + long_string,
            damaged,
        ),
        ("4 TB, in .npy", info, files.npy_header(10**9, 1000), cut),
        ("2⁶² scores, in a Kaldi archive", info, kaldi, cut),
    ]
    for name, read, contents, error in claims:
        prepare = partial(_reading, read, partial(file_of, contents))
        yield Case(f"A header that claims {name}", prepare, error)

    scores = files.npy_header(BOMB_BYTES // 4 // 32, 32)
    others: list[tuple[str, Callable[[str], Any], Callable[[], str], str]] = [
        (
            "A header that claims 2⁶⁰ bytes, in .fsa",
            Fsa.read,
            lambda: file_of(files.own_header(2**60)),
            damaged,
        ),
        (
            "2 GiB gzipped: .fsa",
            read_fsa,
            lambda: gzip_bomb(files.own_header(BOMB_BYTES), b"\0"),
            OVER_BUDGET,
        ),
        ("2 GiB zipped: a k2 graph", read_fsa, lambda: zip_bomb("g/data.pkl", b""), OVER_BUDGET),
        (
            "2 GiB zipped as 1 kB: a k2 graph",
            Fsa.read,
            lambda: zip_bomb("g/data.pkl", b"", 1000),
            damaged,
        ),
        (
            "2 GiB zipped as 1 kB: scores",
            info,
            lambda: zip_bomb("x.npy", scores, 1000),
            "CommandError: .*unzipped",
        ),
        (
            "2 GiB zipped: scores, which have no limit",
            info,
            lambda: zip_bomb("x.npy", scores),
            "CommandError: .*not enough memory",
        ),
    ]
    for name, read, make, error in others:
        yield Case(name, partial(_reading, read, make), error)
    yield Case(
        "2²³ + 1 values in tokens' JSON",
        lambda: partial(Tokens.read, file_of(b"[" + b"[]," * 2**22, "tokens.json")),
        "LimitError: .*8388608 values",
        64,
    )


def _reading(read: Callable[[str], Any], make_file: Callable[[], str]) -> Step:
    return partial(read, make_file())


def _on_a_chain(name: str, operands: int = 1) -> Step:
    return partial(getattr(pathsum, name), *[chain()] * operands)


def _spelled(call: Callable[..., Any]) -> Step:
    lm = unigrams()
    return partial(call, Lexicon.spell(numerals(200_000), LETTERS), lm)


def _wide_decoder(**options: Any) -> Decoder:
    """Its beams keep every history of a model of digits."""
    lm = NgramLm.estimate([[*word, " "] for word in numerals(3000)], 4)
    wide: dict[str, Any] = {"beam": 1e3, "lattice_beam": 1e3, "max_active": 10**6}
    return Decoder(LETTERS, lm=lm, lm_unit="tokens", **wide, **options)


def _lattice() -> pathsum.Lattice:
    lattice: pathsum.Lattice = _wide_decoder().lattices(noise(40))
    return lattice


def _tightened(search: Callable[..., Any]) -> Callable[[], Callable[..., None]]:
    """`search` takes scores and `memory_limit`, and gives hypotheses."""

    def run(memory_limit: int) -> None:
        if not search(noise(200), memory_limit=memory_limit)[0].beam_tightened:
            raise RuntimeError("the beams were not tightened")

    return lambda: run


def _rescoring() -> Callable[..., None]:
    lattice, larger = _lattice(), NgramLm.estimate(map(list, numerals(50_000)), 5)
    return _tightened(lambda _, **limit: lattice.rescore(larger, **limit).nbest(1))()


def _streamed(scores: NDArray[np.float64], memory_limit: int) -> list[pathsum.Hypothesis]:
    stream = _wide_decoder().stream(nbest=2, memory_limit=memory_limit)
    stream.feed(scores)
    return stream.finish()


def _fed(scores: NDArray[np.float64], memory_limit: int) -> list[pathsum.Hypothesis]:
    decoder = _wide_decoder()
    stream = decoder.stream(nbest=2, memory_limit=memory_limit)
    decoder.feed([stream], [scores], memory_limit=memory_limit)
    return stream.finish()


_UNARY = "arc_sort closure connect invert minimize project push remove_epsilon reverse top_sort"

_REFUSING: dict[str, Callable[[], Callable[..., Any]]] = {
    **{name: partial(_on_a_chain, name) for name in (*_UNARY.split(), "total_score")},
    **{name: partial(_on_a_chain, name, 2) for name in ("compose", "concat", "intersect", "union")},
    "determinize": lambda: partial(pathsum.determinize, remembering(30)),
    "prune": lambda: partial(pathsum.prune, chain(), 1),
    "replace": partial(doubling, 28),
    "shortest_paths": lambda: partial(pathsum.shortest_paths, choices(2, 60), 10**9),
    "list_paths": lambda: partial(pathsum.list_paths, choices(2, 60), 10**9),
    "linear_fsa": lambda: partial(pathsum.linear_fsa, np.broadcast_to(1, 10**9)),
    "ctc_graph": lambda: partial(pathsum.ctc_graph, np.broadcast_to(1, 10**9)),
    "ctc_topology": lambda: partial(pathsum.ctc_topology, 10**5),
    "Fsa": lambda: partial(Fsa, [(0, 10**9, 1, 0)], [10**9]),
    "Fsa.batch": lambda: partial(Fsa.batch, [chain()] * 1000),
    "Fsa.read": lambda: partial(Fsa.read, written(chain().write, "chain.fst")),
    "Fsa.from_text": lambda: partial(Fsa.from_text, "0 0 1 1\n" * 10**6),
    "Fsa.draw": lambda: partial(chain().draw, "chain.svg", max_arcs=10**9),
    "Fsa.to_svg": lambda: partial(chain().to_svg, max_arcs=10**9),
    "Symbols.read": lambda: partial(
        Symbols.read, file_of_lines(f"s{id} {id}" for id in range(500_000))
    ),
    "Lexicon": lambda: partial(Lexicon, dict.fromkeys(numerals(100000), "1 2 3"), LETTERS),
    "Lexicon.read": lambda: partial(Lexicon.read, file_of(b"word 1 2\n" * 10**6), LETTERS),
    "Lexicon.spell": lambda: partial(Lexicon.spell, numerals(200_000), LETTERS),
    "NgramLm.estimate": lambda: partial(NgramLm.estimate, map(str, range(10**9)), 3),
    "NgramLm.read": lambda: partial(NgramLm.read, written(unigrams().write, "lm.arpa")),
    "NgramLm.to_fsa": lambda: partial(
        NgramLm.estimate([numerals(20_000)], 2).to_fsa, backoff="exact"
    ),
    "build_l": lambda: partial(pathsum.build_l, Lexicon.spell(numerals(200_000), LETTERS)),
    "build_lg": partial(_spelled, pathsum.build_lg),
    "build_hlg": partial(_spelled, pathsum.build_hlg),
    "rnnt_loss": lambda: partial(
        pathsum.rnnt_loss, uniform(1, 20_000, 2001, 2), [[0] * 2000], gradient=False
    ),
    "Lattice.nbest": lambda: partial(_lattice().nbest, 10**6),
    "Lattice.to_fsa": lambda: _lattice().to_fsa,
}
"""Calls whose work cannot fit."""

_FITTING: dict[str, Callable[[], Callable[..., Any]]] = {
    "ctc_loss": lambda: partial(pathsum.ctc_loss, noise(8000), [2, 3] * 250),
    "align": lambda: partial(pathsum.align, noise(30_000), [2, 3] * 2500),
    "graph_score": lambda: partial(
        pathsum.graph_score, noise(8000), pathsum.ctc_graph([2, 3] * 200)
    ),
    "Aligner.align": lambda: partial(Aligner(LETTERS).align, noise(20_000), "123 " * 500),
    "Aligner": lambda: (
        lambda memory_limit: Aligner(LETTERS, memory_limit=memory_limit).align(
            noise(20_000), "123 " * 500
        )
    ),
    "NgramLm.write": lambda: partial(unigrams().write, "lm.arpa"),
    "Decoder": _tightened(lambda scores, **limit: _wide_decoder(**limit).decode(scores, nbest=2)),
    "Decoder.load": lambda: partial(
        Decoder.load, written(Decoder(graph=chain(400_000)).save, "chain.decoder")
    ),
    "Decoder.decode": _tightened(
        lambda scores, **limit: _wide_decoder().decode(scores, nbest=2, **limit)
    ),
    "Decoder.lattices": _tightened(
        lambda scores, **limit: _wide_decoder().lattices(scores, **limit).nbest(1)
    ),
    "Lattice.rescore": _rescoring,
    "Decoder.stream": _tightened(_streamed),
    "Decoder.feed": _tightened(_fed),
}
"""Calls that checkpoint, narrow their beams or map a file, rather than fail."""


def _limited(prepare: Callable[[], Callable[..., Any]]) -> Step:
    return partial(prepare(), memory_limit=MEMORY_LIMIT)


def budgets() -> Iterator[Case]:
    for calls, error in (_REFUSING, OVER_BUDGET), (_FITTING, None):
        for name, prepare in calls.items():
            # These make a copy of their input, which the limit does not count.
            megabytes = 96 if name.startswith(("Lexicon", "build_")) else 24
            yield Case(f"`{name}`", partial(_limited, prepare), error, megabytes)


GROUPS = {
    "Counts": counts,
    "Large files, bombs and false headers": large_files,
    "Far more work than fits a `memory_limit` of 4 MiB": budgets,
}
