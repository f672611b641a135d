"""Compiles the C programs that the layer is tried on."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.needs import need

SUBJECT = Path(__file__).parents[1] / "intercept" / "native" / "data" / "subject.c"


def compile_c(source, program, *flags, opencl=True):
    """Builds against the environment's own OpenCL headers and loader."""
    if sys.platform != "linux":
        pytest.skip("the layer is for Linux")
    prefix = Path(sys.prefix)
    need(shutil.which("cc"), "there is no C compiler")
    need(
        any((folder / "include/CL/cl.h").exists() for folder in (prefix, Path("/usr"))),
        "there are no OpenCL headers",
    )
    libraries = [f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-lOpenCL"] if opencl else []
    command = ["cc", "-pthread", f"-I{prefix}/include", source, "-o", program, *flags, *libraries]
    subprocess.run(list(map(str, command)), check=True)
    return Path(program)


def enter_project(folder, monkeypatch):
    """Makes `folder` the working folder, with the header that the subject's kernels include."""
    (folder / "headers").mkdir()
    (folder / "headers" / "gain.h").write_text("#define GAIN 2\n")
    monkeypatch.chdir(folder)
    monkeypatch.delenv("OCLNB_DEVICE", raising=False)


def rows(diagnosis):
    """(count, bytes) by (operation, name)."""
    return {(row.kind, row.name): (row.count, row.total_bytes) for row in diagnosis.costs}
