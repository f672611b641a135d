"""The kernel objects of a virtual device."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass, field, replace

import pyopencl as cl

from oclnb.emulator import LocalSpace, VirtualProgram
from oclnb.emulator.program import KernelParameter, KernelSignature
from oclnb.errors import UnsupportedError
from oclnb.intercept.virtual.builds import ProgramObjects
from oclnb.intercept.virtual.poses import string, uint, ulong
from oclnb.intercept.virtual.requests import LayerRequest, StatusError, answer_to, numbers
from oclnb.opencl import BuildRequest
from oclnb.profiling.counters.models import GpuModel

_CODE = cl.status_code
_ADDRESSES = {"global": 0x119B, "image": 0x119B, "local": 0x119C, "constant": 0x119D}
_ACCESSES = {"read_only": 0x11A0, "write_only": 0x11A1, "read_write": 0x11A2}
_QUALIFIERS = {"const": 1, "restrict": 2, "volatile": 4}
_PRIVATE, _NO_ACCESS = 0x119E, 0x11A3


@dataclass
class KernelObject:
    """A `cl_kernel`. An argument is the bytes of a value, local memory, or an object's handle."""

    name: str
    owner: int
    request: BuildRequest
    program: VirtualProgram
    arguments: dict[int, bytes | LocalSpace | int] = field(default_factory=dict)
    references: int = 1

    @property
    def signature(self) -> KernelSignature:
        return self.program.signatures[self.name]

    @property
    def local_bytes(self) -> int:
        """With its arguments. Raises `UnsupportedError` if it cannot be emulated."""
        given = (each.nbytes for each in self.arguments.values() if isinstance(each, LocalSpace))
        return self.program.kernel(self.name).local_bytes + sum(given)

    def parameter(self, index: int) -> KernelParameter:
        if index >= len(self.signature.parameters):
            raise StatusError(_CODE.INVALID_ARG_INDEX)
        return self.signature.parameters[index]


