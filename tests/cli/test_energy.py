"""`oclnb energy` and `oclnb bench`."""

import json
import re

import numpy as np
import pytest

from oclnb.cli import first_use, main
from oclnb.opencl.hardware import health
from tests.support.cases import case_entries, load_case
from tests.support.gromacs import Gromacs, peptide_in_water
from tests.support.needs import need_dry_run


@pytest.fixture
def files(reference_data):
    def of(name):
        entry, folder = case_entries(reference_data)[name], reference_data / "gromacs"
        options = {"-c": "conf", "-p": "top", "-f": "mdp"}
        return [str(word) for flag, key in options.items() for word in (flag, folder / entry[key])]

    return of


def test_json_and_forces_match_gromacs(files, reference_data, tmp_path, capsys):
    saved = tmp_path / "my forces.npy"
    options = "--short-range", "--json", "--forces", str(saved)
    assert main(["energy", *files("spc/pme_shift"), *options]) == 0
    answer, case = json.loads(capsys.readouterr().out), load_case(reference_data, "spc/pme_shift")
    terms = {term: np.array(answer[term]) for term in ("lj", "coulomb", "virial")}
    case.check(case._replace(forces=np.load(saved), **terms), 1e-5)
    assert answer["device"] and answer["left_out"] == ["reciprocal Coulomb sum"]


