import re
import shutil

import pytest

import oclnb
from oclnb.cli import main
from oclnb.opencl.hardware import dryrun
from oclnb.opencl.programs import kernel_root
from tests.support.needs import need_dry_run


def demo(folder, *options):
    return main(["demo", "--molecules", "300", "--out", str(folder), *options])


@pytest.mark.slow
def test_prints_energies_timings_and_hints_and_saves_the_plots(tmp_path, capsys):
    need_dry_run()
    assert demo(tmp_path / "new é" / "plots") == 0
    text = capsys.readouterr().out
    printed = re.search(r"Coulomb \(SR\) +(\S+)", text)[1].replace(",", "")
    assert float(printed) == pytest.approx(oclnb.reference(oclnb.water(300)).coulomb, rel=1e-5)
    assert re.search(r"kernel +[\d.]+ ms", text)
    assert "driver] reading `forces` copied 10.8 kB" in text
    assert "driver] mapping `forces` shared 10.8 kB without a copy" in text
    pictures = list((tmp_path / "new é" / "plots").iterdir())
    assert len(pictures) == 7 and all(p.read_bytes().startswith(b"\x89PNG") for p in pictures)


def test_without_intels_driver_no_hint_claims_to_be_from_one(rt, tmp_path, capsys, monkeypatch):
    if rt.device.supports_diagnostics:
        pytest.skip("this device sends hints itself")
    monkeypatch.setattr(dryrun, "find_library", lambda: None)
    assert demo(tmp_path) == 0
    text = capsys.readouterr().out
    assert "estimate] reading `forces`" in text and "driver]" not in text
    assert dryrun.advice() in text


def test_a_wrong_kernel_fails_the_demo_before_it_is_timed(tmp_path, capsys, monkeypatch):
    physics = shutil.copytree(kernel_root(), tmp_path / "kernels") / "nonbonded/interactions.clh"
    text = physics.read_text(encoding="utf-8")
    assert "- 2.0f * k->k_rf" in text
    physics.write_text(text.replace("- 2.0f * k->k_rf", ""), encoding="utf-8")
    monkeypatch.setenv("OCLNB_KERNEL_PATH", str(tmp_path / "kernels"))
    assert demo(tmp_path) == 1
    said = capsys.readouterr()
    assert "Differs from the reference" in said.err and "Timings" not in said.out


def test_bad_input_gets_one_message(tmp_path, capsys):
    (tmp_path / "file").touch()
    assert demo(tmp_path / "file") == 1
    assert "cannot be a folder" in capsys.readouterr().err
    assert demo(tmp_path / "unused", "--molecules", "10") == 1
    assert "half the box" in capsys.readouterr().err
    assert not (tmp_path / "unused").exists()
