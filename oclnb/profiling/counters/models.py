"""The makers' GPUs, each reduced to the figures that decide what an access costs."""

from __future__ import annotations

from dataclasses import dataclass

from oclnb.errors import InputError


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
    pairs_share_loads: bool
    source: str
    checked: str | None

    @property
    def caveat(self) -> str:
        """The sentence that goes with every display of its counts."""
        trust = f"was checked against {self.checked}" if self.checked else _UNCHECKED
        return f"These are counts under a model of {self.hardware}, not times. The model {trust}."

    def __repr__(self) -> str:
        return f"<GpuModel {self.name}>"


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
            pairs_share_loads=False,
            source="AMD's ROCm Compute Profiler manual, on the vector L1 cache and the LDS",
            checked=None,
        ),
        GpuModel(
            "intel",
            "Intel's Xe GPUs at SIMD width 16",
            lanes=16,
            warp="sub-group",
            sector=64,
            line=64,
            banks=16,
            pairs_share_loads=False,
            source="Intel's OpenCL Developer Guide for Processor Graphics, on memory access",
            checked=None,
        ),
    )
}
"""The models that `profile` takes, by name."""


def model_named(name: str) -> GpuModel:
    if not isinstance(name, str) or name.lower() not in MODELS:
        raise InputError(f"there is no model {name!r}; choose from {', '.join(MODELS)}")
    return MODELS[name.lower()]
