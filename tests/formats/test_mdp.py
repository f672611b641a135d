"""Run parameters."""

import pytest
from hypothesis import given, settings, strategies as st

import oclnb
from oclnb import Settings


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("mdp") / "run.mdp"

    def write_and_read(*lines):
        path.write_text("\n".join(lines))
        return Settings.from_mdp(path)

    return write_and_read


def test_what_is_left_out_or_empty_takes_the_default_of_gromacs(read):
    assert read("; nothing", "rvdw =", "dt = 0.002") == Settings(coulombtype="cut-off", cutoff=1.0)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "vdw_type = Shift|rvdw_switch=.8;nm",
            {"vdw_modifier": "force-switch", "rvdw_switch": 0.8},
        ),
        ("vdwtype = switch", {"vdw_modifier": "potential-switch"}),
        ("vdw-modifier = Potential-shift-Verlet|ns_type = grid|title = a = b", {}),
        ("coulombtype = Reaction-Field-zero|epsilon-rf = 5", {"coulombtype": "rf"}),
        (
            "coulombtype = reaction_field|epsilon_r = 54|epsilon_rf = 1",
            {"coulombtype": "rf", "epsilon_rf": 54},
        ),
        (
            "coulombtype = P3M-AD|rvdw = 0.9|epsilon-surface = 0.0",
            {"coulombtype": "p3m-ad", "rvdw": 0.9},
        ),
        ("pbc = no|free_energy = no|nwall = 0|ewald-geometry = 3d", {"pbc": "no"}),
        ("ewald-geometry = 1", {"ewald_geometry": "3dc"}),
    ],
)
def test_older_spellings_and_harmless_options(read, text, expected):
    assert read(*text.split("|")) == Settings(**{"coulombtype": "cut-off", **expected})


@settings(max_examples=40)
@given(st.data(), st.floats(0.5, 3), st.floats(2, 100))
def test_case_dashes_spaces_and_order_do_not_matter(read, data, cutoff, permittivity):
    def spelt(word):
        word = word.replace("-", data.draw(st.sampled_from(["-", "_", ""])))
        return data.draw(st.sampled_from([word, word.upper(), word.title()]))

    options = {"coulomb-type": spelt("reaction-field"), "epsilon-rf": permittivity}
    options |= {"r-coulomb": cutoff, "r-vdw": f"{cutoff:.17e}"}
    gap = data.draw(st.sampled_from(["", " ", "\t"]))
    lines = [f"{gap}{spelt(key)}{gap}={gap}{value}{gap};x=1" for key, value in options.items()]
    found = read(*data.draw(st.permutations(lines)))
    assert found == Settings(cutoff=cutoff, epsilon_rf=permittivity)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("free_energy = yes", "free_energy = yes: free-energy states"),
        ("nwall = 2", "walls"),
        ("vdwtype = User", "user tables"),
        ("energygrp-table = A B", "user tables"),
        ("energygrp_excl = A A", "exclusions between energy groups"),
        ("cutoff-scheme = group", "group scheme"),
        ("pbc = xy", "pbc = xy"),
        ("coulomb-modifier = Force-switch", "Force-switch"),
        ("QMMM = yes", "QM/MM"),
        ("integrator = tpi", "tpi"),
    ],
)
def test_unsupported_physics_is_refused_by_name(read, line, words):
    with pytest.raises(oclnb.UnsupportedError, match=f"run.mdp:2: .*{words}"):
        read("coulombtype = PME", line)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("rvdw_switch = 0.9", ":2: rvdw_switch is already set on line 1"),
        ("rcoulumb = 1.2", ":2: .* Did you mean rcoulomb"),
        ("columbtype = PME", ":2: .* Did you mean coulombtype"),
        ("nwalls = 2", ":2: .* Did you mean nwall"),
        ("rvdw = 1,0", ":2: .* decimal point"),
        ("rvdw = nan", ":2: rvdw must be a finite number"),
        ("rvdw = -1", ":2: rvdw must be positive"),
        ("rvdw 1.0", ":2: expected 'option = value'"),
        ("rvdw = 1.4", "run.mdp: .* rvdw may not be the longer"),
    ],
)
def test_a_mistake_is_named(read, line, words):
    with pytest.raises(oclnb.InputError, match=words):
        read("rvdw-switch = 0.8", line)


def test_an_empty_file_is_reported(read):
    with pytest.warns(UserWarning, match="sets nothing"):
        read("")


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("flavour", "Remove the line"),
        ("defines", "Did you mean define"),
        ("includes", "Did you mean include"),
        ("mass-repartitioning-factor", "Did you mean mass-repartition-factor"),
        ("rvdw2", "Did you mean rvdw"),
        ("qmm", "Did you mean qmmm"),
        ("pull-ncords", "Did you mean pull-ncoords"),
    ],
)
def test_an_unknown_option_is_an_error(read, name, advice):
    with pytest.raises(oclnb.InputError, match=f"run.mdp:1: {name} is not an option.* {advice}"):
        read(f"{name} = 3")


def test_numbered_options_are_known(read):
    assert read("pull_coord12_k = 5", "awh1-dim2-end = 1", "epsilon-r = 2").epsilon_r == 2
