"""A small mixture, potentials with every kind of parameter, and OpenMM's answer for them."""

import numpy as np

import oclnb

LORENTZ_BERTHELOT = "4*e*((s/r)^12 - (s/r)^6); s = (sigma1 + sigma2)/2; e = sqrt(epsilon1*epsilon2)"
MODIFIERS = ["none", "potential-shift", "potential-switch", "force-switch"]


def settings(modifier="potential-shift", **more):
    start = 0.6 if modifier.endswith("switch") else 0.0
    return oclnb.Settings(cutoff=0.9, vdw_modifier=modifier, rvdw_switch=start, **more)


def mixture():
    """Three types, of which one has no LJ, with some excluded pairs. Its clusters need padding."""
    argon, rng = oclnb.argon(203), np.random.default_rng(1)
    kinds = rng.integers(0, 3, argon.n_atoms)
    apart = np.linalg.norm(argon.positions[:, None] - argon.positions[:20], axis=-1)
    return oclnb.System.from_arrays(
        argon.positions,
        sigma=np.array([0.0, 0.3, 0.34])[kinds],
        epsilon=np.array([0.0, 0.7, 1.0])[kinds],
        box=argon.box,
        masses=argon.masses,
        exclusions=np.argwhere((apart > 0) & (apart < 0.42)),
    )


def varied(system):
    """Together they use every scope, every function, and more values than an atom holds."""
    rng, n = np.random.default_rng(2), system.n_atoms
    table = np.array([[1.0, 0.5, 0.2], [0.5, 2.0, 0.7], [0.2, 0.7, 1.5]])
    atoms = {name: rng.uniform(0.8, 1.2, n) for name in "abcdefg"}
    r = np.linspace(0.2, 0.9, 141)
    return {
        "morse": oclnb.Potential.morse(),
        "per atom": oclnb.Potential(LORENTZ_BERTHELOT),
        "per pair": oclnb.Potential.buckingham(A=9.3e5 * table, B=36 + table, C=0.005 * table),
        "soft core": oclnb.Potential.soft_core(),
        "many values": oclnb.Potential(
            "sqrt(a1*a2) * T * (0.3/r)^(8 + b1 + b2) - (c1*d2 + c2*d1) * exp(-(e1 + e2) * r) "
            "+ U * tanh(f1 * f2 * r) / (g1 + g2 + V*r^3) + W * cos(X * r) + Y/r^1.5",
            **atoms,
            **{name: table + shift for shift, name in enumerate("TUVWXY")},
        ),
        "functions": oclnb.Potential(
            "erfc(3*r)/r + erf(r)*log(2 + r) + sin(r)*tan(r/2) - atan(r)*sinh(r)/cosh(3*r) "
            "+ asin(r/2)*acos(r/2) + sqrt(r + k) + 1/sqrt(k + r^2) + 90*max(0.5 - r, 0)^2 "
            "+ min(r, 0.7)^2*step(0.7 - r)*(0.7 - r)^3 + abs(r - 0.4)^3 + select(k - 2, r, r^2) "
            "+ delta(k - 2)*r^5 + (0.31/r)^50",
            k=2,
        ),
        "table": oclnb.Potential.from_table(r, oclnb.Potential.morse().energy(r)),
    }


def write_gromacs_table(path):
    """Seven columns for Coulomb and 12-6, with zeros below 0.04 nm."""
    r = 0.002 * np.arange(501)
    x = np.where(r < 0.04, np.inf, r)
    columns = r, 1 / x, x**-2, -(x**-6), -6 * x**-7, x**-12, 12 * x**-13
    np.savetxt(path, np.transpose(columns), "%.10e", header='# 12-6\n@ title "LJ"', comments="")
    return path


def by_openmm(system, settings, potential):
    """The energy and forces of a CustomNonbondedForce, with no modifier or a potential switch."""
    import openmm

    text = potential.formula or "curve(r)"
    sigma, epsilon = oclnb.physics.combination.to_sigma_epsilon(
        *map(np.diag, (system.c6, system.c12))
    )
    own = {"sigma": sigma[system.types], "epsilon": epsilon[system.types]}
    values = {"c6": system.c6, "c12": system.c12, **own, **potential.parameters}
    tables = {name: value for name, value in values.items() if np.ndim(value) == 2}
    per_atom = {name: value for name, value in values.items() if np.ndim(value) == 1}
    per_atom["type"] = system.types
    lookups = "".join(f"; {name} = table_{name}(type1, type2)" for name in tables)
    force = openmm.CustomNonbondedForce(text.replace("**", "^") + lookups)
    for name, value in values.items():
        if not np.ndim(value):
            force.addGlobalParameter(name, value)
    for name, table in tables.items():
        function = openmm.Discrete2DFunction(len(table), len(table), table.ravel())
        force.addTabulatedFunction(f"table_{name}", function)
    if potential.formula is None:
        r = np.linspace(0.2, 0.9, 141)
        energies = oclnb.Potential.morse().energy(r)
        force.addTabulatedFunction("curve", openmm.Continuous1DFunction(energies, r[0], r[-1]))
    for name in per_atom:
        force.addPerParticleParameter(name)
    theirs = openmm.System()
    for row in zip(*per_atom.values(), strict=True):
        theirs.addParticle(1.0)
        force.addParticle([float(value) for value in row])
    for i, j in system.exclusions.tolist():
        force.addExclusion(i, j)
    force.setNonbondedMethod(force.CutoffPeriodic)
    force.setCutoffDistance(settings.rvdw)
    force.setUseSwitchingFunction(settings.vdw_modifier == "potential-switch")
    force.setSwitchingDistance(settings.rvdw_switch)
    theirs.addForce(force)
    theirs.setDefaultPeriodicBoxVectors(*system.box)
    platform = openmm.Platform.getPlatformByName("Reference")
    context = openmm.Context(theirs, openmm.VerletIntegrator(0.001), platform)
    context.setPositions(system.positions)
    state = context.getState(getEnergy=True, getForces=True)
    return {"lj": state.getPotentialEnergy()._value, "forces": state.getForces(True)._value}
