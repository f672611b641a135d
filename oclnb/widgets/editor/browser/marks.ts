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
    const parts = `${this.message.severity}: ${this.message.text}`.split(/`([^`]+)`/);
    parts.forEach((part, index) => {
      const isCode = index % 2 === 1;
      box.appendChild(document.createElement(isCode ? "b" : "span")).textContent = part;
    });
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
  const tooltips = new Map<number, string[]>();
  const pins = marks.messages.flatMap((message) => {
    const line = nearestLine(doc, message.line);
    paint([line.number], `oclnb-${toneOf(message)}`);
    if (!message.folded) return [{ position: line.from, message }];
    tooltips.set(line.from, [...(tooltips.get(line.from) ?? []), message.text]);
    return [];
  });
  for (const [position, texts] of tooltips) {
    ranges.push(Decoration.line({ attributes: { title: texts.join("\n") } }).range(position));
  }
  const bars = marks.costs
    .filter((cost) => exists(cost.line))
    .map((cost) => new CostBar(cost).range(doc.line(cost.line).from));
  return { lines: Decoration.set(ranges, true), pins, bars: RangeSet.of(bars, true) };
}

/**
 * A message is drawn as a block before the next line. If a block stands between a line and its
 * line break, CodeMirror misses that break when it reads typing back, and joins the two lines.
 */
function messageBoxes(doc: Text, pins: { position: number; message: Message }[]) {
  const boxes = pins.map(({ position, message }) => {
    const end = doc.lineAt(position).to;
    const box = { widget: new MessageBox(message), block: true };
    return end < doc.length
      ? Decoration.widget({ ...box, side: -1 }).range(end + 1)
      : Decoration.widget({ ...box, side: 1 }).range(end);
  });
  return Decoration.set(boxes, true);
}

/** Between Python's updates, the marks move with the text. */
const field = StateField.define<ReturnType<typeof decorate>>({
  create: () => ({ lines: Decoration.none, pins: [], bars: RangeSet.empty }),
  update(value, { effects, changes, newDoc }) {
    const marks = effects.findLast((effect) => effect.is(setMarks));
    if (marks) return decorate(newDoc, marks.value);
    if (changes.empty) return value;
    const pins = value.pins.map((pin) => ({ ...pin, position: changes.mapPos(pin.position) }));
    return { lines: value.lines.map(changes), pins, bars: value.bars.map(changes) };
  },
});

export const showMarks: Extension = [
  field,
  EditorView.decorations.from(field, (value) => value.lines),
  EditorView.decorations.compute([field], (state) =>
    messageBoxes(state.doc, state.field(field).pins),
  ),
  gutter({ class: "oclnb-costs", markers: (view) => view.state.field(field).bars }),
];
