"""What each kernel takes: asked of the driver, with typedefs resolved from the source."""

from __future__ import annotations

import contextlib
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pyopencl as cl

from oclnb.opencl.programs.preprocessor.directives import parse_file
from oclnb.opencl.programs.preprocessor.macros import ExpansionError
from oclnb.opencl.programs.preprocessor.unit import Unit
from oclnb.opencl.trace.interrupts import new_kernel

BUILTIN_TYPE = re.compile(r"(u?(?:char|short|int|long)|half|float|double)(2|3|4|8|16)?")
_TYPEDEF = re.compile(r"\btypedef\s+(?:([^;{}\[*]+?)\s+|(enum)\b[^;{]*\{[^;}]*\}\s*)(\w+)\s*;")
_ATTRIBUTE = re.compile(r"__attribute__\s*\(\((?:[^()]|\([^()]*\))*\)\)")
_STRUCT = re.compile(r"\b(struct|union)\s*(\w*)\s*\{((?:[^{}]|\{[^{}]*\})*)\}\s*(\w*)")
_INNER_STRUCT = re.compile(r"\b(?:struct|union)\s*\w*\s*\{|\}[^;]*;")  # Around its members.
_MEMBER = re.compile(r"\s*([\w\s]+?)\s+\w+\s*(?:,[^;]*)?;")  # Its type.
_NOISE = re.compile(r"\b(const|volatile|restrict|signed|(__)?(global|local|constant|private))\b")
_SPACES = {
    cl.kernel_arg_address_qualifier.GLOBAL: "global",
    cl.kernel_arg_address_qualifier.CONSTANT: "constant",
    cl.kernel_arg_address_qualifier.LOCAL: "local",
}


@dataclass(frozen=True)
class Parameter:
    """One argument of a kernel.

    Attributes:
        name: its name in the source.
        declared: its type, as the source spells it.
        space: "global", "constant" or "local" for a pointer, "value", "object" for an image or
            sampler, or "unknown" if the driver would not say.
        builtin: the OpenCL type behind the value or pointer, such as "float4"; None for a struct.
        const: whether it points to global memory that the kernel only reads.
    """

    name: str
    declared: str
    space: str
    builtin: str | None = None
    const: bool = False

    def __str__(self) -> str:
        space = f"__{self.space}" if self.space in _SPACES.values() else ""
        words = [space, "const" if self.const else "", self.declared, self.name]
        return " ".join(filter(None, words))


def source_name(symbol: str) -> str:
    """PoCL renames whatever shares its name with a built-in function, such as `dot` or `step`."""
    return symbol.removeprefix("_cl_")


def read_signatures(program: cl.Program, unit: Unit) -> dict[str, tuple[Parameter, ...]]:
    typedefs = _typedefs(unit)

    def resolve(declared: str) -> str | None:
        name = _follow(_plain(declared), typedefs)
        return name if BUILTIN_TYPE.fullmatch(name) else None

    if not program.get_info(cl.program_info.NUM_KERNELS):
        return {}  # NVIDIA's driver crashes when asked for the names of none.
    names = filter(None, str(program.get_info(cl.program_info.KERNEL_NAMES) or "").split(";"))
    kernels = {name: new_kernel(program, name) for name in names}
    return {
        name: tuple(_parameter(kernel, index, resolve) for index in range(kernel.num_args))
        for name, kernel in kernels.items()
    }


def uniform_member_type(declared: str, unit: Unit) -> str | None:
    """The one number type, such as "float", that a struct is made of; None if it has several."""
    typedefs = _typedefs(unit)
    bodies = {
        name: body
        for code in _live_code(unit)
        for keyword, tag, body, alias in _STRUCT.findall(_ATTRIBUTE.sub(" ", code))
        for name in (f"{keyword} {tag}", tag, alias)
    }

    def scalars(name: str, depth: int) -> set[str | None]:
        name = _follow(_plain(name), typedefs)
        if builtin := BUILTIN_TYPE.fullmatch(name):
            return {None if builtin[2] == "3" else builtin[1]}  # A vector of 3 has junk in it.
        if name not in bodies or depth > 8:
            return {None}
        body = _ATTRIBUTE.sub(" ", " ".join(unit.macros.expand(bodies[name])))
        body = _INNER_STRUCT.sub(" ", re.sub(r"\[[^]]*\]", "", body))
        members = _MEMBER.findall(body)
        if "*" in body or len(members) != body.count(";"):
            return {None}
        return {scalar for member in members for scalar in scalars(member, depth + 1)}

    try:
        found = scalars(declared, 0)
    except ExpansionError:
        return None
    return found.pop() if len(found) == 1 else None


def _parameter(kernel: cl.Kernel, index: int, resolve: Callable[[str], str | None]) -> Parameter:
    info = cl.kernel_arg_info
    queries = (info.NAME, info.TYPE_NAME, info.ADDRESS_QUALIFIER, info.TYPE_QUALIFIER)
    try:
        answers: list[Any] = [kernel.get_arg_info(index, query) for query in queries]
    except cl.Error:
        return Parameter(f"argument_{index}", "", "unknown")
    name, declared, address, qualifiers = answers
    name, declared, space = source_name(name), declared.strip("\0 "), _SPACES.get(address, "value")
    const = qualifiers & cl.kernel_arg_type_qualifier.CONST
    if re.search(r"\b(image\w+|sampler|queue)_t$", declared):
        return Parameter(name, declared, "object")
    return Parameter(name, declared, space, resolve(declared), bool(const) and space == "global")


def _plain(declared: str) -> str:
    """`const unsigned int*` -> `uint`."""
    words = _NOISE.sub(" ", declared).replace("*", " ").split()
    if words[:1] == ["enum"]:
        return "int"
    prefix = "u" if "unsigned" in words else ""
    words = [word.removeprefix("atomic_") for word in words if word != "unsigned"]
    return prefix + (" ".join(word for word in words if word != "int") or "int")


def _typedefs(unit: Unit) -> dict[str, str]:
    """The typedefs that have just one possible meaning."""
    meanings = defaultdict(set)
    for code in _live_code(unit):
        for target, enum, name in _TYPEDEF.findall(code):
            with contextlib.suppress(ExpansionError):
                meanings[name].add(_plain(" ".join(unit.macros.expand(target or enum))))
    return {name: targets.pop() for name, targets in meanings.items() if len(targets) == 1}


def _live_code(unit: Unit) -> Iterator[str]:
    for file, text in unit.files.items():
        lines = enumerate(parse_file(text).code, 1)
        yield " ".join(line for number, line in lines if number in unit.live[file])


def _follow(name: str, typedefs: Mapping[str, str]) -> str:
    for _ in typedefs:
        name = typedefs.get(name, name)
    return name
