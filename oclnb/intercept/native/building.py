"""Compiles the layer on first use, and keeps it in the cache folder."""

from __future__ import annotations

import os
import platform
import shlex
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

from oclnb.errors import InputError, UnsupportedError
from oclnb.opencl.folders import cache_folder, fingerprint
from oclnb.storage import write_atomically

SOURCES = Path(__file__).with_name("layer")
# The library must outlive a loader that closes it, as its exit handler has yet to run.
_FLAGS = (
    "-std=c11",
    "-O2",
    "-shared",
    "-fPIC",
    "-fvisibility=hidden",
    "-pthread",
    "-Wl,-z,nodelete",
)
_ADVICE = (
    "Install one with `apt install gcc libc6-dev`, `dnf install gcc` or "
    "`conda install -c conda-forge c-compiler`, or name one in the variable CC."
)


def layer_library(scratch: Path) -> Path:
    """The compiled layer. It goes into `scratch` if the cache cannot take it."""
    texts = [(file.name, file.read_bytes()) for file in sorted(SOURCES.glob("*.[ch]"))]
    source = fingerprint(texts, _FLAGS, platform.machine(), platform.libc_ver())
    folder = cache_folder("layer")
    if os.pathsep in str(folder):  # The loader would take it for two paths.
        return _compile(scratch / "layer.so")
    for cached in folder.glob(f"layer-{source}-*.so"):
        with suppress(OSError):
            if cached.name == _name(source, cached.read_bytes()):
                return cached
            cached.unlink()
    built = _compile(scratch / "layer.so")
    content = built.read_bytes()
    with suppress(InputError):
        write_atomically(folder / _name(source, content), content)
    return built


def _name(source: str, content: bytes) -> str:
    """It ends in a checksum, since a damaged library would crash every program that loads it."""
    return f"layer-{source}-{fingerprint(content)}.so"


def _compile(library: Path) -> Path:
    named = shlex.split(os.environ.get("CC", ""))
    compiler = named or next(([name] for name in ("cc", "gcc", "clang") if shutil.which(name)), [])
    if not compiler or not shutil.which(compiler[0]):
        missing = f"CC names {compiler[0]}, which was not found" if compiler else "there is none"
        raise UnsupportedError(
            f"watching a program needs a C compiler the first time, and {missing}. {_ADVICE}"
        )
    files = map(str, sorted(SOURCES.glob("*.c")))
    done = subprocess.run(
        [*compiler, *_FLAGS, *files, "-ldl", "-o", str(library)],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if done.returncode:
        raise UnsupportedError(
            f"{compiler[0]} could not build oclnb's layer, which needs a C compiler with the C "
            f"library's headers. {_ADVICE}\n{done.stderr.strip()[-1500:]}"
        )
    return library
