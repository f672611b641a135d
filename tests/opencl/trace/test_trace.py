import gc
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyopencl as cl
import pytest

import oclnb
from oclnb.opencl.trace.recorder import MAX_OPERATIONS
from tests.support.hints import READ_COPIES, copy_and_share, send


def test_totals_and_hints_carry_the_device_times(rt):
    copy_and_share(rt)
    times = [operation.ms for operation in rt.trace if operation.kind == "read"]
    total = next(total for total in rt.trace.totals() if total.kind == "read")
    assert (total.count, total.total_bytes, total.verdict) == (3, 12288, "copy (estimate)")
    assert total.total_ms == pytest.approx(sum(times)) == rt.hints.groups()[0].total_ms
    assert " ms" in rt.trace._repr_html_() and " ms" not in repr(rt.trace)


def test_a_marker_orders_two_queues(rt):
    buffer, gate, out = rt.buffer("x", 4), cl.UserEvent(rt.context), np.zeros(1, np.int32)
    buffer.upload(np.array([5], np.int32), blocking=False, wait_for=gate)
    marker = rt.trace.marker(name="uploaded")
    rt.trace.flush()
    read = buffer.download(out, blocking=False, queue=rt.new_queue("back"), wait_for=marker)
    early = read.done, rt.trace.recording().operations[-1].ms  # Looking must not wait.
    gate.set_status(cl.command_execution_status.COMPLETE)
    read.wait()
    assert early == (False, None) and out[0] == 5
    assert [op.queue for op in rt.trace] == ["host", "main", "main", "main", "back"]
    assert rt.hints.groups()[0].timed == 1


def test_the_trace_is_bounded_and_its_totals_are_not(rt):
    for _ in range(MAX_OPERATIONS + 500):
        rt.trace.flush()
    assert (len(rt.trace), rt.trace.totals()[0].count) == (MAX_OPERATIONS, MAX_OPERATIONS + 500)


def test_each_threads_hints_go_to_its_own_operations(dry_rt):
    def work(number):
        buffer, queue = dry_rt.buffer(f"b{number}", 64), queues[number - 1]
        for _ in range(20 * number):
            buffer.read(np.uint8, queue=queue)

    queues = [dry_rt.new_queue(f"q{number}") for number in range(4)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, [1, 2, 3, 4]))
    reads = [group for group in dry_rt.hints.groups() if group.hint.kind.name == READ_COPIES]
    assert {g.hint.subject: g.count for g in reads} == {"b1": 20, "b2": 40, "b3": 60, "b4": 80}


def test_pausing_leaves_out_operations_but_not_errors(dry_rt):
    dry_rt.hints.clear()
    with dry_rt.trace.paused():
        copy_and_share(dry_rt)
        send(dry_rt, "fatal error")
    assert (len(dry_rt.trace), dry_rt.hints.counts()) == (0, {"DRIVER_ERROR": 1})


def test_a_failed_call_is_named_and_not_counted(rt):
    with oclnb.Runtime() as other, pytest.raises(oclnb.OpenCLError, match="read of 'x'"):
        rt.buffer("x", 64).read(np.uint8, queue=other.queue)
    assert [operation.kind for operation in rt.trace] == ["create"]


def test_operations_travel_to_another_trace(rt):
    mark = rt.trace.mark()
    copy_and_share(rt)
    with oclnb.Runtime() as other:
        other.trace.adopt(pickle.loads(pickle.dumps(rt.trace.export(rt.trace.since(mark)))))
    assert other.trace.totals() == rt.trace.totals()
    assert other.hints.groups() == rt.hints.groups()


def test_the_trace_keeps_neither_buffers_nor_its_runtime_alive():
    rt = oclnb.Runtime()
    references = [weakref.ref(copy_and_share(rt)), weakref.ref(rt)]
    trace = rt.trace
    del rt
    gc.collect()
    assert [reference() for reference in references] == [None, None]
    assert trace.copied_bytes >= 3 * 4096
