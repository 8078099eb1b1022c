"""docs/api is what the sources give, and they explain every public name."""

import importlib

import pytest
from front_adapters import require
from manual_pages import ROOT

pytest.importorskip("griffe")
pytest.importorskip("clang.cindex")


@pytest.fixture(scope="module")
def reference():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT / "scripts")
        return importlib.import_module("api_reference")


@pytest.fixture(scope="module")
def pages(reference):
    return reference.read_sources()


def test_it_is_current(reference, pages):
    assert {path.name for path in reference.FOLDER.iterdir()} == set(pages)
    stale = [
        name
        for name, sections in pages.items()
        if (reference.FOLDER / name).read_text("utf-8") != reference.page_text(name, sections)
    ]
    assert stale == [], "run scripts/reference"


def test_every_public_name_has_text(pages):
    sections = [section for sections in pages.values() for section in sections]
    assert [section.name for section in sections if not section.text] == []
    assert [
        f"{section.name}: {name}"
        for section in sections
        for entry in section.entries
        for name in entry.undocumented()
    ] == []


@pytest.mark.parametrize("front", ["pathsum", "torch", "jax", "tensorflow", "keras", "k2"])
def test_it_has_every_name_that_importing_gives(pages, front):
    if front in ("jax", "tensorflow", "keras"):
        require(front)
    module = importlib.import_module(front if front == "pathsum" else f"pathsum.{front}")
    own, *submodules = pages[f"{front}.md"]
    listed = [entry.name for entry in own.entries] + [
        each.name.split(".")[-1] for each in submodules
    ]
    assert set(listed) == {name for name in module.__all__ if not name.startswith("__")}
