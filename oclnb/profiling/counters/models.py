"""The makers' GPUs, each reduced to the figures that decide what an access costs.

Only NVIDIA's model has been checked against hardware. Of the other chips' figures, these agree with
the makers' documents:

- Instinct MI210, with ROCm's GPU specifications and its Compute Profiler's manual: compute units,
  waves, registers, local memory, both caches, and lanes in a cycle.
- Radeon 780M, with ROCm's GPU specifications: compute units, registers, local memory and both
  caches. The registers and local memory there are taken to be for a pair of compute units.
- Iris Xe, with the oneAPI GPU Optimization Guide: compute units, sub-groups, registers, local
  memory, the shared cache, lanes in a cycle, and the largest group.

The rest are estimates that no document has confirmed:

- for all three, the memory's bytes in a cycle, the groups that a compute unit holds, and the most
  local memory of a group;
- for AMD's two, the largest group and the most registers of a work-item;
- the 780M's waves and lanes in a cycle, and its model's sector, line and banks;
- the Iris Xe's own cache.
"""

from __future__ import annotations

from dataclasses import dataclass

from oclnb.errors import InputError


@dataclass(frozen=True)
class Chip:
    """The one GPU that a model's occupancy and speed-ups are worked out for.

    Attributes:
        name: what it is sold as.
        units: its compute units. The next six figures are those of one.
        warps, groups: how many it can hold at once.
        registers: of 32 bits, for all lanes together.
        local_bytes: its local memory.
        cache_bytes: its own cache.
        issue_lanes: the lanes on which it runs an instruction in each cycle.
        item_registers: the most that one work-item can have.
        group_items, group_bytes: the most work-items and local memory that one group can have.
        shared_cache_bytes: the last cache before memory.
        bytes_per_cycle: what the whole chip gets from memory.
    """

    name: str
    units: int
    warps: int
    groups: int
    registers: int
    local_bytes: int
    cache_bytes: int
    issue_lanes: int
    item_registers: int
    group_items: int
    group_bytes: int
    shared_cache_bytes: int
    bytes_per_cycle: float


@dataclass(frozen=True, repr=False)
class GpuModel:
    """The rules by which a profile counts.

    Attributes:
        name: its key in `MODELS`.
        hardware: what it describes.
        lanes: the consecutive work-items of a group that run an instruction together.
        warp: the maker's word for these.
        sector: the bytes of global memory that are moved as one.
        line: the bytes of a cache line, which one look-up finds.
        banks: the number of banks of local memory, each 4 bytes wide.
        pairs_share_loads: whether a wide load from local memory serves twice as many lanes at a
            time if they read in pairs.
        crosses_wide_loads: whether local loads of 16 bytes serve lanes 0 to 3 with 20 to 23, 4 to
            7 with 16 to 19, and so on, in place of eight neighbours.
        stores_share_words: whether lanes that write the same local word take one turn together.
        constant_turns: whether constant memory serves one address at a time. Otherwise it is
            read as global memory is, a cache line at a time.
        chip: the GPU that its verdicts are for.
        source: where the figures come from.
        checked: the hardware whose counters it was compared with, or None.
    """

    name: str
    hardware: str
    lanes: int
    warp: str
    sector: int
    line: int
    banks: int
    chip: Chip
    source: str
    checked: str | None = None
    pairs_share_loads: bool = False
    crosses_wide_loads: bool = False
    stores_share_words: bool = True
    constant_turns: bool = False

    @property
    def caveat(self) -> str:
        """The sentence that goes with every display of its counts."""
        trust = f"was checked against {self.checked}" if self.checked else _UNCHECKED
        return f"These are counts under a model of {self.hardware}, not times. The model {trust}."

    def __repr__(self) -> str:
        return f"<GpuModel {self.name}>"


_KI = 1024
_UNCHECKED = "has not been checked against hardware; only NVIDIA's has"

MODELS = {
    model.name: model
    for model in (
        GpuModel(
            "nvidia",
            "NVIDIA's GPUs",
            lanes=32,
            warp="warp",
            sector=32,
            line=128,
            banks=32,
            pairs_share_loads=True,
            constant_turns=True,
            chip=Chip(
                "H100",
                units=132,
                warps=64,
                groups=32,
                registers=64 * _KI,
                local_bytes=228 * _KI,
                cache_bytes=224 * _KI,
                issue_lanes=128,
                item_registers=255,
                group_items=1024,
                group_bytes=48 * _KI,
                shared_cache_bytes=50 * _KI**2,
                bytes_per_cycle=1570,
            ),
            source="Measurements with Nsight Compute, by benchmarks/hardware_counters.py",
            checked="the counters of an H100",
        ),
        GpuModel(
            "amd",
            "AMD's GCN and CDNA GPUs",
            lanes=64,
            warp="wave",
            sector=64,
            line=64,
            banks=32,
            crosses_wide_loads=True,
            chip=Chip(
                "Instinct MI210",
                units=104,
                warps=32,
                groups=32,
                registers=128 * _KI,
                local_bytes=64 * _KI,
                cache_bytes=16 * _KI,
                issue_lanes=64,
                item_registers=256,
                group_items=1024,
                group_bytes=64 * _KI,
                shared_cache_bytes=8 * _KI**2,
                bytes_per_cycle=800,
            ),
            source="AMD's ROCm Compute Profiler manual, on the vector L1 cache and the LDS",
        ),
        GpuModel(
            "intel",
            "Intel's Xe GPUs at SIMD width 16",
            lanes=16,
            warp="sub-group",
            sector=64,
            line=64,
            banks=16,
            stores_share_words=False,
            chip=Chip(
                "Iris Xe",
                units=6,
                warps=112,
                groups=64,
                registers=112 * _KI,
                local_bytes=128 * _KI,
                cache_bytes=32 * _KI,
                issue_lanes=128,
                item_registers=64,
                group_items=512,
                group_bytes=64 * _KI,
                shared_cache_bytes=3840 * _KI,
                bytes_per_cycle=45,
            ),
            source="Intel's OpenCL Developer Guide for Processor Graphics, on memory access",
        ),
        GpuModel(
            "rdna",
            "AMD's RDNA GPUs with waves of 32",
            lanes=32,
            warp="wave",
            sector=64,
            line=128,
            banks=32,
            chip=Chip(
                "Radeon 780M",
                units=12,
                warps=32,
                groups=16,
                registers=64 * _KI,
                local_bytes=64 * _KI,
                cache_bytes=32 * _KI,
                issue_lanes=64,
                item_registers=256,
                group_items=1024,
                group_bytes=64 * _KI,
                shared_cache_bytes=2 * _KI**2,
                bytes_per_cycle=30,
            ),
            source="ROCm's GPU specifications; the sector, line and banks are estimates",
        ),
    )
}
"""The models that `profile` takes, by name."""


def model_named(name: str) -> GpuModel:
    if not isinstance(name, str) or name.lower() not in MODELS:
        raise InputError(f"there is no model {name!r}; choose from {', '.join(MODELS)}")
    return MODELS[name.lower()]


def model_for(workload: object, name: str | None) -> GpuModel:
    """The model of that name. Without one it is NVIDIA's, unless the workload needs wider warps."""
    needs_waves = getattr(workload, "lock_step", None) == MODELS["amd"].lanes
    return model_named(("amd" if needs_waves else "nvidia") if name is None else name)
