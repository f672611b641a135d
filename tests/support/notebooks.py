"""Finds the course's notebooks, and runs notebooks under nbval as users do."""

import re
import subprocess
import sys

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellTimeoutError
from nbval.plugin import get_sanitize_patterns

from oclnb.testing import NBVAL_CONFIG
from tests.support.processes import ROOT, environment

FOLDER = ROOT / "notebooks"
LESSONS = sorted(FOLDER.glob("[0-9]*/*.ipynb"))
COURSE = [*LESSONS, *FOLDER.glob("*.ipynb")]


def read(path):
    return nbformat.read(path, as_version=4)


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def saved(path, source, printed):
    """Write a notebook of one cell, as if it had been run and had printed that."""
    output = nbformat.v4.new_output("stream", name="stdout", text=printed)
    cell = nbformat.v4.new_code_cell(source, execution_count=1, outputs=[output])
    notebook = nbformat.v4.new_notebook(cells=[cell])
    notebook.metadata.kernelspec = {"name": "someone-elses-env", "display_name": "Theirs"}
    nbformat.write(notebook, path)
    return path


def sanitised(text):
    for regex, replacement in get_sanitize_patterns(NBVAL_CONFIG.read_text(encoding="ascii")):
        text = re.sub(regex, replacement, text)
    return text


def check(*arguments, exitfirst=True, **variables):
    """`oclnb check`, up to the first failure. Gives the status, and the output without colours."""
    options = ["--exitfirst"] if exitfirst else []
    done = subprocess.run(
        [sys.executable, "-m", "oclnb", "check", *options, *map(str, arguments)],
        env=environment(PYTEST_ADDOPTS="--color=no", **variables),
        capture_output=True,
        text=True,
        timeout=300,
    )
    return done.returncode, re.sub(r"\x1b\[[\d;]*m", "", done.stdout + done.stderr)


def execute(notebook, **options):
    """Run it in place. An idle kernel has been seen to miss a request, so it gets a second try."""
    client = NotebookClient(notebook, kernel_name="python3", timeout=180)
    try:
        client.execute(**options)
    except CellTimeoutError:
        NotebookClient(notebook, kernel_name="python3", timeout=180).execute(**options)
