"""Kernels placed under the two limits of a device: its arithmetic and its memory."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from oclnb import display
from oclnb.errors import InputError, require_type
from oclnb.nonbonded import Nonbonded
from oclnb.nonbonded.programs import default_kernel
from oclnb.opencl import Runtime
from oclnb.opencl.timing import check_samples
from oclnb.physics import water
from oclnb.physics.arrays import floats
from oclnb.profiling.counters.profiler import profile
from oclnb.profiling.peaks import peak_bandwidth, peak_flops
from oclnb.profiling.work import flops, memory_bytes
from oclnb.workers import run_isolated
from oclnb.workloads import Workload, WorkloadLike, as_workload
from oclnb.workloads.space import format_variant


@dataclass(frozen=True)
class RooflinePoint:
    """One run of a kernel. Make your own to place a kernel whose work you have counted.

    Attributes:
        label: its name in tables and legends.
        flops: the floating-point operations of the run.
        nbytes: the bytes that it reads and writes.
        ms: its time, in ms.
    """

    label: str
    flops: float
    nbytes: float
    ms: float

    def __post_init__(self) -> None:
        for name in ("flops", "nbytes", "ms"):
            if not float(floats(name, getattr(self, name), ())) > 0:
                raise InputError(f"{name} of {self.label!r} must be positive")

    @property
    def intensity(self) -> float:
        """Operations per byte."""
        return self.flops / self.nbytes

    @property
    def rate(self) -> float:
        """Operations per second."""
        return self.flops / (self.ms / 1e3)

    def __repr__(self) -> str:
        return f"<RooflinePoint: {self.label}>"


@dataclass(frozen=True, repr=False)
class Roofline:
    """The two measured limits of a device, and kernels placed under them.

    Attributes:
        device: its name.
        peak_flops: float32 operations per second.
        bandwidth: bytes per second.
        points: the kernels.
    """

    device: str
    peak_flops: float
    bandwidth: float
    points: tuple[RooflinePoint, ...]

    @property
    def ridge(self) -> float:
        """The intensity above which arithmetic is the limit, and below which memory is."""
        return self.peak_flops / self.bandwidth

    def ceiling(self, intensity: float) -> float:
        """The most operations per second that can be reached at `intensity` operations a byte."""
        return min(self.peak_flops, self.bandwidth * intensity)

    def fraction(self, point: RooflinePoint) -> float:
        """The share of its ceiling that the kernel `point` reaches."""
        return point.rate / self.ceiling(point.intensity)

    def __repr__(self) -> str:
        return f"<Roofline with {display.format_count(len(self.points), 'kernel')}>"

    def _repr_html_(self) -> str:
        rows = [
            (
                point.label,
                display.format_ms(point.ms),
                f"{point.intensity:,.1f}",
                f"{point.rate / 1e9:,.1f}",
                f"{self.fraction(point):.0%}",
                "arithmetic" if point.intensity >= self.ridge else "memory",
            )
            for point in self.points
        ]
        header = "Kernel", "Time", "FLOP/byte", "GFLOP/s", "Of its ceiling", "Ceiling"
        peaks = f"{self.peak_flops / 1e9:,.0f} GFLOP/s and {self.bandwidth / 1e9:,.0f} GB/s"
        return display.html_table(
            header, rows, caption=f"{peaks}, measured on {self.device}", numeric=range(1, 5)
        )


Runs = WorkloadLike | Iterable[WorkloadLike | RooflinePoint] | Mapping[str, WorkloadLike]


def measure_roofline(rt: Runtime, runs: Runs | None = None, *, repeats: int = 10) -> Roofline:
    """Measure a device's two peaks, and time kernels on it.

    Args:
        rt: the device.
        runs: a `KernelWorkload` or a `Nonbonded`, a list of them and of `RooflinePoint`s, or a
            mapping from labels to them. By default, the all-pairs and the cluster kernel on 3,000
            atoms of water. A `KernelWorkload`'s operations and bytes are counted by `profile`.
        repeats: timed launches of each kernel.
    """
    require_type(rt, Runtime, "a Runtime as the first argument")
    rt.require_results("roofline")
    check_samples(repeats)
    if runs is None:
        system = water(1000)
        runs = [Nonbonded(rt, system, kernel=k) for k in ("all-pairs", default_kernel(rt.device))]
    labelled: Iterable[tuple[str | None, WorkloadLike | RooflinePoint]]
    if isinstance(runs, Mapping):
        labelled = runs.items()
    else:
        labelled = [(None, run) for run in (runs if isinstance(runs, Iterable) else [runs])]
    points = tuple(
        run if isinstance(run, RooflinePoint) else _measure(rt, run, label, repeats)
        for label, run in labelled
    )
    return Roofline(rt.device.name, peak_flops(rt), peak_bandwidth(rt), points)


def _measure(rt: Runtime, run: WorkloadLike, label: str | None, repeats: int) -> RooflinePoint:
    if isinstance(run, Nonbonded):
        return _measure_forces(rt, run, label, repeats)
    return _measure_workload(rt, as_workload(run), label, repeats)


def _measure_workload(rt: Runtime, run: Workload, label: str | None, repeats: int) -> RooflinePoint:
    """A kernel with no arithmetic on floats, such as a transpose, is placed by that on integers."""
    counted = profile(rt, run)
    if label is None:
        label = ", ".join(filter(None, [counted.kernel, format_variant(run.request.all_defines)]))
    operations = counted.totals["float_operations"]
    if not operations:
        operations = counted.totals["integer_operations"]
        label = f"{label} (integer operations)" if operations else label
    if not operations:  # One for each word that it moves puts it under the memory's roof.
        operations, label = counted.traffic // 4, f"{label} (words moved)"
    if (timing := run_isolated(rt, run, samples=repeats).timing) is None:
        raise InputError(f"{counted.kernel} needs lock-step, so {rt.device.name} cannot time it")
    return RooflinePoint(str(label), operations, counted.traffic, timing.median())


def _measure_forces(rt: Runtime, run: Nonbonded, label: str | None, repeats: int) -> RooflinePoint:
    if run.rt.device.id != rt.device.id:
        raise InputError(f"{run!r} runs on {run.rt.device.name}, not on {rt.device.name}")
    if label is None:
        tuned = {k: v for k, v in run.request.all_defines.items() if k not in run.fixed_defines}
        label = ", ".join([run.kernel, *(f"{name}={value}" for name, value in tuned.items())])
    with run.rt.trace.paused():
        ms = run.time(repeats, stages=["kernel"]).kernel_ms
        return RooflinePoint(str(label), flops(run), memory_bytes(run), ms)
