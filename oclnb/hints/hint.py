"""One hint, and the parser that makes one from a driver's text."""

from __future__ import annotations

import re
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, get_args

from oclnb.display import Html, Tone, badge, format_bytes, join, note
from oclnb.errors import InputError
from oclnb.hints.catalogue import (
    DRIVER_ERROR,
    KINDS,
    UNKNOWN,
    WORDING_BY_ACTION,
    WORDING_WHERE_MAPS_COPY,
)
from oclnb.hints.kinds import Count, Kind, Level, Source

MAX_TEXT = 8192
LEVEL_BITS: dict[int, Level] = {1: "good", 2: "bad", 4: "neutral"}
LEVEL_TONES: dict[Level, Tone] = {
    "error": "bad",
    "bad": "bad",
    "unknown": "warning",
    "neutral": "neutral",
    "good": "good",
}

# Each is a title, a meaning and a remedy.
_DOUBT = (
    "the driver raised no objection, but this device has its own memory, so expect copies",
    "The driver's text speaks of sharing, which only a device with unified memory does.",
    "Keep data on the device, and transfer less.",
)
_DOUBT_WHERE_MAPS_COPY = (
    "the driver raised no objection, but it allocated this buffer, so expect copies",
    "The driver's text speaks of sharing, but this GPU shares only the host's own arrays.",
    "Make the array the buffer's storage (host=, or CL_MEM_USE_HOST_PTR) instead of copying it.",
)
_PREFIX = "performance hint:"
_ADDRESS = re.compile(r"\b0x[0-9a-f]{5,}\b", re.IGNORECASE)
_ERROR = re.compile(
    r"\berror\b|\bfail(?:ed|ure)?\b|\bfatal\b|\bCL_(?:INVALID|OUT_OF)_|\bCL_\w{1,60}_FAILURE\b",
    re.IGNORECASE,
)


@dataclass(frozen=True, repr=False)
class Hint:
    """Something that a driver said, or that oclnb estimated in its place.

    Attributes:
        kind: its entry in the catalogue.
        text: the message itself.
        level: "good", "bad", "neutral", "error" or "unknown".
        source: "driver" if a driver sent it, otherwise "estimate".
        action, subject, nbytes: the operation that caused it, if known, as in "read", "forces",
            972.
        where: the line of Python that caused it, if known.
        doubted: it claims shared memory on a device that has its own. Intel's driver makes such
            claims, and copies all the same.
        maps_copy: this GPU copies when a buffer that the driver allocated is mapped, so it gets
            other advice.
    """

    kind: Kind
    text: str
    level: Level
    source: Source = "driver"
    action: str | None = None
    subject: str | None = None
    nbytes: Count = 0
    where: str | None = None
    doubted: bool = False
    maps_copy: bool = False

    @property
    def copies(self) -> bool | None:
        """Whether data is copied; None where the hint is not about copying."""
        return None if self.doubted else self.kind.copies

    @property
    def title(self) -> str:
        """What happened, in a few words, such as "the read copies"."""
        return self._wording()[0]

    @property
    def meaning(self) -> str:
        """Why it happened, and what it costs."""
        return self._wording()[1]

    @property
    def remedy(self) -> str:
        """What to try."""
        return self._wording()[2]

    def _wording(self) -> tuple[str, str, str]:
        if self.doubted:
            return _DOUBT_WHERE_MAPS_COPY if self.maps_copy else _DOUBT
        kind = WORDING_BY_ACTION.get((self.action or "", self.kind), self.kind)
        if self.maps_copy:
            kind = WORDING_WHERE_MAPS_COPY.get(kind, kind)
        return kind.title, kind.meaning, kind.remedy

    def on_device(self, *, unified_memory: bool, maps_copy: bool = False) -> Hint:
        """This hint as it holds on a device: doubted if it promises what the device cannot give.

        Args:
            unified_memory: whether the device works in the host's memory.
            maps_copy: whether mapping a buffer that the driver allocated copies there.
        """
        unshared = not unified_memory or (maps_copy and self.action == "initialise")
        doubted = self.doubted or (self.copies is False and unshared)
        return replace(self, doubted=doubted, maps_copy=maps_copy)

    @property
    def fields(self) -> dict[str, Any]:
        """The values in a driver's text, by the names in `kind.fields`."""
        return dict(_read(self.text)[1]) if self.source == "driver" else {}

    @cached_property
    def detail(self) -> str:
        """What this hint says beyond its kind, without addresses."""
        if self.kind.category == "other":
            return _ADDRESS.sub("0x…", self.text)
        fields = self.fields
        if "given" in fields:
            return f"{_sizes(fields['suggested'])} instead of {_sizes(fields['given'])}"
        if "suggested" in fields:
            return _sizes(fields["suggested"])
        if "alignment" in fields:
            return f"the driver asks for multiples of {fields['alignment']} bytes"
        if "argument" in fields:
            return f"argument {fields['argument']}"
        if self.kind.category == "kernel" and "size" in fields:
            return f"{format_bytes(fields['size'])} set aside"
        return ""

    @cached_property
    def repeat_key(self) -> Hashable:
        """Equal for hints that differ only in addresses and sizes."""
        cause = self.action, self.subject, self.where
        return self.kind, self.level, self.source, *cause, self.detail

    def __repr__(self) -> str:
        subject = "" if self.subject is None else f", {self.subject!r}"
        return f"Hint({self.kind.name}, {self.level}, {self.source}{subject})"

    def _repr_html_(self) -> Html:
        labels = join(badge(self.level, LEVEL_TONES[self.level]), " ", badge(self.source))
        advice = f"{self.meaning} {self.remedy}"
        return join(note(join(labels, " ", self.text), "plain"), note(advice))


