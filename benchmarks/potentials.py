"""Lennard-Jones written as a `Potential`, beside the built-in kernel on the same atoms.

    python benchmarks/potentials.py [--device D] [--atoms N] [--rounds N]

Each time is the device's own, for one evaluation of the forces: the lowest median of several
rounds, in which the kernels take turns. The status is 1 if a formula gives other forces than
the built-in kernel, or takes more than 1.3 times as long. Values for each pair of types are
held against the built-in table of types, since a combination rule needs no look-up. The other
potentials are for scale.
"""

from __future__ import annotations

import argparse
import functools
import sys
from collections.abc import Iterator

import numpy as np

import oclnb
from oclnb import Nonbonded, Potential, Settings, System
from oclnb.display import text_table
from oclnb.physics import combination, compare

TARGET = 1.3
TWELVE_SIX = "4 * e * ((s / r)^12 - (s / r)^6)"
PER_ATOM = f"{TWELVE_SIX}; s = (sigma1 + sigma2) / 2; e = sqrt(epsilon1 * epsilon2)"
PER_PAIR = "c12 / r^12 - c6 / r^6"


def lennard_jones(atoms: int) -> Iterator[tuple[str, System, Settings, dict[str, Potential]]]:
    """Argon has no charges, so nothing hides the potential's cost."""
    argon, water = oclnb.argon(atoms), oclnb.water(atoms // 3)
    sigma, epsilon = combination.to_sigma_epsilon(argon.c6[0, 0], argon.c12[0, 0])
    own = {"per atom": Potential(PER_ATOM), "per pair": Potential(PER_PAIR)}
    everyone = {"global": Potential(TWELVE_SIX, s=sigma, e=epsilon)}
    kinds = np.random.default_rng(0).integers(0, 8, atoms) / 8
    mixture = System.from_arrays(
        argon.positions, sigma=0.3 + 0.04 * kinds, epsilon=0.5 + kinds, box=argon.box
    )
    ewald = Settings(coulombtype="ewald")
    yield "argon", argon, Settings(), everyone | own
    yield "mixture of 8 types", mixture, Settings(), own
    yield "water, Ewald", water, ewald, own
    yield (
        "water, force switch",
        water,
        ewald.replace(vdw_modifier="force-switch", rvdw_switch=0.8),
        own,
    )


def others() -> dict[str, Potential]:
    r = np.linspace(0.2, 1.0, 401)
    return {
        "Morse": Potential.morse(),
        "Buckingham": Potential.buckingham(),
        "Yukawa": Potential.yukawa(),
        "soft core": Potential.soft_core(),
        "table": Potential.from_table(r, Potential.morse().energy(r)),
    }


def best_times(calculators: list[Nonbonded], rounds: int) -> list[float]:
    times = [
        [nb.time(10, stages=["kernel"]).kernel_ms for nb in calculators] for _ in range(rounds)
    ]
    return list(np.min(times, axis=0))


def main() -> int:
    parser = argparse.ArgumentParser(description="Time Potentials beside built-in Lennard-Jones.")
    parser.add_argument("--device")
    parser.add_argument("--atoms", type=int, help="by default 24,000 on a CPU, else 384,000")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    rows, worst, wrong = [], 0.0, []
    with oclnb.Runtime(arguments.device) as rt:
        atoms = arguments.atoms or (24_000 if rt.device.kind == "cpu" else 384_000)
        for name, system, settings, formulas in lennard_jones(atoms):
            potentials = formulas | (others() if name == "argon" else {})
            short_range = functools.partial(Nonbonded, rt, system, settings, terms=())
            built_in = short_range()
            shifted = settings.vdw_modifier == "potential-shift"
            flavour = (built_in.flavour.coulomb, "table" if shifted else built_in.flavour.vdw)
            by_table = short_range(flavour=flavour)
            custom = [short_range(potential=p) for p in potentials.values()]
            by_rule_ms, by_table_ms, *times = best_times(
                [built_in, by_table, *custom], arguments.rounds
            )
            expected = built_in.compute(energies=False).forces
            for label, nb, ms in zip(potentials, custom, times, strict=True):
                shown = f"Lennard-Jones, {label}" if label in formulas else label
                base = by_table_ms if label == "per pair" else by_rule_ms
                times_shown = [f"{each:.3f}" for each in (by_rule_ms, by_table_ms, ms)]
                rows.append([name, shown, *times_shown, f"{ms / base:.2f}"])
                if label in formulas:
                    worst = max(worst, ms / base)
                    if not compare(nb.compute(energies=False), system, settings, expected=expected):
                        wrong.append(f"{name}, {label}")
    print(
        f"{rt.device.name}, {rt.device.platform} {rt.device.driver}; {atoms:,} atoms; times in ms"
    )
    print(
        text_table(
            ["System", "Potential", "Built in", "With table", "Custom", "Ratio"],
            rows,
            numeric=(2, 3, 4, 5),
        )
    )
    print(f"Slowest Lennard-Jones formula: {worst:.2f} times (target: at most {TARGET})")
    for case in wrong:
        print(f"Wrong forces: {case}")
    return int(worst > TARGET or bool(wrong))


if __name__ == "__main__":
    sys.exit(main())
