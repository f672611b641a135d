"""md.log with no GROMACS at hand, so that every Python and system in CI reads one."""

from oclnb.formats import read_energies

STEP = """\
           Step           Time
              {step}        0.00{step}00

   Energies (kJ/mol)
        LJ (SR)   Coulomb (SR)      Potential
    1.50000e+0{step}   -2.00000e+03   -1.00000e+03

"""


def test_each_step_is_a_frame(tmp_path):
    (tmp_path / "md.log").write_text(STEP.format(step=0) + STEP.format(step=2))
    found = read_energies(tmp_path / "md.log")
    assert found.time.tolist() == [0, 0.002]
    assert found.terms["LJ (SR)"].tolist() == [1.5, 150]
    assert found.first() == {"LJ (SR)": 1.5, "Coulomb (SR)": -2000, "Potential": -1000}
