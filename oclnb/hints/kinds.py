"""What a kind of hint is. The kinds themselves are declared in `catalogue`."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal

from msgspec import Meta

Level = Literal["good", "bad", "neutral", "error", "unknown"]
Source = Literal["driver", "estimate"]
Category = Literal["allocation", "transfer", "alignment", "kernel", "queue", "compression", "other"]
# The bounds are checked when a recording is loaded.
Count = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Milliseconds = Annotated[float, Meta(ge=0, le=1e18)]

_ADDRESS = r"(?:0x)?[0-9a-f]{1,16}|\(nil\)"
_NUMBER = r"-?\d{1,20}"
_TRIPLE = r"\d{1,20}, ?\d{1,20}, ?\d{1,20}"

#: Each field that a message can carry, and the text that it matches.
FIELDS = {
    "pointer": _ADDRESS,
    "handle": _ADDRESS,
    "size": _NUMBER,
    "size_alignment": _NUMBER,
    "alignment": _NUMBER,
    "argument": _NUMBER,
    "kernel": r"\S*",
    "given": _TRIPLE,
    "suggested": _TRIPLE,
}
_TOKEN = re.compile(r"(<\w+>|\.\.\.)")


@dataclass(frozen=True, eq=False, repr=False)
class Kind:
    """One thing that a driver can say.

    Attributes:
        name: Intel's name for it.
        category: what it is about, such as "transfer" or "kernel".
        level: the usual level. The driver's own choice can differ between calls.
        copies: whether it reports a copy; None if it is not about copying.
        pattern: the part of the message that identifies it, with `<field>` for a value and `...`
            for words that do not matter.
        title, meaning, remedy: what happened, why it matters, and what to try.
    """

    name: str
    category: Category
    level: Level
    copies: bool | None
    pattern: str
    title: str
    meaning: str
    remedy: str

    @property
    def fields(self) -> tuple[str, ...]:
        """The names of the values that its message carries."""
        return tuple(re.findall(r"<(\w+)>", self.pattern))

    @cached_property
    def regex(self) -> re.Pattern[str]:
        """`pattern` as a regular expression, with a named group for each field."""

        def translate(token: str) -> str:
            if token == "...":
                return ".{0,200}?"
            if token.startswith("<"):
                return f"(?P{token}{FIELDS[token[1:-1]]})"
            return re.escape(token)

        return re.compile("".join(map(translate, _TOKEN.split(self.pattern))), re.IGNORECASE)

    def __repr__(self) -> str:
        return f"Kind({self.name})"
