import importlib.util
import signal
import sys
import threading
import tracemalloc

import numpy as np
import pytest

import oclnb
from oclnb.emulator import Dispatch, LaunchObserver, VirtualProgram, clang, program
from oclnb.emulator.library.printing import MAX_PRINTED
from oclnb.profiling.dispatching import diverted
from oclnb.workloads import KernelCrashError, KernelTimeoutError, StoppedError, WrongResultError
from tests.support import workloads
from tests.support.examples import matmul, reduction, transpose, with_body
from tests.support.needs import need
from tests.support.processes import output_of
from tests.support.workloads import twice


def test_the_examples_are_right_under_every_model():
    for model in oclnb.profiling.MODELS:
        for workload in (transpose(TILE=16), matmul(TILE=8), reduction(4)):
            oclnb.emulate(workload, model=model).check()


def test_it_makes_no_call_to_a_driver():
    code = """
        import sys, numpy as np, pyopencl, oclnb
        pyopencl.get_platforms = pyopencl._cl.get_platforms = lambda: sys.exit("OpenCL call")
        source = "__kernel void k(__global int *y) { y[get_global_id(0)] = 7; }"
        args = [oclnb.Output(2, np.int32)]
        workload = oclnb.KernelWorkload(source=source, args=args, global_size=2, expected=[7, 7])
        print(oclnb.emulate(workload).outputs[0])
    """
    assert output_of(code).strip() == "[7 7]"


def test_a_wrong_result_is_given_and_called_wrong():
    run = oclnb.emulate(twice(), {"FAULT": workloads.ZEROS})
    assert not run.ok and not run.outputs[0].any() and "wrong result" in run._repr_html_()
    with pytest.raises(WrongResultError, match=r"FAULT=2.*warps of 32: y\["):
        run.check()
    assert oclnb.emulate(twice(), {"FAULT": workloads.PRINTING}).printed == "n is 1000\n"


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("b[i - 1] = 1;", "work-item 0 of k writes bytes -4 to -1 of `b` in global memory"),
        ("b[i] = a[i + 61500];", "work-item 4036 of k reads bytes 262,144 to 262,147 of `a`"),
        (
            "__local int s[9]; s[t] = i; barrier(1); b[i] = s[*index];",
            "`s` in local memory, which has 36",
        ),
        ("int own[4] = {i}; b[i] = own[index[i]];", "`own` in private memory, which has 16"),
        ("b[i] = a[(long)index[1] << 50];", "reads far outside any array"),
        ("b[i] = *(__global float *)(long)*index;", "reads through a null pointer"),
        ("atomic_inc((__global int *)((__global char *)b + 1 + *index));", "not aligned"),
        ('printf("%d %d", i);', "printf with no argument for %d"),
    ],
)
def test_a_fault_ends_in_a_message_with_its_line(body, words):
    with pytest.raises(KernelCrashError, match=f":3: .*{words}"):
        oclnb.emulate(with_body(body))


@pytest.mark.parametrize(
    ("before", "body", "words"),
    [
        ("float elsewhere(float);", "b[i] = elsewhere(a[i]);", "`elsewhere`, which is not defined"),
        ("", 'asm volatile("bar.sync 0;");', "inline assembly"),
        ("", "b[i] = __builtin_readcyclecounter();", "`llvm.readcyclecounter`"),
        ("extern __constant int far[];", "b[i] = far[i];", "`far`, which is declared but not"),
    ],
)
def test_what_cannot_be_emulated_is_refused_by_name_and_line(before, body, words):
    with pytest.raises(oclnb.UnsupportedError, match=f":3: the virtual GPU cannot run {words}"):
        oclnb.emulate(with_body(body, before))


def test_recursion_and_other_images_are_refused():
    source = """int f(int n) { return n < 2 ? n : f(n - 1) * f(n - 2); }
    __kernel void a(__global int *y) { *y = f(*y); }
    __kernel void b(__global int *y, image3d_t cube) { *y = get_image_width(cube); }"""
    for name, words in [("a", "`f`, which calls itself"), ("b", "any image but an `image2d_t`")]:
        with pytest.raises(oclnb.UnsupportedError, match=words):
            VirtualProgram(source).kernel(name)


