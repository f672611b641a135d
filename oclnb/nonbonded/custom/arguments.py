"""Values of the user's own for an edited kernel: its added parameters, and added constants."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from oclnb.errors import InputError
from oclnb.forces import Workspace, layout
from oclnb.nonbonded.custom.header import build_files
from oclnb.opencl import BuildRequest
from oclnb.opencl.programs.preprocessor.directives import parse_file
from oclnb.physics.arrays import read_only
from oclnb.physics.units import in_md_units

Arguments = Mapping[str, Any]

_ADDED_CONSTANTS = re.compile(r"\bdispersion_force\s*;([^{}]*)\}\s*Constants\s*;")
_DECLARATION = re.compile(r"(float|int|uint)\s+(\w+(?:\s*,\s*\w+)*)")
_TYPES = {"float": "f4", "int": "i4", "uint": "u4"}
_NARROWER = {"float64": np.float32, "int64": np.int32, "uint64": np.uint32}


def checked_arguments(arguments: Arguments | None, request: BuildRequest) -> dict[str, Any]:
    """Numbers as they are, and arrays as read-only copies of at most 32 bits an element."""
    if arguments is None:
        return {}
    if not isinstance(arguments, Mapping):
        raise InputError(f"arguments must map names to values, not be a {type(arguments).__name__}")
    code = _code(request) if arguments else ""
    taken = {*_added_constants(code)}
    for parameters in re.findall(r"kernel\b[^;{]*?\bvoid\s+\w+\s*\(([^{;]*)\)\s*\{", code):
        taken.update(re.findall(r"(\w+)\s*(?:,|$)", parameters))
    if unknown := arguments.keys() - taken:
        name = unknown.pop()
        raise InputError(
            f"arguments has {name!r}, which nothing takes. Add a parameter of that name to the "
            "kernel, or a field to the end of Constants in interactions.clh."
        )
    return {name: _checked(name, value) for name, value in arguments.items()}


def load_arguments(space: Workspace, arguments: Arguments, request: BuildRequest) -> None:
    """Add the arguments to `space`, and lengthen its constants by the fields that were added."""
    added = _added_constants(_code(request))
    for name in added:
        if name not in arguments or np.ndim(arguments[name]):
            raise InputError(
                f"Constants has a new field `{name}`, which needs one number: "
                f"pass arguments={{{name!r}: ...}}"
            )
        if added[name] != "f4" and arguments[name] != np.array(arguments[name]).astype(added[name]):
            raise InputError(f"the field `{name}` of Constants cannot hold {arguments[name]}")
    if added:
        struct = np.dtype([("shipped", layout.CONSTANTS), *added.items()])
        space["k"] = layout.record(struct, shipped=space["k"], **{n: arguments[n] for n in added})
    for name in arguments.keys() - added:
        if name in space:
            raise name_taken(name)
        if np.ndim(value := arguments[name]):
            space.put(name, value)
        else:
            space[name] = value


def name_taken(name: str) -> InputError:
    return InputError(
        f"oclnb fills the kernel's parameter `{name}` itself; give yours another name"
    )


def _code(request: BuildRequest) -> str:
    return "\n".join("\n".join(parse_file(text).code) for text in build_files(request).values())


def _added_constants(code: str) -> dict[str, str]:
    """The NumPy type of each field that follows the shipped ones in `Constants`."""
    tail, fields = _ADDED_CONSTANTS.search(code), dict[str, str]()
    for declaration in filter(None, map(str.strip, tail[1].split(";") if tail else ())):
        if not (match := _DECLARATION.fullmatch(declaration)):
            raise InputError(
                f"a new field of Constants is a float, int or uint, not `{declaration}`"
            )
        fields |= {name.strip(): _TYPES[match[1]] for name in match[2].split(",")}
    return fields


def _checked(name: str, value: Any) -> Any:
    value = in_md_units(f"the argument {name}", value)
    try:
        array = np.array(value, order="C")
    except ValueError:
        raise InputError(f"the argument {name} has rows of different lengths") from None
    if array.dtype.kind not in "fiu" or not array.size:
        raise InputError(f"the argument {name} must be a number, or an array of numbers")
    if not array.ndim:
        return value
    narrow = array.astype(_NARROWER.get(array.dtype.name, array.dtype))
    if array.dtype.kind != "f" and (narrow != array).any():
        raise InputError(f"the argument {name} holds integers that do not fit in 32 bits")
    return read_only(narrow)
