/**
 * The editor of an install without Node, and so JavaScript that needs no bundling. Like the real
 * one, it reports typing in messages, which no later click can pass.
 *
 * @param {import("@anywidget/types").RenderProps<import("./protocol").Traits>} props
 */
function render({ model, el }) {
  const SPARE_ROWS = 20; // as in surfaces.py
  const area = el.appendChild(document.createElement("textarea"));
  const view = Math.random().toString(36).slice(2);
  let shown = { document: "", seen: 0 };
  let [serial, confirmed] = [0, 0];
  let isUnsent = false;

  const fit = () => {
    area.rows = area.value.split("\n").length + SPARE_ROWS;
  };
  const flush = () => {
    if (isUnsent)
      model.send({ kind: "typing", text: area.value, view, serial: ++serial, ...shown });
    isUnsent = false;
  };
  const follow = () => {
    const receipt = model.get("receipt");
    if (receipt.view === view) confirmed = receipt.serial;
    if (confirmed === serial) flush();
    if (confirmed < serial) return; // What Python says is older than the typing.
    shown = { document: model.get("document"), seen: model.get("revision") };
    if (area.value !== model.get("text")) area.value = model.get("text");
    area.readOnly = model.get("read_only");
    fit();
  };
  /** @param {"run" | "save" | "leave"} kind */
  const act = (kind) => {
    flush();
    model.send({ kind });
  };

  area.ariaLabel = "Code";
  area.spellcheck = false;
  area.dataset.lmSuppressShortcuts = "true";
  area.addEventListener("input", () => {
    isUnsent = true;
    if (confirmed === serial) flush();
    fit();
  });
  area.addEventListener("change", () => act("leave"));
  area.addEventListener("keydown", (event) => {
    event.stopPropagation();
    const control = (event.ctrlKey || event.metaKey) && !event.altKey;
    const runs = event.key === "Enter" && (control || event.shiftKey);
    if (event.isComposing || !(runs || (control && event.key === "s"))) return;
    event.preventDefault();
    if (!event.repeat) act(runs ? "run" : "save");
  });
  model.on("change", follow);
  follow();
  return flush;
}

export default { render };
