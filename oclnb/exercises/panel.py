"""The panel in which a student works on one exercise."""

from __future__ import annotations

import difflib
from collections.abc import Iterable
from typing import TYPE_CHECKING

from oclnb import display
from oclnb.exercises.course import EXERCISES
from oclnb.exercises.kernel_exercise import KernelExercise
from oclnb.exercises.verdicts import Mistake, Passed, prose
from oclnb.opencl.programs import BuildRequest, Message
from oclnb.opencl.programs.preprocessor.discovery import discover
from oclnb.widgets.connected import RuntimePanel
from oclnb.widgets.core.controls import HtmlView, row, set_visible
from oclnb.widgets.core.export import python_cell
from oclnb.widgets.editor import Editor, LineMessage, StoredDraft, Typing
from oclnb.widgets.editor.editor import FOCUSES_EDITOR, height_for
from oclnb.widgets.editor.offer import DraftOffer, OpenDocument

if TYPE_CHECKING:
    from oclnb.exercises.workbook import Which, Workbook

_MOST_LINES = 32


class ExercisePanel(RuntimePanel):
    """A task, an editor and a Check button. `Workbook.open` makes one.

    The answer is saved to the workbook as it is typed, and Check first takes up what another editor
    has saved. The latest typing is also a draft, which is offered if the file no longer holds it.
    """

    def __init__(self, workbook: Workbook, which: Which) -> None:
        self.workbook = workbook
        self.exercise = exercise = workbook[which]
        self._saved = workbook.read(exercise)
        self._nudges_given = 0
        listed = exercise in workbook.exercises
        number = f"{workbook.exercises.index(exercise) + 1}. " if listed else ""
        super().__init__(f"{number}{exercise.title}", workbook.rt)

        self._document = str(workbook.path(exercise))
        self.editor = Editor(
            language="opencl" if isinstance(exercise, KernelExercise) else "python",
            height=height_for(exercise.starter, _MOST_LINES),
        )
        self.draft_offer = DraftOffer(self, self._restore)
        self.editor.on_typing(self._typed)
        self.editor.on_rescue(lambda typing: self.draft_offer.rescue(typing.document, typing.text))
        self.editor.on_run(self.guarded(self.check))
        self.editor.on_save(self.guarded(self._confirm_saved))
        self.check_button = self.button(
            "Check", self.check, primary=True, tooltip="Shift+Enter in the editor"
        )
        self.nudge_button = self.button("Nudge me", self.nudge)
        self.solution_button = self.button(
            "Show a solution",
            self.show_solution,
            tooltip="On offer after the last nudge. Your own answer stays as it is",
        )
        self.restart_button = self.button(
            "Start again", self.restart, tooltip="Your answer so far is kept under another name"
        ).add_class(FOCUSES_EDITOR)
        for button in (self.solution_button, self.restart_button):
            button.add_class("oclnb-quiet")
        # A button that is not yet on offer keeps its place, so that the others hold still.
        self.solution_button.disabled = bool(exercise.nudges)
        set_visible(self.nudge_button, bool(exercise.nudges))
        self._verdict, self._help, self._notice = HtmlView(), HtmlView(), HtmlView()
        buttons = self.check_button, self.nudge_button, self.solution_button, self.restart_button
        self.arrange(
            [
                HtmlView(display.note(prose(exercise.task), "plain")),
                self.editor,
                row(*buttons),
                self.draft_offer.widget,
                self._notice,
            ],
            [self._verdict],
        )
        self.children = [*self.children, self._help]
        self.set_status(exercise.kind)
        self._show(self._saved)
        self._show_last_check()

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
        self._saved = self.workbook.read(self.exercise)
        self._show(self._saved)
        with self.busy("Checking"):
            self._pin(())
            try:
                passed = self.workbook._check_on(self.rt, self.exercise, self.text, seed=seed)
            except BaseException as error:
                self.show_error(error)
                raise
        self._conclude(passed, "solved", "good")
        self.solution_button.disabled = False
        return passed

    def nudge(self) -> str:
        """Show one more nudge, and return it. After the last, the solution is on offer."""
        nudges = self.exercise.nudges
        self._nudges_given = min(self._nudges_given + 1, len(nudges))
        self._help.show(self._nudges())
        if self._nudges_given == len(nudges):
            self.nudge_button.disabled, self.solution_button.disabled = True, False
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
        kept, self._saved = self._saved, self.exercise.starter
        self._show(self._saved)
        self.draft_offer.forget(self._document, kept)
        self._follow_text()
        self._conclude(None, self.exercise.kind, "neutral")

    def show_error(self, error: BaseException) -> None:
        if isinstance(error, Mistake):
            self.error = error
            self._pin(error.messages)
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
        return python_cell(self.rt, f"answer = {literal}", check)

    def _show_last_check(self) -> None:
        """A student who comes back sees the verdict on this text, without running it again."""
        standing = self.workbook._recall(self.exercise)
        if standing.status == "solved":
            self._conclude(Passed(self.exercise.name, self.exercise.lesson), "solved", "good")
            self.solution_button.disabled = False
        elif standing.status == "not yet":
            remark = prose(f"At the last check: {standing.remark}")
            self._conclude(display.note(remark, "bad"), "not yet", "bad")

    def _conclude(self, verdict: object, status: str, tone: display.Tone) -> None:
        self._verdict.show(verdict)
        self.set_status(status, tone)
        self._remember_inputs(has_results=verdict is not None)

    def _inputs(self) -> dict[str, object]:
        return {"edited since the check": self.text, "device changed": self.rt.device.id}

    def _show(self, text: str) -> None:
        before = self.editor.text
        with self.editor.updating():
            self.editor.show(text, self._document)
            if self.text != before:
                self._pin(())
            self._follow_text()

    def _follow_text(self) -> None:
        self._judge_staleness()
        name = self.exercise.file_name
        self.draft_offer.show([OpenDocument(self._document, name, self.text, saved=None)])
        if isinstance(self.exercise, KernelExercise):
            found = discover(BuildRequest(source=self.text, name=name), self.rt.device)
            self.editor.dimmed = set(found.inactive[name])

    def _pin(self, messages: Iterable[Message]) -> None:
        here = [each for each in messages if each.file == self.exercise.file_name]
        self.editor.messages = [LineMessage(m.line or 1, m.severity, m.text) for m in here]
        if here:
            self.editor.scroll_to(here[0].line or 1)

    def _typed(self, typing: Typing) -> None:
        with self.showing_errors():
            self._save(overtakes=typing.overtakes)
            self._draw_python()

    def _restore(self, draft: StoredDraft) -> None:
        self._set_aside()
        self._saved = self.exercise.starter
        self.edit(draft.text)

    def _save(self, *, overtakes: bool = False) -> None:
        """Write an edit. What another editor has saved meanwhile is kept under another name."""
        if self.text == self._saved:
            return
        self.draft_offer.keep(self._document, self.text, self.exercise.starter)
        try:
            if overtakes or self.workbook.read(self.exercise) not in (self._saved, self.text):
                self._set_aside("The answer had changed on disk too. That version")
            self.workbook.write(self.exercise, self.text)
            self.draft_offer.forget(self._document, self._saved)
            self._saved = self.text
        finally:
            self._follow_text()

    def _confirm_saved(self) -> None:
        self._save()
        words = f"Your answer is saved as you type, in {self._document}."
        self._notice.show(display.note(words, "good"))

    def _set_aside(self, what: str = "The earlier answer") -> None:
        if kept := self.workbook.set_aside(self.exercise):
            self._notice.show(display.note(f"{what} is kept as {kept.name}.", "warning"))

    def _nudges(self) -> display.Html:
        given = self.exercise.nudges[: self._nudges_given]
        return display.join(*(display.note(prose(nudge), "warning") for nudge in given))

    def __repr__(self) -> str:
        return f"<ExercisePanel {self.exercise.name}>"

    def _repr_html_(self) -> display.Html:
        """For pages without widgets."""
        return self.exercise._repr_html_()
