"""What a silent driver would have said: Intel's rules, applied to another device's properties."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, NamedTuple

from oclnb.hints.catalogue import KINDS, transfer_kind
from oclnb.hints.kinds import Kind

CACHE_LINE = 64
PAGE = 4096

Backing = Literal["driver", "copied", "host"]


@dataclass(frozen=True)
class MemoryModel:
    """Whether a device shares the host's memory, and at which addresses it can.

    `maps_copy` is for Intel's GPUs since Meteor Lake: they share an aligned host array, but keep
    a buffer that the driver allocated where the host does not look, so that mapping it copies.
    `staging` is for those since Lunar Lake, which pass each non-blocking read or write through a
    buffer of their own.
    """

    unified: bool
    alignment: int = CACHE_LINE
    intel_gpu: bool = False
    maps_copy: bool = False
    staging: bool = False


@dataclass(eq=False)
class MemorySpec:
    """How a buffer, image or SVM block was made. It holds none of their memory.

    `address` is where the host sees the object's first byte, once that is known.
    `shape`, `dtype` and `channels` are for images.
    """

    name: str
    nbytes: int
    type: Literal["buffer", "image", "svm"] = "buffer"
    backing: Backing = "driver"
    pinned: bool = False
    access: str = "rw"
    address: int | None = None
    parent: MemorySpec | None = None
    origin: int = 0
    shape: tuple[int, ...] = ()
    dtype: str = ""
    channels: int = 1
    fine_grained: bool = False


class Rectangle(NamedTuple):
    """A block as OpenCL describes it: x first and in bytes, then rows and slices."""

    buffer_origin: tuple[int, ...]
    host_origin: tuple[int, ...]
    region: tuple[int, ...]
    buffer_pitches: tuple[int, ...]
    host_pitches: tuple[int, ...]

    @property
    def host_extent(self) -> int:
        """How many bytes of the host array lie before the block's end."""
        last = (at + size - 1 for at, size in zip(self.host_origin, self.region, strict=True))
        return 1 + sum(at * pitch for at, pitch in zip(last, (1, *self.host_pitches), strict=True))

    @property
    def shift(self) -> int:
        """How many bytes further into the buffer the block starts than into the host array."""
        buffer = zip(self.buffer_origin, (1, *self.buffer_pitches), strict=False)
        host = zip(self.host_origin, (1, *self.host_pitches), strict=False)
        return sum(at * pitch for at, pitch in buffer) - sum(at * pitch for at, pitch in host)


class TransferSpec(NamedTuple):
    """How a read, write, map or unmap was asked for.

    `page_offset` is the host array's address within its page. `in_place` says that the array is
    the very memory being transferred. `mode` is a map's "r", "w" or "rw".
    `region` is the block of pixels moved to or from an image.
    """

    memory: MemorySpec
    nbytes: int
    offset: int = 0
    page_offset: int = 0
    in_place: bool = False
    blocking: bool = True
    mode: str = ""
    rectangle: Rectangle | None = None
    region: tuple[int, ...] = ()

    def with_host_array(self, address: int, *, blocking: bool) -> TransferSpec:
        """This read or write, as made with the host array that starts at `address`."""
        shift = self.rectangle.shift if self.rectangle else self.offset
        in_place = address - shift == self.memory.address
        return self._replace(page_offset=address % PAGE, in_place=in_place, blocking=blocking)


class Estimate(NamedTuple):
    copies: bool | None
    kinds: tuple[Kind, ...] = ()


def shares_memory(memory: MemorySpec, model: MemoryModel) -> bool:
    """Whether host and device see the same bytes. Never promised without unified memory."""
    if memory.parent is not None:
        return shares_memory(memory.parent, model)
    if not model.unified or _tiled(memory):
        return False
    if memory.backing != "host":
        return not (model.maps_copy and memory.type == "buffer")
    return (memory.address or 0) % model.alignment == 0 and memory.nbytes % CACHE_LINE == 0


def estimate_creation(memory: MemorySpec, model: MemoryModel) -> Estimate:
    shared = shares_memory(memory, model)
    copies = {"copied": True, "host": not shared}.get(memory.backing)
    if memory.parent is not None:
        copies, name = None, "SUBBUFFER_SHARES_MEMORY"
    elif memory.type == "svm":
        name = "CL_SVM_ALLOC_MEETS_ALIGNMENT_RESTRICTIONS" if shared else ""
    elif memory.type == "image":
        name = "CL_IMAGE_MEETS_ALIGNMENT_RESTRICTIONS" if shared else ""
    elif memory.backing == "host":
        name = f"CL_BUFFER_{'MEETS' if shared else 'DOESNT_MEET'}_ALIGNMENT_RESTRICTIONS"
    else:
        name = "CL_BUFFER_NEEDS_ALLOCATE_MEMORY"
    return Estimate(copies, (KINDS[name],) if name else ())


def estimate_transfer(action: str, transfer: TransferSpec, model: MemoryModel) -> Estimate:
    """The verdict on a "read", "write", "map" or "unmap"."""
    memory = transfer.memory
    shared = shares_memory(memory, model)
    command = f"{action}_{memory.type}{'_rect' if transfer.rectangle else ''}"
    if action == "map":
        copies = not shared
    elif action == "unmap":
        # After a mere read there is nothing to send back. Where the host does the copying
        # itself, the driver counts it all the same.
        by_host = model.unified and memory.backing == "host" and not _tiled(memory)
        if transfer.mode == "r" and not (shared or by_host):
            return Estimate(None)
        copies, command = not shared, "unmap_mem_object"
    else:
        staged = model.staging and not transfer.blocking and not transfer.rectangle
        copies = staged or not (shared and transfer.in_place)
    if memory.type == "svm":
        kind = transfer_kind("svm_map", copies) if action == "map" else None
        return Estimate(copies, (kind,) if kind else ())
    kinds = [transfer_kind(command, copies)]
    if action == "read" and copies and _written_uncached(transfer, model):
        kinds.append(KINDS[f"CL_ENQUEUE_{command.upper()}_DOESNT_MEET_ALIGNMENT_RESTRICTIONS"])
    return Estimate(copies, tuple(kind for kind in kinds if kind))


def _tiled(memory: MemorySpec) -> bool:
    return memory.type == "image" and len(memory.shape) > 1


def _written_uncached(read: TransferSpec, model: MemoryModel) -> bool:
    """A quirk of Intel's GPUs, which plain blocking reads escape: the host does those itself."""
    by_host = model.unified and read.blocking and not read.rectangle and not read.region
    misaligned = read.page_offset % CACHE_LINE or read.nbytes % CACHE_LINE
    return model.intel_gpu and bool(misaligned) and not by_host
