"""Pictures of automata, as objects of the `graphviz` package, which is what k2's callers expect."""

import os
import tempfile
from pathlib import Path
from typing import Any

from ._fsa import Fsa
from ._ragged_tensor import RaggedTensor
from ._results import checked


def _name(label: int, table: Any) -> str:
    if label == 0:
        return "ε"
    return str(table[label] if table is not None and label in table else label)


def _captions(fsa: Fsa) -> list[str]:
    inputs, outputs = (getattr(fsa, name, None) for name in ("labels_sym", "aux_labels_sym"))
    captions = [_name(label, inputs) for label in fsa.labels.tolist()]
    if (aux_labels := getattr(fsa, "aux_labels", None)) is not None:
        rows = (
            aux_labels.tolist()
            if isinstance(aux_labels, RaggedTensor)
            else aux_labels[:, None].tolist()
        )
        written = [",".join(_name(label, outputs) for label in row or [0]) for row in rows]
        captions = [f"{read}:{output}" for read, output in zip(captions, written, strict=True)]
    scores = [f"{round(score, 2) + 0.0:g}" for score in fsa.scores.tolist()]
    return [f"{caption}/{score}" for caption, score in zip(captions, scores, strict=True)]


def to_dot(fsa: Fsa, title: str | None = None) -> Any:
    """A `graphviz.Digraph` of one automaton, named by its `labels_sym` and `aux_labels_sym`."""
    try:
        import graphviz
    except ImportError as error:
        raise ImportError("k2.to_dot needs the graphviz package: pip install graphviz") from error
    arcs = checked("k2.to_dot", fsa)
    if arcs._is_batch:
        raise ValueError("k2.to_dot: this is a batch; give one automaton, such as fsas[0]")

    def literal(text: str) -> Any:
        return graphviz.escape(text.replace("&", "&amp;"))

    heading = {} if title is None else {"label": literal(title)}
    picture = graphviz.Digraph(
        "WFST" if hasattr(fsa, "aux_labels") else "WFSA",
        graph_attr={"rankdir": "LR", **heading},
        node_attr={"shape": "circle"},
    )
    if arcs.dim0():
        picture.node("0", style="bold")
        picture.node(str(arcs.dim0() - 1), shape="doublecircle")
    for row, caption in zip(arcs.values().tolist(), _captions(fsa), strict=True):
        picture.edge(str(row[0]), str(row[1]), literal(caption))
    return picture


def draw(fsa: Fsa, filename: str | None, title: str | None) -> Any:
    picture = to_dot(fsa, title)
    if filename:
        path = Path(filename).resolve()
        if not path.suffix:
            raise ValueError(f"k2.Fsa.draw: {filename} needs a suffix, such as .svg, .png or .pdf")
        drawn = picture.pipe(format=path.suffix[1:].lower())
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            Path(folder, path.name).write_bytes(drawn)
            os.replace(Path(folder, path.name), path)
    return picture
