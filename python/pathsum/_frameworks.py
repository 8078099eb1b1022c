"""Checking a framework's version before any of it is relied on."""

import importlib
import re


def require(front: str, framework: str, least: tuple[int, int]) -> None:
    needed = f"{front} needs {framework} {least[0]}.{least[1]} or later"
    remedy = f"run: pip install --upgrade {framework}"
    try:
        version = importlib.import_module(framework).__version__
    except ModuleNotFoundError as error:
        if error.name != framework:
            raise
        raise ModuleNotFoundError(f"{needed}; {remedy}", name=framework) from None
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < least:
        raise ImportError(f"{needed}, but {version} is installed; {remedy}")
