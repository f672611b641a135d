"""The panel in which a student works on one exercise."""

from __future__ import annotations

import difflib
from typing import TYPE_CHECKING

from oclnb import display
from oclnb.exercises.course import EXERCISES
from oclnb.exercises.editors import KernelEditor, PythonEditor
from oclnb.exercises.kernel_exercise import KernelExercise
from oclnb.exercises.verdicts import Mistake, Passed, prose
from oclnb.opencl.programs.sources import clean_text
from oclnb.widgets.base import Panel
from oclnb.widgets.controls import HtmlView, row, set_visible
from oclnb.widgets.export import python_cell
from oclnb.widgets.kernel.style import STYLE_SHEET

if TYPE_CHECKING:
    from oclnb.exercises.workbook import Which, Workbook

_LINE_PX = 20
_TALLEST_PX = 640


class ExercisePanel(Panel):
    """A task, an editor and a Check button. `Workbook.open` makes one.

    Each edit is saved to the workbook, and Check first takes up what another editor has saved.
    """

    _style_sheet = STYLE_SHEET

    def __init__(self, workbook: Workbook, which: Which) -> None:
        self.workbook = workbook
        self.exercise = exercise = workbook[which]
        self._saved = workbook.read(exercise)
        self._nudges_given = 0
        listed = exercise in workbook.exercises
        number = f"{workbook.exercises.index(exercise) + 1}. " if listed else ""
        super().__init__(f"{number}{exercise.title}")

        edited = self.guarded(self._save)
        self.editor: KernelEditor | PythonEditor = self.own(
            KernelEditor(workbook.rt, exercise.file_name, self._saved, edited)
            if isinstance(exercise, KernelExercise)
            else PythonEditor(self._saved, edited)
        )
        height = min((exercise.starter.count("\n") + 5) * _LINE_PX, _TALLEST_PX)
        self.editor.widget.layout.height = f"{height + 2}px"
        self.check_button = self.button("Check", self.check, primary=True)
        self.nudge_button = self.button("Nudge me", self.nudge)
        self.solution_button = self.button(
            "Show a solution", self.show_solution, tooltip="Your own answer stays as it is"
        )
        self.restart_button = self.button(
            "Start again", self.restart, tooltip="Your answer so far is kept under another name"
        )
        for button in (self.solution_button, self.restart_button):
            button.add_class("oclnb-quiet")
        set_visible(self.solution_button, not exercise.nudges)
        set_visible(self.nudge_button, bool(exercise.nudges))
        self._verdict, self._help, self._notice = HtmlView(), HtmlView(), HtmlView()
        buttons = self.check_button, self.nudge_button, self.solution_button, self.restart_button
        self.arrange(
            [
                HtmlView(display.note(prose(exercise.task), "plain")),
                self.editor.widget,
                row(*buttons),
                self._notice,
            ],
            [self._verdict],
        )
        self.children = [*self.children, self._help]
        self.set_status(exercise.kind)

    @property
    def text(self) -> str:
        return self.editor.text

    def edit(self, text: str) -> None:
        """Replace the answer, as typing does."""
        self._show(text)
        self._save()

    def check(self, *, seed: int | None = None) -> Passed:
        """Check the answer. A `Mistake` is shown, and raised."""
        self._save()
        self.clear_error()
        self._notice.clear()
        self._saved = self.workbook.read(self.exercise)
        self._show(self._saved)
        with self.busy("Checking"):
            self.editor.pin(())
            try:
                passed = self.exercise.check(self.workbook.rt, self.text, seed=seed)
            except BaseException as error:
                self.show_error(error)
                raise
        self._conclude(passed, "solved", "good")
        set_visible(self.solution_button, True)
        return passed

    def nudge(self) -> str:
        """Show one more nudge, and return it. After the last, the solution is on offer."""
        nudges = self.exercise.nudges
        self._nudges_given = min(self._nudges_given + 1, len(nudges))
        self._help.show(self._nudges())
        if self._nudges_given == len(nudges):
            set_visible(self.nudge_button, False)
            set_visible(self.solution_button, True)
        return nudges[self._nudges_given - 1] if nudges else ""

    def show_solution(self) -> str:
        """Show how a solution differs from the starter, and return that solution."""
        starter, solution = self.exercise.starter, self.exercise.solution
        changes = difflib.unified_diff(
            starter.splitlines(), solution.splitlines(), n=2, lineterm=""
        )
        tones: dict[str, display.Tone] = {"+": "good", "-": "bad"}
        lines = [
            display.Html(f'<div style="{display.colours(tones.get(line[0], "muted"))}">')
            + display.escape("…" if line[0] == "@" else line)
            + "</div>"
            for line in list(changes)[3:]
        ]
        listing = display.code_block(display.Html("".join(lines)))
        heading = display.note("One solution, as changes to the starter:", "plain")
        self._help.show(display.join(self._nudges(), heading, listing))
        return solution

    def restart(self) -> None:
        """Go back to the starter. The answer so far is kept beside it, under another name."""
        self._save()
        self._set_aside()
        self._saved = self.exercise.starter
        self._show(self._saved)
        self._conclude(None, self.exercise.kind, "neutral")

    def show_error(self, error: BaseException) -> None:
        if isinstance(error, Mistake):
            self.error = error
            self.editor.pin(error.messages)
            self._conclude(error, "not yet", "bad")
        else:
            super().show_error(error)
            self._conclude(None, "not checked", "warning")

    def to_python(self) -> str:
        name, text = self.exercise.name, self.text
        plain = "\\" not in text and "'''" not in text and not text.endswith("'")
        literal = f"'''\\\n{text}'''" if plain else repr(text)
        check = f"oclnb.exercises.get({name!r}).check(rt, answer)"
        if self.exercise not in EXERCISES:
            check = f"exercise.check(rt, answer)  # `exercise` is the one called {name}."
        return python_cell(self.workbook.rt, f"answer = {literal}", check)

    def _conclude(self, verdict: object, status: str, tone: display.Tone) -> None:
        self._verdict.show(verdict)
        self.set_status(status, tone)
        self._remember_inputs(has_results=verdict is not None)

    def _inputs(self) -> dict[str, object]:
        return {"edited since the check": self.text}

    def _show(self, text: str) -> None:
        with self.quietly():
            self.editor.set_text(clean_text(text) if isinstance(text, str) else text)

    def _save(self) -> None:
        """Write an edit. What another editor has saved meanwhile is not overwritten."""
        if self.text == self._saved:
            return
        self._judge_staleness()
        if self.workbook.read(self.exercise) != self._saved:
            self._set_aside()
        self.workbook.write(self.exercise, self.text)
        self._saved = self.text

    def _set_aside(self) -> None:
        if kept := self.workbook.set_aside(self.exercise):
            self._notice.show(display.note(f"The earlier answer is kept as {kept.name}."))

    def _nudges(self) -> display.Html:
        given = self.exercise.nudges[: self._nudges_given]
        return display.join(*(display.note(prose(nudge), "warning") for nudge in given))

    def __repr__(self) -> str:
        return f"<ExercisePanel {self.exercise.name}>"

    def _repr_html_(self) -> display.Html:
        """For pages without widgets."""
        return self.exercise._repr_html_()
