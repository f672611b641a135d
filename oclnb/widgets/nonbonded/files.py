"""The controls for the user's own files: uploading them, naming them, and taking them away."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ipywidgets
import traitlets

from oclnb import display
from oclnb.errors import InputError
from oclnb.opencl.programs.options import split_words
from oclnb.storage import MAX_FILE_BYTES
from oclnb.widgets.core.controls import control, replace_children, row
from oclnb.widgets.frontend import BundledWidget, bundle_fault
from oclnb.widgets.nonbonded.sources import Files

if TYPE_CHECKING:
    from oclnb.widgets.nonbonded.panel import NonbondedPanel


class UploadButton(BundledWidget):
    """Hands the chosen files, by name, to `panel.upload`. They may hold `limit` bytes in all."""

    limit = traitlets.Int(MAX_FILE_BYTES).tag(sync=True)

    def __init__(self, panel: NonbondedPanel) -> None:
        super().__init__("upload", layout={"flex": "0 0 auto"})
        self._panel = panel
        self._received: dict[str, bytearray] = {}
        self.on_msg(lambda _, message, pieces: panel.guarded(lambda: self.take(message, pieces))())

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
    """One line, whose height never changes, so that the buttons below it hold still."""

    def __init__(self, panel: NonbondedPanel) -> None:
        self._panel = panel
        self._named: list[str] = []
        self._shown: list[Path] = []
        if bundle_fault():
            self.upload = ipywidgets.FileUpload(multiple=True, layout={"width": "auto"})
            panel.watch(lambda: panel.upload(uploaded(self.upload.value)), self.upload)
        else:
            self.upload = UploadButton(panel)
        self.paths_box = control(
            ipywidgets.Text,
            "or name them",
            width="27em",
            placeholder="conf.gro topol.top md.mdp or md.tpr, then Enter",
            continuous_update=False,
        )
        self.removers = ipywidgets.HBox().add_class("oclnb-chips")
        self.widget = row(self.upload, self.paths_box, self.removers).add_class("oclnb-files")
        panel.watch(self._load_named, self.paths_box)
        # Enter sends no new value if the text is as it was, though the files may have changed.
        self.paths_box.on_msg(panel.guarded(self._load_named))

    def show(self, files: Files) -> None:
        if files.paths != self._shown:
            self._shown = files.paths
            replace_children(self.removers, [self._remover(path) for path in files.paths])

    def _remover(self, path: Path) -> ipywidgets.Button:
        button = ipywidgets.Button(
            description=f"{path.name} \N{MULTIPLICATION SIGN}",
            tooltip=f"Stop using {path}. The file stays where it is",
            layout={"width": "auto", "flex": "0 0 auto"},
        )
        remove: Callable[[], None] = functools.partial(self._remove, path)
        button.on_click(self._panel.guarded(remove))
        return button.add_class("oclnb-quiet")

    def _remove(self, path: Path) -> None:
        self._named = [name for name in self._named if Path(name).expanduser() != path]
        with self._panel.quietly():
            self.paths_box.value = " ".join(f'"{n}"' if " " in n else n for n in self._named)
        self._panel.remove_files(path)

    def _load_named(self) -> None:
        """New names add to the files. An .mdp or .itp whose name was only deleted is dropped."""
        before, self._named = self._named, split_words(self.paths_box.value)
        deleted = set(before) - set(self._named) if set(self._named) < set(before) else set()
        optional = [path for path in self._panel.files.optional if _is_among(path, deleted)]
        if optional:
            self._panel.remove_files(*optional)
        else:
            self._panel.load_files(*self._named)


def _is_among(path: Path, names: set[str]) -> bool:
    return any(Path(name).expanduser() == path for name in names)


def what_is_missing(files: Files) -> str:
    """A sentence that asks for the files that are still needed; empty if there are none."""
    if not files.missing:
        return ""
    limit = " An upload over 10 MB would be lost: name larger files." if bundle_fault() else ""
    return (
        f"Give {files.missing}, with any .itp files that the topology includes, and an .mdp if "
        f"you have one. An md.log or an .edr puts GROMACS's energies beside the results.{limit}"
    )


def uploaded(value: Any) -> dict[str, bytes]:
    """The files in a `FileUpload`. ipywidgets 7 holds them by name, and 8 in a sequence."""
    named = value.items() if isinstance(value, Mapping) else ((f["name"], f) for f in value)
    return {name: bytes(file["content"]) for name, file in named}
