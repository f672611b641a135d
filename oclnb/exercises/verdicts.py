"""How a check ends: with `Passed`, or by raising a `Mistake`."""

from __future__ import annotations

import base64
import textwrap
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from oclnb import display
from oclnb.display import prose
from oclnb.errors import CheckError, UnsupportedError
from oclnb.opencl.programs import Message
from oclnb.physics.checking.small_case import SmallCase
from oclnb.plots import plot_small_case
from oclnb.plots.style import screen_size, to_png

if TYPE_CHECKING:
    from oclnb.widgets import DebugPanel


class Mistake(CheckError):
    """An answer is wrong. The message says how, in words that a student can act on.

    Attributes:
        cause: a few fixed words, such as "missing barrier".
        details: the compiler's log, or what the answer printed.
        messages: findings that belong to a line of the answer.
        seed: repeats the check on the same input.
        row: the first index of the first wrong element, if `judge` found one, and otherwise 0.
        smallest: for wrong forces, the fewest atoms that show it. The HTML form plots its F(r).
    """

    def __init__(
        self, cause: str, advice: str, details: str = "", messages: Sequence[Message] = ()
    ) -> None:
        super().__init__(cause, advice, details, messages)
        self.cause = cause
        self.advice = advice
        self.details = details
        self.messages = tuple(messages)
        self.seed: int | None = None
        self.row = 0
        self.smallest: SmallCase | None = None
        self._stepper: Callable[[threading.Event | None], DebugPanel] | None = None

    @property
    def can_step_through(self) -> bool:
        """Whether this is about a kernel that builds, and that the check could launch."""
        return self._stepper is not None

    def step_through(self, *, stop: threading.Event | None = None) -> DebugPanel:
        """The debugger, on the smallest input that fails and at the work-item at fault.

        Args:
            stop: another thread can end the search for that input by setting it.
        """
        if self._stepper is None:
            raise UnsupportedError(f"There is no kernel to step through. {self.advice}")
        return self._stepper(stop)

    def __reduce__(self) -> tuple[Any, ...]:
        """Without the way to the debugger, which holds a runtime."""
        return type(self), self.args, vars(self) | {"_stepper": None}

    def __str__(self) -> str:
        return "\n".join(filter(None, [self.advice, str(self.smallest or ""), self.details]))

    def _repr_html_(self) -> display.Html:
        details = display.code_block(self.details) if self.details else ""
        return display.join(display.note(prose(self.advice), "bad"), self._small_case(), details)

    def _small_case(self) -> display.Html:
        if self.smallest is None:
            return display.Html("")
        figure = plot_small_case(self.smallest)
        source = f"data:image/png;base64,{base64.b64encode(to_png(figure)).decode()}"
        look = f'width="{screen_size(figure)[0]}" style="max-width:100%"'
        picture = f'<img alt="Your F(r) over the right one" {look} src="{source}">'
        return display.join(self.smallest._repr_html_(), display.Html(picture))

    def _render_traceback_(self) -> list[str]:
        """IPython's hook: the way through oclnb's own code would not help a student."""
        rest = str(self).removeprefix(self.advice).strip()
        return [*textwrap.wrap(f"Mistake: {self.advice}", 96), *rest.splitlines()]


@dataclass(frozen=True, repr=False)
class Passed:
    """A right answer.

    Attributes:
        name: the exercise's.
        lesson: what to take away from it.
        printed: what the answer printed.
    """

    name: str
    lesson: str
    printed: str = ""

    def __repr__(self) -> str:
        return f"<Passed: {self.name}>"

    def _repr_html_(self) -> display.Html:
        words = display.join(display.Html("<b>Solved.</b> "), prose(self.lesson))
        printed = display.code_block(self.printed) if self.printed else ""
        return display.join(display.note(words, "good"), printed)
