"""The format version of a module's state. It is a buffer, since safetensors keeps only tensors."""

from typing import Any

import torch


def add_format_version(module: torch.nn.Module, version: int) -> None:
    module.register_buffer("_format_version", torch.tensor(version))


def has_known_version(state: dict[str, Any], prefix: str, known: int, errors: list[str]) -> bool:
    """If not, it adds to `errors`."""
    version = round(float(state.get(prefix + "_format_version", known)))
    if version != known:
        errors.append(
            f"{prefix}_format_version is {version}, but this pathsum reads {known}; upgrade pathsum"
        )
    return version == known
