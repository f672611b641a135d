/** Draws messages, dimmed and highlighted lines, and the margin of costs. */

import {
  type Extension,
  type Range,
  RangeSet,
  StateEffect,
  StateField,
  type Text,
} from "@codemirror/state";
import { Decoration, EditorView, GutterMarker, gutter, WidgetType } from "@codemirror/view";
import type { Cost, Message, Traits } from "./protocol";

export type Marks = Pick<Traits, "messages" | "dimmed" | "highlighted" | "costs">;

export const setMarks = StateEffect.define<Marks>();

export function nearestLine(doc: Text, line: number) {
  return doc.line(Math.min(Math.max(line, 1), doc.lines));
}

function toneOf(message: Message): string {
  if (message.outdated) return "outdated";
  return ["error", "warning"].includes(message.severity) ? message.severity : "note";
}

class MessageBox extends WidgetType {
  constructor(private readonly message: Message) {
    super();
  }

  eq(other: MessageBox): boolean {
    return JSON.stringify(other.message) === JSON.stringify(this.message);
  }

  toDOM(): HTMLElement {
    const box = document.createElement("div");
    box.className = `oclnb-pin oclnb-pin-${toneOf(this.message)}`;
    box.textContent = `${this.message.severity}: ${this.message.text}`;
    if (this.message.outdated) box.title = "From before your last edit";
    return box;
  }
}

class CostBar extends GutterMarker {
  constructor(readonly cost: Cost) {
    super();
  }

  toDOM(): HTMLElement {
    const bar = document.createElement("div");
    bar.className = "oclnb-cost";
    bar.textContent = this.cost.label;
    bar.title = this.cost.tooltip;
    bar.style.setProperty("--weight", `${100 * this.cost.weight}%`);
    return bar;
  }
}

function decorate(doc: Text, marks: Marks) {
  const exists = (line: number) => line >= 1 && line <= doc.lines;
  const ranges: Range<Decoration>[] = [];
  const paint = (lines: number[], name: string) => {
    const decoration = Decoration.line({ class: name });
    for (const line of lines.filter(exists)) ranges.push(decoration.range(doc.line(line).from));
  };
  paint(marks.dimmed, "oclnb-off");
  paint(marks.highlighted, "oclnb-highlighted");
  for (const message of marks.messages) {
    const line = nearestLine(doc, message.line);
    const widget = new MessageBox(message);
    paint([line.number], `oclnb-${toneOf(message)}`);
    ranges.push(Decoration.widget({ widget, block: true, side: 1 }).range(line.to));
  }
  const bars = marks.costs
    .filter((cost) => exists(cost.line))
    .map((cost) => new CostBar(cost).range(doc.line(cost.line).from));
  return { decorations: Decoration.set(ranges, true), bars: RangeSet.of(bars, true) };
}

/** Between Python's updates, the marks move with the text. */
const field = StateField.define<ReturnType<typeof decorate>>({
  create: () => ({ decorations: Decoration.none, bars: RangeSet.empty }),
  update({ decorations, bars }, { effects, changes, newDoc }) {
    const marks = effects.findLast((effect) => effect.is(setMarks));
    if (marks) return decorate(newDoc, marks.value);
    return { decorations: decorations.map(changes), bars: bars.map(changes) };
  },
});

export const showMarks: Extension = [
  field,
  EditorView.decorations.from(field, (value) => value.decorations),
  gutter({ class: "oclnb-costs", markers: (view) => view.state.field(field).bars }),
];
