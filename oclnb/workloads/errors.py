"""What can go wrong with a kernel that runs in a worker process."""

from __future__ import annotations

from oclnb.errors import CheckError, Error, KernelError


class WorkerError(Error):
    """The worker process could not do what it was asked."""


class KernelCrashError(WorkerError, KernelError):
    """The kernel killed its worker process or left the device's context unusable."""

    outside_cause = False
    """Whether the kernel is probably not at fault, as when the worker was killed from outside."""


class KernelTimeoutError(WorkerError, KernelError):
    """The kernel, or its build, was stopped at the time limit."""


class StoppedError(WorkerError):
    """The caller asked for the run to stop."""


class WrongResultError(CheckError, KernelError):
    """The kernel ran, but its output is wrong.

    Attributes:
        error: the relative error, if there is one.
        first: if it can be told, the output's name, and the index of its first wrong number with
            some words about that.
    """

    def __init__(
        self, message: str, error: float | None = None, first: tuple[str, int, str] | None = None
    ) -> None:
        super().__init__(message)
        self.error, self.first = error, first
