"""The programs, kernels and memory of one process, as far as its records tell."""

from __future__ import annotations

import bisect
import copy
import sys
from collections import OrderedDict
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from oclnb.hints.estimates import MemorySpec
from oclnb.intercept.foreign import ForeignProgram, Part
from oclnb.intercept.ledger import UNNAMED, is_vague
from oclnb.intercept.native.records import Words, strings
from oclnb.opencl.programs.signatures import source_name
from oclnb.workloads.images import sampler_bits

_Value = TypeVar("_Value")
NO_SOURCE = ForeignProgram(())


class Recent(OrderedDict[int, _Value]):
    """Objects by handle. Drivers mostly use handles again; if not, the least used are dropped."""

    limit = 50_000

    def __setitem__(self, handle: int, value: _Value) -> None:
        super().__setitem__(handle, value)
        self.move_to_end(handle)
        if len(self) > self.limit:
            self.popitem(last=False)

    def find(self, handle: int) -> _Value | None:
        if (value := self.get(handle)) is not None:
            self.move_to_end(handle)
        return value


class ArgumentValue(NamedTuple):
    """`data` is empty where the program gave a null pointer, as it does for local memory.

    A 2D image has an `image_format`, and a `sampler` is the sum of its `CLK_` constants.
    """

    size: int
    data: bytes
    is_svm: bool
    handle: int
    memory: MemorySpec | None
    image_format: Words = ()
    sampler: int | None = None


@dataclass
class KernelState:
    name: str
    program: ForeignProgram = NO_SOURCE
    size_is_required: bool = False
    parameters: list[str] = field(default_factory=list)
    arguments: dict[int, ArgumentValue] = field(default_factory=dict)

    def parameter(self, index: int) -> str:
        known = index < len(self.parameters) and self.parameters[index]
        return known or f"argument {index} of {self.name}"


class Objects:
    """A method with the name of a record takes that record."""

    def __init__(self) -> None:
        self.memories: Recent[MemorySpec] = Recent()
        self.kernels: Recent[KernelState] = Recent()
        self.programs: Recent[ForeignProgram] = Recent()
        self.formats: Recent[Words] = Recent()
        self._samplers: Recent[int] = Recent()
        self._svm_starts: list[int] = []  # Of the blocks that are not yet freed, in order.
        self.last_built = 0
        self._by_binary: Recent[ForeignProgram] = Recent()
        self._loaded: Recent[ForeignProgram] = Recent()
        self._headers: dict[int, list[tuple[str, str]]] = {}

    def forked(self) -> Objects:
        """What a child process starts with."""
        child = Objects()
        child.memories.update(self.memories)
        child._svm_starts = self._svm_starts.copy()
        child.programs.update(self.programs)
        child.formats.update(self.formats)
        child._samplers.update(self._samplers)
        child._by_binary.update(self._by_binary)
        for handle in list(self.kernels):
            child.kernels[handle] = _copy(self.kernels[handle])
        return child

    def memory(self, handle: int) -> MemorySpec:
        """Or an address within SVM. Memory that an extension made is new when first used."""
        if (memory := self.svm_at(handle) or self.memories.find(handle)) is None:
            memory = self.memories[handle] = MemorySpec(UNNAMED, 0)
        return memory

    def add_memory(self, handle: int, memory: MemorySpec) -> None:
        self.memories[handle] = memory
        if memory.type == "svm":
            bisect.insort(self._svm_starts, handle)

    def svm_at(self, address: int) -> MemorySpec | None:
        """The block of shared virtual memory that holds an address, if one does."""
        if not (after := bisect.bisect(self._svm_starts, address)):
            return None
        block = self.memories.find(start := self._svm_starts[after - 1])
        return block if block and block.type == "svm" and address < start + block.nbytes else None

    def kernel_at(self, handle: int) -> KernelState:
        return self.kernels.find(handle) or KernelState("(unknown kernel)")

    def svm_free(self, words: Words, text: bytes) -> None:
        starts = self._svm_starts
        del starts[bisect.bisect_left(starts, words[0]) : bisect.bisect_right(starts, words[0])]

    def header(self, words: Words, text: bytes) -> None:
        name, source = strings(text)
        self._headers.setdefault(words[0], []).append((name, source))

    def build(self, words: Words, text: bytes) -> None:
        options, folder, source = strings(text)
        headers = tuple(self._headers.pop(words[0], ()))
        # A program that is built over and over keeps one copy of its text.
        part = Part(sys.intern(source), options, folder, headers)
        program = ForeignProgram((part,))
        if not source:  # A binary keeps the options that it was made with.
            program = self._loaded.find(words[0]) or program
        self.programs[words[0]], self.last_built = program, words[0]

    def to_binary(self, words: Words, text: bytes) -> None:
        self._by_binary[words[1]] = self.programs.find(words[0]) or NO_SOURCE

    def from_binary(self, words: Words, text: bytes) -> None:
        known = self._by_binary.find(words[1]) or NO_SOURCE
        self.programs[words[0]] = self._loaded[words[0]] = known

    def link(self, words: Words, text: bytes) -> None:
        inputs = [self.programs.get(handle, NO_SOURCE).parts for handle in words[1:]]
        parts = tuple(part for each in inputs for part in each)
        self.programs[words[0]] = ForeignProgram(parts) if all(inputs) else NO_SOURCE

    def sampler(self, words: Words, text: bytes) -> None:
        self._samplers[words[0]] = sampler_bits(*words[1:])

    def kernel(self, words: Words, text: bytes) -> None:
        handle, program, required_size = words
        name, *parameters = map(source_name, strings(text))
        found = self.programs.find(program) or NO_SOURCE
        self.kernels[handle] = KernelState(name, found, bool(required_size), parameters)

    def clone(self, words: Words, text: bytes) -> None:
        self.kernels[words[0]] = _copy(self.kernel_at(words[1]))

    def argument(self, words: Words, text: bytes) -> None:
        handle, index, size, is_svm = words
        kernel = self.kernel_at(handle)
        pointer = int.from_bytes(text, sys.byteorder) if len(text) == 8 else 0
        memory = self.svm_at(pointer) if is_svm else self.memories.get(pointer)
        image = self.formats.get(pointer, ()) if memory and memory.type == "image" else ()
        kernel.arguments[index] = ArgumentValue(
            size, text, bool(is_svm), pointer, memory, image, self._samplers.get(pointer)
        )
        if memory is not None and is_vague(memory.name):
            if memory.name == UNNAMED or not is_vague(kernel.parameter(index)):
                memory.name = kernel.parameter(index)
            if memory.parent is not None and memory.parent.name == UNNAMED:
                memory.parent.name = f"parent of {memory.name}"


def _copy(kernel: KernelState) -> KernelState:
    twin = copy.copy(kernel)
    twin.arguments = dict(kernel.arguments)
    return twin
