/** A document in CodeMirror: how it starts, and how Python's text replaces it. */

import { closeBrackets } from "@codemirror/autocomplete";
import { history, isolateHistory } from "@codemirror/commands";
import {
  bracketMatching,
  indentOnInput,
  indentUnit,
  syntaxHighlighting,
} from "@codemirror/language";
import { search } from "@codemirror/search";
import {
  Annotation,
  Compartment,
  EditorState,
  type Extension,
  type TransactionSpec,
} from "@codemirror/state";
import {
  drawSelection,
  EditorView,
  highlightActiveLine,
  highlightActiveLineGutter,
  highlightSpecialChars,
  lineNumbers,
} from "@codemirror/view";
import { keys } from "./keys";
import { HIGHLIGHTING, LANGUAGES } from "./languages";
import { showMarks } from "./marks";
import type { Language } from "./protocol";

/** Marks a transaction that the user did not make. */
export const fromPython = Annotation.define<true>();

const mode = new Compartment();

export function newState(text: string, listener: Extension): EditorState {
  const extensions = [
    mode.of([]),
    showMarks,
    lineNumbers(),
    history({ minDepth: 1000 }),
    search({ top: true }),
    drawSelection(),
    highlightActiveLine(),
    highlightActiveLineGutter(),
    highlightSpecialChars(),
    bracketMatching(),
    closeBrackets(),
    indentOnInput(),
    indentUnit.of("    "),
    syntaxHighlighting(HIGHLIGHTING),
    EditorState.allowMultipleSelections.of(true),
    EditorView.contentAttributes.of({ "aria-label": "Code" }),
    // Python refuses a source with a NUL in it. The sign for one shows where it was.
    EditorView.clipboardInputFilter.of((pasted) => pasted.replaceAll("\0", "␀")),
    keys,
    listener,
  ];
  return EditorState.create({ doc: text, extensions });
}

export function setMode(language: Language, readOnly: boolean): TransactionSpec {
  return { effects: mode.reconfigure([LANGUAGES[language], EditorState.readOnly.of(readOnly)]) };
}

/** One step of the undo history. It changes only what differs, so the cursor stays in place. */
export function replaceText(state: EditorState, text: string): TransactionSpec {
  const old = state.doc.toString();
  const shorter = Math.min(old.length, text.length);
  let start = 0;
  while (start < shorter && old[start] === text[start]) start++;
  let end = 0;
  while (end < shorter - start && old.at(-1 - end) === text.at(-1 - end)) end++;
  const changes = {
    from: start,
    to: old.length - end,
    insert: text.slice(start, text.length - end),
  };
  return { changes, annotations: isolateHistory.of("full") };
}
