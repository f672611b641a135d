/** One view of an `Editor`. It shows what Python says, except while the user's typing is ahead. */

import type { RenderProps } from "@anywidget/types";
import type { EditorState, TransactionSpec } from "@codemirror/state";
import { EditorView, type ViewUpdate } from "@codemirror/view";
import "./editor.css";
import { holdFocus, holdKeys } from "./keys";
import { nearestLine, setMarks } from "./marks";
import { Outbox } from "./outbox";
import type { Model, Traits } from "./protocol";
import { fromPython, newState, replaceText, setMode } from "./state";

/** Milliseconds for which the cursor must rest on a line before Python hears of it. */
const CHOOSING_DELAY = 60;

class Pane {
  private readonly view: EditorView;
  private readonly outbox: Outbox;
  private readonly listener = EditorView.updateListener.of((update) => this.updated(update));
  private readonly resizing = new ResizeObserver(() => this.scrollIfWanted());
  private readonly closing = new AbortController();
  private document: string;
  /** The documents that are not on show, each with its cursor, history and scroll position. */
  private readonly shelf = new Map<string, { state: EditorState; top: number }>();
  /** The value that each trait had when it was last acted on, as JSON. */
  private readonly applied = new Map<keyof Traits, string>();
  /** Lines of which one is to be brought into sight, as soon as the editor has a size. */
  private wantedLines: number[] = [];
  private hasTyped = false;
  private choosingTimer: number | undefined;

  constructor(
    private readonly model: Model,
    private readonly root: HTMLElement,
  ) {
    const warning = document.createElement("div");
    warning.className = "oclnb-waiting";
    warning.role = "status";
    root.classList.add("oclnb-pane");
    this.outbox = new Outbox(model, (words) => warning.replaceChildren(words));
    this.document = model.get("document");
    this.view = new EditorView({ state: newState(model.get("text"), this.listener) });
    root.append(this.view.dom, warning);
    this.listen();
    this.outbox.rescue();
    this.follow();
  }

  close(): void {
    this.outbox.flush();
    this.closing.abort();
    this.resizing.disconnect();
    this.view.destroy();
  }

  private listen(): void {
    const { root, outbox, model, view } = this;
    const options = { signal: this.closing.signal, capture: true };
    holdKeys(root, (kind) => outbox.act(kind));
    holdFocus(view, this.closing.signal);
    // A click sends its message when the button comes up, so the text is ahead of it.
    window.addEventListener("pointerdown", () => outbox.flush(), options);
    window.addEventListener("pagehide", () => outbox.flush(), options);
    root.addEventListener("focusout", (event) => {
      if (this.hasTyped && !root.contains(event.relatedTarget as Node | null)) {
        this.hasTyped = false;
        outbox.act("leave");
      }
    });
    root.addEventListener("mousedown", (event) => {
      if (!(event.target as Element).closest(".cm-gutters")) return;
      event.preventDefault();
      const anchor = view.lineBlockAtHeight(event.clientY - view.documentTop).from;
      view.dispatch({ selection: { anchor }, userEvent: "select.pointer" });
      view.focus();
    });
    model.on("change", () => this.follow());
    model.on("change:documents", () => outbox.rescue());
    this.resizing.observe(root);
  }

  private updated({ docChanged, selectionSet, transactions, state }: ViewUpdate): void {
    if (transactions.every((transaction) => transaction.annotation(fromPython))) return;
    if (docChanged) {
      this.hasTyped = true;
      this.outbox.typed(this.document, state.doc.toString());
    }
    if (selectionSet) {
      const line = state.doc.lineAt(state.selection.main.head).number;
      clearTimeout(this.choosingTimer);
      this.choosingTimer = setTimeout(() => {
        if (line !== this.model.get("cursor").line) this.outbox.post({ kind: "choose", line });
      }, CHOOSING_DELAY);
    }
  }

  /** Whether any of these traits has changed since this was last asked of it. */
  private isNew(...names: (keyof Traits)[]): boolean {
    const changed = names.filter((name) => {
      const [before, now] = [this.applied.get(name), JSON.stringify(this.model.get(name))];
      this.applied.set(name, now);
      return before !== now;
    });
    return changed.length > 0;
  }

