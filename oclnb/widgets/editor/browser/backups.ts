/** Keeps typed text in the browser's own storage until Python has confirmed it. */

const PREFIX = "oclnb-typing-v1:";

export type Backup = { view: string; document: string; text: string };

/** Returns whether it worked. A browser may refuse storage to a page, or have none left. */
export function keep(backup: Backup): boolean {
  try {
    localStorage.setItem(PREFIX + backup.view, JSON.stringify(backup));
    return true;
  } catch {
    return false;
  }
}

/** Remove a backup, unless its editor has since replaced it with a newer text. */
export function forget(backup: Backup): void {
  if (all().some((each) => each.view === backup.view && each.text === backup.text)) {
    localStorage.removeItem(PREFIX + backup.view);
  }
}

export function all(): Backup[] {
  try {
    const keys = Object.keys(localStorage).filter((key) => key.startsWith(PREFIX));
    return keys.map((key) => JSON.parse(localStorage[key]));
  } catch {
    return [];
  }
}
