"""Each stated limit, in a process with caps on its memory and time. benchmarks/ has the cases."""

import inspect
import subprocess
import sys
from pathlib import Path

import pytest

import pathsum

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")


def calls_with_a_memory_limit():
    for name in pathsum.__all__:
        value = getattr(pathsum, name)
        members = {name: value}
        if inspect.isclass(value):
            members = {f"{name}.{each}": getattr(value, each) for each in vars(value)}
        for label, member in members.items():
            is_routine = inspect.isfunction(member) or inspect.ismethod(member)
            label = label.removesuffix(".__init__")
            is_public = is_routine and "._" not in label
            if is_public and "memory_limit" in inspect.signature(member).parameters:
                yield label


@pytest.mark.parametrize("flags", [["--quick"], pytest.param([], marks=pytest.mark.slow)])
def test_each_limit_holds(flags):
    script = Path(__file__).parents[1] / "benchmarks/limits.py"
    done = subprocess.run([sys.executable, script, *flags], capture_output=True, encoding="utf-8")
    failed = [line for line in done.stdout.splitlines() if "FAILED" in line]
    assert (failed, done.returncode) == ([], 0), done.stderr
    calls = list(calls_with_a_memory_limit())
    assert {"Fsa", "Fsa.read", "compose"} < set(calls)
    assert [call for call in calls if f"| `{call}` |" not in done.stdout] == []