  private follow(): void {
    const { model, view } = this;
    this.outbox.readReceipt();
    const [cursorLine, scrollLine] = [this.request("cursor"), this.request("scroll")];
    if (this.outbox.isAhead) return; // Nor do the cursor and the text move under a typist.

    this.outbox.seen = model.get("revision");
    if (model.get("document") !== this.document) this.turnTo(model.get("document"));
    if (model.get("text") !== view.state.doc.toString()) {
      this.apply(replaceText(view.state, model.get("text")));
    }
    if (this.isNew("language", "read_only")) {
      this.apply(setMode(model.get("language"), model.get("read_only")));
    }
    const marks = {
      messages: model.get("messages"),
      dimmed: model.get("dimmed"),
      highlighted: model.get("highlighted"),
      costs: model.get("costs"),
    };
    this.apply({ effects: setMarks.of(marks) });
    const widest = marks.costs.reduce((most, cost) => Math.max(most, cost.label.length + 2), 0);
    this.root.style.setProperty("--cost-width", `${widest}ch`);

    if (cursorLine !== null) {
      this.apply({ selection: { anchor: nearestLine(view.state.doc, cursorLine).from } });
      this.wantedLines = [cursorLine];
    }
    if (this.isNew("highlighted") && marks.highlighted.length)
      this.wantedLines = [...marks.highlighted];
    if (scrollLine !== null) this.wantedLines = [scrollLine];
    this.scrollIfWanted();
  }

  /** The line that Python has asked for since the last call, if any. */
  private request(name: "cursor" | "scroll"): number | null {
    const { line, count } = this.model.get(name);
    const isNew = this.applied.get(name) !== String(count);
    this.applied.set(name, String(count));
    return isNew ? line : null;
  }

  private apply(change: TransactionSpec): void {
    this.view.dispatch(change, { annotations: fromPython.of(true) });
  }

  private turnTo(name: string): void {
    const { view } = this;
    this.shelf.set(this.document, { state: view.state, top: view.scrollDOM.scrollTop });
    const shelved = this.shelf.get(name);
    this.document = name;
    this.applied.delete("language");
    this.applied.delete("highlighted");
    view.setState(shelved?.state ?? newState(this.model.get("text"), this.listener));
    view.scrollDOM.scrollTo(0, shelved?.top ?? 0);
  }

  /** CodeMirror's own scrolling would move the page too, and with it the buttons. */
  private scrollIfWanted(): void {
    if (!this.wantedLines.length) return;
    const { view } = this;
    view.requestMeasure({
      read: () => {
        const { scrollTop, clientHeight } = view.scrollDOM;
        if (!clientHeight) return undefined;
        const lines = this.wantedLines.splice(0);
        const blocks = lines.map((line) => this.blockOf(line));
        const bottom = scrollTop + clientHeight;
        const isInSight = blocks.some((block) => block.top >= scrollTop && block.bottom <= bottom);
        return isInSight ? undefined : lines[0];
      },
      // After the measurement, since CodeMirror ends that by restoring the scroll position.
      write: (line) => line === undefined || queueMicrotask(() => this.scrollTo(line, 3)),
    });
  }

  /** Where lines wrap, their heights are guesses until they are drawn, so it takes a few tries. */
  private scrollTo(line: number, tries: number): void {
    const { scrollDOM } = this.view;
    const top = this.blockOf(line).top - scrollDOM.clientHeight / 3;
    scrollDOM.scrollTo({ top });
    if (tries === 1 || !this.view.lineWrapping) return;
    this.view.requestMeasure({
      read: () => {},
      write: () => requestAnimationFrame(() => this.scrollTo(line, tries - 1)),
    });
  }

  private blockOf(line: number) {
    return this.view.lineBlockAt(nearestLine(this.view.state.doc, line).from);
  }
}

function render({ model, el }: RenderProps<Traits>) {
  const pane = new Pane(model, el);
  return () => pane.close();
}

export default { render };
