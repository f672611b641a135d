"""A sweep's parameters as text boxes."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import ipywidgets

from oclnb.errors import InputError
from oclnb.opencl.hardware.devices import real_devices
from oclnb.opencl.programs import Define
from oclnb.opencl.programs.preprocessor.defines import literal, parse_value
from oclnb.widgets.core.bench import Setup
from oclnb.widgets.core.controls import column, control, replace_children, text_box
from oclnb.widgets.core.tool import WorkloadTool
from oclnb.workloads import KernelWorkload, Workload
from oclnb.workloads.space import DEVICE, LOCAL_SIZE, Axes, Value, format_value, read_axes

_SEPARATOR = re.compile(r"[,;](?![^()]*\))")
_LOCAL_SIZE = re.compile(r"\(?\s*\d{1,9}(\s*[x×*,]\s*\d{1,9})*\s*\)?")
_MAX_TEXT = 10_000
_CHOICE = "the parameters of "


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


def present_values(workload: Workload) -> dict[str, Any]:
    """What each parameter is without a sweep. A define that names another has that one's value."""
    values: dict[str, Any] = {
        name: False if define.kind == "flag" else define.default
        for name, define in workload.tunable().items()
    }
    values |= workload.request.all_defines
    values = {name: values.get(value, value) for name, value in values.items()}
    return values | {LOCAL_SIZE: getattr(workload, "local_size", None)}


def _tunable(workload: Workload) -> dict[str, Define]:
    """The defines, with numbers in place of values such as NATIVE_LANES."""
    present: dict[Any, Any] = present_values(workload)
    return {
        name: replace(
            define,
            default=present.get(define.default, define.default),
            choices=tuple(dict.fromkeys(present.get(each, each) for each in define.choices)),
        )
        for name, define in workload.tunable().items()
    }


def suggestions(workload: Workload) -> Axes:
    """Values worth trying, for everything that can be swept."""
    offered = {name: _suggest(define) for name, define in _tunable(workload).items()}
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


@dataclass(frozen=True, eq=False)
class TypedSpace:
    """The text in each parameter's box. Empty boxes do not count.

    Text cannot spell every value, so those that came from code are kept as well.
    """

    texts: Mapping[str, str]
    exact: Axes

    @classmethod
    def of(cls, space: Mapping[str, Iterable[object]]) -> TypedSpace:
        axes = read_axes(space) if space else {}
        return cls({name: write_values(name, values) for name, values in axes.items()}, axes)

    @property
    def names(self) -> list[str]:
        return [name for name, text in self.texts.items() if text.strip()]

    def values(self) -> dict[str, list[Value]]:
        return {
            name: list(self.exact[name])
            if self.texts[name] == write_values(name, self.exact.get(name, ()))
            else read_values(name, self.texts[name])
            for name in self.names
        }

    def with_text(self, name: str, text: str) -> TypedSpace:
        return TypedSpace({**self.texts, name: text}, self.exact)

    def changed_since(self, earlier: TypedSpace) -> str:
        old, new = ([(n, s.texts[n].replace(" ", "")) for n in s.names] for s in (earlier, self))
        return "" if old == new else "settings changed"


class SpaceEditor:
    """A box of values for each parameter, and a dropdown to add one.

    Args:
        panel: the sweep's.
        given: the space of the first kernel. Others start with the choices that they list.
    """

    def __init__(self, panel: WorkloadTool[Any, Any], given: TypedSpace | None) -> None:
        self._panel = panel
        self._spaces = {} if given is None else {panel.kernel.base.title: given}
        self._changed: dict[str, TypedSpace] = {}
        self._offered: Axes = {}
        self.boxes: dict[str, ipywidgets.Text] = {}
        self.view = column()
        self.adder = control(ipywidgets.Dropdown, "Add")
        panel.watch(self._add, self.adder)

    @property
    def space(self) -> dict[str, list[Value]]:
        return self.typed(self._panel.setup()).values()

    def set(self, space: Mapping[str, Iterable[object]]) -> None:
        self._changed[self._panel.kernel.base.title] = TypedSpace.of(space)
        self._panel.refresh()

    def typed(self, setup: Setup) -> TypedSpace:
        """The space of that kernel."""
        title = setup.kernel.base.title
        if title not in self._spaces:
            offered = _tunable(setup.workload)
            self._spaces[title] = TypedSpace.of(_first_space(offered, short=self._panel.is_part))
        return self._changed.get(title, self._spaces[title])

    def choices(self) -> dict[str, Any]:
        return {_CHOICE + title: dict(space.texts) for title, space in self._changed.items()}

    def restore(self, choices: Mapping[str, Any]) -> None:
        for name, texts in choices.items():
            if name.startswith(_CHOICE) and texts is None:
                self._changed.pop(name.removeprefix(_CHOICE), None)
            elif name.startswith(_CHOICE):
                self._changed[name.removeprefix(_CHOICE)] = TypedSpace(texts, {})

    def render(self, setup: Setup) -> None:
        panel, texts = self._panel, self.typed(setup).texts
        if panel.is_new("suggestions", setup):
            self._offered = suggestions(setup.workload)
        self.boxes = {name: self.boxes.get(name) or self._box(name) for name in texts}
        for name, text in texts.items():
            panel.put(self.boxes[name], text)
        replace_children(self.view, list(self.boxes.values()))
        others = [(name, name) for name in self._offered if name not in texts]
        panel.put(self.adder, "", [("a parameter…", ""), *others])

    def _box(self, name: str) -> ipywidgets.Text:
        box = text_box(name, width="40em", placeholder="not swept")
        box.style.description_width = "8em"
        self._panel.watch(lambda: self._type(name, box.value), box)
        return box.add_class("oclnb-code")

    def _type(self, name: str, text: str) -> None:
        """This also works while the bench refuses to run."""
        title = self._panel.kernel.base.title
        self._changed[title] = self._changed.get(title, self._spaces[title]).with_text(name, text)

    def _add(self) -> None:
        if name := self.adder.value:
            self._type(name, write_values(name, self._offered[name]))


def _first_space(offered: Mapping[str, Define], *, short: bool) -> dict[str, Iterable[object]]:
    """Each variant is a build, so a `short` sweep takes only the longest list of numbers."""
    if not short:
        return {name: define.choices for name, define in offered.items() if define.choices}
    numbers = {n: [c for c in d.choices if isinstance(c, int)] for n, d in offered.items()}
    longest = max(numbers, key=lambda name: len(numbers[name]), default="")
    return {longest: numbers[longest]} if numbers.get(longest) else {}
