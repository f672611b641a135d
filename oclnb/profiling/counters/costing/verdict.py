"""Whether a kernel can be launched, how full it keeps a GPU, and what bounds its speed."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from oclnb.profiling.counters.models import GpuModel

_LOCAL_TURNS = " and turns of local memory"

BOUNDS = {
    "memory": "traffic to and from memory",
    "shared cache": "requests to the cache that all compute units share",
    "cache": f"look-ups in the cache{_LOCAL_TURNS}",
    "instructions": "instructions",
    "latency": "waiting, with too few warps to hide it",
    "atomics": "atomics that queue for the same place",
    "groups": "the starting of work-groups",
}
"""What can bound a kernel's speed, each with its meaning."""

_REGISTER_STEP = 8


@dataclass(frozen=True)
class Residency:
    """How many work-groups one compute unit holds at once.

    Attributes:
        groups, warps: those that it holds.
        occupancy: the warps as a share of the most that it could.
        limit: "local memory", "registers" or "group size"; None if it is full.
        registers: for each work-item. This is an estimate; `oclnb.assembly` has a compiler's.
        spills: the bytes of each work-item that do not fit in registers, by that estimate.
        local_bytes: of a group, with its `Local` arguments.
    """

    groups: int
    warps: int
    occupancy: float
    limit: str | None
    registers: int
    spills: int
    local_bytes: int

    @classmethod
    def of(cls, model: GpuModel, items: int, local_bytes: int, registers: int) -> Residency:
        chip, warps = model.chip, -(-items // model.lanes)
        held = min(registers, chip.item_registers, max(chip.registers // (warps * model.lanes), 16))
        allotted = held + -held % _REGISTER_STEP
        room = {
            "group size": min(chip.warps // warps, chip.groups),
            "local memory": chip.local_bytes // max(local_bytes, 1),
            "registers": chip.registers // (allotted * warps * model.lanes),
        }
        limit = min(room, key=room.__getitem__)
        groups = max(room[limit], 1)
        occupancy = min(groups * warps / chip.warps, 1)
        limited = limit if occupancy < 1 else None
        spills = 4 * (registers - held)
        return cls(groups, groups * warps, occupancy, limited, held, spills, local_bytes)


def obstacles_to(model: GpuModel, items: int, local_bytes: int) -> tuple[str, ...]:
    """Why the model's GPU would refuse a launch."""
    chip, found = model.chip, []
    if items > chip.group_items:
        found.append(
            f"a work-group has {items:,} work-items, and the limit is {chip.group_items:,}"
        )
    if local_bytes > chip.group_bytes:
        needs = f"a work-group needs {local_bytes:,} bytes of local memory"
        found.append(f"{needs}, and the limit is {chip.group_bytes:,}")
    return tuple(found)


@dataclass(frozen=True, repr=False)
class KernelVerdict:
    """What a model makes of a whole launch. Printing it gives that in a few sentences.

    Attributes:
        chip: the GPU that the model stands for.
        obstacles: why it would refuse the launch.
        residency: what one compute unit holds, and what limits that.
        filled: the share of the whole GPU's room for warps that the launch takes.
        private_bytes: of each work-item, for arrays that cannot be kept in registers.
        bounds: the cost that each of `BOUNDS` alone would give.
        cost: that of the launch. It serves only to compare launches under one model.
        cost_at_scale: what the same work would cost as part of a launch that fills the GPU.
    """

    chip: str
    obstacles: tuple[str, ...]
    residency: Residency
    filled: float
    private_bytes: int
    bounds: Mapping[str, float]
    cost: float
    cost_at_scale: float

    @property
    def can_launch(self) -> bool:
        """Whether there are no obstacles."""
        return not self.obstacles

    @property
    def occupancy(self) -> float:
        """That of `residency`."""
        return self.residency.occupancy

    @property
    def bound(self) -> str:
        """The key in `BOUNDS` of what costs most."""
        return max(self.bounds, key=self.bounds.__getitem__)

    def to_dict(self) -> dict[str, Any]:
        """Its figures, with each bound as a share of the cost."""
        return {
            **{"chip": self.chip, "obstacles": list(self.obstacles), "bound": self.bound},
            **asdict(self.residency),
            **{"filled": self.filled, "private_bytes": self.private_bytes},
            "bounds": {name: each / self.cost for name, each in self.bounds.items()},
        }

    def __str__(self) -> str:
        start, held = f"Under the model ({self.chip}),", self.residency
        if self.obstacles:
            return f"{start} it cannot be launched: {'; '.join(self.obstacles)}."
        limit = {
            None: "",
            "group size": ", limited by the size of a group",
            "local memory": f", limited by {held.local_bytes:,} bytes of local memory for a group",
            "registers": f", limited by about {held.registers} registers for a work-item",
        }[held.limit]
        bound = BOUNDS[self.bound]
        bound = bound if held.local_bytes else bound.removesuffix(_LOCAL_TURNS)
        parts = [f"{start} its speed is bound by {bound}."]
        parts.append(f"Occupancy is {held.occupancy:.0%}{limit}.")
        if self.filled < held.occupancy:
            parts.append(f"The launch fills {share_words(self.filled)} of the GPU.")
        if held.spills:
            parts.append(f"About {held.spills:,} bytes of a work-item spill from its registers.")
        if self.private_bytes:
            parts.append(
                f"Its private arrays, of {self.private_bytes:,} bytes, are kept in memory."
            )
        return " ".join(parts)

    def __repr__(self) -> str:
        return f"<KernelVerdict: {self}>"


def share_words(share: float) -> str:
    return f"{share:.0%}" if share >= 0.01 else "under 1%"
