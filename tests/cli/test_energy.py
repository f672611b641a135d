"""`oclnb energy` and `oclnb bench`."""

import json

import numpy as np
import pytest

from oclnb.cli import main
from tests.support.cases import case_entries, load_case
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
    assert main(["energy", *files("spc/pme_shift"), "--json", "--forces", str(saved)]) == 0
    answer, case = json.loads(capsys.readouterr().out), load_case(reference_data, "spc/pme_shift")
    terms = {term: np.array(answer[term]) for term in ("lj", "coulomb", "virial")}
    case.check(case._replace(forces=np.load(saved), **terms), 1e-5)
    assert answer["device"] and answer["left_out"] == ["reciprocal Coulomb sum"]


def test_text_names_the_terms_and_what_is_left_out(files, capsys):
    assert main(["energy", *files("peptide/pme_shift"), "--groups", "--reciprocal"]) == 0
    text = capsys.readouterr().out
    for words in ("LJ (SR)", "Coul. recip.", "Protein – Water", "Left out: bonds, 1-4 pairs"):
        assert words in text


def test_bench_gives_medians(files, capsys):
    assert main(["bench", *files("spc/rf0_shift"), "--json", "--repeats", "3"]) == 0
    answer = json.loads(capsys.readouterr().out)
    assert min(answer["kernel_ms"], answer["step_ms"], answer["pairlist_ms"]) > 0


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
