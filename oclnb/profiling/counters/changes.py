"""Two profiles side by side."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from oclnb import display
from oclnb.errors import InputError, require_type
from oclnb.profiling.counters.result import Finding, Profile


@dataclass(frozen=True, repr=False)
class CounterChanges:
    """What changes in the counts from profile A to profile B.

    Attributes:
        counters: each total that differs, with its value in A and in B.
        mended: the findings of A whose kind B no longer has.
        new: the findings of B whose kind A did not have.
        notes: the model's caveat, the notes that both have, and whether either was sampled.
    """

    counters: Mapping[str, tuple[int, int]]
    mended: tuple[Finding, ...]
    new: tuple[Finding, ...]
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        return f"<CounterChanges: {len(self.mended)} findings mended, {len(self.new)} new>"

    def table(self, before: str = "A", after: str = "B") -> display.Html:
        """The changes as HTML, without the notes.

        Args:
            before, after: what to call the two profiles.
        """
        if not self.counters:
            return display.note(f"No counter differs between {before} and {after}.")
        rows = [
            (name.replace("_", " "), f"{a:,}", f"{b:,}", describe_change(a, b))
            for name, (a, b) in self.counters.items()
        ]
        header, caption = ("Counter", before, after, "Change"), "Counters that changed"
        return display.join(
            display.html_table(header, rows, caption=caption, numeric=(1, 2, 3)),
            *(display.note(f"Mended: {each}", "good") for each in self.mended),
            *(display.note(f"New: {each}", "warning") for each in self.new),
        )

    def _repr_html_(self) -> display.Html:
        return display.join(self.table(), display.note("\n".join(self.notes)))


def compare_profiles(a: Profile, b: Profile) -> CounterChanges:
    """The counters and findings that differ between two profiles.

    Args:
        a, b: profiles under the same model.

    Example:
        before, after = (oclnb.profile(rt, workload, {"PADDING": n}) for n in (0, 1))
        oclnb.profiling.compare_profiles(before, after).counters["local_load_wavefronts"]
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
    return CounterChanges(counters, only_in(a, b), only_in(b, a), tuple(notes))


def describe_change(before: int, after: int) -> str:
    """Such as "-97%", or "32 times" for a large rise."""
    if not before:
        return "new"
    return f"{after / before:.3g} times" if after >= 2 * before else f"{after / before - 1:+.1%}"
