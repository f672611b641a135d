"""OpenCL failures as errors that name the call, the code and the likely cause."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager

import pyopencl as cl

from oclnb.errors import Error, UnsupportedError

_EARLIER = "an earlier command on this queue failed, often a kernel that went outside a buffer"

# Code -> (name, likely cause).
_CODES = {
    -1: ("DEVICE_NOT_FOUND", "the driver found no device of that type"),
    -2: ("DEVICE_NOT_AVAILABLE", "another process holds the device, or its driver is incomplete"),
    -3: ("COMPILER_NOT_AVAILABLE", "this driver was installed without its compiler"),
    -4: ("MEM_OBJECT_ALLOCATION_FAILURE", "the device's memory is full; release unused buffers"),
    -5: (
        "OUT_OF_RESOURCES",
        "the kernel needs more registers or local memory than the device has, or " + _EARLIER,
    ),
    -6: ("OUT_OF_HOST_MEMORY", "the driver could not allocate memory on the host"),
    -7: ("PROFILING_INFO_NOT_AVAILABLE", "the command is unfinished, or its queue is not profiled"),
    -8: ("MEM_COPY_OVERLAP", "the source and destination regions overlap"),
    -9: ("IMAGE_FORMAT_MISMATCH", "the two images have different formats"),
    -10: ("IMAGE_FORMAT_NOT_SUPPORTED", "the device lacks this channel order and type"),
    -11: ("BUILD_PROGRAM_FAILURE", "the source does not compile; see the build log"),
    -12: ("MAP_FAILURE", "the region could not be mapped into the host's address space"),
    -13: ("MISALIGNED_SUB_BUFFER_OFFSET", "the offset is not a multiple of the base alignment"),
    -14: ("EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST", "a command that this one waits for failed"),
    -15: ("COMPILE_PROGRAM_FAILURE", "the source does not compile; see the build log"),
    -16: ("LINKER_NOT_AVAILABLE", "this driver was installed without its linker"),
    -17: ("LINK_PROGRAM_FAILURE", "a function is declared but defined nowhere, or twice"),
    -18: ("DEVICE_PARTITION_FAILED", "the device cannot be split any further"),
    -19: ("KERNEL_ARG_INFO_NOT_AVAILABLE", "the program was built without -cl-kernel-arg-info"),
    -30: ("INVALID_VALUE", "an offset, size or flag is out of range for this call"),
    -31: ("INVALID_DEVICE_TYPE", "the device type is not one that OpenCL defines"),
    -32: ("INVALID_PLATFORM", "the OpenCL loader did not list this platform"),
    -33: ("INVALID_DEVICE", "the device does not belong to this context"),
    -34: ("INVALID_CONTEXT", "objects from different runtimes were mixed in one call"),
    -35: ("INVALID_QUEUE_PROPERTIES", "the device does not offer this kind of queue"),
    -36: ("INVALID_COMMAND_QUEUE", "the queue was released, or " + _EARLIER),
    -37: ("INVALID_HOST_PTR", "a host array is missing, or was given without a flag that uses it"),
    -38: ("INVALID_MEM_OBJECT", "the buffer was released, or belongs to another runtime"),
    -39: ("INVALID_IMAGE_FORMAT_DESCRIPTOR", "the channel order and type do not go together"),
    -40: ("INVALID_IMAGE_SIZE", "the image is larger than the device allows"),
    -41: ("INVALID_SAMPLER", "the argument is not a sampler of this context"),
    -42: ("INVALID_BINARY", "the binary was built for another device or driver"),
    -43: ("INVALID_BUILD_OPTIONS", "this compiler does not know one of the options"),
    -44: ("INVALID_PROGRAM", "the program was released"),
    -45: ("INVALID_PROGRAM_EXECUTABLE", "the program has not been built for this device"),
    -46: ("INVALID_KERNEL_NAME", "the program has no kernel of that name"),
    -47: ("INVALID_KERNEL_DEFINITION", "the kernel's signature differs between devices"),
    -48: ("INVALID_KERNEL", "the kernel was released"),
    -49: ("INVALID_ARG_INDEX", "more arguments were given than the kernel takes"),
    -50: ("INVALID_ARG_VALUE", "a value was given where the kernel expects a buffer or __local"),
    -51: ("INVALID_ARG_SIZE", "an argument's type has another size than the kernel declares"),
    -52: ("INVALID_KERNEL_ARGS", "not all of the kernel's arguments were set"),
    -53: ("INVALID_WORK_DIMENSION", "a launch has one, two or three dimensions"),
    -54: (
        "INVALID_WORK_GROUP_SIZE",
        "the local size does not divide the global size, exceeds this kernel's limit, "
        "or differs from its reqd_work_group_size",
    ),
    -55: ("INVALID_WORK_ITEM_SIZE", "the local size exceeds the device's limit in one dimension"),
    -56: ("INVALID_GLOBAL_OFFSET", "the offset plus the global size overflows the device's size_t"),
    -57: ("INVALID_EVENT_WAIT_LIST", "an event to wait for is released or from another runtime"),
    -58: ("INVALID_EVENT", "the event was released"),
    -59: ("INVALID_OPERATION", "the device lacks this feature, or the object's flags forbid it"),
    -60: ("INVALID_GL_OBJECT", "the OpenGL object is not valid in this context"),
    -61: ("INVALID_BUFFER_SIZE", "the size is zero, or over the device's largest allocation"),
    -62: ("INVALID_MIP_LEVEL", "the texture has no such mipmap level"),
    -63: ("INVALID_GLOBAL_WORK_SIZE", "the global size is zero, or overflows the device's size_t"),
    -64: ("INVALID_PROPERTY", "the driver does not know one of the properties"),
    -65: ("INVALID_IMAGE_DESCRIPTOR", "the image's shape or pitch is not valid"),
    -66: ("INVALID_COMPILER_OPTIONS", "this compiler does not know one of the options"),
    -67: ("INVALID_LINKER_OPTIONS", "this linker does not know one of the options"),
    -68: ("INVALID_DEVICE_PARTITION_COUNT", "the device has too few compute units for this split"),
    -69: ("INVALID_PIPE_SIZE", "the pipe's packet size or count is zero or too large"),
    -70: ("INVALID_DEVICE_QUEUE", "the argument is not a queue on the device"),
    -71: ("INVALID_SPEC_ID", "the module has no such specialisation constant"),
    -72: ("MAX_SIZE_RESTRICTION_EXCEEDED", "an argument is larger than its declared maximum"),
    -1001: ("PLATFORM_NOT_FOUND_KHR", "no OpenCL driver is registered; run `oclnb doctor`"),
    -9999: ("NVIDIA_ILLEGAL_ACCESS", "a kernel read or wrote outside a buffer"),
}
_NUMBERS = {name: code for code, (name, _) in _CODES.items()}

# pyopencl reports some failures under the name of its own wrapper.
_REAL_CALLS = {
    "create_buffer": "clCreateBuffer",
    "Buffer": "clCreateBuffer",
    "Context": "clCreateContext",
    "CommandQueue": "clCreateCommandQueue",
    "Image": "clCreateImage",
    "Sampler": "clCreateSampler",
    "Kernel.set_arg": "clSetKernelArg",
}

# What a broken driver prints -> what that means and how to mend it.
_DRIVER_FAULTS = {
    r"unknown target CPU": "This PoCL is built on an LLVM older than this processor, so it can "
    "compile nothing. Install a newer one (`conda install -c conda-forge pocl`), or Intel's CPU "
    'runtime, which also runs on AMD (`pip install ".[cpu]"` in the oclnb checkout).',
    r"cannot find (crt\w*\.o|-l\w+)|Final linking of kernel|Linking of kernel.* failed": "PoCL "
    "links each kernel at its first launch, and the linker or the C library's development files "
    "are missing. Install them (`apt install binutils libc6-dev`, `dnf install glibc-devel`).",
    r"registered more than once": "Two drivers loaded different copies of LLVM into one process. "
    "Set OCL_ICD_VENDORS to a folder that holds the .icd file of only one of them.",
}


class OpenCLError(Error, RuntimeError):
    """An OpenCL call returned an error code. `name` is the code's name, and `cause` a likely cause.

    Args:
        call: the OpenCL function, such as "clCreateBuffer".
        code: what it returned, such as -61.
        detail: what was being done.
    """

    def __init__(self, call: str, code: int, detail: str = "") -> None:
        super().__init__(call, code, detail)
        self.call = call
        self.code = code
        self.detail = detail
        name, self.cause = _CODES.get(code, ("UNKNOWN_ERROR", "the code is the vendor's own"))
        self.name = f"CL_{name}"

    def __str__(self) -> str:
        detail = f": {self.detail.rstrip('.')}" if self.detail else ""
        return (
            f"{self.call} failed with {self.name} ({self.code}){detail}. "
            f"Likely cause: {self.cause}."
        )


class DeviceError(Error, LookupError):
    """No device matches the request, or none works."""


class DryRunError(UnsupportedError):
    """Numbers were asked of the dry-run device, which runs no kernel."""


def from_pyopencl(error: cl.Error, detail: str = "") -> OpenCLError:
    """The same failure as an `OpenCLError`. `detail` says what was being done."""
    text = str(error)
    match = re.search(r"([\w.]+) failed: (<unknown error (-?\d+)>|\w+)(?: - )?", text)
    if match is None:
        return OpenCLError("pyopencl", _NUMBERS["INVALID_VALUE"], _joined(detail, text))
    call = _REAL_CALLS.get(match[1], match[1])
    # An error that pyopencl has rewrapped keeps only its text.
    code = getattr(error, "code", None) or int(match[3] or _NUMBERS.get(match[2], 0))
    return OpenCLError(call, code, _joined(detail, text[: match.start()], text[match.end() :]))


def _joined(*parts: str) -> str:
    return "; ".join(filter(None, (part.strip(": \n") for part in parts)))


@contextmanager
def translated(detail: str = "") -> Iterator[None]:
    """Raise any pyopencl error from the block as an `OpenCLError`."""
    try:
        yield
    except cl.Error as error:
        raise from_pyopencl(error, detail) from None


def driver_fault(log: str) -> str | None:
    """The explanation and remedy, if `log` shows a fault of the driver and not of the kernel."""
    for symptom, remedy in _DRIVER_FAULTS.items():
        if re.search(symptom, log):
            return remedy
    return None
