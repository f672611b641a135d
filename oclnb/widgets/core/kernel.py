"""The kernel that someone is working on: its text, defines and options together."""

from __future__ import annotations

import functools
import os
from collections import Counter
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath
from typing import Any

from oclnb.errors import InputError
from oclnb.opencl import Device
from oclnb.opencl.programs import BuildOptions, BuildRequest, DefineValue, Discovery, Message
from oclnb.opencl.programs.preprocessor.defines import checked_defines, literal, parse_defines
from oclnb.opencl.programs.preprocessor.discovery import check_overrides, discover
from oclnb.opencl.programs.sources import StrPath, clean_text


@dataclass(frozen=True, eq=False)
class EditedKernel:
    """Each change gives a new one, so a refused change leaves nothing half done.

    It reads its files once, when first asked for `found`. `reloaded` gives one that reads again.

    Attributes:
        base: the source as it is saved, with the options and the user's defines.
        fixed: defines that belong to the host program, and that the user may not change.
        edits: texts that stand in for files. The files themselves are not changed.
        device: the one whose macros and extensions the source is read with.
        shelved: the user's defines for the kernels that this one has taken the place of.
    """

    base: BuildRequest
    fixed: Mapping[str, DefineValue] = field(default_factory=dict)
    edits: Mapping[str, str] = field(default_factory=dict)
    device: Device | None = None
    shelved: Mapping[str, Mapping[str, DefineValue]] = field(default_factory=dict)

    @classmethod
    def of(
        cls, given: object, /, fixed_defines: Mapping[str, Any] | None = None, **what: Any
    ) -> EditedKernel:
        """From a workload, a request or its arguments. A text for a real file is an edit."""
        path: Any = getattr(given, "request", given)
        request = (
            path.replace(**what) if isinstance(path, BuildRequest) else BuildRequest(path, **what)
        )
        check_overrides(request)
        edits = {str(f): clean_text(text) for f, text in request.overrides.items() if f.is_file()}
        unsaved = {file: text for file, text in request.overrides.items() if str(file) not in edits}
        text = request.source and clean_text(request.source)
        if text is not None and request.path is not None and request.path.is_file():
            edits[request.main_file], text = text, None
        kernel = cls(request.replace(source=text, overrides=unsaved), edits=edits)
        return kernel.with_options(request.options).with_fixed(fixed_defines or {})

    @functools.cached_property
    def found(self) -> Discovery:
        """The files, defines and problems that the source has."""
        return discover(self._with_all_edits(), self.device)

    @functools.cached_property
    def request(self) -> BuildRequest:
        """What to build. Edits to files that it cannot include are left out."""
        request = self._with_all_edits()
        included = request.includable(self.found.files) if request.overrides else []
        kept = {file: text for file, text in request.overrides.items() if str(file) in included}
        return request.replace(overrides=kept)

    @property
    def defines(self) -> dict[str, DefineValue]:
        """Those that the user has given, without the fixed ones."""
        return dict(self.base.defines)

    def changed_since(self, earlier: EditedKernel, ignoring: Container[str] = ()) -> str:
        """What a compiler would find different; empty if nothing. Saving a file changes nothing.

        Args:
            ignoring: the names of defines whose values do not matter.
        """
        if self is earlier:
            return ""
        if self.request.main_file != earlier.request.main_file:
            return "kernel changed"
        if self.request.options != earlier.request.options:
            return "options changed"
        if self._command_words(ignoring) != earlier._command_words(ignoring):
            return "defines changed"
        return "source changed" if self.found.files != earlier.found.files else ""

    # Changes

    def reloaded(self) -> EditedKernel:
        return replace(self)

    def read_for(self, device: Device) -> EditedKernel:
        """The same for `device`, with its files read. Raises if they cannot be."""
        kernel = self if self.device == device else replace(self, device=device)
        kernel.request  # noqa: B018 (reads the files)
        return kernel

    def with_fixed(self, fixed: Mapping[str, Any]) -> EditedKernel:
        fixed = checked_defines(fixed)
        return replace(self.without_defines(fixed), fixed=fixed)

    def with_defines(self, defines: Mapping[str, Any]) -> EditedKernel:
        defines = checked_defines(defines)
        for name in defines.keys() & self.fixed.keys():
            if literal(defines[name]) != literal(self.fixed[name]):
                raise self._fixed_error(name)
        free = {name: value for name, value in defines.items() if name not in self.fixed}
        return replace(self, base=self.base.with_defines(free))

    def without_defines(self, names: Iterable[str]) -> EditedKernel:
        names = set(names)
        kept = {name: value for name, value in self.base.defines.items() if name not in names}
        return replace(self, base=self.base.replace(defines=kept))

    def without_define(self, name: str) -> EditedKernel:
        if name in self.fixed:
            raise self._fixed_error(name)
        if name not in self.base.defines:
            raise InputError(f"the define {name} is not set")
        return self.without_defines([name])

    def with_options(self, options: BuildOptions) -> EditedKernel:
        """A `-D` among the options becomes a define like any other."""
        base = self.base.replace(options=options.without_defines())
        return replace(self, base=base).with_defines(parse_defines(options.values_of("-D")))

    def with_edit(self, file: str, text: str) -> EditedKernel:
        if self.saved_text(file) == text:
            return self.without_edits([file])
        return replace(self, edits={**self.edits, file: text})

    def without_edits(self, files: Iterable[str]) -> EditedKernel:
        files = set(files)
        return replace(self, edits={f: text for f, text in self.edits.items() if f not in files})

    def in_place_of(self, earlier: EditedKernel) -> EditedKernel:
        """This kernel with the edits of `earlier`, which apply wherever their file turns up."""
        kept = {file: text for file, text in earlier.edits.items() if os.path.isfile(file)}
        shelved = {**earlier.shelved, earlier.base.main_file: earlier.defines}
        return replace(self, edits={**kept, **self.edits}, shelved=shelved)

    # Files

    def is_on_disk(self, file: str) -> bool:
        """Whether the saved text of `file` comes from the disk, and not from the request."""
        is_given_source = file == self.base.main_file and self.base.source is not None
        return os.path.isabs(file) and not is_given_source and Path(file) not in self.base.overrides

    def is_new_file(self, file: str) -> bool:
        """Whether `file` began as an empty editor, and is to be made when it is first saved."""
        is_main = file == self.base.main_file and self.base.path is not None
        return is_main and self.base.source == "" and not os.path.lexists(file)

    def with_main_file_on_disk(self) -> EditedKernel:
        """For a new file that has been saved."""
        return replace(self, base=self.base.replace(source=None))

    def saved_text(self, file: str) -> str | None:
        """The text of `file` without edits, or None if the file is gone."""
        if self.is_on_disk(file) and not os.path.isfile(file):
            return None
        return self.base.tree().text(file)

    @functools.cached_property
    def names(self) -> dict[str, str]:
        """For each file, as few of its last components as tell it from the others."""
        parts = {file: PurePath(file).parts for file in self.found.files}
        names: dict[str, str] = {}
        for depth in range(1, max(map(len, parts.values()), default=0) + 1):
            tails = {file: PurePath(*parts[file][-depth:]).as_posix() for file in parts}
            counts = Counter(tails.values())
            names = {file: tail for file, tail in tails.items() if counts[tail] == 1} | names
        return {file: names.get(file, file) for file in parts}

    def find(self, name: StrPath | None) -> str:
        """The file that a path, or the end of one, means. None means the main file."""
        if name is None:
            return self.base.main_file
        found = self._matches(os.fspath(name))
        if len(found) != 1:
            fault, known = "names several" if found else "is none", ", ".join(self.names.values())
            raise InputError(f"{os.fspath(name)} {fault} of this build's files: {known}")
        return found[0]

    def located(self, messages: Iterable[Message]) -> list[Message]:
        """The messages, once each, with every file spelt as the build spells it."""

        def locate(message: Message) -> Message:
            found = self._matches(message.file) if message.file else []
            return replace(message, file=found[0]) if len(found) == 1 else message

        return list(dict.fromkeys(map(locate, messages)))

    def with_short_names(self, log: str) -> str:
        """A compiler's log, with each file under the name that the editor gives it."""
        for file in sorted(self.names, key=len, reverse=True):
            log = log.replace(file, self.names[file])
        return log

    def _matches(self, name: str) -> list[str]:
        files, tail = self.found.files, PurePath(name).parts
        if name in files:
            return [name]
        by_tail = [file for file in files if tail and PurePath(file).parts[-len(tail) :] == tail]
        return by_tail or [file for file in files if file == os.path.realpath(name)]

    def _with_all_edits(self) -> BuildRequest:
        headers = dict(self.edits)
        source = headers.pop(self.base.main_file, self.base.source)
        return self.base.replace(
            source=source,
            defines={**self.fixed, **self.base.defines},
            overrides={**self.base.overrides, **{Path(f): text for f, text in headers.items()}},
        )

    def _command_words(self, ignoring: Container[str]) -> tuple[object, ...]:
        """As text, since to Python 1 equals 1.0, and no NaN equals another."""
        defines = {n: literal(v) for n, v in self.request.defines.items() if n not in ignoring}
        return defines, self.request.include_dirs

    def _fixed_error(self, name: str) -> InputError:
        return InputError(f"the host program fixes {name} at {literal(self.fixed[name])}")
