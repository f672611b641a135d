// Given an element, lists the pairs of its texts that are drawn over each other.
(area) => {
  const meet = (a, b) => ({
    left: Math.max(a.left, b.left),
    right: Math.min(a.right, b.right),
    top: Math.max(a.top, b.top),
    bottom: Math.min(a.bottom, b.bottom),
  });
  // Tall glyph boxes of neighbouring lines touch by a few pixels.
  const isRoomy = (box) => box.right - box.left > 3 && box.bottom - box.top > 5;
  const unclipped = (box, element) => {
    for (let each = element; each && area.contains(each); each = each.parentElement) {
      if (getComputedStyle(each).overflow !== "visible") {
        box = meet(box, each.getBoundingClientRect());
      }
    }
    return box;
  };

  const texts = [];
  const walker = document.createTreeWalker(area, NodeFilter.SHOW_TEXT);
  for (let node = walker.nextNode(); node; node = walker.nextNode()) {
    const [words, element] = [node.data.trim().slice(0, 30), node.parentElement];
    if (!words || !element.checkVisibility({ visibilityProperty: true })) continue;
    if (element.matches("details:not([open])")) continue;
    const range = document.createRange();
    range.selectNodeContents(node);
    for (const line of range.getClientRects()) {
      const box = unclipped(line, element);
      if (isRoomy(box)) texts.push({ node, words, box });
    }
  }
  if (!texts.length) return ["shows no text"];
  return texts.flatMap((a, index) =>
    texts
      .slice(index + 1)
      .filter((b) => a.node !== b.node && isRoomy(meet(a.box, b.box)))
      .map((b) => `${a.words} / ${b.words}`),
  );
}
