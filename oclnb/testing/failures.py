"""Shows an error that a notebook provokes on purpose, and fails if it does not come."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from oclnb import display
from oclnb.errors import CheckError, Error, InputError


class Caught:
    """The `error` is there once the block has ended."""

    error: Exception

    def __init__(self, kind: type[Exception]) -> None:
        self._kind = kind

    def __repr__(self) -> str:
        """Without the message and the exact class, which depend on the driver."""
        return f"<{self._kind.__name__}, as expected>"

    def _repr_html_(self) -> str:
        return display.code_block(f"{type(self.error).__name__}: {self.error}", "bad")


@contextmanager
def expect_error(kind: type[Exception] = Error, saying: str = "") -> Iterator[Caught]:
    """A block that must raise. A notebook shows the error.

    Args:
        kind: the class of the error.
        saying: words that its message must hold.

    Example:
        with expect_error(oclnb.BuildError, "undeclared"):
            rt.build(source="__kernel void k(void) { x = 1; }")
    """
    __tracebackhide__ = True
    if not (isinstance(kind, type) and issubclass(kind, Exception) and isinstance(saying, str)):
        raise InputError("expect_error takes a class of exception, then any words to look for")
    caught = Caught(kind)
    try:
        yield caught
    except kind as error:
        if saying not in str(error):
            raise CheckError(f"The error should say {saying!r}, but says: {error}") from error
        caught.error = error
    else:
        raise CheckError(f"Expected {kind.__name__}, but nothing was raised.")
    if (ipython := sys.modules.get("IPython")) and ipython.get_ipython():
        from IPython.display import display as show

        show(caught)
