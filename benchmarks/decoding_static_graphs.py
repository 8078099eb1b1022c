"""Kaldi's and k2's decoding graphs for books3, each made by that toolkit's own operations."""

import shutil
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from decoding_graph import (
    BACKOFF_TOKEN,
    KALDI_ROUTE,
    TOKENS,
    recipe_parts,
    run_program,
    write_kaldi_inputs,
)
from decoding_workloads import arpa_file, cached
from measuring import in_fresh_process

from pathsum import EPSILON, Fsa, NgramLm

K2_GRAMMAR_ROUTE = [KALDI_ROUTE[0], "fstprint G.fst G.txt"]


@cache
def word_names() -> list[str]:
    """By output label, in both graphs."""

    def write(path: Path) -> None:
        words, _, _ = recipe_parts(NgramLm.read(arpa_file()))
        path.write_text("\n".join(["<eps>", *words]))

    return cached("words.txt", write).read_text().split()


def vocabulary() -> list[str]:
    """Without <eps> and #0."""
    return word_names()[1:-1]


def write_inputs(folder: Path) -> None:
    """Everything that does not depend on the model's n-grams."""
    (folder / "lm.arpa").symlink_to(arpa_file().resolve())
    write_kaldi_inputs(folder, spare_separators=True)
    lexicon = Fsa.read(folder / "L.fst")
    labels, outputs = (
        np.where(ids == EPSILON, 0, ids) for ids in (lexicon.labels, lexicon.outputs)
    )
    arcs = np.column_stack([lexicon.sources, lexicon.destinations, labels, np.zeros_like(labels)])
    np.savez(folder / "L.npz", arcs=arcs, outputs=outputs)


def k2_hlg(folder: Path) -> Any:
    """The operations of icefall's recipe, once K2_GRAMMAR_ROUTE has run in the folder."""
    import k2
    import torch

    parts = {name: torch.from_numpy(array) for name, array in np.load(folder / "L.npz").items()}
    lexicon = k2.Fsa(parts["arcs"], aux_labels=parts["outputs"])
    # arpa2fst outputs no #0, so only the tokens' side has a symbol to remove.
    grammar = k2.Fsa.from_openfst((folder / "G.txt").read_text(), acceptor=False)
    graph = k2.compose(k2.arc_sort(lexicon), k2.arc_sort(grammar))
    graph = k2.connect(k2.determinize(k2.connect(graph)))
    graph.labels = graph.labels.masked_fill(graph.labels == BACKOFF_TOKEN, 0)
    graph = k2.connect(k2.remove_epsilon(graph))
    graph.aux_labels = graph.aux_labels.remove_values_eq(0)
    graph = k2.compose(k2.ctc_topo(len(TOKENS) - 1), k2.arc_sort(graph))
    return k2.arc_sort(k2.connect(graph))


def _save_k2_hlg(folder: Path, path: Path) -> None:
    import torch

    graph = k2_hlg(folder)
    words = graph.aux_labels
    torch.save([graph.as_dict()["arcs"], words.shape.row_splits(1), words.values], path)


def _built(name: str, commands: list[str], finish: Callable[[Path, Path], object]) -> Path:
    def write(path: Path) -> None:
        print(f"Building {name}, once.", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            in_fresh_process(write_inputs, Path(folder))
            for command in commands:
                run_program(command, Path(folder))
            finish(Path(folder), path)

    return cached(name, write)


def kaldi_graph() -> Fsa:
    path = _built("TLG.fst", KALDI_ROUTE, lambda folder, to: shutil.move(folder / "TLG.fst", to))
    return Fsa.read(path, labels="shifted")


def k2_graph(k2: Any) -> Any:
    """As an Fsa of that library: k2, or pathsum.k2."""
    import torch

    path = _built("HLG.pt", K2_GRAMMAR_ROUTE, lambda *paths: in_fresh_process(_save_k2_hlg, *paths))
    arcs, row_splits, words = torch.load(path, weights_only=True)
    shape = k2.ragged.create_ragged_shape2(row_splits, cached_tot_size=len(words))
    return k2.Fsa(arcs, aux_labels=k2.RaggedTensor(shape, words))
