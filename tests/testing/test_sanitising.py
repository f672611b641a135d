"""nbval.cfg hides what tells machines apart, and nothing that tells right from wrong."""

import dataclasses
import re

import pytest
from hypothesis import given, strategies as st

import oclnb
from oclnb import physics
from tests.support.notebooks import COURSE, code_cells, read, sanitised

FORMS = ["{}", "LJ {} kJ/mol", "took 1.5 ms, {}", "{} in 20 ms", "<td>{}</td>", "0x7f00aa10 {}"]
SETTINGS = oclnb.Settings(coulombtype="pme", cutoff=0.8, dispcorr="ener")


@pytest.fixture(scope="module")
def brine():
    with oclnb.Runtime() as rt:
        yield oclnb.Nonbonded(rt, oclnb.salt_water(200), SETTINGS, kernel="all-pairs")


def compared(value):
    """What nbval compares when a cell shows `value`."""
    return sanitised(repr(value)), sanitised(value._repr_html_())


@given(
    st.floats(1, 1e9) | st.floats(-1e9, -1),
    st.sampled_from(FORMS),
    st.sampled_from(["", ".4g", ",.2f", ".3e"]),
)
def test_one_percent_shows_in_any_printed_energy(energy, form, digits):
    right, wrong = (form.format(format(value, digits)) for value in (energy, 1.01 * energy))
    assert sanitised(right) != sanitised(wrong)


def test_one_percent_shows_in_each_term_of_a_result(brine):
    result = brine.compute(reciprocal=True)
    parts, waves = result._energies, result._sums[0]
    more = waves._replace(energies={"Coul. recip.": 1.01 * result.reciprocal.energy})
    changes = [
        {"_energies": parts._replace(lj=1.01 * parts.lj)},
        {"_energies": parts._replace(coulomb=1.01 * parts.coulomb)},
        {"_sums": [more]},
        {"tail": dataclasses.replace(result.tail, energy=1.01 * result.tail.energy)},
    ]
    for change in changes:
        assert compared(dataclasses.replace(result, **change)) != compared(result)


def test_group_energies_show_one_percent_but_not_rounding(brine):
    found, exact = brine.group_energies(mesh=False), physics.group_energies(brine.system, SETTINGS)
    assert repr(found) == repr(exact)
    assert compared(dataclasses.replace(found, lj=1.01 * found.lj)) != compared(found)


def test_no_rule_swallows_the_energy_printed_after_it(rt):
    for shown in (oclnb.devices(), oclnb.inspect_device(rt), rt, rt.device):
        text = sanitised(f"{shown!r}\n-1234.5 kJ/mol\n")
        assert text.endswith("\n-1234.5 kJ/mol\n")
        assert rt.device.name not in text


def test_two_drivers_look_the_same(rt, dry_rt):
    for view in (lambda r: r, lambda r: r.device, oclnb.inspect_device):
        for form in (repr, lambda value: value._repr_html_()):
            assert form(view(rt)) != form(view(dry_rt))
            assert sanitised(form(view(rt))) == sanitised(form(view(dry_rt)))


def test_two_timings_look_the_same(brine):
    first, second = (brine.time(3) for _ in range(2))
    assert first.samples != second.samples
    assert compared(first) == compared(second)


@pytest.mark.parametrize("path", COURSE, ids=lambda path: path.stem)
def test_course_has_no_address_or_time_in_a_text_form(path):
    for cell in code_cells(read(path)):
        for output in cell.outputs:
            text = output.get("text") or output.data["text/plain"]
            assert not re.search(r"0x[0-9a-f]{6}|\d ms\b", text)


def test_forces_alone_can_be_compared(brine):
    comparison = physics.compare(brine.compute(energies=False), brine.system, SETTINGS)
    assert repr(comparison) == "Comparison(ok, forces, Coul. recip. forces within 1e-05)"


def test_html_saved_by_the_first_release_looks_like_todays():
    released = '<div style="color:#565e67;background:#f6f8fa;padding:6px 10px;margin:0">1.5</div>'
    today = [form("1.5") for form in (oclnb.display.note, oclnb.display.code_block)]
    assert {sanitised(html) for html in (released, *today)} == {"HTML"}
