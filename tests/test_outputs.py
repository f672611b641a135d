"""Every output replaces an earlier one of its kind, and nothing else."""

import os
import zipfile
from pathlib import Path

import pytest

import oclnb
from oclnb.cli import main
from oclnb.exercises.grading import Grades
from oclnb.formats import write_gro
from oclnb.formats.trr import write_trr
from oclnb.hints import Recording
from oclnb.opencl.folders import cache_folder
from oclnb.tuning import SweepResult

TESTS = Path(__file__).parent


@pytest.fixture
def writers(rt):
    recording = Recording.load(TESTS / "hints/data/recording-v3.json")
    sweep = SweepResult.load(TESTS / "tuning/data/sweep-v2.json")
    workload = oclnb.KernelWorkload.load(TESTS / "workloads/data/workload-v1.oclnb")
    return {
        "recording.json": recording.save,
        "trace.json": recording.save_chrome_trace,
        "sweep.json": sweep.save,
        "sweep.csv": sweep.save,
        "grades.csv": Grades((), {}, {}, 0).save,
        "launch.oclnb": workload.save,
        "water.gro": lambda path: write_gro(path, oclnb.water(8)),
        "frames.trr": lambda path: write_trr(path, [(0, 0.0, [[0, 0, 0]])], None),
        "kernel.bin": rt.build(source="kernel void k() {}").save_binary,
    }


def test_each_kind_replaces_its_own_and_no_other_whatever_the_name(writers, tmp_path):
    with zipfile.ZipFile(tmp_path / "other", "w") as archive:
        archive.writestr("thesis.tex", "years")
    contents = {"zip": (tmp_path / "other").read_bytes(), "json": b'{"a": 1}', "csv": b"a,b\n1,2\n"}
    for name, write in writers.items():
        (tmp_path / name).touch()  # As `mktemp` leaves it.
        write(tmp_path / name)
        contents[name] = write(tmp_path / name).read_bytes()
    for name, write in writers.items():
        for other in contents.keys() - {name}:
            (tmp_path / name).write_bytes(contents[other])
            with pytest.raises(oclnb.InputError, match="so it stays"):
                write(tmp_path / name)
            assert (tmp_path / name).read_bytes() == contents[other]


@pytest.mark.parametrize(
    "command",
    [
        "hints --save in.csv -- absent",
        "capture --kernel k --out in.csv -- absent",
        "grade absent --csv in.csv",
        "energy -c absent.gro -p absent.top --forces in.csv",
    ],
)
def test_a_command_refuses_before_it_looks_at_its_work(command, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("in.csv").write_text("name,mark\n")
    assert main(command.split()) == 1
    assert "in.csv: exists and is not" in capsys.readouterr().err
    assert Path("in.csv").read_text() == "name,mark\n"


@pytest.mark.skipif(os.name != "posix", reason="needs modes")
def test_any_use_of_the_cache_closes_all_its_parts_and_nothing_else(tmp_path, monkeypatch):
    monkeypatch.setenv("OCLNB_CACHE_DIR", str(tmp_path))
    for name in (".", "exported", "thesis"):
        (tmp_path / name).mkdir(exist_ok=True)
        (tmp_path / name).chmod(0o755)
    cache_folder("builds")
    modes = [(tmp_path / n).stat().st_mode & 0o777 for n in ("builds", "exported", "thesis", ".")]
    assert modes == [0o700, 0o700, 0o755, 0o755]
