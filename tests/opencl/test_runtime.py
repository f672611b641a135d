import numpy as np
import pyopencl as cl
import pyopencl.array
import pytest

import oclnb
from tests.support.needs import need_dry_run


def test_context_and_queue_serve_plain_pyopencl(device):
    with oclnb.Runtime(device) as rt:
        assert rt.context.devices == [device.cl]
        values = np.arange(8, dtype=np.float32)
        assert cl.array.to_device(rt.queue, values).get().tolist() == values.tolist()


def test_device_without_diagnostics_still_opens_and_says_why(device):
    with oclnb.Runtime(device, diagnostics=True) as rt:
        assert rt.diagnostics == device.supports_diagnostics
        if not rt.diagnostics:
            assert "cl_intel_driver_diagnostics" in rt.silence_reason
            assert "cl_intel_driver_diagnostics" in rt._repr_html_()


@pytest.mark.parametrize(
    ("variable", "argument", "expected"),
    [(None, None, False), ("1", None, True), ("", None, True), ("1", False, False)],
)
def test_gromacs_variable_sets_the_default(monkeypatch, variable, argument, expected):
    need_dry_run()
    monkeypatch.delenv("GMX_OCL_SHOW_DIAGNOSTICS", raising=False)
    if variable is not None:
        monkeypatch.setenv("GMX_OCL_SHOW_DIAGNOSTICS", variable)
    with oclnb.Runtime("intel-dry-run", argument) as rt:
        assert rt.diagnostics is expected
        assert (rt.silence_reason is None) is expected


@pytest.mark.parametrize("levels", [[], "loud", ["good", None], 6])
def test_bad_levels_are_refused(levels):
    with pytest.raises(oclnb.InputError, match='"good", "bad", "neutral"'):
        oclnb.Runtime(levels=levels)


def test_diagnostics_is_not_mistaken_for_levels():
    with pytest.raises(oclnb.InputError, match="levels="):
        oclnb.Runtime(None, "bad")


def test_queues_go_by_name(rt):
    copies = rt.new_queue("copies")
    assert rt.new_queue("copies") is copies
    names = [rt.queue_name(queue) for queue in (rt.queue, copies, cl.CommandQueue(rt.context))]
    assert names == ["main", "copies", "other"]


def test_closed_runtime_refuses_work_but_keeps_its_record():
    with oclnb.Runtime() as rt:
        rt.buffer("data", 64).read(np.uint8)
    rt.close()
    assert repr(rt).endswith("closed>")
    assert "read" in [operation.kind for operation in rt.trace]
    for use in (lambda: rt.queue, lambda: rt.context, lambda: rt.buffer("more", 64)):
        with pytest.raises(oclnb.InputError, match="is closed"):
            use()
