"""A lesson's checks still pass after its reader has followed a "Try", or run a cell again."""

import nbformat
import pytest
from nbclient import NotebookClient

from tests.support.notebooks import FOLDER, code_cells, read
from tests.support.processes import environment


def sources(name, *edits):
    cells = [cell.source for cell in code_cells(read(FOLDER / name))]
    for old, new in edits:
        assert sum(cell.count(old) for cell in cells) == 1
        cells = [cell.replace(old, new) for cell in cells]
    return cells


def having(cells, *texts):
    return [next(cell for cell in cells if text in cell) for text in texts]


def play(cells):
    """Raises if a cell does. Gives the last cell's text."""
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    NotebookClient(notebook).execute(
        cwd=str(FOLDER / "1_start"), env=environment(OCLNB_INTEL_DRIVER="")
    )
    return "".join(output.get("text", "") for output in notebook.cells[-1].outputs)


@pytest.mark.slow
def test_the_tour_backwards():
    cells = sources("1_start/03_workbench.ipynb")
    again = having(cells, "mapping =", "before =")
    assert play([*cells[:-1], *again, cells[-1], "print(before)"]) == "{True}\n"


@pytest.mark.slow
def test_an_offset_that_is_aligned_after_all():
    cells = sources("2_opencl/03_transfers.ipynb", ("OFFSET = 4 ", "OFFSET = 1024 "))
    cells.remove(*having(cells, "plot_bandwidth"))
    last = "print(('misaligned' in shared) == judge.device.unified_memory)"
    assert play([*cells, last]) == "True\n"


@pytest.mark.slow
def test_clusters_of_argon():
    cells = sources(
        "3_molecules/02_cluster_pairs.ipynb", ("oclnb.water(1000)", "oclnb.argon(3000)")
    )
    chosen = having(cells, "system = ", "clustered = ", "fractions = ")
    assert play([*chosen, "print(system.name)"]) == "liquid argon\n"