class KernelObjects:
    """Each public method answers the request of its name, in virtual.c."""

    def __init__(self, programs: ProgramObjects, model: GpuModel) -> None:
        self._programs, self._model = programs, model
        self._kernels: dict[int, KernelObject] = {}

    def at(self, handle: int) -> KernelObject:
        if handle not in self._kernels:
            raise StatusError(_CODE.INVALID_KERNEL)
        return self._kernels[handle]

    def create_kernel(self, request: LayerRequest) -> bytes:
        kernels = self._of_program(request.words[0])
        if request.text(0) not in kernels:
            raise StatusError(_CODE.INVALID_KERNEL_NAME)
        return ulong(self._add(kernels[request.text(0)]))

    def create_kernels(self, request: LayerRequest) -> bytes:
        """Without room for any, it only counts them."""
        kernels, room = self._of_program(request.words[0]).values(), request.words[1]
        if 0 < room < len(kernels):
            raise StatusError(_CODE.INVALID_VALUE)
        return ulong(*(self._add(kernel) if room else 0 for kernel in kernels))

    def clone_kernel(self, request: LayerRequest) -> bytes:
        kernel = self.at(request.words[0])
        return ulong(self._add(replace(kernel, arguments=dict(kernel.arguments), references=1)))

    def retain_kernel(self, request: LayerRequest) -> None:
        self.at(request.words[0]).references += 1

    def release_kernel(self, request: LayerRequest) -> bytes | None:
        kernel = self.at(request.words[0])
        kernel.references -= 1
        if kernel.references:
            return None
        del self._kernels[request.words[0]]
        return self._programs.release_program(LayerRequest([kernel.owner], []))

    def set_argument(self, request: LayerRequest) -> None:
        (handle, index, size), (value,) = request
        kernel = self.at(handle)
        space, nbytes = kernel.parameter(index).space, kernel.parameter(index).nbytes
        if not size if space == "local" else size != (nbytes if space == "value" else 8):
            raise StatusError(_CODE.INVALID_ARG_SIZE)
        if space == "local" and not value:
            kernel.arguments[index] = LocalSpace(size)
        elif space == "value" and value:
            kernel.arguments[index] = value
        elif space in ("global", "constant") or (space in ("image", "sampler") and any(value)):
            kernel.arguments[index] = sum(numbers(value))  # No value is a null pointer too.
        else:
            raise StatusError(_CODE.INVALID_ARG_VALUE)

    def use_svm(self, request: LayerRequest) -> None:
        name = self.at(request.words[0]).name
        raise UnsupportedError(f"`{name}` is given shared virtual memory (SVM), and it has none")

    def kernel_info(self, request: LayerRequest) -> bytes:
        kernel, info = self.at(request.words[0]), cl.kernel_info
        answers = {
            info.FUNCTION_NAME: string(kernel.name),
            info.NUM_ARGS: uint(len(kernel.signature.parameters)),
            info.REFERENCE_COUNT: uint(kernel.references),
            info.CONTEXT: ulong(self._programs.at(kernel.owner).context),
            info.PROGRAM: ulong(kernel.owner),
            info.ATTRIBUTES: string(""),
        }
        return answer_to(request.words[1], answers)

    def group_info(self, request: LayerRequest) -> bytes:
        kernel, name, info = self.at(request.words[0]), request.words[1], cl.kernel_work_group_info
        if name in (info.LOCAL_MEM_SIZE, info.PRIVATE_MEM_SIZE):
            with suppress(UnsupportedError):  # That matters only if it is launched.
                private = kernel.program.kernel(kernel.name).private_bytes
                return ulong(kernel.local_bytes if name == info.LOCAL_MEM_SIZE else private)
            return ulong(0)
        answers = {
            info.WORK_GROUP_SIZE: ulong(self._model.chip.group_items),
            info.COMPILE_WORK_GROUP_SIZE: ulong(*kernel.signature.required_size or (0, 0, 0)),
            info.PREFERRED_WORK_GROUP_SIZE_MULTIPLE: ulong(self._model.lanes),
        }
        return answer_to(name, answers)

    def argument_info(self, request: LayerRequest) -> bytes:
        handle, index, name = request.words
        parameter, info = self.at(handle).parameter(index), cl.kernel_arg_info
        words = parameter.qualifiers
        answers = {
            info.ADDRESS_QUALIFIER: uint(_ADDRESSES.get(parameter.space, _PRIVATE)),
            info.ACCESS_QUALIFIER: uint(sum(_ACCESSES.get(w, 0) for w in words) or _NO_ACCESS),
            info.TYPE_NAME: string(parameter.declared),
            info.TYPE_QUALIFIER: ulong(sum(_QUALIFIERS.get(word, 0) for word in words)),
            info.NAME: string(parameter.name),
        }
        return answer_to(name, answers)

    def sub_group_info(self, request: LayerRequest) -> bytes:
        (handle, name, room), given = request.words, numbers(request.fields[0])
        self.at(handle)
        items, lanes, most = math.prod(given), self._model.lanes, self._model.chip.group_items
        shape = (items * lanes, 1, 1) if items * lanes <= most else (0, 0, 0)
        answers = {
            0x2033: ulong(lanes),  # MAX_SUB_GROUP_SIZE_FOR_NDRANGE
            0x2034: ulong(-(-items // lanes)),  # SUB_GROUP_COUNT_FOR_NDRANGE
            0x11B8: ulong(*shape[: room // 8 or 3]),  # LOCAL_SIZE_FOR_SUB_GROUP_COUNT
            0x11B9: ulong(most // lanes),  # MAX_NUM_SUB_GROUPS
            0x11BA: ulong(0),  # COMPILE_NUM_SUB_GROUPS
        }
        return answer_to(name, answers)

    def _of_program(self, handle: int) -> dict[str, KernelObject]:
        if (built := self._programs.at(handle).built) is None:
            raise StatusError(_CODE.INVALID_PROGRAM_EXECUTABLE)
        return {name: KernelObject(name, handle, *built) for name in built[1].signatures}

    def _add(self, kernel: KernelObject) -> int:
        self._programs.at(kernel.owner).references += 1
        handle = next(self._programs.handles)
        self._kernels[handle] = kernel
        return handle
