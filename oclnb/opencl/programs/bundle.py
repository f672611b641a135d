"""A build together with every file that it can include, so that it needs nothing on disk."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePath

from oclnb.opencl.programs.options import BuildOptions
from oclnb.opencl.programs.preprocessor.defines import DefineValue, as_option
from oclnb.opencl.programs.preprocessor.unit import assemble
from oclnb.opencl.programs.request import BuildRequest
from oclnb.opencl.programs.sources import SourceTree


@dataclass(frozen=True)
class Bundle:
    """Paths are relative to a common root, except for a file that is included by its full path.

    `path` is the main file's, or None for a bare source. `options` has no `-I`, and a `-D`
    only where the source overrules it.
    """

    source: str
    path: str | None
    name: str | None
    headers: Mapping[str, str]
    folders: tuple[str, ...]
    defines: Mapping[str, DefineValue]
    options: BuildOptions

    @classmethod
    def of(cls, request: BuildRequest) -> Bundle:
        return cls.with_root(request)[0]

    @classmethod
    def with_root(cls, request: BuildRequest) -> tuple[Bundle, str]:
        """The bundle, and the folder that its paths are relative to; "" if it has no files."""
        tree = _NotingTree(request)
        from_options = request.all_defines.keys() - request.defines.keys()
        merged = request.replace(
            defines=request.all_defines, options=request.options.without_defines()
        )
        merged = with_source_overruling(merged, from_options)
        flags = [f"-D{each}" for each in merged.options.values_of("-D")]
        tree.reachable(assemble(request, tree=tree).files)
        folders = [folder for folder in tree.folders if folder in tree.used_folders]
        folders += [folder for folder in tree.used_folders if folder not in tree.folders]
        main = [str(request.path)] if request.path else []
        places = [*folders, *map(os.path.dirname, [*main, *tree.headers])]
        root = os.path.commonpath(places) if places else ""

        def relative(path: str) -> str:
            return PurePath(os.path.relpath(path, root)).as_posix()

        headers = {relative(file): text for file, text in tree.headers.items() if file not in main}
        bundle = cls(
            request.source or tree.as_written(request.main_file),
            relative(main[0]) if main else None,
            request.name,
            headers | tree.by_full_path,
            tuple(map(relative, folders)),
            merged.defines,
            request.options.replace(extra=[*request.options.other_flags(), *flags]),
        )
        return bundle, root

    def request(self, root: Path) -> BuildRequest:
        """The build, with its files under `root`, which need not exist."""
        headers = {root / file: text for file, text in self.headers.items()}
        flags = [*self.options.extra, *(f"-I{root / folder}" for folder in self.folders)]
        return BuildRequest(
            None if self.path is None else root / self.path,
            source=self.source,
            name=self.name,
            defines=self.defines,
            options=self.options.replace(extra=flags),
            overrides=headers,
            shared_with=headers,  # Some choices of defines include fewer of them.
        )


def with_source_overruling(request: BuildRequest, names: Iterable[str]) -> BuildRequest:
    """`request` with those of its defines yielding to the source's own, as a `-D` flag does."""
    yielding = sorted(assemble(request).replaced.intersection(names))
    flags = [as_option(name, request.defines[name]) for name in yielding]
    return request.replace(
        defines={name: value for name, value in request.defines.items() if name not in yielding},
        options=request.options.replace(extra=[*request.options.extra, *flags]),
    )


class _NotingTree(SourceTree):
    """Notes each header under the path that found it, which may lead through a symbolic link."""

    def __init__(self, request: BuildRequest) -> None:
        texts = {str(file): text for file, text in request.overrides.items()}
        if request.source is not None:
            texts[request.main_file] = request.source
        super().__init__(request.folders, texts)
        self.headers: dict[str, str] = {}
        self.by_full_path: dict[str, str] = {}
        self.used_folders: list[str] = []

    def find(self, header: str, includer: str) -> str | None:
        found = super().find(header, includer)
        name = header[1:-1].replace("\\", "/")
        if found is None:
            return None
        if os.path.isabs(name):
            self.by_full_path[name] = self.as_written(found)
            return found
        for folder in self.search_path(header, includer):
            path = os.path.normpath(os.path.join(folder, name))
            if os.path.realpath(os.path.join(folder, name)) == found:
                self.headers[path] = self.as_written(found)
                if folder not in self.used_folders:
                    self.used_folders.append(folder)
                break
        return found
