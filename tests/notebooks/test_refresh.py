import subprocess
import sys

import nbformat
import pytest

from tests.support.notebooks import read
from tests.support.processes import ROOT, environment


def write(path, *sources):
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources)))
    notebook.metadata.widgets = {"application/vnd.jupyter.widget-state+json": {}}
    notebook.cells[0].metadata = {"tags": ["kept"], "scrolled": True}
    nbformat.write(notebook, path)
    return path


@pytest.mark.slow
def test_refresh_saves_good_notebooks_clean_and_leaves_the_rest(tmp_path):
    good = write(
        tmp_path / "good.ipynb",
        "import ipywidgets; ipywidgets.Label()",
        "import oclnb; oclnb.plots.new_figure(title='Empty')[0]",
    )
    bad = write(tmp_path / "raises.ipynb", "1 / 0"), write(tmp_path / "path.ipynb", "%pwd")
    before = [path.read_bytes() for path in bad]

    command = [sys.executable, ROOT / "scripts/refresh_notebooks.py", *bad, good]
    done = subprocess.run(command, env=environment(), capture_output=True, text=True, timeout=200)

    assert done.returncode == 1
    assert "ZeroDivisionError" in done.stderr
    assert "shows a path" in done.stderr
    assert [path.read_bytes() for path in bad] == before
    widget, plot = read(good).cells
    assert "jupyter.widget" not in good.read_text()
    assert (widget.execution_count, widget.metadata) == (1, {"tags": ["kept"]})
    assert set(plot.outputs[0].data) == {"text/plain", "image/png"}
