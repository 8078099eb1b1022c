"""`python -m pathsum.k2 script.py [arguments]`, or `-m module [arguments]`: runs a k2 program."""

import os
import runpy
import sys

from ._install import STAND_INS, install

_USAGE = """usage: python -m pathsum.k2 (SCRIPT | -m MODULE) [ARGUMENT ...]

Runs a Python program in which `import k2` gives pathsum.k2."""


def main() -> None:
    arguments = sys.argv[1:]
    is_module = arguments[:1] == ["-m"]
    sys.argv = arguments[is_module:]
    if arguments[:1] in (["-h"], ["--help"]):
        print(_USAGE)
        return
    if not sys.argv:
        raise SystemExit(_USAGE)
    if not is_module and not os.path.exists(sys.argv[0]):
        raise SystemExit(f"pathsum.k2: there is no file {sys.argv[0]!r}")
    if not is_module:
        sys.path[0] = os.path.dirname(os.path.realpath(sys.argv[0]))
    install()
    # For launchers such as torchrun, which start new interpreters.
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [STAND_INS, os.getenv("PYTHONPATH")]))
    if is_module:
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    else:
        runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    main()
