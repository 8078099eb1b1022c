"""The manual's samples run, and print what it shows. docs/development.md has the conventions."""

import contextlib
import csv
import io
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from automata_truth import shared_data
from front_adapters import require
from manual_pages import ROOT, WRITTEN_PAGES, blocks_of, page_name

CPP_PREFIX = ROOT / "build/cpp-prefix"
SOURCE_FILES = {"cpp": "main.cpp", "cmake": "CMakeLists.txt"}
NEEDED_PACKAGES = {"jax-and-tensorflow.md": ["jax", "tensorflow", "keras"]}

ACCOUNTED_FOR = {
    r"pip install ": "it builds the package, as scripts/test does before these tests",
    r"pip wheel ": "scripts/test-packages builds one, and installs it",
    r"scripts/test\b": "it is the command that runs these tests",
    r"scripts/example\b": "it sets up, and runs what tests/test_examples.py does",
    r"scripts/benchmark\b": "it takes an hour; test_benchmark_pages.py runs its own parts",
    r"python scripts/gpu_check\.py": "it needs a GPU",
    r"cmake .*\bbuild/cpp\b": "scripts/test-cpp builds and installs the library, and the examples",
    r"build/cpp-example/decode_example ": "tests/test_cpp_example.py runs it",
}
"""The starts of the lines of `sh` blocks that cannot run here, and why."""


def commands_of(block):
    lines = block.replace("\\\n", " ").splitlines()
    return [line for line in lines if shlex.split(line, comments=True)]


def needs_model(command):
    return "--model" in shlex.split(command, comments=True)


def shell(command):
    """What it prints."""
    assert "://" not in command, "a sample that names a host needs a test with its own server"
    done = subprocess.run(
        ["bash", "-o", "pipefail", "-c", command],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, f"{command}\n{done.stdout}"
    return done.stdout


def run_session(block):
    before, *exchanges = re.split(r"^\$ ", block.replace("\\\n", " "), flags=re.MULTILINE)
    assert not before, "a console block starts with a prompt"
    for exchange in exchanges:
        command, _, shown = exchange.partition("\n")
        assert shell(command).split() == shown.split(), command


def run_commands(block, with_model):
    for command in commands_of(block):
        if any(re.match(start, command) for start in ACCOUNTED_FOR):
            continue
        assert command.startswith(("pathsum ", "python -c ")), f"nothing runs {command!r}"
        if with_model or not needs_model(command):
            shell(command)


def run_page(page, with_model=False):
    names, printed = {"__name__": "manual"}, io.StringIO()
    for language, block in blocks_of(page):
        if language == "python":
            with contextlib.redirect_stdout(printed := io.StringIO()):
                exec(compile(block, page.name, "exec"), names)
        elif language == "output":
            assert printed.getvalue() == block
        elif language == "console":
            run_session(block)
        elif language == "sh":
            run_commands(block, with_model)
        elif language in SOURCE_FILES:
            if not CPP_PREFIX.exists():
                pytest.skip("scripts/test installs the C++ library")
            with open(SOURCE_FILES[language], "a", encoding="utf-8") as file:
                file.write(block)
        else:
            assert language == "text", f"nothing runs a block of {language!r}"
    if any(Path(name).exists() for name in SOURCE_FILES.values()):
        assert Path("build/CMakeCache.txt").exists(), "nothing builds the page's C++"


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, tmp_path_factory, monkeypatch):
    """In it, `python` and `pathsum` are those under test, and CMake finds the library."""
    programs = tmp_path_factory.mktemp("programs")
    for name, arguments in ("python", ""), ("pathsum", "-m pathsum"):
        script = f'#!/bin/sh\nexec {shlex.quote(sys.executable)} {arguments} "$@"\n'
        (programs / name).write_text(script)
        (programs / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(programs), prepend=os.pathsep)
    monkeypatch.setenv("CMAKE_PREFIX_PATH", str(CPP_PREFIX))
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", [*filter(blocks_of, WRITTEN_PAGES)], ids=page_name)
def test_the_samples_run(page):
    for name in NEEDED_PACKAGES.get(page.name, ()):
        require(name)
    run_page(page)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("```py\npass\n```", "nothing runs a block"),
        ("    indented", "nothing runs a block"),
        ("```sh\nmake\n```", "nothing runs 'make'"),
        ("```sh\npathsum info absent\n```", "absent"),
        ("```console\n$ echo one\ntwo\n```", "echo one"),
        ("```python\nprint('one')\n```\n```output\ntwo\n```", "two"),
    ],
)
def test_a_wrong_or_unrun_sample_fails(text, complaint):
    Path("page.md").write_text(text)
    with pytest.raises(AssertionError, match=complaint):
        run_page(Path("page.md"))


def model_commands(page):
    blocks = (block for language, block in blocks_of(page) if language == "sh")
    return [command for block in blocks for command in commands_of(block) if needs_model(command)]


@pytest.mark.parametrize("page", [*filter(model_commands, WRITTEN_PAGES)], ids=page_name)
def test_the_commands_that_need_a_model_have_real_flags(page):
    from pathsum.cli._main import _COMMANDS, _parse

    for command in model_commands(page):
        assert _parse(shlex.split(command, comments=True)[1:])[1].command in _COMMANDS


@pytest.fixture
def recordings():
    """The files that the samples with a model name."""
    soundfile = pytest.importorskip("soundfile")
    with shared_data("speech/manifest.tsv").open() as lines:
        row = next(csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE))
    soundfile.write("talk.mp3", *soundfile.read(shared_data(f"speech/{row['path']}")))
    Path("talk.txt").write_text(row["text"])
    Path("train.tsv").write_text(f"path\ttext\ntalk.mp3\t{row['text']}\n")
    shutil.copy(shared_data("lm/books3.arpa.gz"), "lm.arpa.gz")
    for folder in "talks", "corpus":
        Path(folder).mkdir()
        for name in "talk.mp3", "talk.txt":
            shutil.copy(name, folder)


@pytest.mark.slow
@pytest.mark.usefixtures("recordings")
@pytest.mark.parametrize("page", [*filter(model_commands, WRITTEN_PAGES)], ids=page_name)
def test_the_samples_with_a_model_run(page):
    run_page(page, with_model=True)
