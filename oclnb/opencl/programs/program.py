"""A finished build."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import pyopencl as cl

from oclnb import display
from oclnb.errors import InputError
from oclnb.opencl.programs.compilation.cache import Entry
from oclnb.opencl.programs.compilation.compiler import binary_of
from oclnb.opencl.programs.kernel import Kernel
from oclnb.opencl.programs.messages import Message, read_log
from oclnb.opencl.programs.preprocessor.defines import DefineValue, describe_defines
from oclnb.opencl.programs.preprocessor.discovery import Discovery, discover
from oclnb.opencl.programs.preprocessor.unit import Unit
from oclnb.opencl.programs.request import BuildRequest
from oclnb.opencl.programs.resources import KernelInfo, info_table
from oclnb.opencl.programs.signatures import source_name
from oclnb.opencl.programs.sources import StrPath
from oclnb.storage import write_atomically

if TYPE_CHECKING:
    from oclnb.opencl.runtime import Runtime


class BuildSummary(NamedTuple):
    """What a build has to show, as plain data that can come back from another process."""

    log: str
    messages: Sequence[Message]
    kernels: Sequence[KernelInfo]


class Program:
    """What `Runtime.build` returns.

    Attributes:
        cl: the `pyopencl.Program`.
        log, messages: the compiler's words, the same from a cold or a warm cache.
        command: all options in force, as a compiler's command line.
        unit: the self-contained text that the driver was given, and the files it came from.
        cached: whether an earlier build of the same input was found.
    """

    def __init__(
        self,
        rt: Runtime,
        request: BuildRequest,
        unit: Unit,
        handle: cl.Program,
        entry: Entry,
        *,
        cached: bool,
    ) -> None:
        self.rt = rt
        self.request = request
        self.unit = unit
        self.cl = handle
        self.cached = cached
        self.command = request.command(rt.device.vendor)
        self.log, self.messages = read_log(entry.log, unit)
        self._symbols = {source_name(symbol): symbol for symbol in entry.kernels}
        self.kernel_names = sorted(self._symbols)
        self._entry = entry
        self._kernels: dict[str, Kernel] = {}

    @property
    def defines(self) -> Mapping[str, DefineValue]:
        """The defines that it was built with, those among the options included."""
        return self.request.all_defines

    def kernel(self, name: str | None = None) -> Kernel:
        """One of its kernels. `program.name` gives the same.

        Args:
            name: the kernel's name, which a program with only one does not need.
        """
        if name is None and len(self.kernel_names) == 1:
            name = self.kernel_names[0]
        if name is None or name not in self._symbols:
            wanted = "needs a kernel's name" if name is None else f"has no kernel {name!r}"
            known = ", ".join(self.kernel_names) or "none"
            raise InputError(f"{self.request.title} {wanted}; its kernels: {known}")
        if name not in self._kernels:
            symbol = self._symbols[name]
            self._kernels[name] = Kernel(self, symbol, self._entry.kernels[symbol])
        return self._kernels[name]

    def __getattr__(self, name: str) -> Kernel:
        if name in vars(self).get("kernel_names", ()):
            return self.kernel(name)
        raise AttributeError(f"the program has no kernel or attribute {name!r}")

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.kernel_names]

    @property
    def summary(self) -> BuildSummary:
        """The compiler's words, and what each kernel uses of the device."""
        infos = [self.kernel(name).info for name in self.kernel_names]
        return BuildSummary(self.log, self.messages, infos)

    def discover(self) -> Discovery:
        """The defines that the source offers, and those given that it never uses."""
        return discover(self.request, self.rt.device)

    @property
    def binary(self) -> bytes:
        """The driver's own form of the program; from NVIDIA that is PTX text."""
        return self._entry.binary or binary_of(self.cl)

    @property
    def binary_name(self) -> str:
        """The default file name for `save_binary`."""
        stem = Path(self.request.title.strip("<>")).stem
        return stem + (".ptx" if self.rt.device.vendor == "nvidia" else ".bin")

    def save_binary(self, path: StrPath | None = None) -> Path:
        """Write the binary or PTX, and return the path.

        Args:
            path: the file; by default `binary_name` in the working folder.
        """
        target = Path(path or self.binary_name).expanduser()
        if str(target.resolve()) in self.unit.files:
            raise InputError("is one of the program's sources; choose another name", target)
        ptx = self.rt.device.vendor == "nvidia"
        return write_atomically(target, self.binary.rstrip(b"\0") if ptx else self.binary)

    def __repr__(self) -> str:
        return f"<Program {self.request.title}: {', '.join(self.kernel_names) or 'no kernels'}>"

    def _repr_html_(self) -> str:
        return display.join(
            display.note(f"{self.request.title}, defines: {describe_defines(self.defines)}"),
            info_table(self.summary.kernels),
            display.code_block(self.log) if self.log else "",
        )
