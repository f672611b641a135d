"""The record of a runtime's transfers and launches."""

from oclnb.opencl.trace.operation import Operation, WaitFor, events_of
from oclnb.opencl.trace.recorder import Trace

__all__ = ["Operation", "Trace", "WaitFor", "events_of"]
