"""A result together with what it was made from, so that staleness is a comparison."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from oclnb.errors import InputError


class IncompleteError(InputError):
    """A panel still waits for some input. That is shown as a request, and not as a fault."""


@dataclass(frozen=True, eq=False)
class Inputs:
    """All that a panel's work may use. A subclass lists it as fields.

    A field with `compare=False`, such as a time limit, is one that no result depends on.
    """

    def changed_since(self, earlier: Any) -> str:
        """Words for the first field that differs, such as "device changed"; empty if none does.

        A field's value may have a `changed_since` of its own, which then finds the words.
        """
        for field in dataclasses.fields(self):
            old, new = getattr(earlier, field.name), getattr(self, field.name)
            if not field.compare or old is new:
                continue
            if hasattr(new, "changed_since") and type(old) is type(new):
                if words := new.changed_since(old):
                    return words
            elif old != new:
                return field.metadata.get("words", f"{field.name.replace('_', ' ')} changed")
        return ""


InputsT = TypeVar("InputsT", bound=Inputs)
ValueT = TypeVar("ValueT")


@dataclass(frozen=True, eq=False)
class Outcome(Generic[InputsT, ValueT]):
    """What one piece of work gave. Work that failed half way has both a value and an error."""

    inputs: InputsT
    value: ValueT | None = None
    error: BaseException | None = None
    warnings: tuple[str, ...] = ()

    def outdated_by(self, now: InputsT | None) -> str:
        """What has changed since; empty if nothing has. None stands for inputs that are refused."""
        return "settings changed" if now is None else now.changed_since(self.inputs)
