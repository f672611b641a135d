/** Shows HTML that changes often, and leaves what the reader has opened or scrolled as it is. */

import type { RenderProps } from "@anywidget/types";
import morphdom from "morphdom";

function render({ model, el }: RenderProps<{ value: string }>) {
  const content = document.createElement("div");
  el.append(content);
  let pressed = false;

  const update = () => {
    // A row that moved between the press and the release would lose its click.
    if (pressed) return;
    morphdom(content, `<div>${model.get("value")}</div>`, {
      getNodeKey: (node) => (node instanceof HTMLElement ? node.dataset.key : undefined),
      onBeforeElUpdated(shown, wanted) {
        if (shown instanceof HTMLDetailsElement && shown.dataset.touched) {
          wanted.toggleAttribute("open", shown.open);
          wanted.dataset.touched = "yes";
        }
        return !shown.isEqualNode(wanted);
      },
    });
  };
  const release = () => {
    if (!pressed) return;
    pressed = false;
    setTimeout(update); // The click comes first.
  };

  const listening = new AbortController();
  const { signal } = listening;
  content.addEventListener("pointerdown", () => {
    pressed = true;
  });
  content.addEventListener("click", ({ target }) => {
    const folder = target instanceof Element && target.closest("summary")?.parentElement;
    if (folder) folder.dataset.touched = "yes";
    const picked = target instanceof Element && target.closest<HTMLElement>("[data-pick]");
    if (picked) model.send({ pick: picked.dataset.pick });
  });
  window.addEventListener("pointerup", release, { signal });
  window.addEventListener("pointercancel", release, { signal });
  model.on("change:value", update);
  update();
  return () => listening.abort();
}

export default { render };
