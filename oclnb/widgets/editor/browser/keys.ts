/** The editor's keys, none of which reaches the notebook around it. */

import { closeBracketsKeymap } from "@codemirror/autocomplete";
import {
  defaultKeymap,
  historyKeymap,
  indentLess,
  indentMore,
  redo,
  simplifySelection,
} from "@codemirror/commands";
import { getIndentUnit } from "@codemirror/language";
import { searchKeymap } from "@codemirror/search";
import { countColumn, EditorSelection } from "@codemirror/state";
import { type Command, type EditorView, keymap } from "@codemirror/view";

/** Spaces up to the next tab stop; or, with a selection, one more level for its lines. */
function tab(view: EditorView): boolean {
  const { state } = view;
  if (state.readOnly || state.selection.ranges.some((range) => !range.empty)) {
    return indentMore(view);
  }
  const edit = state.changeByRange(({ head }) => {
    const line = state.doc.lineAt(head);
    const column = countColumn(line.text, state.tabSize, head - line.from);
    const insert = " ".repeat(getIndentUnit(state) - (column % getIndentUnit(state)));
    return { changes: { from: head, insert }, range: EditorSelection.cursor(head + insert.length) };
  });
  view.dispatch(edit, { scrollIntoView: true, userEvent: "input.type" });
  return true;
}

/** The key is used up even if the command has nothing to do, so the focus stays here. */
function always(command: Command): Command {
  return (view) => {
    command(view);
    return true;
  };
}

// Ctrl+M, from the default keys, lets Tab move the focus for those who have no mouse.
export const keys = keymap.of([
  ...closeBracketsKeymap,
  ...searchKeymap,
  { key: "Tab", run: always(tab), shift: always(indentLess) },
  { key: "Escape", run: always(simplifySelection) },
  { key: "Mod-Shift-z", run: always(redo) },
  ...defaultKeymap,
  ...historyKeymap,
]);

/** Takes Shift+Enter, Ctrl+Enter and Ctrl+S anywhere in `root`, and keeps all keys inside it. */
export function holdKeys(root: HTMLElement, act: (kind: "run" | "save") => void): void {
  // JupyterLab sees a key before its target does, but leaves it alone under this attribute.
  root.dataset.lmSuppressShortcuts = "true";
  root.dataset.jpSuppressContextMenu = "true";
  for (const type of ["keydown", "keypress", "keyup"]) {
    root.addEventListener(type, (event) => event.stopPropagation());
  }
  const intercept = (event: KeyboardEvent) => {
    // AltGr, with which many keyboards type letters, comes as Ctrl and Alt.
    const control = (event.ctrlKey || event.metaKey) && !event.altKey;
    const isSearching = (event.target as Element).matches(".cm-search [name=search]");
    // In the search box, Shift+Enter finds the previous match.
    const runs = event.key === "Enter" && (control || (event.shiftKey && !isSearching));
    // On a keyboard without Latin letters, the key's place decides.
    const isS = /^[a-z]$/i.test(event.key) ? /s/i.test(event.key) : event.code === "KeyS";
    const saves = control && isS;
    const wouldLeave = isSearching && event.key === "Tab" && event.shiftKey;
    if (event.isComposing || !(runs || saves || wouldLeave)) return;
    event.preventDefault();
    event.stopPropagation();
    if (!event.repeat && !wouldLeave) act(runs ? "run" : "save");
  };
  root.addEventListener("keydown", intercept, { capture: true });
}

/**
 * A panel's buttons leave the focus in its editor, as an editor's own toolbar would. Otherwise the
 * keys after a click on Run or Reset would be commands to the notebook.
 */
export function holdFocus(view: EditorView, signal: AbortSignal): void {
  const pressed = (event: MouseEvent) => {
    const button = (event.target as Element).closest(".oclnb-panel button");
    const panel = button?.closest(".oclnb-panel:not(.oclnb-panel *)");
    if (!button || !panel?.contains(view.dom)) return;
    const takesFocus =
      button.matches(".oclnb-focuses-editor") && button.closest(".oclnb-panel")?.contains(view.dom);
    if (view.hasFocus || takesFocus) {
      event.preventDefault();
      event.stopPropagation();
      view.focus();
    }
  };
  window.addEventListener("mousedown", pressed, { signal, capture: true });
}
