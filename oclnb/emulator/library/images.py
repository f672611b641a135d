"""Two-dimensional images, and how a sampler reads them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from oclnb.emulator.errors import KernelFaultError, StrayAccessError
from oclnb.emulator.lanes import Lanes, Value
from oclnb.emulator.library.conversions import converter, saturate
from oclnb.emulator.place import Place
from oclnb.errors import InputError, UnsupportedError

if TYPE_CHECKING:
    from oclnb.emulator.batch import Batch

# By OpenCL's constants: the stored channel that each of red, green, blue and alpha reads.
_ORDERS: dict[int, tuple[int | None, ...]] = {
    0x10B0: (0, None, None, None),  # R
    0x10B1: (None, None, None, 0),  # A
    0x10B2: (0, 1, None, None),  # RG
    0x10B3: (0, None, None, 1),  # RA
    0x10B5: (0, 1, 2, 3),  # RGBA
    0x10B6: (2, 1, 0, 3),  # BGRA
    0x10B7: (1, 2, 3, 0),  # ARGB
    0x10B8: (0, 0, 0, 0),  # INTENSITY
    0x10B9: (0, 0, 0, None),  # LUMINANCE
}
_NORMALISED = {0x10D0: "i1", 0x10D1: "i2", 0x10D2: "u1", 0x10D3: "u2"}
_PLAIN = {0x10D7: "i1", 0x10D8: "i2", 0x10D9: "i4", 0x10DA: "u1", 0x10DB: "u2", 0x10DC: "u4"}
_PLAIN |= {0x10DD: "f2", 0x10DE: "f4"}
_TYPES = _NORMALISED | _PLAIN
_NORMALISED_COORDINATES, _ADDRESSING, _LINEAR = 1, 0xE, 0x20
_CLAMP, _REPEAT, _MIRRORED_REPEAT = 4, 6, 8


@dataclass(frozen=True, eq=False)
class Texture:
    """An `image2d_t` argument.

    Attributes:
        pixels: by row, column and stored channel. The kernel changes it in place.
        order, channel_type: the constants of a `cl_image_format`.
    """

    pixels: NDArray[Any]
    order: int
    channel_type: int

    def __post_init__(self) -> None:
        dtype, channels = self.layout(self.order, self.channel_type)
        if self.pixels.dtype != dtype or self.pixels.shape[2:] != (channels,):
            raise InputError(f"this image format needs rows of pixels of {channels} {dtype} each")

    @staticmethod
    def layout(order: int, channel_type: int) -> tuple[np.dtype[Any], int]:
        """The type and number of a pixel's channels. Raises `UnsupportedError` for a packed one."""
        if order not in _ORDERS or channel_type not in _TYPES:
            raise UnsupportedError(
                f"the virtual GPU has no images of order {order:#x} and type {channel_type:#x}"
            )
        return np.dtype(_TYPES[channel_type]), len(set(_ORDERS[order]) - {None})

    @classmethod
    def of(cls, array: NDArray[Any]) -> Texture:
        """An image of a contiguous array's own type, with one channel or a last axis of 2 or 4."""
        pixels = array[..., None] if array.ndim == 2 else array
        order = {(1,): 0x10B0, (2,): 0x10B2, (4,): 0x10B5}.get(pixels.shape[2:], 0)
        types = {np.dtype(code): number for number, code in _PLAIN.items()}
        if not order or array.dtype not in types:
            raise InputError(f"an array of {array.dtype} with the shape {array.shape} is no image")
        return cls(pixels, order, types[array.dtype])


class _OutsideError(Exception):
    """Carries which lanes write outside the image."""


def on_image(
    batch: Batch,
    function: Callable[..., Sequence[Value]],
    place: Place,
    lanes: Lanes,
    image: Value,
    *args: Any,
) -> Sequence[Value]:
    """Call one of `FUNCTIONS`. The image and the sampler are the same in all lanes."""
    handles = [np.unique(each) for each in (image, *args) if not isinstance(each, list)]
    if any(len(each) > 1 for each in handles):
        deed = "uses another image or sampler than its neighbours"
        raise KernelFaultError(batch.blame(place, lanes, deed))
    vectors = [[lanes.spread(x) for x in each] for each in args if isinstance(each, list)]
    texture = batch.textures[int(handles[0][0])]
    try:
        return function(texture, *vectors, *(int(each[0]) for each in handles[1:]))
    except _OutsideError as outside:
        height, width, _ = texture.pixels.shape
        deed = f"writes outside an image of {width} by {height} pixels"
        raise StrayAccessError(
            batch.blame(place, lanes.where(*outside.args) or lanes, deed)
        ) from None


