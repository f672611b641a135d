"""The panel in which a kernel's defines, options and source are edited and built."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import ipywidgets
import traitlets

from oclnb import display
from oclnb.opencl.programs import BuildError, BuildRequest, DefineValue, Discovery, Message, Program
from oclnb.opencl.programs.draft import Draft
from oclnb.opencl.programs.export import build_call
from oclnb.opencl.programs.program import BuildSummary
from oclnb.opencl.programs.sources import StrPath, clean_text, save_new
from oclnb.widgets.connected import RuntimeLike, RuntimePanel, runtime_of
from oclnb.widgets.core.controls import HtmlView, control
from oclnb.widgets.core.export import python_cell
from oclnb.widgets.editor import Typing
from oclnb.widgets.kernel import files, layout, outcome
from oclnb.widgets.kernel.defines import DefineControls
from oclnb.widgets.kernel.options import OptionControls
from oclnb.widgets.kernel.source import SourceArea
from oclnb.widgets.kernel.style import STYLE_SHEET
from oclnb.widgets.kernel.watcher import SaveWatcher
from oclnb.workloads import Workload


class KernelPanel(RuntimePanel):
    """Shows a source with a control for each of its defines, and builds it.

    It takes a `Runtime` or a `ContextPanel`, and then the arguments of `open`. `on_change`
    callbacks get the panel whenever `request`, the runtime or a saved file has changed, and so
    while the user types; with `rebuild_on_save`, that can be on another thread.

    Attributes:
        request: what `build` would build now, edits included.
        discovery: the defines and files that the source has.
        editor: the `Editor`, whose `layout.height` may be set.
        draft_offer: lists the `drafts` of these files, and can `restore` or `discard` one.
        build_on_change, rebuild_on_save: the checkboxes. The second watches the files on disk.
    """

    request: BuildRequest
    discovery: Discovery
    build_on_change = traitlets.Bool(False)
    rebuild_on_save = traitlets.Bool(False)
    _style_sheet = STYLE_SHEET

    def __init__(
        self,
        rt: RuntimeLike,
        path: StrPath | BuildRequest | Workload | None = None,
        *,
        build: bool = True,
        **what: Any,
    ) -> None:
        device = runtime_of(rt).device
        self._get_program: Callable[[], Program] | None = None
        self._draft = Draft.of(_request_of(path), **what)
        self.request, self.discovery = self._draft.read(device)
        self._runner: Callable[[], object] = self.build
        self._compiled: Sequence[Message] = ()
        self._pinned: Sequence[Message] = ()
        self._lock = threading.RLock()
        super().__init__("Kernel", rt)
        self.add_class("oclnb-kernel")
        self._build_controls()
        self._show()
        self._first_build(build)

    def _build_controls(self) -> None:
        self.define_controls = DefineControls(self)
        self.option_controls = OptionControls(self)
        self.source_area = SourceArea(self, self._draft, self.discovery, self._take_typing)
        self.editor, self.draft_offer = self.source_area.editor, self.source_area.offer
        self.editor.on_run(self.guarded(lambda: self._runner()))
        self.editor.on_leave(self._left_editor)
        self.build_button = self.button(
            "Build", self.build, primary=True, tooltip="Shift+Enter in the editor"
        )
        self.change_box = control(ipywidgets.Checkbox, "Build on change")
        self.save_box = control(ipywidgets.Checkbox, "Rebuild on save")
        traitlets.link((self, "build_on_change"), (self.change_box, "value"))
        traitlets.link((self, "rebuild_on_save"), (self.save_box, "value"))
        self.binary_button = self.button("Save binary", self.save_binary)
        self.command_view = HtmlView().add_class("oclnb-command")
        self.result_view = HtmlView(max_height="22em")
        self.notice = HtmlView()
        self._watcher = self.own(SaveWatcher(lambda: self.discovery.files, self._saved))
        self.save_box.observe(
            lambda change: self._watcher.start() if change.new else self._watcher.close(), "value"
        )
        layout.side_by_side(self)

    def compact(self) -> None:
        """Fit a narrow column: the editor, then the defines, with all else folded away."""
        layout.stacked(self)

    def on_run(self, callback: Callable[[], object]) -> None:
        """Make Shift+Enter call `callback()`, in place of `build` or an earlier callback."""
        self._runner = callback

    # What to build

    def open(
        self,
        path: StrPath | BuildRequest | Workload | None = None,
        *,
        build: bool = True,
        **what: Any,
    ) -> None:
        """Show another source. Edits are kept, and apply again wherever their file turns up.

        Args:
            path: a kernel file, a `BuildRequest`, or a workload.
            build: whether to build it at once. If that fails, the panel shows why.
            what: the keywords of `Runtime.build`, and `fixed_defines`, which are shown but cannot
                be changed.
        """
        if self.comm is None and path is None:  # ipywidgets opens a widget's channel by this name.
            return super().open()
        draft = Draft.of(_request_of(path), **what).with_edits_of(self._draft)
        with self._lock:
            self._adopt(draft, turn_to=draft.base.main_file)
            self._forget_build()
            self._first_build(build)
        self.notify()

    @property
    def defines(self) -> dict[str, DefineValue]:
        """The defines that the user has given, without the fixed ones."""
        return dict(self._draft.base.defines)

    def set_defines(self, defines: Mapping[str, Any]) -> None:
        """Add or change `defines`, a mapping of names to values as for `Runtime.build`."""
        self._change(self._draft.with_defines(defines))

    def remove_define(self, name: str) -> None:
        """Take back the define `name`, so that the source's default applies again."""
        self._change(self._draft.without_define(name))

    def set_fixed_defines(self, fixed: Mapping[str, Any]) -> None:
        """Set `fixed`, the defines that are shown but that the user cannot change."""
        self._change(self._draft.with_fixed(fixed))

    def set_options(self, **changes: Any) -> None:
        """Change fields of the `BuildOptions`."""
        options = self.request.options.replace(**changes)
        self._change(self._draft.with_options(options))

    # The source. A `file` is a path or the end of one, such as "tile.clh".

    def text(self, file: StrPath | None = None) -> str:
        """A file's text as it would be built; by default the main file's.

        Args:
            file: a path or the end of one, such as "tile.clh".
        """
        return self.discovery.files[self._find(file)]

    def edit(self, text: str, file: StrPath | None = None) -> None:
        """Build with `text` in place of `file`, named as for `text`. Nothing is written to disk."""
        text = clean_text(text) if isinstance(text, str) else text
        self._change(self._draft.with_edit(self._find(file), text))

    def reset(self, file: StrPath | None = None) -> None:
        """Drop the edits to `file`, or by default to all files. What was typed stays a draft."""
        dropped = self._draft.edits if file is None else [self._find(file)]
        self._change(self._draft.without_edits(dropped))

    def save(self, file: StrPath | None = None, *, replace: bool = False) -> Path:
        """Write a file's edits to disk, and return where they went.

        They go to the file itself if it is the user's own, and has not changed on disk meanwhile.
        Otherwise they go to a copy, NAME-edited.cl, and the panel says why.

        Args:
            file: a path or the end of one; by default the file on show.
            replace: whether to write to a file that has changed on disk too. What it held is then
                kept as NAME-old.cl.
        """
        with self._lock:
            file = self.source_area.file if file is None else self._find(file)
            if file not in self._draft.edits:
                self.notice.show(display.note(f"{self._names[file]} has no edits to save."))
                return Path(file)
            saved = self.source_area.saver.save(self._draft, file, replace=replace)
            changed = self._adopt(self._draft.with_edit(file, self._draft.edits[file]))
            self.notice.show(display.note(saved.words, "good"))
            if self.rebuild_on_save:
                with self.showing_errors():
                    self.build()
        if changed:
            self.notify()
        return saved.path

    def reload(self) -> bool:
        """Read the files again, and say whether any of them had changed."""
        return self._change(None)

    def show_file(self, file: StrPath) -> None:
        """Turn to `file`, which is a path or the end of one."""
        self._show_source(self._find(file))

    def pin(self, messages: Iterable[Message]) -> None:
        """Show `messages` at their lines, in place of earlier ones, until the next change."""
        with self._lock:
            self._pinned = files.located(messages, self.discovery.files)
            self._show_source(files.first_at_fault(self._pinned))

    @property
    def messages(self) -> list[Message]:
        """All that is pinned: from reading the source, from the compiler, and from `pin`."""
        return list(dict.fromkeys([*self.discovery.problems, *self._compiled, *self._pinned]))

    # Results

    @property
    def program(self) -> Program | None:
        """The last build; None after a failure, and out of date while `stale`."""
        return None if self._get_program is None else self._get_program()

    def show_build(self, built: BuildSummary) -> None:
        """Show a worker's build of `request`. This process builds only if `program` is read."""
        with self._lock:
            self._forget_build()
            self._show_build(built, functools.cache(functools.partial(self.request.build, self.rt)))

    def build(self) -> Program:
        """Build `request`. A failure clears the last result, shows in the panel, and is raised."""
        changed = False
        try:
            with self._lock, self.busy("Building"):
                self._forget_build()
                changed = self._adopt(self._draft)
                return self._compile()
        except Exception as error:
            self._show_failure(error)
            raise
        finally:
            if changed:
                self.notify()

    def save_binary(self, path: StrPath | None = None) -> Path:
        """Write the binary, or PTX, of `request` to `path`; by default into the working folder."""
        return self._announce(self.build().save_binary(path))

    def save_source(self, path: StrPath | None = None, file: StrPath | None = None) -> Path:
        """Write the text of `file`, by default the one on show, to `path`, which must be new."""
        file = self.source_area.file if file is None else self._find(file)
        return self._announce(save_new(self.discovery.files[file], path, like=file))

    def to_python(self) -> str:
        """A cell that builds `request`, edits included."""
        return python_cell(self.rt, f"program = {build_call(self.request)}", "program")

    def show_error(self, error: BaseException) -> None:
        """Show `error`, with the paths in a compiler's log cut down to the files' names."""
        short = files.shorten(str(error), self._names) if isinstance(error, BuildError) else ""
        super().show_error(BuildError(short) if short else error)
        self.error = error

    # Keeping the state and the controls in step

    def _adopt(self, draft: Draft, *, anyway: bool = False, turn_to: str | None = None) -> bool:
        request, found = draft.read(self.rt.device)
        # Saving changes the request, but nothing that a compiler sees.
        before = self.request.replace(source=request.source, overrides=request.overrides)
        builds_differ = anyway or found != self.discovery or not request.is_like(before)
        changed = builds_differ or not request.is_like(self.request)
        self._draft, self.request, self.discovery = draft, request, found
        if builds_differ:
            self._compiled = self._pinned = ()
            self.clear_error()
            self.notice.clear()
            self._judge_staleness()
            if self._get_program is None:
                self.set_status("not built")
        self._show(turn_to)
        return changed

    def _change(self, draft: Draft | None, *, anyway: bool = False) -> bool:
        with self._lock:
            changed = self._adopt(draft or self._draft, anyway=anyway)
            if changed and self.build_on_change:
                with self.showing_errors():
                    self.build()
        if changed:
            self.notify()
        return changed

    def _runtime_changed(self) -> None:
        self._change(None, anyway=True)

    def _take_typing(self, typing: Typing) -> None:
        """Unlike `edit`, this never builds: the text is half finished, or nobody has read it."""
        with self.showing_errors():
            with self._lock, self.source_area.keeping(typing) as file:
                changed = self._adopt(self._draft.with_edit(file, typing.text), turn_to=file)
            if changed:
                self.notify()

    def _left_editor(self) -> None:
        if self.build_on_change and (self.stale or self._get_program is None):
            # The user may be pressing a button, which must stay usable for the click to count.
            self._editing_thread = threading.current_thread()
            try:
                self.guarded(self.build)()
            finally:
                self._editing_thread = None

    def _inputs(self) -> dict[str, object]:
        return {
            "options changed": self.request.options,
            "defines changed": self.request.command(""),
            "source changed": self.discovery.files,
            "device changed": self.rt,
        }

    def _saved(self) -> None:
        with self.showing_errors():
            if self.reload() and not self.build_on_change:
                self.build()

    def _first_build(self, wanted: bool) -> None:
        if wanted:
            with self.showing_errors():
                self.build()
        else:
            self.set_status("not built")

    def _compile(self) -> Program:
        program = self.request.build(self.rt)
        self._show_build(program.summary, lambda: program)
        return program

    def _show_build(self, built: BuildSummary, get_program: Callable[[], Program]) -> None:
        vendor = self.rt.device.vendor
        untold = vendor == "nvidia" and "-cl-nv-verbose" not in self.request.command(vendor)
        self.result_view.show(outcome.describe(built, self._names, untold=untold))
        self._get_program, self._compiled = get_program, built.messages
        self._remember_inputs()
        self.set_status(*outcome.verdict(built))
        self._show_source()

    def _forget_build(self) -> None:
        self._get_program, self._compiled = None, ()
        self.result_view.clear()
        self.clear_error()
        self._remember_inputs(has_results=False)

    def _show_failure(self, error: Exception) -> None:
        self._compiled = error.messages if isinstance(error, BuildError) else ()
        self.define_controls.offer(error.undeclared if isinstance(error, BuildError) else ())
        self.set_status("failed", "bad")
        self.show_error(error)
        self._show_source(files.first_at_fault(self._compiled))

    def _show(self, turn_to: str | None = None) -> None:
        vendor = self.rt.device.vendor
        self.title = f"Kernel: {self.request.title}"
        self._draw_header()
        self.define_controls.show(self.discovery, self.defines, self._draft.fixed)
        with self.quietly():
            self.option_controls.show(self.request.options, vendor)
        self.command_view.show(outcome.command(self.request.command(vendor)))
        self.binary_button.description = "Save PTX" if vendor == "nvidia" else "Save binary"
        self._show_source(turn_to)

    def _show_source(self, turn_to: str | None = None) -> None:
        with self._lock:
            self.source_area.show(self._draft, self.discovery, self.messages, turn_to)

    def _announce(self, path: Path) -> Path:
        self.notice.show(display.note(f"Saved {path.resolve()}", "good"))
        return path

    def _find(self, file: StrPath | None) -> str:
        return self.request.main_file if file is None else files.find(file, self.discovery.files)

    @property
    def _names(self) -> dict[str, str]:
        return files.short_names(self.discovery.files)

    def __repr__(self) -> str:
        return f"<KernelPanel {self.request.title}>"


def _request_of(source: StrPath | BuildRequest | Workload | None) -> Any:
    return getattr(source, "request", source)
