"""One build, from request to program: assemble, look in the caches, compile."""

from __future__ import annotations

import os
import sys
import weakref
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pyopencl as cl

from oclnb.errors import InputError
from oclnb.opencl.errors import OpenCLError, driver_fault, translated
from oclnb.opencl.programs.compilation import compiler
from oclnb.opencl.programs.compilation.cache import BuildCache, Entry, cache_key
from oclnb.opencl.programs.disks import full_disk
from oclnb.opencl.programs.errors import BuildError, DriverBuildError, MissingExtensionError
from oclnb.opencl.programs.messages import Message, collisions, read_log, warn_of_slips
from oclnb.opencl.programs.options import BuildOptions
from oclnb.opencl.programs.preprocessor.discovery import check_overrides
from oclnb.opencl.programs.preprocessor.extensions import (
    assemble_for,
    extensions_at_fault,
    missing_extensions,
)
from oclnb.opencl.programs.preprocessor.unit import assemble
from oclnb.opencl.programs.program import Program
from oclnb.opencl.programs.request import BuildRequest
from oclnb.opencl.programs.signatures import read_signatures
from oclnb.opencl.programs.sources import StrPath
from oclnb.storage import FileKind

if TYPE_CHECKING:
    from oclnb.opencl.runtime import Runtime

# NVIDIA's compiler writes broken PTX when asked to describe the arguments of a kernel with none.
_NO_ARGUMENTS_FAULT = "Parsing error near '}'"
_PROGRAMS_PER_RUNTIME = 64
# PoCL compiles every kernel once more to make a binary, and its own cache serves as well.
_WITHOUT_BINARIES = ("pocl",)
# Variables through which drivers take compiler flags behind our back.
_DRIVER_VARIABLES = ("POCL_", "AMD_OCL_BUILD_", "IGC_", "CL_CONFIG_")

# A runtime drops its context when it closes, and these programs go with it.
_loaded: weakref.WeakKeyDictionary[cl.Context, dict[str, tuple[cl.Program, Entry]]]
_loaded = weakref.WeakKeyDictionary()


def build(
    rt: Runtime,
    path: StrPath | None = None,
    *,
    source: str | None = None,
    defines: Mapping[str, Any] | None = None,
    include_dirs: Iterable[StrPath] | StrPath | None = (),
    options: BuildOptions | Sequence[str] | str | None = None,
    name: str | None = None,
    overrides: Mapping[Any, str] | None = None,
) -> Program:
    """Build a file or a source text. Raises `BuildError` with the compiler's log.

    Args:
        rt: the runtime to build for.
        path, source, defines, include_dirs, options, name, overrides: as for `BuildRequest`.
    """
    program = BuildRequest(
        path,
        source=source,
        defines=defines,
        include_dirs=include_dirs,
        options=options,
        overrides=overrides,
        name=name,
    ).build(rt)
    for file, text in program.unit.files.items():
        warn_of_slips(file, text, program.unit.live.get(file, ()), stacklevel=3)
    return program


def build_request(rt: Runtime, request: BuildRequest) -> Program:
    for folder in request.include_dirs:
        if not os.path.isdir(folder):
            raise InputError("is given as an include folder, but is not a folder", folder)
    check_overrides(request)
    program = _Build(rt, request).run()
    if "GMX_OCL_DUMP_LOG" in os.environ:
        print(f"Build of {request.title}: {program.command}\n{program.log}", file=sys.stderr)
    if "GMX_OCL_DUMP_INTERM_FILES" in os.environ:
        dump = FileKind("a preprocessed kernel", rb'#line 1 "<defines>"')
        dump.write(program.save_binary().with_suffix(".i"), program.unit.text.encode())
    return program


