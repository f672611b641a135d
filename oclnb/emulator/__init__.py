"""A virtual GPU: clang's IR, run in NumPy with warps in lock-step. It needs no OpenCL device."""

from oclnb.emulator.batch import Allowance, Batch
from oclnb.emulator.dispatch import Dispatch, LocalSpace
from oclnb.emulator.errors import (
    CompilerError,
    HaltedError,
    KernelFaultError,
    OutOfTimeError,
    StrayAccessError,
)
from oclnb.emulator.lanes import Lanes
from oclnb.emulator.library.images import Texture
from oclnb.emulator.memory import Region, Stray, Touch
from oclnb.emulator.observer import LaunchObserver
from oclnb.emulator.place import Place
from oclnb.emulator.program import EXTENSIONS, VirtualProgram
from oclnb.emulator.translating.kernel import VirtualKernel

__all__ = [
    "EXTENSIONS",
    "Allowance",
    "Batch",
    "CompilerError",
    "Dispatch",
    "HaltedError",
    "KernelFaultError",
    "Lanes",
    "LaunchObserver",
    "LocalSpace",
    "OutOfTimeError",
    "Place",
    "Region",
    "Stray",
    "StrayAccessError",
    "Texture",
    "Touch",
    "VirtualKernel",
    "VirtualProgram",
]
