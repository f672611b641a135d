/** Highlighting and indentation for each language. */

import { python } from "@codemirror/lang-python";
import { HighlightStyle, StreamLanguage, type StringStream } from "@codemirror/language";
import { clike } from "@codemirror/legacy-modes/mode/clike";
import { simpleMode } from "@codemirror/legacy-modes/mode/simple-mode";
import type { Extension } from "@codemirror/state";
import { tags } from "@lezer/highlight";
import type { Language } from "./protocol";

function words(...lists: string[]): Record<string, boolean> {
  return Object.fromEntries(lists.flatMap((list) => list.split(" ")).map((word) => [word, true]));
}

const QUALIFIERS = "kernel global local constant private generic read_only write_only read_write";
const VECTORS = "char uchar short ushort int uint long ulong half float double"
  .split(" ")
  .flatMap((type) => ["", 2, 3, 4, 8, 16].map((lanes) => `${type}${lanes}`));

/** A directive runs to the end of its line, or to a comment. */
function directive(stream: StringStream, state: { startOfLine: boolean }): string | false {
  if (!state.startOfLine) return false;
  while (!stream.eol() && !stream.match(/^\/[/*]/, false)) stream.next();
  return "meta";
}

const openCl = clike({
  name: "opencl",
  keywords: words(
    "break case const continue default do else enum extern for goto if inline restrict return",
    "sizeof static struct switch typedef union volatile while __attribute__",
    QUALIFIERS,
    QUALIFIERS.replace(/\w+/g, "__$&"),
  ),
  types: words(
    "void bool signed unsigned size_t ptrdiff_t intptr_t uintptr_t sampler_t event_t",
    "image1d_t image1d_array_t image1d_buffer_t image2d_t image2d_array_t image3d_t",
    ...VECTORS,
  ),
  builtin: words(
    "get_global_id get_local_id get_group_id get_global_size get_local_size get_num_groups",
    "get_work_dim get_global_offset get_sub_group_id get_sub_group_local_id get_sub_group_size",
    "barrier work_group_barrier sub_group_barrier mem_fence",
  ),
  blockKeywords: words("case do else for if switch while struct enum union"),
  atoms: words("true false NULL CLK_LOCAL_MEM_FENCE CLK_GLOBAL_MEM_FENCE"),
  hooks: { "#": directive },
});

/** What the listings of AMD, Intel, NVIDIA and x86 have in common. */
const assembly = simpleMode({
  start: [
    { regex: /\s*(?:\/\/|[;#]).*/, sol: true, token: "comment" },
    { regex: /\s*[\w.$]+:(?!\S)/, sol: true, token: "typeName" },
    { regex: /\s*\.\w+/, sol: true, token: "meta" },
    { regex: /\s*(?:@!?%?\w+\s+|\([\w&~.|]+\)\s+)?[a-z_][\w.]*/i, sol: true, token: "keyword" },
    { regex: /\/\/.*|[;#] .*|\/\*.*?\*\//, token: "comment" },
    { regex: /[a-z_%$.][\w.$]*/i, token: null },
    { regex: /0[xf][\da-f]+|\d+(?:\.\d+)?(?:e[-+]?\d+)?/i, token: "number" },
  ],
});

export const LANGUAGES: Record<Language, Extension> = {
  opencl: StreamLanguage.define(openCl),
  python: python(),
  assembly: StreamLanguage.define(assembly),
  text: [],
};

export const HIGHLIGHTING = HighlightStyle.define([
  { tag: tags.keyword, class: "oclnb-keyword" },
  { tag: [tags.typeName, tags.standard(tags.variableName)], class: "oclnb-type" },
  { tag: tags.function(tags.definition(tags.variableName)), class: "oclnb-type" },
  { tag: [tags.literal, tags.atom], class: "oclnb-literal" },
  { tag: tags.comment, class: "oclnb-comment" },
  { tag: tags.meta, class: "oclnb-directive" },
]);
