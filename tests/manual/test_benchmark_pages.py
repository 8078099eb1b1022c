"""The pages show the kept benchmark results, and only a whole run replaces those."""

import importlib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture
def pages(monkeypatch):
    pytest.importorskip("matplotlib")
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return importlib.import_module("pages")


def test_the_pages_are_current(pages):
    for page in pages.PAGES:
        text = page.read_text("utf-8")
        assert ("<!-- results" if page.name == "corpora.md" else "<!-- headlines") in text
        assert pages.filled(text) == text, "run scripts/benchmark --pages"


def test_a_place_takes_its_tables_or_stays_as_it_is(pages, tmp_path):
    table = "| a | ratio |\n|---|--:|\n| max | 2.5x |\n"
    (tmp_path / "taken.md").write_text(f"### First\n\n{table}\n### Second\n\n| b |\n|---|\n")
    absent = "<!-- results: absent: * -->\nas it was\n<!-- end -->\n"
    page = pages.filled(f"<!-- results: taken: F* -->\nstale\n<!-- end -->\n{absent}", tmp_path)
    assert "| max | 2.5\N{MULTIPLICATION SIGN} |" in page
    assert "stale" not in page
    assert "Second" not in page
    assert page.endswith(absent)
    with pytest.raises(ValueError, match="no table whose title matches 'Third'"):
        pages.filled("<!-- results: taken: Third -->\n<!-- end -->", tmp_path)


@pytest.mark.parametrize(
    ("ending", "arguments", "passed", "kept"),
    [
        ("", [], True, True),
        ("print_left_out('k2', 'it is absent')", [], True, False),
        ("raise SystemExit(1)", [], False, False),
        ("", ["--only", "this"], True, False),
    ],
)
def test_only_a_whole_run_is_kept(pages, tmp_path, monkeypatch, ending, arguments, passed, kept):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "benchmarks"))
    script = tmp_path / "race.py"
    script.write_text(
        f"from markdown_tables import *\nprint_header('T', 'ms')\nprint_row(['1,234.5'])\n{ending}"
    )
    run = importlib.import_module("run").run
    assert run(script, arguments, tmp_path / "kept", tmp_path / "other") == passed
    [results] = tmp_path.glob("*/race.md")
    assert results.parent.name == ("kept" if kept else "other")
    [table] = pages.tables(results)
    assert table.cells("ms") == ["1,234.5"]
