"""The context's callback: what it receives, on which thread, and how long it lives."""

import ctypes
import dataclasses
import sys
from pathlib import Path

import numpy as np
import pytest

import oclnb
from oclnb.opencl import context
from oclnb.opencl.hardware.loader import loader_path
from tests.support.needs import need_dry_run
from tests.support.processes import output_of, run_python

HINT = (
    b"Performance hint: clEnqueueReadBuffer call on a buffer 0x55d0c8a0 with pointer 0x7f31a010 "
    b"will require driver to copy the data.Consider using clEnqueueMapBuffer with buffer that "
    b"shares the same physical memory with CPU."
)


def token_of(rt):
    return next(token for token, listener in context._listeners.items() if listener is rt.trace)


def call_back(rt, text, level=None):
    """Call as a driver does: through the C pointer, with memory that it reuses afterwards."""
    info = ctypes.c_uint32(level or 0)
    context._callback(text, ctypes.byref(info) if level else None, 4 if level else 0, token_of(rt))
    info.value = 0


def test_hints_errors_and_unknown_text_are_each_labelled(rt):
    call_back(rt, HINT, level=2)
    call_back(rt, b"CL_OUT_OF_RESOURCES error executing CL_COMMAND_READ_BUFFER")
    call_back(rt, b"caf\xe9 is open")
    assert [(hint.level, hint.copies, hint.source) for hint in rt.hints] == [
        ("bad", True, "driver"),
        ("error", None, "driver"),
        ("unknown", None, "driver"),
    ]
    assert rt.hints[2].text == "caf\N{REPLACEMENT CHARACTER} is open"


def test_each_runtime_hears_only_its_own_context(rt):
    with oclnb.Runtime() as other:
        call_back(other, HINT)
        assert (len(rt.hints), len(other.hints)) == (0, 1)


def test_callback_touches_no_opencl_object(rt, monkeypatch):
    touched = []

    class Trap:
        def __getattr__(self, name):
            touched.append(name)

    with monkeypatch.context() as patch:
        for owner in (rt, rt.trace):
            patch.setattr(owner, "device", dataclasses.replace(rt.device, cl=Trap()))
        patch.setattr(rt, "_context", Trap())
        patch.setattr(rt, "_queues", {"main": Trap()})
        call_back(rt, HINT, level=2)
    assert touched == []
    assert len(rt.hints) == 1


def transfer_levels(rt):
    buffer = rt.buffer("data", host=oclnb.aligned_empty(1024, np.float32))
    buffer.read(np.float32)
    with buffer.mapped(np.float32):
        pass
    return {hint.level for hint in rt.hints if hint.source == "driver"}


def test_intels_driver_reports_a_copying_read_and_a_zero_copy_map(dry_rt):
    transfer_levels(dry_rt)
    verdicts = {(hint.action, hint.copies) for hint in dry_rt.hints if hint.source == "driver"}
    assert {("read", True), ("map", False)} <= verdicts


@pytest.mark.parametrize("level", ["good", "bad"])
def test_intels_driver_sends_only_the_levels_asked_for(level):
    need_dry_run()
    with oclnb.Runtime("intel-dry-run", True, levels=level) as rt:
        assert transfer_levels(rt) == {level}


def test_intels_driver_is_silent_unless_asked():
    need_dry_run()
    with oclnb.Runtime("intel-dry-run", False) as rt:
        assert transfer_levels(rt) == set()


@pytest.mark.skipif(sys.platform == "win32", reason="starts a POSIX thread")
def test_callback_from_a_native_thread_after_the_context_is_gone():
    child = run_python("""
        import ctypes, gc, oclnb
        from oclnb.opencl import context

        def fire_from_native_thread():
            start = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: notify(b"hi", None, 0, token))
            libc, thread = ctypes.CDLL(None), ctypes.c_void_p()
            assert libc.pthread_create(ctypes.byref(thread), None, start, None) == 0
            assert libc.pthread_join(thread, None) == 0

        rt = oclnb.Runtime()
        (token,) = context._listeners
        notify = context._Notify(ctypes.cast(context._callback, ctypes.c_void_p).value)
        fire_from_native_thread()
        print(len(rt.hints))
        del rt, context._callback
        gc.collect()
        print(len(context._listeners))
        fire_from_native_thread()
    """)
    assert (child.returncode, child.stdout.split(), child.stderr) == (0, ["1", "0"], "")


def test_queue_outlives_its_runtime_and_the_interpreter_exits_cleanly():
    need_dry_run()
    child = run_python("""
        import gc, numpy, oclnb, pyopencl

        rt = oclnb.Runtime("intel-dry-run", diagnostics=True)
        queue, buffer = rt.queue, pyopencl.Buffer(rt.context, 0, 4096)
        del rt
        gc.collect()
        pyopencl.enqueue_copy(queue, numpy.empty(4096, "u1"), buffer)
        still_open = oclnb.Runtime("intel-dry-run", diagnostics=True)
        unreleased = still_open.buffer("data", 4096)
    """)
    assert (child.returncode, child.stderr) == (0, "")


def test_refused_property_names_the_call(rt):
    if rt.device.supports_diagnostics:
        pytest.skip("this driver accepts Intel's property")
    with pytest.raises(oclnb.OpenCLError, match=r"clCreateContext failed with CL_INVALID_\w+ \(-"):
        context.create_context(rt.device, rt.trace, ["bad"])


@pytest.mark.skipif(sys.platform != "linux", reason="uses LD_PRELOAD")
def test_context_comes_from_a_preloaded_library_as_pyopencls_calls_do(tmp_path):
    (preloaded := tmp_path / "libpreloaded.so").write_bytes(Path(loader_path()).read_bytes())
    code = "import oclnb.opencl as o; o.Runtime(); print(o.hardware.loader.loader_path())"
    assert output_of(code, LD_PRELOAD=str(preloaded)).strip() == str(preloaded)
