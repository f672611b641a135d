"""What a term of the potential energy must offer to be computed, verified, timed and swept."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, Protocol, runtime_checkable

import numpy as np

from oclnb.forces.workspace import Workspace
from oclnb.opencl import Buffer, BuildRequest, Device, Launch, Program
from oclnb.physics import Settings, System
from oclnb.physics.arrays import Floats
from oclnb.physics.terms.contribution import Contribution, add_rows


class BoundTerm(Protocol):
    """A term on a device, for one box: its buffers, and launches whose arguments are set.

    When the box changes, the term is bound again, unless it has a method `set_box(system)`. That
    is called after the workspace's `box` has changed, and need only renew what else depends on it.

    A term may list one or two `Table`s of eight columns in all as `tables`. A card then adds their
    columns up, and `from_sums(sums)` must turn those into the energies and the virial.
    """

    def launches(self, energies: bool) -> Sequence[Launch]:
        """The launches of one evaluation, in order. They add to the workspace's `forces`.

        Dynamics asks at every step, so make them once. It may also repeat an evaluation, so they
        must overwrite or clear every other buffer that they add into.

        Args:
            energies: whether `energies` and `virial` may be asked for afterwards.
        """

    def energies(self) -> dict[str, float]:
        """Those of the last evaluation with energies, in kJ/mol, under md.log's names."""

    def virial(self) -> Floats:
        """That of the last evaluation with energies: (3, 3), in kJ/mol."""


def energy_launches(term: BoundTerm) -> Sequence[Launch]:
    """The fewest launches after which the energies of `term` hold."""
    shortcut = getattr(term, "energy_launches", None)
    return shortcut() if shortcut else term.launches(True)


class Table(NamedTuple):
    """Floats on the device, whose columns add up to a term's energies or virial."""

    buffer: Buffer | None
    rows: int
    columns: int


class BoundSum:
    """Several `BoundTerm`s as one. It follows the box if all of them do.

    Args:
        parts: they run one after another, and their rows and virials add up.
    """

    def __init__(self, parts: Sequence[Any]) -> None:
        self.parts = parts
        if all(hasattr(part, "set_box") for part in parts):
            self.set_box = self._set_boxes

    def _set_boxes(self, system: System) -> None:
        for part in self.parts:
            part.set_box(system)

    def launches(self, energies: bool) -> list[Launch]:
        """Those of all parts, with or without `energies`."""
        return [launch for part in self.parts for launch in part.launches(energies)]

    def energy_launches(self) -> list[Launch]:
        """Those after which `energies` holds. They need not give the forces."""
        return [launch for part in self.parts for launch in energy_launches(part)]

    def energies(self) -> dict[str, float]:
        """The sums of the parts' rows, in kJ/mol."""
        return add_rows(part.energies() for part in self.parts)

    def virial(self) -> Floats:
        """The sum of the parts' virials, in kJ/mol."""
        return np.sum([part.virial() for part in self.parts], axis=0)


@runtime_checkable
class ForceTerm(Protocol):
    """A term that is added to the short-range forces, as `terms=` of `Nonbonded` or `Dynamics`.

    A term is a frozen dataclass that inherits from this class. It holds no buffer, because it is
    pickled for worker processes, and its `repr` shows all that bears on its result.

    Attributes:
        name: its key in `Result.contributions`, and the cause that a failed check gives.
        covers: the entries of `physics.left_out` that it computes.

    Example:
        term = oclnb.nonbonded.ReciprocalSum()
        result = oclnb.Nonbonded(rt, system, settings, terms=[term]).compute()
        result.contributions[term.name].energies, term.reference(system, settings).energies
    """

    name: ClassVar[str]
    covers: tuple[str, ...] = ()

    def requests(
        self, system: System, settings: Settings, device: Device
    ) -> Sequence[BuildRequest]:
        """What to compile for `device`. It must not depend on the positions or the box.

        The defines of these requests are fixed. Every other define that their sources offer can
        be set and swept, and `overrides` can stand in for their files.
        """

    def bind(
        self, space: Workspace, programs: Sequence[Program], system: System, settings: Settings
    ) -> BoundTerm:
        """Allocate buffers and set arguments. It may be called again for another box.

        Args:
            space: the term's own workspace. It starts with `atoms` (their number), `box`,
                `positions` (fixed-point fractions of the box, as in common/box.clh), `shift` (what
                was added to each first fraction), `forces` (three floats an atom, in kJ/mol/nm),
                `charges` (times the root of the Coulomb factor) and the other atomic parameters.
            programs: the builds of `requests`, with the user's defines and edits.
            system, settings: what is computed. The positions will change without a new call.
        """

    def reference(self, system: System, settings: Settings) -> Contribution:
        """The right answer in float64. Forces on virtual sites may be left on the sites."""

    def sample(self, system: System, settings: Settings) -> tuple[ForceTerm, str]:
        """The term to verify: this one, or a part of it if the reference would take minutes.

        Returns:
            The term, and for a part a sentence that tells the user so.
        """
        return self, ""
