"""What a person's hand does in the browser, as against what code does.

Typing is kept in order with clicks by the editor itself: see `editor/surfaces.py`.
"""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import ipywidgets

_LONGEST_CLICK_S = 0.4
_by_hand = ContextVar("by hand", default=False)
_deaf_until = 0.0


@contextmanager
def acting() -> Iterator[None]:
    """The block answers a click, a key or a control's new value."""
    token = _by_hand.set(True)
    try:
        yield
    finally:
        _by_hand.reset(token)


def is_acting() -> bool:
    """Whether the change that is being made comes from a control."""
    return _by_hand.get()


def note_edit(control: ipywidgets.Widget, *, refused: bool) -> None:
    """Take note of what became of a control's new value.

    Pressing Run makes a box send its number. If that is refused and the box goes back, the click
    that follows must not wipe the message away and run with the old number, in whichever panel.
    """
    global _deaf_until
    from_browser = "value" in control._property_lock
    _deaf_until = time.monotonic() + _LONGEST_CLICK_S if refused and from_browser else 0.0


def counts(button: ipywidgets.Button) -> bool:
    """Whether to answer a click.

    The second half of a double click may have left the browser before the button was disabled.
    """
    return not button.disabled and time.monotonic() >= _deaf_until
