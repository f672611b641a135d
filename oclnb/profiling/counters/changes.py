"""Two profiles side by side."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from oclnb import display
from oclnb.errors import InputError, require_type
from oclnb.profiling.counters.result import Finding, Profile

_NO_MEASUREMENT = "That is no measurement."
# Launches that fill less of the GPU than this mostly wait, whatever their accesses cost.
_SMALL_LAUNCH = 0.1
# Between two such launches, a smaller ratio than this says nothing about the kernels.
_TELLING_RATIO = 1.5


@dataclass(frozen=True, repr=False)
class CounterChanges:
    """What changes in the counts from profile A to profile B.

    Attributes:
        speedup: how many times as fast B is as A, under the model. It is no measurement.
        chip: the GPU that the model stands for.
        counters: each total that differs, with its value in A and in B.
        mended: the findings of A whose kind B no longer has.
        new: the findings of B whose kind A did not have.
        notes: the model's caveat, the notes that both have, and whether either was sampled.
        speedup_at_scale: the same as `speedup` on an input that fills the GPU, if both launches
            fill less than a tenth of it. Otherwise None.
    """

    speedup: float
    chip: str
    counters: Mapping[str, tuple[int, int]]
    mended: tuple[Finding, ...]
    new: tuple[Finding, ...]
    notes: tuple[str, ...]
    speedup_at_scale: float | None = None

    def __repr__(self) -> str:
        return f"<CounterChanges: {len(self.mended)} findings mended, {len(self.new)} new>"

    def speedup_words(self, before: str = "A", after: str = "B") -> str:
        """Such as "Under the model (H100), B is 1.6 times as fast as A", with a caveat.

        Args:
            before, after: what to call the two profiles.
        """
        start, here = f"Under the model ({self.chip}), {after} is", _pace(self.speedup)
        if self.speedup_at_scale is None or (at_scale := _pace(self.speedup_at_scale)) == here:
            return f"{start} {here} as {before}. {_NO_MEASUREMENT}"
        is_telling = max(self.speedup, 1 / self.speedup) >= _TELLING_RATIO
        small = f"On this small one it is {here}" if is_telling else "This one is too small to tell"
        return (
            f"{start} {at_scale} as {before} on an input that fills the GPU. {small}. "
            + _NO_MEASUREMENT
        )

    def __str__(self) -> str:
        rows = [(name, f"{a:,}", f"{b:,}") for name, (a, b) in self.counters.items()]
        table = display.text_table(("Counter", "A", "B"), rows, numeric=(1, 2)) if rows else ""
        findings = [
            *(f"Mended: {each}" for each in self.mended),
            *(f"New: {each}" for each in self.new),
        ]
        return "\n".join(filter(None, [self.speedup_words(), table, *findings, *self.notes]))

    def table(self, before: str = "A", after: str = "B") -> display.Html:
        """The changes as HTML, without the notes.

        Args:
            before, after: what to call the two profiles.
        """
        speedup = display.note(self.speedup_words(before, after))
        if not self.counters:
            same = display.note(f"No counter differs between {before} and {after}.")
            return display.join(speedup, same)
        rows = [
            (name.replace("_", " "), f"{a:,}", f"{b:,}", describe_change(a, b))
            for name, (a, b) in self.counters.items()
        ]
        header, caption = ("Counter", before, after, "Change"), "Counters that changed"
        return display.join(
            speedup,
            display.html_table(header, rows, caption=caption, numeric=(1, 2, 3)),
            *(display.note(display.prose(f"Mended: {each}"), "good") for each in self.mended),
            *(display.note(display.prose(f"New: {each}"), "warning") for each in self.new),
        )

    def _repr_html_(self) -> display.Html:
        return display.join(self.table(), display.note("\n".join(self.notes)))


def compare_profiles(a: Profile, b: Profile) -> CounterChanges:
    """The speed-up under the model, and the counters and findings that differ.

    Args:
        a, b: profiles under the same model.

    Example:
        before, after = (oclnb.profile(rt, workload, {"PADDING": n}) for n in (0, 1))
        oclnb.profiling.compare_profiles(before, after).speedup
    """
    if require_type(a, Profile).model != require_type(b, Profile).model:
        raise InputError(f"the models differ: {a.model.name} and {b.model.name}")

    def only_in(this: Profile, other: Profile) -> tuple[Finding, ...]:
        kinds = {finding.kind for finding in other.findings}  # Lines move when a source is edited.
        return tuple(finding for finding in this.findings if finding.kind not in kinds)

    notes = [a.model.caveat, *(note for note in a.notes if note in b.notes)]
    if a.sampled or b.sampled:
        notes.append("The counts are estimates from a sample, so a small change may be chance.")
    counters = {name: (n, b.totals[name]) for name, n in a.totals.items() if n != b.totals[name]}
    speedup = a.verdict.cost / b.verdict.cost
    notes += [
        f"{name} cannot be launched there."
        for name, p in (("A", a), ("B", b))
        if p.verdict.obstacles
    ]
    are_small = max(a.verdict.filled, b.verdict.filled) < _SMALL_LAUNCH
    at_scale = a.verdict.cost_at_scale / b.verdict.cost_at_scale if are_small else None
    return CounterChanges(
        speedup, a.model.chip.name, counters, only_in(a, b), only_in(b, a), tuple(notes), at_scale
    )


def _pace(speedup: float) -> str:
    ratio, pace = max(speedup, 1 / speedup), "fast" if speedup > 1 else "slow"
    times = f"{ratio:.0f}" if ratio >= 10 else f"{ratio:.1f}"
    return "about as fast" if times == "1.0" else f"{times} times as {pace}"


def describe_change(before: int, after: int) -> str:
    """Such as "-97%", or "32 times" for a large rise."""
    if not before:
        return "new"
    return f"{after / before:.3g} times" if after >= 2 * before else f"{after / before - 1:+.1%}"
