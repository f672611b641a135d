"""The copy of Intel's GPU driver that oclnb unpacks for itself: where it lies, and how it loads.

No `.icd` file names it and no search path leads to it, so no other program is affected by it.
"""

from __future__ import annotations

import ctypes
import os
import sysconfig
from pathlib import Path

_LIBRARY_FOLDERS = ("usr/lib/x86_64-linux-gnu", "lib/x86_64-linux-gnu", "lib")  # Debian's, conda's.
_SYSTEM_FOLDERS = ("/lib/x86_64-linux-gnu", "/usr/lib/x86_64-linux-gnu", "/usr/lib64", "/usr/lib")
# What the driver and its compiler ask for by name alone: its memory manager, the compiler's front
# end and back end, and the assembler.
_PARTS = ("libigdgmm", "libopencl-clang", "libigdfcl", "libigc", "libiga64")


def folders() -> list[Path]:
    """Its place in this Python's environment, then the one for users who cannot write there."""
    schemes = (sysconfig.get_default_scheme(), sysconfig.get_preferred_scheme("user"))
    prefixes = (Path(sysconfig.get_path("data", scheme)).resolve() for scheme in schemes)
    return [prefix / "share" / "oclnb" / "intel-driver" for prefix in prefixes]


def drivers_in(folder: Path) -> list[Path]:
    """The driver libraries among the packages that were unpacked in `folder`."""
    return _files(folder, "intel-opencl/libigdrcl*.so")


def load_parts(driver: Path) -> None:
    """If `driver` is the private copy, load its parts by path, so that it finds them by name."""
    for folder in filter(driver.is_relative_to, folders()):
        for part in _PARTS:
            for library in _files(folder, f"{part}.so.*")[:1]:
                _load(library, folder)


def link_libraries(driver: Path, links: Path) -> bool:
    """If `driver` is the private copy, fill `links` as a search path for another program.

    A library that the system has is left out, so that the program keeps its own version of it.
    """
    for folder in filter(driver.is_relative_to, folders()):
        links.mkdir()
        for name, library in {file.name: file for file in _files(folder, "*.so.*")}.items():
            if name.startswith(_PARTS) or not any(Path(f, name).exists() for f in _SYSTEM_FOLDERS):
                (links / name).symlink_to(library)
        return True
    return False


def _load(library: Path, folder: Path) -> None:
    """Load `library`, after those that it needs and that only `folder` has."""
    supplied = set()
    while True:
        try:
            # As the driver does it, so that another driver's LLVM cannot stand in for its own.
            ctypes.CDLL(str(library), os.RTLD_DEEPBIND)
            return
        except OSError as error:
            missing = str(error).partition(":")[0]
            found = [] if "/" in missing or missing in supplied else _files(folder, missing)
            if not found:
                raise
        supplied.add(missing)
        _load(found[0], folder)


def _files(folder: Path, pattern: str) -> list[Path]:
    return [file for name in _LIBRARY_FOLDERS for file in sorted((folder / name).glob(pattern))]
