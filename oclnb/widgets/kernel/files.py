"""The files of a build, by the short names that a panel shows."""

from __future__ import annotations

import dataclasses
import os
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from pathlib import PurePath

from oclnb.errors import InputError
from oclnb.opencl.programs import Message


def short_names(files: Collection[str]) -> dict[str, str]:
    """For each file, as few of its last components as tell it from the others."""
    parts = {file: PurePath(file).parts for file in files}
    names: dict[str, str] = {}
    for depth in range(1, max(map(len, parts.values()), default=0) + 1):
        tails = {file: PurePath(*parts[file][-depth:]).as_posix() for file in files}
        counts = Counter(tails.values())
        names = {file: tail for file, tail in tails.items() if counts[tail] == 1} | names
    return {file: names.get(file, file) for file in files}


def matches(name: str | os.PathLike[str], files: Collection[str]) -> list[str]:
    """The files that a full path, or the end of one, can mean."""
    name = os.fspath(name)
    if name in files:
        return [name]
    tail = PurePath(name).parts
    by_tail = [file for file in files if tail and PurePath(file).parts[-len(tail) :] == tail]
    return by_tail or [file for file in files if file == os.path.realpath(name)]


def find(name: str | os.PathLike[str], files: Collection[str]) -> str:
    found = matches(name, files)
    if len(found) != 1:
        known = ", ".join(short_names(files).values())
        fault = "names several" if found else "is none"
        raise InputError(f"{os.fspath(name)} {fault} of this build's files: {known}")
    return found[0]


def located(messages: Iterable[Message], files: Collection[str]) -> list[Message]:
    """The messages, with each file spelt as the build spells it."""

    def locate(message: Message) -> Message:
        found = matches(message.file, files) if message.file else []
        return dataclasses.replace(message, file=found[0]) if len(found) == 1 else message

    return list(dict.fromkeys(map(locate, messages)))


def first_at_fault(messages: Iterable[Message]) -> str | None:
    """The file of the first error, or else of the first other message."""
    placed = [message for message in messages if message.file]
    return min(placed, key=lambda message: message.severity != "error").file if placed else None


def shorten(text: str, names: Mapping[str, str]) -> str:
    for file in sorted(names, key=len, reverse=True):
        text = text.replace(file, names[file])
    return text
