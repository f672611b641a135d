"""Checks for regression tests. Each raises `oclnb.CheckError`, also if it had nothing to check."""

from pathlib import Path

from oclnb.testing.counters import (
    CounterBaseline,
    assert_no_bank_conflicts,
    assert_no_worse_counters,
    assert_useful_bytes,
    load_counter_baseline,
    save_counter_baseline,
)
from oclnb.testing.failures import expect_error
from oclnb.testing.hints import (
    assert_copied_at_most,
    assert_no_bad_hints,
    assert_no_new_hints,
    save_hint_baseline,
)
from oclnb.testing.numbers import assert_between, assert_close

NBVAL_CONFIG = Path(__file__).with_name("nbval.cfg")
"""The file for pytest's `--nbval-sanitize-with`."""

__all__ = [
    "NBVAL_CONFIG",
    "CounterBaseline",
    "assert_between",
    "assert_close",
    "assert_copied_at_most",
    "assert_no_bad_hints",
    "assert_no_bank_conflicts",
    "assert_no_new_hints",
    "assert_no_worse_counters",
    "assert_useful_bytes",
    "expect_error",
    "load_counter_baseline",
    "save_counter_baseline",
    "save_hint_baseline",
]
