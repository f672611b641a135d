"""The counters, each declared once."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from oclnb import display
from oclnb.profiling.counters.models import GpuModel

_GLOBAL = {
    "requests": "Accesses by a warp with at least one active lane",
    "sectors": "The distinct sectors that each request touches",
    "bytes": "The distinct bytes that each request asks for",
}
_LOCAL = {
    "requests": _GLOBAL["requests"],
    "wavefronts": "The turns that local memory takes to serve them",
    "conflicts": "The turns among those that are due to bank conflicts",
}

COUNTERS = {
    **{
        f"{space}_{action}_{name}": meaning
        for space, meanings in (("global", _GLOBAL), ("local", _LOCAL))
        for action in ("load", "store", "atomic")
        for name, meaning in meanings.items()
    },
    "constant_load_requests": _GLOBAL["requests"],
    "constant_load_turns": "Each request's distinct addresses on NVIDIA, and elsewhere its lines",
    "atomic_collisions": "Lanes whose atomic goes to the same address as another in their request",
    "instructions": "Instructions of LLVM's optimised code, once for each warp that runs them",
    "active_lanes": "The lanes that take part in those instructions",
    "branches": "Conditional jumps, once for each warp",
    "divergent_branches": "Those at which the lanes of a warp go different ways",
    "barriers": "Barriers, once for each warp",
    "float_operations": "Of all lanes. A multiply-add is two, and a function such as `exp` one",
    "integer_operations": "Of all lanes, without the adding of an index to a pointer",
}
"""The keys of a `Counts`, each with its meaning."""

NOT_COSTS = frozenset(name for name in COUNTERS if name.endswith(("_bytes", "_lanes")))
"""More of these is no worse, as long as the requests and instructions stay the same."""


class Counts(Mapping[str, int]):
    """Every counter in `COUNTERS`, for a line or for a whole kernel.

    Args:
        values: the counters that are not zero.
        model: what they were counted under.
    """

    def __init__(self, values: Mapping[str, float], model: GpuModel) -> None:
        self._values = {name: round(values.get(name, 0)) for name in COUNTERS}
        self.model = model

    def __getitem__(self, name: str) -> int:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def sum_of(self, space: str, quantity: str) -> int:
        """A quantity of loads, stores and atomics together.

        Args:
            space: "global" or "local".
            quantity: the last word of the counters' names, such as "sectors".
        """
        return sum(self[f"{space}_{action}_{quantity}"] for action in ("load", "store", "atomic"))

    @property
    def useful_share(self) -> float:
        """Of the bytes in the sectors that were moved, the share that was asked for. 1 if none."""
        moved = self.sum_of("global", "sectors") * self.model.sector
        return self.sum_of("global", "bytes") / moved if moved else 1.0

    @property
    def bank_conflicts(self) -> int:
        """The turns of local memory that were spent because lanes met in a bank."""
        return self.sum_of("local", "conflicts")

    @property
    def active_share(self) -> float:
        """The share of a warp's lanes that take part in the average instruction. 1 if none."""
        offered = self["instructions"] * self.model.lanes
        return self["active_lanes"] / offered if offered else 1.0

    def __repr__(self) -> str:
        return f"<Counts: {', '.join(f'{name}={n}' for name, n in self.items() if n)}>"

    def _repr_html_(self) -> display.Html:
        rows = [(name, f"{n:,}", COUNTERS[name]) for name, n in self.items() if n]
        table = display.html_table(("Counter", "Count", "Meaning"), rows, numeric=[1])
        return display.join(table, display.note(self.model.caveat))
