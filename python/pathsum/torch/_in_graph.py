"""Imported only while compiling, because `allow_in_graph` takes over a second to load."""

from typing import Any

import torch

from ._ctc_op import Forward, Settings


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def run_ctc_forward(*arguments: Any) -> Any:
    """The `Function`, with flat arguments, for a transform inside a compiled graph."""
    return Forward.run(*arguments[:5], Settings(*arguments[5:]))


@torch.compiler.disable  # type: ignore[untyped-decorator]
def run_eagerly(function: Any, *arguments: Any, **keywords: Any) -> Any:
    return function(*arguments, **keywords)
