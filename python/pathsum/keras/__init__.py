"""pathsum for Keras 3, on its TensorFlow, JAX and PyTorch back ends."""

from .. import _frameworks

_frameworks.require("pathsum.keras", "keras", least=(3, 0))

from ._ctc import CTC  # noqa: E402

__all__ = ["CTC"]
