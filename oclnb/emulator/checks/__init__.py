"""Finds misuse of memory in a launch: stray accesses, unwritten reads, races and barriers."""

from oclnb.emulator.checks.checker import MemoryChecker
from oclnb.emulator.checks.faults import Culprit, KernelFault

__all__ = ["Culprit", "KernelFault", "MemoryChecker"]
