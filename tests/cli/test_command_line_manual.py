"""The manual explains every flag. tests/manual runs its samples."""

import re

import pytest
from manual_pages import ROOT

from pathsum.cli._main import _COMMANDS


@pytest.mark.parametrize("command", _COMMANDS)
def test_every_flag_is_in_the_manual(command, pathsum_command):
    page = (ROOT / "docs/command-line.md").read_text("utf-8")
    flags = set(re.findall(r"--[a-z-]+[a-z]\b(?!-)", pathsum_command(f"{command} --help").out))
    assert flags - set(re.findall(r"--[a-z-]+", page)) == set()
