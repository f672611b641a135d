"""Folders for what oclnb can always make again."""

from __future__ import annotations

import atexit
import ctypes
import filecmp
import hashlib
import os
import shutil
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Literal, get_args

import platformdirs

from oclnb.storage import make_private

CachePart = Literal[
    "app", "builds", "defaults", "drivers", "dry-run", "exported", "layer", "working-devices"
]


def cache_folder(part: CachePart) -> Path:
    """One part of the user's cache, or of the one that OCLNB_CACHE_DIR names.

    It is made if that is possible. The cache holds users' systems and kernels, so every part is
    closed to other users. The named folder itself may be in use for more, and keeps its mode.
    """
    named = os.environ.get("OCLNB_CACHE_DIR")
    root = Path(named or platformdirs.user_cache_dir("oclnb")).absolute()
    folders = [] if named and os.path.exists(root) else [root]
    folders += [root / n for n in get_args(CachePart) if n == part or os.path.isdir(root / n)]
    for folder in folders:
        with suppress(OSError):  # Without a cache, everything is made again.
            make_private(folder)
    return root / part


def provide_user_cache() -> None:
    """Stand in for a cache folder that cannot be written, as in many containers and batch jobs.

    Without one, PoCL lists no device and pyopencl launches no kernel.
    """
    folder = platformdirs.user_cache_dir()
    with suppress(OSError):
        os.makedirs(folder, exist_ok=True)
    if not (os.path.isdir(folder) and os.access(folder, os.W_OK)):
        with suppress(OSError):
            os.environ["XDG_CACHE_HOME"] = str(_temporary_folder())


def fingerprint(*facts: object) -> str:
    """A file name that changes whenever one of the facts does."""
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:32]


def in_ascii(library: Path) -> Path:
    """On Windows, the same library by its folders' short names, if its path is not plain ASCII.

    Intel's CPU runtime cannot find its own files under a path such as C:/Users/Zoë. On a disk that
    keeps no short names, the path stays as it is.
    """
    if sys.platform == "win32" and not str(library).isascii():
        short = ctypes.create_unicode_buffer(32_768)
        if ctypes.windll.kernel32.GetShortPathNameW(str(library.parent), short, len(short)):
            return Path(short.value, library.name)
    return library


def without_spaces(library: Path) -> Path:
    """The same library, among the same neighbours, at a real path that has no space in it.

    Intel's CPU runtime looks for its data files next to itself, and cuts its own path at the
    first space. It reads that path from the kernel, so a symbolic link does not help.
    """
    library = library.resolve()
    if " " not in str(library):
        return library
    mirrors = cache_folder("drivers").resolve()
    if " " not in str(mirrors):
        with suppress(OSError):
            return _mirror(library, mirrors)
    return _mirror(library, _temporary_folder())


def _temporary_folder() -> Path:
    folder = Path(tempfile.mkdtemp(prefix="oclnb-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def _mirror(library: Path, mirrors: Path) -> Path:
    neighbours = sorted(set(library.parent.iterdir()) - {library})
    folder = mirrors / fingerprint(library, library.stat().st_mtime_ns, neighbours)
    if not _is_whole(folder, library, neighbours):
        shutil.rmtree(folder, ignore_errors=True)
        with tempfile.TemporaryDirectory(dir=mirrors) as scratch:
            draft = Path(scratch, "lib")
            draft.mkdir()
            for neighbour in neighbours:
                (draft / neighbour.name).symlink_to(neighbour)
            try:
                os.link(library, draft / library.name)
            except OSError:  # The cache is on another file system.
                shutil.copy2(library, draft)
            with suppress(OSError):  # Another process was quicker.
                draft.rename(folder)
    return folder / library.name


def _is_whole(mirror: Path, library: Path, neighbours: list[Path]) -> bool:
    copy = mirror / library.name
    links = all((mirror / neighbour.name).is_symlink() for neighbour in neighbours)
    return links and copy.is_file() and filecmp.cmp(library, copy)
