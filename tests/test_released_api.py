"""A program written against a release keeps working. The snapshots in `data` are never edited."""

import importlib
import json
from pathlib import Path

import pytest

from tests.support import api

POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")
RELEASES = {
    file.stem: json.loads(file.read_text(encoding="utf-8"))
    for file in Path(__file__).with_name("data").glob("api-*.json")
}


def entries(section):
    return [
        pytest.param(key, value, id=f"{release}-{key}")
        for release, snapshot in RELEASES.items()
        for key, value in snapshot[section].items()
    ]


def find(path):
    module, name = path.split(":")
    return getattr(importlib.import_module(module), name)


def broken_calls(released, today):
    """How a call that fitted the released parameters could fail or mean something else today."""
    if released is None:
        return []
    if today is None:
        return ["is no longer callable"]
    now = {name: (place, kind, default) for place, (name, kind, default) in enumerate(today)}
    faults = []
    for place, (name, kind, default) in enumerate(released):
        if name not in now:
            faults.append(f"{name} is gone")
            continue
        new_place, new_kind, new_default = now.pop(name)
        if new_kind not in (kind, "POSITIONAL_OR_KEYWORD"):
            faults.append(f"{name} is passed another way")
        elif kind in POSITIONAL and new_place != place:
            faults.append(f"{name} has moved")
        if default not in (api.REQUIRED, new_default):
            faults.append(f"{name} has another default")
    for name, (_, kind, default) in now.items():
        if default == api.REQUIRED and not kind.startswith("VAR_"):
            faults.append(f"{name} is new and required")
    return faults


def breaks(released, today):
    faults = broken_calls(released["parameters"], today["parameters"])
    faults += [f"is no {base}" for base in released.get("bases", ()) if base not in today["bases"]]
    for name, parameters in released.get("members", {}).items():
        if name not in today["members"]:
            faults.append(f"{name} is gone")
        else:
            faults += [f"{name}: {f}" for f in broken_calls(parameters, today["members"][name])]
    return faults


def test_the_first_release_is_pinned():
    assert "oclnb:Nonbonded" in RELEASES["api-5fe6698"]["exports"]


@pytest.mark.parametrize(("path", "home"), entries("exports"))
def test_name_is_still_exported_and_still_in_its_module(path, home):
    module, name = path.split(":")
    assert name in importlib.import_module(module).__all__
    assert find(path) is find(home)


@pytest.mark.parametrize(("home", "released"), entries("definitions"))
def test_members_and_parameters_are_kept(home, released):
    assert breaks(released, api.describe(find(home))) == []


@pytest.mark.parametrize(("command", "flags"), entries("commands"))
def test_command_keeps_its_flags(command, flags):
    assert set(flags) <= set(api.commands()[command])


@pytest.mark.parametrize(
    ("changed", "faults"),
    [
        (lambda a, b=1, d=4, *, c=2, e=5: 0, []),
        (lambda a, *, c=2: 0, ["b is gone"]),
        (lambda a, d=4, b=1, *, c=2: 0, ["b has moved"]),
        (lambda a, *, b=1, c=2: 0, ["b is passed another way"]),
        (lambda a, b=1, *, c=3: 0, ["c has another default"]),
        (lambda a, b=1, *, c=2, d: 0, ["d is new and required"]),
    ],
)
def test_the_check_sees_each_kind_of_change(changed, faults):
    released = api.describe(lambda a, b=1, *, c=2: 0)
    assert breaks(released, api.describe(changed)) == faults


def test_the_check_sees_a_lost_member():
    today = api.describe(find("oclnb:Runtime"))
    released = {**today, "members": {**today["members"], "lost": None}}
    assert breaks(released, today) == ["lost is gone"]
