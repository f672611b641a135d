"""The most arithmetic and the most memory traffic that a device can do, as measured on it."""

from __future__ import annotations

import numpy as np

from oclnb.errors import CheckError
from oclnb.nonbonded.programs import device_defines
from oclnb.opencl import Buffer, Launch, Runtime
from oclnb.opencl.timing import time_launches

_CHAINS, _TURNS = 12, 8
_LAUNCH_MS = 25  # Long against a launch's overhead, and short against a desktop's patience.
_REPEATS = 6
_FLOATS_PER_ROUND = 16  # that a work-item of the memory kernel reads
_STREAMED_BYTES = 512 << 20  # Several times the largest caches.


def peak_flops(rt: Runtime) -> float:
    """Float32 operations per second, from independent chains of multiply-adds.

    Args:
        rt: the device to measure.
    """
    rt.require_results("peak rate")
    lanes, items, _ = _shape(rt)
    with rt.trace.paused():
        sums = rt.buffer("sums", 4 * lanes * items)
        launch, rounds = _bind(rt, "arithmetic", sums, 0.5, 1), 16
        launch.set("rounds", rounds)
        while (ms := _fastest(launch, 1)) < _LAUNCH_MS / 2 and rounds < 2**24:
            rounds = round(rounds * _LAUNCH_MS / max(ms, _LAUNCH_MS / 16))
            launch.set("rounds", rounds)
        ms = _fastest(launch, _REPEATS)
        _check(sums, lanes * items, _CHAINS, "arithmetic")
    return 2 * _CHAINS * _TURNS * rounds * lanes * items / (ms / 1e3)


def peak_bandwidth(rt: Runtime) -> float:
    """Bytes per second, from reading a buffer that is too large for the caches.

    Args:
        rt: the device to measure.
    """
    rt.require_results("peak bandwidth")
    _, items, _ = _shape(rt)
    device, per_round = rt.device.cl, 4 * _FLOATS_PER_ROUND * items
    room = min(_STREAMED_BYTES, device.max_mem_alloc_size, device.global_mem_size // 8)
    rounds = max(room // per_round, 1)
    with rt.trace.paused():
        sums, values = rt.buffer("sums", 4 * items), rt.buffer("values", rounds * per_round)
        try:
            values.fill(np.float32(1))  # Untouched pages might all be one page of zeros.
            ms = _fastest(_bind(rt, "memory", sums, values, rounds), _REPEATS)
            _check(sums, items, _FLOATS_PER_ROUND * rounds, "memory")
        finally:
            values.release()
    return rounds * per_round / (ms / 1e3)


def _shape(rt: Runtime) -> tuple[int, int, int]:
    """The vector width, the work-items that fill the device, and those in a group."""
    device, lanes = rt.device.cl, device_defines(rt.device).get("NATIVE_LANES", 1)
    group, groups = (1, 64) if lanes > 1 else (min(256, device.max_work_group_size), 16)
    return lanes, group * groups * device.max_compute_units, group


def _bind(rt: Runtime, name: str, *arguments: object) -> Launch:
    lanes, items, group = _shape(rt)
    defines = {"LANES": lanes, "CHAINS": _CHAINS, "TURNS": _TURNS}
    return rt.build("peaks/peaks.cl", defines=defines).kernel(name).bind(items, group, *arguments)


def _fastest(launch: Launch, repeats: int) -> float:
    return min(time_launches(lambda: [launch()], repeats).samples())


def _check(sums: Buffer, count: int, expected: float, kernel: str) -> None:
    """A kernel that left its work undone would look fast."""
    if not np.allclose(sums.read(np.float32)[:count], expected, rtol=1e-4):
        raise CheckError(f"the {kernel} kernel gave wrong sums, so its speed means nothing")
