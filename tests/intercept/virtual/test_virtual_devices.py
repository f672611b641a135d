"""Programs that run unchanged on `virtual-nvidia` and `virtual-amd`."""

import json
import re
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import oclnb
from oclnb.cli import main
from oclnb.intercept.virtual import server
from tests.support.native import compile_c, rows
from tests.support.needs import need_dry_run

NVIDIA, AMD = "virtual-nvidia", "virtual-amd"
OPENING = """
import numpy as np, pyopencl as cl, pyopencl.array as array
context = cl.Context(dev_type=cl.device_type.GPU)
queue, device = cl.CommandQueue(context), context.devices[0]
"""
EVERYDAY = '''
import pyopencl.algorithm, pyopencl.characterize
lanes = {"NVIDIA Corporation": 32, "Advanced Micro Devices, Inc.": 64}[device.vendor]
assert device.type == cl.device_type.GPU and device.platform.vendor == device.vendor
assert cl.characterize.get_simd_group_size(device, 4) in (32, 64)
numbers = np.random.default_rng(0).integers(0, 1000, 3000).astype(np.int32)
on_device = array.to_device(queue, numbers)
assert array.sum(on_device).get() == numbers.sum()
assert (array.cumsum(on_device).get() == numbers.cumsum()).all()
program = cl.Program(context, r"""
    kernel void mirror(global int *x) {
        volatile local int shared[64];
        int me = get_local_id(0);
        shared[me] = x[me];
        x[me] = shared[me ^ (LANES - 1)];
        if (me == 1) printf("sub-groups of %d\\n", (int)get_sub_group_size());
    }
    kernel void enlarge(read_only image2d_t from, sampler_t how, write_only image2d_t to) {
        int2 at = (int2)(get_global_id(0), get_global_id(1));
        write_imagef(to, at, read_imagef(from, how, (convert_float2(at) + 0.5f) / 2));
    }
    kernel void chain(global int *first, global int *rest) { first[256] = 7; rest[1] = *rest; }
    kernel void mark(global int *x, int which) { x[2 * get_global_id(0) + which] = 1 + which; }
    """).build(f"-DLANES={lanes}")
mirror, enlarge, chain, mark = (cl.Kernel(program, n) for n in "mirror enlarge chain mark".split())
x = array.to_device(queue, np.arange(64, dtype=np.int32))
mirror(queue, (64,), (64,), x.data)
assert (x.get() == np.arange(64) ^ (lanes - 1)).all()

small = cl.image_from_array(context, np.array([[0, 4]], np.float32), 1)
large = cl.image_from_array(context, np.zeros((1, 4), np.float32), 1, "w")
how = cl.Sampler(context, False, cl.addressing_mode.CLAMP_TO_EDGE, cl.filter_mode.LINEAR)
enlarge(queue, (4, 1), None, small, how, large)
cl.enqueue_copy(queue, seen := np.empty(4, np.float32), large, origin=(0, 0), region=(4, 1))
assert seen.tolist() == [0, 1, 3, 4]

whole = array.zeros(queue, 512, np.int32)
chain(queue, (1,), None, whole.data, whole.data.get_sub_region(1024, 1024))
assert whole.get()[255:259].tolist() == [0, 7, 7, 0]

gate, other, halves = cl.UserEvent(context), cl.CommandQueue(context), array.zeros(queue, 64, "i")
queue.finish()
events = [
    mark(each, (32,), None, halves.data, np.int32(n), wait_for=[gate])
    for n, each in enumerate([queue, other])
]
gate.set_status(cl.command_execution_status.COMPLETE)
cl.wait_for_events(events)
assert halves.get().tolist() == [1, 2] * 32

for mistake, code in [
    (lambda: mirror(queue, (64,), (48,), x.data), "INVALID_WORK_GROUP_SIZE"),
    (lambda: mirror(queue, (4096,), (4096,), x.data), "INVALID_WORK_GROUP_SIZE"),
    (lambda: mark.set_arg(1, np.int64(0)), "INVALID_ARG_SIZE"),
    (lambda: cl.enqueue_nd_range_kernel(queue, cl.Kernel(program, "mark"), (1,), None), "_ARGS"),
    (lambda: cl.Kernel(program, "absent"), "INVALID_KERNEL_NAME"),
    (lambda: cl.Program(context, [device], [b"ELF"]), "INVALID_BINARY"),
    (lambda: cl.Program(context, "kernel void k() { oops; }").build(), "undeclared identifier"),
]:
    try:
        mistake()
    except cl.Error as error:
        assert code in str(error), error
    else:
        raise AssertionError(code)
'''
CARELESS = """
program = cl.Program(context, "kernel void risky(global int *x) {\\n" + BODY + "\\n}").build()
x = array.zeros(queue, 8, np.int32)
try:
    program.risky(queue, (8,), None, ARGUMENT)
except cl.Error:
    pass
print("the answer is", x.get())
"""


def script(text):
    Path("job.py").write_text(OPENING + text)
    return "job.py"


def on(gpu, *command):
    return oclnb.diagnose_program(command, device=gpu, second_opinion=False)


@pytest.mark.parametrize(
    ("gpu", "mode"),
    [
        (AMD, "plain"),
        *(
            (NVIDIA, m)
            for m in ("in-place", "gated", "threads", "linked", "binary", "tidy", "fork")
        ),
    ],
)
def test_a_c_program_prints_what_it_does_on_a_real_device(subject, capfd, gpu, mode):
    found = on(gpu, subject, mode)
    printed = capfd.readouterr().out
    assert found.outcome == "finished" and found.command.device == gpu
    results = set(map(float, re.findall(r"result (\S+)", printed)))
    right = 1023 * (6**5 * 120 if mode == "in-place" else 6 * 5)
    assert list(results) == pytest.approx([right], rel=1e-5)
    assert rows(found)["launch", "scale"][0] == {"threads": 20, "fork": 10}.get(mode, 5)


