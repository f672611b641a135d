"""The 41 kinds of hint that Intel's GPU driver sends, each declared once, under Intel's name."""

from __future__ import annotations

import copyreg
import difflib
from collections.abc import Mapping
from dataclasses import replace
from types import MappingProxyType

from oclnb.errors import InputError
from oclnb.hints.kinds import Kind

_NOTHING = "Nothing to do."
_ALIGN = "Allocate the host array with oclnb.aligned_empty."
_MAP = (
    "Transfer less, or less often. Where the device shares memory with the host, "
    "map the buffer instead."
)
_MISALIGNED = "...aligned to <size_alignment> ...aligned to <alignment>"
_UNCACHED = (
    "The destination starts or ends inside a cache line, so the GPU writes it "
    "with its L3 cache turned off."
)
_IN_PLACE = "The host array is the object's own storage, so there was nothing to move."
_COMPRESSED = "Lossless compression saves device bandwidth, but the host cannot read it in place."
_PLAIN = "It is stored as it is. Small objects and those shared with the host usually are."

# fmt: off
_DECLARED = (
    Kind("CL_BUFFER_DOESNT_MEET_ALIGNMENT_RESTRICTIONS", "allocation", "bad", True,
         "clCreateBuffer with pointer <pointer> and size <size> doesn't meet" + _MISALIGNED,
         "the buffer cannot share the host array",
         "The driver keeps a second copy of the array, and every map and unmap brings one of the "
         "two up to date.",
         "Allocate the array with oclnb.aligned_empty, and make its size a multiple of 64 bytes. "
         "A card with its own memory copies whatever the alignment."),
    Kind("CL_BUFFER_MEETS_ALIGNMENT_RESTRICTIONS", "allocation", "good", False,
         "clCreateBuffer with pointer <pointer> and size <size> meets",
         "the buffer shares memory with the host",
         "Host and device see the same bytes. With CL_MEM_COPY_HOST_PTR, the first contents are "
         "still copied in once.",
         "Map the buffer to reach its data; a read or write with another array still copies."),
    Kind("CL_BUFFER_NEEDS_ALLOCATE_MEMORY", "allocation", "good", None,
         "clCreateBuffer needs to allocate",
         "the driver allocated the buffer's memory",
         "No host array backs the buffer. Where the device shares memory with the host, it can "
         "be mapped without a copy.",
         "Create buffers once, outside loops."),
    Kind("CL_IMAGE_MEETS_ALIGNMENT_RESTRICTIONS", "allocation", "good", False,
         "clCreateImage with pointer <pointer> meets",
         "the image shares memory with the host",
         "The array's layout suits the device, which uses it as the image.", _NOTHING),
    Kind("SUBBUFFER_SHARES_MEMORY", "allocation", "good", None,
         "Subbuffer created from buffer <handle> ",
         "the sub-buffer is a view of its parent",
         "A sub-buffer has no memory of its own.", _NOTHING),
    Kind("CL_SVM_ALLOC_MEETS_ALIGNMENT_RESTRICTIONS", "allocation", "good", None,
         "clSVMAlloc with pointer <pointer> and size <size> meets",
         "the shared virtual memory is aligned",
         "The driver chose the address, so it suits the device.", _NOTHING),

    Kind("CL_ENQUEUE_READ_BUFFER_REQUIRES_COPY_DATA", "transfer", "bad", True,
         "clEnqueueReadBuffer call on a buffer <handle> with pointer <pointer> will require",
         "the read copies",
         "The bytes went from the buffer into a separate host array.", _MAP),
    Kind("CL_ENQUEUE_READ_BUFFER_DOESNT_REQUIRE_COPY_DATA", "transfer", "good", False,
         "clEnqueueReadBuffer call on a buffer <handle> with pointer <pointer> will not",
         "the read needs no copy", _IN_PLACE, _NOTHING),
    Kind("CL_ENQUEUE_READ_BUFFER_RECT_REQUIRES_COPY_DATA", "transfer", "bad", True,
         "clEnqueueReadBufferRect call on a buffer <handle> with pointer <pointer> will require",
         "the rectangle read copies",
         "The block went, row by row, from the buffer into a separate host array.", _MAP),
    Kind("CL_ENQUEUE_READ_BUFFER_RECT_DOESNT_REQUIRES_COPY_DATA", "transfer", "good", False,
         "clEnqueueReadBufferRect call on a buffer <handle> with pointer <pointer> will not",
         "the rectangle read needs no copy", _IN_PLACE, _NOTHING),
    Kind("CL_ENQUEUE_WRITE_BUFFER_REQUIRES_COPY_DATA", "transfer", "bad", True,
         "clEnqueueWriteBuffer call on a buffer <handle> require",
         "the write copies",
         "The bytes went from a separate host array into the buffer. The driver rates this bad "
         "or neutral by the path it takes; both copy.", _MAP),
    Kind("CL_ENQUEUE_WRITE_BUFFER_DOESNT_REQUIRE_COPY_DATA", "transfer", "good", False,
         "clEnqueueWriteBuffer call on a buffer <handle> with pointer <pointer> will not",
         "the write needs no copy", _IN_PLACE, _NOTHING),
    Kind("CL_ENQUEUE_WRITE_BUFFER_RECT_REQUIRES_COPY_DATA", "transfer", "neutral", True,
         "clEnqueueWriteBufferRect call on a buffer <handle> require",
         "the rectangle write copies",
         "The block went, row by row, from a separate host array into the buffer.", _MAP),
    Kind("CL_ENQUEUE_WRITE_BUFFER_RECT_DOESNT_REQUIRE_COPY_DATA", "transfer", "good", False,
         "clEnqueueWriteBufferRect call on a buffer <handle> will not",
         "the rectangle write needs no copy", _IN_PLACE, _NOTHING),
    Kind("CL_ENQUEUE_READ_IMAGE_DOESNT_REQUIRES_COPY_DATA", "transfer", "good", False,
         "clEnqueueReadImage call on an image <handle> will not",
         "the image read needs no copy", _IN_PLACE, _NOTHING),
    Kind("CL_ENQUEUE_WRITE_IMAGE_REQUIRES_COPY_DATA", "transfer", "neutral", True,
         "clEnqueueWriteImage call on an image <handle> require",
         "the image write copies",
         "The pixels were copied, and usually rearranged into the device's tiled layout.",
         "Upload once and reuse the image. Use a buffer if the kernel needs no sampler."),
    Kind("CL_ENQUEUE_WRITE_IMAGE_DOESNT_REQUIRES_COPY_DATA", "transfer", "good", False,
         "clEnqueueWriteImage call on an image <handle> will not",
         "the image write needs no copy", _IN_PLACE, _NOTHING),
    Kind("CL_ENQUEUE_MAP_BUFFER_REQUIRES_COPY_DATA", "transfer", "bad", True,
         "clEnqueueMapBuffer call on a buffer <handle> will require",
         "the map copies",
         "The buffer lives where the host cannot see it, so the mapped array is a copy.",
         "Align the host array, or let the driver allocate the buffer. On a card with its own "
         "memory, map only the part that you need."),
    Kind("CL_ENQUEUE_MAP_BUFFER_DOESNT_REQUIRE_COPY_DATA", "transfer", "good", False,
         "clEnqueueMapBuffer call on a buffer <handle> will not",
         "the map needs no copy", "The mapped array is the buffer itself.", _NOTHING),
    Kind("CL_ENQUEUE_MAP_IMAGE_REQUIRES_COPY_DATA", "transfer", "bad", True,
         "clEnqueueMapImage call on an image <handle> will require",
         "the image map copies",
         "The image is not stored as plain rows in host memory, so the mapped array is a copy.",
         "Keep data that the host visits often in a buffer."),
    Kind("CL_ENQUEUE_MAP_IMAGE_DOESNT_REQUIRE_COPY_DATA", "transfer", "good", False,
         "clEnqueueMapImage call on an image <handle> will not",
         "the image map needs no copy", "The mapped array is the image itself.", _NOTHING),
    Kind("CL_ENQUEUE_UNMAP_MEM_OBJ_REQUIRES_COPY_DATA", "transfer", "bad", True,
         "clEnqueueUnmapMemObject call with pointer <pointer> will require...object <handle>",
         "the unmap copies",
         "The mapped array was a copy, which now goes back to the device.",
         "Align the host array, or let the driver allocate the memory. Map for reading only "
         "when you change nothing."),
    Kind("CL_ENQUEUE_UNMAP_MEM_OBJ_DOESNT_REQUIRE_COPY_DATA", "transfer", "good", False,
         "clEnqueueUnmapMemObject call with pointer <pointer> will not",
         "the unmap needs no copy",
         "The device already has everything that was in the mapped array.", _NOTHING),
    Kind("CL_ENQUEUE_SVM_MAP_DOESNT_REQUIRE_COPY_DATA", "transfer", "good", False,
         "clEnqueueSVMMap call with pointer <pointer> will not",
         "the SVM map needs no copy",
         "Host and device use the same pages, so mapping only hands them over.", _NOTHING),

    Kind("CL_ENQUEUE_READ_BUFFER_DOESNT_MEET_ALIGNMENT_RESTRICTIONS", "alignment", "bad", None,
         "Pointer <pointer> and size <size> passed to clEnqueueReadBuffer " + _MISALIGNED,
         "the read's destination is misaligned", _UNCACHED, _ALIGN),
    Kind("CL_ENQUEUE_READ_BUFFER_RECT_DOESNT_MEET_ALIGNMENT_RESTRICTIONS", "alignment", "bad", None,
         "Pointer <pointer> and size <size> passed to clEnqueueReadBufferRect " + _MISALIGNED,
         "the rectangle's destination is misaligned", _UNCACHED, _ALIGN),
    Kind("CL_ENQUEUE_READ_IMAGE_DOESNT_MEET_ALIGNMENT_RESTRICTIONS", "alignment", "bad", None,
         "Pointer <pointer> and size <size> passed to clEnqueueReadImage " + _MISALIGNED,
         "the image read's destination is misaligned", _UNCACHED, _ALIGN),

    Kind("PRINTF_DETECTED_IN_KERNEL", "kernel", "neutral", None,
         "Printf detected in kernel <kernel>,",
         "the kernel calls printf",
         "Each launch needs an output buffer, and the host waits to print it.",
         "Put printf behind a define, and turn that off before timing."),
    Kind("NULL_LOCAL_WORKGROUP_SIZE", "kernel", "neutral", None,
         "Null local workgroup size...name: <kernel> )...{ <suggested> }",
         "the driver chose the work-group size",
         "The launch gave no local size. The driver picks one that divides the global size, "
         "which can be tiny when that is odd or prime.",
         "Round the global size up to a multiple of 64, or give a local size."),
    Kind("BAD_LOCAL_WORKGROUP_SIZE", "kernel", "bad", None,
         "Local workgroup sizes { <given> }...name: <kernel> )...{ <suggested> }",
         "the driver prefers another work-group size",
         "The local size is not the one that the driver would choose. That choice is a rule of "
         "thumb, which knows nothing of what the kernel does.",
         "Time both sizes, if the kernel allows the other."),
    Kind("REGISTER_PRESSURE_TOO_HIGH", "kernel", "bad", None,
         "Kernel <kernel> register pressure...size <size>",
         "the kernel spills registers",
         "More values are live at once than fit in registers, so some go to memory and back.",
         "Unroll less, use smaller tiles or narrower vectors, or split the kernel."),
    Kind("PRIVATE_MEMORY_USAGE_TOO_HIGH", "kernel", "bad", None,
         "Kernel <kernel> private memory...size <size>",
         "private arrays do not fit in registers",
         "The kernel's private data was moved to global memory, with room for every thread "
         "that the device can run.",
         "Shrink private arrays, index them with constants, or move them to local memory."),
    Kind("KERNEL_REQUIRES_COHERENCY", "kernel", "bad", None,
         "Kernel <kernel> submission requires coherency",
         "the launch keeps caches coherent with the CPU",
         "An argument can be touched by the host while the kernel runs, so the GPU cannot "
         "cache it freely.",
         "Use buffers or coarse-grained SVM unless both sides need the data at once."),

    Kind("DRIVER_CALLS_INTERNAL_CL_FLUSH", "queue", "neutral", None,
         "Driver calls internal clFlush",
         "the queue submits each command at once",
         "Said once for each new queue: commands are not held back to be sent in batches.",
         "Prefer a few large commands to many small ones."),
    Kind("PROFILING_ENABLED", "queue", "neutral", None,
         "Profiling adds overhead",
         "the queue records device times",
         "Timestamps cost a little on each command. oclnb's queues ask for them.",
         "In production code, create queues without CL_QUEUE_PROFILING_ENABLE."),

    Kind("KERNEL_ARGUMENT_AUX_TRANSLATION", "compression", "bad", None,
         "Kernel <kernel> requires aux translation on argument [<argument>]",
         "an argument is decompressed for the launch",
         "The compiler could not tell how the kernel addresses a compressed buffer, so extra "
         "passes unpack it before the launch and pack it afterwards.",
         "Index the argument directly, without casts between pointers and integers."),
    Kind("KERNEL_ALLOCATION_AUX_TRANSLATION", "compression", "bad", None,
         "Kernel <kernel> requires aux translation for...pointer <pointer> and size <size>",
         "an allocation is decompressed for the launch",
         "The kernel can reach a compressed allocation through a stored pointer, so extra "
         "passes unpack it before the launch and pack it afterwards.",
         "Pass the allocation as an argument, or keep it in host memory."),
    Kind("BUFFER_IS_COMPRESSED", "compression", "neutral", None,
         "Buffer <handle> will use compressed",
         "the buffer is compressed", _COMPRESSED,
         "Keep it for data that stays on the device; pin buffers that the host maps."),
    Kind("BUFFER_IS_NOT_COMPRESSED", "compression", "neutral", None,
         "Buffer <handle> will not use compressed",
         "the buffer is not compressed", _PLAIN, _NOTHING),
    Kind("IMAGE_IS_COMPRESSED", "compression", "neutral", None,
         "Image <handle> will use compressed",
         "the image is compressed", _COMPRESSED, _NOTHING),
    Kind("IMAGE_IS_NOT_COMPRESSED", "compression", "neutral", None,
         "Image <handle> will not use compressed",
         "the image is not compressed", _PLAIN, _NOTHING),
)

