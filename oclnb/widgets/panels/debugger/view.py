"""A step as HTML: the work-items, their variables, the arrays, and any fault.

Whatever can be clicked has a `data-pick`: a word, and then that word's arguments.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from oclnb import display
from oclnb.debugging import DebugStep
from oclnb.debugging.pictures import (
    ArrayCell,
    ArrayPicture,
    VariableRow,
    array_picture,
    arrays_in_use,
    exact_text,
    number_text,
    shades,
    telling_digits,
    variable_rows,
)
from oclnb.debugging.step import place_in_words
from oclnb.display import Html, colours, escape, themed
from oclnb.emulator.checks import Culprit, KernelFault
from oclnb.widgets.core.theme import ACCENT, INK, MUTED, PAPER, RULE, SHADE

_SMALL_GROUP = 32  # A larger one also gets strips that show all its work-items at a glance.
_COLUMNS = 256  # The most work-items whose numbers are written out.
_MOST_CELLS = 2048  # Beyond this, a step of many variables would be slow to draw.
_BANDS = 64  # Of the strip that shows a variable across a larger group.
_FEW_ROWS = 8  # With more, the variables that all work-items agree on are only listed.
_ALWAYS_OPEN = 4  # With more arrays, only those that the line reaches are unfolded.
_TINT, _WRITTEN, _FAULT = "86 180 233", "#e69f00", "#d55e00"

STYLE_SHEET = f"""
.oclnb-debug-views {{ flex-flow: row wrap; gap: 8px; margin-top: 6px; }}
.oclnb-debug-views > * {{ flex: 2 1 340px; min-width: 0; }}
.oclnb-debug-views > :last-child {{ flex: 3 1 420px; height: 520px; }}
/* A fault's words and picture must not push its element out of sight. */
.oclnb-debug-views > :last-child:has([data-key=fault]) {{ height: auto; max-height: 720px; }}
/* The workbench scrolls its answers itself, and is as tall as the window allows. */
.oclnb-panel .oclnb-answers .oclnb-debug-views > :last-child {{ height: auto; max-height: none; }}
.oclnb-step {{ font-size: 13px; line-height: 1.4; padding: 0 2px; }}
.oclnb-step [data-pick] {{ cursor: pointer; }}
.oclnb-step a {{ color: {themed("good")[0]}; text-decoration: underline; white-space: nowrap; }}
.oclnb-step small {{ color: {MUTED}; font-size: 12px; }}
.oclnb-step summary {{ cursor: pointer; margin-top: 6px; }}
.oclnb-step .wide {{ overflow-x: auto; margin: 2px 0; }}
.oclnb-step details .wide {{ max-height: 190px; overflow-y: auto; }}
.oclnb-step table {{ border-collapse: separate; border-spacing: 0; font: 12px/19px monospace; }}
.oclnb-step :is(td, th) {{
  padding: 0 4px; white-space: nowrap; text-align: right; min-width: 2em; font-weight: normal;
  border: solid {RULE}; border-width: 0 1px 1px 0; color: {INK};
  background: rgb({_TINT} / calc(var(--shade, 0) * 0.4));
}}
.oclnb-step .cells tr:first-child > * {{ border-top-width: 1px; }}
.oclnb-step tr > :first-child {{ position: sticky; left: 0; background: {PAPER}; z-index: 1; }}
.oclnb-step td.same {{ text-align: left; }}
.oclnb-step td.same span {{ position: sticky; left: 45%; }}
.oclnb-step .changed {{ font-weight: bold; }}
.oclnb-step :is(td, th).idle {{ {colours("neutral")}; color: {MUTED}; }}
.oclnb-step th.active {{ {colours("good")}; }}
.oclnb-step .read {{ box-shadow: inset 0 0 0 2px {ACCENT}; }}
.oclnb-step .written {{ box-shadow: inset 0 0 0 2px {_WRITTEN}; }}
.oclnb-step :is(td, th, span).fault {{ {colours("bad")}; font-weight: bold; }}
.oclnb-step .picked {{ outline: 2px solid {INK}; outline-offset: -2px; }}
.oclnb-step .alike > span {{
  display: inline-block; font: 12px/18px monospace; background: {SHADE}; padding: 0 4px;
}}
.oclnb-step .alike > .changed {{ font-weight: bold; }}
.oclnb-step .key {{ margin-top: 4px; }}
.oclnb-step .alike:not(:empty) {{ margin: 3px 0; }}
.oclnb-step .band {{ min-width: 96px; }}
.oclnb-step .key span {{ padding: 1px 6px; margin-right: 4px; white-space: nowrap; }}
.oclnb-step .key .idle {{ {colours("neutral")}; }}
.oclnb-step .lanes {{ display: flex; flex-wrap: wrap; gap: 3px 8px; margin: 4px 0; }}
.oclnb-step .lanes > span {{ display: flex; flex-wrap: wrap; gap: 1px; }}
.oclnb-step .lanes i {{ width: 6px; height: 12px; background: {RULE}; }}
.oclnb-step .lanes i.active {{ background: {ACCENT}; }}
.oclnb-step .lanes i.fault {{ background: {_FAULT}; }}
.oclnb-step .sides {{ display: flex; align-items: center; margin: 6px 0; text-align: center; }}
.oclnb-step .side {{
  flex: 3 1 0; min-width: 0; padding: 4px 6px; border: 1px solid {RULE}; border-radius: 5px;
  background: {SHADE}; overflow-wrap: anywhere;
}}
.oclnb-step .side.here {{ border: 2px solid {_FAULT}; }}
.oclnb-step .side code {{ background: none; color: inherit; font-size: 12px; padding: 0; }}
.oclnb-step .sides > .fault {{ padding: 6px; border: 2px solid {_FAULT}; font-family: monospace; }}
.oclnb-step .arrow {{
  flex: 1 0 4.2em; position: relative; margin: 0 2px 1.4em; border-bottom: 2px solid {_FAULT};
}}
.oclnb-step .arrow::after {{
  content: ""; position: absolute; bottom: -7px; border: 6px solid transparent;
}}
.oclnb-step .arrow.right::after {{ right: -2px; border-left: 9px solid {_FAULT}; border-right: 0; }}
.oclnb-step .arrow.left::after {{ left: -2px; border-right: 9px solid {_FAULT}; border-left: 0; }}
"""
_KEY = (
    '<div class="key"><small><span class="idle">idle</span><span class="read">about to be read'
    '</span><span class="written">about to be written</span><span class="changed">just changed'
    "</span> Click an element to see who wrote it.</small></div>"
)


class PickedElement(NamedTuple):
    """Some bytes of an array."""

    array: str
    offset: int
    nbytes: int


def step_html(step: DebugStep, item: int | None, picked: PickedElement | None) -> Html:
    """`item` is a work-item whose numbers must be on show."""
    fault = step.fault
    culprits = [each.item for each in fault.culprits if each.group == step.group] if fault else []
    states = np.where(step.active, "active", "idle").tolist()
    for each in culprits:
        states[each] = "fault"
    if item is None or item >= len(states):
        item = step.culprit.item if step.culprit else int(step.active.argmax())
    names = arrays_in_use(step)
    parts = [
        _where(step),
        _fault(step, fault) if fault else "",
        _lanes(states, step.trace.grid.width) if len(states) > _SMALL_GROUP else "",
        _variables(step, states, item),
        _KEY,
        *(_array(step, name, item, picked, len(names) <= _ALWAYS_OPEN) for name in names),
    ]
    return Html(f'<div class="oclnb-step" data-step="{step.number}">{"".join(parts)}</div>')


def _where(step: DebugStep) -> str:
    words = f"<b>{escape(step.heading)}</b>"
    if step.callers:
        names = [name for name, _ in step.frames()]
        calls = ", from ".join(map(place_in_words, step.callers))
        words += f"<br><small>In {escape(names[0])}, called from {escape(calls)}</small>"
    if step.is_last:
        ending = step.trace.cut_short
        words += display.note(
            ending or "The work-group has finished.", "warning" if ending else "muted"
        )
    return f'<div data-key="where">{words}</div>'


def _fault(step: DebugStep, fault: KernelFault) -> str:
    sides = ""
    if fault.kind == "race" and fault.array and fault.offset is not None:
        later, earlier = fault.culprits
        region = step.trace.arrays[fault.array].region
        size = step.trace.info.type_of(region).innermost.size
        element = step.trace.info.element(region, fault.offset, size)
        sides = "".join(
            [
                _side(step, earlier, 1),
                _arrow(earlier.verb, "left" if earlier.verb == "reads" else "right"),
                f'<span class="fault">{escape(element)}</span>',
                _arrow(later.verb, "right" if later.verb == "reads" else "left"),
                _side(step, later, 0),
            ]
        )
    picture = f'<div class="sides">{sides}</div>' if sides else ""
    words = display.note(display.prose(fault.text), "bad")
    return f'<div data-key="fault">{words}{picture}</div>'


def _side(step: DebugStep, culprit: Culprit, position: int) -> str:
    is_here = step.culprit is culprit
    team = f"group {culprit.group}, warp {culprit.item // step.trace.grid.width}"
    code = display.shorten(step.trace.text_of(culprit.place), 70)
    return (
        f'<div class="side{" here" if is_here else ""}" data-pick="side {position}" '
        f'title="Go to this access"><b>{escape(culprit.who)}</b><br><small>{team}, '
        f"{escape(place_in_words(culprit.place))}</small><br><code>{escape(code)}</code></div>"
    )


def _arrow(verb: str, direction: str) -> str:
    return f'<span class="arrow {direction}">{verb}</span>'


def _lanes(states: list[str], width: int) -> str:
    """Every work-item of the group, warp by warp."""
    lanes = [
        f'<i class="{state}" data-pick="item {n}" title="work-item {n}"></i>'
        for n, state in enumerate(states)
    ]
    warps = ("".join(lanes[n : n + width]) for n in range(0, len(lanes), width))
    return (
        f'<div class="lanes" data-key="lanes">{"".join(f"<span>{x}</span>" for x in warps)}</div>'
    )


def _variables(step: DebugStep, states: list[str], item: int) -> str:
    """A table of the work-items around `item`, and that one's own values with all their digits."""
    is_large = len(states) > _SMALL_GROUP
    whole = f'<th class="band">all {len(states):,}</th>' if is_large else ""
    rows, alike = variable_rows(step), []
    if len(rows) > _FEW_ROWS:
        alike = [_value_in(row, 0) for row in rows if row.is_uniform]
        rows = [row for row in rows if not row.is_uniform]
    varying = [row for row in rows if not row.is_uniform]
    fitting = _MOST_CELLS // max(len(varying), 1) // _SMALL_GROUP * _SMALL_GROUP
    columns = min(max(fitting, 2 * _SMALL_GROUP), _COLUMNS)
    first = item // columns * columns
    shown = range(first, min(first + columns, len(states)))
    head = "".join(
        f'<th{_classes(states[n], picked=n == item)} data-pick="item {n}"'
        f"{_reveal(step.group, n) if n == item else ''}>{n}</th>"
        for n in shown
    )
    own = " ".join(_value_in(row, item) for row in varying)
    own = own and f"<small>In work-item {item}:</small> {own}"
    drawn = "".join(_variable(row, step.active, shown, is_large) for row in rows)
    ids = _global_ids(step, shown, is_large)
    table = f"<table><tr><th>work-item</th>{whole}{head}</tr>{ids}{drawn}</table>"
    rest = f"<small>In every work-item:</small> {' '.join(alike)}" if alike else ""
    return (
        f'<div class="alike" data-key="own">{own}</div>'
        f'<div class="wide" data-key="variables">{table}</div>'
        f'<div class="alike" data-key="alike">{rest}</div>'
    )


