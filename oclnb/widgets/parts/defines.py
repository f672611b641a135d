"""A control for each define of the bench's kernel, for whichever panel shows them."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import ipywidgets

from oclnb import display
from oclnb.opencl.programs import Define, DefineValue
from oclnb.opencl.programs.preprocessor.defines import (
    describe_defines,
    literal,
    parse_typed,
    parse_value,
)
from oclnb.widgets.core.controls import (
    HtmlView,
    column,
    control,
    dispose,
    row,
    set_class,
    set_visible,
)
from oclnb.widgets.core.theme import ACCENT, MUTED, RULE, SHADE
from oclnb.widgets.core.tool import KernelTool

MONO = 'ui-monospace, "DejaVu Sans Mono", Menlo, Consolas, monospace'
STYLE_SHEET = f"""
.oclnb-defines {{
  display: grid; grid-template-columns: repeat(auto-fill, minmax(min(290px, 100%), 1fr));
  gap: 4px 10px; overflow: visible; margin: 2px;
}}
.oclnb-define {{
  align-items: center; overflow: hidden; padding: 1px 0 1px 8px; min-width: 0;
  border-left: 3px solid {RULE}; background: {SHADE}; border-radius: 0 5px 5px 0;
}}
.oclnb-define.oclnb-set {{ border-left-color: {ACCENT}; }}
.oclnb-define .widget-html {{ flex: 1 1 0; margin: 0; }}
.oclnb-define .widget-html-content {{ align-self: center; line-height: 1.25; overflow: hidden; }}
.oclnb-define b {{ font: 600 14px/1.3 {MONO}; overflow-wrap: anywhere; }}
.oclnb-define small {{
  color: {MUTED}; font-size: 12.5px; overflow: hidden;
  display: -webkit-box; -webkit-box-orient: vertical; -webkit-line-clamp: 4;
}}
.oclnb-define .widget-checkbox input {{ width: 17px; height: 17px; margin: 5px 4px; }}
/* At 14px, Chromium clips the underscores of DejaVu Sans Mono in an input. */
.oclnb-kernel .oclnb-code input {{ font: 13px {MONO}; padding: 0 6px; }}
.oclnb-panel .oclnb-define .jupyter-button {{
  padding: 0; margin: 0; background: none; font-size: 17px; box-shadow: none;
}}
.oclnb-fixed {{ color: {MUTED}; }}
.oclnb-fixed code {{
  font: 13px/1.6 {MONO}; {display.colours("neutral")}; padding: 1px 5px; border-radius: 4px;
  white-space: nowrap;
}}
"""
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
    def __init__(self, panel: KernelTool[Any, Any], define: Define, shape: _Shape) -> None:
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
        self.remove_button.on_click(panel.handler(self._remove))
        panel.watch(self._changed, self.input)

    def show(self, define: Define, given: Mapping[str, DefineValue], warning: str) -> None:
        self._define = define
        name, is_given = define.name, define.name in given
        value = given.get(name, define.default)
        shown: object = value
        if self.shape.kind == "flag":
            shown = is_given
        elif self.shape.kind == "bool":
            shown = literal(value) == "1"
        elif self.shape.kind not in ("int", "float"):
            shown = literal(value) if is_given or value is not None else ""
        self._panel.put(self.input, shown)
        comment = display.escape(define.comment)
        badge = display.badge(warning, "warning") if warning else ""
        self.label.value = (
            f'<b title="{comment}">{_breakable(name)}</b> {badge}<small>{comment}</small>'
        )
        back = "Remove" if define.default is None else f"Back to {literal(define.default)}"
        self.remove_button.tooltip = back
        self.remove_button.layout.visibility = "visible" if is_given else "hidden"
        set_class(self.widget, "oclnb-set", is_given)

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


class DefineControls:
    """`rows` holds the row of each define on show, by name. `fixed` is placed apart from `widget`.

    Both stay hidden unless the panel `shows_defines`. `fixed` leaves out the names in `ignored`.
    """

    def __init__(self, panel: KernelTool[Any, Any], ignored: tuple[str, ...] = ()) -> None:
        self._panel, self._ignored = panel, ignored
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
            self._main, row(self.new_define, self.more_button), self._more, self._left_out
        )
        set_visible(self.widget, panel.shows_defines)
        panel.watch(lambda: panel.set_defines(parse_typed(self.new_define.value)), self.new_define)
        panel.watch(panel.refresh, self.more_button)

    def render(self) -> None:
        panel = self._panel
        if not panel.shows_defines:
            return
        kernel = panel.kernel
        found, given, fixed = kernel.found, kernel.defines, kernel.fixed
        if found.files != self._files:  # An edit may have mended a name that was misspelt.
            self._files, self._undeclared = found.files, {}
        for marks in panel.bench.current_marks():
            self._undeclared |= {
                n: Define(n, "text", comment=_UNDECLARED) for n in marks.undeclared
            }
        others = {name: Define(name, "flag" if name in found.unused else "text") for name in given}
        defines = dict(found.defines)
        for name, define in (self._undeclared | others).items():
            defines.setdefault(name, define)
        defines = {name: define for name, define in defines.items() if name not in fixed}
        warnings = dict.fromkeys(found.overridden, "the source redefines it")
        warnings |= dict.fromkeys(found.unused, "never used")

        unset = [name for name in defines if name not in given]
        unset.sort(key=lambda name: name not in self._undeclared)
        unset, left_out = unset[:MAX_UNSET_ROWS], unset[MAX_UNSET_ROWS:]
        spare = [n for n in unset if defines[n].default is None and n not in self._undeclared]
        spare = spare if len(spare) > _FEW else []
        elsewhere = {*spare, *left_out}
        main = [name for name in defines if name not in elsewhere]
        more = spare if self.more_button.value else []

        before, self.rows = self.rows, {}
        for name in main + more:
            shape = _shape(defines[name], given, fixed)
            fits = name in before and before[name].shape == shape
            self.rows[name] = before.pop(name) if fits else DefineRow(panel, defines[name], shape)
            self.rows[name].show(defines[name], given, warnings.get(name, ""))
        self._main.children = [self.rows[name].widget for name in main]
        self._more.children = [self.rows[name].widget for name in more]
        dispose(*(row.widget for row in before.values()))

        panel.put(self.new_define, "")
        self.fixed.show(_describe_fixed({n: v for n, v in fixed.items() if n not in self._ignored}))
        self.more_button.description = f"{len(spare)} more that the source tests"
        set_visible(self.more_button, bool(spare))
        self._left_out.show(f"Set by name: {', '.join(left_out)}" if left_out else None)


def _breakable(name: str) -> str:
    """A long name wraps between its words."""
    return re.sub(r"(?<=[^_]_)|(?<=[a-z])(?=[A-Z])", "<wbr>", display.escape(name))


def _describe_fixed(fixed: Mapping[str, DefineValue]) -> display.Html | None:
    chips = [
        display.Html(f"<code>{display.escape(describe_defines({name: value}))}</code>")
        for name, value in fixed.items()
    ]
    return display.join("Set by the host:", *chips, separator=" ") if chips else None
