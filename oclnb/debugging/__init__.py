"""Stepping through a kernel on the virtual GPU, one work-group at a time."""

from oclnb.debugging.debugger import Debugger, debug
from oclnb.debugging.step import DebugStep, ElementAccess

__all__ = ["DebugStep", "Debugger", "ElementAccess", "debug"]
