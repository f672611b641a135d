"""A workload's 2D images, which are arrays, and its samplers, which are sums of CLK_ constants."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyopencl as cl

from oclnb.emulator import Texture
from oclnb.opencl import Runtime
from oclnb.opencl.errors import translated

_ADDRESSING, _NEAREST, _LINEAR = 0xE, 0x10, 0x20


def sampler_bits(normalised: int, addressing: int, filtering: int) -> int:
    """From the modes of a `cl_sampler`."""
    linear = filtering == cl.filter_mode.LINEAR
    return (
        normalised | (addressing - cl.addressing_mode.NONE) << 1 | (_LINEAR if linear else _NEAREST)
    )


def device_sampler(rt: Runtime, bits: int) -> cl.Sampler:
    addressing = cl.addressing_mode.NONE + (bits & _ADDRESSING) // 2
    filtering = cl.filter_mode.LINEAR if bits & _LINEAR else cl.filter_mode.NEAREST
    with translated("for a sampler"):
        return cl.Sampler(rt.context, bool(bits & 1), addressing, filtering)


def as_pixels(data: np.ndarray, sides: Sequence[int], image_format: Sequence[int]) -> np.ndarray:
    """A view of an image's bytes by row, column and channel."""
    dtype, channels = Texture.layout(*image_format)
    return data.view(dtype).reshape(*sides, channels)


def texture_of(array: np.ndarray, image_format: Sequence[int] | None) -> Texture:
    """Without a format, the array's own type and last axis give one."""
    return Texture(np.atleast_3d(array), *image_format) if image_format else Texture.of(array)


class DeviceImage:
    """An array as an image on the device."""

    def __init__(
        self, rt: Runtime, name: str, array: np.ndarray, image_format: Sequence[int] | None
    ) -> None:
        self.name, self.initial, self._queue = name, np.ascontiguousarray(array), rt.queue
        texture = texture_of(self.initial, image_format)
        self._region = array.shape[1], array.shape[0]
        kind = cl.ImageFormat(texture.order, texture.channel_type)
        with translated(f"for the image `{name}`"):
            self.buffer = cl.create_image(rt.context, cl.mem_flags.READ_WRITE, kind, self._region)
        self.upload()

    def upload(self) -> None:
        cl.enqueue_copy(self._queue, self.buffer, self.initial, origin=(0, 0), region=self._region)

    def download(self) -> np.ndarray:
        found = np.empty_like(self.initial)
        cl.enqueue_copy(self._queue, found, self.buffer, origin=(0, 0), region=self._region)
        return found
