"""The panel in which a student works on one exercise."""

from __future__ import annotations

import contextlib
import difflib
import threading
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from oclnb import display
from oclnb.display import prose
from oclnb.errors import InputError, require_type
from oclnb.exercises.course import EXERCISES
from oclnb.exercises.kernel_exercise import KernelExercise
from oclnb.exercises.verdicts import Mistake, Passed
from oclnb.opencl.programs import BuildRequest
from oclnb.opencl.programs.preprocessor.discovery import discover
from oclnb.opencl.programs.sources import clean_text
from oclnb.widgets.core.card import Status
from oclnb.widgets.core.controls import HtmlView, column, replace_children, row, set_visible
from oclnb.widgets.core.export import python_cell
from oclnb.widgets.core.job import Job
from oclnb.widgets.core.outcome import Inputs, Outcome
from oclnb.widgets.core.panel import Panel
from oclnb.widgets.editor import Editor, LineMessage
from oclnb.widgets.editor.editor import FOCUSES_EDITOR, height_for
from oclnb.widgets.parts.document import DraftedEditor
from oclnb.widgets.parts.draft_offer import OpenDocument

if TYPE_CHECKING:
    from oclnb.exercises.workbook import Which, Workbook
    from oclnb.widgets import DebugPanel

_MOST_LINES = 32
_RECALLED = "not yet"


@dataclass(frozen=True, eq=False)
class _Answer(Inputs):
    text: str = field(metadata={"words": "edited since the check"})
    device: str


