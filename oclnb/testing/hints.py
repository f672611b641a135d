"""Checks on the hints of a runtime, a recording, a diagnosed script or a second opinion."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from oclnb import storage
from oclnb.errors import CheckError, InputError
from oclnb.hints import Diagnosis, HintGroup, SecondOpinion, Total
from oclnb.hints.catalogue import kind_named
from oclnb.hints.hint import LEVEL_BITS
from oclnb.hints.recording import recording_of
from oclnb.opencl.memory.alignment import as_count

_FORMAT, _VERSION = "hint-baseline", 1
_LEVELS = tuple(LEVEL_BITS.values())


class _Evidence(NamedTuple):
    """`levels` are those that a driver was asked for; none where there are only estimates."""

    groups: Sequence[HintGroup]
    totals: Sequence[Total]
    levels: Sequence[str]


def assert_no_bad_hints(
    run: object, *, allow: str | Iterable[str] = (), require_driver: bool = False
) -> None:
    """Fail on any bad hint or driver error.

    Args:
        run: a `Runtime`, `Trace`, `Recording`, `Diagnosis` or `SecondOpinion`.
        allow: the names of kinds that may occur.
        require_driver: refuse oclnb's estimates, which otherwise count where the driver is silent,
            although they know nothing of kernels.

    Example:
        assert_no_bad_hints(rt, allow="CL_ENQUEUE_READ_BUFFER_REQUIRES_COPY_DATA")
    """
    __tracebackhide__ = True
    allowed = {kind_named(name) for name in ([allow] if isinstance(allow, str) else allow)}
    evidence = _evidence(run)
    if require_driver and not evidence.levels:
        raise _no_evidence(
            "the driver sent no hints; use diagnostics=True on an Intel GPU or a dry run"
        )
    if evidence.levels and "bad" not in evidence.levels:
        raise _no_evidence('the driver was not asked for hints of the level "bad"')
    bad = (group for group in evidence.groups if group.hint.level in ("bad", "error"))
    _fail_on("Bad hints", [group for group in bad if group.hint.kind not in allowed])


def assert_copied_at_most(run: object, nbytes: int) -> None:
    """Fail if more than `nbytes` bytes in all were copied between host and device.

    Args:
        run: a `Runtime`, `Trace`, `Recording`, `Diagnosis` or `SecondOpinion`.
        nbytes: the limit in bytes.
    """
    __tracebackhide__ = True
    limit = as_count(nbytes, "the limit in bytes")
    groups, totals, _ = _evidence(run)
    unsized = [group for group in groups if group.hint.copies and group.hint.action is None]
    _fail_on("Copies of unknown size, by calls that were not traced", unsized)
    if not any(total.kind in ("create", "write", "read", "map") for total in totals):
        raise _no_evidence("no buffer or transfer is in the trace")
    copies = sorted((t for t in totals if t.copies), key=lambda total: -total.total_bytes)
    if (copied := sum(total.total_bytes for total in copies)) > limit:
        lines = [f"{t.kind} {t.name}: {t.total_bytes:,} bytes, {t.verdict}" for t in copies[:20]]
        raise CheckError(
            "\n  ".join([f"{copied:,} bytes were copied, not {limit:,} or fewer:", *lines])
        )


def save_hint_baseline(run: object, path: str | os.PathLike[str]) -> Path:
    """Write the kinds of hint that `run` got, for `assert_no_new_hints`.

    Args:
        run: a `Runtime`, `Trace`, `Recording`, `Diagnosis` or `SecondOpinion`.
        path: the JSON file to write.
    """
    groups, _, levels = _evidence(run)
    kinds = sorted({group.hint.kind.name for group in groups})
    return storage.save_json(path, _FORMAT, _VERSION, {"levels": list(levels), "kinds": kinds})


def assert_no_new_hints(run: object, baseline: str | os.PathLike[str]) -> None:
    """Fail on any kind of hint that is not in the file from `save_hint_baseline`.

    Args:
        run: a `Runtime`, `Trace`, `Recording`, `Diagnosis` or `SecondOpinion`.
        baseline: the path of that file.
    """
    __tracebackhide__ = True
    if not os.path.exists(baseline):
        raise InputError("does not exist; write it with save_hint_baseline", baseline)
    saved = storage.load_json(baseline, _FORMAT, _VERSION)
    for key in ("kinds", "levels"):
        if not isinstance(saved.get(key), list) or not all(isinstance(v, str) for v in saved[key]):
            raise InputError(f"is a damaged baseline: {key!r} must be a list of names", baseline)
    groups, _, levels = _evidence(run)
    if unheard := [level for level in saved["levels"] if level not in levels]:
        raise _no_evidence(
            f"the baseline has the driver's {', '.join(unheard)} hints, and this run not"
        )
    _fail_on("New kinds of hint", [g for g in groups if g.hint.kind.name not in saved["kinds"]])


def _evidence(run: object) -> _Evidence:
    if isinstance(run, SecondOpinion):
        if run.refusals:
            raise _no_evidence(f"Intel's driver refused {', '.join(run.refusals)}")
        if run.left_out:
            raise _no_evidence(f"{run.left_out:,} operations were too old to be replayed")
        return _Evidence(run.hints.groups(), run.steps, _LEVELS)
    if isinstance(run, Diagnosis) and run.outcome in ("failed", "interrupted"):
        raise CheckError(f"The code did not run to its end: {run.reason}")
    seen = recording_of(run)
    # A driver comments on each new queue, which says nothing of the work.
    if not seen.observed and all(group.hint.kind.category == "queue" for group in seen.groups):
        what = "transfer or launch" if seen.levels else "traced transfer, and the driver is silent"
        raise _no_evidence(f"there was no {what}")
    return _Evidence(seen.groups, seen.totals, seen.levels)


def _no_evidence(why: str) -> CheckError:
    return CheckError(f"This check could have observed nothing, so it does not pass: {why}.")


def _fail_on(title: str, groups: Sequence[HintGroup]) -> None:
    __tracebackhide__ = True
    if groups:
        lines = [f"{group!r} ({group.hint.kind.name})" for group in groups[:20]]
        more = [f"and {len(groups) - 20} more"] if len(groups) > 20 else []
        raise CheckError("\n  ".join([f"{title}:", *lines, *more]))
