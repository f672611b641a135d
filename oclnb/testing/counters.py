"""Checks on a kernel's profile. They do not depend on the clock, so a busy machine passes too."""

from __future__ import annotations

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from oclnb import storage
from oclnb.emulator.place import Place
from oclnb.errors import CheckError, InputError, require_type
from oclnb.profiling import COUNTERS, Profile
from oclnb.profiling.counters.changes import describe_change
from oclnb.profiling.counters.counts import NOT_COSTS, Counts
from oclnb.profiling.counters.models import MODELS, GpuModel

_FORMAT, _VERSION = "counter-baseline", 2
_MAX_LINES = 20


@dataclass(frozen=True, repr=False)
class CounterBaseline:
    """The counts of a profile, as `load_counter_baseline` reads them back.

    Attributes:
        kernel: the kernel's name.
        model: what it was counted under.
        totals: every counter, for the whole kernel.
        lines: the same for each line, by `(file name, line)`. A file of version 1 has none.
    """

    kernel: str
    model: GpuModel
    totals: Counts
    lines: Mapping[Place, Counts]

    def __repr__(self) -> str:
        return f"<CounterBaseline of {self.kernel}: counts under the {self.model.name} model>"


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
    """Write a profile's counts, for `assert_no_worse_counters` and `load_counter_baseline`.

    The file has the totals and each line's counts, but no source text and no folder's name. So
    files of the same name count as one.

    Args:
        profile: what `oclnb.profile` gave.
        path: the JSON file to write.
    """
    lines: defaultdict[Place, Counter[str]] = defaultdict(Counter)
    for place, counts in require_type(profile, Profile).lines.items():
        lines[Place(Path(place.file).name, place.line)] += Counter(counts)  # This drops the zeros.
    content = {
        "kernel": profile.kernel,
        "model": profile.model.name,
        "totals": dict(profile.totals),
        "lines": {f"{file}:{line}": counts for (file, line), counts in sorted(lines.items())},
    }
    return storage.save_json(path, _FORMAT, _VERSION, content)


def load_counter_baseline(path: str | os.PathLike[str]) -> CounterBaseline:
    """Read the counts that `save_counter_baseline` wrote. That needs neither kernel nor compiler.

    Args:
        path: the JSON file.

    Example:
        load_counter_baseline("transpose.json").totals.bank_conflicts
    """
    if not os.path.exists(path):
        raise InputError("does not exist; write it with save_counter_baseline", path)
    saved = storage.load_json(path, _FORMAT, _VERSION)

    def damaged(reason: str) -> InputError:
        return InputError(f"is a damaged baseline: {reason}", path)

    kernel, model_name = saved.get("kernel"), saved.get("model")
    if not (isinstance(kernel, str) and isinstance(model_name, str) and model_name in MODELS):
        raise damaged(f"it must name a kernel, and one of the models {', '.join(MODELS)}")
    model = MODELS[model_name]

    def counts_of(where: str, values: object, needed: Iterable[str] = ()) -> Counts:
        if not isinstance(values, dict):
            raise damaged(f"it has no counts for {where}")
        for name in (*needed, *values):
            if name not in COUNTERS:
                raise damaged(f"{name!r} in {where} is not a counter")
            if type(values.get(name)) is not int or values[name] < 0:
                raise damaged(f"it has no count for {name} in {where}")
        return Counts(values, model)

    saved_lines = saved.get("lines") if saved["version"] > 1 else {}
    if not isinstance(saved_lines, dict):
        raise damaged("it has no counts for the lines")
    lines = {}
    for where, values in saved_lines.items():
        if not (place := re.fullmatch(r"(.*):([0-9]{1,9})", where)):
            raise damaged(f"{where!r} is not a file and a line")
        lines[Place(place[1], int(place[2]))] = counts_of(where, values)
    totals = counts_of("the totals", saved.get("totals"), needed=COUNTERS)
    return CounterBaseline(kernel, model, totals, lines)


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
    saved = _read_totals(baseline, profile)
    lines = [
        f"{name}: {profile.totals[name]:,}, was {saved[name]:,} "
        f"({describe_change(saved[name], profile.totals[name])}); most at "
        f"{max(profile.lines, key=lambda place: profile.lines[place][name])}"
        for name in names
        if profile.totals[name] > saved[name] * (1 + tolerance)
    ]
    if lines:
        raise _failure(profile, f"has counters that are worse than in {baseline}", lines)


def _read_totals(path: str | os.PathLike[str], profile: Profile) -> Counts:
    saved = load_counter_baseline(path)
    for what, theirs, own in (
        ("kernel", saved.kernel, profile.kernel),
        ("model", saved.model.name, profile.model.name),
    ):
        if theirs != own:
            raise InputError(f"is a baseline for the {what} {theirs}, not {own}", path)
    return saved.totals


def _failure(profile: Profile, verdict: str, lines: list[str]) -> CheckError:
    more = [f"and {len(lines) - _MAX_LINES} more"] if len(lines) > _MAX_LINES else []
    title = f"Under the {profile.model.name} model, {profile.kernel} in {profile.label} {verdict}:"
    return CheckError("\n  ".join([title, *lines[:_MAX_LINES], *more]))
