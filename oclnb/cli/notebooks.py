"""`oclnb notebooks DIR` copies the course to where it can be edited."""

from __future__ import annotations

import argparse
import json
import os
import shutil
import subprocess
from pathlib import Path

import oclnb
from oclnb.errors import InputError
from oclnb.exercises.workbook import NO_SOLUTIONS
from oclnb.storage import write_atomically

PACKAGE = Path(oclnb.__file__).parent
FIRST_LESSON = "1_start/01_first_kernel.ipynb"
_EARLIER_LESSON = "01_tour.ipynb"  # Release 0.1 kept all lessons in one folder.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", metavar="DIR", type=Path, help="created if need be; nothing in it is overwritten"
    )
    parser.add_argument(
        "--students", action="store_true", help="with no saved outputs, and no solutions on offer"
    )


def run(args: argparse.Namespace) -> int:
    print(copy_course(args.folder, students=args.students))
    return 0


def in_checkout() -> bool:
    return not (PACKAGE / "notebooks").is_dir()


def course_folder() -> Path:
    folder = (PACKAGE.parent if in_checkout() else PACKAGE) / "notebooks"
    if not folder.is_dir():
        raise InputError("is missing: this copy of oclnb has no course", folder)
    return folder


def copy_course(target: Path, *, students: bool = False) -> str:
    """Copy the files that `target` lacks, and say what was done. A students' copy stays one."""
    source, target = course_folder(), target.expanduser()
    if target.exists() and not target.is_dir():
        raise InputError("is a file, not a folder", target)
    if (target / NO_SOLUTIONS).exists():
        students = True
    elif students:
        if (target / FIRST_LESSON).exists() or (target / _EARLIER_LESSON).exists():
            raise InputError("holds lessons with their outputs; name a new folder", target)
        target.mkdir(parents=True, exist_ok=True)
        write_atomically(target / NO_SOLUTIONS, b"The exercises in this folder show no solution.\n")
    names = [path.relative_to(source) for path in sorted(source.rglob("*")) if path.is_file()]
    copied, edited = 0, []
    for name in names:
        # A lecturer's own answers lie beside the notebooks of a checkout.
        if any(part.startswith((".", "__pycache__", "answers")) for part in name.parts):
            continue
        content, copy = (source / name).read_bytes(), target / name
        if students and name.suffix == ".ipynb":
            content = _for_students(content)
        if not copy.exists() and not copy.is_symlink():
            copy.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(copy, content)
            copied += 1
        elif not copy.is_file() or copy.read_bytes() != content:
            edited.append(name)
    lines = [f"Copied {copied} file{'' if copied == 1 else 's'} to {target}."]
    if edited:
        lines += ["Kept your version of these; delete one to get the original back:"]
        lines += [f"  {name}" for name in edited]
    if (target / _EARLIER_LESSON).exists():
        tracks = ", ".join(sorted(path.name for path in source.glob("[0-9]*") if path.is_dir()))
        lines += [
            "The numbered notebooks at the top of this folder are from an earlier release.",
            f"The lessons are now in {tracks}: begin with {FIRST_LESSON}.",
            "Your files are as you left them, and the new lessons use the same answers folder.",
        ]
    return "\n".join(lines)


def trust_lessons() -> None:
    """Do as `jupyter trust` does, for the lessons as they are shipped and for nothing else.

    Jupyter goes by contents, so this holds for any copy until someone else changes it. After a
    reload, JupyterLab shows the panels of a notebook as text unless it trusts every saved output.
    """
    import nbformat.sign  # JupyterLab brings it.

    notary = nbformat.sign.NotebookNotary()
    for path in _shipped_notebooks():
        notary.sign(nbformat.read(path, as_version=4))
    notary.store.close()


def _shipped_notebooks() -> list[Path]:
    """A checkout is worked in, and may hold a stranger's notebook under any name."""
    folder = course_folder()
    if not in_checkout():
        return list(folder.rglob("*.ipynb"))

    def listed(which: str) -> set[str]:
        command = ["git", "-C", str(folder), "ls-files", "-z", which, "*.ipynb"]
        return set(os.fsdecode(subprocess.run(command, capture_output=True).stdout).split("\0"))

    names = listed("--cached") - listed("--modified") if shutil.which("git") else set()
    return [folder / name for name in names]


def _for_students(saved: bytes) -> bytes:
    """A notebook without its outputs, and without the cells that are tagged "solution"."""
    notebook = json.loads(saved)
    notebook["cells"] = [
        cell | {"outputs": [], "execution_count": None} if cell["cell_type"] == "code" else cell
        for cell in notebook["cells"]
        if "solution" not in cell["metadata"].get("tags", ())
    ]
    return f"{json.dumps(notebook, indent=1, ensure_ascii=False)}\n".encode()
