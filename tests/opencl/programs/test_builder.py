import pickle
import warnings

import pyopencl as cl
import pytest

import oclnb
from oclnb import BuildError, InputError
from oclnb.opencl.errors import OpenCLError
from oclnb.opencl.programs import (
    BuildRequest,
    DriverBuildError,
    MissingExtensionError,
    discover,
)
from oclnb.opencl.programs.compilation import compiler
from tests.support.kernels import STORE, WARNS, device_like, stored, unique, write_files

BROKEN = "__kernel void k(__global int *out) {\n    out[0] = oops;\n}\n"
DOUBLES = "// double\n__kernel void k(__global double *x) { x[0] = 1; }\n"


def test_a_failure_carries_device_defines_log_and_place_every_time(device, capfd):
    with oclnb.Runtime(device) as rt:
        for _ in range(2):
            with pytest.raises(BuildError) as caught:
                rt.build(source=BROKEN, defines={"TILE": 16})
            error = pickle.loads(pickle.dumps(caught.value))
            assert (error.file, error.line, error.device) == ("<source>", 2, device.name)
            assert "<source>:2:14: error: use of undeclared identifier 'oops'" in error.log
            assert error.log in str(error) and "TILE=16" in str(error)
            assert "-DTILE=16" in error.command
    assert capfd.readouterr() == ("", "")


def test_intels_gpu_compiler_names_the_users_header(dry_rt, tmp_path):
    main = write_files(tmp_path / "a b", {"k.cl": '\n\n#include "bad.h"\n', "bad.h": BROKEN})
    with pytest.raises(BuildError) as caught:
        dry_rt.build(main)
    assert (caught.value.file, caught.value.line) == (str(main.with_name("bad.h")), 2)


def test_a_log_is_data_and_neither_a_warning_nor_output(rt, capfd):
    with warnings.catch_warnings(action="error"):
        program = rt.build(source=unique(WARNS))
    assert ("warning", 2) in [(message.severity, message.line) for message in program.messages]
    assert capfd.readouterr() == ("", "")


def test_a_compiler_that_does_not_know_the_processor_is_the_drivers_fault(rt, monkeypatch):
    failure = OpenCLError("clBuildProgram", cl.status_code.BUILD_PROGRAM_FAILURE)
    outcome = compiler.Compilation(None, "error: unknown target CPU 'generic'", failure)
    monkeypatch.setattr(compiler, "compile_source", lambda *arguments: outcome)
    with pytest.raises(DriverBuildError, match=r"not of the kernel(.|\n)*conda install") as caught:
        rt.build(source=unique(STORE))
    assert caught.value.file is None and "unknown target CPU" in caught.value.log


def test_a_define_that_collides_with_a_name_in_the_code_is_pointed_out(rt):
    with pytest.raises(BuildError, match="out is one of the given defines") as caught:
        rt.build(source=STORE, defines={"VALUE": 1, "out": 3})
    assert caught.value.line == 1


def test_missing_doubles_are_named_before_the_compiler_runs(rt, monkeypatch):
    rt.device = device_like(rt.device, extensions=frozenset())
    monkeypatch.delattr(compiler, "compile_source")
    with pytest.raises(MissingExtensionError, match=r"<source>:2: .*needs cl_khr_fp64") as caught:
        rt.build(source=DOUBLES)
    assert discover(BuildRequest(source=DOUBLES), rt.device).problems == caught.value.messages


@pytest.mark.parametrize("extension", ["cl_khr_fp16", "cl_khr_fp64", "cl_amd_media_ops"])
def test_a_pragma_for_an_extension_that_is_never_used_does_no_harm(rt, extension):
    rt.device = device_like(rt.device, extensions=frozenset())
    source = f"#pragma OPENCL EXTENSION {extension} : enable\n{STORE}"
    program = rt.build(source=source, defines={"VALUE": 3})
    assert stored(program) == 3 and not program.discover().problems
    with pytest.raises(BuildError, match="VALUE") as caught:
        rt.build(source=source)
    assert type(caught.value) is BuildError and caught.value.undeclared == ("VALUE",)


