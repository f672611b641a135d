"""Watches other people's programs, which run unchanged."""

from oclnb.intercept.capturing import capture
from oclnb.intercept.interception import trace_plain_calls
from oclnb.intercept.native.programs import diagnose_program
from oclnb.intercept.replacement import Replacement
from oclnb.intercept.replacing import replace_kernel
from oclnb.intercept.scripts import diagnose

__all__ = [
    "Replacement",
    "capture",
    "diagnose",
    "diagnose_program",
    "replace_kernel",
    "trace_plain_calls",
]
