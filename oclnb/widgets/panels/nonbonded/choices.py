"""All that the controls of a NonbondedPanel decide, as plain data."""

from __future__ import annotations

import functools
import math
from dataclasses import asdict, dataclass, field, replace
from typing import Any, TypedDict

from oclnb.errors import InputError, require_type
from oclnb.forces.transfers import check_strategy
from oclnb.nonbonded import Calculation, Flavour
from oclnb.nonbonded.custom.header import without_header
from oclnb.nonbonded.flavours import FlavourLike
from oclnb.nonbonded.isolated_run import reference_is_quick
from oclnb.nonbonded.parameters import exact_rules
from oclnb.nonbonded.programs import check_kernel
from oclnb.opencl import Runtime
from oclnb.physics import Potential, Settings, System, partition
from oclnb.physics.arrays import suggestion
from oclnb.physics.box import longest_cutoff
from oclnb.physics.settings import normalise
from oclnb.physics.system import with_potential
from oclnb.plots.energies import scaled_to
from oclnb.widgets.core.kernel import EditedKernel
from oclnb.widgets.panels.nonbonded.export import calculator_lines
from oclnb.widgets.panels.nonbonded.sources import FILES, Files, Source
from oclnb.workloads import Workload, as_workload

_SHORTEST, _LONGEST = 0.01, 1000
_MANY_ATOMS, _MANY_FOR_ALL_PAIRS = 100_000, 5_000
_REPEATS, _FEW_REPEATS = 9, 3  # Someone is waiting. Nine samples still have quartiles.
_SWITCHES = ("shift", "all_terms", "reciprocal", "reference")
_MAX_GROUPS = 8  # Each costs an evaluation, and their table grows with the square.


class Changes(TypedDict, total=False):
    """The keywords of `NonbondedPanel.select`, in the order in which they apply."""

    system: System | str  # or a key of SYSTEMS
    size: int  # of a built-in system
    settings: Settings
    flavour: FlavourLike
    cutoff: float  # nm
    shift: bool
    potential: Potential | str | None  # a formula, whose new names start at 1; None is the system's
    kernel: str | None
    transfer: str
    all_terms: bool
    reciprocal: bool
    reference: bool | None


