"""The format version of what is pickled, or kept in a config."""

from collections.abc import Mapping
from typing import Any


def check_version(what: str, state: Mapping[str, Any], latest: int) -> None:
    if state["version"] > latest:
        raise ValueError(
            f"this stored {what} has version {state['version']}, but this pathsum reads up to "
            f"{latest}; upgrade pathsum"
        )
