"""`oclnb rerun`."""

import json
import re

import numpy as np
import pytest

from oclnb.cli import main
from oclnb.trajectories import Rerun
from tests.support.trajectories import constant_pressure_run

TEXT_FILES = ["-c", "conf.gro", "-p", "topol.top", "-f", "run.mdp"]


@pytest.fixture(scope="module")
def gmx(tmp_path_factory):
    gromacs = constant_pressure_run("amber", tmp_path_factory.mktemp("run"))
    (gromacs.folder / "index.ndx").write_text("[ Head ]\n1 2 3 4\n[ Tail ]\n100 101\n")
    gromacs.prepare("coulombtype = PME, energygrps = Head Tail", extra="-n index.ndx")
    return gromacs


@pytest.fixture
def rerun(gmx, monkeypatch, capsys):
    """Runs the command in the folder of the run, and gives its status, output and errors."""
    monkeypatch.chdir(gmx.folder)
    monkeypatch.setenv("OCLNB_GMX", gmx.program)
    return lambda *words: (main(["rerun", "-x", "md.xtc", *map(str, words)]), *capsys.readouterr())


@pytest.mark.parametrize("files", [[*TEXT_FILES, "-n", "index.ndx"], ["-s", "run.tpr"]])
def test_json_has_the_names_and_numbers_of_gmx_energy(gmx, rerun, files):
    status, out, errors = rerun(*files, "--json")
    answer, expected = json.loads(out), gmx.rerun("md.xtc")
    assert (status, errors, answer["complete"]) == (0, "", True)
    assert answer["time"] == [0, 0.005, 0.01, 0.015, 0.02]
    for name in ("Coul. recip.", "LJ-14", "Coul-SR:Head-rest", "LJ-SR:Tail-rest"):
        assert answer["terms"][name] == pytest.approx(expected[name], rel=2e-5, abs=1e-3)


def test_a_table_and_every_kind_of_file(rerun, tmp_path):
    outputs = [
        "--csv",
        tmp_path / "a.csv",
        "--plot",
        tmp_path / "a.png",
        "--map",
        tmp_path / "m.png",
        "--partner=SOL",
        f"--by-residue={tmp_path / 'r.png'}",
    ]
    status, out, _ = rerun("-s", "run.tpr", "--groups", "SOL", "lys=resname LYS", *outputs)
    assert status == 0
    for words in (
        "5 frames of md.xtc",
        "Coul-SR:SOL-lys",
        "LYS 1 – ALA 2",
        "Strongest with SOL",
        "Left out: bonds",
    ):
        assert words in out
    assert len((tmp_path / "a.csv").read_text().splitlines()) == 6
    assert all(
        (tmp_path / name).read_bytes()[1:4] == b"PNG" for name in ("a.png", "m.png", "r.png")
    )


def test_an_interrupt_prints_and_saves_what_is_done(rerun, tmp_path, monkeypatch):
    keep = Rerun._keep

    def keep_two(self, *frame):
        if len(self.result) == 2:
            raise KeyboardInterrupt
        keep(self, *frame)

    monkeypatch.setattr(Rerun, "_keep", keep_two)
    status, out, errors = rerun("-s", "run.tpr", "--json", "--csv", tmp_path / "a.csv")
    assert (status, json.loads(out)["time"], json.loads(out)["complete"]) == (
        130,
        [0, 0.005],
        False,
    )
    assert "Stopped early" in errors
    assert len((table := (tmp_path / "a.csv").read_text()).splitlines()) == 3

    rerun("-s", "run.tpr", "--csv", tmp_path / "a.csv", "--groups", "SOL")
    assert (tmp_path / "a.csv").read_text() == table
    assert "SOL" in (tmp_path / "a-unfinished.csv").read_text()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (TEXT_FILES, "run.mdp: there is no group 'Head'"),
        (TEXT_FILES[:4], "-f missing"),
        (["-s", "conf.gro"], "-s takes a .tpr"),
        (["-s", "run.tpr", "-x", "absent.xtc"], "absent.xtc: no such file"),
        (["-s", "run.tpr", "-x", "topol.top"], "topol.top: "),
        (["-s", "run.tpr", "--groups", "Protein", "Backbone"], "is in both Protein and Backbone"),
        (["-s", "run.tpr", "--csv", "md.xtc"], "--csv writes a .csv file"),
        (["-s", "run.tpr", "--csv", "absent/a.csv"], "cannot be written"),
    ],
)
def test_bad_input_gives_one_message(rerun, words, message):
    status, out, errors = rerun(*words)
    assert (status, out, errors.count("\n")) == (1, "", 1)
    assert message in errors


