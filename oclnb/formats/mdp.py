"""GROMACS's .mdp run parameters."""

from __future__ import annotations

import dataclasses
import difflib
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from oclnb.errors import InputError, warn
from oclnb.formats.mdp_options import NUMBERED_OPTIONS, OTHER_OPTIONS
from oclnb.formats.runs.dump import is_run_file
from oclnb.formats.runs.tpr import RunFile
from oclnb.formats.text import Line, PathLike, as_path, located, quoted, read_lines
from oclnb.physics.settings import CHOICES, WHOLE_NUMBERS, Settings, normalise, squash

MAX_MDP_BYTES = 1_000_000

_FIELDS = {
    squash(field.name): field.name
    for field in dataclasses.fields(Settings)
    if field.name not in ("ewald_beta", "ewald_method")  # These are no options of GROMACS.
}
_DIGITS = re.compile("[0-9]+")
_OFF = ("no", "false", "0")
_MIXING = ("freeenergy", "simulatedtempering")
# Options that change the short-range energies: the values that are harmless, and what others mean.
_REFUSED: dict[str, tuple[tuple[str, ...], str]] = {
    **dict.fromkeys(_MIXING, (_OFF, "free-energy states are")),
    "nwall": (_OFF, "walls are"),
    "energygrptable": ((), "user tables are"),
    "energygrpexcl": ((), "exclusions between energy groups are"),
    "cutoffscheme": (("verlet",), "the group scheme, which GROMACS removed in 2020, is"),
    "implicitsolvent": (_OFF, "implicit solvent is"),
    "qmmm": (_OFF, "QM/MM is"),
    "qmmmcp2kactive": (_OFF, "QM/MM is"),
    "nnpotactive": (_OFF, "neural network potentials are"),
    "fmmbackend": (("inactive",), "the fast multipole method is"),
    "adress": (_OFF, "adaptive resolution is"),
}
_SPELLINGS = {
    squash(name): name.replace("_", "-")
    for name in (*_FIELDS.values(), *OTHER_OPTIONS, *NUMBERED_OPTIONS)
}
_NUMBERED = {_DIGITS.sub("", squash(name)) for name in NUMBERED_OPTIONS}
_KNOWN = {*_SPELLINGS, *_REFUSED}


