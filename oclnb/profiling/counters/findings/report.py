"""The findings of one profile, while the rules gather them."""

from __future__ import annotations

from oclnb.emulator.place import Place
from oclnb.profiling.counters.access import (
    Access,
    least_cost_of,
)
from oclnb.profiling.counters.result import Finding, FindingKind, Profile
from oclnb.profiling.counters.tally import SiteTally

# A finding is reported if at least this share of the kernel's cost is at stake. Every kernel has
# some idle lanes, whereas a bank conflict is usually cheap to mend.
_LEAST_SHARE: dict[FindingKind, float] = {
    "bank-conflict": 0.01,
    "scattered": 0.03,
    "atomic-collision": 0.03,
    "constant-turns": 0.05,
    "narrow-group": 0.08,
    "idle-lanes": 0.15,
    "partial-warp": 0.2,
    "re-read": 0.2,
    "repeated-store": 0.2,
    "short-reduction": 0.3,
    "contention": 0.3,
    "small-groups": 0.3,
    "low-occupancy": 0.3,
    "private-array": 0.3,
    "costly-function": 0.5,
    "few-work-items": 0.5,
    "cannot-launch": 0,
}


class FindingList:
    """`cost` is the whole kernel's. A rule takes what it explains out of `unexplained`."""

    def __init__(self, profile: Profile, cost: float, tally: SiteTally) -> None:
        self.profile, self.model, self.cost, self.tally = profile, profile.model, cost, tally
        self.found: list[Finding] = []
        self.unexplained = list(profile.accesses)
        self.has_rows = profile.group_items > profile.local_size[0]
        self.warps = -(-profile.group_items // self.model.lanes)

    def add(
        self, kind: FindingKind, where: Access | Place, cost: float, problem: str, advice: str
    ) -> bool:
        """Add a finding if the `cost` at stake is enough, and say whether it was."""
        home, share = self.profile.start.file, min(float(cost / self.cost), 1.0)
        if share < _LEAST_SHARE[kind]:
            return False
        place, called = where.place if isinstance(where, Access) else where, ""
        if isinstance(where, Access) and where.called_from:
            called = f", called from {where.called_from[-1].words(home)}"
        text = f"{place.words(home)}{called}: {problem}. {advice}"
        self.found.append(Finding(kind, place, text, advice, share))
        return True

    def waste(self, access: Access) -> float:
        """What it costs beyond the best placing of its lanes."""
        return least_cost_of(access, self.model, "") - least_cost_of(access, self.model)
