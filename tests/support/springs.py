"""A whole force term in one module: a harmonic spring from each even atom to the next one."""

from dataclasses import dataclass

import numpy as np

from oclnb.forces import Contribution, ForceTerm
from oclnb.opencl import BuildRequest
from oclnb.physics.box import minimum_image

SOURCE = """
#include "common/box.clh"

#ifndef PULL
#define PULL 1 // Any other value gives wrong forces. [1, 2]
#endif

__kernel void springs(const uint atoms, const Box box, const float stiffness,
                      __global const uint *positions, __global float *forces, __global float *arms)
{
    const uint spring = get_global_id(0), i = 2 * spring, j = i + 1;
    if (j >= atoms)
        return;
    const float3 arm = separation(box, vload3(i, positions), vload3(j, positions));
    vstore3(vload3(i, forces) - PULL * stiffness * arm, i, forces);
    vstore3(vload3(j, forces) + PULL * stiffness * arm, j, forces);
    vstore3(arm, spring, arms);
}
"""


@dataclass(frozen=True)
class Springs(ForceTerm):
    stiffness: float  # kJ/mol/nm²
    name = "springs"

    def requests(self, system, settings, device):
        return [BuildRequest(source=SOURCE, name="springs.cl")]

    def bind(self, space, programs, system, settings):
        return BoundSprings(space, programs[0], self.stiffness)

    def reference(self, system, settings):
        arms = minimum_image(system.positions[::2] - system.positions[1::2], system.box)
        forces = self.stiffness * np.stack([-arms, arms], axis=1).reshape(-1, 3)
        virial = self.stiffness / 2 * arms.T @ arms
        return Contribution({"Bond": np.trace(virial)}, forces, virial)


class BoundSprings:
    def __init__(self, space, program, stiffness):
        count = space["atoms"] // 2
        self.arms, self.stiffness = space.allocate("arms", count, 12), stiffness
        self.launch = space.over_items(program.kernel(), count, stiffness=stiffness)

    def launches(self, energies):
        return [self.launch]

    def energies(self):
        return {"Bond": np.trace(self.virial())}

    def virial(self):
        arms = self.arms.read(np.float32).reshape(-1, 3).astype(np.float64)
        return self.stiffness / 2 * arms.T @ arms
