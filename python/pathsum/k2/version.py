"""`k2.version`: the release of k2 whose interface this is, and the pathsum that provides it."""

from .. import _core

__all__ = [
    "__build_type__",
    "__dev_version__",
    "__git_date__",
    "__git_sha1__",
    "__version__",
    "with_cuda",
]

__version__ = "1.24.4"
__dev_version__ = f"{__version__}+pathsum.{_core.__version__}"
__build_type__ = "Release"
# Programs log these two. There is no commit of k2 to name.
__git_sha1__ = f"pathsum-{_core.__version__}"
__git_date__ = ""
with_cuda = _core.HAS_CUDA
"""Whether the CUDA back end was built."""

if __name__ == "__main__":
    print(f"k2's interface {__version__}, from pathsum {_core.__version__}; CUDA: {with_cuda}")
