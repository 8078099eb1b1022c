"""The Keras loss, on each of its back ends."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from front_adapters import require


@pytest.mark.parametrize("backend", ["tensorflow", "jax", "torch"])
def test_it_stands_in_for_keras_own(backend, tmp_path):
    require("keras")
    require(backend)
    command = [sys.executable, Path(__file__).with_name("keras_checks.py"), tmp_path]
    environment = {**os.environ, "KERAS_BACKEND": backend, "KERAS_HOME": str(tmp_path)}
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert done.stdout == f"{backend}\n", done.stderr