DRIVER_ERROR = Kind(
    "DRIVER_ERROR", "other", "error", None, "", "the driver reported an error",
    "The driver sent an error through the callback that also carries hints.",
    "Read its text: it often says more than the failed call's error code.")
UNKNOWN = Kind(
    "UNKNOWN", "other", "unknown", None, "", "a message that oclnb does not know",
    "The driver sent text that matches no kind in the catalogue. It is kept as it came.",
    "Read its text; it is not necessarily a fault.")
# fmt: on

KINDS: Mapping[str, Kind] = MappingProxyType({kind.name: kind for kind in _DECLARED})
_EVERY = {**KINDS, DRIVER_ERROR.name: DRIVER_ERROR, UNKNOWN.name: UNKNOWN}

_USE_HOST = (
    "Create the buffer on an array from oclnb.aligned_empty (host=, or CL_MEM_USE_HOST_PTR), and "
    "map that: on this GPU, no other buffer is mapped without a copy."
)
# Since Meteor Lake, the usual words would send the reader to a map that copies.
WORDING_WHERE_MAPS_COPY = {
    **{
        kind: replace(kind, remedy=f"Transfer less, or less often. {_USE_HOST}")
        for kind in _DECLARED
        if kind.copies and kind.category == "transfer" and "IMAGE" not in kind.name
    },
    KINDS["CL_BUFFER_NEEDS_ALLOCATE_MEMORY"]: replace(
        KINDS["CL_BUFFER_NEEDS_ALLOCATE_MEMORY"],
        meaning="No host array backs the buffer, so on this GPU a map of it copies.",
    ),
    KINDS["SUBBUFFER_SHARES_MEMORY"]: replace(
        KINDS["SUBBUFFER_SHARES_MEMORY"],
        title="the buffer is a part of a larger one",
        meaning="It is a sub-buffer, or a small buffer that the driver took from its pool.",
    ),
}
# A driver may carry out a map as a read, and an unmap as a write, and report those.
WORDING_BY_ACTION = {
    (action, KINDS[f"CL_ENQUEUE_{told}_REQUIRES_COPY_DATA"]): KINDS[
        f"CL_ENQUEUE_{meant}_REQUIRES_COPY_DATA"
    ]
    for action, told, meant in [
        ("map", "READ_BUFFER", "MAP_BUFFER"),
        ("unmap", "WRITE_BUFFER", "UNMAP_MEM_OBJ"),
    ]
}

