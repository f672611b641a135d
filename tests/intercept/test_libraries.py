"""A kernel of each of three libraries goes from a capture to an edit, and back into its program."""

import ctypes.util
import importlib.util
import sys

import pytest

import oclnb
from tests.support.needs import need

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="the layer is for Linux"),
]
OPENING = """
import numpy as np, pyopencl as cl, pyopencl.array as array
queue = cl.CommandQueue(cl.create_some_context(False))
x, y = (array.to_device(queue, np.full(100, n, np.float32)) for n in (3, 4))
"""
PYOPENCL = f"""{OPENING}
from pyopencl.elementwise import ElementwiseKernel
ElementwiseKernel(queue.context, "float *x, float *y", "y[i] += 2 * x[i]", "axpy")(x, y)
print("result", int(y.get()[99]))
"""
CLBLAST = f"""{OPENING}
from ctypes import CDLL, byref, c_float, c_size_t as size, c_void_p as handle
vectors = [part for v in (x, y) for part in (handle(v.data.int_ptr), size(0), size(1))]
on = byref(handle(queue.int_ptr))
assert not CDLL("libclblast.so.1").CLBlastSaxpy(size(100), c_float(2), *vectors, on, None)
print("result", int(y.get()[99]))
"""
OPENCV = """
import cv2, numpy as np
print("result", cv2.transpose(cv2.UMat(np.full((64, 96), 10, np.uint8))).get()[95, 63])
"""


def round_trip(tmp_path, capfd, script, kernel, old, new):
    """What the script prints without the edit, and with it."""
    (tmp_path / "job.py").write_text(script)
    where = {"device": "virtual-nvidia", "folder": tmp_path}
    workload = oclnb.capture("job.py", kernel, **where)
    assert old in workload.request.source
    request = workload.request.replace(source=workload.request.source.replace(old, new))
    saved = workload.with_request(request).save(tmp_path / "edit.oclnb")
    capfd.readouterr()
    assert new in oclnb.replace_kernel(saved, "job.py", **where).patch
    return capfd.readouterr().out.split()[1::2]


def test_pyopencl(tmp_path, capfd):
    assert round_trip(tmp_path, capfd, PYOPENCL, "axpy", "2 * x", "3 * x") == ["10", "13"]


def test_clblast(tmp_path, capfd):
    need(ctypes.util.find_library("clblast"), "CLBlast was not found: install libclblast1")
    edit = "= GetRealArg(arg_alpha)", "= 2 * GetRealArg(arg_alpha)"
    assert round_trip(tmp_path, capfd, CLBLAST, "Xaxpy", *edit) == ["10", "16"]


def test_opencv(tmp_path, capfd):
    need(importlib.util.find_spec("cv2"), "OpenCV is not installed")
    edit = "= loadpix(", "= 1 + loadpix("
    assert round_trip(tmp_path, capfd, OPENCV, "transpose", *edit) == ["10", "11"]
