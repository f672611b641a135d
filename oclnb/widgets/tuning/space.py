"""A sweep's parameters as text boxes."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping

import ipywidgets

from oclnb.errors import InputError
from oclnb.opencl.hardware.devices import real_devices
from oclnb.opencl.programs import Define
from oclnb.opencl.programs.preprocessor.defines import literal, parse_value
from oclnb.widgets.core.controls import column, control, replace_children
from oclnb.workloads import KernelWorkload, Workload
from oclnb.workloads.space import DEVICE, LOCAL_SIZE, Axes, Value, format_value, read_axes

_SEPARATOR = re.compile(r"[,;](?![^()]*\))")
_LOCAL_SIZE = re.compile(r"\(?\s*\d{1,9}(\s*[x×*,]\s*\d{1,9})*\s*\)?")
_MAX_TEXT = 10_000


def write_values(name: str, values: Iterable[Value]) -> str:
    def write(value: Value) -> str:
        if name == LOCAL_SIZE or isinstance(value, bool | tuple):
            return format_value(value)
        return literal(value)

    return ", ".join(map(write, values))


def read_values(name: str, text: str) -> list[Value]:
    """'8, 16', '0.5f, 1.0f', 'True, False'; and for local sizes, '8x8, 16x4, default'."""
    if len(text) > _MAX_TEXT:
        raise InputError(f"the values of {name} are over the limit of {_MAX_TEXT:,} characters")
    return [_read_value(name, item.strip()) for item in _SEPARATOR.split(text) if item.strip()]


def _read_value(name: str, text: str) -> Value:
    if name == DEVICE:
        return text
    if name != LOCAL_SIZE:
        return {"True": True, "False": False}.get(text, parse_value(text))
    if text.lower() in ("default", "none"):
        return None
    if not _LOCAL_SIZE.fullmatch(text):
        raise InputError(f"a local_size is written as 64, 8x8 or default, not {text!r}")
    return tuple(map(int, re.findall(r"\d+", text)))


def suggestions(workload: Workload) -> Axes:
    """Values worth trying, for everything that can be swept."""
    offered = {name: _suggest(define) for name, define in workload.tunable().items()}
    if isinstance(workload, KernelWorkload):
        flat = not any(
            isinstance(s, tuple | list) for s in (workload.local_size, workload.global_size)
        )
        offered[LOCAL_SIZE] = (32, 64, 128, 256) if flat else ((8, 8), (16, 8), (16, 16), (32, 8))
    return offered | {DEVICE: tuple(device.id for device in real_devices())}


def _suggest(define: Define) -> tuple[Value, ...]:
    default = define.default
    if define.choices:
        return define.choices
    if define.kind in ("bool", "flag"):
        return (False, True)
    if define.kind == "int" and isinstance(default, int):
        return tuple(sorted({default // 2 or default, default, 2 * default or 1}))
    return (default,)


class SpaceEditor:
    """A box of values for each parameter, and a dropdown to add one. Empty boxes do not count."""

    def __init__(self, on_edit: Callable[..., None]) -> None:
        self.boxes: dict[str, ipywidgets.Text] = {}
        self.view = column()
        self.adder = control(ipywidgets.Dropdown, "Add", options=[])
        self.adder.observe(self._picked, "value")
        self._on_edit = on_edit
        self._offered: Axes = {}
        self._exact: Axes = {}  # Text cannot spell every value, so unedited ones are kept here.

    @property
    def space(self) -> dict[str, list[Value]]:
        return {
            name: list(self._exact[name])
            if box.value == write_values(name, self._exact[name])
            else read_values(name, box.value)
            for name, box in self.boxes.items()
            if box.value.strip()
        }

    def set(self, space: Mapping[str, Iterable[object]]) -> None:
        axes = read_axes(space) if space else {}
        self.boxes, self._exact = {}, {}
        for name, values in axes.items():
            self._add(name, values)
        self._refresh()

    def offer(self, offered: Axes) -> None:
        if offered != self._offered:
            self._offered = offered
            self._refresh()

    def _add(self, name: str, values: tuple[Value, ...]) -> None:
        text = write_values(name, values)
        box = control(ipywidgets.Text, name, value=text, width="40em", placeholder="not swept")
        box.style.description_width = "8em"
        box.add_class("oclnb-code").observe(self._on_edit, "value")
        self.boxes[name], self._exact[name] = box, values

    def _picked(self, change: object) -> None:
        if name := self.adder.value:
            self._add(name, self._offered[name])
            self._refresh()
            self._on_edit()

    def _refresh(self) -> None:
        replace_children(self.view, list(self.boxes.values()))
        others = [(name, name) for name in self._offered if name not in self.boxes]
        self.adder.index = 0 if self.adder.options else None
        self.adder.options = [("a parameter…", ""), *others]
        self.adder.index = 0