class ExercisePanel(Panel[_Answer, Passed]):
    """A task, an editor and a Check button. `Workbook.open` makes one.

    The answer is saved to the workbook as it is typed, and Check first takes up what another editor
    has saved. The latest typing is also a draft, which is offered if the file no longer holds it.
    """

    def __init__(self, workbook: Workbook, which: Which) -> None:
        self.workbook = workbook
        self.exercise = exercise = workbook[which]
        self._text = workbook.read(exercise)
        self._changing = threading.RLock()  # Check reads the file on the job's thread.
        self._nudges_given, self._was_solved, self._shows_solution = 0, False, False
        listed = exercise in workbook.exercises
        number = f"{workbook.exercises.index(exercise) + 1}. " if listed else ""
        super().__init__(f"{number}{exercise.title}", workbook.rt)

        self._document = str(workbook.path(exercise))
        self.editor = Editor(
            language="opencl" if isinstance(exercise, KernelExercise) else "python",
            height=height_for(exercise.starter, _MOST_LINES),
        )
        self._drafts = DraftedEditor(self, self.editor, self._take, exercise.starter)
        self._drafts.note_saved(self._document, self._text)
        self._saved = self._text
        self.draft_offer = self._drafts.offer
        self.editor.on_run(self.press_main_button)
        self.editor.on_save(self.handler(self._confirm_saved))
        self.check_button = self.button(
            "Check", self.check, starts=True, primary=True, tooltip="Shift+Enter in the editor"
        )
        self.step_button = self.button(
            "Step through it",
            self.step_through,
            starts=True,
            tooltip="Open the debugger on the smallest input that fails, at the work-item at fault",
        )
        self.debug_panel: DebugPanel | None = None
        self._debugger = column()
        self._step_offer = row(self.step_button)
        self.nudge_button = self.button("Nudge me", self.nudge, when=self._has_more_nudges)
        set_visible(self.nudge_button, bool(exercise.nudges))
        # A button that is not yet on offer keeps its place, so that the others hold still.
        self.solution_button = self.button(
            "Show a solution",
            self.show_solution,
            when=lambda: self._was_solved or not self._has_more_nudges(),
            tooltip="On offer after the last nudge. Your own answer stays as it is",
        ).add_class("oclnb-quiet")
        set_visible(self.solution_button, workbook.offers_solutions)
        self.restart_button = self.button(
            "Start again", self.restart, tooltip="Your answer so far is kept under another name"
        )
        self.restart_button.add_class(FOCUSES_EDITOR).add_class("oclnb-quiet")
        self._verdict, self._help, self._kept = HtmlView(), HtmlView(), HtmlView()
        self._kept_note: display.Html | None = None
        self.children = [*self.children, self._help]
        self._recall_last_check()
        buttons = row(
            self.check_button,
            self.stop_button,
            self.nudge_button,
            self.solution_button,
            self.restart_button,
        )
        task = HtmlView(display.note(prose(exercise.task), "plain"))
        controls = task, self.editor, buttons, self.draft_offer.widget, self._kept
        self.arrange(controls, [self._verdict, self._step_offer, self._debugger])

    @property
    def text(self) -> str:
        return self._text

    def edit(self, text: str) -> None:
        """Replace the answer, as typing does."""
        text = clean_text(require_type(text, str, "a str as the answer"))
        self.draft_offer.keep(self._document, text, self.exercise.starter)
        self._take(self._document, text)

    def check(self, *, seed: int | None = None) -> Passed:
        """Check the answer. A `Mistake` is shown, and raised."""

        def work(answer: _Answer, job: Job) -> Passed:
            rt, book = self.rt, self.workbook
            self._show_debugger(None)
            passed = job.stoppable(
                lambda: book._check_on(rt, self.exercise, answer.text, seed=seed)
            )
            self._was_solved = True
            return passed

        with self._changing:
            self._save()
            self._start_from(self.workbook.read(self.exercise))
        return self.perform("Checking", work)

    def step_through(self) -> DebugPanel | None:
        """Show and return the debugger of `Mistake.step_through`; None for a right answer."""
        with self.job.working("Checking") as job:
            if not (isinstance(self.error, Mistake) and self.error.can_step_through):
                with contextlib.suppress(Mistake):
                    self.check()
            if isinstance(mistake := self.outcome and self.outcome.error, Mistake):
                job.stage("Looking for the smallest input that fails")
                self._show_debugger(mistake.step_through(stop=job.stopping))
        return self.debug_panel

    def nudge(self) -> str:
        """Show one more nudge, and return it. After the last, the solution is on offer."""
        nudges = self.exercise.nudges
        self._nudges_given = min(self._nudges_given + 1, len(nudges))
        self.refresh()
        return nudges[self._nudges_given - 1] if nudges else ""

    def show_solution(self) -> str:
        """Show how a solution differs from the starter, and return that solution."""
        if not self.workbook.offers_solutions:
            raise InputError("this copy of the course has no solutions")
        self._shows_solution = True
        self.refresh()
        return self.exercise.solution

    def restart(self) -> None:
        """Go back to the starter. The answer so far is kept beside it, under another name."""
        with self._changing:
            self._save()
            self._set_aside("The earlier answer")
            text = self._text
            self._start_from(self.exercise.starter)
            self.outcome = None
            self._show_debugger(None)
        self.refresh()
        self.draft_offer.forget(self._document, text)
        self.draft_offer.look_again()

    def inputs(self) -> _Answer:
        return _Answer(self._text, self.rt.device.id)

    def explains(self, error: BaseException) -> bool:
        return isinstance(error, Mistake)

    def status(self, value: Passed | None) -> Status:
        if self.outcome is None:
            return self.exercise.kind, "neutral"
        return ("not yet", "bad") if value is None else ("solved", "good")

    def render(self, inputs: _Answer | None, outcome: Outcome[_Answer, Passed] | None) -> None:
        exercise, text, name = self.exercise, self._text, self.exercise.file_name
        mistake = outcome.error if outcome and isinstance(outcome.error, Mistake) else None
        is_judged = outcome is not None and not outcome.outdated_by(inputs)
        here = [m for m in mistake.messages if m.file == name] if mistake and is_judged else []
        document = OpenDocument(self._document, name, text, saved=None)
        messages = [LineMessage(m.line or 1, m.severity, m.text) for m in here]
        with self.editor.updating():
            self._drafts.show([document], document, messages, is_judged=is_judged)
            if isinstance(exercise, KernelExercise) and self.is_new("dimmed", text, self.rt.device):
                found = discover(BuildRequest(source=text, name=name), self.rt.device)
                self.editor.dimmed = set(found.inactive[name])
        self._kept.show(self._kept_note)
        # A verdict from an earlier session has lost its input, so the button checks again.
        is_recalled = (
            mistake and mistake.cause == _RECALLED and isinstance(exercise, KernelExercise)
        )
        can_step = bool(is_recalled or (mistake and mistake.can_step_through))
        set_visible(self._step_offer, can_step and (self.debug_panel is None or not is_judged))
        if self.is_new("verdict", outcome):
            self._verdict.show(mistake or (outcome and outcome.value))
        if self.is_new("help", self._nudges_given, self._shows_solution):
            given = exercise.nudges[: self._nudges_given]
            nudges = [display.note(prose(nudge), "warning") for nudge in given]
            solution = _changes(exercise.starter, exercise.solution) if self._shows_solution else ""
            self._help.show(display.join(*nudges, solution))

    def python(self, answer: _Answer) -> str:
        name, text = self.exercise.name, answer.text
        plain = "\\" not in text and "'''" not in text and not text.endswith("'")
        literal = f"'''\\\n{text}'''" if plain else repr(text)
        check = f"oclnb.exercises.get({name!r}).check(rt, answer)"
        if self.exercise not in EXERCISES:
            check = f"exercise.check(rt, answer)  # `exercise` is the one called {name}."
        return python_cell(self.rt, f"answer = {literal}", check)

    def _show_debugger(self, panel: DebugPanel | None) -> None:
        self.debug_panel = panel
        replace_children(self._debugger, [panel] if panel else [])

    def _has_more_nudges(self) -> bool:
        return self._nudges_given < len(self.exercise.nudges)

    def _recall_last_check(self) -> None:
        """A student who comes back sees the verdict on this text, without running it again."""
        standing, exercise = self.workbook._recall(self.exercise), self.exercise
        self._was_solved = standing.status == "solved"
        if self._was_solved:
            self.outcome = Outcome(self.inputs(), Passed(exercise.name, exercise.lesson))
        elif standing.status == "not yet":
            mistake = Mistake(_RECALLED, f"At the last check: {standing.remark}")
            self.outcome = Outcome(self.inputs(), error=mistake)

    def _take(self, document: str, text: str) -> None:
        try:
            with self._changing:
                self._text = text
                self._save()
        finally:
            self.refresh()

    def _save(self) -> None:
        """Write an edit. What another editor has saved meanwhile is kept under another name."""
        text, book = self._text, self.workbook
        if text == self._saved:
            return
        if self._drafts.clashes(self._document, text, book.read(self.exercise)):
            self._set_aside("The answer had changed on disk too. That version")
        book.write(self.exercise, text)
        self.draft_offer.forget(self._document, self._saved)
        self._saved = text
        self._drafts.note_written(self._document, text)

    def _set_aside(self, what: str) -> None:
        if kept := self.workbook.set_aside(self.exercise):
            self._kept_note = display.note(f"{what} is kept as {kept.name}.", "warning")

    def _start_from(self, saved: str) -> None:
        self._text = self._saved = saved
        self._drafts.note_saved(self._document, saved)

    def _confirm_saved(self) -> None:
        with self._changing:
            self._save()
        self.say(display.note(f"Your answer is saved as you type, in {self._document}.", "good"))

    def __repr__(self) -> str:
        return f"<ExercisePanel {self.exercise.name}>"

    def _repr_html_(self) -> display.Html:
        """What a notebook saves, and shows until its cell runs. An answer here would go stale."""
        place = f"{self.workbook.folder.name}/{self.exercise.file_name}"
        advice = (
            f"Run this cell to open the exercise. Whatever you have typed is safe in `{place}`, "
            "and comes back with it."
        )
        starter = display.code_block(self.exercise.starter)
        folded = (
            f"<details><summary>The code that everyone starts from</summary>{starter}</details>"
        )
        note = display.note(prose(advice), "good")
        return display.join(self.exercise._statement(), note, display.Html(folded))


def _changes(starter: str, solution: str) -> display.Html:
    changes = difflib.unified_diff(starter.splitlines(), solution.splitlines(), n=2, lineterm="")
    tones: dict[str, display.Tone] = {"+": "good", "-": "bad"}
    lines = [
        f'<div style="{display.colours(tones.get(line[0], "muted"))}">'
        f"{display.escape('…' if line[0] == '@' else line)}</div>"
        for line in list(changes)[3:]
    ]
    heading = display.note("One solution, as changes to the starter:", "plain")
    return display.join(heading, display.code_block(display.Html("".join(lines))))
