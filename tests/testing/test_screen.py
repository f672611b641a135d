"""`oclnb check` compares what a front end would have saved, and still sees a wrong number."""

import nbformat
import pytest
from hypothesis import given, strategies as st

from oclnb.testing.screen import settled
from tests.support.notebooks import check, execute, sanitised

CELLS = [
    "import os, random, sys, time, warnings\n"
    "import ipywidgets\nfrom IPython.display import clear_output\nfrom tqdm import tqdm\n"
    "energy = os.environ.get('ENERGY', '-100.0')",
    "%%time\ntime.sleep(random.random() / 50)\nprint(energy)",
    "%timeit -n 2 -r 3 time.sleep(random.random() ** 4 / 100)\nprint(energy)",
    "warnings.warn(f'the energy is {energy}', RuntimeWarning)",
    "for _ in tqdm(range(3), postfix={'energy': energy}, mininterval=0):\n"
    "    for _ in tqdm(iter(range(random.randrange(9))), leave=False, mininterval=0):\n"
    "        time.sleep(random.random() / 500)",
    "for _ in range(3):\n    print(random.random())\n    clear_output(wait=True)\nprint(energy)",
    "print(random.random(), end='\\r')\nprint(energy.ljust(30))",
    "with ipywidgets.Output():\n    print(random.random())\nprint(energy)",
    "handle = display(random.random(), display_id=True)",
    "handle.update(energy)",
]


@pytest.mark.slow
def test_an_unchanged_notebook_passes_and_each_wrong_cell_fails(tmp_path):
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, CELLS)))
    execute(notebook)
    path = tmp_path / "[2026] a::b" / "lesson[1].ipynb"
    path.parent.mkdir()
    nbformat.write(notebook, path)
    (tmp_path / "not asked for.ipynb").write_text("not even JSON")

    status, output = check(path)
    assert status == 0 and f"{len(CELLS)} passed" in output, output

    status, output = check(path.parent, ENERGY="-101.0", exitfirst=False)
    assert status == 1
    assert [n for n in range(len(CELLS)) if f"Cell {n}: Cell outputs differ" in output] == [
        *range(1, 9)
    ]


def shown(*texts, keep_tails):
    outputs = [nbformat.v4.new_output("stream", name="stdout", text=text) for text in texts]
    (stream,) = settled(outputs, keep_tails=keep_tails)
    return stream.text


def test_a_short_line_over_a_long_one_reads_as_either_front_end_saves_it():
    assert shown("step 100\r", "done\r\nab\bc", keep_tails=True) == "done 100\nac"
    assert shown("step 100\r", "done\r\nab\bc", keep_tails=False) == "done\nac"


@given(st.lists(st.text("ab \r\n\b"), min_size=1), st.booleans())
def test_a_stream_reads_the_same_however_it_was_cut_and_saved(pieces, keep_tails):
    once = shown(*pieces, keep_tails=keep_tails)
    assert once == shown("".join(pieces), keep_tails=keep_tails) == shown(once, keep_tails=True)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (
            "CPU times: user 1min 2s, sys: 0 ns, total: 1min 2s\nWall time: 1.28 s\n",
            "CPU times: total: 15.6 ms\nCompiler : 120 ms\nWall time: 900 ns\n",
        ),
        (
            "The slowest run took 5.10 times longer than the fastest.\n"
            "1min 3s ± 2 s per loop (mean ± std. dev. of 7 runs, 1 loop each)",
            "12.1 ns ± 0.2 ns per loop (mean ± std. dev. of 7 runs, 100,000,000 loops each)",
        ),
        (
            "C:\\Temp\\ipykernel_1\\37.py:2: RuntimeWarning: overflow\n  f(x)\n",
            "/usr/lib/numpy/core.py:86: RuntimeWarning: overflow\n  return g(x)\n",
        ),
        (" 40%|####  | 2/5 [00:01<00:02,  1.20s/it]", "7 frames [1:00:01, 81.3 frames/s]"),
        ("took 1.25 s, 31 ns/day", "took 12 seconds, 2.5 ns/day"),
    ],
)
def test_other_machines_reports_look_the_same(one, other):
    assert sanitised(one) == sanitised(other)


def test_a_simulated_time_is_compared():
    assert sanitised("after 10 ns, 3 steps") == "after 10 ns, 3 steps"
