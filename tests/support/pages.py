"""Reads the Python examples of a Markdown page, and runs them as the cells of a notebook."""

import re
import sys
import textwrap
from pathlib import Path

_FENCE = re.compile(
    r"^(?P<skip> *<!-- not run: .+ -->\n)?(?P<fence> *```+)(?P<language>\w*)\n"
    r"(?P<code>(?s:.*?))^(?P=fence)$",
    re.MULTILINE,
)


def examples(text):
    """The line and code of each ```python block, less those marked `<!-- not run: why -->`."""
    return [
        (text.count("\n", 0, block.start("code")) + 1, textwrap.dedent(block["code"]))
        for block in _FENCE.finditer(text)
        if block["language"] == "python" and not block["skip"]
    ]


def links(text):
    """The files that a page links to."""
    prose = re.sub(r"`[^`\n]*`", "", _FENCE.sub("", text))
    return [target for target in re.findall(r"\]\(([^)#\s]+)", prose) if "://" not in target]


def run(page):
    """Run a page's examples in this process. Exit at the first that fails, even in its display."""
    from IPython.core.interactiveshell import InteractiveShell

    shell, shown = InteractiveShell.instance(), []
    shell._showtraceback = lambda kind, error, lines: shown.extend(lines)
    shell.InteractiveTB.set_mode("Plain")
    for line, code in examples(Path(page).read_text(encoding="utf-8")):
        if not shell.run_cell(code).success or shown:
            sys.exit("\n".join([f"{page}:{line}: this example failed", *shown]))
