"""The `pathsum` command. docs/command-line.md describes it; its modules are private."""

from ._main import main

__all__ = ["main"]
