"""What Intel's driver says about a run that was timed on another device."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from oclnb import display
from oclnb.hints.groups import HintGroup, Tally, Total, explained
from oclnb.hints.hint import LEVEL_TONES, Hint
from oclnb.hints.log import HintLog


@dataclass(repr=False, kw_only=True)
class Step(Total):
    """Like operations: their times on the real device, and the dry run's verdict and hints.

    `refusal` says why Intel's device would not build or run them, if it would not.
    """

    hints: tuple[Hint, ...] = ()
    refusal: str | None = None


@dataclass(frozen=True, repr=False)
class SecondOpinion:
    """The result of `rt.second_opinion()`.

    Attributes:
        device: the name of the device that the run was timed on.
        model: the name of the dry-run device that replayed it.
        steps: each set of like operations, with its times and Intel's hints, worst first.
        left_out: how many operations were not replayed, as too old or of too many kinds.
    """

    device: str
    model: str
    steps: tuple[Step, ...]
    left_out: int = 0

    @classmethod
    def of(cls, device: str, model: str, steps: Iterable[Step], *, left_out: int) -> SecondOpinion:
        """Merge the steps that got the same answer, and put the worst first.

        Args:
            device, model, left_out: as for the class.
            steps: the replayed steps, in any order.
        """
        merged: dict[Hashable, Step] = {}
        for step in steps:
            said = tuple((hint.kind, hint.level, hint.detail) for hint in step.hints)
            key = step.kind, step.name, step.total_bytes // step.count, step.refusal, said
            if (known := merged.setdefault(key, step)) is not step:
                known.add(step)
        return cls(device, model, tuple(sorted(merged.values(), key=_rank)), left_out)

    @cached_property
    def hints(self) -> HintLog:
        """Intel's hints, each counted as often as its operation ran."""
        log = HintLog()
        for step in self.steps:
            for hint in step.hints:
                log.add(hint, count=0).add(Tally(count=step.count, total_bytes=step.total_bytes))
        return log

    @property
    def refusals(self) -> dict[str, str]:
        """Why Intel's device refused a kernel or buffer, by its name."""
        return {step.name: step.refusal for step in self.steps if step.refusal}

    def __repr__(self) -> str:
        refused = [f"[refused] {name}: {why}" for name, why in self.refusals.items()]
        return "\n".join([f"Second opinion from {self.model}", *refused, repr(self.hints)])

    def _repr_html_(self) -> display.Html:
        header = ("Operation", "Count", "Size", "Time here", "Intel's driver says")
        rows = [
            (
                f"{step.kind} {step.name}",
                f"{step.count:,}",
                _unbroken(display.format_bytes, step.total_bytes / step.count),
                _unbroken(display.format_ms, step.mean_ms),
                _answer(step),
            )
            for step in self.steps
        ]
        remark = f"The hints are from a replay on {self.model}, which runs no kernel."
        if any(step.timed for step in self.steps):
            remark += f" The times are means from {self.device}."
        if self.left_out:
            remark += f" {self.left_out:,} of the oldest or cheapest operations were not replayed."
        table = display.html_table(header, rows, numeric=(1, 2, 3), caption="Second opinion")
        return display.join(table, display.note(remark))


def _unbroken(spell: Callable[[float], str], value: float | None) -> str:
    return spell(value).replace(" ", "\N{NO-BREAK SPACE}") if value else ""


def _rank(step: Step) -> tuple[bool, int, float]:
    order = list(LEVEL_TONES)
    worst = min((order.index(hint.level) for hint in step.hints), default=len(order))
    return step.refusal is None, worst, -step.total_bytes


def _answer(step: Step) -> display.Html:
    if step.refusal:
        return display.code_block(f"Refused: {step.refusal}", "warning")
    # The row names the operation already.
    groups = [HintGroup(replace(hint, subject=None), count=1) for hint in step.hints]
    answers = [explained(group, labelled=True) for group in groups]
    return display.join(*answers) if answers else display.Html("nothing")
