import json

import pytest

import oclnb
from oclnb.cli import main
from tests.intercept.test_scripts import OPENING
from tests.support.hints import READ_COPIES
from tests.support.needs import need_dry_run
from tests.support.processes import run_python

READS = "cl.enqueue_copy(queue, data, buf)\n" * 2


def test_json_is_the_last_line_even_if_the_script_stops(tmp_path):
    need_dry_run()
    script = tmp_path / "my job.py"
    code = OPENING + READS + "print('no newline', end='')\nassert (data == 7).all()"
    script.write_text(code, "utf-8-sig", newline="\r\n")
    command = "import sys; from oclnb.cli import main; sys.exit(main())"
    process = run_python(command, "hints", "--json", "--device", "intel-dry-run", script)
    assert process.returncode == 0 and "runs no kernel" in process.stderr
    report = json.loads(process.stdout.splitlines()[-1])
    (read,) = (hint for hint in report["hints"] if hint["kind"] == READ_COPIES)
    assert (read["level"], read["source"], read["count"]) == ("bad", "driver", 2)
    assert [line["where"] for line in read["lines"]] == ["my job.py:6", "my job.py:7"]


def test_a_failing_script_keeps_its_report_and_its_recording(tmp_path, capsys):
    (tmp_path / "job.py").write_text(OPENING + READS + "import no_such_module")
    status = main(["hints", "--save", str(tmp_path / "run.json"), str(tmp_path / "job.py")])
    out, err = capsys.readouterr()
    assert status == 1 and "job.py:8: ModuleNotFoundError" in err and "Traceback" not in err
    assert "job.py:6  cl.enqueue_copy(queue, data, buf)" in out
    assert oclnb.Recording.load(tmp_path / "run.json").hints.counts()[READ_COPIES] == 2


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "cannot be read"),
        (b"x = 1\ndef (", "job.py:2: is not valid"),
        (b"\0\xff", "not valid"),
    ],
)
def test_a_bad_script_gets_one_message(tmp_path, capsys, content, cause):
    if content:
        (tmp_path / "job.py").write_bytes(content)
    assert main(["hints", str(tmp_path / "job.py")]) == 1
    out, err = capsys.readouterr()
    assert not out and cause in err and err.count("\n") == 1


@pytest.mark.parametrize(
    "ending",
    [
        "sys.stdout = io.TextIOWrapper(sys.stdout.buffer, 'utf-8'); print('result')",
        "print('result'); atexit.register(print, 'goodbye')",
    ],
)
def test_json_is_the_last_line_whatever_the_script_does_to_its_output(tmp_path, ending):
    (tmp_path / "job.py").write_text(f"import atexit, io, sys\n{ending}")
    command = "import sys; from oclnb.cli import main; sys.exit(main())"
    process = run_python(command, "hints", "--json", "--device", "cpu", tmp_path / "job.py")
    first, *_, last = process.stdout.splitlines()
    assert (process.returncode, first, json.loads(last)["outcome"]) == (0, "result", "finished")


def test_the_recording_never_replaces_the_script(tmp_path, capsys):
    (script := tmp_path / "job.py").write_text("pass")
    assert main(["hints", "--save", str(script), str(script)]) == 1
    assert "is not an oclnb recording" in capsys.readouterr().err and script.read_text() == "pass"


def test_a_module_runs_with_its_arguments_and_gets_times_and_intels_hints(tmp_path, monkeypatch):
    need_dry_run()
    (tmp_path / "tool").mkdir()
    (tmp_path / "tool" / "__main__.py").write_text(
        f"{OPENING}{READS}import sys; print(sys.argv[1:])"
    )
    monkeypatch.chdir(tmp_path)
    command = "import sys; from oclnb.cli import main; sys.exit(main())"
    process = run_python(command, "hints", "--json", "-m", "tool", "--save", "x", OCLNB_DEVICE="")
    assert process.stdout.startswith("['--save', 'x']"), process.stderr
    report = json.loads(process.stdout.splitlines()[-1])
    (read,) = (hint for hint in report["hints"] if hint["kind"] == READ_COPIES)
    assert (read["source"], read["lines"][0]["where"][:-1]) == ("driver", "tool/__main__.py:")
    assert report["transfers"][0]["ms"] > 0 and not report["dry_run"]
