/** An upload button that sends files in pieces. Jupyter hangs up on any message over 10 MB. */

import type { RenderProps } from "@anywidget/types";

const PIECE_BYTES = 2_000_000;

function render({ model, el }: RenderProps<{ limit: number }>) {
  const input = Object.assign(document.createElement("input"), {
    type: "file",
    multiple: true,
    hidden: true,
  });
  const button = Object.assign(document.createElement("button"), {
    className: "jupyter-button widget-upload",
    textContent: "Upload",
    title: "Choose files, or drop them here",
  });
  el.append(button, input);

  const send = async (files: File[]) => {
    const bytes = files.reduce((sum, file) => sum + file.size, 0);
    model.send({ step: "begin", bytes });
    if (bytes > model.get("limit")) return;
    try {
      for (const file of files) {
        // An empty file still needs one piece, for its name.
        for (let at = 0; at === 0 || at < file.size; at += PIECE_BYTES) {
          const piece = await file.slice(at, at + PIECE_BYTES).arrayBuffer();
          model.send({ step: "piece", name: file.name }, undefined, [piece]);
        }
      }
      model.send({ step: "end" });
    } catch (error) {
      model.send({ step: "failed", reason: String(error) });
    }
  };
  const take = async (list: FileList | null | undefined) => {
    if (!list?.length || button.disabled) return;
    button.disabled = true;
    await send([...list]);
    input.value = ""; // Otherwise, choosing the same file again would count as no change.
    button.disabled = false;
  };

  button.addEventListener("click", () => input.click());
  input.addEventListener("change", () => take(input.files));
  button.addEventListener("dragover", (event) => {
    event.preventDefault();
    event.stopPropagation();
  });
  button.addEventListener("drop", (event) => {
    event.preventDefault();
    event.stopPropagation();
    take(event.dataTransfer?.files);
  });
}

export default { render };
