"""The program objects of a virtual device."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, field

import msgspec
import pyopencl as cl

from oclnb.emulator import VirtualProgram
from oclnb.errors import InputError
from oclnb.intercept.foreign import ForeignProgram, Part
from oclnb.intercept.virtual.poses import string, uint, ulong
from oclnb.intercept.virtual.requests import LayerRequest, StatusError, answer_to, numbers
from oclnb.opencl import BuildError, BuildRequest
from oclnb.workloads.virtual_trial import virtual_program

_CODE = cl.status_code
_BINARY = b"oclnb virtual program 1\n"
_NOT_BUILT, _BUILT, _FAILED = -1, 0, -2
_NO_BINARY, _COMPILED, _LIBRARY, _EXECUTABLE = 0, 1, 2, 4


@dataclass
class ProgramObject:
    """A `cl_program`. Its binary is `parts`: the sources with their options and included files."""

    context: int
    device: int
    source: str = ""
    parts: tuple[Part, ...] = ()
    options: str = ""
    status: int = _NOT_BUILT
    binary_type: int = _NO_BINARY
    log: str = ""
    built: tuple[BuildRequest, VirtualProgram] | None = field(default=None, repr=False)
    references: int = 1


class ProgramObjects:
    """Each public method answers the request of its name, in virtual.c.

    Attributes:
        remarks: on the programs that could not be made, which a program may well survive.
    """

    def __init__(self) -> None:
        self._programs: dict[int, ProgramObject] = {}
        self.handles = itertools.count(1 << 60, 16)  # No address of real memory.
        self.remarks: dict[str, None] = {}

    def at(self, handle: int) -> ProgramObject:
        if handle not in self._programs:
            raise StatusError(_CODE.INVALID_PROGRAM)
        return self._programs[handle]

    def from_source(self, request: LayerRequest) -> bytes:
        if not request.fields:
            raise StatusError(_CODE.INVALID_VALUE)
        source = b"".join(field.partition(b"\0")[0] for field in request.fields)
        return ulong(self._add(request, source=source.decode(errors="replace")))

    def from_binary(self, request: LayerRequest) -> bytes:
        (binary,) = request.fields
        try:
            document = binary[len(_BINARY) :] if binary.startswith(_BINARY) else b""
            kind, parts = msgspec.json.decode(document, type=tuple[int, tuple[Part, ...]])
        except msgspec.DecodeError:
            self.remarks[
                "The virtual GPU refused a binary for another device, as it needs the source."
            ] = None
            raise StatusError(_CODE.INVALID_BINARY) from None
        return ulong(self._add(request, parts=parts, binary_type=kind))

    def from_spirv(self, request: LayerRequest) -> bytes:
        self.remarks["The virtual GPU refused a program in SPIR-V, as it needs the source."] = None
        raise StatusError(_CODE.INVALID_OPERATION)

    def from_built_ins(self, request: LayerRequest) -> bytes:
        self.remarks["The virtual GPU refused built-in kernels, of which it has none."] = None
        raise StatusError(_CODE.INVALID_VALUE)

    def retain_program(self, request: LayerRequest) -> None:
        self.at(request.words[0]).references += 1

    def release_program(self, request: LayerRequest) -> bytes:
        """Replies with the context, if the program no longer needs it."""
        program = self.at(request.words[0])
        program.references -= 1
        return ulong(0 if program.references else self._programs.pop(request.words[0]).context)

    def build(self, request: LayerRequest) -> None:
        if not self._compile(self._with_options(request), _EXECUTABLE):
            raise StatusError(_CODE.BUILD_PROGRAM_FAILURE)

    def compile(self, request: LayerRequest) -> None:
        if not self._compile(self._with_options(request), _COMPILED):
            raise StatusError(_CODE.COMPILE_PROGRAM_FAILURE)

    def link(self, request: LayerRequest) -> bytes:
        inputs = [self.at(handle) for handle in numbers(request.fields[1])]
        if not inputs or any(each.binary_type not in (_COMPILED, _LIBRARY) for each in inputs):
            raise StatusError(_CODE.INVALID_OPERATION if inputs else _CODE.INVALID_VALUE)
        parts = tuple(part for each in inputs for part in each.parts)
        handle = self._add(request, parts=parts, options=request.text(0))
        kind = _LIBRARY if "-create-library" in request.text(0) else _EXECUTABLE
        if not self._compile(self.at(handle), kind):
            raise StatusError(_CODE.LINK_PROGRAM_FAILURE, ulong(handle))
        return ulong(handle)

    def program_info(self, request: LayerRequest) -> bytes:
        program, name, info = self.at(request.words[0]), request.words[1], cl.program_info
        if name in (info.BINARIES, info.BINARY_SIZES):
            document = msgspec.json.encode((program.binary_type, program.parts))
            binary = _BINARY + document if program.binary_type else b""
            return binary if name == info.BINARIES else ulong(len(binary))
        if name in (info.NUM_KERNELS, info.KERNEL_NAMES):
            if program.built is None:
                raise StatusError(_CODE.INVALID_PROGRAM_EXECUTABLE)
            names = program.built[1].signatures
            return ulong(len(names)) if name == info.NUM_KERNELS else string(";".join(names))
        answers = {
            info.REFERENCE_COUNT: uint(program.references),
            info.CONTEXT: ulong(program.context),
            info.NUM_DEVICES: uint(1),
            info.DEVICES: ulong(program.device),
            info.SOURCE: string(program.source),
            0x1169: b"",  # IL
            0x116A: uint(False),  # SCOPE_GLOBAL_CTORS_PRESENT
            0x116B: uint(False),  # SCOPE_GLOBAL_DTORS_PRESENT
        }
        return answer_to(name, answers)

    def build_info(self, request: LayerRequest) -> bytes:
        program, info = self.at(request.words[0]), cl.program_build_info
        answers = {
            info.STATUS: uint(program.status),
            info.OPTIONS: string(program.options),
            info.LOG: string(program.log),
            info.BINARY_TYPE: uint(program.binary_type),
            0x1185: ulong(0),  # GLOBAL_VARIABLE_TOTAL_SIZE
        }
        return answer_to(request.words[1], answers)

    def _add(self, request: LayerRequest, **fields: object) -> int:
        context, device = request.words
        if not device:
            raise StatusError(_CODE.INVALID_CONTEXT)
        handle = next(self.handles)
        self._programs[handle] = ProgramObject(context, device, **fields)  # type: ignore[arg-type]
        return handle

    def _with_options(self, request: LayerRequest) -> ProgramObject:
        """The fields are the options, the working folder, and a name and a program a header."""
        program = self.at(request.words[0])
        program.options = request.text(0)
        if program.source:  # A binary keeps the options that it was made with.
            headers = tuple(
                (request.text(n), self.at(*numbers(request.fields[n + 1])).source)
                for n in range(2, len(request.fields), 2)
            )
            program.parts = (Part(program.source, program.options, request.text(1), headers),)
        return program

    def _compile(self, program: ProgramObject, binary_type: int) -> bool:
        program.built, program.status = None, _FAILED
        try:
            foreign = ForeignProgram(program.parts)
            foreign = foreign.with_files_read() if program.source else foreign
            request = foreign.request()
            compiled = virtual_program(request)
        except (BuildError, InputError) as error:
            program.log = str(error)
            lines = program.log.splitlines()
            gist = next((line for line in lines if "error:" in line), lines[0]).strip()
            self.remarks[f"The virtual GPU could not build a program: {gist[:300]}"] = None
            return False
        program.parts, program.log = foreign.parts, ""
        program.status, program.binary_type = _BUILT, binary_type
        program.built = (request, compiled) if binary_type == _EXECUTABLE else None
        return True
