"""Watches other people's programs, which run unchanged."""

from oclnb.intercept.capturing import capture
from oclnb.intercept.interception import trace_plain_calls
from oclnb.intercept.native.programs import diagnose_program
from oclnb.intercept.scripts import diagnose

__all__ = ["capture", "diagnose", "diagnose_program", "trace_plain_calls"]
