"""A short sweep that chooses the nonbonded kernel's defaults for one device."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from oclnb import display
from oclnb.forces import device_defaults
from oclnb.nonbonded import KERNELS, Calculation
from oclnb.opencl import Device, Runtime
from oclnb.physics import Settings, System, water
from oclnb.tuning.results import SweepResult
from oclnb.tuning.sweep import Sweep
from oclnb.workers.measurement import Measurement

# Enough to keep the device busy, and few enough for the float64 reference to take seconds.
_CPU_WATERS, _GPU_WATERS = 2000, 8000
# Besides having quartiles that do not overlap, a choice must be this much faster to be kept.
_LEAST_GAIN = 1.02


@dataclass(frozen=True, repr=False)
class DeviceTuning:
    """What `tune_device` found.

    Attributes:
        defines: the new defaults. Empty if nothing was clearly faster than the shipped ones.
        speed_up: the kernel's time with the shipped defaults over its time with these.
        sweep: every variant's times.
        path: the file that remembers the choice.
    """

    defines: dict[str, int]
    speed_up: float
    sweep: SweepResult
    path: Path

    def __repr__(self) -> str:
        return f"<DeviceTuning: {len(self.sweep.points)} variants tried>"

    def __str__(self) -> str:
        if not self.defines:
            return "The shipped defaults stay: no variant was clearly faster."
        chosen = ", ".join(f"{name}={value}" for name, value in self.defines.items())
        return f"From now on this device uses {chosen}, which is {self.speed_up:.2f} times as fast."

    def _repr_html_(self) -> str:
        return display.join(display.note(str(self)), self.sweep._repr_html_())


def tune_device(
    rt: Runtime, system: System | None = None, settings: Settings | None = None
) -> DeviceTuning:
    """Choose the nonbonded kernel's defaults for this device by a short sweep, and remember them.

    Every later calculation on the device starts from them, in any process, until its driver
    changes or `forget_tuning` is called. `defines=` still has the last word. Only a variant that
    gave the right forces can be chosen.

    Args:
        rt: the runtime whose device is tuned.
        system, settings: what to time; by default a box of water with Ewald's real-space part.

    Example:
        print(oclnb.tune_device(oclnb.Runtime()))
    """
    rt.require_results("times to sweep")
    if system is None:
        system = water(_CPU_WATERS if rt.device.kind == "cpu" else _GPU_WATERS)
        settings = settings or Settings(coulombtype="ewald")
    calculation = Calculation.of(rt, system, settings, terms=(), tuned=False)
    space = _choices(rt.device, calculation)
    sweep = Sweep(calculation, space, samples=31).run(rt)
    best = sweep.best
    as_shipped = {name: values[0] for name, values in space.items()}
    shipped = next(point for point in sweep.points if dict(point.variant) == as_shipped)
    speed_up = _clear_gain(shipped, best, sweep)
    variant: Any = best.variant if speed_up > 1 else as_shipped
    defines = {name: int(variant[name]) for name in space if variant[name] != as_shipped[name]}
    path = device_defaults.remember(rt.device, calculation.kernel, defines)
    return DeviceTuning(defines, speed_up, sweep, path)


def forget_tuning(rt: Runtime) -> None:
    """Go back to the shipped defaults, after `tune_device`.

    Args:
        rt: the runtime whose device was tuned.
    """
    for kernel in KERNELS:
        device_defaults.file_for(rt.device, kernel).unlink(missing_ok=True)


def _choices(device: Device, calculation: Calculation) -> dict[str, list[int]]:
    """The values to try, with the shipped one first.

    CLUSTER is left alone, because it also changes the search's time, which a sweep does not see.
    """
    fixed: Any = calculation.fixed_defines
    if calculation.kernel == "cpu-clusters":
        lanes = dict.fromkeys([fixed["NATIVE_LANES"], 8, 16])
        return {"LANES": [*lanes], "DIVIDE": [fixed["FAST_DIVIDER"], 1 - fixed["FAST_DIVIDER"]]}
    choices = {"GROUP": [32, 16, 64, 128]}
    if fixed["VENDOR_NVIDIA"]:  # Without vector atomics, fixed point can be the faster.
        choices["FLOAT_ATOMICS"] = [1, 0]
    elif "cl_khr_int64_base_atomics" in device.extensions:
        choices["WIDE_ATOMICS"] = [1, 0]
    return choices


def _clear_gain(shipped: Measurement, best: Measurement, sweep: SweepResult) -> float:
    """1 if the difference could be noise, and infinite if the shipped variant does not work."""
    if shipped.timing is None or best.timing is None:
        return float("inf")
    gain = shipped.timing.median(sweep.clock) / best.timing.median(sweep.clock)
    apart = best.timing.spread(sweep.clock)[1] < shipped.timing.spread(sweep.clock)[0]
    return gain if apart and gain >= _LEAST_GAIN else 1.0
