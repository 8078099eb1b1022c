"""The commands in docs/command-line.md do what it says."""

import re
import shlex
from pathlib import Path

import pytest

from pathsum.cli._main import _COMMANDS, _parse

PAGE = (Path(__file__).parents[2] / "docs/command-line.md").read_text()


def blocks(language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL))


def test_each_session_prints_what_is_shown(pathsum_command):
    exec(blocks("python"), {})
    sessions = re.findall(r"^\$ pathsum (.*)\n((?:[^$].*\n)*)", blocks("console"), re.MULTILINE)
    assert len(sessions) == blocks("console").count("$ ") > 0
    for command, shown in sessions:
        outcome = pathsum_command(command)
        assert (outcome.out + outcome.err).split() == shown.split()


def test_the_commands_that_need_downloads_have_real_flags():
    commands = re.findall(r"^pathsum (.*)", blocks("sh"), re.MULTILINE)
    assert commands
    for command in commands:
        assert _parse(shlex.split(command, comments=True))[1].command in _COMMANDS


@pytest.mark.parametrize("command", _COMMANDS)
def test_every_flag_is_in_the_manual(command, pathsum_command):
    flags = set(re.findall(r"--[a-z-]+[a-z]\b(?!-)", pathsum_command(f"{command} --help").out))
    assert flags - set(re.findall(r"--[a-z-]+", PAGE)) == set()
