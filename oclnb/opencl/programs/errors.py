"""Why a build failed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from oclnb.errors import KernelError
from oclnb.opencl.programs.messages import UNDECLARED, Message
from oclnb.opencl.programs.preprocessor.defines import DefineValue, describe_defines


class BuildError(KernelError):
    """A source did not build.

    Args:
        summary: the first line of the message.
        device: the device's name.
        defines: the defines in force.
        command: all options, as a compiler's command line.
        log: the compiler's words, with the user's own files and lines.
        messages: the log, parsed.
    """

    def __init__(
        self,
        summary: str,
        device: str = "",
        defines: Mapping[str, DefineValue] | None = None,
        command: str = "",
        log: str = "",
        messages: Sequence[Message] = (),
    ) -> None:
        self.summary = summary
        self.device = device
        self.defines = dict(defines or {})
        self.command = command
        self.log = log
        self.messages = tuple(messages)
        self.args = (summary, device, self.defines, command, log, self.messages)

    def __str__(self) -> str:
        defines = f"Defines: {describe_defines(self.defines)}" if self.defines else ""
        return "\n".join(filter(None, [self.summary, self.log, defines]))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.summary!r})"

    @property
    def file(self) -> str | None:
        """The file of the first error that has a place."""
        return next((m.file for m in self.messages if m.severity == "error" and m.file), None)

    @property
    def line(self) -> int | None:
        """The line of the first error that has a place, counted from 1."""
        return next((m.line for m in self.messages if m.severity == "error" and m.file), None)

    @property
    def undeclared(self) -> tuple[str, ...]:
        """The names that the compiler did not know. Each is a typing error or a missing define."""
        matches = (UNDECLARED.match(m.text) for m in self.messages if m.severity == "error")
        return tuple(dict.fromkeys(match[1] for match in matches if match))


class DriverBuildError(BuildError):
    """The driver cannot build anything here, or its disk is full; the kernel is not at fault."""


class MissingExtensionError(BuildError):
    """The source needs an extension that the device does not have."""
