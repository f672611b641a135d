/** What passes between an editor in the browser and `surfaces.py`. Lines are counted from 1. */

import type { AnyModel } from "@anywidget/types";

export type Language = "opencl" | "python" | "assembly" | "text";
export type Message = {
  line: number;
  severity: string;
  text: string;
  outdated: boolean;
  /** Whether another message's box stands for it, so that it is only its line's tooltip. */
  folded: boolean;
};
export type Cost = { line: number; label: string; weight: number; tooltip: string };
/** Asks for something to be done once, each time that `count` changes. */
export type LineRequest = { line: number | null; count: number };

export type Traits = {
  text: string;
  /** The name of the text on show, and those of all that this editor can show. */
  document: string;
  documents: string[];
  /** Counts the changes to any text, whoever made them. */
  revision: number;
  /** The last numbered event that Python has dealt with. */
  receipt: { view: string; serial: number };
  language: Language;
  read_only: boolean;
  messages: Message[];
  dimmed: number[];
  highlighted: number[];
  costs: Cost[];
  cursor: LineRequest;
  scroll: LineRequest;
};
export type Model = AnyModel<Traits>;

type NumberedText = { view: string; serial: number; document: string; text: string };
export type UserEvent =
  | ({ kind: "typing"; seen: number } & NumberedText)
  | ({ kind: "rescue" } & NumberedText)
  | { kind: "choose"; line: number }
  | { kind: "run" | "save" | "leave" };
