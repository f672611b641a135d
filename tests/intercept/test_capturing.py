"""Launches captured from C and from pyopencl: they replay, pass, and fail when edited wrongly."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import oclnb
from oclnb.cli import main
from oclnb.intercept import capturing
from oclnb.workloads import WrongResultError
from tests.support.needs import need_dry_run
from tests.workloads.test_archive import verify

SCRIPT = """
import numpy as np, pyopencl as cl, pyopencl.array as array
context = cl.Context(dev_type=cl.device_type.GPU)
queue = cl.CommandQueue(context)
x = array.to_device(queue, np.arange(64, dtype=np.float32))
y = array.empty_like(x)
program = cl.Program(context, '''
    #include <pyopencl-complex.h>
    kernel void square(global const float *x, global float *y, int n) {
        int i = get_global_id(0);
        if (i < n) y[i] = cfloat_mul(cfloat_new(x[i], 0), cfloat_new(x[i], 0)).real + PLUS;
    }
    kernel void idle(global const float *x) {}''').build("-D PLUS=1")
program.square(queue, (64,), None, x.data, y.data, np.int32(60))
program.idle(queue, (64,), None, x.data)
shared = cl.SVM(cl.csvm_empty(context, 64, np.float32))
program.square(queue, (64,), None, shared, y.data, np.int32(0))
queue.finish()
"""


def edited(workload, old, new):
    assert old in workload.request.source
    source = workload.request.source.replace(old, new)
    return workload.with_request(workload.request.replace(source=source))


@pytest.fixture
def script(subject, tmp_path):
    (tmp_path / "job.py").write_text(SCRIPT)
    return "job.py"


@pytest.mark.slow
def test_a_launch_from_c_opens_in_the_editor_a_sweep_and_a_comparison(subject, rt, capfd):
    assert (
        main(["capture", "--kernel", "scale", "--launch", "3", "--out", "w", "--", str(subject)])
        == 0
    )
    assert "result 30690" in (out := capfd.readouterr().out) and "gives the same answer" in out
    shutil.rmtree("headers")
    workload = oclnb.KernelWorkload.load("w")
    assert (workload.expected == 2 * 3 * 3 * np.arange(1024)).all()
    assert (workload.request.defines, workload.local_size) == ({"EXTRA": 3}, (16,))
    with pytest.raises(WrongResultError, match="output"):
        oclnb.run_isolated(rt, edited(workload, "* factor", "* 1.01f * factor"))
    panel = oclnb.KernelPanel(rt, workload.request)
    assert panel.error is None and any(file.endswith("gain.h") for file in panel.discovery.files)
    assert verify(rt, workload.with_request(panel.request)).error == 0
    panel.close()
    result = oclnb.Sweep(workload, {"EXTRA": [3, 4], "local_size": [32]}, samples=1).run(rt)
    assert [measurement.status for measurement in result.points] == ["ok", "wrong"]
    assert oclnb.compare_builds(rt, workload, edited(workload, "GAIN * EXTRA", "EXTRA * GAIN"))


@pytest.mark.slow
def test_a_launch_from_a_script_replays_and_fails_when_edited(script, rt):
    workload = oclnb.KernelWorkload.load(oclnb.capture(script, "square").save("w"))
    assert (workload.expected[:60] == np.arange(60) ** 2 + 1).all()
    assert verify(rt, workload).error == 0
    for wrong in (edited(workload, "+ PLUS", "- PLUS"), edited(workload, "i < n", "i <= n")):
        with pytest.raises(WrongResultError):
            verify(rt, wrong)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("mode", "kernel", "old", "new"),
    [
        ("mixed", "mixed", "bias.w", "bias.z"),
        ("in-place", "scale", "* factor", "* 2 * factor"),
        ("linked", "scale", "STEP * x", "3 * x"),
        ("binary", "scale", "GAIN *", ""),
        ("gated", "scale", "GAIN *", ""),
        ("threads", "scale", "GAIN *", ""),
        ("tidy", "scale", "GAIN *", ""),
    ],
)
def test_what_real_programs_do_can_be_captured(subject, rt, mode, kernel, old, new):
    workload = oclnb.KernelWorkload.load(oclnb.capture([subject, mode], kernel).save("w"))
    assert workload.expected.dtype == np.float32 and verify(rt, workload).error == 0
    with pytest.raises(WrongResultError):
        verify(rt, edited(workload, old, new))


@pytest.mark.parametrize(
    ("mode", "kernel", "launch", "cause"),
    [
        ("plain", "scal", 1, "never launched `scal`. It launched: scale"),
        ("plain", "scale", 6, "5 times, so there is no launch 6"),
    ],
)
def test_what_cannot_be_captured_from_c_is_refused_by_name(subject, mode, kernel, launch, cause):
    with pytest.raises(oclnb.InputError, match=cause):
        oclnb.capture([subject, mode], kernel, launch=launch)


@pytest.mark.parametrize(
    ("kernel", "launch", "cause"),
    [("square", 2, "`x` is shared virtual"), ("idle", 1, "changed none")],
)
def test_svm_and_a_launch_that_proves_nothing_are_refused(script, kernel, launch, cause):
    with pytest.raises(oclnb.UnsupportedError, match=cause):
        oclnb.capture(script, kernel, launch=launch)


IMAGES = """
import numpy as np, pyopencl as cl
queue = cl.CommandQueue(context := cl.create_some_context(False))
form = cl.ImageFormat(cl.channel_order.BGRA, cl.channel_type.UNORM_INT8)
small, large = (cl.create_image(context, 1, form, shape) for shape in [(3, 2), (6, 4)])
for image in small, large:
    pixels = np.arange(image.width * image.height * 4, dtype=np.uint8)
    cl.enqueue_copy(queue, image, pixels, origin=(0, 0), region=image.shape)
