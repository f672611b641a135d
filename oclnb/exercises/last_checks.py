"""The verdict of each answer's last check, kept beside the answers. No grade depends on it."""

from __future__ import annotations

import contextlib
import hashlib
from pathlib import Path
from typing import Any

from oclnb import storage
from oclnb.errors import InputError
from oclnb.exercises.exercise import Exercise
from oclnb.exercises.progress import Standing
from oclnb.opencl.programs.sources import clean_text

FILE_NAME = ".progress.json"
_KIND, _VERSION = "progress", 1


def recall(folder: Path, exercise: Exercise, answer: str) -> Standing:
    """The last verdict, if it was on this very text."""
    match _entries(folder).get(exercise.name):
        case {
            "sha256": digest,
            "status": "solved" | "not yet" as status,
            "remark": str(remark),
        } if digest == _digest(answer):
            return Standing(exercise, status, remark)
        case _ if exercise.is_starter(answer):
            return Standing(exercise, "not started")
        case {"sha256": digest} if digest != _digest(answer):
            return Standing(exercise, "not checked", "Edited since the last check.")
    return Standing(exercise, "not checked")


def remember(folder: Path, standing: Standing, answer: str) -> None:
    """Keep a verdict. If that cannot be done, the next check gives it again, so nothing is lost."""
    entry = {"sha256": _digest(answer), "status": standing.status, "remark": standing.remark}
    entries = _entries(folder) | {standing.exercise.name: entry}
    if not _is_from_later_version(folder / FILE_NAME):
        with contextlib.suppress(InputError, OSError):
            folder.mkdir(parents=True, exist_ok=True)
            content = storage.json_bytes(_KIND, _VERSION, {"checks": entries})
            storage.write_atomically(folder / FILE_NAME, content)


def _entries(folder: Path) -> dict[str, Any]:
    with contextlib.suppress(InputError):
        entries = storage.load_json(folder / FILE_NAME, _KIND, _VERSION).get("checks")
        if isinstance(entries, dict):
            return entries
    return {}


def _is_from_later_version(path: Path) -> bool:
    with contextlib.suppress(InputError):
        return bool(storage.load_json(path, _KIND, newest=2**31)["version"] > _VERSION)
    return False


def _digest(answer: str) -> str:
    return hashlib.sha256(clean_text(answer).encode(errors="replace")).hexdigest()
