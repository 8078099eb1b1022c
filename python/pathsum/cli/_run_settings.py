"""All that decides a corpus's results besides its rows, to tell whether a rerun may resume."""

import hashlib
import json
import os
from argparse import Namespace
from pathlib import Path

from ._acoustic_model import model_folder
from ._flags import flag_name
from ._job import Target
from ._journal import Settings

FLAGS_OF_MODELS = (
    "decoder",
    "tokens",
    "model",
    "lexicon",
    "lm",
    "graph",
    "words",
    "hotwords",
    "priors",
)
"""Those that name a file or folder that each worker reads."""

# The first few act through the rows. With more memory, a rerun can do what failed for lack of it.
_FLAGS_THAT_MAY_CHANGE = {
    *("manifest", "transcripts", "references", "inputs", "output", "format", "tune"),
    *("workers", "scheduler", "threads", "device", "memory_limit", "quiet"),
}
_FILES_OF_A_MODEL = "*.safetensors", "*.bin", "*.model", "*config.json", "*token*.json", "vocab.*"
"""Others come and go: a folder from training has logs, and often results."""


def run_settings(flags: Namespace, targets: list[Target], folder: str) -> Settings:
    """Files go by their contents, and outputs are named from `folder`, so all can be moved."""
    settings: Settings = {
        flag_name(name): _contents(name, value) if name in FLAGS_OF_MODELS else _plain(value)
        for name, value in vars(flags).items()
        if name not in _FLAGS_THAT_MAY_CHANGE and value is not None and value != []
    }
    settings["command"] = settings.pop("--command")
    settings["-o"] = sorted(
        f"{path if path == '-' else os.path.relpath(path, folder)} as {format}"
        for path, format, _ in targets
    )
    return settings


def _plain(value: object) -> object:
    """JSON has no infinity."""
    return repr(value) if isinstance(value, float) else value


def _contents(flag: str, path: str) -> str:
    if flag == "model" and not os.path.exists(path):
        return f"{path} at {model_folder(path).name}"  # the hub's cache names it for its commit
    files = [Path(path)]
    if os.path.isdir(path):
        files = sorted({file for pattern in _FILES_OF_A_MODEL for file in Path(path).glob(pattern)})
    elif os.path.exists(path) and not os.path.isfile(path):
        return "a pipe"
    digest = hashlib.sha256()
    for file in files:
        with file.open("rb") as stream:
            while block := stream.read(1 << 20):
                digest.update(block)
    return f"sha256 {digest.hexdigest()}"


def differences(before: Settings, now: Settings) -> list[str]:
    def worded(value: object) -> str:
        if value is None:
            return "not given"
        return (value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))[:80]

    return [
        f"{name} has other contents"
        if all(str(each.get(name)).startswith("sha256 ") for each in (before, now))
        else f"{name} was {worded(before.get(name))}, and is {worded(now.get(name))}"
        for name in sorted(before.keys() | now.keys())
        if before.get(name) != now.get(name)
    ]
