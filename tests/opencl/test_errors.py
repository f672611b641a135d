import pickle

import numpy as np
import pyopencl as cl
import pytest
from hypothesis import given, strategies as st

import oclnb
from oclnb.opencl.errors import OpenCLError, driver_fault, from_pyopencl, translated


def test_names_agree_with_pyopencl():
    codes = {name: code for name, code in vars(cl.status_code).items() if name.isupper()}
    core = {f"CL_{name}": code for name, code in codes.items() if -100 < code < 0}
    assert len(core) > 55
    assert {OpenCLError("call", code).name: code for code in core.values()} == core


def test_failure_names_the_real_call_the_code_and_the_cause(rt):
    with pytest.raises(oclnb.Error) as caught, translated("for 'forces'"):
        cl.Buffer(rt.context, cl.mem_flags.READ_WRITE, 0)
    assert str(caught.value) == (
        "clCreateBuffer failed with CL_INVALID_BUFFER_SIZE (-61): for 'forces'. "
        "Likely cause: the size is zero, or over the device's largest allocation."
    )


def test_failed_transfer_names_its_own_call(rt):
    buffer = cl.Buffer(rt.context, cl.mem_flags.READ_WRITE, 16)
    with pytest.raises(OpenCLError) as caught, translated():
        cl.enqueue_copy(rt.queue, np.empty(64, np.uint8), buffer)
    assert (caught.value.call, caught.value.code) == ("clEnqueueReadBuffer", -30)


@pytest.mark.parametrize(
    ("text", "call", "code"),
    [
        ("when processing arg#2: clSetKernelArg failed: INVALID_ARG_SIZE", "clSetKernelArg", -51),
        ("clFinish failed: <unknown error -9999>", "clFinish", -9999),
    ],
)
def test_errors_that_pyopencl_reduced_to_text(text, call, code):
    error = from_pyopencl(Exception(text))
    assert (error.call, error.code) == (call, code)


@given(st.text(), st.sampled_from(["", "x failed: ", "clFinish failed: <unknown error "]))
def test_any_text_gives_an_error_that_survives_pickling(text, start):
    error = from_pyopencl(Exception(start + text))
    assert "Likely cause" in str(error)
    assert str(pickle.loads(pickle.dumps(error))) == str(error)


def test_driver_faults_are_told_from_kernel_faults():
    assert "LLVM older than this processor" in driver_fault("error: unknown target CPU 'generic'")
    assert "libc6-dev" in driver_fault("/usr/bin/ld: cannot find crti.o: No such file")
    assert driver_fault("k.cl:3:5: error: use of undeclared identifier 'cpu'") is None
