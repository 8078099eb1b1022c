"""Fast, exact sums over the paths of weighted automata, for speech and handwriting recognition.

This package needs NumPy only. `pathsum.torch` has the losses for PyTorch.
"""

from ._algebra import *
from ._arc_maps import RaggedArcMap
from ._backends import Backend, backends
from ._core import __version__
from ._ctc import ctc_loss
from ._errors import LimitError, PathsumWarning
from ._fsa import EPSILON, FINAL, Fsa
from ._builders import *
from ._graphs import *
from ._lexicon import *
from ._ngram import *
from ._optimize import *
from ._paths import *
from ._tokens import *
from ._self_check import self_check
from ._symbols import Symbols

__all__ = [
    "Backend",
    "LimitError",
    "PathsumWarning",
    "__version__",
    "backends",
    "ctc_loss",
    "self_check",
]
