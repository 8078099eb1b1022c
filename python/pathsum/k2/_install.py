"""Standing in for k2, and for its extension module `_k2`, in `sys.modules`."""

import struct
import sys
from pathlib import Path
from types import ModuleType

import torch
from torch import Tensor

from . import ragged, version
from ._algorithms import DeterminizeWeightPushingType
from ._arcs import RaggedArc
from ._dense import raw_intersect_dense, raw_intersect_dense_pruned
from ._modules import SUBMODULES, module_of
from ._symbol_table import SymbolTable

_PICKLED = {ragged.RaggedTensor: "_k2.ragged", SymbolTable: "k2.symbol_table"}
"""The classes in a saved graph, and the modules where k2 has them."""


STAND_INS = str(Path(__file__).with_name("_stand_ins"))
"""A folder for `sys.path`, which is how processes that `multiprocessing` spawns inherit this."""


def _float_as_int(f: float) -> int:
    return int(struct.unpack("i", struct.pack("f", f))[0])


def _int_as_float(i: int) -> float:
    return float(struct.unpack("f", struct.pack("i", i))[0])


def _as_int(tensor: Tensor) -> Tensor:
    return tensor.view(torch.int32)


def _as_float(tensor: Tensor) -> Tensor:
    return tensor.view(torch.float32)


def _extension() -> ModuleType:
    """What programs are known to use of `_k2`. The rest is k2's own affair."""
    return module_of(
        "_k2",
        {
            "DeterminizeWeightPushingType": DeterminizeWeightPushingType,
            "RaggedArc": RaggedArc,
            "RaggedShape": ragged.RaggedShape,
            "as_float": _as_float,
            "as_int": _as_int,
            "float_as_int": _float_as_int,
            "int_as_float": _int_as_float,
            "intersect_dense": raw_intersect_dense,
            "intersect_dense_pruned": raw_intersect_dense_pruned,
            "ragged": ragged,
            "version": version,
        },
    )


def allow_in_safe_loads() -> None:
    """Lets `torch.load` read saved graphs with `weights_only`, under the classes' present names."""
    torch.serialization.add_safe_globals(list(_PICKLED))


def install() -> None:
    """Makes `import k2`, `import _k2` and k2's pickles give pathsum's, here and in its workers.

    Graphs that are saved afterwards load in k2 too. Call it before anything imports k2.
    """
    package = sys.modules["pathsum.k2"]
    if sys.modules.get("k2") is package:
        return
    if sys.modules.get("k2") is not None or sys.modules.get("_k2") is not None:
        raise RuntimeError("pathsum.k2.install: k2 itself has been imported; call install() first")
    sys.path.insert(0, STAND_INS)
    extension = _extension()
    extension.__path__ = []
    sys.modules.update({f"k2.{name}": sys.modules[f"pathsum.k2.{name}"] for name in SUBMODULES})
    sys.modules.update(
        {"k2": package, "_k2": extension, "_k2.ragged": ragged, "_k2.version": version}
    )
    for kind, module in _PICKLED.items():
        if torch.__version__ >= "2.6":  # before that, a class has only its present name
            torch.serialization.add_safe_globals([(kind, f"{kind.__module__}.{kind.__name__}")])
        kind.__module__ = module
