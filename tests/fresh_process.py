"""Runs code in a new interpreter, for tests of the import, of limits and of signals."""

import os
import subprocess
import sys
import textwrap


def run(code, **environment):
    """What the code prints. It can import what the tests can, and must succeed."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)} | environment
    command = [sys.executable, "-X", "faulthandler", "-c", textwrap.dedent(code)]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, f"{result.returncode}: {result.stdout}{result.stderr}"
    return result.stdout
