/** Under Voilà, looks after the page around the workbench. In a notebook it does nothing. */

import type { RenderProps } from "@anywidget/types";

type Signal = { connect(slot: () => void): void };
type Kernel = {
  status: string;
  connectionStatus: string;
  statusChanged: Signal;
  connectionStatusChanged: Signal;
};

const UNREACHABLE = "The server does not answer, so these controls do nothing. Start it again.";
const ENDED = "The Python process behind this page has ended. Reload the page to start a new one.";

/**
 * Voilà asks the server to end its kernel when the page is left, and must then send back the
 * cookie `_xsrf`. But it never sets that cookie, so a server with a token refuses the request.
 */
function allowShutdown() {
  if (/\b_xsrf=/.test(document.cookie)) return;
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  const token = Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
  // biome-ignore lint/suspicious/noDocumentCookie: older browsers have no cookie store.
  document.cookie = `_xsrf=${token}; path=/; SameSite=Strict`;
}

/** Voilà has no theme menu, so the system's choice holds unless the address makes one. */
function followSystemTheme() {
  const chosen = new URLSearchParams(location.search).has("theme");
  if (chosen || document.body.dataset.jpThemeLight === "false") return;
  const dark = matchMedia("(prefers-color-scheme: dark)");
  const apply = () => {
    document.body.dataset.jpThemeLight = String(!dark.matches);
  };
  dark.addEventListener("change", apply);
  apply();
}

function watch(kernel: Kernel, banner: HTMLElement) {
  let ended = false; // Voilà may restart a kernel, but the new one has none of these widgets.
  const show = () => {
    ended ||= /dead|restarting|terminating/.test(kernel.status);
    const lost = kernel.connectionStatus !== "connected";
    banner.textContent = ended ? ENDED : lost ? UNREACHABLE : "";
  };
  kernel.statusChanged.connect(show);
  kernel.connectionStatusChanged.connect(show);
}

function render({ model, el }: RenderProps) {
  if (!document.body.dataset.voila) return;
  allowShutdown();
  followSystemTheme();
  const banner = Object.assign(document.createElement("div"), { className: "oclnb-dead" });
  banner.role = "alert";
  el.append(banner);
  const { kernel } = model.widget_manager as { kernel?: Kernel };
  if (kernel) watch(kernel, banner);
}

export default { render };
