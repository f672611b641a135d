"""An OpenCL program as somebody else built it, and the same build as a request of ours."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from oclnb.errors import UnsupportedError
from oclnb.opencl.programs import BuildOptions, BuildRequest, DefineValue, Program
from oclnb.opencl.programs.bundle import with_source_overruling
from oclnb.opencl.programs.options import LANGUAGES, split_words
from oclnb.opencl.programs.preprocessor.defines import literal, macro_name, parse_value
from oclnb.opencl.programs.preprocessor.discovery import discover
from oclnb.opencl.programs.sources import absolute

if TYPE_CHECKING:
    from oclnb.opencl.runtime import Runtime

_EMBEDDED = "embedded-headers"  # A folder in name only.


class Part(NamedTuple):
    """One compilation: its text, its options, and the working folder at the time.

    `headers` are those given to clCompileProgram, and `files` those already read from disk.
    """

    source: str
    options: str
    folder: str
    headers: tuple[tuple[str, str], ...] = ()
    files: tuple[tuple[str, str], ...] = ()

    @property
    def defines(self) -> dict[str, DefineValue]:
        return _defines(BuildOptions(extra=split_words(self.options)))


@dataclass(frozen=True)
class ForeignProgram:
    """A program has several parts if it was compiled in pieces and linked."""

    parts: tuple[Part, ...] = field(repr=False)

    @property
    def text(self) -> str:
        return "\n".join(part.source for part in self.parts)

    def with_files_read(self) -> ForeignProgram:
        """The same, and safe from the deletion of the files that it includes."""
        parts = []
        for part in self.parts:
            if "include" in part.source and not part.files:
                request = ForeignProgram((part,)).request()
                tree = request.tree()
                files = {file: tree.as_written(file) for file in discover(request).files}
                del files[request.main_file]
                part = part._replace(files=tuple(files.items()))
            parts.append(part)
        return replace(self, parts=tuple(parts))

    def build(self, rt: Runtime) -> Program:
        return self.request().build(rt)

    def request(self, name: str = "program.cl") -> BuildRequest:
        """Several parts become one source, in their order."""
        if not self.parts or not all(part.source for part in self.parts):
            raise UnsupportedError("its program was made from a binary or SPIR-V, with no source")
        options = [BuildOptions(extra=split_words(part.options)) for part in self.parts]
        defines = [_defines(each) for each in options]
        shared = _shared_defines(self.parts, defines)
        flags = list(dict.fromkeys(flag for each in options for flag in each.other_flags()))
        language = next((v for v in LANGUAGES if f"-cl-std=CL{v}" in flags), None)
        flags = [f for f in flags if f not in ("-cl-kernel-arg-info", f"-cl-std=CL{language}")]
        files: dict[Path, str] = {}
        folders, texts = [], []
        for part, each, own in zip(self.parts, options, defines, strict=True):
            home = Path(part.folder)
            if part.headers:
                folders.append(home / _EMBEDDED)
            folders += [*(home / folder for folder in each.values_of("-I")), home]
            files |= {absolute(home / _EMBEDDED / file): text for file, text in part.headers}
            files |= {Path(file): text for file, text in part.files}
            texts.append(_scoped(part.source, {n: v for n, v in own.items() if n not in shared}))
        flags += [f"-I{os.path.normpath(folder)}" for folder in dict.fromkeys(folders)]
        request = BuildRequest(
            source="\n".join(texts),
            name=name,
            defines=shared,
            options=BuildOptions(language=language, extra=flags),
            overrides=files,
            shared_with=files,
        )
        return with_source_overruling(request, shared)


def _defines(options: BuildOptions) -> dict[str, DefineValue]:
    """As a compiler reads them: the last of two wins, and `-DNAME=` is empty rather than 1."""
    items = (item.partition("=") for item in options.values_of("-D"))
    return {name: " " if sign and not text else parse_value(text) for name, sign, text in items}


def _shared_defines(
    parts: Sequence[Part], defines: Sequence[dict[str, DefineValue]]
) -> dict[str, DefineValue]:
    """Those that can apply to all the parts without changing any."""

    def suits_all(name: str, value: DefineValue) -> bool:
        word = re.compile(rf"\b{re.escape(macro_name(name))}\b")
        return all(
            literal(own[name]) == literal(value) if name in own else not word.search(part.source)
            for part, own in zip(parts, defines, strict=True)
        )

    return {name: value for own in defines for name, value in own.items() if suits_all(name, value)}


def _scoped(source: str, defines: dict[str, DefineValue]) -> str:
    opening = [f"#define {name} {literal(value)}" for name, value in defines.items()]
    return "\n".join([*opening, source, *(f"#undef {macro_name(name)}" for name in defines)])