@pytest.mark.slow
def test_the_first_command_answers_as_later_ones_do(files, tmp_path, capsys, monkeypatch):
    monkeypatch.delenv("OCLNB_DEVICE", raising=False)
    monkeypatch.setenv("OCLNB_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(health, "_checked", {})
    command = ["energy", *files("peptide/pme_shift"), "-D", "PORTABLE=1", "--forces"]  # Same bits.
    with monkeypatch.context() as patch:
        patch.setattr(first_use, "Runtime", None)  # A child does all the work.
        assert main([*command, str(tmp_path / "first.npy")]) == 0
    first = capsys.readouterr()
    assert main([*command, str(tmp_path / "second.npy")]) == 0
    assert first == capsys.readouterr() and "Coul. recip." in first.out
    assert np.array_equal(np.load(tmp_path / "first.npy"), np.load(tmp_path / "second.npy"))


@pytest.mark.slow
def test_a_mistake_in_the_first_command_gets_its_message(files, tmp_path, capsys, monkeypatch):
    monkeypatch.delenv("OCLNB_DEVICE", raising=False)
    monkeypatch.setenv("OCLNB_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(health, "_checked", {})
    assert main(["energy", *files("spc/pme_shift"), "-D", "CLUSTER=3"]) == 1
    out, err = capsys.readouterr()
    assert not out and "CLUSTER cannot be 3" in err and len(err.splitlines()) == 1


def test_text_names_the_terms_and_what_is_left_out(files, capsys):
    assert main(["energy", *files("peptide/pme_shift"), "--groups", "--reciprocal"]) == 0
    text = capsys.readouterr().out
    for words in ("LJ (SR)", "Coul. recip.", "Protein – Water", "Left out: bonds, angles"):
        assert words in text
    assert re.search(r"Protein – Water( +-?\d+\.\d{4}){2}", text)


def test_bench_gives_medians(files, capsys):
    assert main(["bench", *files("spc/rf0_shift"), "--json", "--repeats", "3"]) == 0
    answer = json.loads(capsys.readouterr().out)
    assert min(answer["kernel_ms"], answer["step_ms"], answer["pairlist_ms"]) > 0


@pytest.mark.parametrize(("allowed_ms", "repeats"), [(1e9, 50), (0, 5)])
def test_bench_takes_fewer_samples_of_a_slow_step(files, capsys, monkeypatch, allowed_ms, repeats):
    monkeypatch.setattr("oclnb.nonbonded.timings._MS_FOR_A_STAGE", allowed_ms)
    assert main(["bench", *files("spc/rf0_shift"), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["repeats"] == repeats


@pytest.mark.parametrize("command", ["energy", "bench"])
@pytest.mark.parametrize(
    ("extra", "words"),
    [
        (["-c", "missing.gro"], "missing.gro"),
        (["--flavour", "ewald/table"], "cannot be used"),
        (["-D", "CLUSTER=5"], "CLUSTER cannot be 5"),
        (["--device", "intel-dry-run"], "runs no kernel"),
    ],
)
def test_bad_input_gives_one_message(files, capsys, command, extra, words):
    if "intel-dry-run" in extra:
        need_dry_run()
    assert main([command, *files("spc/rf0_shift"), *extra]) == 1
    out, err = capsys.readouterr()
    assert not out and words in err and len(err.splitlines()) == 1


def test_every_row_and_the_total_force_come_by_default(tmp_path, capsys, monkeypatch):
    gromacs = peptide_in_water("amber", tmp_path)
    answer = gromacs.nonbonded("coulombtype = PME, vdwtype = PME, fourierspacing = 0.3")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GMXLIB", str(gromacs.library))
    command = ["energy", "-c", "conf.gro", "-p", "topol.top", "-f", "run.mdp"]

    assert main([*command, "--json", "--forces", "all.npy"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["terms"] == pytest.approx(answer.rows, rel=2e-5)
    assert list(found["terms"]) == list(answer.rows)
    assert found["pme"] == {"grid": [12, 12, 12], "order": 4}
    missed = np.load("all.npy") - answer.forces
    assert np.linalg.norm(missed) < 1e-5 * np.linalg.norm(answer.forces)

    assert main([*command, "--against", "run.edr", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["gromacs"] == pytest.approx(answer.rows)
    assert main([*command, "--against", "run.log"]) == 0
    text = capsys.readouterr().out
    assert "run.log at 0 ps" in text and "grid 12 × 12 × 12" in text and "differ from" not in text

    # On so coarse a grid, the exact sum is not GROMACS's number.
    assert main([*command, "--against", "run.log", "--reciprocal"]) == 0
    assert 'These differ from run.log at 0 ps: "Coul. recip.". ' in capsys.readouterr().out

    for extra, words in (
        ("--against run.log --time 5", "no frame at 5 ps"),
        ("--against run.log --time nan", "finite"),
        ("--all --time 0", "none was given"),
        ("--against run.mdp", "holds no energies"),
        ("--against run.log --forces run.log", "is not a NumPy array"),
    ):
        assert main([*command, *extra.split()]) == 1
        out, err = capsys.readouterr()
        assert not out and words in err


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("DispCorr = Ener, rvdw = 0.925, rcoulomb = 0.925", "GROMACS rounds 0.925 nm"),
        ("coulombtype = Ewald, fourierspacing = 0.4", "waves of a rectangular box"),
    ],
)
@pytest.mark.slow
def test_against_says_where_gromacs_is_off(tmp_path, capsys, monkeypatch, options, words):
    gromacs = Gromacs(peptide_in_water("amber", tmp_path).folder)
    gromacs.energies(options)
    monkeypatch.chdir(tmp_path)
    assert main(["energy", "-s", "run.tpr", "--against", "run.log"]) == 0
    text = capsys.readouterr().out
    assert words in text and "very files" not in text


def test_a_term_that_cannot_be_computed_leaves_the_other_rows(files, tmp_path, capsys):
    (tmp_path / "md.mdp").write_text("coulombtype = PME\nepsilon-surface = 80\n")
    command = ["energy", *files("spc/pme_shift"), "-f", str(tmp_path / "md.mdp")]
    assert main([*command, "--json"]) == 0
    answer = json.loads(capsys.readouterr().out)
    assert list(answer["terms"]) == ["LJ (SR)", "Coulomb (SR)"] and "virial" not in answer
    assert "epsilon-surface" in answer["refused"]["reciprocal Coulomb sum"]
    assert main([*command, "--forces", str(tmp_path / "forces.npy")]) == 1
    assert "epsilon-surface" in capsys.readouterr().err and not (tmp_path / "forces.npy").exists()
