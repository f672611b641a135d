import pytest

import oclnb
from oclnb.cli import COMMANDS, main


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert f"usage: oclnb {command}" in capsys.readouterr().out


def test_no_command_lists_them(capsys):
    assert main([]) == 2
    assert "doctor" in capsys.readouterr().out


def test_version(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"oclnb {oclnb.__version__}\n"


def test_bad_input_gives_one_message_and_a_failing_status(capsys):
    assert main(["doctor", "--device", "abacus"]) == 1
    assert capsys.readouterr().err.startswith("oclnb doctor: No device matches 'abacus'.")


def test_running_out_of_memory_gives_one_message(monkeypatch, capsys):
    monkeypatch.setattr("oclnb.cli.hints.run", lambda args: bytearray(2**62))
    assert main(["hints", "job.py"]) == 1
    assert capsys.readouterr().err == "oclnb hints: out of memory\n"
