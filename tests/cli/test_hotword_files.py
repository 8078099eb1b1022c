"""Hotwords as people save them."""

import json
from pathlib import Path

import numpy as np
import pytest

from pathsum.cli._hotword_file import DEFAULT_BOOST, given_hotwords


@pytest.fixture
def read(tmp_path):
    def run(text):
        (tmp_path / "hot").write_bytes(text.encode())
        return given_hotwords([], str(tmp_path / "hot"))

    return run


@pytest.mark.parametrize(
    "text",
    [
        "New York :8\ncafé\nRoute 66 :2.5\n",
        "New  York:8\ncafé \nRoute 66 :2,5",
        "# exported today\nNew York\t8E+00\r\ncafé\t\r\n\t\r\nRoute 66\t2,5\r\n",
        'Word\tBoost\n"New York"\t"8"\n"café"\nRoute 66\t:2.5',
        "New York,8\ncafé,\nRoute 66,2.5\n,\n",
        "phrase;weight\nNew York;8\ncafé;\nRoute 66;2,5\n",
    ],
)
def test_every_form_gives_the_same_hotwords(text, read):
    assert read(text) == {"New York": 8, "café": DEFAULT_BOOST, "Route 66": 2.5}


def test_the_command_boosts_by_a_tables_second_column(pathsum_command, frames):
    np.save("one.npy", frames("cat"))
    Path("hot.csv").write_text("word,boost\ncat,2.5\n")
    command = "decode one.npy --tokens tokens.txt --format jsonl"
    plain, boosted = (pathsum_command(command + more).out for more in ("", " --hotwords hot.csv"))
    assert json.loads(boosted)["score"] - json.loads(plain)["score"] == pytest.approx(2.5, abs=1e-4)


@pytest.mark.parametrize("phrase", ["John 3:16", "10,000", "Paris, Texas", "#tag", "re: cats"])
def test_punctuation_stays_in_a_phrase(phrase, read):
    assert read(phrase) == {phrase: DEFAULT_BOOST}
    assert read(f"{phrase} :2,5") == {phrase: 2.5}


@pytest.mark.parametrize("boost", ["n/a", "NaN", "8\tchecked"])
def test_a_boost_that_is_no_number_is_named(boost, read):
    with pytest.raises(ValueError, match=r"hot: line 2: the boost of 'b' is .*, not a number"):
        read(f"a\t1\nb\t{boost}\n")
