"""GROMACS's .mdp run parameters."""

from __future__ import annotations

import dataclasses
import difflib
import re
import warnings
from pathlib import Path
from typing import Any

from oclnb.errors import InputError
from oclnb.formats.text import Line, PathLike, as_path, located, quoted, read_text
from oclnb.physics.settings import CHOICES, Settings, normalise, squash

MAX_MDP_BYTES = 1_000_000

_FIELDS = {squash(f.name): f.name for f in dataclasses.fields(Settings) if f.name != "ewald_beta"}
_OFF = ("no", "false", "0")
# Options that change the short-range energies: the values that are harmless, and what others mean.
_REFUSED: dict[str, tuple[tuple[str, ...], str]] = {
    "freeenergy": (_OFF, "free-energy states are"),
    "simulatedtempering": (_OFF, "free-energy states are"),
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
_REFUSED_WITH_EWALD: dict[str, tuple[tuple[str, ...], str]] = {
    "ewaldgeometry": (("3d",), "the slab correction to the reciprocal sum is"),
    "epsilonsurface": (_OFF, "the dipole correction to the reciprocal sum is"),
}
# How every other option of GROMACS, past or present, begins. None changes these energies.
_OTHERS = re.compile(
    "acc|adress|andersen|anneal|awh|bd|calclambda|colvars|comm|compress|constraint|continuation|"
    "cos|coullambdas|couple|cpp|deform|define|delta|density|dh|dihre|disre|domain|dt|dmin|"
    "e[xyz]t?$|electric|em|energygrps|ensemble|fcstep|fep|fmm|foreign|fourier|freeze|gb|gen|imd|"
    "include|init|integrator|ld|lincs|lmc|mass|mc|mininum|mm|morse|mts|optimizefft|orire|"
    "nbfgs|nhchain|niter|nnpot|nst|"
    "pcoupl|periodic|pmeorder|print|pull|qm|rcoulombswitch$|ref|restraint|rgb|rlist|rot|rtpi|"
    "sa|sc|separate|sh|sim|bonded|bsh|bopt|bts|cas|split|solvent|swap|cyl|bulk|iontype|threshold|"
    "symmetrized|table|tau|tcgrps|tcoupl|temperature|tinit|title|unconstrained|user|"
    "vdwlambdas|verlet|wall|warnings|weight|wl|xtc|zerotemp"
)


class Mdp:
    """The options of one file. Case, dashes and underscores in their names do not matter."""

    def __init__(self, path: Path, text: str) -> None:
        self.path = path
        self._values: dict[str, Line] = {}  # each holds a value, and where it was given
        self._names: dict[str, str] = {}
        for number, raw in enumerate(text.split("\n"), 1):
            line = Line(raw.partition(";")[0].strip(), path, number)
            if not line.text:
                continue
            name, equals, value = (part.strip() for part in line.text.partition("="))
            if not equals or not re.fullmatch(r"[\w-]{1,80}", name):
                raise line.error(f"expected 'option = value', found {quoted(line.text)}")
            if not value:  # GROMACS takes the default
                continue
            if earlier := self._values.get(key := squash(name)):
                raise line.error(f"{name} is already set on line {earlier.number}")
            self._values[key], self._names[key] = line._replace(text=value), name

    def settings(self) -> Settings:
        if not self._values:
            warnings.warn(f"{self.path} sets nothing, so GROMACS's defaults apply", stacklevel=3)
        self._check_names()
        self._refuse(_REFUSED)
        if self._word("integrator") in ("tpi", "tpic", "mimic"):
            line = self._values["integrator"]
            raise line.refusal(f"integrator = {line.text} is not supported")
        fields: dict[str, Any] = {"coulombtype": "cut-off"}
        for key, name in _FIELDS.items():
            if given := self._values.get(key):
                with located(self.path, given.number):
                    fields[name] = self._read(name, given)
        self._translate_old_forms(fields)
        if fields["coulombtype"] == "ewald":
            self._refuse(_REFUSED_WITH_EWALD)
        with located(self.path):
            return Settings(**fields)

    def defines(self) -> dict[str, str]:
        return dict(word.partition("=")[::2] for word in self._flags("define", "-D"))

    def include_dirs(self) -> list[Path]:
        """A relative folder may start from the .mdp or, as in grompp, from the current folder."""
        names = self._flags("include", "-I")
        return [base / as_path(name) for name in names for base in (self.path.parent, Path())]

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

    def _refuse(self, options: dict[str, tuple[tuple[str, ...], str]]) -> None:
        for key, (harmless, what) in options.items():
            if (word := self._word(key)) and re.sub(r"^0*\.?0*$", "0", word) not in harmless:
                line = self._values[key]
                raise line.refusal(f"{self._names[key]} = {line.text}: {what} not supported")

    def _check_names(self) -> None:
        """A misspelt option must not quietly leave its default in force."""
        known = [*_FIELDS, *_REFUSED, *_REFUSED_WITH_EWALD]
        for key, line in self._values.items():
            if key in known or _OTHERS.match(key):
                continue
            message = f"{self._names[key]} is not an option of GROMACS"
            if close := difflib.get_close_matches(key, known, n=1, cutoff=0.75):
                meant = _FIELDS.get(close[0], close[0]).replace("_", "-")
                raise line.error(f"{message}. Did you mean {meant}?")
            warnings.warn(f"{self.path}:{line.number}: {message}, and is ignored", stacklevel=4)


def read_mdp(path: PathLike) -> Mdp:
    file = as_path(path)
    if file.suffix.lower() in (".gro", ".pdb", ".xyz", ".top", ".itp"):
        raise InputError(f"expected run parameters (.mdp), not a {file.suffix} file", file)
    return Mdp(file, read_text(file, MAX_MDP_BYTES))
