"""Hints from Intel's real driver, through the context's callback."""

import numpy as np
import pyopencl as cl

import oclnb
from oclnb.hints import KINDS
from tests.support.hints import MAP_SHARES, MISALIGNED, READ_COPIES, SPILL, copy_and_share, send
from tests.support.needs import need_dry_run
from tests.support.processes import run_python

KERNELS = """
__kernel void plain(__global float *x) { x[get_global_id(0)] = 1; }
__kernel void talk(__global float *x) { printf("%f", x[0]); }
__kernel void hoard(__global float *x) {
    float kept[2000];
    for (int i = 0; i < 2000; i++) kept[i] = x[i] * i;
    x[0] = kept[(int)x[1]];
}
"""


def test_a_copying_read_and_a_zero_copy_map_come_through_the_callback(dry_rt):
    buffer = cl.Buffer(dry_rt.context, cl.mem_flags.READ_WRITE, 4096)
    cl.enqueue_copy(dry_rt.queue, np.empty(1024, np.float32), buffer)
    array, _ = cl.enqueue_map_buffer(dry_rt.queue, buffer, cl.map_flags.READ, 0, 1024, np.float32)
    array.base.release()
    hints = {hint.kind.name: hint for hint in dry_rt.hints}
    read, mapped = hints[READ_COPIES], hints[MAP_SHARES]
    assert (read.copies, read.level, read.source) == (True, "bad", "driver")
    assert (mapped.copies, mapped.level, mapped.source) == (False, "good", "driver")
    assert read.fields["handle"] == mapped.fields["handle"]


def test_a_hint_is_tied_to_its_operation(dry_rt):
    copy_and_share(dry_rt, reads=200)
    assert dry_rt.hints.groups()[0].sentence() == "reading `forces` copied 4.1 kB, 200 times"
    assert all(operation.ms is None for operation in dry_rt.trace)


def test_the_callback_labels_a_hint_an_error_and_unknown_text(dry_rt):
    dry_rt.hints.clear()
    cl.CommandQueue(dry_rt.context)
    send(dry_rt, "CL_INVALID_VALUE error in clEnqueueReadBuffer")
    send(dry_rt, "good morning")
    assert [hint.level for hint in dry_rt.hints] == ["neutral", "error", "unknown"]


def test_alignment_decides_whether_a_host_array_is_shared(dry_rt):
    dry_rt.buffer("aligned", host=oclnb.aligned_empty(1001))
    dry_rt.buffer("misaligned", host=oclnb.aligned_empty(1001, offset=4))
    aligned, misaligned = dry_rt.trace
    assert (aligned.copies, misaligned.copies, misaligned.source) == (False, True, "driver")
    assert aligned.hints[0].fields["size"] == 4096
    hint = next(hint for hint in misaligned.hints if hint.kind.name == MISALIGNED)
    assert f"aligned to {hint.fields['alignment']}." in hint.text


def provoke_buffers(rt):
    stray = oclnb.aligned_empty((16, 16), offset=4)
    for offset in (0, 4):
        host = oclnb.aligned_empty((64, 16), offset=offset)
        buffer = rt.buffer("x", host=host)
        buffer.sub(0, 128)
        for array in (host, stray):
            buffer.upload(array)
            buffer.download(array, blocking=False).wait()
            buffer.upload_rect(array, host.shape)
            buffer.download_rect(array, host.shape)
        with buffer.mapped(np.float32):
            pass
    with rt.svm("shared", 1024).mapped():
        pass


def provoke_images(rt):
    tiled = rt.image("tiled", (16, 16))
    row = rt.image("row", 1024, host=oclnb.aligned_empty(1024))
    for image, array in ((tiled, oclnb.aligned_empty((16, 16), offset=4)), (row, row.host)):
        image.upload(array)
        image.download(array)
        with image.mapped():
            pass


def provoke_kernels(rt):
    program, buffer = rt.build(source=KERNELS + SPILL), rt.buffer("x", 1 << 17)
    for name in program.kernel_names:
        program.kernel(name)(1024, None, buffer)
    program.kernel("plain")(1024, 2, buffer)


def test_the_driver_is_provoked_into_most_kinds(dry_rt):
    for provoke in (provoke_buffers, provoke_images, provoke_kernels):
        provoke(dry_rt)
    assert {hint.source for hint in dry_rt.hints} == {"driver"}
    kinds = set(dry_rt.hints.counts())
    assert kinds <= set(KINDS)
    assert len(kinds) >= 28, set(KINDS) - kinds


def test_an_interrupt_is_not_lost_in_the_callback():
    need_dry_run()
    child = run_python("""
        import signal, threading, time, oclnb, pyopencl as cl
        from tests.support.waiting import wait_until
        rt = oclnb.Runtime("intel-dry-run", diagnostics=True)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        start = threading.Thread.start  # On a busy machine, this may return late.
        threading.Thread.start = lambda thread: (start(thread), time.sleep(0.1))
        rt.trace.listeners.append(lambda hint: signal.raise_signal(signal.SIGINT))
        try:
            cl.CommandQueue(rt.context)
            wait_until(lambda: False)  # Only the interrupt ends this.
        except KeyboardInterrupt:
            print("interrupted")
        """)
    assert (child.stdout, child.stderr) == ("interrupted\n", "")
