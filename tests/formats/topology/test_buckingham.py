"""Topologies with the nonbonded function 2."""

from pathlib import Path

import numpy as np
import pytest

import oclnb

DATA = Path(__file__).parents[1] / "data"
TOP = (DATA / "buckingham.top").read_text()


def load(tmp_path, text):
    (tmp_path / "topol.top").write_text(text)
    return oclnb.load_system(DATA / "brine.gro", tmp_path / "topol.top")


def test_types_combine_as_in_grompp(tmp_path):
    system = load(tmp_path, TOP)
    oxygen, hydrogen, sodium = system.types[[0, 1, 6]]
    tables = np.array([system.potential.parameters[name] for name in "ABC"])
    assert tables[:, oxygen, sodium] == pytest.approx([6e5, 48, 0.002])
    assert tables[:, oxygen, hydrogen].tolist() == [0, 0, 0]
    assert tables[:, sodium, hydrogen].tolist() == [500, 30, 0.0001]
    assert not system.c6.any() and oclnb.reference(system, oclnb.Settings(cutoff=0.9)).lj != 0


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("9e5 40 0.004", "9e5 40", "top:6: expected Buckingham's a, b and c"),
        ("HW Na 2", "HW Na 1", "top:11: the function must be 2"),
        ("9e5 40", "-9e5 40", "not a finite number"),
    ],
)
def test_faults_are_named(tmp_path, old, new, words):
    with pytest.raises(oclnb.InputError, match=words):
        load(tmp_path, TOP.replace(old, new))
