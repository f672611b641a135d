"""A nonbonded panel's choices as JSON, so that they outlast a rerun or a reload."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, cast

from oclnb.physics import Potential, System
from oclnb.widgets.panels.nonbonded.choices import Changes, Choices
from oclnb.widgets.panels.nonbonded.sources import FILES, Files
from oclnb.widgets.parts.systems import GIVEN

_PLAIN = "kernel", "transfer", "all_terms", "reciprocal", "reference"
_OVER_THE_FILES = " over the files'"


def as_json(chosen: Choices) -> dict[str, Any]:
    """Physics that the files have set is left out, since they may say something else next time."""
    source, physics = chosen.source, _physics(chosen)
    if source.kind == FILES:
        own = _physics(Choices.of(source, source.settings))
        physics = {name + _OVER_THE_FILES: v for name, v in physics.items() if v != own[name]}
    return {
        "system": [FILES, None] if chosen.uses_files else [source.kind, source.size],
        "files": [str(path) for path in chosen.files.paths] or None,
        "potential": _formula(chosen.potential),
        **physics,
        **{name: getattr(chosen, name) for name in _PLAIN},
    }


def with_json(chosen: Choices, values: Mapping[str, Any], given: System | None) -> Choices:
    """`chosen` with some of the values of `as_json`. Files that are gone make it refuse to run."""
    kind, size = values.get("system", [None, None])
    if "files" in values or kind == FILES:
        files = Files().plus(values.get("files") or (), must_exist=False)
        chosen = chosen.with_files(files) if kind == FILES else chosen.keeping(files)
    changes = {name: values[name] for name in _PLAIN if name in values}
    if kind not in (None, FILES):
        changes |= {"system": given} if kind == GIVEN else {"system": kind, "size": size}
    for name in _physics(chosen):
        value = values.get(name + _OVER_THE_FILES if chosen.uses_files else name)
        changes |= {} if value is None else {name: value}
    if "potential" in values and values["potential"] != []:
        changes["potential"] = values["potential"] and Potential.from_text(*values["potential"])
    return chosen.changed(cast(Changes, changes))


def _physics(chosen: Choices) -> dict[str, Any]:
    cutoff = chosen.settings.rcoulomb
    return {"flavour": str(chosen.flavour), "cutoff": cutoff, "shift": chosen.shifted}


def _formula(potential: Potential | None) -> list[Any] | None:
    """An empty list stands for a potential that only code can give: a table, or one with arrays."""
    if potential is None:
        return None
    values = dict(potential.parameters)
    is_typed = potential.formula and all(isinstance(each, float) for each in values.values())
    return [potential.formula, values] if is_typed else []
