"""What can go wrong on the virtual GPU."""

from __future__ import annotations

from oclnb.errors import Error


class CompilerError(Error):
    """Clang did not accept the source. The message is its log."""


class NotEmulatedError(Error):
    """Carries the name of what cannot be emulated, until its line is known."""


class KernelFaultError(Error):
    """The kernel did something after which it cannot go on. The message names the line."""


class StrayAccessError(KernelFaultError):
    """The kernel reached outside its arrays, or wrote to one that it may only read."""


class OutOfTimeError(Error):
    """The kernel was still running at the time limit."""


class HaltedError(Error):
    """The caller asked for the launch to stop."""
