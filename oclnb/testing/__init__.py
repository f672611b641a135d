"""Checks for regression tests. Each raises `oclnb.CheckError`, also if it had nothing to check."""

from oclnb.testing.hints import (
    assert_copied_at_most,
    assert_no_bad_hints,
    assert_no_new_hints,
    save_hint_baseline,
)

__all__ = [
    "assert_copied_at_most",
    "assert_no_bad_hints",
    "assert_no_new_hints",
    "save_hint_baseline",
]