# For each command, the start of the names of its two kinds: one that copies and one that does not.
_TRANSFER_KINDS = {
    (command, kind.copies): kind
    for command, prefix in {
        "read_buffer": "READ_BUFFER",
        "write_buffer": "WRITE_BUFFER",
        "read_buffer_rect": "READ_BUFFER_RECT",
        "write_buffer_rect": "WRITE_BUFFER_RECT",
        "read_image": "READ_IMAGE",
        "write_image": "WRITE_IMAGE",
        "map_buffer": "MAP_BUFFER",
        "map_image": "MAP_IMAGE",
        "unmap_mem_object": "UNMAP_MEM_OBJ",
        "svm_map": "SVM_MAP",
    }.items()
    for kind in _DECLARED
    if kind.name.startswith((f"CL_ENQUEUE_{prefix}_REQ", f"CL_ENQUEUE_{prefix}_DOESNT_REQ"))
}
TRANSFER_COMMANDS = tuple(dict.fromkeys(command for command, _ in _TRANSFER_KINDS))


def kind_named(name: str) -> Kind:
    """The kind with Intel's name for it, or DRIVER_ERROR or UNKNOWN.

    Args:
        name: such as "PROFILING_ENABLED". An unknown one raises `InputError`.
    """
    if name not in _EVERY:
        close = difflib.get_close_matches(str(name).upper()[:200], _EVERY, n=1)
        advice = f"; did you mean {close[0]}?" if close else ""
        raise InputError(f"there is no kind of hint named {name!r}{advice}")
    return _EVERY[name]


# Kinds compare by identity, so a process that unpickles one must look up its own copy.
copyreg.pickle(Kind, lambda kind: (kind_named, (kind.name,)))


def transfer_kind(command: str, copies: bool) -> Kind | None:
    """The kind of hint that says whether a command copies.

    None for the two cases that Intel has no kind for: an image read or an SVM map that copies.

    Args:
        command: such as "read_buffer" or "CL_COMMAND_READ_BUFFER".
        copies: whether to give the kind that reports a copy, or the one that reports none.
    """
    key = str(command).lower().removeprefix("cl_command_")
    if key not in TRANSFER_COMMANDS:
        raise InputError(f"{command!r} is not one of {', '.join(TRANSFER_COMMANDS)}")
    return _TRANSFER_KINDS.get((key, bool(copies)))
