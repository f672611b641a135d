"""The panel in which a kernel's defines, options and source are edited and built."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ipywidgets
import traitlets

from oclnb import display
from oclnb.display import format_count
from oclnb.errors import InputError
from oclnb.opencl import Runtime
from oclnb.opencl.programs import BuildRequest, Discovery, Message, Program
from oclnb.opencl.programs.export import build_call
from oclnb.opencl.programs.program import BuildSummary
from oclnb.opencl.programs.resources import info_table
from oclnb.opencl.programs.sources import StrPath, clean_text, find_kernel_file, save_new
from oclnb.profiling import Place
from oclnb.widgets.core.bench import Bench, Marks, runtime_of
from oclnb.widgets.core.card import Status
from oclnb.widgets.core.controls import ADVANCED, HtmlView, column, control, row, set_visible
from oclnb.widgets.core.export import python_cell
from oclnb.widgets.core.job import Job
from oclnb.widgets.core.kernel import EditedKernel
from oclnb.widgets.core.outcome import Inputs, Outcome
from oclnb.widgets.core.panel import RuntimeLike
from oclnb.widgets.core.theme import MUTED
from oclnb.widgets.core.tool import KernelTool
from oclnb.widgets.panels.kernel.options import OptionControls
from oclnb.widgets.panels.kernel.saving import FileSaver, SaveWatcher
from oclnb.widgets.panels.kernel.source import SourceArea
from oclnb.widgets.parts.defines import MONO, STYLE_SHEET, DefineControls
from oclnb.workloads import Workload

_STYLE_SHEET = f"""
.oclnb-halves {{ flex-flow: row wrap; gap: 4px 10px; align-items: flex-start; overflow: visible; }}
.oclnb-halves > :first-child {{ flex: 5 1 560px; }}
.oclnb-halves > :last-child {{ flex: 1 1 310px; }}
.oclnb-command .widget-html-content {{
  font: 12.5px/1.4 {MONO}; color: {MUTED}; overflow-wrap: anywhere;
}}
.oclnb-command span {{ display: inline-block; }}
"""


@dataclass(frozen=True, eq=False)
class _BuildOrder(Inputs):
    kernel: EditedKernel
    device: Runtime


class KernelPanel(KernelTool[_BuildOrder, Program]):
    """Shows a source with a control for each of its defines, and builds it.

    It takes a `Runtime` or a `ContextPanel`, and then the arguments of `open`. `on_change`
    callbacks get the panel whenever what it would build has changed, and so while the user types;
    with `rebuild_on_save`, that can be on another thread.

    Attributes:
        editor: the `Editor`, whose `layout.height` may be set.
        draft_offer: lists the `drafts` of these files, and can `restore` or `discard` one.
        build_on_change, rebuild_on_save: the checkboxes. The second watches the files on disk.
    """

    build_on_change = traitlets.Bool(False)
    rebuild_on_save = traitlets.Bool(False)
    _style_sheet = STYLE_SHEET + _STYLE_SHEET
    _is_followed = True

    def __init__(
        self,
        rt: RuntimeLike,
        path: StrPath | BuildRequest | Workload | None = None,
        *,
        build: bool = True,
        **what: Any,
    ) -> None:
        if isinstance(rt, Bench) and path is None and not what:
            kernel = rt.require_kernel()
        else:
            device = runtime_of(rt).device
            kernel = _kernel_of(path, what).read_for(device)
        super().__init__("Kernel", rt)
        self.add_class("oclnb-kernel")
        self.shows_defines = True
        self.bench.change(kernel=kernel)
        self._on_run: Callable[[], object] | None = None
        self._saver = FileSaver()
        self._watcher = self.own(SaveWatcher(lambda: self.discovery.files, self._files_saved))

        self.define_controls, self.option_controls = DefineControls(self), OptionControls(self)
        self.source_area = area = SourceArea(self)
        self.editor, self.draft_offer = area.editor, area.drafts.offer
        self.editor.on_run(self.handler(self._shift_enter))
        self.editor.on_leave(self.handler(self._build_if_asked))
        self.build_button = self.button(
            "Build", self.build, starts=True, primary=True, tooltip="Shift+Enter in the editor"
        )
        self.binary_button = self.button("Save binary", self.save_binary, starts=True)
        self.change_box = control(ipywidgets.Checkbox, "Build on change")
        self.save_box = control(ipywidgets.Checkbox, "Rebuild on save")
        traitlets.link((self, "build_on_change"), (self.change_box, "value"))
        traitlets.link((self, "rebuild_on_save"), (self.save_box, "value"))
        self.save_box.observe(lambda change: self._watcher.switch(change.new), "value")
        self.track(build_on_change=self.change_box, rebuild_on_save=self.save_box)
        self.command_view = HtmlView().add_class("oclnb-command")
        self.result_view = HtmlView(max_height="22em")
        self._more_toggle: ipywidgets.ToggleButton | None = None

        area.toolbar.children = [self.build_button, self.stop_button, *area.toolbar.children]
        self._rarely_used = column(
            self.option_controls.widget,
            row(self.change_box, self.save_box, self.binary_button),
            self.command_view,
        )
        defines = self.define_controls
        settings = column(defines.fixed, defines.widget, self._rarely_used)
        halves = ipywidgets.HBox([column(area.toolbar, area.widget), settings])
        self.arrange([self.own(halves.add_class("oclnb-halves"))], [self.result_view])
        self.on_change(lambda panel: self._build_if_asked())
        if self.is_part:
            self.compact()
        elif build:
            with self.showing_errors():
                self.build()

    def compact(self) -> None:
        """Fit a narrow column: the editor, then the defines, with all else folded away."""
        if self._more_toggle is not None:
            return
        self._more_toggle = more = ipywidgets.ToggleButton(
            description="Options and build log", layout={"width": "auto"}
        ).add_class("oclnb-quiet")
        self.watch(self.refresh, more)
        area, defines = self.source_area, self.define_controls
        self._rarely_used.children = [defines.fixed, *self._rarely_used.children]
        options = column(row(more), self._rarely_used).add_class(ADVANCED)
        area.copy_button.add_class(ADVANCED)
        controls = area.toolbar, area.widget.add_class("oclnb-source"), defines.widget, options
        self.arrange(controls, [self.result_view])

    def on_run(self, callback: Callable[[], object]) -> None:
        """Make Shift+Enter call `callback()`, in place of `build` or an earlier callback."""
        self._on_run, self.bench.runner = callback, None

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
        self.bench.edit(_kernel_of(path, what).in_place_of)
        self.bench.point_at(None)
        if build:
            with self.showing_errors():
                self.build()

    @property
    def discovery(self) -> Discovery:
        """The defines and files that the source has."""
        return self.kernel.found

    def set_fixed_defines(self, fixed: Mapping[str, Any]) -> None:
        """Set `fixed`, the defines that are shown but that the user cannot change."""
        self.bench.edit(lambda kernel: kernel.with_fixed(fixed))

    def set_options(self, **changes: Any) -> None:
        """Change fields of the `BuildOptions`."""
        self.bench.edit(lambda kernel: kernel.with_options(kernel.base.options.replace(**changes)))

    # The source. A `file` is a path or the end of one, such as "tile.clh".

    def text(self, file: StrPath | None = None) -> str:
        """A file's text as it would be built; by default the main file's.

        Args:
            file: a path or the end of one, such as "tile.clh".
        """
        kernel = self.kernel
        return kernel.found.files[kernel.find(file)]

    def edit(self, text: str, file: StrPath | None = None) -> None:
        """Build with `text` in place of `file`, named as for `text`. Nothing is written to disk."""
        text = clean_text(text) if isinstance(text, str) else text
        self.bench.edit(lambda kernel: kernel.with_edit(kernel.find(file), text))

    def reset(self, file: StrPath | None = None) -> None:
        """Drop the edits to `file`, or by default to all files. What was typed stays a draft."""
        self.bench.edit(lambda k: k.without_edits(k.edits if file is None else [k.find(file)]))

    def save(self, file: StrPath | None = None, *, replace: bool = False) -> Path:
        """Write a file's edits to disk, and return where they went.

        They go to the file itself if it is the user's own, and has not changed on disk meanwhile.
        Otherwise they go to a copy, NAME-edited.cl, and the panel says why.

        Args:
            file: a path or the end of one; by default the file on show.
            replace: whether to write to a file that has changed on disk too. What it held is then
                kept as NAME-old.cl.
        """
        kernel, area = self.kernel, self.source_area
        name = area.file if file is None else kernel.find(file)
        if name not in kernel.edits:
            self.say(display.note(f"{kernel.names[name]} has no edits to save."))
            return Path(name)
        is_new = kernel.is_new_file(name)
        saved = self._saver.save(kernel, name, clashes=area.clashes(kernel, name), replace=replace)
        if is_new:
            self.bench.edit(EditedKernel.with_main_file_on_disk)
        self.bench.edit(lambda now: now.with_edit(name, kernel.edits[name]))
        if self.rebuild_on_save:
            with self.showing_errors():
                self.build()
        self.say(display.note(saved.words, "good"))
        return saved.path

    def reload(self) -> bool:
        """Read the files again, and say whether any of them had changed."""
        before = self.kernel
        self.bench.reload()
        return bool(self.kernel.changed_since(before))

    def show_file(self, file: StrPath) -> None:
        """Turn to `file`, which is a path or the end of one."""
        self.bench.point_at(Place(self.kernel.find(file), 0))

    def pin(self, messages: Iterable[Message]) -> None:
        """Show `messages` at their lines, in place of earlier ones, until the next change."""
        self.bench.mark("pinned", Marks(self.kernel, tuple(messages)))

    @property
    def messages(self) -> list[Message]:
        """All that is pinned: from reading the source, from the compiler, and from `pin`."""
        kernel, marks = self.kernel, self.bench.current_marks()
        return kernel.located([*kernel.found.problems, *(m for x in marks for m in x.messages)])

    # Results

    @property
    def program(self) -> Program:
        """The build of the source as it is now. Raises `BuildError` if that does not build."""
        inputs = self.current_inputs()
        return self.fresh_value(inputs) or inputs.kernel.request.build(inputs.device)

    def build(self) -> Program:
        """Build `request`. A failure clears the last result, shows in the panel, and is raised."""
        with self.job.working("Building", queue=True):
            return self.perform("Building", self._build)

    def save_binary(self, path: StrPath | None = None) -> Path:
        """Write the binary, or PTX, of `request` to `path`; by default into the working folder."""
        with self.job.working("Building", queue=True) as job:
            self.bench.reload()
            return self._announce(job.stoppable(lambda: self.program).save_binary(path))

    def save_source(self, path: StrPath | None = None, file: StrPath | None = None) -> Path:
        """Write the text of `file`, by default the one on show, to `path`, which must be new."""
        name = self.source_area.file if file is None else self.kernel.find(file)
        return self._announce(save_new(self.text(name), path, like=name))

    def __repr__(self) -> str:
        return f"<KernelPanel {self.request.title}>"

    # The panel

    def inputs(self) -> _BuildOrder:
        return _BuildOrder(self.kernel, self.rt)

    def _build(self, inputs: _BuildOrder, job: Job) -> Program:
        kernel = inputs.kernel
        with self.pinning("build", kernel):
            program = job.stoppable(lambda: kernel.request.build(inputs.device))
        self.bench.mark("build", Marks(kernel, tuple(program.summary.messages)))
        return program

    def status(self, value: Program | None) -> Status:
        if (built := value.summary if value else self._built_elsewhere()) is None:
            return "not built", "neutral"
        words = f"built {format_count(len(built.kernels), 'kernel')}"
        if warnings := sum(message.severity == "warning" for message in built.messages):
            return f"{words}, {format_count(warnings, 'warning')}", "warning"
        return words, "good"

    def heading(self) -> str:
        return f"Kernel: {self.request.title}"

    def render(
        self, inputs: _BuildOrder | None, outcome: Outcome[_BuildOrder, Program] | None
    ) -> None:
        kernel, vendor = self.kernel, self.rt.device.vendor
        failed = bool(outcome and outcome.error and not outcome.outdated_by(inputs))
        self.source_area.render(kernel, self.messages, failed=failed)
        self.define_controls.render()
        self.option_controls.render(kernel.base.options, vendor)
        self.binary_button.description = "Save PTX" if vendor == "nvidia" else "Save binary"
        command = kernel.request.command(vendor)
        # A command line wraps between its options, and not at their hyphens.
        options = (f"<span>{display.escape(word)}</span>" for word in re.split(" (?='?-)", command))
        self.command_view.show(display.Html(" ".join(options)))

        is_compact = self._more_toggle is not None
        is_open = self._more_toggle is None or self._more_toggle.value
        for widget in (self.build_button, self.change_box):
            set_visible(widget, not is_compact)
        set_visible(self.stop_button, not is_compact or self.running)
        set_visible(self._rarely_used, is_open)
        built = outcome.value and outcome.value.summary if outcome else self._built_elsewhere()
        untold = vendor == "nvidia" and "-cl-nv-verbose" not in command
        self.result_view.show(_describe(built, kernel, untold) if built and is_open else None)

    def python(self, inputs: _BuildOrder) -> str:
        call = build_call(inputs.kernel.request)
        return python_cell(inputs.device, f"program = {call}", "program")

    def _followed(self) -> Any:
        return _BuildOrder(self.kernel, self.rt), None

    def _built_elsewhere(self) -> BuildSummary | None:
        """A tool's worker has built the kernel, so this process need not."""
        return next((each.build for each in self.bench.current_marks() if each.build), None)

    def _shift_enter(self) -> None:
        runner = self.bench.runner

        def build_and_run() -> None:
            self.build()
            if runner is not None:
                runner()

        if runner is None and self._on_run is not None:
            self._on_run()
        elif not self.running:
            self.start(build_and_run)

    def _build_if_asked(self) -> None:
        is_built = self.outcome is not None and not self.stale
        is_busy = self.source_area.drafts.is_typing or self.job.is_mine
        if self.build_on_change and not is_built and not is_busy:
            self.build()

    def _files_saved(self) -> None:
        with self.showing_errors():
            if self.reload() and not self.build_on_change:
                self.build()

    def _announce(self, path: Path) -> Path:
        self.say(display.note(f"Saved {path.resolve()}", "good"))
        return path


def _kernel_of(path: object, what: Mapping[str, Any]) -> EditedKernel:
    """A missing file is refused, or a notebook with a mistyped path would pass its check."""
    if isinstance(path, str | os.PathLike) and what.get("source") is None:
        try:
            find_kernel_file(path)
        except InputError as error:
            if error.path is None:
                raise
            advice = 'To begin it in an empty editor, add source="".'
            raise InputError(f"{error.reason}. {advice}", path) from None
    return EditedKernel.of(path, **what)


def _describe(built: BuildSummary, kernel: EditedKernel, untold: bool) -> display.Html:
    """`untold` says that the driver would give registers and spills if it were asked."""
    infos, log = built.kernels, kernel.with_short_names(built.log)
    table = info_table(infos) if infos else display.note("The source has no kernel.", "warning")
    advice = display.note("Tick “Verbose” for registers and spills.") if untold else ""
    title = f"Build log, {format_count(len(log.splitlines()), 'line')}"
    folded = f"<details><summary>{title}</summary>{display.code_block(log)}</details>"
    return display.join(table, advice, display.Html(folded if log else ""))
