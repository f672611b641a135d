"""Checks on a kernel's profile. They do not depend on the clock, so a busy machine passes too."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

from oclnb import storage
from oclnb.errors import CheckError, InputError, require_type
from oclnb.profiling import COUNTERS, Profile
from oclnb.profiling.counters.changes import describe_change
from oclnb.profiling.counters.counts import NOT_COSTS

_FORMAT, _VERSION = "counter-baseline", 1
_MAX_LINES = 20


def assert_no_bank_conflicts(profile: Profile) -> None:
    """Fail if lanes ever meet in a bank of local memory, and name the lines.

    Args:
        profile: what `oclnb.profile` gave.

    Example:
        assert_no_bank_conflicts(oclnb.profile(rt, workload))
    """
    __tracebackhide__ = True
    if require_type(profile, Profile).totals.bank_conflicts:
        lines = [
            f"{access.place}: {access.words} takes {access.sums['turns']:,} turns where "
            f"{access.sums['least_turns']:,} would do"
            for access in profile.accesses
            if access.space == "local" and access.sums["turns"] > access.sums["least_turns"]
        ]
        raise _failure(profile, "has bank conflicts", lines)


def assert_useful_bytes(profile: Profile, at_least: float) -> None:
    """Fail if too few of the bytes that move to and from global memory were asked for.

    Args:
        profile: what `oclnb.profile` gave.
        at_least: the least share over the whole kernel, from 0 to 1.

    Example:
        assert_useful_bytes(oclnb.profile(rt, workload), at_least=0.9)
    """
    __tracebackhide__ = True
    totals = require_type(profile, Profile).totals
    if not (isinstance(at_least, int | float) and 0 < at_least <= 1):
        raise InputError(f"at_least is a share above 0 and at most 1, not {at_least!r}")
    if not totals.sum_of("global", "sectors"):
        raise CheckError(f"{profile.kernel} never touches global memory, so nothing was checked.")
    if totals.useful_share < at_least:
        lines = [
            f"{place}: {counts.useful_share:.1%} of {counts.sum_of('global', 'sectors'):,} sectors"
            for place, counts in profile.lines.items()
            if counts.useful_share < at_least
        ]
        verdict = f"uses {totals.useful_share:.1%} of the bytes it moves, under {at_least:.1%}"
        raise _failure(profile, verdict, lines)


def save_counter_baseline(profile: Profile, path: str | os.PathLike[str]) -> Path:
    """Write a profile's totals, for `assert_no_worse_counters`.

    Args:
        profile: what `oclnb.profile` gave.
        path: the JSON file to write.
    """
    require_type(profile, Profile)
    content = {
        "kernel": profile.kernel,
        "model": profile.model.name,
        "totals": dict(profile.totals),
    }
    return storage.save_json(path, _FORMAT, _VERSION, content)


def assert_no_worse_counters(
    profile: Profile,
    baseline: str | os.PathLike[str],
    *,
    tolerance: float = 0.0,
    only: str | Iterable[str] | None = None,
) -> None:
    """Fail if any counter is higher than in the file from `save_counter_baseline`.

    Useful bytes and active lanes are left out, since more of those is no worse.

    Args:
        profile: what `oclnb.profile` gave.
        baseline: the path of that file.
        tolerance: the rise that is allowed, as a share of the saved value.
        only: the names of the counters to compare.
    """
    __tracebackhide__ = True
    require_type(profile, Profile)
    if not (isinstance(tolerance, int | float) and 0 <= tolerance < 100):
        raise InputError(f"tolerance is a share of 0 or more, such as 0.05, not {tolerance!r}")
    costs = [name for name in COUNTERS if name not in NOT_COSTS]
    names = costs if only is None else [only] if isinstance(only, str) else list(only)
    if not names or not set(names) <= set(costs):
        raise InputError(f"only= takes some of {', '.join(costs)}; not {names!r}")
    saved = _read_totals(baseline, profile, names)
    lines = [
        f"{name}: {profile.totals[name]:,}, was {saved[name]:,} "
        f"({describe_change(saved[name], profile.totals[name])}); most at "
        f"{max(profile.lines, key=lambda place: profile.lines[place][name])}"
        for name in names
        if profile.totals[name] > saved[name] * (1 + tolerance)
    ]
    if lines:
        raise _failure(profile, f"has counters that are worse than in {baseline}", lines)


def _read_totals(
    path: str | os.PathLike[str], profile: Profile, names: list[str]
) -> dict[str, int]:
    if not os.path.exists(path):
        raise InputError("does not exist; write it with save_counter_baseline", path)
    saved = storage.load_json(path, _FORMAT, _VERSION)
    for key, own in (("kernel", profile.kernel), ("model", profile.model.name)):
        if saved.get(key) != own:
            raise InputError(f"is a baseline for the {key} {saved.get(key)}, not {own}", path)
    totals = saved.get("totals")
    for name in names:
        if not isinstance(totals, dict) or type(totals.get(name)) is not int:
            raise InputError(f"is a damaged baseline: it has no count for {name}", path)
    return dict(saved["totals"])


def _failure(profile: Profile, verdict: str, lines: list[str]) -> CheckError:
    more = [f"and {len(lines) - _MAX_LINES} more"] if len(lines) > _MAX_LINES else []
    title = f"Under the {profile.model.name} model, {profile.kernel} in {profile.label} {verdict}:"
    return CheckError("\n  ".join([title, *lines[:_MAX_LINES], *more]))
