"""md.log and .edr, against what `gmx energy` reads."""

import numpy as np
import pytest

import oclnb
from oclnb.formats import EnergyFile, read_energies
from tests.support.gromacs import ROWS, Gromacs, peptide_in_water


@pytest.fixture(scope="module", params=[True, False], ids=["gmx_d", "gmx"])
def run(request, tmp_path_factory):
    """A folder with three steps, and their energies by `gmx energy`."""
    gmx = Gromacs(peptide_in_water("amber", tmp_path_factory.mktemp("run")).folder, request.param)
    gmx.prepare(
        "coulombtype = PME, vdwtype = PME, DispCorr = EnerPres, dt = 0.0001, nstlog = 1, "
        "nstenergy = 1, nstcalcenergy = 1"
    )
    gmx("mdrun -deffnm run -nsteps 2 -nt 1 -noconfout")
    return gmx.folder, gmx.series("run.edr")


@pytest.mark.parametrize("name", ["run.log", "run.edr"])
def test_every_row_of_every_step(run, name):
    folder, expected = run
    found = read_energies(folder / name)
    assert found.time == pytest.approx([0, 1e-4, 2e-4])
    for row in ROWS:
        assert found.terms[row] == pytest.approx(expected[row], rel=1e-5), row
    assert found.first()["LJ-14"] == found.terms["LJ-14"][0]
    assert found.at(2e-4)["LJ-14"] == found.terms["LJ-14"][2]
    with pytest.raises(oclnb.InputError, match=r"the nearest is at 0\.0002 ps"):
        found.at(1)


def test_files_of_a_run_that_is_still_going(run, tmp_path):
    folder, expected = run
    text = (folder / "run.log").read_text().partition("<======")[0]
    last = text.rindex("Energies (kJ/mol)")
    for extra in range(0, 700, 7):
        (tmp_path / "md.log").write_bytes(text[: last + extra].replace("\n", "\r\n").encode())
        found = read_energies(tmp_path / "md.log").terms["Potential"]
        assert len(found) == 3 if extra > 600 else len(found) >= 2
        assert found == pytest.approx(expected["Potential"][: len(found)], rel=1e-5)
    (tmp_path / "md.edr").write_bytes((folder / "run.edr").read_bytes()[:-30])
    assert len(read_energies(tmp_path / "md.edr").time) == 2


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("md.log", "nothing\n", "holds no energies"),
        ("md.edr", "", "cannot be read as an .edr"),
        ("md.edr", "some text", "cannot be read as an .edr"),
        ("md.log", "Step Time\n0 0\nEnergies (kJ/mol)\n  LJ-14\n1,5\n\n", "md.log:5: expected 1"),
    ],
)
def test_other_files_are_refused(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(oclnb.InputError, match=message):
        read_energies(tmp_path / name)


@pytest.mark.filterwarnings("ignore:.*damaged")
def test_an_edr_with_damage_anywhere_gives_the_frames_before_it_or_an_error(run, tmp_path):
    whole, path = (run[0] / "run.edr").read_bytes(), tmp_path / "md.edr"
    right = read_energies(run[0] / "run.edr")
    last = whole.rindex((-7777777).to_bytes(4, "big", signed=True))
    for place in range(0, len(whole), 4):
        path.write_bytes(whole[:place] + b"\x7f\x00\x00\x00" + whole[place + 4 :])
        try:
            found = read_energies(path)
        except oclnb.InputError:
            assert place < last
        else:
            assert place < last or found.at(1e-4) == right.at(1e-4)
    path.write_bytes(whole[: last + 150] + whole)
    with pytest.warns(UserWarning, match="damaged after 2 whole frames"):
        assert read_energies(path).time.tolist() == right.time[:2].tolist()


def test_a_late_time_must_be_that_of_a_frame():
    times = np.array([np.float32(1000.1), 5e6], float)
    file = EnergyFile("md.edr", times, {"Potential": np.array([1.0, 2.0])})
    assert (file.at(1000.1), file.at(5e6)) == ({"Potential": 1}, {"Potential": 2})
    with pytest.raises(oclnb.InputError, match=r"at 5000000\.2 ps; the nearest is at 5000000 ps"):
        file.at(5000000.2)


def test_the_long_names_of_gromacs_2021(tmp_path):
    names = "Angle", "Periodic Improper Dih.", "Flat-bottom posres", "LJ (SR)", "Potential"
    lines = ["Step Time", "0 0.00000", "", "   Energies (kJ/mol)"]
    lines += ["".join(f"{name:>15}" for name in names), "".join(f"{n:15.5e}" for n in range(5))]
    (tmp_path / "md.log").write_text("\n".join(lines) + "\n\n")
    assert read_energies(tmp_path / "md.log").first() == dict(zip(names, range(5), strict=True))
