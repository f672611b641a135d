"""What each virtual device says about itself."""

from __future__ import annotations

import os
import struct
from dataclasses import dataclass
from functools import cached_property

import pyopencl as cl

from oclnb.emulator import EXTENSIONS
from oclnb.errors import InputError
from oclnb.opencl.hardware.selection import VIRTUAL_DEVICES
from oclnb.profiling.counters.models import MODELS, GpuModel

_VERSION = "OpenCL 3.0 oclnb"  # In 3.0, all that the emulator lacks is optional.
_LANGUAGES = ((1, 0), (1, 1), (1, 2), (3, 0))
_FULL_PRECISION = 0x3F  # Denormals, infinities, three ways of rounding, and a fused multiply-add.
_COMPUTE_CAPABILITY, _AMD_BOARD_NAME, _AMD_TOPOLOGY = 0x4000, 0x4038, 0x4037


def uint(*numbers: int) -> bytes:
    """As a query answers with `cl_uint` or `cl_int`."""
    return struct.pack(f"{len(numbers)}I", *(number & 0xFFFFFFFF for number in numbers))


def ulong(*numbers: int) -> bytes:
    """As a query answers with `cl_ulong`, `size_t` or a handle."""
    return struct.pack(f"{len(numbers)}Q", *numbers)


def string(text: str) -> bytes:
    return text.encode(errors="replace") + b"\0"


def _named_versions(*entries: tuple[str, int, int]) -> bytes:
    packed = (struct.pack("I64s", a << 22 | b << 12, name.encode()) for name, a, b in entries)
    return b"".join(packed)


