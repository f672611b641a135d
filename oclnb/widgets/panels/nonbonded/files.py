"""The controls for the user's own files: uploading them, naming them, and taking them away."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ipywidgets
import traitlets

from oclnb import display
from oclnb.errors import InputError
from oclnb.formats.text import as_path
from oclnb.opencl.programs.options import split_words
from oclnb.storage import MAX_FILE_BYTES
from oclnb.widgets.core.controls import column, control, replace_children, row
from oclnb.widgets.frontend import BundledWidget, bundle_fault
from oclnb.widgets.panels.nonbonded.sources import Files

if TYPE_CHECKING:
    from oclnb.widgets.panels.nonbonded.panel import NonbondedPanel


class UploadButton(BundledWidget):
    """Hands the chosen files, by name, to `panel.upload`. They may hold `limit` bytes in all."""

    limit = traitlets.Int(MAX_FILE_BYTES).tag(sync=True)

    def __init__(self, panel: NonbondedPanel) -> None:
        super().__init__("upload", layout={"flex": "0 0 auto"})
        self._panel = panel
        self._received: dict[str, bytearray] = {}
        self.on_msg(lambda _, message, pieces: panel.handler(lambda: self.take(message, pieces))())

    def take(self, message: Mapping[str, Any], pieces: Sequence[bytes]) -> None:
        """One message from the browser: "begin", then each "piece", then "end" or "failed"."""
        if message["step"] == "piece":
            self._received.setdefault(message["name"], bytearray()).extend(pieces[0])
            return
        received, self._received = self._received, {}
        if message["step"] == "end":
            self._panel.upload({name: bytes(data) for name, data in received.items()})
        elif message["step"] == "failed":
            raise InputError(f"Nothing was uploaded. The browser says: {message['reason']}")
        elif message["bytes"] > self.limit:
            size, limit = map(display.format_bytes, (message["bytes"], self.limit))
            raise InputError(
                f"Nothing was uploaded: the files hold {size}, and the limit is {limit}."
            )


class FileRow:
    """Its height never changes, so that the buttons below hold still. Paths get a whole line."""

    def __init__(self, panel: NonbondedPanel) -> None:
        self._panel = panel
        self._shown: list[Path] = []
        if bundle_fault():
            self.upload = ipywidgets.FileUpload(multiple=True, layout={"width": "auto"})
            self.upload.tooltip = "An upload over 10 MB would be lost: name larger files"
            take = panel.handler(lambda: panel.upload(uploaded(self.upload.value)))
            self.upload.observe(take, "value")
        else:
            self.upload = UploadButton(panel)
        self.paths_box = control(
            ipywidgets.Text,
            "or name them",
            placeholder="conf.gro topol.top md.mdp or md.tpr, then Enter",
            continuous_update=False,
        )
        self.removers = ipywidgets.HBox().add_class("oclnb-chips")
        self.widget = column(
            row(self.upload, self.removers).add_class("oclnb-files"), self.paths_box
        )
        panel.watch(self._load_named, self.paths_box)
        # Enter sends no new value if the text is as it was, though the files may have changed.
        self.paths_box.on_msg(panel.handler(self._load_named, self.paths_box))

    def render(self, files: Files) -> None:
        """The box holds those of the files that were named in it."""
        names = [f'"{name}"' if " " in name else name for name in files.names_typed]
        self._panel.put(self.paths_box, " ".join(names))
        if files.paths != self._shown:
            self._shown = files.paths
            replace_children(self.removers, [self._remover(path) for path in files.paths])

    def _remover(self, path: Path) -> ipywidgets.Button:
        button = ipywidgets.Button(
            description=f"{path.name} \N{MULTIPLICATION SIGN}",
            tooltip=f"Stop using {path}. The file stays where it is",
            layout={"width": "auto", "flex": "0 0 auto"},
        )
        remove: Callable[[], None] = functools.partial(self._panel.remove_files, path)
        button.on_click(self._panel.handler(remove))
        return button.add_class("oclnb-quiet")

    def _load_named(self) -> None:
        """New names add to the files. An .mdp or .itp whose name was only deleted is dropped."""
        files, named = self._panel.chosen.files, split_words(self.paths_box.value)
        deleted = set(files.names_typed) - set(named) if set(named) < set(files.names_typed) else ()
        optional = [path for path in files.optional if path in map(as_path, deleted)]
        files = files.minus(optional) if optional else files.plus(named)
        self._panel.use_files(dataclasses.replace(files, typed=tuple(named)))


def uploaded(value: Any) -> dict[str, bytes]:
    """The files in a `FileUpload`. ipywidgets 7 holds them by name, and 8 in a sequence."""
    named = value.items() if isinstance(value, Mapping) else ((f["name"], f) for f in value)
    return {name: bytes(file["content"]) for name, file in named}
