"""How the time of each force kernel grows with the number of atoms."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from oclnb import display
from oclnb.errors import InputError, require_type
from oclnb.nonbonded import Nonbonded, Timings
from oclnb.nonbonded.programs import MAX_ALL_PAIRS_ATOMS, default_kernel
from oclnb.opencl import Runtime
from oclnb.opencl.timing import check_samples
from oclnb.physics import Settings, System, argon
from oclnb.physics.arrays import MAX_ATOMS, floats, whole_number

_FITTED_SIZES = 4  # Smaller systems than the last few show a launch's overhead, not the growth.


@dataclass(frozen=True, repr=False)
class Scaling:
    """The "kernel" stage of each kernel at each size that was run.

    Attributes:
        name: that of the systems.
        device: its name.
        runs: the times, in ms, of each kernel at each size.
        skipped: a kernel and a number of atoms, for each run that was too slow or too large.
    """

    name: str
    device: str
    runs: tuple[Timings, ...]
    skipped: tuple[tuple[str, int], ...]

    @property
    def kernels(self) -> tuple[str, ...]:
        """The names of the kernels that were run."""
        return tuple(dict.fromkeys(run.kernel for run in self.runs))

    def of(self, kernel: str) -> list[Timings]:
        """The runs of the kernel named `kernel`, from the smallest to the largest."""
        if kernel not in self.kernels:
            raise InputError(f"{kernel!r} was not run; choose from {', '.join(self.kernels)}")
        return [run for run in self.runs if run.kernel == kernel]

    def exponent(self, kernel: str) -> float:
        """p in time ∝ atomsᵖ, over the kernel's four largest sizes.

        It is the median slope between their fastest samples, which other programs disturb least.
        """
        runs = self.of(kernel)[-_FITTED_SIZES:]
        if len(runs) < 2:
            raise InputError(f"an exponent needs two sizes, and {kernel} ran at only one")
        points = np.log([(run.atoms, min(run.samples["kernel"])) for run in runs])
        steps = np.array([b - a for a, b in itertools.combinations(points, 2)])
        return float(np.median(steps[:, 1] / steps[:, 0]))

    def __repr__(self) -> str:
        return f"<Scaling on {self.name}>"

    def _repr_html_(self) -> str:
        times = {(run.kernel, run.atoms): display.format_ms(run.kernel_ms) for run in self.runs}
        rows = [
            (f"{atoms:,}", *(times.get((kernel, atoms), "skipped") for kernel in self.kernels))
            for atoms in sorted({atoms for _, atoms in (*times, *self.skipped)})
        ]
        header = "Atoms", *self.kernels
        return display.join(
            display.html_table(header, rows, numeric=range(len(header))),
            display.note(f"Median kernel times for {self.name}, on {self.device}."),
        )


def measure_scaling(
    rt: Runtime,
    sizes: Iterable[int] | None = None,
    *,
    kernels: Iterable[str] | str | None = None,
    system: Callable[[int], System] = argon,
    settings: Settings | None = None,
    repeats: int = 5,
    longest_ms: float = 200.0,
) -> Scaling:
    """Time the force kernels on systems of growing size.

    Args:
        rt: the device.
        sizes: what `system` is called with. By default they double from 250.
        kernels: their names. By default, all-pairs and the device's cluster kernel.
        system: makes a `System` of a given size, as `oclnb.water` does.
        settings: the interactions. None stands for `Settings()`.
        repeats: timed launches at each size.
        longest_ms: once a kernel has two sizes, those that would take longer are skipped.

    Example:
        measure_scaling(rt, [1000, 4000, 16000]).exponent("all-pairs")
    """
    require_type(rt, Runtime, "a Runtime as the first argument")
    rt.require_results("times")
    check_samples(repeats)
    limit = float(floats("longest_ms", longest_ms, ()))
    if not callable(system):
        raise InputError("system must make a System of a given size, as oclnb.water does")
    if kernels is None:
        kernels = "all-pairs", default_kernel(rt.device)
    runs: dict[str, list[Timings]] = {
        kernel: [] for kernel in ([kernels] if isinstance(kernels, str) else kernels)
    }
    skipped = []
    for size in _sizes(rt, sizes):
        atoms = system(size)
        for kernel, done in runs.items():
            if done and done[-1].atoms == atoms.n_atoms:
                continue
            if _out_of_reach(kernel, done, atoms.n_atoms, limit):
                skipped.append((kernel, atoms.n_atoms))
                continue
            with rt.trace.paused():
                nonbonded = Nonbonded(rt, atoms, settings, kernel=kernel, terms=())
                done.append(nonbonded.time(repeats, stages=["kernel"]))
    timed = tuple(run for done in runs.values() for run in done)
    if not timed:
        raise InputError("nothing was timed: give a kernel, and a size that it can take")
    return Scaling(atoms.name, rt.device.name, timed, tuple(skipped))


def _sizes(rt: Runtime, sizes: Iterable[int] | None) -> list[int]:
    if sizes is None:
        return [250 * 2**n for n in range(8 if rt.device.kind == "cpu" else 11)]
    if not isinstance(sizes, Iterable):
        raise InputError(f"sizes must be a list, such as [1000, 4000], not {sizes!r}")
    return sorted({whole_number("a size", size, 1, MAX_ATOMS) for size in sizes})


def _out_of_reach(kernel: str, done: list[Timings], atoms: int, longest_ms: float) -> bool:
    quadratic = kernel == "all-pairs"
    if quadratic and atoms > MAX_ALL_PAIRS_ATOMS:
        return True
    if len(done) < 2:
        return False
    return done[-1].kernel_ms * (atoms / done[-1].atoms) ** (2 if quadratic else 1) > longest_ms
