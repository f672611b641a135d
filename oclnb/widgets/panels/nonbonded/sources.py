"""Where a panel's system comes from: a builder, the caller, or the user's files."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath

from oclnb.errors import InputError, collecting_warnings
from oclnb.formats import EnergyFile, load_system, read_energies
from oclnb.formats.runs.dump import is_run_file
from oclnb.formats.text import PathLike, Stamps, as_path, extension, noting_files, stamp
from oclnb.physics import Settings, System
from oclnb.storage import free_path, write_atomically
from oclnb.widgets.core.export import given_line
from oclnb.widgets.core.outcome import IncompleteError
from oclnb.widgets.parts.systems import GIVEN, built_in

FILES = "files"
_ROLES = {
    **dict.fromkeys((".gro", ".g96", ".pdb", ".ent", ".xyz", ".extxyz"), "coordinates"),
    ".top": "topology",
    ".mdp": "settings",
    ".itp": "include",
    **dict.fromkeys((".log", ".edr"), "energies"),
}
_REQUIRED = {
    "coordinates": "coordinates (.gro, .g96, .pdb or .xyz)",
    "topology": "a topology (.top)",
}


@dataclass(frozen=True)
class Source:
    """A system, with the `code` that makes it again if there is any."""

    system: System
    kind: str
    code: str
    size: int | None = None
    settings: Settings | None = None
    """What an .mdp among the files asks for."""
    notes: tuple[str, ...] = ()
    stamps: Stamps = field(default_factory=dict)
    """Of every file that it was read from, the topology's includes among them."""
    gromacs: EnergyFile | None = None
    """The energies in an md.log or an .edr among the files."""
    gromacs_path: Path | None = None

    @property
    def line(self) -> str:
        """Python that sets `system`."""
        return self.code or given_line("system", self.system)

    @property
    def changed_on_disk(self) -> bool:
        return any(stamp(path) != then for path, then in self.stamps.items())

    @classmethod
    def of(cls, name: System | str, size: int | None = None) -> Source:
        """From the caller's system, or the name and size of a built-in one."""
        if size is not None and (isinstance(name, System) or name in (GIVEN, FILES)):
            raise InputError("only a built-in system has a size; system.replicate enlarges others")
        if isinstance(name, System):
            return cls(name, GIVEN, "")
        try:
            kind = built_in(name)
        except InputError as error:
            raise error.about(for_scripts="load_files reads files.") from None
        size = kind.size if size is None else size
        return cls(kind.build(size), name, f"system = {kind.code(size)}", size)

    def is_like(self, other: Source) -> bool:
        """A built-in system is the same each time that it is built."""
        return self.system is other.system or (self.size is not None and self.code == other.code)


