"""DOT and SVG."""

import itertools
import math
import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest
from automata_truth import random_fsa

from pathsum import EPSILON, FINAL, Fsa, LimitError

AWKWARD = ["<script>", "&amp;", '"];', "\\N\\", "]]>", "a\nb", "\0", " ", "", "ε", "日本"]
SHOWN = [*AWKWARD[:5], "a<U+000A>b", "<U+0000>", "' '", "''", "'ε'", "日本"]


def elements(svg, tag):
    return list(ElementTree.fromstring(svg).iterfind(f".//{{*}}{tag}"))


def texts(svg):
    return sorted(element.text for element in elements(svg, "text"))


def points(text):
    return [complex(float(x), float(y)) for x, y in re.findall(r"([-\d.]+),([-\d.]+)", text)]


def awkward():
    return Fsa([(0, 1, id, 0) for id in range(len(AWKWARD))], [1], input_symbols=AWKWARD)


def test_what_a_drawing_says(tmp_path):
    arcs = [(0, 1, 0, EPSILON, -0.123456), (1, 1, 7, 1, 0), (1, 2, FINAL, FINAL, -2)]
    fsa = Fsa(arcs, input_symbols=["a"], output_symbols=["x", "y"])
    assert texts(fsa.to_svg()) == ["-2", "0", "1", "7:y", "a:ε/-0.1235"]
    assert '0 -> 1 [label = "a:ε/-0.1235"]' in fsa.to_dot()
    assert '1 [label = "1/-2", shape = doublecircle]' in fsa.to_dot()
    for name, drawing in [("a.svg", fsa._repr_svg_()), ("a.DOT", fsa.to_dot())]:
        fsa.draw(tmp_path / name)
        assert (tmp_path / name).read_text("utf-8") == drawing
    with pytest.raises(ValueError, match="dot -Tpdf"):
        fsa.draw(tmp_path / "a.pdf")
    assert texts(Fsa().to_svg()) == ["no states"]
    assert texts(Fsa.batch([]).to_svg()) == ["no automata"]
    assert {"automaton 0", "automaton 1: no states"} < set(texts(Fsa.batch([fsa, Fsa()]).to_svg()))


@pytest.mark.parametrize("seed", range(30))
def test_arrows_join_the_right_states_and_nothing_overlaps(seed):
    fsa = random_fsa(
        seed, states=3 + seed // 2, arcs=2 + seed, cyclic=seed % 3, transducer=seed % 2
    )
    svg = fsa.to_svg()
    circles = [[float(c.get(name)) for name in ("cx", "cy", "r")] for c in elements(svg, "circle")]
    centres = list(dict.fromkeys(complex(x, y) for x, y, _ in circles))
    radius = circles[0][2]
    assert len(centres) == fsa.num_states - 1

    def state_at(point):
        (state,) = (
            s for s, centre in enumerate(centres) if abs(abs(point - centre) - radius) < 0.3
        )
        return state

    drawn = [
        (state_at(points(path.get("d"))[0]), state_at(points(head.get("points"))[1]))
        for path, head in zip(elements(svg, "path"), elements(svg, "polygon"), strict=True)
    ]
    plain = fsa.labels != FINAL
    assert sorted(drawn) == sorted({*zip(fsa.sources[plain], fsa.destinations[plain], strict=True)})

    page = ElementTree.fromstring(svg)
    boxes = [
        (float(t.get("x")), float(t.get("y")), 3.6 * len(t.text)) for t in elements(svg, "text")
    ]
    for x, y, half in boxes:
        assert half <= x <= float(page.get("width")) - half
        assert 9 <= y <= float(page.get("height")) - 8
    for (x, y, half), (other_x, other_y, other_half) in itertools.combinations(boxes, 2):
        assert abs(x - other_x) >= half + other_half or abs(y - other_y) >= 12


def test_symbols_stay_text_in_svg():
    assert texts(awkward().to_svg()) == sorted(["0", "1", *SHOWN])
    assert "\ufffd" in texts(awkward().with_symbols(["\uffff"]).to_svg())


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
def test_symbols_stay_text_in_graphviz():
    dot = Fsa.batch([awkward(), Fsa()]).to_dot().encode()
    svg = subprocess.run(["dot", "-Tsvg"], input=dot, capture_output=True, check=True).stdout
    assert texts(svg) == sorted(["0", "1", "automaton 0", "automaton 1: no states", *SHOWN])


def test_a_large_automaton():
    chain = Fsa([(state, state + 1, 1, -math.inf) for state in range(2000)], [2000])
    assert chain._repr_svg_() is None
    for draw in (chain.to_dot, chain.to_svg, Fsa([], [10_000]).to_svg):
        with pytest.raises(LimitError, match="max_arcs is 1000"):
            draw()
    assert len(elements(chain.to_svg(max_arcs=3000), "path")) == 2000
    with pytest.raises(LimitError, match="memory_limit"):
        chain.to_svg(max_arcs=3000, memory_limit=10_000)
