"""Runs Python in a fresh process, for what happens once per process: loading drivers, exiting."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

ROOT = Path(__file__).parents[2]


def environment(**variables):
    """This process's environment, with these variables, and with the checkout importable."""
    path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    return {**os.environ, "PYTHONPATH": path, **{k: str(v) for k, v in variables.items()}}


def run_python(code, *arguments, **variables):
    """Run `code` with extra environment variables, and return the finished process."""
    return subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)],
        env=environment(**variables),
        capture_output=True,
        text=True,
        timeout=300,
    )


def output_of(code, *arguments, **variables):
    """What `code` prints. It must succeed."""
    process = run_python(code, *arguments, **variables)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


def sabotaged(folder, statement):
    """A PYTHONPATH under which each new process first runs `statement`, to play a bad driver."""
    (folder / "sitecustomize.py").write_text(f"import os, sys, pyopencl\n{statement}\n")
    return os.pathsep.join([str(folder), environment()["PYTHONPATH"]])
