"""The work in one evaluation of the forces: its pairs, its arithmetic and its memory traffic."""

from __future__ import annotations

from dataclasses import dataclass

from oclnb import display
from oclnb.errors import require_type
from oclnb.nonbonded import Nonbonded
from oclnb.nonbonded.custom.header import is_masked
from oclnb.physics.neighbours import pairs_within
from oclnb.physics.potential.pairs import BoundPotential

# Per pair, counted in kernels/nonbonded; a multiply-add is two, a root or quotient one.
DISTANCE_FLOPS = 9  # Separation 3, and its square 6.
FORCE_FLOPS = 10  # 1/r and 1/r² 2, charges 2, and the force on one atom 6.
PARTNER_FLOPS = 6  # The force on the other atom.
COULOMB_FLOPS = {"cut-off": 1, "reaction-field": 2, "ewald": 20}
LJ_FLOPS = 13

_ATOM_BYTES = 44  # Position 12, charge 4, LJ parameters 16 and force 12.
_SLOT_BYTES = 48  # The same again in cluster order, as three float4.
_ENTRY_BYTES = 4


@dataclass(frozen=True, repr=False)
class PairCount:
    """`useful` pairs lie within the cut-off. `computed` are all that the kernel looks at."""

    useful: int
    computed: int

    @property
    def fraction(self) -> float:
        """The share of the computed pairs that are useful, from 0 to 1."""
        return self.useful / self.computed if self.computed else 0.0

    def __repr__(self) -> str:
        return f"<PairCount: {self.useful:,} useful>"  # The rest depends on the device's rounding.

    def _repr_html_(self) -> str:
        return display.note(
            f"{self.useful:,} of {self.computed:,} computed pairs are useful: {self.fraction:.0%}."
        )


def count_pairs(nonbonded: Nonbonded) -> PairCount:
    """How many pairs a kernel computes, and how many of those lie within the cut-off.

    The count comes from the device's own list. The all-pairs kernel meets each pair twice.

    Args:
        nonbonded: the calculation.
    """
    atoms = require_type(nonbonded, Nonbonded).system.n_atoms
    listless = nonbonded.kernel == "all-pairs"
    computed = atoms * (atoms - 1) if listless else nonbonded.pair_list().computed
    return PairCount(_pairs_in_range(nonbonded), computed)


def flops(nonbonded: Nonbonded) -> int:
    """The floating-point operations of one evaluation, over all the pairs that are computed.

    Tabulated Ewald counts as the analytical form, and every form of LJ as the plain one. So does a
    function written by hand. A `Potential` is counted in its generated code, where `exp` and other
    functions are one operation each.

    Args:
        nonbonded: the calculation.
    """
    system = require_type(nonbonded, Nonbonded).system
    coulomb = COULOMB_FLOPS[nonbonded.settings.coulombtype] if system.charges.any() else 0
    lj, has_lj = LJ_FLOPS, system.c12.any(axis=1)[system.types] | is_masked(nonbonded.request)
    if system.potential is not None:
        bound = BoundPotential(system, nonbonded.settings)
        lj, has_lj = bound.code.flops + 1, bound.acts  # And one to add it to Coulomb's force.
    if nonbonded.kernel == "all-pairs":  # It goes no further than the distance if that is too long.
        in_range = 2 * _pairs_in_range(nonbonded)
        return DISTANCE_FLOPS * system.n_atoms**2 + (FORCE_FLOPS + coulomb + lj) * in_range
    listed = nonbonded.pair_list()
    # The CPU kernel leaves LJ out for a cluster's own atoms too.
    rows = has_lj[listed.clusters] | (nonbonded.kernel == "gpu-clusters")
    with_lj = int(rows.sum(axis=1) @ [has_lj[partners].sum() for partners in listed.partners])
    per_pair = DISTANCE_FLOPS + FORCE_FLOPS + PARTNER_FLOPS + coulomb
    return per_pair * listed.computed + lj * with_lj


def memory_bytes(nonbonded: Nonbonded) -> int:
    """The least that one evaluation moves: each atom and list entry once, as with ideal caches."""
    atoms = _ATOM_BYTES * require_type(nonbonded, Nonbonded).system.n_atoms
    if nonbonded.kernel == "all-pairs":
        return atoms
    listed = nonbonded.pair_list()
    return (
        atoms + _SLOT_BYTES * listed.clusters.size + _ENTRY_BYTES * sum(map(len, listed.partners))
    )


def _pairs_in_range(nonbonded: Nonbonded) -> int:
    system, settings = nonbonded.system, nonbonded.settings
    batches = pairs_within(system.positions, settings.box_for(system), settings.max_cutoff)
    return sum(len(pairs.i) for pairs in batches)
