"""The colours of the atoms, and the key that explains them."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

import numpy as np
from matplotlib.colors import LinearSegmentedColormap, to_hex, to_rgb
from numpy.typing import NDArray

from oclnb import display
from oclnb.physics.arrays import Floats, Labels
from oclnb.plots import style

# As chemists colour them, but with a hydrogen that shows on a white page.
_ELEMENTS = {
    "H": "#c9ced4",
    "C": "#70787f",
    "N": style.BLUE,
    "O": style.VERMILION,
    "S": "#e0c000",
    "P": style.ORANGE,
    "Na": style.PURPLE,
    "Cl": style.GREEN,
    "Ar": "#56b4e9",
}
_OTHER = "#b8865b"
# Most atoms have small errors, and shading darkens every ball. So the scale starts pale, and no
# part of it is dark.
_SCALE = LinearSegmentedColormap.from_list("atoms", ["#cfe8f7", "#56b4e9", "#9a4fd6"])


class Colouring(NamedTuple):
    """(N, 3) bytes of red, green and blue, and their key."""

    colours: NDArray[np.uint8]
    key: display.Html


def by_element(elements: Labels) -> Colouring:
    names = [element if element in _ELEMENTS else "other" for element in elements]
    shades = {name: _ELEMENTS.get(name, _OTHER) for name, _ in Counter(names).most_common()}
    rgb = {name: to_rgb(shade) for name, shade in shades.items()}
    key = display.join(*(_dot(shade, name) for name, shade in shades.items()), separator=" ")
    return Colouring(_as_bytes(np.array([rgb[name] for name in names])), key)


def by_value(values: Floats, unit: str) -> Colouring:
    """From the least to the greatest finite value. Others, as from a broken kernel, stand out."""
    is_finite = np.isfinite(values)
    finite = values[is_finite] if is_finite.any() else np.zeros(1)
    low, high = finite.min(), finite.max()
    colours = _SCALE((np.where(is_finite, values, low) - low) / ((high - low) or 1))[:, :3]
    colours[~is_finite] = to_rgb(style.VERMILION)
    stops = ",".join(to_hex(_SCALE(step / 6)) for step in range(7))
    look = f"display:inline-block;width:9em;height:.8em;background:linear-gradient(90deg,{stops})"
    parts = [f"{low:.3g}", display.Html(f'<span style="{look}"></span>'), f"{high:.3g} {unit}"]
    if broken := (~is_finite).sum():
        parts.append(_dot(style.VERMILION, f"{broken:,} not finite"))
    return Colouring(_as_bytes(colours), display.join(*parts, separator=" "))


def _dot(shade: str, words: str) -> display.Html:
    look = f"display:inline-block;width:.8em;height:.8em;border-radius:50%;background:{shade}"
    return display.Html(f'<span style="{look};margin:0 .2em 0 .4em"></span>{display.escape(words)}')


def _as_bytes(colours: Floats) -> NDArray[np.uint8]:
    return np.round(255 * colours).astype(np.uint8)
