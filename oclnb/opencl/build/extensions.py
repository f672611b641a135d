"""What a device's compiler predefines, and which extensions a source needs of it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from oclnb.opencl.build.directives import parse_file
from oclnb.opencl.build.messages import Message
from oclnb.opencl.build.request import BuildRequest
from oclnb.opencl.build.sources import SourceTree
from oclnb.opencl.build.unit import Unit, assemble

if TYPE_CHECKING:
    from oclnb.opencl.devices import Device

_EXTENSION = re.compile(r"\bcl_(?:khr|ext|intel|amd|nv|arm|qcom|img|apple|APPLE)_\w+")
_ENABLE = re.compile(r"OPENCL\s+EXTENSION\s+(cl_\w+)\s*:\s*(?:enable|require)")
_DOUBLE = re.compile(r"\bdouble(?:2|3|4|8|16)?\b")
_STRING = re.compile(r'"(?:\\.|[^"\\])*"')
# Part of the core language, so a device need not list them.
_CORE = re.compile(
    r"cl_khr_(byte_addressable_store|(global|local)_int32_\w+_atomics)|cl_\w+_printf"
)


def assemble_for(device: Device, request: BuildRequest, tree: SourceTree) -> Unit:
    """The source as this device should see it. It informs people and checks; it is never built."""
    flags = request.options.with_environment().flags(device.vendor)
    texts = assemble(request, tree=tree).files.values()
    return assemble(request, predefined=_predefined(device, flags, texts), tree=tree)


def _predefined(
    device: Device, flags: Sequence[str], texts: Iterable[str]
) -> dict[str, str | None]:
    """The macros that the specification fixes for this device and these flags."""
    mentioned = {name for text in texts for name in _EXTENSION.findall(text)}
    macros: dict[str, str | None] = {
        name: "1" if name in device.extensions else None for name in mentioned
    }
    for version in ("1_0", "1_1", "1_2"):
        macros[f"CL_VERSION_{version}"] = version.replace("_", "") + "0"
    if match := re.match(r"OpenCL (\d)\.(\d)", device.cl.version):
        macros["__OPENCL_VERSION__"] = f"{match[1]}{match[2]}0"
    if match := re.search(r"-cl-std=CL(\d)\.(\d)", " ".join(flags)):
        macros["__OPENCL_C_VERSION__"] = f"{match[1]}{match[2]}0"
    macros["__FAST_RELAXED_MATH__"] = "1" if "-cl-fast-relaxed-math" in flags else None
    macros["__ENDIAN_LITTLE__"] = "1" if device.cl.endian_little else None
    macros["__IMAGE_SUPPORT__"] = "1" if device.cl.image_support else None
    macros["__cplusplus"] = macros["__CUDACC__"] = macros["__CUDA_ARCH__"] = None
    return macros


def missing_extensions(unit: Unit, extensions: frozenset[str]) -> list[Message]:
    """One error for each absent extension that a line, sure to be compiled, needs."""
    first: dict[str, Message] = {}
    for file, text in unit.files.items():
        for line, extension in _needs(unit, file, text):
            if extension not in extensions and not _CORE.fullmatch(extension):
                reason = f"this needs {extension}, which the device does not have"
                first.setdefault(extension, Message("error", reason, file, line))
    return list(first.values())


def _needs(unit: Unit, file: str, text: str) -> Iterator[tuple[int, str]]:
    parsed, certain = parse_file(text), unit.certain[file]
    for directive in parsed.directives:
        match = _ENABLE.match(directive.rest) if directive.name == "pragma" else None
        if match and directive.first in certain:
            yield directive.first, match[1]
    if "double" in text and unit.macros.is_defined("double") is False:
        for line, code in enumerate(parsed.code, 1):
            if line in certain and _DOUBLE.search(_STRING.sub("", code)):
                yield line, "cl_khr_fp64"
