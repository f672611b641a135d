"""Everything that says what to build, as plain data that can go to another process."""

from __future__ import annotations

import dataclasses
import os
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from oclnb.errors import InputError
from oclnb.opencl.programs.options import BuildOptions
from oclnb.opencl.programs.preprocessor.defines import (
    DefineValue,
    add_define,
    as_option,
    checked_defines,
    parse_defines,
)
from oclnb.opencl.programs.sources import (
    MAX_SOURCE_BYTES,
    SourceTree,
    StrPath,
    absolute,
    find_kernel_file,
    kernel_roots,
    with_its_line_ends,
)

if TYPE_CHECKING:
    from oclnb.opencl.programs.program import Program
    from oclnb.opencl.runtime import Runtime


@dataclass(frozen=True, init=False)
class BuildRequest:
    """A file or a source text, with its defines, include folders and options.

    Paths are made absolute here, so a request keeps its meaning in a process with another working
    folder.

    Args:
        path: the main file, as given or under `kernel_root()`.
        source: its text. Given with `path`, it stands in for that file's text.
        defines: macros and their values, by name.
        include_dirs: folders to look in for included files.
        options: a `BuildOptions`, or compiler flags.
        overrides: texts that stand in for included files. A key is a path, or the end of an
            included file's path, such as "atomics.clh". Building refuses a key that matches no
            included file.
        name: what messages call a source that has no file.
        shared_with: other files that are built with the same overrides. A key may match one of
            them, or a file that they include.

    Example:
        program = BuildRequest("kernel.cl", defines={"TILE": 16}).build(rt)
    """

    path: Path | None = None
    source: str | None = field(default=None, repr=False)
    defines: Mapping[str, DefineValue] = field(default_factory=dict)
    include_dirs: tuple[Path, ...] = ()
    options: BuildOptions = field(default_factory=BuildOptions)
    overrides: Mapping[Path, str] = field(default_factory=dict, repr=False)
    name: str | None = None
    shared_with: tuple[Path, ...] = field(default=(), repr=False, compare=False)

    def __init__(
        self,
        path: StrPath | None = None,
        *,
        source: str | None = None,
        defines: Mapping[str, Any] | None = None,
        include_dirs: Iterable[StrPath] | StrPath | None = (),
        options: BuildOptions | Sequence[str] | str | None = None,
        overrides: Mapping[Any, str] | None = None,
        name: str | None = None,
        shared_with: Iterable[StrPath] = (),
    ) -> None:
        if path is None and source is None:
            raise InputError("nothing to build: give a path, or source=...")
        if not isinstance(options, BuildOptions):
            options = BuildOptions(extra=options or ())
        if not isinstance(include_dirs, Iterable) or isinstance(include_dirs, str):
            include_dirs = [include_dirs] if include_dirs else []
        vars(self).update(
            path=None if path is None else find_kernel_file(path, must_exist=source is None),
            source=None if source is None else _checked_text(source),
            defines=checked_defines(defines),
            include_dirs=tuple(map(absolute, include_dirs)),
            options=options,
            name=name,
            shared_with=tuple(find_kernel_file(file, must_exist=False) for file in shared_with),
        )
        self._place_overrides({key: _checked_text(text) for key, text in (overrides or {}).items()})

    def __hash__(self) -> int:
        return hash((self.path, self.source, frozenset(self.defines.items()), self.options))

    def __repr__(self) -> str:
        return f"BuildRequest({self.title!r}, defines={self.defines!r}, options={self.options!r})"

    def build(self, rt: Runtime) -> Program:
        """Build it, or take it from the cache. Raises `BuildError` with the compiler's log.

        Args:
            rt: the runtime to build for.
        """
        return rt.build_request(self)

    def replace(self, **changes: Any) -> BuildRequest:
        """A copy with some parts changed.

        Args:
            changes: new values, by the names of the class's arguments.
        """
        return dataclasses.replace(self, **changes)

    def with_defines(self, defines: Mapping[str, Any]) -> BuildRequest:
        """This request with some defines added or changed.

        Args:
            defines: values by name.
        """
        return self.replace(defines={**self.defines, **defines})

    def sibling(self, path: StrPath, defines: Mapping[str, Any] | None = None) -> BuildRequest:
        """The build of another file with this request's overrides, which it need not include.

        Args:
            path: the other file.
            defines: its defines. This request's own are not passed on.
        """
        edits = self.overrides
        return BuildRequest(path, defines=defines, overrides=edits, shared_with=edits)

    def includable(self, in_use: Iterable[str] = ()) -> list[str]:
        """The main file, then every file that an override could stand in for.

        Args:
            in_use: further files that the preprocessor has found through macros.
        """
        return list(self.tree().reachable([self.main_file, *in_use, *map(str, self.shared_with)]))

    def is_like(self, other: BuildRequest) -> bool:
        """Whether a compiler would see two requests as equal.

        `==` cannot tell, because to Python 1 equals 1.0, and no NaN equals another.

        Args:
            other: the request to compare with.
        """
        facts = [(r.path, r.source, r.overrides, r.options, r.command("")) for r in (self, other)]
        return facts[0] == facts[1]

    @property
    def title(self) -> str:
        """Its `name`, or else the main file's name, or else "<source>"."""
        return self.name or (self.path.name if self.path else "<source>")

    @property
    def main_file(self) -> str:
        """What compiler messages call the main file."""
        return str(self.path or self.title)

    @property
    def all_defines(self) -> dict[str, DefineValue]:
        """The defines, together with any `-D` among the options."""
        defines = dict(self.defines)
        for name, value in parse_defines(self.options.values_of("-D")).items():
            add_define(defines, name, value)
        return defines

    @property
    def folders(self) -> list[Path]:
        """Where includes are looked for, in order. A bare source sees the working folder."""
        home = self.path.parent if self.path else Path.cwd()
        extra = map(absolute, self.options.values_of("-I"))
        return list(dict.fromkeys([*self.include_dirs, *extra, home, *kernel_roots()]))

    def tree(self) -> SourceTree:
        """The files that this build can see, with its overrides in place."""
        texts = {str(file): text for file, text in self.overrides.items()}
        if self.source is not None:
            texts[self.main_file] = self.source
        return SourceTree(self.folders, texts)

    def command(self, vendor: str) -> str:
        """All the options of this build, quoted as for a shell.

        Args:
            vendor: the driver's maker, as in `Device.vendor`.
        """
        return shlex.join(
            [
                *(as_option(name, value) for name, value in self.all_defines.items()),
                *self.options.with_environment().flags(vendor),
                *(f"-I{folder}" for folder in self.folders),
            ]
        )

    def _place_overrides(self, texts: Mapping[Any, str]) -> None:
        """Set `overrides`, with each key replaced by the file that it stands for."""
        files = {key: self._find_header(key) for key in texts}
        for key in texts:
            if os.path.isabs(key):
                continue
            vars(self)["overrides"] = {files[each]: texts[each] for each in texts}
            included, ending = list(map(Path, self.includable())), Path(key).parts
            matches = [file for file in included if file.parts[-len(ending) :] == ending]
            if matches and files[key] not in included:
                if len(matches) > 1:
                    choices = " or ".join(map(str, matches))
                    raise InputError(f"the override {key} could mean {choices}; give more of it")
                files[key] = matches[0]
        vars(self)["overrides"] = placed = {files[key]: texts[key] for key in texts}
        for key, file in files.items():
            if placed[file] != texts[key]:
                raise InputError(f"overrides has two different texts for {file}")

    def _find_header(self, file: StrPath) -> Path:
        """The file that an override stands in for. A new one goes beside the main file."""
        as_given = absolute(file)
        candidates = [*(absolute(folder / file) for folder in self.folders), as_given]
        new = absolute(self.path.parent / file) if self.path else as_given
        return next((candidate for candidate in candidates if candidate.is_file()), new)


def _checked_text(text: object) -> str:
    if not isinstance(text, str):
        raise InputError(f"a source must be a str, not {type(text).__name__}")
    if len(text) > MAX_SOURCE_BYTES:
        raise InputError(f"the source is over the limit of {MAX_SOURCE_BYTES // 10**6} MB")
    if "\0" in text:
        raise InputError("the source holds a NUL character")
    return with_its_line_ends(text)
