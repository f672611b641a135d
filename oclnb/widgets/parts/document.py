"""An editor whose typing is never lost: it is drafted, offered back, and held against the disk."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import zip_longest
from typing import Any

from oclnb.widgets.core.panel import Panel
from oclnb.widgets.editor import Editor, LineMessage, StoredDraft, Typing
from oclnb.widgets.parts.draft_offer import DraftOffer, OpenDocument


class DraftedEditor:
    """Knows from which text each edit started, and so whether its file has changed since.

    Args:
        panel: shows what goes wrong.
        editor: the editor to look after.
        take: gets a document's name and its new text, once a draft of that has been written.
        starter: if given, the text against which drafts count their changes.

    Attributes:
        is_typing: whether `take` is being called. Such a text is half finished, or unread.
    """

    def __init__(
        self,
        panel: Panel[Any, Any],
        editor: Editor,
        take: Callable[[str, str], object],
        starter: str | None = None,
    ) -> None:
        self.editor, self._take, self._starter = editor, take, starter
        self.offer = DraftOffer(panel, self._restore)
        self.is_typing = False
        self._documents: Sequence[OpenDocument] = ()
        self._last_shown: object = None
        self._bases: dict[str, str] = {}
        self._earlier_bases: dict[str, str] = {}
        editor.on_typing(lambda typing: panel.handler(lambda: self._typed(typing))())
        editor.on_rescue(lambda typing: self.offer.rescue(typing.document, typing.text))

    def note_saved(self, document: str, text: str, *, is_edited: bool = False) -> None:
        """The file holds `text`. Unless it `is_edited` already, the next edit starts from that."""
        base = self._bases.setdefault(document, text)
        if is_edited:
            self._earlier_bases.pop(document, None)
        elif text != base:
            self._earlier_bases[document], self._bases[document] = base, text

    def note_written(self, document: str, text: str) -> None:
        """The panel itself has written `text`, which the typist has therefore seen."""
        self._bases[document] = text
        self._earlier_bases.pop(document, None)

    def clashes(self, document: str, text: str, on_disk: str | None) -> bool:
        """Whether saving `text` would replace something that another program has written."""
        return on_disk not in (self._bases[document], text, None)

    def show(
        self,
        documents: Sequence[OpenDocument],
        current: OpenDocument,
        messages: Sequence[LineMessage],
        *,
        is_judged: bool,
    ) -> None:
        """In `render`, show the `current` one of `documents`.

        Until a typed text `is_judged`, earlier messages stay faintly on the lines being mended.
        """
        editor, names = self.editor, [each.document for each in documents]
        if documents != self._documents:
            self._documents = documents
            self.offer.show(documents)
        is_on_show = (editor.document, editor.text) == (current.document, current.text)
        found_again = {message.text for message in messages}
        fading = [m for m in editor.messages if m.outdated and m.text not in found_again]
        are_new = not set(messages) <= set(editor.messages) or editor.document != current.document
        with editor.updating():
            # Another thread may draw just after a key, before the panel has taken its text.
            if self._last_shown != (wanted := (current.text, current.document, names)):
                self._last_shown = wanted
                editor.show(*wanted)
            editor.messages = [*messages, *(fading if is_on_show and not is_judged else ())]
            if messages and are_new and not self.is_typing:
                editor.scroll_to(min(messages, key=lambda each: each.severity != "error").line)

    def _typed(self, typing: Typing) -> None:
        document = typing.document
        if typing.overtakes and document in self._earlier_bases:
            # The user has typed on in the text that was on show before the latest one.
            self._bases[document] = self._earlier_bases.pop(document)
        self.offer.keep(document, typing.text, self._starter or self._bases[document])
        self.is_typing = True
        try:
            self._take(document, typing.text)
        finally:
            self.is_typing = False

    def _restore(self, draft: StoredDraft) -> None:
        shown = next(each for each in self._documents if each.document == draft.document)
        # First, so that the draft is a step in that document's undo history.
        self.editor.show(shown.text, shown.document, [each.document for each in self._documents])
        self._bases[draft.document] = draft.base
        self._typed(Typing(draft.document, draft.text))
        lines = zip_longest(shown.text.split("\n"), draft.text.split("\n"))
        self.editor.scroll_to(next((n for n, (a, b) in enumerate(lines, 1) if a != b), 1))
