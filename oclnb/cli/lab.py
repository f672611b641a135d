"""`oclnb lab` opens the course in JupyterLab, or with `--app` serves the workbench with Voilà."""

from __future__ import annotations

import argparse
import importlib.util
import json
import os
import signal
import subprocess
import sys
import sysconfig
from pathlib import Path

from oclnb.cli.notebooks import FIRST_LESSON, copy_course, course_folder, in_checkout, trust_lessons
from oclnb.errors import InputError, UnsupportedError
from oclnb.opencl.folders import cache_folder
from oclnb.opencl.programs.sources import file_to_edit
from oclnb.storage import write_atomically
from oclnb.workloads import KernelWorkload

DEFAULT_FOLDER = Path("oclnb-course")
# Voilà starts the kernel in the notebook's folder. The user's files are where the command ran.
_APP_CELL = """import os, oclnb
os.chdir(os.environ["OCLNB_APP_FOLDER"])
oclnb.Workbench(workload=os.environ["OCLNB_APP_FILE"] or None)"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    where = parser.add_mutually_exclusive_group()
    where.add_argument(
        "--dir",
        type=Path,
        help=f"copy the course here first, never overwriting (default: ./{DEFAULT_FOLDER}; "
        "a checkout opens its own notebooks)",
    )
    where.add_argument(
        "--app",
        nargs="?",
        const="",
        metavar="FILE",
        help="serve only the workbench, to this machine alone; on a .oclnb or .cl file, if given",
    )
    parser.add_argument("--port", type=int, help="the first port to try")
    parser.add_argument("--no-browser", action="store_true", help="only print the address")
    parser.add_argument(
        "jupyter", nargs="*", metavar="OPTION", help="after --, options for JupyterLab or Voilà"
    )


def run(args: argparse.Namespace) -> int:
    command = server_command(args)
    # A "python3" kernel that the user has registered elsewhere must not hide this environment's.
    environment = {"JUPYTER_PREFER_ENV_PATH": "1", **os.environ, "OCLNB_APP_FOLDER": os.getcwd()}
    environment["OCLNB_APP_FILE"] = args.app or ""
    # Notebooks and terminals can then run `oclnb`, though the environment was never activated.
    environment["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    if args.app is None:
        trust_lessons()
        os.chdir(_course(args.dir))  # A terminal opens in the server's own folder.
    sys.stdout.flush()
    if os.name == "posix":  # Become the server, so that signals reach it.
        os.execve(command[0], command, environment)
    # The server gets Ctrl-C too, and needs time to end its kernels. `call` would kill it.
    signal.signal(signal.SIGINT, lambda number, frame: None)
    return subprocess.call(command, env=environment)


def server_command(args: argparse.Namespace) -> list[str]:
    """Put the notebooks in place, and give the command that serves them."""
    is_app = args.app is not None
    server = "voila" if is_app else "jupyterlab"
    if importlib.util.find_spec(server) is None:
        raise UnsupportedError(f"{server} is not installed; run `pip install {server}`")
    if args.port is not None and not 1 <= args.port <= 65535:
        raise InputError(f"--port must be from 1 to 65535, not {args.port}")
    if args.app:  # A bad file is refused here, and not in a page.
        (file_to_edit if Path(args.app).suffix == ".cl" else KernelWorkload.load)(args.app)
    options = _app_options() if is_app else _lab_options(args.dir)
    if args.port is not None:
        options.append(f"--port={args.port}")
    if args.no_browser or not _has_screen():
        options.append("--no-browser")
    return [sys.executable, "-m", server, *options, *args.jupyter]


def _course(folder: Path | None) -> Path:
    """The folder whose lessons are opened."""
    if folder is None and in_checkout():
        return course_folder()
    return (folder or DEFAULT_FOLDER).expanduser()


def _lab_options(folder: Path | None) -> list[str]:
    root, page = _course(folder), FIRST_LESSON
    if root == course_folder():  # A checkout's kernels and manual can be opened too.
        root, page = root.parent, f"{root.name}/{page}"
    else:
        print(copy_course(root))
    options = [f"--ServerApp.root_dir={root.resolve()}", f"--LabApp.default_url=/lab/tree/{page}"]
    if os.name == "posix":  # JupyterLab may start a login shell, which sets the path anew.
        shell = [os.environ.get("SHELL") or "sh"]
        options.append(f"--ServerApp.terminado_settings={{'shell_command': {shell!r}}}")
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.append("--allow-root")
    return options


def _app_options() -> list[str]:
    cell = {"cell_type": "code", "id": "workbench", "metadata": {}, "source": _APP_CELL}
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    notebook = {
        "cells": [{**cell, "execution_count": None, "outputs": []}],
        "metadata": {"kernelspec": kernel, "title": "oclnb"},
        "nbformat": 4,
        "nbformat_minor": 5,
    }
    folder = cache_folder("app")
    path = write_atomically(folder / "workbench.ipynb", json.dumps(notebook).encode())
    # The workbench runs code that is typed into it, so other users of this machine need the token.
    private = ["--Voila.ip=127.0.0.1", "--token"]
    # A page that is left ends its own kernel. This is for one that could not, as in a crash.
    culling = [f"--MappingKernelManager.cull_{name}=60" for name in ("idle_timeout", "interval")]
    return [str(path.resolve()), *private, *culling, "--show_tracebacks=True"]


def _has_screen() -> bool:
    """Without one, Python would open a text browser over the server's own output."""
    variables = ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")
    return sys.platform != "linux" or any(os.environ.get(name) for name in variables)
