"""What a line does to one array, and the weights that make different counters comparable."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from oclnb.emulator.memory import Action
from oclnb.emulator.place import Place
from oclnb.profiling.counters.models import GpuModel
from oclnb.profiling.counters.requests import IDLE, Integers
from oclnb.profiling.counters.sites import Space

# A cost is a weighted sum of counters, which serves only to rank lines and findings. The unit is
# one turn of local memory or one look-up in the cache. In that time a compute unit of a large GPU
# gets about 16 bytes from global memory, and runs an instruction on 128 lanes.
BYTES_PER_TURN, LANES_PER_TURN = 16, 128
BARRIER_COST, COLLISION_COST = 2, 2

VERBS = {"load": "reading", "store": "writing", "atomic": "updating"}


@dataclass(frozen=True, repr=False)
class Access:
    """The reads, the writes or the atomics that one line makes on one array.

    Attributes:
        place: the line. In a helper function, that is the helper's own.
        called_from: the lines from which that helper was called, from the inside out.
        space: "global", "local" or "constant".
        action: "load", "store" or "atomic".
        array: the argument's or variable's name. It is empty for a pointer read from memory.
        width: the bytes that a lane moves in a request.
        row: for a local array with rows, the elements in a row and the bytes in an element.
        sums: "requests" and "lanes"; in global memory "bytes", "sectors" and "lines"; elsewhere
            "turns"; for atomics "collisions". "fetched" are the sectors that the compute unit's
            own cache does not serve. With `least_` before it, a name gives the best case.
        example: its most wasteful request, as each lane's offset in bytes, or None for an idle one.
    """

    place: Place
    called_from: tuple[Place, ...]
    space: Space
    action: Action
    array: str
    width: int
    row: tuple[int, int] | None
    sums: Mapping[str, int] = field(hash=False)
    example: tuple[int | None, ...]

    @property
    def name(self) -> str:
        """The array as messages call it, such as "`tile`"."""
        return f"`{self.array.replace(' or ', '` or `')}`" if self.array else f"{self.space} memory"

    @property
    def words(self) -> str:
        """Such as "reading `tile`"."""
        return f"{VERBS[self.action]} {self.name}"

    @property
    def counters(self) -> dict[str, int]:
        """What it adds to the counters of its line."""
        sums = dict(self.sums)
        if self.space == "local":
            sums |= {"wavefronts": sums["turns"], "conflicts": sums["turns"] - sums["least_turns"]}
        named = {f"{self.space}_{self.action}_{name}": n for name, n in sums.items()}
        return named | {"atomic_collisions": sums.get("collisions", 0)}

    def __repr__(self) -> str:
        return f"<Access at {self.place.words()}: {self.words}>"


def example_of(access: Access) -> Integers:
    """Its example as the functions of requests.py take it."""
    return np.array([[IDLE if offset is None else offset for offset in access.example]])


def cost_of(access: Access, model: GpuModel) -> float:
    return least_cost_of(access, model, "") + COLLISION_COST * access.sums.get("collisions", 0)


def least_cost_of(access: Access, model: GpuModel, prefix: str = "least_") -> float:
    """What it would cost if its lanes were as well placed as can be."""
    sums = access.sums
    if access.space != "global":
        return sums[f"{prefix}turns"]
    return sums[f"{prefix}fetched"] * model.sector / BYTES_PER_TURN + sums[f"{prefix}lines"]


def issue_cost(counts: Mapping[str, int], model: GpuModel) -> float:
    """The cost of a line's instructions and barriers."""
    return counts["instructions"] * model.lanes / LANES_PER_TURN + BARRIER_COST * counts["barriers"]