how = cl.Sampler(context, True, cl.addressing_mode.REPEAT, cl.filter_mode.NEAREST)
program = cl.Program(context, '''
    kernel void tile(read_only image2d_t from, sampler_t how, write_only image2d_t to) {
        int2 at = (int2)(get_global_id(0), get_global_id(1));
        float4 colour = read_imagef(from, how, (convert_float2(at) + 0.5f) / (float2)(3, 2));
        write_imagef(to, at, (float4)(colour.xyz, 1));
    }
    kernel void deep(read_only image3d_t cube, global int *x) { *x = get_image_depth(cube); }
    ''').build()
program.tile(queue, large.shape, None, small, how, large)
if queue.device.type == cl.device_type.CPU:
    cube = cl.create_image(context, 1, form, (2, 2, 2))
    program.deep(queue, (1,), None, cube, cl.Buffer(context, 1, 4))
queue.finish()
"""


@pytest.mark.slow
@pytest.mark.parametrize("where", ["cpu", "virtual-nvidia"])
def test_2d_images_and_samplers_are_captured_with_their_formats(script, rt, where):
    Path(script).write_text(IMAGES)
    workload = oclnb.KernelWorkload.load(oclnb.capture(script, "tile", device=where).save("w"))
    right = np.tile(np.arange(24).reshape(2, 3, 4), (2, 2, 1))
    right[..., 3] = 255
    assert (workload.expected == right).all()
    assert verify(rt, workload).error == 0 and oclnb.emulate(workload).ok
    with pytest.raises(WrongResultError):
        verify(rt, edited(workload, "colour.xyz", "colour.zyx"))
    if where == "cpu":
        with pytest.raises(oclnb.UnsupportedError, match="`cube` is an image, but not a plain 2D"):
            oclnb.capture(script, "deep", device=where)


def test_a_binary_from_an_earlier_run_is_refused(subject):
    subprocess.run([subject, "binary", "cached"], check=True)
    with pytest.raises(oclnb.UnsupportedError, match="binary or SPIR-V, with no source"):
        oclnb.capture([subject, "binary", "cached"], "scale")


def test_buffers_over_the_limit_are_refused(subject, monkeypatch):
    monkeypatch.setattr(capturing, "MAX_WORKLOAD_BYTES", 5000)
    with pytest.raises(oclnb.UnsupportedError, match=r"8\.19 kB.*limit"):
        oclnb.capture(subject, "scale")


def test_the_dry_runs_zeros_never_become_the_right_answer(subject):
    need_dry_run()
    with pytest.raises(oclnb.DryRunError):
        oclnb.capture(subject, "scale", device="intel-dry-run")
