"""Puts handlers in the place of pyopencl's functions and classes, for the length of a block."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple
from unittest.mock import patch

import pyopencl as cl


class Handler(NamedTuple):
    """`function` gets the original call, with its arguments bound, and then the same arguments.

    Keywords given to that call replace all the bound arguments.
    Unless `for_oclnb_too`, oclnb's own calls go straight to the original.
    """

    owner: Any
    name: str
    function: Callable[..., Any]
    for_oclnb_too: bool = False


def is_patched() -> bool:
    return isinstance(cl.Buffer, _StandIn)


@contextmanager
def patched(handlers: Iterable[Handler], namespace: dict[str, Any]) -> Iterator[None]:
    """Names that `namespace` has already imported from pyopencl are replaced too."""
    active = [True]  # Modules may keep a stand-in for ever.
    stand_ins: dict[Any, Any] = {}
    with ExitStack() as undo:
        undo.callback(active.clear)
        for handler in list(handlers):
            original = getattr(handler.owner, handler.name)
            stand_in = stand_ins.setdefault(original, _stand_in(original, handler, active))
            undo.enter_context(patch.object(handler.owner, handler.name, stand_in))
        _exchange(namespace, stand_ins)
        undo.callback(_exchange, namespace, {new: old for old, new in stand_ins.items()})
        yield


def _stand_in(original: Any, handler: Handler, active: list[bool]) -> Any:
    if isinstance(original, property):
        return property(_stand_in(original.fget, handler, active))

    def steered(*args: Any, **named: Any) -> Any:
        caller = str(sys._getframe(1).f_globals.get("__name__"))
        if not active or (caller.startswith("oclnb.") and not handler.for_oclnb_too):
            return original(*args, **named)
        made = []

        def call(**changes: Any) -> Any:
            made.append(True)
            return original(**changes) if changes else original(*args, **named)

        try:
            return handler.function(call, *args, **named)
        except (TypeError, AttributeError, ValueError):
            if made:
                raise
        return call()  # The arguments make no sense, which is for pyopencl to say.

    return _StandIn(original, steered) if isinstance(original, type) else steered


class _StandIn:
    """Takes the place of a class, whose constructor cannot be patched."""

    def __init__(self, original: type, construct: Callable[..., Any]) -> None:
        self._original = original
        self._construct = construct

    @property
    def __call__(self) -> Callable[..., Any]:
        return self._construct  # A property adds no frame between it and its caller.

    def __getattr__(self, name: str) -> Any:
        return getattr(self._original, name)

    def __instancecheck__(self, value: object) -> bool:
        return isinstance(value, self._original)

    def __subclasscheck__(self, other: type) -> bool:
        return issubclass(other, self._original)

    def __mro_entries__(self, bases: object) -> tuple[type]:
        return (self._original,)

    def __or__(self, other: Any) -> Any:
        return self._original | getattr(other, "_original", other)

    __ror__ = __or__


def _exchange(namespace: dict[str, Any], replacements: dict[Any, Any]) -> None:
    by_identity = {id(old): new for old, new in replacements.items()}
    for name, value in list(namespace.items()):
        if id(value) in by_identity:
            namespace[name] = by_identity[id(value)]
