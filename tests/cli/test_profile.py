import json

import numpy as np

import oclnb
from oclnb.cli import main


def test_a_saved_launch_is_profiled(tmp_path, capsys):
    a, file = np.arange(4096, dtype=np.float32).reshape(64, 64), str(tmp_path / "t.oclnb")
    sizes = {"global_size": (64, 64), "local_size": (32, 32), "defines": {"TILE": 32}}
    args = [64, a, oclnb.Output(a.shape)]
    oclnb.KernelWorkload("examples/transpose.cl", args=args, expected=a.T, **sizes).save(file)
    assert main(["profile", file, "-D", "PADDING=0"]) == 0
    assert "line 23: reading `tile` takes 32 turns" in capsys.readouterr().out
    assert main(["profile", file, "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["findings"], report["totals"]["local_load_wavefronts"]) == ([], 128)
    assert main(["profile", str(tmp_path / "none.oclnb")]) == 1
    assert "none.oclnb" in capsys.readouterr().err