def _global_ids(step: DebugStep, shown: range, is_large: bool) -> str:
    """A fault names work-items by these, and beyond group 0 they are not the columns' numbers."""
    grid = step.trace.grid
    if not step.group or len(grid.global_size) > 1:
        return ""
    first = int(grid.ask("get_global_id", 0, step.group, 0))
    cells = "".join(f"<th>{first + n}</th>" for n in shown)
    return f"<tr><th>in the launch</th>{'<th></th>' if is_large else ''}{cells}</tr>"


def _name(row: VariableRow) -> str:
    return escape(row.name) + (f" <small>(and {row.more:,} more)</small>" if row.more else "")


def _reveal(*identity: object) -> str:
    """Has the browser scroll its table to a cell, once for each new `identity`."""
    return f' data-reveal="{escape(" ".join(map(str, identity)))}"'


def _value_in(row: VariableRow, item: int) -> str:
    value = exact_text(row.values[item : item + 1].tolist()[0]) or "?"
    return f"<span{_classes(changed=row.changed[item])}>{_name(row)} = {escape(value)}</span>"


def _variable(row: VariableRow, active: Any, shown: range, is_large: bool) -> str:
    values, name = row.values.tolist(), f"<th>{_name(row)}</th>"
    if len(values) > 1 and row.is_uniform:
        text = f"{exact_text(values[0])} in all" if values[0] is not None else "not written yet"
        look = _classes("same", changed=row.changed.any())
        cell = f'<td{look} colspan="{len(shown) + is_large}"><span>{escape(text)}</span></td>'
        return f"<tr>{name}{cell}</tr>"
    tints, digits = shades(values), telling_digits(values[n] for n in shown)
    cells = [
        _cell(values[n], digits, tints[n], "", _classes(idle=not active[n], changed=row.changed[n]))
        for n in shown
    ]
    return f"<tr>{name}{_band(tints, active) if is_large else ''}{''.join(cells)}</tr>"


