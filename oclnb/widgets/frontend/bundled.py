"""Widgets that are drawn by one of the bundles that `scripts/bundle.py` makes."""

from __future__ import annotations

from pathlib import Path
from typing import Any, ClassVar

import anywidget
import ipywidgets
import traitlets

from oclnb.errors import UnsupportedError

STATIC = Path(__file__).parent.parent / "static"


def bundle_fault() -> str | None:
    """Why this install has no bundles, or None if it has them.

    The words fit after "because", as in "Node.js with npm was not found when oclnb was installed".
    """
    if (STATIC / "sources.sha256").is_file():
        return None
    if (STATIC / "fault.txt").is_file():
        return f"{_read('fault.txt')} when oclnb was installed"
    return "scripts/bundle.py has not been run in this checkout"


def _read(name: str) -> str:
    return (STATIC / name).read_text(encoding="utf-8")


class _Bundle(ipywidgets.Widget):
    """Holds a bundle, so that it goes to the browser once and not with every widget.

    A page that is reloaded gets it back along with all other widgets.
    """

    script = traitlets.Unicode().tag(sync=True)
    style_sheet = traitlets.Unicode().tag(sync=True)
    _by_name: ClassVar[dict[str, _Bundle]] = {}

    @classmethod
    def named(cls, name: str) -> _Bundle:
        if name not in cls._by_name or cls._by_name[name].comm is None:
            style_sheet = _read(f"{name}.css") if (STATIC / f"{name}.css").is_file() else ""
            cls._by_name[name] = cls(script=_read(f"{name}.js"), style_sheet=style_sheet)
        return cls._by_name[name]


class BundledWidget(anywidget.AnyWidget):
    """A widget whose front end is a file `NAME.widget.ts` anywhere under `oclnb/widgets`.

    That file's default export is `{ render }`, as anywidget defines it, and any CSS that it
    imports is added to the page. Ask `bundle_fault` first, and show something plainer if need be.

    Args:
        name: the NAME of that file.
        traits: the first values of the subclass's traits.

    Raises:
        UnsupportedError: if this install has no bundles.
    """

    _esm = traitlets.Unicode().tag(sync=True)
    _bundle = traitlets.Instance(_Bundle).tag(sync=True, **ipywidgets.widget_serialization)

    def __init__(self, name: str, **traits: Any) -> None:
        if fault := bundle_fault():
            raise UnsupportedError(f"The {name} cannot be shown, because {fault}")
        super().__init__(_esm=_read("loader.js"), _bundle=_Bundle.named(name), **traits)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"