def parse_hint(text: str | bytes, level: Level | int | None = None) -> Hint:
    """Read a message from a driver's context callback.

    Text that is no known hint gets the kind DRIVER_ERROR or UNKNOWN.

    Args:
        text: the message.
        level: Intel's 1, 2 or 4, or a level's name. Without one, the kind's usual level stands.

    Example:
        parse_hint("Performance hint: Profiling adds overhead").kind.name  # "PROFILING_ENABLED"
    """
    if isinstance(text, bytes):
        text = text.decode(errors="replace")
    if not isinstance(text, str):
        raise InputError(f"a hint is text, not {type(text).__name__}")
    if isinstance(level, str) and level not in get_args(Level):
        raise InputError(f"level {level!r} is not one of {', '.join(get_args(Level))}")
    text = text[:MAX_TEXT].strip("\0\ufeff \t\r\n")
    kind, fields = _read(text)
    if not isinstance(level, str):
        level = kind.level if kind is DRIVER_ERROR else LEVEL_BITS.get(level or 0, kind.level)
    return Hint(kind, text, level, subject=fields.get("kernel"))


@lru_cache(maxsize=512)
def _read(text: str) -> tuple[Kind, dict[str, Any]]:
    words = " ".join(text.split())
    start = words.lower().find(_PREFIX)
    body = words if start < 0 else words[start + len(_PREFIX) :].lstrip()
    for kind in KINDS.values():
        if match := kind.regex.match(body):
            return kind, {name: _value(name, value) for name, value in match.groupdict().items()}
    return (DRIVER_ERROR if start < 0 and _ERROR.search(words) else UNKNOWN), {}


def _value(field: str, text: str) -> Any:
    if field == "kernel":
        return text
    if field in ("given", "suggested"):
        return tuple(int(part) for part in text.split(","))
    if field in ("pointer", "handle"):
        return 0 if text.startswith("(") else int(text, 16)
    return int(text)


def _sizes(sizes: tuple[int, ...]) -> str:
    return "×".join(map(str, sizes)).removesuffix("×1").removesuffix("×1")