@dataclass(frozen=True)
class Files:
    """The user's files by role. A later file replaces an earlier one, so they may come singly."""

    roles: Mapping[str, Path] = field(default_factory=dict)
    includes: tuple[Path, ...] = ()
    typed: tuple[str, ...] = field(default=(), compare=False)
    """The names that were last typed into the panel's box."""

    def plus(self, paths: Iterable[PathLike], *, must_exist: bool = True) -> Files:
        new: dict[str, Path] = {}
        of_run: dict[str, Path] = {}  # A .tpr stands for what no file beside it gives.
        includes = list(self.includes)
        for path in map(as_path, paths):
            role = _role(path)
            if must_exist and not path.is_file():
                raise InputError("there is no such file", path)
            if role == "include":
                includes.append(path)
            elif is_run_file(path) and of_run.get(role, path) == path:
                of_run = dict.fromkeys((*_REQUIRED, "settings"), path)
            elif is_run_file(path):
                raise InputError(f"{of_run[role].name} and {path.name} are both runs; give one")
            elif new.setdefault(role, path) != path:
                raise InputError(f"{new[role].name} and {path.name} are both {role}; give one")
        return Files({**self.roles, **of_run, **new}, tuple(dict.fromkeys(includes)), self.typed)

    def minus(self, paths: Iterable[PathLike]) -> Files:
        """A file may be given by its name alone."""
        gone: set[Path] = set()
        for path in map(as_path, paths):
            if not (found := [p for p in self.paths if path in (p, Path(p.name))]):
                raise InputError("is not among the files in use", path)
            gone.update(found)
        roles = {role: path for role, path in self.roles.items() if path not in gone}
        return Files(roles, tuple(path for path in self.includes if path not in gone), self.typed)

    def moved(self, old: Path | None, new: Path | None) -> Files:
        """The same files, with those of one folder taken from their copies in another."""

        def move(path: Path) -> Path:
            return new / path.name if new is not None and path.parent == old else path

        roles = {role: move(path) for role, path in self.roles.items()}
        return Files(roles, tuple(map(move, self.includes)), self.typed)

    @property
    def paths(self) -> list[Path]:
        return [*dict.fromkeys(self.roles.values()), *self.includes]

    @property
    def names_typed(self) -> list[str]:
        """Those of the typed names that are still in use."""
        return [name for name in self.typed if as_path(name) in self.paths]

    @property
    def optional(self) -> list[Path]:
        return [path for path in self.paths if _role(path) not in _REQUIRED]

    @property
    def missing(self) -> str:
        return " and ".join(text for role, text in _REQUIRED.items() if role not in self.roles)

    def read(self) -> Source:
        if self.missing:
            raise IncompleteError(
                f"The system still needs {self.missing}, with any .itp files that the topology "
                "includes, and an .mdp if you have one. An md.log or an .edr puts GROMACS's "
                "energies beside the results."
            )
        roles = {role: path.absolute() for role, path in self.roles.items()}  # For the cell.
        conf, top = (str(roles[role]) for role in _REQUIRED)
        more: dict[str, str | list[str]] = {}
        if mdp := roles.get("settings"):
            more["mdp"] = str(mdp)
        if folders := {str(p.absolute().parent) for p in self.includes} - {str(Path(top).parent)}:
            more["include_dirs"] = sorted(folders)
        with collecting_warnings() as caught, noting_files() as stamps:
            system = load_system(conf, top, mdp=mdp, include_dirs=more.get("include_dirs", ()))
            settings = Settings.from_mdp(mdp) if mdp else None
            log = roles.get("energies")
            gromacs = read_energies(log) if log else None
        keywords = "".join(f", {name}={value!r}" for name, value in more.items())
        line = f"system = oclnb.load_system({conf!r}, {top!r}{keywords})"
        notes = tuple(caught)
        return Source(system, FILES, line, None, settings, notes, stamps, gromacs, log)


class Uploads:
    """Keeps uploaded files in new folders, where they outlast the panel for its exported cells.

    No file is ever replaced. Once a folder has given a system, a cell may have been exported from
    it, so the next upload goes to a new folder, with copies of the files that are still in use.
    """

    def __init__(self) -> None:
        self.folder: Path | None = None
        self.sealed = False

    def save(self, contents: Mapping[str, bytes], in_use: Files) -> Files:
        """`in_use`, with these files saved and added."""
        files = {PureWindowsPath(name).name: data for name, data in contents.items()}
        for name in files:
            _role(Path(name))
        old = folder = self.folder
        if folder is None or self.sealed or not _has_room(folder, files):
            folder = _new_folder()
            for path in in_use.paths:
                if path.parent == old and path.name not in files and path.is_file():
                    shutil.copy(path, folder)
        saved = [write_atomically(folder / name, data) for name, data in files.items()]
        now_in_use = in_use.moved(old, folder).plus(saved)
        self.folder, self.sealed = folder, False
        return now_in_use


def _has_room(folder: Path, names: Iterable[str]) -> bool:
    return folder.is_dir() and not any((folder / name).exists() for name in names)


def _role(path: Path) -> str:
    if (role := "topology" if is_run_file(path) else _ROLES.get(extension(path))) is None:
        raise InputError(
            "is not a .gro, .g96, .pdb, .xyz, .top, .itp, .mdp, .tpr, .log or .edr file", path
        )
    return role


def _new_folder() -> Path:
    folder = free_path(Path("uploads-1"), numbered="uploads-")
    try:
        folder.mkdir()
    except OSError:  # A course folder may be read-only.
        return Path(tempfile.mkdtemp(prefix="oclnb-uploads-"))
    return folder