class _Build:
    def __init__(self, rt: Runtime, request: BuildRequest) -> None:
        self._rt = rt
        self._device = rt.device
        self._request = request
        self._flags = request.options.with_environment().flags(rt.device.vendor)
        self._tree = request.tree()
        self._unit = assemble(request, tree=self._tree)
        self._cache = BuildCache()

    def run(self) -> Program:
        if self._unit.problems:
            raise self._refusal(BuildError, "failed to build", self._unit.problems)
        key = self._key()
        loaded = _loaded.setdefault(self._rt.context, {}) if self._cache.enabled else {}
        found = loaded.pop(key, None) or self._from_disk(key)
        handle, entry = found or self._from_source(key)
        loaded[key] = handle, entry  # At the end, as the most recently used.
        for stale in list(loaded)[:-_PROGRAMS_PER_RUNTIME]:
            loaded.pop(stale, None)
        return Program(self._rt, self._request, self._unit, handle, entry, cached=bool(found))

    def _key(self) -> str:
        device = self._device
        variables = sorted(
            (name, os.environ[name]) for name in os.environ if name.startswith(_DRIVER_VARIABLES)
        )
        return cache_key(
            self._unit.text,
            self._flags,
            [device.name, device.cl.version, sorted(device.extensions)],
            [device.platform, device.cl.platform.version, device.driver],
            variables,
        )

    def _from_disk(self, key: str) -> tuple[cl.Program, Entry] | None:
        entry = self._cache.load(key)
        if entry is None:
            return None
        if not entry.binary:
            return self._compile().program, entry
        handle = compiler.load_binary(self._rt.context, self._device.cl, entry.binary, self._flags)
        return None if handle is None else (handle, entry)

    def _from_source(self, key: str) -> tuple[cl.Program, Entry]:
        unit = assemble_for(self._device, self._request, self._tree)
        if missing := missing_extensions(unit, self._device.extensions):
            raise self._refusal(MissingExtensionError, "cannot be built", missing)
        outcome = self._compile()
        with translated(f"for {self._request.title}"):
            kernels = read_signatures(outcome.program, unit)
        keep = self._cache.enabled and self._device.vendor not in _WITHOUT_BINARIES
        entry = Entry(outcome.log, kernels, compiler.binary_of(outcome.program) if keep else b"")
        self._cache.store(key, entry)
        return outcome.program, entry

    def _compile(self) -> compiler.Compilation:
        text = self._unit.text
        if self._device.vendor == "nvidia":
            text += compiler.cache_breaker(ptx_too="-cl-nv-verbose" in self._flags)
        outcome = compiler.compile_source(self._rt.context, self._device.cl, text, self._flags)
        if outcome.failure and _NO_ARGUMENTS_FAULT in outcome.log:
            flags = [flag for flag in self._flags if flag != "-cl-kernel-arg-info"]
            outcome = compiler.compile_source(self._rt.context, self._device.cl, text, flags)
        if outcome.failure is None:
            return outcome
        raise self._explain(outcome.failure, outcome.log)

    def _explain(self, failure: OpenCLError, raw_log: str) -> BuildError:
        """The error for a failed build, which may be the driver's, the device's or the source's."""
        log, messages = read_log(raw_log, self._unit)
        errors = [message for message in messages if message.severity == "error"]
        in_the_source = any(error.file in self._unit.files for error in errors)
        if remedy := driver_fault(log) or (None if in_the_source else full_disk()):
            culprit = "driver" if driver_fault(log) else "machine"
            verdict = f"met a fault of the {culprit}, not of the kernel. {remedy}\nThe build ran"
            return self._error(DriverBuildError, verdict, log, messages)
        unit = assemble_for(self._device, self._request, self._tree)
        warned = [str(message) for message in messages if message.severity != "error"]
        unparsed = [
            line for line in log.splitlines() if line not in warned and "pragma" not in line
        ]
        complaints = "\n".join([error.text for error in errors] or unparsed)
        if missing := extensions_at_fault(unit, self._device.extensions, complaints):
            return self._refusal(MissingExtensionError, "cannot be built", [*missing, *errors])
        if failure.code != cl.status_code.BUILD_PROGRAM_FAILURE or not log:
            log = f"{log}\n{failure}\nOptions: {' '.join(self._flags)}".strip()
        notes = collisions(messages, self._unit, self._request.all_defines)
        log = "\n".join([log, *map(str, notes)])
        return self._error(BuildError, "failed to build", log, [*messages, *notes])

    def _refusal(self, kind: type[BuildError], verdict: str, found: list[Message]) -> BuildError:
        messages = list(dict.fromkeys(found))
        return self._error(kind, verdict, "\n".join(map(str, messages)), messages)

    def _error(
        self, kind: type[BuildError], verdict: str, log: str, messages: Sequence[Message]
    ) -> BuildError:
        request, device = self._request, self._device
        summary = f"{request.title} {verdict} on {device.name}:"
        command = request.command(device.vendor)
        return kind(summary, device.name, request.all_defines, command, log, messages)