def _band(tints: list[float], active: Any) -> str:
    """A variable across the whole group. Of a very large one, evenly spaced work-items."""
    items = np.linspace(0, len(tints), min(len(tints), _BANDS), endpoint=False).astype(int)
    stops = []
    for position, n in enumerate(items.tolist(), 1):
        strength = 0 if math.isnan(tints[n]) else 0.15 + 0.85 * tints[n]
        colour = f"rgb({_TINT}/{strength:.2f})" if active[n] else "#8884"
        stops.append(f"{colour} 0 {100 * position / len(items):.1f}%")
    return f'<td class="band" style="background:linear-gradient(90deg,{",".join(stops)})"></td>'


def _array(
    step: DebugStep, name: str, item: int, picked: PickedElement | None, is_open: bool
) -> str:
    fault = step.fault
    at_fault = fault.offset if fault and fault.array == name else None
    chosen = picked.offset if picked and picked.array == name else None
    picture = array_picture(step, name, at_fault if chosen is None else chosen)
    tints = iter(shades([cell.value for cell in picture.cells]))
    rows, digits = [], telling_digits(cell.value for cell in picture.cells)
    in_sight = _cell_to_reveal(picture, item, at_fault)
    for index, cells in picture.rows.values():
        drawn = (
            _element(picture, cell, digits, next(tints), at_fault, chosen, cell is in_sight)
            for cell in cells
        )
        rows.append(f"<tr><th>{escape(index)}</th>{''.join(drawn)}</tr>")
    about = next((_about(step, name, cell) for cell in picture.cells if cell.offset == chosen), "")
    is_open = is_open or picture.is_touched or (at_fault, chosen) != (None, None)
    return (
        f'<details data-key="array {escape(name)}"{" open" if is_open else ""}>'
        f"<summary><b>{escape(name)}</b> <small>{escape(picture.description)}</small>"
        f'</summary><div class="wide"><table class="cells">{"".join(rows)}</table></div>'
        f"{about}</details>"
    )


