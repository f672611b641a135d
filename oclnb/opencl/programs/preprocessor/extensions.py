"""What a device's compiler predefines, and which extensions a source needs of it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from oclnb.opencl.programs.messages import Message
from oclnb.opencl.programs.preprocessor.directives import parse_file
from oclnb.opencl.programs.preprocessor.unit import Unit, assemble
from oclnb.opencl.programs.request import BuildRequest
from oclnb.opencl.programs.sources import SourceTree

if TYPE_CHECKING:
    from oclnb.opencl.hardware.devices import Device

_VENDORS = "khr|ext|exp|intel|amd|nv|arm|qcom|img|apple|APPLE|altera|xilinx|ibm|ti|viv|pocl|clang"
_EXTENSION = re.compile(rf"\bcl_(?:{_VENDORS})_\w+")
_ENABLE = re.compile(r"OPENCL\s+EXTENSION\s+(cl_\w+)\s*:\s*(?:enable|require)")
_DOUBLE = re.compile(r"\bdouble(?:2|3|4|8|16)?\b")
_STRING = re.compile(r'"(?:\\.|[^"\\])*"')
# A part of an extension's name -> how a compiler names the types and functions that it adds.
_FEATURES = {
    "fp16": r"\bhalf\d*\b|__fp16",
    "fp64": r"\bdouble\d*\b",
    "atomic": r"atom(ic)?_",
    "subgroup": r"sub_group",
    "image": r"image",
    "dot_product": r"\b(arm_)?dot",
    "cl_amd_": r"\bamd_",
    "cl_arm_": r"\barm_",
    "cl_intel_": r"\bintel_",
}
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
    """Errors that need no compiler: a pragma for no vendor's extension, or an absent `double`."""
    for extension, file, line in _enabled(unit):
        if extension not in extensions and not _EXTENSION.fullmatch(extension):
            return [Message("error", f"{extension} is no known vendor's extension", file, line)]
    if "cl_khr_fp64" in extensions or unit.macros.is_defined("double") is not False:
        return []
    for file, text in unit.files.items():
        for line, code in enumerate(parse_file(text).code, 1):
            if line in unit.certain[file] and _DOUBLE.search(_STRING.sub("", code)):
                return [_lacking("cl_khr_fp64", file, line)]
    return []


def extensions_at_fault(unit: Unit, extensions: frozenset[str], complaints: str) -> list[Message]:
    """An error at each pragma that enables an absent extension which the compiler complains of.

    The pragma alone does no harm: many sources enable extensions that they never use.
    """
    return [
        _lacking(extension, file, line)
        for extension, file, line in _enabled(unit)
        if extension not in extensions and _is_mentioned(extension, complaints)
    ]


def _enabled(unit: Unit) -> Iterator[tuple[str, str, int]]:
    for file, text in unit.files.items():
        for directive in parse_file(text).directives:
            match = _ENABLE.match(directive.rest) if directive.name == "pragma" else None
            if match and directive.first in unit.certain[file] and not _CORE.fullmatch(match[1]):
                yield match[1], file, directive.first


def _is_mentioned(extension: str, complaints: str) -> bool:
    features = [words for part, words in _FEATURES.items() if part in extension]
    return re.search("|".join([extension, *features]), complaints) is not None


def _lacking(extension: str, file: str, line: int) -> Message:
    return Message("error", f"this needs {extension}, which the device does not have", file, line)
