"""What pathsum promises is what public_names.txt lists, and is all documented."""

import importlib
import inspect

import pytest
from front_adapters import require
from public_names import (
    COMMAND,
    PROPERTIES,
    current_lines,
    is_ours,
    members_of,
    promised_lines,
    sections,
)

PROMISED = promised_lines()
MODULES = [name for name in PROMISED if name != COMMAND]


def imported(name):
    if name in ("pathsum.jax", "pathsum.tensorflow", "pathsum.keras"):
        require(name.removeprefix("pathsum."))
    importlib.import_module("pathsum.k2")  # which makes its own submodules
    return importlib.import_module(name)


def exported(module):
    return {name: getattr(module, name) for name in module.__all__}


def test_every_public_module_is_listed():
    assert sections() == list(PROMISED)


@pytest.mark.parametrize("section", PROMISED)
def test_names_and_signatures_are_as_promised(section):
    """After adding to them, run: python tests/public_names.py"""
    if section != COMMAND:
        imported(section)
    assert current_lines(section) == PROMISED[section]


@pytest.mark.parametrize("name", MODULES)
def test_nothing_else_of_pathsums_can_be_imported(name):
    module = imported(name)
    plain = {key: value for key, value in vars(module).items() if not key.startswith("_")}
    ours = {key for key, value in plain.items() if is_ours(value) or isinstance(value, (int, str))}
    assert ours <= set(module.__all__)


@pytest.mark.parametrize("name", MODULES)
def test_classes_pickle_under_public_names(name):
    """A private module could then never be renamed."""
    classes = filter(inspect.isclass, exported(imported(name)).values())
    assert [cls for cls in classes if "._" in cls.__module__] == []


@pytest.mark.parametrize("name", MODULES)
def test_everything_has_a_docstring(name):
    things = {key: each for key, each in exported(imported(name)).items() if callable(each)}
    for key, cls in list(things.items()):
        members = members_of(cls) if inspect.isclass(cls) else {}
        things |= {
            f"{key}.{member_name}": member
            for member_name, member in members.items()
            if not member_name.startswith("_")
            and (inspect.isroutine(member) or isinstance(member, PROPERTIES))
        }
    assert [key for key, thing in things.items() if not thing.__doc__] == []