def _cell_to_reveal(picture: ArrayPicture, item: int, at_fault: int | None) -> ArrayCell | None:
    """The one at fault, or else one that `item` is about to reach, or else one that any is."""
    touched = [cell for cell in picture.cells if cell.readers or cell.writers]
    faulty = (cell for cell in picture.cells if _holds(cell, at_fault))
    own = (cell for cell in touched if item in cell.readers or item in cell.writers)
    return next(itertools.chain(faulty, own, touched), None)


def _holds(cell: ArrayCell, offset: int | None) -> bool:
    return offset is not None and 0 <= offset - cell.offset < cell.nbytes


def _element(
    picture: ArrayPicture,
    cell: ArrayCell,
    digits: int,
    tint: float,
    at_fault: int | None,
    chosen: int | None,
    is_revealed: bool,
) -> str:
    is_faulty = _holds(cell, at_fault)
    look = _classes(
        read=cell.readers and not cell.writers,
        written=cell.writers,
        fault=is_faulty,
        picked=cell.offset == chosen,
    )
    pick = f' data-pick="element {escape(picture.name)} {cell.offset} {cell.nbytes}"'
    reveal = _reveal(cell.name) if is_revealed else ""
    return _cell(cell.value, None if is_faulty else digits, tint, cell.name, look + pick + reveal)


def _about(step: DebugStep, array: str, cell: ArrayCell) -> Html:
    """Who wrote an element, and who is about to reach it."""
    value = "holds nothing yet" if cell.value is None else f"is {exact_text(cell.value)}"
    parts: list[str] = [f"{cell.name} {value}."]
    for verb, items in (("read", cell.readers), ("written", cell.writers)):
        parts += [f"It is about to be {verb} by {_listed(items)}."] if items else []
    if write := step.writer_of_bytes(array, cell.offset, cell.nbytes):
        turns = f", in turn {', '.join(map(str, write.step.turns))}" if write.step.turns else ""
        where = place_in_words(write.place)
        parts.append(f"Work-item {write.item} of this group wrote it on {where}{turns}.")
        parts.append(Html(f'<a data-pick="step {write.step.number}">Go there</a>'))
    else:
        parts.append("No work-item of this group has written it so far.")
        if step.trace.arrays[array].region.space == "global":
            parts.append(Html('<a data-pick="writer">Find its last write in the launch</a>'))
    return display.note(display.join(*parts, separator=" "))


def _listed(items: Iterable[int]) -> str:
    numbers = [str(each) for each in sorted(items)]
    more = f" and {len(numbers) - 6:,} more" if len(numbers) > 6 else ""
    return f"work-item{'s' if len(numbers) > 1 else ''} {', '.join(numbers[:6])}{more}"


def _cell(value: Any, digits: int | None, tint: float, name: str, attributes: str) -> str:
    """Without `digits` it has all of them."""
    style = "" if math.isnan(tint) else f' style="--shade:{0.15 + 0.85 * tint:.2f}"'
    exact = exact_text(value)
    title, text = f"{name} {exact}".strip(), number_text(value, digits) if digits else exact
    return f'<td{attributes}{style} title="{escape(title)}">{escape(text)}</td>'


def _classes(*always: str, **sometimes: object) -> str:
    names = [*always, *(name for name, on in sometimes.items() if on)]
    return f' class="{" ".join(names)}"' if names else ""
