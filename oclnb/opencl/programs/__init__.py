"""From OpenCL C source to kernels that can be launched."""

from oclnb.opencl.programs.builder import build
from oclnb.opencl.programs.errors import BuildError, DriverBuildError, MissingExtensionError
from oclnb.opencl.programs.kernel import Kernel
from oclnb.opencl.programs.launch import Launch
from oclnb.opencl.programs.messages import Message
from oclnb.opencl.programs.options import BuildOptions
from oclnb.opencl.programs.preprocessor.defines import DefineValue
from oclnb.opencl.programs.preprocessor.discovery import Define, Discovery, discover
from oclnb.opencl.programs.program import Program
from oclnb.opencl.programs.request import BuildRequest
from oclnb.opencl.programs.resources import KernelInfo
from oclnb.opencl.programs.signatures import Parameter
from oclnb.opencl.programs.sources import kernel_root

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
