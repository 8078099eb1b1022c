"""Dependencies point one way: a layer may use itself and those before it."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "python/pathsum"

# `io` reads and writes `lang`'s types, and `lang` splits text as `io` does, so they are one layer.
CPP_LAYERS = [["core"], ["fsa"], ["io", "lang"], ["loss"], ["align"], ["decode"]]
PUBLIC_HEADERS = {
    "core": "array backends context error targets",
    "fsa": "algebra fsa fsa_formats optimize paths symbols",
    "lang": "builders graphs lexicon ngram tokens",
    "loss": "ctc graph_score mmi transducer",
    "align": "align spans",
    "decode": "decoder hypothesis",
}
PYTHON_LAYERS = [
    "_core _errors _arguments _versions _frameworks _backends _files "
    "_arrays _devices _gpu_array _tensors",
    "_fsa _arc_maps _arc_rows _symbols _operation _algebra _optimize _paths "
    "_fsa_formats _k2_file _torch_file",
    "_tokens _token_json _token_list _lexicon _ngram _builders _graphs",
    "_ctc _graph_score _mmi _transducer _prior_defaults",
    "_align _alignment _spans",
    "_decoder _hotwords _hypothesis _lattice",
    "_self_check __init__",
    "_graph_fronts",
    "torch",
    "jax",
    "tensorflow",
    "keras",
    "k2",
    "cli __main__",
]
# An `Fsa` may hold its scores as a PyTorch tensor. Only then are these imports made.
PYTHON_EXCEPTIONS = {("_fsa", "torch"), ("_operation", "torch"), ("_paths", "torch")}
# The fronts that a framework may be imported by as soon as they are.
FRAMEWORKS = {
    "torch": {"_tensors", "torch", "k2"},
    "jax": {"jax"},
    "tensorflow": {"tensorflow"},
    "keras": {"keras"},
}


def ranks_of(layers):
    return {name: rank for rank, names in enumerate(layers) for name in names}


def test_cpp_includes():
    ranks = ranks_of(CPP_LAYERS)
    for layer, names in PUBLIC_HEADERS.items():
        ranks |= {f"pathsum/{name}.h": ranks[layer] for name in names.split()}

    def rank_of(name):
        return ranks[name if name.startswith("pathsum/") else name.partition("/")[0]]

    wrong = []
    for folder in ROOT / "src", ROOT / "include":
        for path in folder.rglob("*.*"):
            name = path.relative_to(folder).as_posix()
            for used in re.findall(r'^#include "(.+)"', path.read_text("utf-8"), re.MULTILINE):
                leaks = folder.name == "include" and not used.startswith("pathsum/")
                if leaks or rank_of(used) > rank_of(name):
                    wrong.append(f"{name} includes {used}")
    assert wrong == []


def imports_of(path, nodes):
    """The full name of each thing that these statements import, split at its dots."""
    package = list(path.relative_to(PACKAGE.parent).parts[:-1])
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            start = package[: len(package) + 1 - node.level] if node.level else []
            source = start + (node.module.split(".") if node.module else [])
            yield from ([*source, alias.name] for alias in node.names)


def python_modules():
    for path in PACKAGE.rglob("*.py"):
        part = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        yield path, part, ast.parse(path.read_text("utf-8"))


def test_python_imports():
    ranks = ranks_of(names.split() for names in PYTHON_LAYERS)
    upward = set()
    for path, part, tree in python_modules():
        assert part in ranks, f"give {part} a layer"
        for top, used, *_ in (name for name in imports_of(path, ast.walk(tree)) if len(name) > 1):
            is_module = (PACKAGE / used).is_dir() or used in ranks
            if top == "pathsum" and ranks[used if is_module else "__init__"] > ranks[part]:
                upward.add((part, used))
    assert upward == PYTHON_EXCEPTIONS


def test_only_its_own_fronts_need_a_framework():
    users = {framework: set() for framework in FRAMEWORKS}
    for path, part, tree in python_modules():
        for top, *_ in imports_of(path, tree.body):
            if top in users:
                users[top].add(part)
    assert users == FRAMEWORKS
