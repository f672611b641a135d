"""Where kernel files are, and how they are read."""

from __future__ import annotations

import functools
import io
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

import pyopencl

from oclnb.errors import InputError
from oclnb.opencl.programs.preprocessor.directives import HEADER, parse_file
from oclnb.storage import free_path, open_text, read_bytes

StrPath = str | os.PathLike[str]

ROOT_VARIABLES = ("OCLNB_KERNEL_PATH", "GMX_OCL_FILE_PATH")
MAX_SOURCE_BYTES = 16_000_000


def kernel_roots() -> list[Path]:
    """Where kernels are looked for: in the folders that the variables name, then among ours."""
    roots = []
    for variable in ROOT_VARIABLES:
        if value := os.environ.get(variable):
            root = absolute(value)
            if not (os.path.isdir(root) and os.access(root, os.R_OK | os.X_OK)):
                raise InputError(f"{variable} is set to {value!r}, which is not a readable folder")
            roots.append(root)
    package = Path(__file__).parents[2]
    installed = package / "kernels"
    return [*roots, installed if installed.is_dir() else package.parent / "kernels"]


def kernel_root() -> Path:
    """The folder that holds one folder of kernels per module.

    GMX_OCL_FILE_PATH counts only if it has such a folder, since it may well be set for GROMACS.
    """
    roots = kernel_roots()
    first, shipped = roots[0], roots[-1]
    if first == shipped or os.environ.get("OCLNB_KERNEL_PATH"):
        return first
    return first if set(os.listdir(first)) & set(os.listdir(shipped)) else shipped


def absolute(path: StrPath) -> Path:
    """The one spelling by which a file is known in overrides and messages."""
    if not isinstance(path, str | os.PathLike) or "\0" in os.fspath(path):
        raise InputError(f"{path!r} is not a path")
    return Path(os.path.realpath(os.path.expanduser(path)))


def find_kernel_file(path: StrPath, *, must_exist: bool = True) -> Path:
    """`path` as given, or else under the first of the `kernel_roots` that has it."""
    if isinstance(path, str) and ("\n" in path or "kernel void" in path):
        raise InputError("this looks like source code, not a path: pass it as source=...")
    as_given = absolute(path)
    candidates = list(dict.fromkeys([as_given, *(absolute(r / path) for r in kernel_roots())]))
    for candidate in candidates:
        if os.path.isfile(candidate):
            return candidate
    if must_exist:
        raise InputError(f"no such kernel file; tried {' and '.join(map(str, candidates))}", path)
    return candidates[0]


def file_to_edit(path: StrPath) -> Path:
    """A kernel file, or a new one. A folder that does not exist is taken for a typing mistake."""
    file = find_kernel_file(path, must_exist=False)
    if not file.parent.is_dir():
        raise InputError(f"no such kernel file, and no folder {file.parent} to make it in", path)
    if os.path.lexists(file) and not file.is_file():
        raise InputError("is not a file", path)
    return file


def clean_text(text: str) -> str:
    """Without a byte order mark, and with plain newlines."""
    return with_its_line_ends(text).replace("\r\n", "\n")


def with_its_line_ends(text: str) -> str:
    """As `clean_text`, but Windows's line ends stay, so that an edit can go back to its file."""
    return re.sub(r"\r(?!\n)", "\n", text.removeprefix("\ufeff"))


def read_source(path: StrPath) -> str:
    """The text of a file saved as UTF-8, UTF-16, UTF-32 or Windows-1252, with plain newlines."""
    return clean_text(_read_as_written(path))


def _read_as_written(path: StrPath) -> str:
    text = _decoded(read_bytes(path, MAX_SOURCE_BYTES))
    # A UTF-8 mark left on Windows-1252 text, and the end-of-file mark of DOS tools.
    text = text.removeprefix("ï»¿").removesuffix("\x1a")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError("holds a NUL byte, so it is not a text file", path, line)
    return with_its_line_ends(text)


@functools.lru_cache(maxsize=64)  # A panel reads a kernel's files many times for each click.
def _decoded(data: bytes) -> str:
    return open_text(io.BytesIO(data)).read()


def unused_name(like: str, tag: str, folder: Path) -> Path:
    """The first free one of NAME-TAG.cl, NAME-TAG2.cl and so on, for a file `like` NAME.cl."""
    model = Path(os.path.basename(like).strip("<>"))
    stem = f"{model.stem}-{tag}"
    return free_path(folder / f"{stem}{model.suffix or '.cl'}", numbered=stem)


def save_new(text: str, path: StrPath | None, *, like: str) -> Path:
    """Write a file that does not exist yet. Without a path, name it after the file `like`."""
    if path is None:
        path = unused_name(like, "edited", Path())
    target = absolute(path)
    try:
        with open(target, "x", encoding="utf-8", errors="replace") as file:
            file.write(text)
    except FileExistsError:
        raise InputError("exists already, and is left as it is; choose a new name", path) from None
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror}", path) from None
    return target


class SourceTree:
    """The files that one build can see. Each is read once, so a build has a steady view."""

    def __init__(self, folders: Iterable[Path], texts: Mapping[str, str]) -> None:
        self.folders = list(dict.fromkeys(map(str, folders)))
        self._written = dict(texts)
        self._texts: dict[str, str] = {}
        self._found: dict[tuple[str, str], str | None] = {}

    def text(self, file: str) -> str:
        if file not in self._texts:
            self._texts[file] = self.as_written(file).replace("\r\n", "\n")
        return self._texts[file]

    def as_written(self, file: str) -> str:
        """Its text with its own line ends."""
        if file not in self._written:
            self._written[file] = _read_as_written(file)
        return self._written[file]

    def search_path(self, header: str, includer: str) -> list[str]:
        """Where `header`, written with its quotes or angle brackets, is looked for."""
        beside = [os.path.dirname(includer)] if os.path.isabs(includer) else []
        order = beside + self.folders if header.startswith('"') else self.folders + beside
        if header[1:].startswith("pyopencl-"):  # Such as pyopencl-complex.h.
            order.append(os.path.join(os.path.dirname(pyopencl.__file__), "cl"))
        return list(dict.fromkeys(order))

    def find(self, header: str, includer: str) -> str | None:
        if (header, includer) not in self._found:
            name = header[1:-1].replace("\\", "/")
            files = (
                os.path.realpath(os.path.join(folder, name))
                for folder in self.search_path(header, includer)
            )
            self._found[header, includer] = next(
                (file for file in files if file in self._written or os.path.isfile(file)), None
            )
        return self._found[header, includer]

    def agrees_with(self, earlier: SourceTree) -> bool:
        """Whether it has the same answer to each question that `earlier` was asked."""
        # Texts first: an edit is the usual difference, and the quickest to see.
        found, texts = earlier._found.copy(), earlier._texts.copy()
        try:
            return all(self.text(file) == text for file, text in texts.items()) and all(
                self.find(*asked) == file for asked, file in found.items()
            )
        except InputError:
            return False

    def reachable(self, roots: Iterable[str]) -> dict[str, str]:
        """The texts of these files, and of all that they could include under any defines."""
        files: dict[str, str] = {}
        pending = list(roots)
        for file in pending:
            if file in files:
                continue
            try:
                files[file] = self.text(file)
            except InputError:  # It would matter only to a build that included it.
                continue
            for directive in parse_file(files[file]).directives:
                match = HEADER.search(directive.rest)
                names_header = directive.name in ("include", "define")
                if match and names_header and (found := self.find(match[0], file)):
                    pending.append(found)
        return files
