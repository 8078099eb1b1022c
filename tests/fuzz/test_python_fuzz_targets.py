"""The fuzz targets still reach their parsers. What they found is kept in each parser's tests."""

import importlib
from pathlib import Path

import pytest

FOLDER = Path(__file__).parent


@pytest.mark.parametrize("name", sorted(path.stem for path in FOLDER.glob("fuzz_*.py")))
def test_every_seed_is_read_and_its_halves_do_no_harm(name, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(FOLDER)
    monkeypatch.chdir(tmp_path)
    target = importlib.import_module(name)
    for seed in target.seeds():
        assert target.check(seed), seed
        target.check(seed[: len(seed) // 2])
        target.check(seed[len(seed) // 2 :])
