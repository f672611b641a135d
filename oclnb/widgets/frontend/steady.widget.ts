/** Shows HTML that changes often, and leaves what the reader has opened or scrolled as it is. */

import type { RenderProps } from "@anywidget/types";
import morphdom from "morphdom";

function render({ model, el }: RenderProps<{ value: string }>) {
  const content = document.createElement("div");
  el.append(content);
  let pressed = false;

  // Scrolls a table to each element with a `data-reveal` that is new, if it is out of sight.
  let revealed = new Set<string | undefined>();
  const reveal = () => {
    if (!content.offsetWidth) return;
    const wanted = [...content.querySelectorAll<HTMLElement>("[data-reveal]")];
    for (const each of wanted.filter((one) => !revealed.has(one.dataset.reveal))) {
      const strip = each.closest("table")?.parentElement;
      const heading = each.parentElement?.firstElementChild; // It stays, and covers the others.
      if (!strip || !heading) continue;
      const { left, right, top, bottom } = each.getBoundingClientRect();
      const box = strip.getBoundingClientRect();
      const from = heading.getBoundingClientRect().right;
      const [to, floor] = [box.left + strip.clientWidth, box.top + strip.clientHeight];
      if (left < from || right > to) strip.scrollLeft += (left + right - from - to) / 2;
      if (top < box.top || bottom > floor) strip.scrollTop += (top + bottom - box.top - floor) / 2;
    }
    revealed = new Set(wanted.map((each) => each.dataset.reveal));
  };
  const resizes = new ResizeObserver(reveal);
  resizes.observe(content);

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
    reveal();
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
  return () => {
    listening.abort();
    resizes.disconnect();
  };
}

export default { render };
