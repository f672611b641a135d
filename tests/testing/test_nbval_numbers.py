"""Results save their numbers with their output, and `oclnb check` compares them."""

import dataclasses
import json
from pathlib import Path

import nbformat
import numpy as np
import pytest
from IPython.core.formatters import DisplayFormatter

import oclnb
from oclnb.quantities import summary
from oclnb.testing.nbval_numbers import moved_numbers
from tests.support.notebooks import check

SAMPLE = json.loads((Path(__file__).parent / "data/numbers-v1.json").read_text())
CELL = "import oclnb\noclnb.run_nonbonded(oclnb.Nonbonded(oclnb.Runtime(), oclnb.{}(300)))"


def output_of(result):
    data, metadata = DisplayFormatter().format(result)
    return {"data": data, "metadata": json.loads(json.dumps(metadata, allow_nan=False))}


def test_every_kernel_agrees_with_the_first_format(rt, kernel):
    result = oclnb.Nonbonded(rt, oclnb.water(300), kernel=kernel).compute()
    assert len(SAMPLE["metadata"]["oclnb"]["quantities"]) == 8
    assert moved_numbers(SAMPLE, output_of(result)) == []


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda r: {"lj": r.lj * 1.001}, "LJ (SR)"),
        (lambda r: {"coulomb": float("nan")}, "Coulomb (SR)"),
        (lambda r: {"forces": -r.forces}, "forces: weighted sum"),
        (lambda r: {"forces": r.forces[::-1]}, "forces: weighted sum"),
        (lambda r: {"virial": r.virial * 1.01}, "virial: root mean square"),
    ],
)
def test_only_what_moved_is_named(change, named):
    right = oclnb.reference(oclnb.water(300))
    _, table, _ = moved_numbers(SAMPLE, output_of(dataclasses.replace(right, **change(right))))
    assert named in table and "count" not in table


def test_a_plot_of_energies_keeps_its_picture_and_its_numbers():
    saved, new = (output_of(oclnb.plots.plot_energies({"LJ (SR)": e})) for e in (100.0, 101.0))
    assert "width" in saved["metadata"]["image/png"]
    assert "+1 (+1%)" in moved_numbers(saved, new)[1]


def test_a_later_format_is_refused():
    later = {**SAMPLE, "metadata": {"oclnb": {"version": 2}}}
    assert "later oclnb" in moved_numbers(later, SAMPLE)[0]


def test_arrays_of_any_kind_are_summed_up():
    assert summary("a", np.zeros(3, [("x", "f4")])) == summary("a", []) == {}
    assert summary("a", [1j]) != summary("a", [-1j])


@pytest.mark.slow
def test_a_changed_system_fails_and_an_old_notebook_passes(rt, tmp_path):
    run = output_of(oclnb.run_nonbonded(oclnb.Nonbonded(rt, oclnb.water(300))))
    reference = output_of(oclnb.reference(oclnb.water(300)))
    text = reference["data"]["text/plain"]
    head, _, tail = text.partition(",")
    reference["data"]["text/plain"] = f"{head[:-1]}{int(head[-1]) ^ 1},{tail}"
    notebooks = {
        "a_old": (CELL.format("water"), {**run, "metadata": {}}),
        "b_rounded": ("import oclnb\noclnb.reference(oclnb.water(300))", reference),
        "c_changed": (CELL.format("argon"), run),
    }
    for name, (source, output) in notebooks.items():
        outputs = [nbformat.v4.new_output("execute_result", execution_count=1, **output)]
        cell = nbformat.v4.new_code_cell(source, execution_count=1, outputs=outputs)
        nbformat.write(nbformat.v4.new_notebook(cells=[cell]), tmp_path / f"{name}.ipynb")

    status, printed = check(tmp_path)

    assert status == 1 and "1 failed, 2 passed" in printed and "c_changed.ipynb::Cell 0" in printed
    assert "These numbers of <NonbondedRun: verified> have moved" in printed
    assert "Coulomb (SR)" in printed and "a_old.ipynb was saved without" in printed
