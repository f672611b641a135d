"""Captures of kernels that pass values between the lanes of a warp with no barrier."""

from pathlib import Path

import numpy as np
import pytest

import oclnb
from oclnb.cli import main
from oclnb.workloads import WrongResultError

X = np.arange(1024, dtype=np.int32)
SCRIPT = """
import numpy as np, pyopencl as cl, pyopencl.array as array
queue = cl.CommandQueue(cl.Context(dev_type=cl.device_type.GPU))
x = array.to_device(queue, np.arange(1024, dtype=np.int32))
program = cl.Program(queue.context, '''kernel void swap(global int *x) {{
    volatile local int room[128];
    room[get_local_id(0)] = x[get_global_id(0)];
    x[get_global_id(0)] = room[get_local_id(0) ^ {partner}] + room[get_local_id(0) ^ 1] * 1024;
}}''').build()
program.swap(queue, x.shape, (128,), x.data)
queue.finish()
"""
pytestmark = pytest.mark.slow


def swapping(partner):
    Path("job.py").write_text(SCRIPT.format(partner=partner))
    return "job.py"


def right(partner):
    return X[np.arange(1024) ^ partner] + X[np.arange(1024) ^ 1] * 1024


def edited(workload, old, new):
    source = workload.request.source.replace(old, new)
    return workload.with_request(workload.request.replace(source=source))


@pytest.fixture
def cpu(subject):
    with oclnb.Runtime("cpu") as rt:
        yield rt


def test_a_virtual_capture_runs_on_the_emulator_until_it_is_made_portable(cpu, capfd):
    words = ["capture", "--device", "virtual-amd", "--kernel", "swap", "--out", "w", swapping(63)]
    assert main(words) == 0 and "on the virtual GPU" in capfd.readouterr().out
    workload = oclnb.KernelWorkload.load("w")
    assert workload.lock_step == 64 and (workload.expected == right(63)).all()
    run = oclnb.run_isolated(cpu, workload)
    assert (run.timing, run.lock_step) == (None, 64) and (run.output == right(63)).all()
    assert "virtual GPU" in run._repr_html_()
    assert oclnb.profile(None, workload).model.name == "amd" and oclnb.emulate(workload).ok
    with pytest.raises(WrongResultError, match="the 64 lanes that it may rely on"):
        oclnb.profile(None, workload, model="nvidia")
    with pytest.raises(WrongResultError, match="on the virtual GPU too"):
        oclnb.run_isolated(cpu, edited(workload, "^ 63", "^ 62"))
    with pytest.raises(oclnb.BuildError, match="oops"):
        oclnb.run_isolated(cpu, edited(workload, "^ 63", "^ oops"))
    (point,) = oclnb.Sweep(workload, {"local_size": [128]}).run(cpu).points
    assert "lock-step" in point.reason
    portable = edited(workload, "(0)];\n", "(0)]; barrier(CLK_LOCAL_MEM_FENCE);\n")
    assert oclnb.run_isolated(cpu, portable, samples=1).timing.median() > 0

    running, profiling = oclnb.RunPanel(cpu, workload), oclnb.ProfilePanel(cpu, workload)
    assert running.run().timing is None and profiling.run().model.name == "amd"
    running.close()
    profiling.close()


@pytest.mark.parametrize(("partner", "lanes"), [(31, 32), (63, 64)])
def test_a_cpus_wrong_output_is_not_saved_as_the_answer(cpu, partner, lanes):
    with pytest.warns(UserWarning, match=rf"{lanes} lanes in lock-step at swap\.cl:4"):
        workload = oclnb.capture(swapping(partner), "swap", device="cpu")
    assert workload.lock_step == lanes and (workload.expected == right(partner)).all()


def test_a_race_between_warps_has_no_right_answer(cpu):
    with pytest.raises(oclnb.UnsupportedError, match=r"no barrier fixes at swap\.cl:[34]"):
        oclnb.capture(swapping(127), "swap", device="cpu")


def test_a_portable_kernel_from_a_virtual_gpu_is_timed_on_the_device(subject, cpu):
    workload = oclnb.capture([subject, "mixed"], "mixed", device="virtual-nvidia")
    assert (workload.expected == oclnb.capture([subject, "mixed"], "mixed").expected)[64:].all()
    assert oclnb.run_isolated(cpu, workload, samples=1).timing is not None