@pytest.mark.slow
def test_the_report_has_modelled_shares_and_no_time(subject, capfd):
    need_dry_run()
    assert (
        main(["hints", "--device", NVIDIA, "--save", "run.json", "--", str(subject), "variety"])
        == 0
    )
    report = capfd.readouterr().out
    assert re.search(r"launch +fixed +1 +\d+\.\d% \(modelled\)", report)
    assert not re.search(r"\d ?(ms|µs|ns|s)\b|Device time", report)
    saved = oclnb.Recording.load("run.json")
    assert saved.device == "Virtual NVIDIA GPU" and "Intel dry run" in saved.hints_from
    assert any(hint.source == "driver" for hint in saved.hints)
    assert {each.ms for each in (*saved.costs, *saved.operations)} == {None}
    # Both have 1,024 work-items, but `fixed` starts eight times as many groups.
    fixed, paint = saved.costs[:2]
    assert (fixed.name, paint.name) == ("fixed", "paint")
    assert fixed.modelled_share + paint.modelled_share == pytest.approx(1)


@pytest.mark.slow
@pytest.mark.parametrize(("gpu", "lanes"), [(NVIDIA, 32), (AMD, 64)])
def test_a_script_gets_lock_step_images_events_and_a_drivers_errors(subject, capfd, gpu, lanes):
    words = ["hints", "--json", "--no-second-opinion", "--device", gpu, script(EVERYDAY)]
    status, (out, err) = main(words), capfd.readouterr()
    assert status == 0 and "Warning" not in err, err
    assert f"sub-groups of {lanes}" in out
    report = json.loads(out.splitlines()[-1])
    assert sum(kernel["modelled_share"] for kernel in report["kernels"]) == pytest.approx(1)
    assert {kernel["ms"] for kernel in report["kernels"]} == {None}
    assert any("undeclared identifier" in remark for remark in report["remarks"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("body", "argument", "cause"),
    [
        ('asm("exit;");', "x.data", r"program\.cl:2.*assembly"),
        ("x[get_global_id(0) + 1] = 1;", "x.data", r"program\.cl:2: work-item 7 of risky writes"),
        ("*x = 1;", "cl.SVM(cl.csvm_empty(context, 8, 'i'))", "`risky` is given shared virtual"),
    ],
)
def test_what_cannot_be_emulated_ends_even_a_careless_program(
    subject, capfd, body, argument, cause
):
    found = on(
        NVIDIA,
        sys.executable,
        script(CARELESS.replace("BODY", repr(body)).replace("ARGUMENT", argument)),
    )
    assert (found.outcome, found.status) == ("failed", 1) and re.search(cause, found.reason)
    assert "the answer" not in capfd.readouterr().out


def test_progress_is_shown_and_an_endless_kernel_ends_with_its_program(subject, capfd, monkeypatch):
    Path("headers/gain.h").write_text(
        "#define GAIN ({ while (*(volatile global float *)input == 0); 2; })"
    )
    monkeypatch.setattr(server, "_FIRST_REPORT_S", 0.01)
    monkeypatch.setattr(server, "_LATER_REPORTS_S", 0.01)
    progress = server.VirtualDriver.progress

    def kill_once_reported(driver):
        subprocess.run(["sh", "-c", "kill -KILL $(cat pid)"], stderr=subprocess.DEVNULL)
        return progress(driver)

    monkeypatch.setattr(server.VirtualDriver, "progress", kill_once_reported)
    threads = threading.active_count()
    found = on(AMD, "sh", "-c", f"echo $$ > pid; exec {subject}")
    assert "SIGKILL" in found.reason and threading.active_count() == threads
    assert "oclnb on virtual-amd: 0 launches emulated, now scale" in capfd.readouterr().err


@pytest.mark.parametrize("falls_back", [False, True])
def test_the_devices_are_named_when_a_program_finds_no_gpu(subject, falls_back):
    if any(device.kind == "gpu" and not device.dry_run for device in oclnb.devices()):
        pytest.skip("this machine has a GPU")
    Path("seek.c").write_text(f"""
        #define CL_TARGET_OPENCL_VERSION 300
        #include <CL/cl.h>
        int main(void) {{
            cl_platform_id platform;
            clGetPlatformIDs(1, &platform, 0);
            cl_context_properties on[] = {{CL_CONTEXT_PLATFORM, (long)platform, 0}};
            int status;
            clCreateContextFromType(on, CL_DEVICE_TYPE_GPU, 0, 0, &status);
            if (status && {falls_back:d})
                clCreateContextFromType(on, CL_DEVICE_TYPE_ALL, 0, 0, &status);
            return status != 0;
        }}""")
    program = compile_c("seek.c", Path("seek").absolute())
    try:
        said = on(None, program).report()
    except oclnb.UnsupportedError as error:
        said = str(error)
    assert NVIDIA in said and AMD in said and ("nothing to report" in said) != falls_back
    assert on(NVIDIA, program).outcome == "finished"


def test_a_virtual_device_is_no_runtime_and_a_slip_is_named(subject):
    with pytest.raises(oclnb.DeviceError, match="whole scripts and programs"):
        oclnb.Runtime(NVIDIA)
    with pytest.raises(oclnb.InputError, match="virtual-nvidia and virtual-amd"):
        on("virtual-intel", subject)