def test_bad_sources_arguments_and_sizes_are_named():
    with pytest.raises(oclnb.BuildError, match="oops") as caught:
        oclnb.emulate(twice(), {"FAULT": workloads.SYNTAX})
    assert (caught.value.file, caught.value.line) == ("twice", 16)
    x = np.ones(1000, np.float32)
    for changes, words in [
        ({"args": [x.astype(float), oclnb.Output(1000), 9]}, "needs float32 data"),
        ({"args": [x, oclnb.Output(1000)]}, "takes 3 arguments, not 2"),
        ({"args": [oclnb.Local(8), oclnb.Output(1000), 9]}, "x` needs a contiguous array"),
        ({"global_size": 0}, "1 to 3 positive integers"),
        ({"local_size": (8, 2)}, "differ in length"),
    ]:
        with pytest.raises(oclnb.InputError, match=words):
            oclnb.emulate(twice(**changes))


def test_an_endless_loop_ends_at_the_limit_on_request_or_by_ctrl_c():
    endless, stop = {"FAULT": workloads.ENDLESS}, threading.Event()
    with pytest.raises(KernelTimeoutError, match=r"twice:12: .* endless loop"):
        oclnb.emulate(twice(), endless, time_limit=1)
    threading.Timer(0.1, stop.set).start()
    with pytest.raises(StoppedError, match="was stopped"):
        oclnb.emulate(twice(), endless, stop=stop)

    class Impatient(LaunchObserver):
        def access(self, touch):
            signal.raise_signal(signal.SIGINT)

    source = '#line 1 "k.cl"\n__kernel void k(volatile __global int *y) { for (;;) *y = 1; }'
    with pytest.raises(KeyboardInterrupt, match=r"k\.cl:1: k was interrupted"):
        Dispatch(VirtualProgram(source), "k", [1], [1], [np.zeros(1, "i4")]).run(
            observer=Impatient()
        )


def test_memory_is_bounded():
    hungry = "float own[{}]; own[index[i % 64]] = 1; b[t] = own[index[t]];"
    tracemalloc.start()
    oclnb.emulate(with_body(hungry.format(4096), global_size=1 << 16))  # 1 GB, if all at once.
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 400e6
    with pytest.raises(oclnb.UnsupportedError, match="a work-group of k needs 51"):
        oclnb.emulate(with_body(hungry.format(10**8)))
    chatty = with_body('printf("%9000d", i); b[i] = 2;')
    assert MAX_PRINTED < len(oclnb.emulate(chatty).printed) < MAX_PRINTED + 100


def test_the_clang_of_the_pip_route_works(monkeypatch, tmp_path):
    need(importlib.util.find_spec("ziglang"), "the package ziglang is not installed")
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    assert clang.clang_command()[1] == "clang"
    for cached in (program._front_end, program._translated):
        monkeypatch.setattr(program, cached.__name__, cached.__wrapped__)
    oclnb.emulate(matmul(TILE=8)).check()
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setitem(sys.modules, "ziglang", None)
    with pytest.raises(oclnb.UnsupportedError, match="pip install ziglang"):
        oclnb.emulate(twice())


@pytest.mark.slow
def test_our_gpu_kernel_with_its_pair_list_gives_the_reference_s_forces(rt):
    nonbonded = oclnb.Nonbonded(
        rt, oclnb.water(64), oclnb.Settings(rvdw=0.45, rcoulomb=0.45), kernel="gpu-clusters"
    )
    run = oclnb.emulate(nonbonded)
    assert run.ok and run.outputs[0] == pytest.approx(nonbonded.compute().forces, abs=0.05)


@pytest.mark.slow
@pytest.mark.parametrize("kernel", ["gpu-clusters", "cpu-clusters", "all-pairs"])
def test_all_our_kernels_give_the_device_s_results(rt, kernel):
    def compute():
        water, settings = (
            oclnb.water(64),
            oclnb.Settings(coulombtype="pme", rvdw=0.45, rcoulomb=0.45),
        )
        exact = kernel == "all-pairs"
        nonbonded = oclnb.Nonbonded(rt, water, settings, kernel=kernel, reciprocal=exact)
        if kernel != "gpu-clusters":
            return nonbonded.compute(), 0
        dynamics = oclnb.Dynamics(rt, water, settings, kernel=kernel)
        dynamics.run(2)
        return nonbonded.compute(), dynamics.positions

    def run(launch):
        names.add(launch.dispatch.kernel)
        launch.dispatch.run()
        return True

    names, (expected, moved) = set(), compute()
    with diverted(rt, run):
        found, positions = compute()
    assert kernel.replace("-", "_") in names and len(names) > 2
    assert found.forces == pytest.approx(expected.forces, abs=0.05)
    assert found.total == pytest.approx(expected.total, rel=1e-5)
    assert positions == pytest.approx(moved, abs=1e-5)