@dataclass(frozen=True, eq=False)
class Choices:
    """A bench's problem. Each part is valid by itself, and `check` says whether they fit."""

    source: Source
    settings: Settings
    flavour: Flavour
    kernel: str | None = None
    """None is the tuned one for the device."""
    transfer: str = "copy"
    all_terms: bool = True
    reciprocal: bool = False
    reference: bool | None = None
    """None is "if it is quick"."""
    potential: Potential | None = None
    """None is the system's own, which is usually Lennard-Jones."""
    files: Files = field(default_factory=Files)
    """The user's own, which make the system while “Your files…” is chosen."""
    unread: InputError | None = None
    """Why they make none, though that is chosen. `source` is then the last system there was."""

    @classmethod
    def of(cls, source: Source, settings: Settings | None) -> Choices:
        """Without settings, the defaults, with the cut-off shortened to fit a small box."""
        if settings is None:
            box, settings = source.system.box, Settings()
            if box is not None and (limit := longest_cutoff(box)) < settings.max_cutoff:
                settings = Settings(cutoff=math.floor(limit * 100) / 100 or limit)
        return cls(source, settings, _cheapest(source.system, settings))

    @functools.cached_property
    def system(self) -> System:
        return with_potential(self.source.system, self.potential)

    @property
    def uses_files(self) -> bool:
        return self.unread is not None or self.source.kind == FILES

    @property
    def shifted(self) -> bool:
        return "none" not in (self.settings.coulomb_modifier, self.settings.vdw_modifier)

    @property
    def sums_reciprocal(self) -> bool:
        return self.reciprocal and self.settings.coulombtype == "ewald"

    @property
    def has_more_terms(self) -> bool:
        """Whether md.log would have nonbonded rows that the short-range kernel does not give."""
        settings = self.settings
        return bool(self.system.pairs) or "ewald" in (settings.coulombtype, settings.vdwtype)

    @functools.cached_property
    def checks(self) -> bool:
        if self.reference is None:
            return reference_is_quick(self.system, self.settings)
        return self.reference

    @property
    def notes(self) -> list[str]:
        """What reading the files had to say, and where the controls have left the .mdp behind."""
        notes = [*self.system.notes, *self.source.notes]
        if self.source.settings is not None:
            asked, used = asdict(self.source.settings), asdict(self.settings)
            if names := [name.replace("_", "-") for name in asked if asked[name] != used[name]]:
                notes.append(f"The controls override the .mdp's {', '.join(names)}.")
        return notes

    def changed(self, changes: Changes) -> Choices:
        rest: dict[str, Any] = dict(changes)
        for name in rest.keys() - (known := Changes.__annotations__.keys()):
            raise InputError(f"there is no control {name!r}.{suggestion(name, known)}")
        if rest.get("kernel") is not None:
            check_kernel(rest["kernel"])
        for name in rest.keys() & _SWITCHES:
            if rest[name] not in (True, False) and (name, rest[name]) != ("reference", None):
                raise InputError(f"{name} must be True or False, not {rest[name]!r:.60}")
        check_strategy(rest.get("transfer", self.transfer))
        potential = rest.pop("potential", self.potential)
        if isinstance(potential, str):
            now = self.system.potential
            potential = Potential.from_text(potential, now.parameters if now else {})
        choices = replace(self, potential=None)
        if "system" in rest or "size" in rest:
            system, size = rest.pop("system", self.source.kind), rest.pop("size", None)
            choices = choices.with_source(Source.of(system, size))
        if "settings" in rest:
            choices = choices.with_settings(rest.pop("settings"))
        if "flavour" in rest:
            choices = choices.with_flavour(rest.pop("flavour"))
        if "cutoff" in rest:
            choices = choices.with_cutoff(rest.pop("cutoff"))
        if "shift" in rest:
            choices = choices.with_shift(rest.pop("shift"))
        with_potential(choices.system, potential)  # Refuses one that is for other atoms.
        return replace(choices, potential=potential, **rest)

    def with_source(self, source: Source) -> Choices:
        """A combination rule that is not exact for the new system gives way to one that is.

        An .mdp sets the controls when it is new or has changed, and not at each later reading.
        GROMACS's own energies, when they are first given, ask for all terms to compare them with.
        """
        with_potential(source.system, self.potential)  # Refuses one that is for other atoms.
        reference = False if self.reference is False else None
        changed = replace(self, source=source, reference=reference, unread=None)
        if source.gromacs is not None and self.source.gromacs is None:
            changed = replace(changed, all_terms=True)
        if source.settings != self.source.settings and source.kind == FILES:
            return changed.with_settings(Choices.of(source, source.settings).settings)
        if self.flavour.forms[1].rule in (None, *exact_rules(source.system)):
            return changed
        vdw = _cheapest(source.system, self.settings).vdw
        return replace(changed, flavour=Flavour(self.flavour.coulomb, vdw))

    def with_files(self, files: Files) -> Choices:
        """The system of `files`, or else why they give none."""
        is_read = self.source.kind == FILES and self.unread is None and files == self.files
        if is_read and not self.source.changed_on_disk:
            return self if files.typed == self.files.typed else self.keeping(files)
        try:
            return self.keeping(files).with_source(files.read())
        except InputError as error:
            return replace(self, files=files, unread=error)

    def keeping(self, files: Files) -> Choices:
        """With `files` at hand for when they are chosen."""
        return replace(self, files=files)

    def with_settings(self, settings: Settings) -> Choices:
        return replace(self, settings=settings, flavour=_cheapest(self.system, settings))

    def with_flavour(self, flavour: FlavourLike) -> Choices:
        chosen = Flavour.of(flavour)
        changed = replace(self, flavour=chosen, settings=chosen.settings(self.settings))
        leaves_switch = self.settings.vdw_modifier.endswith("switch")
        return changed.with_shift(self.shifted) if leaves_switch else changed

    def with_cutoff(self, cutoff: float) -> Choices:
        if not _SHORTEST <= normalise("cutoff", cutoff) <= _LONGEST:
            raise InputError(f"the cut-off must be from {_SHORTEST} to {_LONGEST} nm, not {cutoff}")
        return replace(self, settings=scaled_to(self.settings, cutoff))

    def with_shift(self, shift: bool) -> Choices:
        """A switched potential keeps its switch."""
        modifier = "potential-shift" if shift else "none"
        changes: dict[str, Any] = {"coulomb_modifier": modifier}
        if not self.settings.vdw_modifier.endswith("switch"):
            changes["vdw_modifier"] = modifier
        return replace(self, settings=self.settings.replace(**changes))

    def run_options(self) -> dict[str, Any]:
        """The keywords of `run_nonbonded` that differ from its defaults."""
        groups = 1 < len(partition(self.system)[0]) <= _MAX_GROUPS
        options: dict[str, Any] = {"groups": True} if groups else {}
        many = _MANY_FOR_ALL_PAIRS if self.kernel == "all-pairs" else _MANY_ATOMS
        options["repeats"] = _FEW_REPEATS if self.system.n_atoms > many else _REPEATS
        return options if self.checks else options | {"reference": False}

    # As a bench's problem

    def fit(self, kernel: EditedKernel | None, rt: Runtime) -> EditedKernel | None:
        """The chosen kernel, with the defines that the physics and the device fix."""
        shipped = self._shipped(rt)
        if isinstance(shipped, InputError):
            return kernel
        fixed = shipped.fixed_defines
        if kernel is not None and kernel.base.path == shipped.request.path:
            return kernel if kernel.fixed == fixed else kernel.with_fixed(fixed)
        new = EditedKernel.of(without_header(shipped.request), fixed)
        if kernel is None:
            return new
        own = kernel.shelved.get(new.base.main_file, {})
        new = new.with_defines({name: value for name, value in own.items() if name not in fixed})
        return new.with_options(kernel.base.options).in_place_of(kernel)

    def check(self, rt: Runtime) -> None:
        if self.unread is not None:
            raise self.unread
        if isinstance(clash := self._shipped(rt), InputError):
            raise clash

    def workload(self, rt: Runtime, kernel: EditedKernel | None = None) -> Workload:
        if kernel is None:
            return as_workload(self._calculation(rt))
        request = kernel.request
        texts = {"source": request.source, "overrides": request.overrides}
        return as_workload(
            self._calculation(rt, defines=kernel.defines, options=request.options, **texts)
        )

    def reloaded(self) -> Choices:
        return self.with_files(self.files) if self.uses_files else self

    def changed_since(self, earlier: Choices) -> str:
        if not self.source.is_like(earlier.source):
            return "system changed"
        if self.potential != earlier.potential:
            return "potential changed"
        if self.transfer != earlier.transfer:
            return "transfers changed"
        old, new = (
            (c.settings, c.flavour, c.all_terms, c.sums_reciprocal) for c in (earlier, self)
        )
        return "" if old == new else "settings changed"

    def python_lines(self, **builds: Workload) -> list[str]:
        return calculator_lines(self, builds)

    @functools.cached_property
    def _shipped_by_device(self) -> dict[str, Calculation | InputError]:
        return {}

    def _shipped(self, rt: Runtime) -> Calculation | InputError:
        known = self._shipped_by_device
        if rt.device.id not in known:
            try:
                known[rt.device.id] = self._calculation(rt)
            except InputError as clash:
                known[rt.device.id] = clash
        return known[rt.device.id]

    def _calculation(self, rt: Runtime, **edits: Any) -> Calculation:
        edits.update(kernel=self.kernel, flavour=self.flavour, transfer=self.transfer)
        edits.update(terms=None if self.all_terms else (), reciprocal=self.sums_reciprocal)
        return Calculation.of(rt, self.system, self.settings, **edits)


def _cheapest(system: System, settings: Settings) -> Flavour:
    require_type(settings, Settings, "oclnb.Settings")
    return Flavour.cheapest(system, settings)