class Mdp:
    """The options of one file. Case, dashes and underscores in their names do not matter."""

    def __init__(self, path: Path, lines: Iterable[str]) -> None:
        self.path = path
        self._values: dict[str, Line] = {}  # each holds a value, and where it was given
        self._names: dict[str, str] = {}
        for number, raw in enumerate(lines, 1):
            line = Line(raw.partition(";")[0].strip(), path, 0 if is_run_file(path) else number)
            if not line.text:
                continue
            name, equals, value = (part.strip() for part in line.text.partition("="))
            if not equals or not re.fullmatch(r"[\w-]{1,80}", name):
                raise line.error(f"expected 'option = value', found {quoted(line.text)}")
            if not value:  # GROMACS takes the default
                continue
            if (key := squash(name)) not in _KNOWN and _DIGITS.sub("", key) not in _NUMBERED:
                raise line.error(_unknown(name))
            if earlier := self._values.get(key):
                raise line.error(f"{name} is already set on line {earlier.number}")
            self._values[key], self._names[key] = line._replace(text=value), name

    def settings(self) -> Settings:
        if not self._values:
            warn(f"{self.path} sets nothing, so GROMACS's defaults apply", stacklevel=3)
        self._refuse_unsupported()
        if self._word("integrator") in ("tpi", "tpic", "mimic"):
            line = self._values["integrator"]
            raise line.refusal(f"integrator = {line.text} is not supported")
        fields: dict[str, Any] = {"coulombtype": "cut-off"}
        for key, name in _FIELDS.items():
            if given := self._values.get(key):
                with located(self.path, given.number or None):
                    fields[name] = self._read(name, given)
        self._translate_old_forms(fields)
        if fields["coulombtype"] == "ewald":
            fields["ewald_method"] = self._word("coulombtype")
        with located(self.path):
            return Settings(**fields)

    def defines(self) -> dict[str, str]:
        return dict(word.partition("=")[::2] for word in self._flags("define", "-D"))

    def include_dirs(self) -> list[Path]:
        """A relative folder may start from the .mdp or, as in grompp, from the current folder."""
        names = self._flags("include", "-I")
        return [base / as_path(name) for name in names for base in (self.path.parent, Path())]

    def energy_groups(self) -> list[str]:
        """The names in `energygrps`."""
        return self._values["energygrps"].text.split() if "energygrps" in self._values else []

    def time_step(self) -> float:
        """`dt`, in ps."""
        line = self._values.get("dt")
        return line.real(line.text, "dt") if line else 0.001

    def mixes_states(self) -> bool:
        """Whether the run would use the B states of a topology."""
        return any(self._word(key) not in ("", *_OFF) for key in _MIXING)

    def mass_repartition(self) -> tuple[float, Line] | None:
        """The factor by which the lightest atoms become heavier, unless it is 1, and its line."""
        if (line := self._values.get("massrepartitionfactor")) is None:
            return None
        if (factor := line.real(line.text, "mass-repartition-factor")) < 1:
            raise line.error(f"mass-repartition-factor must be at least 1, not {line.text}")
        return (factor, line) if factor > 1 else None

    def _flags(self, key: str, flag: str) -> list[str]:
        if (line := self._values.get(key)) is None:
            return []
        words = re.sub(rf"(?<!\S){flag}\s+", flag, line.text).split()
        for word in words:
            if not word.startswith(flag) or word == flag:
                raise line.error(f"each word of {key} must start with {flag}, not {quoted(word)}")
        return [word.removeprefix(flag) for word in words]

    def _word(self, key: str) -> str:
        return squash(self._values[key].text) if key in self._values else ""

    def _read(self, name: str, line: Line) -> Any:
        if name in WHOLE_NUMBERS:  # To grompp, a negative number of points is one that is not set.
            return normalise(name, max(line.integer(line.text, self._names[squash(name)]), 0))
        if name not in CHOICES:
            infinite = name.startswith("epsilon") and line.text.lower() in ("inf", "infinity")
            return normalise(
                name, 0.0 if infinite else line.real(line.text, self._names[squash(name)])
            )
        if "user" in (word := squash(line.text)):
            raise line.refusal(f"{name} = {line.text}: user tables are not supported")
        older = {
            ("coulombtype", "reactionfieldzero"): "reaction-field",
            ("vdwtype", "shift"): "cut-off",
            ("vdwtype", "switch"): "cut-off",
            ("pbc", "full"): "xyz",
            ("ewald_geometry", "0"): "3d",  # As `gmx dump` prints it up to GROMACS 2021.
            ("ewald_geometry", "1"): "3dc",
        }
        return normalise(name, older.get((name, word), line.text))

    def _translate_old_forms(self, fields: dict[str, Any]) -> None:
        """Do as grompp does with input written for earlier versions."""
        modifier = {"shift": "force-switch", "switch": "potential-switch"}.get(
            self._word("vdwtype")
        )
        if modifier:
            if fields.get("vdw_modifier", "none") not in ("none", "potential-shift", modifier):
                line = self._values["vdwtype"]
                raise line.error(
                    f"vdwtype = {line.text} means {modifier}, but vdw-modifier differs"
                )
            fields["vdw_modifier"] = modifier
        if fields["coulombtype"] == "reaction-field" and fields.get("epsilon_rf") == 1:
            # Before epsilon-rf existed, epsilon-r was the permittivity beyond the cut-off.
            fields["epsilon_r"], fields["epsilon_rf"] = 1.0, fields.get("epsilon_r", 1.0)
        if self._word("coulombtype") == "reactionfieldzero":
            fields["epsilon_rf"] = 0.0

    def _refuse_unsupported(self) -> None:
        for key, (harmless, what) in _REFUSED.items():
            if (word := self._word(key)) and re.sub(r"^0*\.?0*$", "0", word) not in harmless:
                line = self._values[key]
                raise line.refusal(f"{self._names[key]} = {line.text}: {what} not supported")


def _unknown(name: str) -> str:
    """grompp stops at an unknown option too: a misspelt one would leave its default in force."""
    close = difflib.get_close_matches(squash(name), _KNOWN, n=1, cutoff=0.75)
    advice = f"Did you mean {_SPELLINGS.get(close[0], close[0])}?" if close else "Remove the line."
    return f"{name} is not an option of GROMACS. {advice}"


def read_mdp(path: PathLike) -> Mdp:
    """From an .mdp, or from the .tpr that was made with one."""
    file = as_path(path)
    if is_run_file(file):
        options = {squash(name): (name, value) for name, value in RunFile(file).options().items()}
        return Mdp(file, (" = ".join(options[key]) for key in options if key in _KNOWN))
    if file.suffix.lower() in (".gro", ".g96", ".pdb", ".xyz", ".top", ".itp"):
        raise InputError(f"expected run parameters (.mdp), not a {file.suffix} file", file)
    return Mdp(file, read_lines(file, MAX_MDP_BYTES))