def test_energy_takes_the_same_groups(rerun, capsys):
    words = [*TEXT_FILES, "-n", "index.ndx", "--json", "--groups", "Head", "sol", "mid=resid 4"]
    terms = json.loads(rerun(*words, "-x", "conf.gro")[1])["terms"]
    assert main(["energy", *words]) == 0
    pairs = json.loads(capsys.readouterr().out)["groups"]
    assert len(pairs) == 10
    for pair in pairs:
        expected = [terms[f"Coul-{kind}:{'-'.join(pair['groups'])}"][0] for kind in ("SR", "recip")]
        assert [pair["coulomb"], pair["Coul-recip"]] == pytest.approx(expected, rel=2e-5, abs=2e-3)


@pytest.mark.slow
def test_two_groups_have_the_row_that_energy_gives_them_and_a_total(rerun, capsys):
    def table(text):
        block = next(each for each in text.split("\n\n") if each.startswith("Groups"))
        header, *rows = (re.split(r"  +", line) for line in block.splitlines())
        return {row[0]: dict(zip(header[1:], map(float, row[1:]), strict=True)) for row in rows}

    words = [*TEXT_FILES, "--groups", "mid=resid 4", "SOL"]
    means = table(rerun(*words, "-x", "conf.gro")[1])
    assert main(["energy", *words]) == 0
    single = table(capsys.readouterr().out)
    assert list(means) == list(single)
    for pair, row in single.items():
        assert {name: means[pair][name] for name in row} == pytest.approx(row, rel=2e-5, abs=2e-3)

    answer, means = json.loads(rerun(*words, "--json")[1]), table(rerun(*words)[1])
    parts = [values for name, values in answer["terms"].items() if name.endswith(":mid-rest")]
    total = np.sum(parts, axis=0)
    assert len(parts) == 5 and answer["totals"]["Total:mid-rest"] == pytest.approx(total)
    *_, mean, spread = means["mid – rest"].values()
    assert [mean, spread] == pytest.approx([total.mean(), total.std()], abs=1e-4)


def test_each_residue_with_a_partner_is_what_the_two_have_as_groups(rerun, tmp_path):
    groups = ["--groups", "mid=resid 4", "next=resid 5", "SOL"]
    words = [
        "-s",
        "run.tpr",
        "--json",
        "--partner",
        "mid=resid 4",
        "--by-residue",
        tmp_path / "a.csv",
    ]
    answer = json.loads(rerun(*words, *groups)[1])
    found, terms = answer["by_residue"], answer["terms"]
    assert [name.split()[-1] for name in found["names"]] == [*"123567", "rest"]
    assert list(found["terms"]) == ["Coul-SR", "LJ-SR", "Coul-14", "LJ-14", "Coul-recip"]
    for kind, values in found["terms"].items():
        for place, pair in ((3, "mid-next"), (-1, "mid-SOL")):
            assert values[place] == pytest.approx(sum(terms[f"{kind}:{pair}"]) / 5, abs=2e-3), kind
    header, *rows = (line.split(",") for line in (tmp_path / "a.csv").read_text().splitlines())
    assert (header[:2], [float(row[1]) for row in rows]) == (["Residue", "Total"], found["total"])
