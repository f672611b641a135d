"""Run the course's notebooks, and save them ready to commit.

    .venv/bin/python scripts/refresh_notebooks.py [NOTEBOOK ...]

A notebook that raises, or that shows a path of this machine, is left as it was.
"""

from __future__ import annotations

import argparse
import base64
import io
import json
import sys
import tempfile
import time
from pathlib import Path

import nbformat
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, DeadKernelError
from nbformat import NotebookNode
from PIL import Image

from oclnb.errors import CheckError
from oclnb.storage import write_atomically
from oclnb.widgets.parts.viewer.still import BLANK

ROOT = Path(__file__).resolve().parents[1]
COURSE = sorted([*ROOT.glob("notebooks/*.ipynb"), *ROOT.glob("notebooks/[0-9]*/*.ipynb")])
METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python", "pygments_lexer": "ipython3"},
}
# Without its saved state this shows as "model not found". The panel's text form stays.
WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"


def execute(notebook: NotebookNode, folder: Path) -> None:
    # With no folders to search, "python3" is this interpreter, whatever the user has registered.
    manager = AsyncKernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    client = NotebookClient(
        notebook, manager, coalesce_streams=True, record_timing=False, store_widget_state=False
    )
    client.execute(cwd=str(folder), cleanup_kc=True)


def clean(notebook: NotebookNode) -> None:
    notebook.metadata = nbformat.from_dict(METADATA)
    for cell in notebook.cells:
        cell.metadata = {"tags": tags} if (tags := cell.metadata.get("tags")) else {}
        if "outputs" in cell:  # A panel's still picture is blank until it has shown atoms.
            cell.outputs = [o for o in cell.outputs if o.get("data") != {"image/png": BLANK}]
        for output in cell.get("outputs", ()):
            data = output.get("data", {})
            data.pop(WIDGET_VIEW, None)
            if "image/png" in data:
                data["image/png"] = with_palette(data["image/png"])
            text = json.dumps({**output, "data": {**data, "image/png": ""}}, ensure_ascii=False)
            for folder in (ROOT, Path(sys.prefix), Path.home(), Path(tempfile.gettempdir())):
                if folder.name and f"{folder}/" in text:
                    raise CheckError(f"this cell shows a path under {folder}:\n{cell.source}")


def with_palette(png: str) -> str:
    """A plot has few colours, so a palette makes it about a third of the size."""
    image = Image.open(io.BytesIO(base64.b64decode(png))).convert("RGB")
    file = io.BytesIO()
    image.quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(
        file, "png", optimize=True
    )
    return base64.b64encode(file.getvalue()).decode()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("notebooks", nargs="*", type=Path, help="by default, all of the course")
    status = 0
    for path in parser.parse_args().notebooks or COURSE:
        start = time.monotonic()
        try:
            notebook = nbformat.read(path, as_version=4)
            execute(notebook, path.parent)
            clean(notebook)
        except (OSError, ValueError, CellExecutionError, DeadKernelError, CheckError) as error:
            print(f"{path.name} is unchanged: {error}", file=sys.stderr)
            status = 1
            continue
        content = f"{nbformat.writes(notebook)}\n".encode()
        write_atomically(path, content)
        print(f"{path.name}: {len(content) / 1000:.0f} kB, {time.monotonic() - start:.0f} s")
    return status


if __name__ == "__main__":
    sys.exit(main())
