"""The boxes of the rerun panel, and the `Rerun` that they describe."""

from __future__ import annotations

import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ipywidgets

from oclnb.errors import InputError
from oclnb.formats.text import PathLike, as_path, stamp
from oclnb.physics import Settings, System
from oclnb.trajectories import Rerun
from oclnb.widgets.controls import control, row
from oclnb.widgets.export import given_line

_ROLES = {
    **dict.fromkeys((".gro", ".g96", ".pdb", ".ent", ".xyz", ".extxyz"), "conf"),
    **{".top": "top", ".mdp": "mdp", ".tpr": "tpr", ".ndx": "index"},
}
_FILES = "md.tpr, or conf.gro topol.top md.mdp; and any index.ndx"


@dataclass(frozen=True)
class RerunOrder:
    """What the boxes held at one moment."""

    trajectory: str
    files: dict[str, str]  # By role.
    keywords: dict[str, Any]
    given: tuple[System, Settings] | None

    def make(self) -> Rerun:
        if self.given:
            system, settings = self.given
            keywords: dict[str, Any] = self.keywords | self.files
            return Rerun(system, settings, self.trajectory, **keywords)
        return Rerun.from_files(self.trajectory, **self.files, **self.keywords)

    def python_lines(self) -> list[str]:
        arguments = [repr(self.trajectory)]
        arguments += [f"{name}={value!r}" for name, value in (self.files | self.keywords).items()]
        if not self.given:
            return [f"rerun = oclnb.Rerun.from_files({', '.join(arguments)})"]
        system, settings = self.given
        call = f"rerun = oclnb.Rerun(system, settings, {', '.join(arguments)})"
        return [given_line("system", system), f"settings = oclnb.{settings!r}", call]

    def stamps(self) -> list[object]:
        return [stamp(as_path(name)) for name in (self.trajectory, *self.files.values())]


class RerunForm(ipywidgets.VBox):
    """With a `given` system and settings, the only other file that it asks for is an index."""

    def __init__(
        self,
        trajectory: PathLike | None,
        files: Iterable[PathLike] | PathLike,
        given: tuple[System, Settings] | None,
        groups: Iterable[str] | str,
        residues: str,
    ) -> None:
        self._given = given
        listed = [files] if isinstance(files, str) or not isinstance(files, Iterable) else files
        self.trajectory = _box("Trajectory", "md.xtc", "260px", trajectory and as_path(trajectory))
        self.files = _box(
            *(("Index", "index.ndx, if any") if given else ("Files", _FILES)),
            "430px",
            shlex.join(as_path(name).as_posix() for name in listed),
        )
        self.groups = _box(
            "Groups",
            "Protein, SOL, lys=resname LYS"
            if given
            else "energygrps, or: Protein, lys=resname LYS",
            "350px",
            groups if isinstance(groups, str) else ", ".join(map(str, groups)),
        )
        self.residues = _box("Residue map of", "such as Protein", "250px", residues)
        self.every = control(ipywidgets.BoundedIntText, "Every", value=1, min=1, max=10**9)
        self.boxes = self.trajectory, self.files, self.groups, self.residues, self.every
        super().__init__([row(*self.boxes[:2]), row(*self.boxes[2:])])

    def order(self) -> RerunOrder:
        if not (trajectory := self.trajectory.value.strip()):
            raise InputError("Name the file of frames in “Trajectory”, such as md.xtc.")
        keywords = {
            "groups": [part.strip() for part in self.groups.value.split(",") if part.strip()],
            "residues": self.residues.value.strip(),
            "every": self.every.value > 1 and self.every.value,
        }
        chosen = {name: value for name, value in keywords.items() if value}
        return RerunOrder(trajectory, self._files_by_role(), chosen, self._given)

    def _files_by_role(self) -> dict[str, str]:
        try:
            names = shlex.split(self.files.value.replace("\\", "\\\\"))
        except ValueError:
            raise InputError(f"A quotation mark in “{self.files.description}” is open.") from None
        found: dict[str, str] = {}
        for name in filter(None, (name.rstrip(",;") for name in names)):
            role = _ROLES.get(Path(name.lower().removesuffix(".gz")).suffix)
            if role is None or (self._given and role != "index"):
                kinds = "an .ndx" if self._given else "a .tpr, .gro, .pdb, .top, .mdp or .ndx"
                raise InputError(f"is not {kinds} file. Put a name with spaces in quotes", name)
            if found.setdefault(role, name) != name:
                raise InputError(f"{found[role]} and {name} are of one kind; give one.")
        if run_file := found.pop("tpr", None):
            has_text = found.keys() & {"conf", "top"}
            found = dict.fromkeys(("conf", "top", "mdp")[: 3 if has_text else 1], run_file) | found
        elif not self._given and not found.keys() >= {"conf", "top", "mdp"}:
            raise InputError(f"Name the run in “Files”: {_FILES}.")
        return found


def _box(label: str, example: str, width: str, value: object) -> Any:
    text = str(value or "")
    return control(ipywidgets.Text, label, width=width, placeholder=example, value=text)
