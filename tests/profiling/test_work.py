import numpy as np
import pytest

import oclnb
from oclnb import Nonbonded, System
from oclnb.profiling import count_pairs, flops
from oclnb.profiling.work import memory_bytes


@pytest.fixture
def trio():
    """Two ions in range of each other, and one far from both."""
    points = [(0, 0, 0), (0.5, 0, 0), (2, 2, 2)]
    return System.from_arrays(points, charges=[1, -1, 0], sigma=0.3, epsilon=1.0, box=5.0)


def test_the_all_pairs_kernel_by_hand(rt, trio):
    plain = Nonbonded(rt, trio, kernel="all-pairs")
    count = count_pairs(plain)
    assert (count.useful, count.computed) == (1, 6)
    assert flops(plain) == 9 * 9 + 2 * 25
    assert memory_bytes(plain) == 3 * 44


def test_useful_pairs_of_a_lattice(rt):
    reach = np.linalg.norm(np.indices((9, 9, 9)).reshape(3, -1).T - 4, axis=1) * 0.282
    neighbours = int((reach < 1).sum()) - 1
    count = count_pairs(Nonbonded(rt, oclnb.salt(4)))
    assert count.useful == 512 * neighbours // 2
    assert 0.3 < count.fraction < 1


# A third of the atoms are oxygens. The CPU kernel asks that of both atoms, the GPU kernel of one.
@pytest.mark.parametrize(("kernel", "with_lj"), [("cpu-clusters", 1 / 9), ("gpu-clusters", 1 / 3)])
def test_every_computed_pair_costs_arithmetic_and_only_oxygens_cost_lj(rt, kernel, with_lj):
    water = Nonbonded(rt, oclnb.water(300), kernel=kernel)
    per_pair = flops(water) / count_pairs(water).computed
    assert per_pair == pytest.approx(27 + 13 * with_lj, abs=0.5)
    ewald = Nonbonded(rt, water.system, oclnb.Settings(coulombtype="ewald"), kernel=kernel)
    assert flops(ewald) - flops(water) == 18 * count_pairs(water).computed


def test_only_a_nonbonded_is_counted(trio):
    with pytest.raises(oclnb.InputError, match="not System"):
        count_pairs(trio)
