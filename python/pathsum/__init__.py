"""Fast, exact sums over the paths of weighted automata, for speech and handwriting recognition.

This package needs NumPy only. `pathsum.torch` has the losses for PyTorch.
"""

from ._algebra import (
    arc_sort,
    closure,
    compose,
    concat,
    connect,
    intersect,
    invert,
    project,
    replace,
    reverse,
    top_sort,
    union,
)
from ._align import Aligner, align
from ._alignment import Alignment, PaddedAlignment
from ._arc_maps import RaggedArcMap
from ._backends import Backend, backends
from ._builders import ctc_graph, ctc_topology, linear_fsa
from ._core import __version__
from ._ctc import ctc_loss
from ._decoder import Decoder
from ._errors import LimitError, PathsumWarning
from ._fsa import EPSILON, FINAL, Fsa
from ._graph_score import graph_score
from ._graphs import build_hlg, build_l, build_lg
from ._hypothesis import Hypothesis
from ._lattice import Lattice, Stream
from ._lexicon import Lexicon
from ._ngram import NgramLm
from ._optimize import determinize, minimize
from ._paths import ScoredPath, list_paths, prune, push, remove_epsilon, shortest_paths, total_score
from ._self_check import self_check
from ._spans import LineSpan, TokenSpan, WordSpan
from ._symbols import Symbols
from ._tokens import Tokens
from ._transducer import rnnt_loss

__all__ = [
    "EPSILON",
    "FINAL",
    "Aligner",
    "Alignment",
    "Backend",
    "Decoder",
    "Fsa",
    "Hypothesis",
    "Lattice",
    "Lexicon",
    "LimitError",
    "LineSpan",
    "NgramLm",
    "PaddedAlignment",
    "PathsumWarning",
    "RaggedArcMap",
    "ScoredPath",
    "Stream",
    "Symbols",
    "TokenSpan",
    "Tokens",
    "WordSpan",
    "__version__",
    "align",
    "arc_sort",
    "backends",
    "build_hlg",
    "build_l",
    "build_lg",
    "closure",
    "compose",
    "concat",
    "connect",
    "ctc_graph",
    "ctc_loss",
    "ctc_topology",
    "determinize",
    "graph_score",
    "intersect",
    "invert",
    "linear_fsa",
    "list_paths",
    "minimize",
    "project",
    "prune",
    "push",
    "remove_epsilon",
    "replace",
    "reverse",
    "rnnt_loss",
    "self_check",
    "shortest_paths",
    "top_sort",
    "total_score",
    "union",
]
