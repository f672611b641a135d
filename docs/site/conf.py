"""Sphinx's settings for `make docs`.

The sources are the whole checkout, so a relative link means the same on the site and in a plain
file. The navigation is added here, so that no page holds markup that only Sphinx reads.
"""

import sys
import tomllib
from pathlib import Path

import latex2mathml.converter
from docutils import nodes
from sphinx.application import Sphinx
from sphinx.writers.html5 import HTML5Translator

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
sys.path[:0] = [str(HERE), str(ROOT)]
import api_reference  # noqa: E402


def found(pattern: str) -> list[str]:
    """Sphinx's names for the pages that match."""
    files = sorted(ROOT.glob(pattern))
    return [f"/{file.relative_to(ROOT).with_suffix('').as_posix()}" for file in files]


def manual(names: str) -> list[str]:
    return [f"/docs/{name}" for name in names.split()]


NAVIGATION = {
    "Using it": ["Overview </README>", *manual("install workbench panels")],
    "OpenCL": manual("devices kernels hints debugger profiler assembly tuning programs"),
    "Molecules": manual("nonbonded files trajectories dynamics potentials physics force-kernels"),
    "Teaching and testing": manual("teaching exercises regression"),
    "Lessons: the start": found("notebooks/1_*/*.ipynb"),
    "Lessons: OpenCL": found("notebooks/2_*/*.ipynb"),
    "Lessons: molecules": found("notebooks/3_*/*.ipynb"),
    "Lessons: to keep at hand": found("notebooks/*.ipynb") + found("notebooks/*.md"),
    "Reference": [*manual("api hint-catalogue glossary performance"), "/CHANGELOG"],
    "Developing it": ["/CONTRIBUTING", *manual("architecture")],
}

project = "oclnb"
release = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["version"]
extensions = ["myst_nb", "sphinx_copybutton", "sphinx.ext.autosummary"]
root_doc = "docs/index"
include_patterns = ["*.md", "docs/*.md", "docs/_api/*", "notebooks/*", "notebooks/[0-9]*/*"]
exclude_patterns = [".*", "build", "node_modules", "**/.ipynb_checkpoints"]
templates_path = [str(HERE / "templates")]

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 4
smartquotes = False
nb_execution_mode = "off"
nb_merge_streams = True

default_role = "code"
autodoc_preserve_defaults = True
autodoc_member_order = "bysource"
autosummary_context = {"entries": api_reference.entries}
python_maximum_signature_line_length = 88
python_use_unqualified_type_names = True
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"oclnb {release}"
html_static_path = ["static"]
html_css_files = ["site.css"]
html_additional_pages = {"index": "to-first-page.html"}
html_math_renderer = "mathml"  # MathJax would come from the network.
suppress_warnings = ["config.cache"]  # The context holds a function.
html_copy_source = html_show_copyright = False


def add_navigation(app: Sphinx, page: str, source: list[str]) -> None:
    if page == root_doc:
        for caption, pages in NAVIGATION.items():
            entries = "".join(f"{name}\n" for name in pages)
            source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n{entries}```\n"


def say_that_lessons_are_saved(app: Sphinx, page: str, _: str, context: dict, tree: object) -> None:
    if context.get("page_source_suffix") == ".ipynb":
        context["theme_announcement"] = (
            "This is a saved run. To use its panels, open it with <code>oclnb lab</code>."
        )


def write_mathml(writer: HTML5Translator, formula: nodes.Element) -> None:
    display = "block" if isinstance(formula, nodes.math_block) else "inline"
    writer.body.append(latex2mathml.converter.convert(formula.astext(), display=display))
    raise nodes.SkipNode


def setup(app: Sphinx) -> None:
    app.connect("autodoc-process-docstring", api_reference.convert_docstring)
    app.connect("source-read", add_navigation)
    app.connect("html-page-context", say_that_lessons_are_saved)
    app.add_html_math_renderer("mathml", (write_mathml, None), (write_mathml, None))
