"""The transfer strategies side by side, over a range of sizes."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from oclnb import display
from oclnb.errors import CheckError
from oclnb.forces.transfers import STRATEGIES
from oclnb.nonbonded.calculator import Nonbonded
from oclnb.opencl import Operation, Runtime
from oclnb.physics import Settings, argon

# The shortest cut-off that still gives every atom a force keeps the kernel's time small.
_SETTINGS = Settings(cutoff=0.5)
# On a GPU the order of additions, and so the last bits, change from run to run.
_SAME_FORCES = 1e-6


@dataclass(frozen=True)
class StrategyRun:
    """Positions up and forces down, by one strategy.

    Attributes:
        strategy: its name.
        atoms: the size of the system.
        nbytes: the bytes of both transfers together.
        samples: ms by the wall clock. The dry-run device gives none.
        copies: whether the driver copied, or None if that is unknown.
        source: of that verdict, "driver" or "estimate".
    """

    strategy: str
    atoms: int
    nbytes: int
    samples: tuple[float, ...]
    copies: bool | None
    source: str | None

    @property
    def gb_per_second(self) -> float | None:
        """The median rate in GB/s, or None if nothing was timed."""
        return self.nbytes / float(np.median(self.samples)) / 1e6 if self.samples else None


class StrategyRuns(tuple[StrategyRun, ...]):
    """Shows as a table. `oclnb.plots.plot_bandwidth` draws it."""

    def _rows(self) -> list[tuple[str, ...]]:
        words = {True: "copies", False: "zero-copy", None: "unknown"}
        return [
            (
                run.strategy,
                display.format_bytes(run.nbytes),
                f"{words[run.copies]} ({run.source})",
                "" if run.gb_per_second is None else f"{run.gb_per_second:.3g} GB/s",
            )
            for run in self
        ]

    def __repr__(self) -> str:
        return display.text_table(("Strategy", "Moved", "Verdict"), (r[:3] for r in self._rows()))

    def _repr_html_(self) -> str:
        header = "Strategy", "Moved", "Verdict", "Bandwidth"
        return display.html_table(header, self._rows(), numeric=[1, 3])


def compare_strategies(
    rt: Runtime, sizes: Iterable[int] = (1_000, 10_000, 100_000), *, repeats: int = 10
) -> StrategyRuns:
    """Run liquid argon by every transfer strategy.

    Args:
        rt: the device. The dry run gives Intel's verdicts, and no times.
        sizes: in atoms.
        repeats: timed transfers at each size.

    Raises:
        CheckError: the strategies gave different forces.
    """
    runs = []
    for atoms in sizes:
        system, expected = argon(atoms), None
        for strategy in STRATEGIES:
            nonbonded = Nonbonded(rt, system, _SETTINGS, transfer=strategy)
            nonbonded.enqueue()
            mark = rt.trace.mark()
            nonbonded.enqueue()
            verdict, samples = _verdict(rt.trace.since(mark)), np.empty(0)
            if not rt.dry_run:
                with rt.trace.paused():
                    forces = nonbonded.compute(energies=False).forces
                expected = forces if expected is None else expected
                if not np.linalg.norm(forces - expected) <= _SAME_FORCES * np.linalg.norm(expected):
                    raise CheckError(f"the strategy {strategy!r} gave other forces than 'copy'")
                times = nonbonded.time(repeats, stages=("upload", "download")).samples
                samples = np.add(times["upload"], times["download"])
            runs.append(StrategyRun(strategy, atoms, 24 * atoms, tuple(samples.tolist()), *verdict))
    return StrategyRuns(runs)


def _verdict(operations: Iterable[Operation]) -> tuple[bool | None, str | None]:
    judged = [operation for operation in operations if operation.copies is not None]
    deciding = [operation for operation in judged if operation.copies] or judged
    if not deciding:
        return None, None
    by_driver = any(operation.source == "driver" for operation in deciding)
    return deciding[0].copies, "driver" if by_driver else "estimate"
