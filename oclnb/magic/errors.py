"""Errors of a magic, shown without a traceback through oclnb's own code."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from oclnb.errors import Error


@contextmanager
def plain_errors() -> Iterator[None]:
    """The error is still raised, so that the cell fails and "Run All" stops."""
    try:
        yield
    except Error as error:
        lines = f"{type(error).__name__}: {error}".splitlines()
        vars(error)["_render_traceback_"] = lambda: lines  # IPython's hook.
        raise
