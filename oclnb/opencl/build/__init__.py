"""From OpenCL C source to kernels that can be launched."""

from oclnb.opencl.build.builder import build
from oclnb.opencl.build.defines import DefineValue
from oclnb.opencl.build.discovery import Define, Discovery, discover
from oclnb.opencl.build.errors import BuildError, DriverBuildError, MissingExtensionError
from oclnb.opencl.build.kernel import Kernel
from oclnb.opencl.build.launch import Launch
from oclnb.opencl.build.messages import Message
from oclnb.opencl.build.options import BuildOptions
from oclnb.opencl.build.program import Program
from oclnb.opencl.build.request import BuildRequest
from oclnb.opencl.build.resources import KernelInfo
from oclnb.opencl.build.signatures import Parameter
from oclnb.opencl.build.sources import kernel_root

__all__ = [
    "BuildError",
    "BuildOptions",
    "BuildRequest",
    "Define",
    "DefineValue",
    "Discovery",
    "DriverBuildError",
    "Kernel",
    "KernelInfo",
    "Launch",
    "Message",
    "MissingExtensionError",
    "Parameter",
    "Program",
    "build",
    "discover",
    "kernel_root",
]
