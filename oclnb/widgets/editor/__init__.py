"""The code editor, and the drafts that keep what is typed into it."""

from oclnb.widgets.editor.drafts import StoredDraft
from oclnb.widgets.editor.editor import Editor
from oclnb.widgets.editor.lines import LineCost, LineMessage, Typing

__all__ = ["Editor", "LineCost", "LineMessage", "StoredDraft", "Typing"]
