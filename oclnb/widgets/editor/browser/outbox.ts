/** Takes typed text to Python, ahead of whatever the user does next, and knows when it is there. */

import * as backups from "./backups";
import type { Model, UserEvent } from "./protocol";

/** Milliseconds for which keys are gathered: while Python keeps up, and while it does not. */
const USUAL_DELAY = 150;
const BUSY_DELAY = 2000;
/** Milliseconds without an answer after which the user is told. */
const PATIENCE = 2500;

export class Outbox {
  /** The revision of Python's text that the user is looking at. */
  seen = 0;
  private readonly view = Math.random().toString(36).slice(2);
  /** The latest typing, until Python has confirmed it. Its serial is null until it is sent. */
  private typing: (backups.Backup & { serial: number | null }) | null = null;
  private isBackedUp = false;
  private readonly rescued = new Map<string, backups.Backup & { serial: number }>();
  private lastSent = 0;
  private lastConfirmed = 0;
  private sendTimer: number | undefined;
  private warnTimer: number | undefined;

  constructor(
    private readonly model: Model,
    private readonly warn: (words: string) => void,
  ) {}

  /** Whether the editor is ahead of Python, so that nothing that Python says of it is current. */
  get isAhead(): boolean {
    return this.typing !== null;
  }

  typed(document: string, text: string): void {
    this.typing = { view: this.view, document, text, serial: null };
    this.isBackedUp = document !== "" && backups.keep(this.typing);
    this.schedule();
  }

  /** Send now what has not been sent. */
  flush(): void {
    clearTimeout(this.sendTimer);
    this.sendTimer = undefined;
    if (this.typing?.serial === null) {
      const serial = ++this.lastSent;
      this.typing.serial = serial;
      this.post({ kind: "typing", ...this.typing, serial, seen: this.seen });
    }
  }

  /** Send an event that Python must act on with the text as it is now. */
  act(kind: "run" | "save" | "leave"): void {
    if (this.typing) this.typing.serial = null; // A broken connection may have dropped it.
    this.flush();
    this.post({ kind });
  }

  post(event: UserEvent): void {
    try {
      this.model.send(event);
    } catch (error) {
      console.warn("oclnb's editor cannot reach Python", error);
    }
  }

  /** Hand over what earlier editors of the same documents could not deliver. */
  rescue(): void {
    for (const backup of backups.all()) {
      const isNew = backup.view !== this.view && !this.rescued.has(backup.view);
      if (isNew && this.model.get("documents").includes(backup.document)) {
        const serial = ++this.lastSent;
        this.rescued.set(backup.view, { ...backup, serial });
        this.post({ kind: "rescue", ...backup, view: this.view, serial });
      }
    }
  }

  readReceipt(): void {
    const { view, serial } = this.model.get("receipt");
    if (view !== this.view || serial === this.lastConfirmed) return;
    this.lastConfirmed = serial;
    for (const backup of this.rescued.values()) {
      if (backup.serial === serial) backups.forget(backup);
    }
    if (this.typing?.serial === serial) {
      backups.forget(this.typing);
      this.typing = null;
    }
    clearTimeout(this.sendTimer);
    clearTimeout(this.warnTimer);
    this.sendTimer = this.warnTimer = undefined;
    this.warn("");
    if (this.typing) this.schedule();
  }

  private schedule(): void {
    const delay = this.lastConfirmed < this.lastSent ? BUSY_DELAY : USUAL_DELAY;
    this.sendTimer ??= setTimeout(() => this.flush(), delay);
    this.warnTimer ??= setTimeout(() => {
      const advice = this.isBackedUp ? "This browser keeps your typing." : "Copy your text.";
      this.warn(`Python is busy or has stopped. ${advice}`);
    }, PATIENCE);
  }
}
