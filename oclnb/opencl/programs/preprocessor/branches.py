"""Which branch of nested `#if`s we are in, when some conditions are the compiler's to decide."""

from __future__ import annotations

from dataclasses import dataclass, field

from oclnb.opencl.programs.preprocessor.macros import MacroTable


@dataclass
class Group:
    """An open `#if`, and the state around it."""

    live: bool
    certain: bool
    macros: MacroTable
    entered: bool = False
    decided: bool = False
    # The macros after each finished branch that may have been taken.
    outcomes: list[MacroTable] = field(default_factory=list)


class Branches:
    """`live`: the compiler may reach this point. `certain`: it will.

    A doubtful branch works on its own copy of the macros, and the copies merge at `#endif`.
    """

    def __init__(self, macros: MacroTable) -> None:
        self.macros = macros
        self.live = self.certain = True

    def open(self) -> Group:
        return Group(self.live, self.certain, self.macros)

    def enter(self, group: Group, condition: bool | None) -> None:
        """Start the group's next branch. A `condition` of None is one that we cannot decide."""
        if group.entered and self.live:
            group.outcomes.append(self.macros)
        self.live = group.live and not group.decided and condition is not False
        sure = self.live and condition is True and not group.outcomes
        self.certain = group.certain and sure
        self.macros = MacroTable(group.macros) if self.live and not sure else group.macros
        group.entered = True
        group.decided |= condition is True

    def close(self, group: Group) -> None:
        outcomes = [*group.outcomes, self.macros] if self.live else group.outcomes
        if not group.decided or not outcomes:
            outcomes.append(group.macros)
        self.macros = outcomes[0] if len(outcomes) == 1 else MacroTable.merged(outcomes)
        self.live, self.certain = group.live, group.certain
