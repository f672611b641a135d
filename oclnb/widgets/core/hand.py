"""What a person's hand does in the browser, as against what code does.

Typing is kept in order with clicks by the editor itself: see `editor/surfaces.py`.
"""

from __future__ import annotations

import time
from contextlib import AbstractContextManager
from contextvars import ContextVar

import ipywidgets

from oclnb.errors import set_for_block

_LONGEST_CLICK_S = 0.4
_by_hand = ContextVar("by hand", default=False)
_deaf_until = 0.0


def acting() -> AbstractContextManager[object]:
    """The block answers a click, a key or a control's new value."""
    return set_for_block(_by_hand, True)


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