def test_a_pragma_for_no_vendors_extension_is_refused_at_its_line(rt):
    with pytest.raises(MissingExtensionError, match=r":1: .*cl_kh_fp64 is no known vendor's"):
        rt.build(source="#pragma OPENCL EXTENSION cl_kh_fp64 : enable\n__kernel void k() {}")


def test_an_absent_extension_that_is_used_is_named_at_its_pragma(rt):
    rt.device = device_like(rt.device, extensions=frozenset())
    source = f"\n#pragma OPENCL EXTENSION cl_arm_dot : enable\n{STORE}"
    with pytest.raises(MissingExtensionError, match=r"(?s):2: .*needs cl_arm_dot.*arm_dot"):
        rt.build(source=source, defines={"VALUE": "arm_dot(1, 2)"})


def test_a_source_that_tests_for_an_extension_does_not_need_it(rt):
    request = BuildRequest(source=f"#ifdef cl_khr_fp64\n{DOUBLES}#endif\n")
    assert not discover(request, device_like(rt.device, extensions=frozenset())).problems


def test_intels_integrated_gpu_has_no_doubles(dry_rt):
    with pytest.raises(MissingExtensionError, match="cl_khr_fp64"):
        dry_rt.build(source=DOUBLES)


def test_texts_stand_in_for_files_in_another_folder_too(rt, tmp_path, monkeypatch):
    write_files(tmp_path, {"k.cl": "#error saved", "v.h": "#error saved"})
    monkeypatch.chdir(tmp_path)
    request = BuildRequest(
        "k.cl",
        source='#include "v.h"\n#include "new.h"\n' + STORE,
        overrides={"v.h": "#define V 4", "new.h": "#define VALUE V + 1"},
    )
    monkeypatch.chdir(tmp_path.parent)
    assert stored(pickle.loads(pickle.dumps(request)).build(rt)) == 5


def test_a_program_knows_its_kernels(rt):
    program = rt.build(source=STORE + WARNS, defines={"VALUE": 1})
    assert repr(program) == "<Program <source>: store, warns>"
    assert "<source>" not in program._repr_html_()
    with pytest.raises(InputError, match="has no kernel 'stor'; its kernels: store, warns"):
        program.kernel("stor")
    with pytest.raises(InputError, match="needs a kernel's name"):
        program.kernel()
    assert rt.build(source="").kernel_names == []


def test_resources_are_the_drivers(rt):
    info = rt.build("examples/matmul.cl").matmul.info
    assert info.required_size == (8, 8, 1)
    assert info.local_memory >= 2 * 8 * 8 * 4
    assert "8×8×1 only" in info._repr_html_()


def test_intel_tells_the_spills(dry_rt):
    info = dry_rt.build(source=WARNS).warns.info
    assert info.spills == 0 and "Spills" in info._repr_html_()
    assert "Registers" not in info._repr_html_()


def test_nvidia_tells_registers_cold_and_warm_and_saves_ptx(device, tmp_path):
    if device.vendor != "nvidia":
        pytest.skip("needs an NVIDIA GPU")
    for _ in range(2):
        with oclnb.Runtime(device) as rt:
            program = rt.build("examples/matmul.cl", options=oclnb.BuildOptions(verbose=True))
            assert program.matmul.info.registers > 0 and program.matmul.info.spills == 0
            assert ".entry matmul" in program.save_binary(tmp_path / "k.ptx").read_text()


def test_a_saved_binary_loads_and_never_replaces_a_source(rt, tmp_path):
    main = write_files(tmp_path, {"k.cl": STORE})
    program = rt.build(main, defines={"VALUE": 1})
    binary = program.save_binary(tmp_path / "k.bin").read_bytes()
    assert cl.Program(rt.context, [rt.device.cl], [binary]).build().kernel_names == "store"
    with pytest.raises(InputError, match="is not a driver's binary"):
        program.save_binary(main)
    assert main.read_text() == STORE
