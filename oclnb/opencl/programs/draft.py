"""A build that someone is working on: its defines, options and unsaved edits."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from oclnb.errors import InputError
from oclnb.opencl.hardware.devices import Device
from oclnb.opencl.programs.options import BuildOptions
from oclnb.opencl.programs.preprocessor.defines import (
    DefineValue,
    checked_defines,
    literal,
    parse_defines,
)
from oclnb.opencl.programs.preprocessor.discovery import Discovery, check_overrides, discover
from oclnb.opencl.programs.request import BuildRequest
from oclnb.opencl.programs.sources import StrPath


@dataclass(frozen=True)
class Draft:
    """Each change gives a new draft, so a refused one leaves nothing half done.

    Attributes:
        base: the source as it is saved, with the options and the user's defines.
        fixed: defines that belong to the host program, and that the user may not change.
        edits: texts that stand in for files. The files themselves are not changed.
    """

    base: BuildRequest
    fixed: Mapping[str, DefineValue] = field(default_factory=dict)
    edits: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        path: StrPath | BuildRequest | None,
        fixed_defines: Mapping[str, Any] | None = None,
        **what: Any,
    ) -> Draft:
        """From a request or its arguments. A text that stands in for a real file is an edit."""
        request = (
            path.replace(**what) if isinstance(path, BuildRequest) else BuildRequest(path, **what)
        )
        check_overrides(request)
        edits = {str(file): text for file, text in request.overrides.items() if file.is_file()}
        unsaved = {file: text for file, text in request.overrides.items() if str(file) not in edits}
        source = request.source
        if source is not None and request.path is not None and request.path.is_file():
            edits[request.main_file], source = source, None
        draft = cls(request.replace(source=source, overrides=unsaved), edits=edits)
        return draft.with_options(request.options).with_fixed(fixed_defines or {})

    @property
    def request(self) -> BuildRequest:
        headers = dict(self.edits)
        source = headers.pop(self.base.main_file, self.base.source)
        return self.base.replace(
            source=source,
            defines={**self.fixed, **self.base.defines},
            overrides={**self.base.overrides, **{Path(f): text for f, text in headers.items()}},
        )

    def read(self, device: Device) -> tuple[BuildRequest, Discovery]:
        """The request, without edits to files that it cannot include, and what its source has."""
        request = self.request
        found = discover(request, device)
        included = request.includable(found.files) if request.overrides else []
        kept = {file: text for file, text in request.overrides.items() if str(file) in included}
        return request.replace(overrides=kept), found

    def with_fixed(self, fixed: Mapping[str, Any]) -> Draft:
        fixed = checked_defines(fixed)
        return dataclasses.replace(self.without_defines(fixed), fixed=fixed)

    def with_defines(self, defines: Mapping[str, Any]) -> Draft:
        defines = checked_defines(defines)
        self._refuse_fixed(
            name
            for name, value in defines.items()
            if name in self.fixed and literal(value) != literal(self.fixed[name])
        )
        free = {name: value for name, value in defines.items() if name not in self.fixed}
        return dataclasses.replace(self, base=self.base.with_defines(free))

    def without_defines(self, names: Iterable[str]) -> Draft:
        names = set(names)
        kept = {name: value for name, value in self.base.defines.items() if name not in names}
        return dataclasses.replace(self, base=self.base.replace(defines=kept))

    def without_define(self, name: str) -> Draft:
        self._refuse_fixed({name} & self.fixed.keys())
        if name not in self.base.defines:
            raise InputError(f"the define {name} is not set")
        return self.without_defines([name])

    def with_options(self, options: BuildOptions) -> Draft:
        """A `-D` among the options becomes a define like any other."""
        base = self.base.replace(options=options.without_defines())
        defines = parse_defines(options.values_of("-D"))
        return dataclasses.replace(self, base=base).with_defines(defines)

    def with_edit(self, file: str, text: str) -> Draft:
        edited = dataclasses.replace(self, edits={**self.edits, file: text})
        return self.without_edits([file]) if self.saved_text(file) == text else edited

    def with_edits_of(self, earlier: Draft) -> Draft:
        kept = {file: text for file, text in earlier.edits.items() if os.path.isfile(file)}
        return dataclasses.replace(self, edits={**kept, **self.edits})

    def without_edits(self, files: Iterable[str]) -> Draft:
        files = set(files)
        kept = {file: text for file, text in self.edits.items() if file not in files}
        return dataclasses.replace(self, edits=kept)

    def is_on_disk(self, file: str) -> bool:
        """Whether the saved text of `file` comes from the disk, and not from the request."""
        is_given_source = file == self.base.main_file and self.base.source is not None
        return os.path.isabs(file) and not is_given_source and Path(file) not in self.base.overrides

    def saved_text(self, file: str) -> str | None:
        """The text of `file` without edits, or None if the file is gone."""
        if self.is_on_disk(file) and not os.path.isfile(file):
            return None
        return self.base.tree().text(file)

    def _refuse_fixed(self, names: Iterable[str]) -> None:
        if name := next(iter(names), None):
            raise InputError(f"the host program fixes {name} at {literal(self.fixed[name])}")
