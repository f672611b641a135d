"""A build request, written out as Python."""

from __future__ import annotations

import math
from collections.abc import Mapping
from pathlib import Path

from oclnb.opencl.programs.options import BuildOptions
from oclnb.opencl.programs.preprocessor.defines import DefineValue
from oclnb.opencl.programs.request import BuildRequest
from oclnb.opencl.programs.sources import find_kernel_file, kernel_roots

_WIDTH = 80


def build_arguments(request: BuildRequest) -> list[str]:
    """The arguments of `rt.build` that give this request, after `import oclnb`."""
    arguments = [] if request.path is None else [repr(_portable(request.path))]
    if request.name:
        arguments.append(f"name={request.name!r}")
    if request.defines:
        values = {name: _value(value) for name, value in request.defines.items()}
        arguments.append(f"defines={_dict(values)}")
    if request.include_dirs:
        arguments.append(f"include_dirs={list(map(str, request.include_dirs))!r}")
    if request.options != BuildOptions():
        arguments.append(f"options=oclnb.{request.options!r}")
    if request.source is not None:
        arguments.append(f"source={_text(request.source)}")
    if request.overrides:
        texts = {_header(request, file): _text(text) for file, text in request.overrides.items()}
        arguments.append(f"overrides={_dict(texts)}")
    if _overrides_other_builds(request):
        arguments.append(f"shared_with={list(map(_portable, request.shared_with))!r}")
    return arguments


def build_call(request: BuildRequest, function: str = "rt.build") -> str:
    if function == "rt.build" and _overrides_other_builds(request):
        return build_call(request, "oclnb.opencl.BuildRequest") + ".build(rt)"
    arguments = build_arguments(request)
    call = f"{function}({', '.join(arguments)})"
    if len(call) <= _WIDTH and "\n" not in call:
        return call
    return f"{function}(\n" + "".join(f"    {argument},\n" for argument in arguments) + ")"


def _overrides_other_builds(request: BuildRequest) -> bool:
    if not (request.overrides and request.shared_with):
        return False
    return not set(map(str, request.overrides)) <= set(request.replace(shared_with=()).includable())


def _portable(path: Path) -> str:
    """A shipped file goes by its short name, which holds on any machine."""
    for root in filter(path.is_relative_to, kernel_roots()):
        short = path.relative_to(root).as_posix()
        if find_kernel_file(short, must_exist=False) == path:
            return short
    return str(path)


def _header(request: BuildRequest, file: Path) -> str:
    short = _portable(file)
    return short if file in request.replace(overrides={short: ""}).overrides else str(file)


def _dict(items: Mapping[str, str]) -> str:
    pairs = [f"{key!r}: {value}" for key, value in items.items()]
    if sum(map(len, pairs)) <= _WIDTH - 20:
        return "{" + ", ".join(pairs) + "}"
    return "{\n" + "".join(f"        {pair},\n" for pair in pairs) + "    }"


def _value(value: DefineValue) -> str:
    endless = isinstance(value, float) and not math.isfinite(value)
    return f"float('{value}')" if endless else repr(value)


def _text(text: str) -> str:
    """A literal that keeps the lines as they are, so that the kernel stays editable."""
    if not text.replace("\n", "").replace("\t", "").isprintable():
        return repr(text)
    body = text.replace("\\", "\\\\").replace('"""', '\\"\\"\\"')
    return repr(text) if body.endswith('"') else f'"""\\\n{body}"""'
