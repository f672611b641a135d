"""Finds the answers in a folder of students' folders, however those were packed."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from oclnb.errors import InputError
from oclnb.exercises.exercise import Exercise
from oclnb.opencl.programs.sources import read_source

_ARCHIVES = (".zip", ".tar", ".gz", ".tgz", ".7z", ".rar")
_SET_ASIDE = re.compile(r"\.old\d+\.\w+$")
_MOST_NAMED = 5


@dataclass
class HandIn:
    """One student's answers.

    Attributes:
        name: that of the student's folder.
        folder: the student's folder, which no answer may lead out of.
        files: by the exercise's name.
        notes: what was found and not graded.
    """

    name: str
    folder: Path
    files: dict[str, Path] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def read(self, exercise: Exercise) -> str:
        """The answer, or else the starter."""
        if (path := self.files.get(exercise.name)) is None:
            return exercise.starter
        if not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(self.folder)):
            raise InputError("is a link that leads out of the student's folder", path)
        if not os.path.isfile(path):  # Reading a pipe would never end.
            raise InputError("is not a plain file", path)
        return read_source(path)


def find_hand_ins(folder: Path, exercises: Sequence[Exercise]) -> list[HandIn]:
    """Each folder in `folder` is a student's. Answers that lie in `folder` itself count too."""
    try:
        entries = sorted(filter(_is_visible, os.listdir(folder)), key=str.casefold)
    except FileNotFoundError:
        raise InputError("does not exist", folder) from None
    except OSError as error:
        raise InputError(f"cannot be read as a folder: {error.strerror}", folder) from None
    students = [name for name in entries if os.path.isdir(folder / name)]
    loose = [folder / name for name in entries if name not in students]
    found = []
    if answers := _answers_among(loose, exercises):
        notes = _not_graded(loose, [answers], folder)
        found.append(HandIn(folder.name, folder, answers, notes))
    else:
        archives = [path for path in loose if path.suffix.lower() in _ARCHIVES]
        found += [HandIn(path.name, folder, notes=["Unpack this archive."]) for path in archives]
    for name in students:
        found += _of_student(folder / name, exercises)
    if not any(each.files for each in found):
        packed = ", and archives must be unpacked first" * any(each.notes for each in found)
        missing = f"holds no answer. One has a name such as {exercises[0].file_name}{packed}"
        raise InputError(missing if entries else "is empty", folder)
    return sorted(found, key=lambda each: each.name.casefold())


def _of_student(folder: Path, exercises: Sequence[Exercise]) -> list[HandIn]:
    """Several folders of answers are each graded, as nothing says which one was meant."""
    notes: list[str] = []
    listings = dict(_walk(folder, notes))
    everywhere = {place: _answers_among(paths, exercises) for place, paths in listings.items()}
    found = {place: answers for place, answers in everywhere.items() if answers}
    near = [path for place, paths in listings.items() for path in paths if place in found]
    paths = near or [path for paths in listings.values() for path in paths]
    notes += _not_graded(paths, list(found.values()), folder)
    if len(found) <= 1:
        return [HandIn(folder.name, folder, next(iter(found.values()), {}), notes)]
    notes.append(f"{folder.name} holds answers in {len(found)} folders, and each has a row.")
    return [
        HandIn(place.relative_to(folder.parent).as_posix(), folder, answers, notes)
        for place, answers in found.items()
    ]


def _walk(folder: Path, notes: list[str]) -> Iterator[tuple[Path, list[Path]]]:
    def complain(error: OSError) -> None:
        notes.append(f"{error.filename} cannot be read: {error.strerror}.")

    for place, folders, files in os.walk(folder, onerror=complain):
        folders[:] = sorted(filter(_is_visible, folders))
        links = [name for name in folders if os.path.islink(Path(place, name))]
        notes += [f"The link {name} is not followed." for name in links]
        yield Path(place), [Path(place, name) for name in sorted(filter(_is_visible, files))]


def _is_visible(name: str) -> bool:
    return not name.startswith(".") and name not in ("__MACOSX", "__pycache__")


def _answers_among(paths: Sequence[Path], exercises: Sequence[Exercise]) -> dict[str, Path]:
    """An exact name comes first, then one that differs by capitals, `_` for `-`, or `.txt`."""
    exact, loose = {path.name: path for path in paths}, {_plain(path.name): path for path in paths}
    found = {
        each.name: exact.get(each.file_name) or loose.get(_plain(each.file_name))
        for each in exercises
    }
    return {name: path for name, path in found.items() if path}


def _plain(file_name: str) -> str:
    return re.sub("[ _]", "-", file_name.casefold()).removesuffix(".txt")


def _not_graded(paths: Sequence[Path], used: Sequence[dict[str, Path]], folder: Path) -> list[str]:
    """A note on the files that may hold an answer under another name."""
    graded = {path for answers in used for path in answers.values()}
    names = [
        path.relative_to(folder).as_posix()
        for path in paths
        if _plain(path.name).endswith((".cl", ".py", ".ipynb", *_ARCHIVES))
        and path not in graded
        and not _SET_ASIDE.search(path.name)
    ]
    more = f" and {len(names) - _MOST_NAMED} more" if names[_MOST_NAMED:] else ""
    return [f"Not graded: {', '.join(names[:_MOST_NAMED])}{more}."] if names else []
