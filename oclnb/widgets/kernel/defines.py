"""A control for each define."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import ipywidgets

from oclnb import display
from oclnb.opencl.programs import Define, DefineValue, Discovery
from oclnb.opencl.programs.preprocessor.defines import (
    describe_defines,
    literal,
    parse_typed,
    parse_value,
)
from oclnb.widgets.core.controls import HtmlView, column, control, dispose, row, set_visible

if TYPE_CHECKING:
    from oclnb.widgets.assembly import AssemblyPanel
    from oclnb.widgets.kernel.panel import KernelPanel
    from oclnb.widgets.profiler import ProfilePanel

# More macros than this, tested but neither given nor defaulted, wait behind a button.
_FEW = 6
# A Jupyter server drops messages that come in bursts, and each row is a dozen widgets.
MAX_UNSET_ROWS = 60
_LARGEST_EXACT_IN_JAVASCRIPT = 2**53
_UNDECLARED = "Needs a value, unless it is misspelt."


class _Shape(NamedTuple):
    """Which control a define gets."""

    kind: str
    choices: tuple[tuple[str, str], ...] = ()
    """Labels and values."""


def _shape(
    define: Define, given: Mapping[str, DefineValue], fixed: Mapping[str, DefineValue]
) -> _Shape:
    """The control that the source asks for, if it can hold the value; else one that can."""
    value = given.get(define.name, define.default)
    if define.kind == "choice":
        labels = {text: text for text in map(literal, [*define.choices, define.default, value])}
        # A default such as NATIVE_LANES says less than the value that the host gives it.
        labels |= {name: f"auto ({literal(fixed[name])})" for name in labels.keys() & fixed.keys()}
        return _Shape("choice", tuple((label, text) for text, label in labels.items()))
    if define.kind == "flag" and value is None:
        return _Shape("flag")
    if isinstance(value, bool) or (define.kind == "bool" and literal(value) in ("0", "1")):
        return _Shape("bool")
    if isinstance(value, int) and abs(value) < _LARGEST_EXACT_IN_JAVASCRIPT:
        return _Shape("float" if define.kind == "float" else "int")
    return _Shape("float" if isinstance(value, float) and math.isfinite(value) else "text")


def _input(shape: _Shape) -> Any:
    if shape.kind in ("flag", "bool"):
        return control(ipywidgets.Checkbox)
    if shape.kind == "choice":
        return control(ipywidgets.Dropdown, options=shape.choices)
    if shape.kind == "text":
        box = control(ipywidgets.Text, width="9.5em", placeholder="undefined")
    else:
        box = control(
            ipywidgets.IntText if shape.kind == "int" else ipywidgets.FloatText, width="7em"
        )
    box.continuous_update = False
    return box.add_class("oclnb-code")


class DefineRow:
    def __init__(
        self, panel: KernelPanel | AssemblyPanel | ProfilePanel, define: Define, shape: _Shape
    ) -> None:
        self._panel = panel
        self._define = define
        self.shape = shape
        self.label = ipywidgets.HTML()
        self.input = _input(shape)
        self.input.layout.flex = "0 0 auto"
        self.remove_button = ipywidgets.Button(
            description="×", layout={"width": "24px", "flex": "0 0 auto"}
        )
        self.widget = ipywidgets.HBox([self.label, self.input, self.remove_button])
        self.widget.add_class("oclnb-define")
        self.remove_button.on_click(panel.guarded(self._remove))
        panel.watch(self._changed, self.input)

    def show(self, define: Define, given: Mapping[str, DefineValue], warning: str) -> None:
        self._define = define
        name, is_given = define.name, define.name in given
        value = given.get(name, define.default)
        if self.shape.kind == "flag":
            self.input.value = is_given
        elif self.shape.kind == "bool":
            self.input.value = literal(value) == "1"
        elif self.shape.kind in ("int", "float"):
            self.input.value = value
        else:
            self.input.value = literal(value) if is_given or value is not None else ""
        comment = display.escape(define.comment)
        badge = display.badge(warning, "warning") if warning else ""
        self.label.value = (
            f'<b title="{comment}">{_breakable(name)}</b> {badge}<small>{comment}</small>'
        )
        back = "Remove" if define.default is None else f"Back to {literal(define.default)}"
        self.remove_button.tooltip = back
        self.remove_button.layout.visibility = "visible" if is_given else "hidden"
        if is_given:
            self.widget.add_class("oclnb-set")
        else:
            self.widget.remove_class("oclnb-set")

    def _changed(self) -> None:
        value, default = self.input.value, self._define.default
        if self.shape.kind == "flag":
            value, wanted = None, value
        else:
            value = parse_value(value) if isinstance(value, str) else value
            wanted = value is not None and (default is None or literal(value) != literal(default))
        if wanted:
            self._panel.set_defines({self._define.name: value})
        else:
            self._remove()

    def _remove(self) -> None:
        if self._define.name in self._panel.defines:
            self._panel.remove_define(self._define.name)
        else:
            self._panel.set_defines({})  # An emptied box shows the default again.


class DefineControls:
    """`rows` holds the row of each define on show, by name."""

    def __init__(self, panel: KernelPanel | AssemblyPanel | ProfilePanel) -> None:
        self._panel = panel
        self._defines: dict[str, Define] = {}
        self._given: Mapping[str, DefineValue] = {}
        self._fixed: Mapping[str, DefineValue] = {}
        self._warnings: dict[str, str] = {}
        self._files: Mapping[str, str] = {}
        self._undeclared: dict[str, Define] = {}
        self.rows: dict[str, DefineRow] = {}
        self.new_define = control(
            ipywidgets.Text,
            "Add a define",
            width="23em",
            placeholder="NAME=VALUE, then Enter",
            continuous_update=False,
        ).add_class("oclnb-code")
        self.more_button = ipywidgets.ToggleButton(layout={"width": "auto"})
        self.fixed = HtmlView().add_class("oclnb-fixed")
        self._left_out = HtmlView(max_height="4.5em").add_class("oclnb-fixed")
        self._main = ipywidgets.Box().add_class("oclnb-defines")
        self._more = ipywidgets.Box().add_class("oclnb-defines")
        self.widget = column(
            self.fixed,
            self._main,
            row(self.new_define, self.more_button),
            self._more,
            self._left_out,
        )
        panel.watch(self._add, self.new_define)
        self.more_button.observe(lambda change: self._draw(), "value")

    def show(
        self, found: Discovery, given: Mapping[str, DefineValue], fixed: Mapping[str, DefineValue]
    ) -> None:
        self._given, self._fixed = given, fixed
        self._defines = {name: d for name, d in found.defines.items() if name not in fixed}
        if found.files != self._files:  # An edit may have mended a name that was misspelt.
            self._files, self._undeclared = found.files, {}
        others = {name: Define(name, "flag" if name in found.unused else "text") for name in given}
        for name, define in (self._undeclared | others).items():
            if name not in fixed:
                self._defines.setdefault(name, define)
        self._warnings = dict.fromkeys(found.overridden, "the source redefines it")
        self._warnings |= dict.fromkeys(found.unused, "never used")
        self.fixed.show(_describe_fixed(fixed))
        self._draw()

    def offer(self, names: Iterable[str]) -> None:
        """Add a control for each name that the compiler found undeclared."""
        new = {name: Define(name, "text", comment=_UNDECLARED) for name in names}
        self._undeclared |= new
        self._defines |= {name: new[name] for name in new if name not in self._defines}
        self._draw()

    def _draw(self) -> None:
        unset = [name for name in self._defines if name not in self._given]
        unset.sort(key=lambda name: name not in self._undeclared)
        unset, left_out = unset[:MAX_UNSET_ROWS], unset[MAX_UNSET_ROWS:]
        spare = [name for name in unset if self._defines[name].default is None]
        spare = [name for name in spare if name not in self._undeclared]
        spare = spare if len(spare) > _FEW else []
        elsewhere = {*spare, *left_out}
        main = [name for name in self._defines if name not in elsewhere]
        more = spare if self.more_button.value else []

        before, self.rows = self.rows, {}
        with self._panel.quietly():
            for name in main + more:
                define = self._defines[name]
                shape = _shape(define, self._given, self._fixed)
                fits = name in before and before[name].shape == shape
                self.rows[name] = (
                    before.pop(name) if fits else DefineRow(self._panel, define, shape)
                )
                self.rows[name].show(define, self._given, self._warnings.get(name, ""))
        self._main.children = [self.rows[name].widget for name in main]
        self._more.children = [self.rows[name].widget for name in more]
        dispose(*(row.widget for row in before.values()))

        self.more_button.description = f"{len(spare)} more that the source tests"
        set_visible(self.more_button, bool(spare))
        self._left_out.show(f"Set by name: {', '.join(left_out)}" if left_out else None)

    def _add(self) -> None:
        """What was typed stays in the box until it has been accepted."""
        self._panel.set_defines(parse_typed(self.new_define.value))
        with self._panel.quietly():
            self.new_define.value = ""


def _breakable(name: str) -> str:
    """A long name wraps between its words."""
    return re.sub(r"(?<=[^_]_)|(?<=[a-z])(?=[A-Z])", "<wbr>", display.escape(name))


def _describe_fixed(fixed: Mapping[str, DefineValue]) -> display.Html | None:
    chips = [
        display.Html(f"<code>{display.escape(describe_defines({name: value}))}</code>")
        for name, value in fixed.items()
    ]
    return display.join("Set by the host:", *chips, separator=" ") if chips else None
