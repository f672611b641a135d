"""A call that the layer passes on, and the statuses with which it can be answered."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

ASK_THE_DRIVER, END_THE_PROGRAM = 1, 2
"""Statuses of our own, as in virtual.c. OpenCL's are 0 and below."""
_INVALID_VALUE = -30


class LayerRequest(NamedTuple):
    """`words` are the call's numbers and handles, and `fields` its texts and arrays."""

    words: list[int]
    fields: list[bytes]

    def text(self, index: int) -> str:
        return self.fields[index].decode(errors="replace")


class StatusError(Exception):
    """Answers a call with a status other than success, and perhaps still with an object."""

    def __init__(self, status: int, reply: bytes = b"") -> None:
        super().__init__(status)
        self.status, self.reply = status, reply


def numbers(field: bytes) -> list[int]:
    """The handles or sizes in a field."""
    return memoryview(field).cast("Q").tolist()


def answer_to(name: int, answers: Mapping[Any, bytes]) -> bytes:
    if name not in answers:
        raise StatusError(_INVALID_VALUE)
    return answers[name]
