// Given a panel's element, lists each text that is too faint, relies on the page's background,
// or is cut off.
(panel) => {
  const rgba = (css) => {
    const scale = css.startsWith("color(") ? 255 : 1; // A mixed colour's channels run from 0 to 1.
    const [red, green, blue, alpha = 1] = css.match(/[\d.]+/g).map(Number);
    return [red * scale, green * scale, blue * scale, alpha];
  };
  const over = (top, below) =>
    [0, 1, 2].map((i) => top[i] * top[3] + below[i] * (1 - top[3])).concat(1);
  const linear = (c) => (c <= 10 ? c / 255 / 12.92 : ((c / 255 + 0.055) / 1.055) ** 2.4);
  const luminance = ([r, g, b]) => 0.2126 * linear(r) + 0.7152 * linear(g) + 0.0722 * linear(b);

  const paper = (element) => {
    const own = rgba(getComputedStyle(element).backgroundColor);
    if (own[3] === 1) return own;
    const below = element === panel ? null : paper(element.parentElement);
    return below && over(own, below);
  };
  const textOf = (element) => {
    if (element.matches("select, textarea, input:is([type=text], [type=number])")) {
      return element.value;
    }
    const nodes = [...element.childNodes].filter((node) => node.nodeType === Node.TEXT_NODE);
    return nodes.map((node) => node.data).join("").trim();
  };

  const faults = [];
  let checked = 0;
  for (const element of panel.querySelectorAll("*")) {
    const text = textOf(element).slice(0, 40);
    if (!text || !element.checkVisibility() || element.closest(":disabled")) continue;
    checked += 1;
    const background = paper(element);
    if (!background) {
      faults.push(`no background of its own: ${text}`);
      continue;
    }
    const ink = over(rgba(getComputedStyle(element).color), background);
    const [dark, light] = [ink, background].map(luminance).sort((a, b) => a - b);
    const contrast = (light + 0.05) / (dark + 0.05);
    // WCAG 2's level AA for body text.
    if (contrast < 4.5) faults.push(`contrast ${contrast.toFixed(1)}: ${text}`);
    const label = element.closest("label, button, .widget-label");
    if (label && label.scrollWidth > label.clientWidth + 1) faults.push(`cut off: ${text}`);
  }
  if (panel.scrollWidth > panel.clientWidth + 1) faults.push("wider than its card");
  return checked ? faults : ["shows no text"];
}
