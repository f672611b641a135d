import ctypes
import sys

import pyopencl as cl
import pytest

from oclnb.opencl.hardware import loader
from tests.support.processes import output_of


@pytest.mark.parametrize("bundled", [True, False])
def test_windows_takes_the_wheels_loader_or_else_the_systems(bundled, tmp_path, monkeypatch):
    (tmp_path / "pyopencl.libs").mkdir()
    (tmp_path / "pyopencl.libs" / "msvcp140-0a1b.dll").touch()
    own = tmp_path / "pyopencl.libs" / "OpenCL-2c3d.dll"
    if bundled:
        own.touch()
    with monkeypatch.context() as windows:
        windows.setattr(cl, "__file__", str(tmp_path / "pyopencl" / "__init__.py"))
        windows.setattr(ctypes.util, "find_library", lambda name: None)
        windows.setattr(ctypes, "CDLL", str)
        windows.setattr(sys, "platform", "win32")
        opened, reported = loader.loader.__wrapped__(), loader.loader_path()
    assert opened == reported == (str(own) if bundled else "OpenCL.dll")


def test_importing_opens_no_library():
    code = """
        import sys, pyopencl
        opened = []
        sys.addaudithook(lambda event, args: event == "ctypes.dlopen" and opened.append(args[0]))
        import oclnb.opencl
        print([name for name in opened if name is not None])
    """
    assert output_of(code).strip() == "[]"
