"""`oclnb check` reruns notebooks under strict nbval, with oclnb's sanitise file and numbers."""

from __future__ import annotations

import argparse
import importlib.util
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from oclnb.cli import add_device_option
from oclnb.cli.notebooks import copy_course
from oclnb.errors import CheckError, InputError, UnsupportedError
from oclnb.opencl import Runtime
from oclnb.testing import NBVAL_CONFIG


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        nargs="*",
        metavar="PATH",
        type=Path,
        help="notebooks, or folders of them (default: the course)",
    )
    add_device_option(parser)
    parser.add_argument("-x", "--exitfirst", action="store_true", help="stop at the first failure")
    parser.add_argument(
        "--config", action="store_true", help="only print the path of the sanitise file"
    )


def run(args: argparse.Namespace) -> int:
    if args.config:
        print(NBVAL_CONFIG)
        return 0
    if not all(map(importlib.util.find_spec, ("nbval", "nbclient"))):
        raise UnsupportedError("this needs nbval; run `pip install 'nbval>=0.11' nbclient`")
    if args.paths:
        return _check(args.paths, args)
    with tempfile.TemporaryDirectory() as folder:  # An installed course may be read-only.
        copy_course(Path(folder))
        return _check([Path(folder)], args)


def _check(paths: list[Path], args: argparse.Namespace) -> int:
    notebooks = [each for path in paths for each in _notebooks_in(path)]
    for notebook in notebooks:
        _require_executed(notebook)
    environment = dict(os.environ)
    if args.device is not None:
        with Runtime(args.device) as rt:
            rt.require_results("results to check")
            environment["OCLNB_DEVICE"] = rt.device.selector
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "--nbval"]
    command += ["-p", "oclnb.testing.nbval_numbers"]
    command += ["--nbval-current-env", f"--nbval-sanitize-with={NBVAL_CONFIG}"]
    if args.exitfirst:
        command.append("--exitfirst")
    notebooks = [Path(os.path.abspath(notebook)) for notebook in notebooks]
    command += [f"--only-notebook={notebook}" for notebook in notebooks]
    command += dict.fromkeys(map(_argument_for, notebooks))
    return subprocess.call(command, env=environment)


def _argument_for(notebook: Path) -> str:
    """Its path, or the nearest folder's that pytest does not mistake for the name of a test."""
    paths = map(str, (notebook, *notebook.parents))
    return next(path for path in paths if "[" not in path and "::" not in path)


def _notebooks_in(path: Path) -> Iterator[Path]:
    if path.is_file() and path.suffix == ".ipynb":
        yield path
        return
    if not path.is_dir():
        raise InputError("is not a notebook" if path.exists() else "does not exist", path)
    found = [
        notebook
        for notebook in sorted(path.rglob("*.ipynb"))
        if not any(part.startswith(".") for part in notebook.relative_to(path).parts)
    ]
    if not found:
        raise InputError("holds no notebook", path)
    yield from found


def _require_executed(path: Path) -> None:
    """nbval passes any output of a cell that was saved without an execution count."""
    import nbformat

    try:
        notebook = nbformat.read(path, as_version=4)
        cells = [
            cell for cell in notebook.cells if cell.cell_type == "code" and cell.source.strip()
        ]
        unrun = [cell for cell in cells if cell.execution_count is None and not _exempt(cell)]
    except (ValueError, AttributeError, TypeError, nbformat.ValidationError) as error:
        raise InputError(f"is not a readable notebook ({str(error)[:80]})", path) from None
    if not cells:
        raise CheckError(f"{path} has no code, so there is nothing to check.")
    if unrun:
        raise CheckError(
            f"{path} was saved with {len(unrun)} of its {len(cells)} code cells not run, and nbval "
            f"would compare nothing there. The first starts {unrun[0].source.strip()[:40]!r}. "
            "Run all cells, and save."
        )


def _exempt(cell: dict) -> bool:
    return "nbval-skip" in cell["metadata"].get("tags", ()) or "NBVAL_SKIP" in cell["source"]