def _texels(texture: Texture, x: Value, y: Value, addressing: int) -> Value:
    """A row for each of red, green, blue and alpha."""
    height, width, _ = texture.pixels.shape
    stored = texture.pixels[np.clip(y, 0, height - 1), np.clip(x, 0, width - 1)].astype(np.float64)
    if texture.channel_type in _NORMALISED:
        stored = np.maximum(stored / np.iinfo(texture.pixels.dtype).max, -1)
    if addressing == _CLAMP:
        stored[(x < 0) | (x >= width) | (y < 0) | (y >= height)] = 0
    missing = [np.full(len(stored), float(n == 3)) for n in range(4)]
    channels = enumerate(_ORDERS[texture.order])
    return np.array([missing[n] if own is None else stored[:, own] for n, own in channels])


def _neighbours(coordinate: Value, size: int, sampler: int) -> list[tuple[Value, Value]]:
    """Along one axis, the pixels that a sample takes from, each with its weight."""
    addressing, at = sampler & _ADDRESSING, coordinate
    if coordinate.dtype.kind == "i":
        return [(coordinate, 1)]
    if addressing == _REPEAT:
        at = at - np.floor(at)
    elif addressing == _MIRRORED_REPEAT:
        at = abs(at - 2 * np.rint(at / 2))
    if sampler & _NORMALISED_COORDINATES:
        at = at * np.float32(size)
    if sampler & _LINEAR:
        at = at - np.float32(0.5)
    first, share = saturate(np.floor(at), np.dtype(np.int32)).astype(np.int64), at - np.floor(at)
    pixels = [(first, 1 - share), (first + 1, share)] if sampler & _LINEAR else [(first, 1)]
    return [(n % size if addressing == _REPEAT else n, weight) for n, weight in pixels]


def _read(texture: Texture, at: Sequence[Value], sampler: int = 0) -> Sequence[Value]:
    height, width, _ = texture.pixels.shape
    parts = [
        across * down * _texels(texture, x, y, sampler & _ADDRESSING)
        for x, across in _neighbours(at[0], width, sampler)
        for y, down in _neighbours(at[1], height, sampler)
    ]
    colours = sum(parts[1:], parts[0])
    is_integer = texture.channel_type in _PLAIN and texture.pixels.dtype.kind != "f"
    return list(colours.astype(np.int64) if is_integer else colours)


def _write(texture: Texture, at: Sequence[Value], colour: Sequence[Value]) -> Sequence[Value]:
    (x, y), (height, width, channels), dtype = at, texture.pixels.shape, texture.pixels.dtype
    if (outside := (x < 0) | (x >= width) | (y < 0) | (y >= height)).any():
        raise _OutsideError(outside)
    for channel in range(channels):
        value = colour[_ORDERS[texture.order].index(channel)]
        if texture.channel_type in _NORMALISED:
            value = value.astype(np.float32) * np.float32(np.iinfo(dtype).max)
        elif dtype.kind == "u" and value.dtype.kind == "i":
            value = value.view(np.uint32)
        texture.pixels[y, x, channel] = converter(dtype, "e", True)(value)
    return []


FUNCTIONS: dict[str, Callable[..., Sequence[Value]]] = {
    **{f"read_image{kind}": _read for kind in ("f", "h", "i", "ui")},
    **{f"write_image{kind}": _write for kind in ("f", "h", "i", "ui")},
    "get_image_width": lambda texture: [texture.pixels.shape[1]],
    "get_image_height": lambda texture: [texture.pixels.shape[0]],
    "get_image_dim": lambda texture: texture.pixels.shape[1::-1],
    "get_image_channel_order": lambda texture: [texture.order],
    "get_image_channel_data_type": lambda texture: [texture.channel_type],
}