@dataclass(frozen=True)
class Pose:
    """A virtual device.

    Attributes:
        selector: what `--device` calls it.
        model: gives the width of a warp, the limits of a work-group, and the costs.
        maker: the maker's short name.
        vendor, vendor_id: by which programs choose their kernels.
        query_extension: the maker's extension with further queries.
    """

    selector: str
    model: GpuModel
    maker: str
    vendor: str
    vendor_id: int
    query_extension: str

    @property
    def name(self) -> str:
        return f"Virtual {self.maker} GPU"

    @property
    def has_uneven_groups(self) -> bool:
        """Whether a launch's last work-group may be smaller, as with that maker's own driver."""
        return self.maker == "AMD"

    @cached_property
    def platform_answers(self) -> dict[int, bytes]:
        info = cl.platform_info
        return {
            info.NAME: string(f"oclnb's virtual {self.maker} platform"),
            info.VENDOR: string(self.vendor),
            info.VERSION: string(_VERSION),
            info.PROFILE: string("FULL_PROFILE"),
            info.EXTENSIONS: string("cl_khr_icd"),
            0x0905: ulong(0),  # HOST_TIMER_RESOLUTION
            0x0906: uint(3 << 22),  # NUMERIC_VERSION
            0x0907: _named_versions(("cl_khr_icd", 1, 0)),  # EXTENSIONS_WITH_VERSION
        }

    @cached_property
    def device_answers(self) -> dict[int, bytes]:
        """Queries of the core that are not here, such as the size of memory, go to the driver."""
        chip, lanes = self.model.chip, self.model.lanes
        extensions = [*EXTENSIONS, self.query_extension]
        features = ("__opencl_c_images", "__opencl_c_int64", "__opencl_c_fp64")
        named = {
            "TYPE": ulong(cl.device_type.GPU),
            "NAME": string(self.name),
            "VENDOR": string(self.vendor),
            "VENDOR_ID": uint(self.vendor_id),
            "VERSION": string(_VERSION),
            "DRIVER_VERSION": string("1.0"),
            "OPENCL_C_VERSION": string("OpenCL C 1.2 "),
            "EXTENSIONS": string(" ".join(extensions)),
            "BUILT_IN_KERNELS": string(""),
            "MAX_COMPUTE_UNITS": uint(chip.units),
            "MAX_CLOCK_FREQUENCY": uint(1500),
            "MAX_WORK_GROUP_SIZE": ulong(chip.group_items),
            "MAX_WORK_ITEM_SIZES": ulong(*[chip.group_items] * 3),
            "MAX_CONSTANT_BUFFER_SIZE": ulong(1 << 16),
            "LOCAL_MEM_TYPE": uint(cl.device_local_mem_type.LOCAL),
            "LOCAL_MEM_SIZE": ulong(chip.group_bytes),
            "GLOBAL_MEM_CACHELINE_SIZE": uint(self.model.line),
            "GLOBAL_MEM_CACHE_SIZE": ulong(chip.shared_cache_bytes),
            "HOST_UNIFIED_MEMORY": uint(False),
            "SINGLE_FP_CONFIG": ulong(_FULL_PRECISION),
            "DOUBLE_FP_CONFIG": ulong(_FULL_PRECISION),
            "HALF_FP_CONFIG": ulong(_FULL_PRECISION),
            "EXECUTION_CAPABILITIES": ulong(cl.device_exec_capabilities.KERNEL),
            "PARTITION_MAX_SUB_DEVICES": uint(0),
            "PARTITION_PROPERTIES": ulong(0),
        }
        for kind in ("CHAR", "SHORT", "INT", "LONG", "FLOAT", "DOUBLE", "HALF"):
            named[f"PREFERRED_VECTOR_WIDTH_{kind}"] = named[f"NATIVE_VECTOR_WIDTH_{kind}"] = uint(1)
        answers = {getattr(cl.device_info, name): value for name, value in named.items()}
        # pyopencl names the queries of OpenCL 2 and 3 only if it was built for those.
        answers |= {
            0x104D: ulong(0),  # MAX_GLOBAL_VARIABLE_SIZE
            0x1053: ulong(0),  # SVM_CAPABILITIES
            0x105B: string(""),  # IL_VERSION
            0x105C: uint(chip.group_items // lanes),  # MAX_NUM_SUB_GROUPS
            0x105E: uint(3 << 22),  # NUMERIC_VERSION
            0x1060: _named_versions(*((name, 1, 0) for name in extensions)),
            0x1061: b"",  # ILS_WITH_VERSION
            0x1062: b"",  # BUILT_IN_KERNELS_WITH_VERSION
            0x1065: uint(self.has_uneven_groups),  # NON_UNIFORM_WORK_GROUP_SUPPORT
            0x1066: _named_versions(*(("OpenCL C", *version) for version in _LANGUAGES)),
            0x1067: ulong(lanes),  # PREFERRED_WORK_GROUP_SIZE_MULTIPLE
            0x106F: _named_versions(*((name, 3, 0) for name in features)),
            0x1070: ulong(0),  # DEVICE_ENQUEUE_CAPABILITIES
            0x1071: uint(False),  # PIPE_SUPPORT
        }
        return answers | (self._nvidias() if self.maker == "NVIDIA" else self._amds())

    def _nvidias(self) -> dict[int, bytes]:
        # From 7.0 on, GROMACS refuses the device, and OpenMM writes NVIDIA's assembly.
        major, minor, copies_overlap, watchdog, integrated, copy_engines = 6, 0, 1, 0, 0, 2
        values = (
            *(major, minor, self.model.chip.registers, self.model.lanes),
            *(copies_overlap, watchdog, integrated, copy_engines),
            *(0, 0, 0),  # Its place on the PCI bus.
        )
        return {name: uint(value) for name, value in enumerate(values, _COMPUTE_CAPABILITY)}

    def _amds(self) -> dict[int, bytes]:
        model = self.model
        return {
            _AMD_TOPOLOGY: bytes(24),
            _AMD_BOARD_NAME: string(self.name),
            0x4030: ulong(256),  # PREFERRED_WORK_GROUP_SIZE
            0x4031: ulong(model.chip.group_items),  # MAX_WORK_GROUP_SIZE
            0x4040: uint(4),  # SIMD_PER_COMPUTE_UNIT
            0x4041: uint(16),  # SIMD_WIDTH
            0x4042: uint(1),  # SIMD_INSTRUCTION_WIDTH
            0x4043: uint(model.lanes),  # WAVEFRONT_WIDTH
            0x4047: uint(model.chip.local_bytes),  # LOCAL_MEM_SIZE_PER_COMPUTE_UNIT
            0x4048: uint(model.banks),  # LOCAL_MEM_BANKS
            0x404A: uint(9),  # GFXIP_MAJOR
            0x404B: uint(0),  # GFXIP_MINOR
        }


_NVIDIA, _AMD = VIRTUAL_DEVICES
POSES = {
    _NVIDIA: Pose(
        _NVIDIA,
        MODELS["nvidia"],
        maker="NVIDIA",
        vendor="NVIDIA Corporation",
        vendor_id=0x10DE,
        query_extension="cl_nv_device_attribute_query",
    ),
    _AMD: Pose(
        _AMD,
        MODELS["amd"],
        maker="AMD",
        vendor="Advanced Micro Devices, Inc.",
        vendor_id=0x1002,
        query_extension="cl_amd_device_attribute_query",
    ),
}


def pose_named(wish: object) -> Pose | None:
    """The virtual device that `wish` names, if any. None stands for the OCLNB_DEVICE variable."""
    wish = os.environ.get("OCLNB_DEVICE") if wish is None else wish
    if not isinstance(wish, str) or not (name := wish.strip().lower()).startswith("virtual-"):
        return None
    if name not in POSES:
        raise InputError(f"there is no device {wish!r}; the virtual ones are {' and '.join(POSES)}")
    return POSES[name]
