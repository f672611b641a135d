"""Finds the libraries of a script that call OpenCL from C, which only the layer can follow."""

from __future__ import annotations

import ast
import mmap
import os
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

_ON_THEIR_OWN = frozenset({"arrayfire", "cv2", "lightgbm", "openmm", "simtk", "tinygrad"})
_ON_PYOPENCLS_QUEUES = frozenset({"gpyfft", "pyclblast", "pyvkfft"})
_LOADER = re.compile(rb"libOpenCL|[\"']OpenCL[\"']")


def needs_the_layer(source: bytes) -> bool:
    """By what a script imports. OpenCV beside pyopencl mostly just reads pictures."""
    packages: set[str] = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            packages |= {each.name.partition(".")[0] for each in node.names}
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            packages.add(node.module.partition(".")[0])
    by_ctypes = "ctypes" in packages and _LOADER.search(source)
    alone = (by_ctypes or packages & _ON_THEIR_OWN) and not packages & {"pyopencl", "oclnb"}
    return sys.platform == "linux" and bool(alone or packages & _ON_PYOPENCLS_QUEUES)


def loaded_libraries() -> set[str]:
    """The files whose code is in this process; none but on Linux."""
    with suppress(OSError):
        maps = os.fsdecode(Path("/proc/self/maps").read_bytes())
        return set(re.findall(r"^\S+ r-x[^/\n]*(/.*)$", maps, re.MULTILINE))
    return set()


def callers_of_opencl(libraries: Iterable[str]) -> list[str]:
    """The names of those that can launch kernels, without loaders and the parts of drivers."""
    return sorted(os.path.basename(path) for path in libraries if _can_launch(path))


def _can_launch(path: str) -> bool:
    with (
        suppress(OSError, ValueError),
        open(path, "rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
    ):
        launches = content.find(b"\0clEnqueueNDRangeKernel\0") >= 0
        return launches and content.find(b"clIcdGetPlatformIDsKHR") < 0
    return False
