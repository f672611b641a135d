"""Launches whose last work-groups are smaller, which OpenCL C 2.0 allows and not every device."""

from pathlib import Path

import numpy as np
import pytest

import oclnb
from oclnb.cli import main

SCRIPT = """
import numpy as np, pyopencl as cl, pyopencl.array as array
queue = cl.CommandQueue(cl.create_some_context(False))
x = array.to_device(queue, np.arange(100, dtype=np.int32))
program = cl.Program(queue.context, '''kernel void mirror(global int *x) {{
    local int room[64];
    room[get_local_id(0)] = x[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    x[get_global_id(0)] = room[get_local_size(0) - 1 - get_local_id(0)];
}}''').build("-cl-std=CL{language}")
program.mirror(queue, x.shape, (64,), x.data)
print("last", x.get()[99])
"""
MIRRORED = np.r_[63:-1:-1, 99:63:-1]
pytestmark = pytest.mark.slow


def job(language):
    Path("job.py").write_text(SCRIPT.format(language=language))
    return "job.py"


def test_they_are_captured_run_profiled_and_put_back(subject, capfd):
    words = ["capture", "--device", "virtual-amd", "--kernel", "mirror", "--out", "w", job("3.0")]
    assert main(words) == 0
    workload = oclnb.KernelWorkload.load("w")
    assert np.array_equal(workload.expected, MIRRORED) and oclnb.emulate(workload).ok
    assert oclnb.profile(None, workload).totals["global_store_requests"] == 2
    with oclnb.Runtime("cpu") as rt:
        assert np.array_equal(oclnb.run_isolated(rt, workload, samples=1).output, MIRRORED)
        if not getattr(rt.device.cl, "non_uniform_work_group_support", True):
            with pytest.raises(oclnb.UnsupportedError, match="has no non-uniform work-groups"):
                oclnb.run_isolated(rt, workload.replace(lock_step=None))
    with pytest.raises(oclnb.InputError, match=r"built as OpenCL C 2\.0"):
        oclnb.emulate(workload.with_request(workload.request.replace(options=None)))
    source = workload.request.source.replace("= room[", "= 1 + room[")
    capfd.readouterr()
    edit = workload.with_request(workload.request.replace(source=source))
    oclnb.replace_kernel(edit, "job.py", device="virtual-amd")
    assert capfd.readouterr().out.split()[1::2] == ["64", "65"]


@pytest.mark.parametrize(("gpu", "language"), [("virtual-nvidia", "3.0"), ("virtual-amd", "1.2")])
def test_they_are_refused_where_the_device_or_the_language_lacks_them(subject, gpu, language):
    found = oclnb.diagnose(job(language), device=gpu, second_opinion=False)
    assert "`mirror` failed 1 time, with CL_INVALID_WORK_GROUP_SIZE" in " ".join(found.remarks)
