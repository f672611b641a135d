"""Runs a lesson's cells as its reader might: edited, again, or in another order."""

import nbformat

from tests.support.notebooks import FOLDER, code_cells, execute, read
from tests.support.processes import environment


def sources(name, *edits):
    cells = [cell.source for cell in code_cells(read(FOLDER / name))]
    for old, new in edits:
        assert sum(cell.count(old) for cell in cells) == 1
        cells = [cell.replace(old, new) for cell in cells]
    return cells


def having(cells, *texts):
    return [next(cell for cell in cells if text in cell) for text in texts]


def play(cells, folder="1_start"):
    """Raises if a cell does. Gives the last cell's text."""
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    execute(notebook, cwd=str(FOLDER / folder), env=environment(OCLNB_INTEL_DRIVER=""))
    return "".join(output.get("text", "") for output in notebook.cells[-1].outputs)
