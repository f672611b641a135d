"""The notebooks as they are saved. `make test` also runs each under nbval."""

import ast
import re

import pytest
from IPython.core.inputtransformer2 import TransformerManager

from tests.support.gromacs import Gromacs
from tests.support.notebooks import COURSE, FOLDER, code_cells, read

CHECK = re.compile(r"^\s*assert |testing\.assert_|\.check\(", re.MULTILINE)


@pytest.fixture(params=COURSE, ids=lambda path: path.stem)
def path(request):
    return request.param


def outputs(notebook):
    return [output for cell in code_cells(notebook) for output in cell.outputs]


def tags(cell):
    return set(cell.metadata.get("tags", ()))


def test_was_run_in_order_without_complaint(path):
    notebook = read(path)
    counts = [cell.execution_count for cell in code_cells(notebook)]
    assert counts == list(range(1, len(counts) + 1))
    for output in outputs(notebook):
        assert output.output_type != "error"
        assert output.get("name") != "stderr"


def test_ends_in_a_check_that_raises(path):
    assert CHECK.search(code_cells(read(path))[-1].source)


def test_a_check_that_fails_says_why(path):
    sources = [TransformerManager().transform_cell(c.source) for c in code_cells(read(path))]
    nodes = [node for source in sources for node in ast.walk(ast.parse(source))]
    assert [ast.unparse(n) for n in nodes if isinstance(n, ast.Assert) and not n.msg] == []


def test_at_most_two_cells_are_left_uncompared_and_they_show_no_energy(path):
    cells = code_cells(read(path))
    exempt = [cell for cell in cells if "NBVAL_" in cell.source or tags(cell) - {"solution"}]
    assert len(exempt) <= 2
    for cell in exempt:
        assert tags(cell) - {"solution"} == {"nbval-ignore-output"}
        assert "kJ/mol" not in str(cell.outputs)


def test_is_small_and_has_nothing_of_the_machine_that_ran_it(path):
    text = path.read_text(encoding="utf-8")
    assert path.stat().st_size < 250_000
    assert "jupyter.widget" not in text
    assert set(read(path).metadata) == {"kernelspec", "language_info"}
    assert read(path).metadata.kernelspec.name == "python3"
    assert not re.findall(r"(?<![\w+/])/(?:home|root|tmp|work|opt|usr|Users)/\w+", text)


@pytest.mark.slow
def test_static_page_shows_every_plot_and_table(path):
    from bs4 import BeautifulSoup
    from nbconvert import HTMLExporter

    notebook = read(path)
    html, _ = HTMLExporter(template_name="basic").from_notebook_node(notebook)
    page = BeautifulSoup(html, "html.parser")
    forms = [output.data for output in outputs(notebook) if "data" in output]
    # An output with no text is a panel's still picture.
    plots = sum(form.get("text/plain", "<Plot").startswith("<Plot") for form in forms)
    tables = sum(form.get("text/html", "").count("<table") for form in forms)
    assert not page.find_all("script")
    assert len(page.select(".output img[src^='data:image/png']")) == plots
    assert len(page.select(".output table")) == tables
    assert page.select(".output_area")


def test_quoted_log_is_what_gromacs_gives(tmp_path):
    gmx = Gromacs(tmp_path)
    for file in (FOLDER / "3_molecules/brine").iterdir():
        (tmp_path / file.name).write_bytes(file.read_bytes())
    gmx("grompp -f md.mdp -c conf.gro -p topol.top -o md.tpr")
    gmx("mdrun -deffnm md -rerun conf.gro -ntmpi 1 -ntomp 1 -nb cpu -pin off")
    log = (tmp_path / "md.log").read_text()
    names, values = re.search(r"Energies \(kJ/mol\)\n(.*)\n(.*)", log).groups()
    live = dict(zip(re.split(r"  +", names.strip()), map(float, values.split()), strict=True))
    cell = code_cells(read(FOLDER / "3_molecules/04_your_system.ipynb"))[0]
    quoted = ast.literal_eval(ast.parse(cell.source).body[-1].value)
    del live["Potential"]
    assert quoted == pytest.approx(live, rel=1e-4)
