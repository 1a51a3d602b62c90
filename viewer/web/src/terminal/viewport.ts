// Shows a terminal in a box, never too small to read. One that does not fit is cropped to the part in use.

import type { Terminal } from "@xterm/xterm";
import { extentOf, LEAST_SCALE, spareRows } from "./extent";

const MOST_SCALE = 1.25; // Unless the box sets `--most-scale`.
const MOST_ZOOMED = 3;
const PADDING_PX = 8; // Around the terminal, before it is scaled.
const NEAR_END_PX = 4;

interface Size {
  width: number;
  height: number;
}

interface Parts {
  box: HTMLElement;
  /** It has the size of what can be scrolled to. */
  sheet: HTMLElement;
  content: HTMLElement;
}

const clamp = (least: number, value: number, most: number) => Math.max(least, Math.min(value, most));
const spread = ([one, other]: TouchList) => Math.hypot(one!.clientX - other!.clientX, one!.clientY - other!.clientY);

function rowsOf(terminal: Terminal): string[] {
  const buffer = terminal.buffer.active;
  const cell = buffer.getNullCell();
  return Array.from({ length: terminal.rows }, (_, row) => {
    const line = buffer.getLine(buffer.viewportY + row);
    const text = line?.translateToString(true) ?? "";
    if (!/[^\x20-\x7e\u2500-\u259f]/.test(text)) return text;
    // Other characters may take two cells, or none.
    const cells = Array.from({ length: terminal.cols }, (_, column) => line!.getCell(column, cell)!.getChars()[0]);
    return cells.map((character, column) => character ?? (cells[column - 1] ? "\u00b7" : " ")).join("");
  });
}

/** At a glance it shows the last rows in use, and cannot be moved. Otherwise it can be panned and zoomed. */
export class Viewport {
  private room: Size = { width: 0, height: 0 };
  private whole: Size = { width: 0, height: 0 };
  private mostScale = MOST_SCALE;
  private scale = 1;
  private zoomedTo: number | null = null;
  private isFollowing = true;
  private shownTop = 0;
  private readonly observer = new ResizeObserver(() => this.measure());

  constructor(
    private readonly terminal: Terminal,
    private readonly parts: Parts,
    private readonly isGlance: boolean,
  ) {
    this.observer.observe(parts.box);
    this.observer.observe(parts.content);
    terminal.onRender(() => this.place());
    if (!isGlance) this.listen();
  }

  close(): void {
    this.observer.disconnect();
  }

  private listen(): void {
    const { box } = this.parts;
    let pinch: { spread: number; scale: number } | null = null;
    const notePinch = ({ touches }: TouchEvent) =>
      (pinch = touches.length === 2 ? { spread: spread(touches), scale: this.scale } : null);
    box.addEventListener("touchstart", notePinch, { passive: true });
    box.addEventListener("touchend", notePinch);
    box.addEventListener("touchmove", (event) => {
      const [one, other] = event.touches;
      if (!pinch || !one || !other) return;
      if (event.cancelable) event.preventDefault();
      const { left, top } = box.getBoundingClientRect();
      const scale = (pinch.scale * spread(event.touches)) / pinch.spread;
      this.zoomTo(scale, (one.clientX + other.clientX) / 2 - left, (one.clientY + other.clientY) / 2 - top);
    });
    box.addEventListener("scroll", () => {
      if (box.scrollTop !== this.shownTop) this.isFollowing = this.isAtEnd();
      this.shownTop = box.scrollTop;
    });
  }

  private isAtEnd(): boolean {
    const { box } = this.parts;
    return box.scrollHeight - box.clientHeight - box.scrollTop < NEAR_END_PX;
  }

  private measure(): void {
    const { box, content } = this.parts;
    // Scroll bars are left in, so that their coming cannot change the scale.
    this.room = { width: box.offsetWidth, height: box.offsetHeight };
    this.whole = { width: content.offsetWidth, height: content.offsetHeight };
    this.mostScale = Number(getComputedStyle(box).getPropertyValue("--most-scale")) || MOST_SCALE;
    this.place();
  }

  private get fittingScale(): number {
    return Math.min(this.room.width / this.whole.width, this.room.height / this.whole.height);
  }

  private get cell(): Size {
    const { whole, terminal } = this;
    return {
      width: (whole.width - 2 * PADDING_PX) / terminal.cols,
      height: (whole.height - 2 * PADDING_PX) / terminal.rows,
    };
  }

  /** The scale depends on the terminal's size and not on its text, so it holds still while a program prints. */
  private place(): void {
    const { room, whole, parts } = this;
    if (!room.width || !whole.width) return;
    const widthOnly = this.isGlance ? Math.min(1, room.width / whole.width) : 0;
    this.scale = this.zoomedTo ?? clamp(LEAST_SCALE, Math.max(this.fittingScale, widthOnly), this.mostScale);
    parts.content.style.scale = String(this.scale);
    const isCropped = this.scale > this.fittingScale;
    const rows = isCropped ? rowsOf(this.terminal) : [];
    if (this.isGlance) this.showLastRows(rows);
    else this.allowPanning(rows);
  }

  private showLastRows(rows: string[]): void {
    const { cell, room, scale, parts } = this;
    const used = extentOf(rows);
    const fittingRows = Math.floor((room.height / scale - PADDING_PX) / cell.height);
    const fittingColumns = Math.floor((room.width / scale - PADDING_PX) / cell.width);
    const spare = spareRows(rows, used, fittingRows);
    const excess = used.bottom - spare.size - fittingRows;
    const skippedRows = excess > 0 ? Math.max(excess, used.top) : 0;
    const skippedColumns = clamp(0, used.right - fittingColumns, used.left);
    let kept = 0;
    parts.content.querySelectorAll<HTMLElement>(".xterm-rows > div").forEach((element, row) => {
      const isHidden = spare.has(row) || kept++ < skippedRows;
      if (element.hidden !== isHidden) element.hidden = isHidden;
    });
    parts.content.style.translate = `${-skippedColumns * cell.width * scale}px`;
  }

  private allowPanning(rows: string[]): void {
    const { cell, room, scale } = this;
    const { box, sheet } = this.parts;
    const used = extentOf(rows);
    const width = (used.right * cell.width + 2 * PADDING_PX) * scale;
    const height = (used.bottom * cell.height + 2 * PADDING_PX) * scale;
    sheet.style.width = `${Math.floor(width)}px`;
    sheet.style.height = `${Math.floor(height)}px`;
    const pans = rows.length > 0 && (width > room.width || height > room.height);
    box.classList.toggle("pans", pans);
    if (pans) box.tabIndex = 0;
    else if (document.activeElement !== box) box.tabIndex = -1;
    if (!pans || !this.isFollowing) return;
    // A program that centres its text would otherwise show only its empty margin.
    const margin = used.left * cell.width * scale;
    this.scrollTo(margin > box.scrollLeft + room.width / 2 ? margin : box.scrollLeft, height);
  }

  private scrollTo(left: number, top: number): void {
    this.parts.box.scrollTo(left, top);
    this.shownTop = this.parts.box.scrollTop;
  }

  /** Keep the point at `x` and `y` of the box in its place. A person may zoom out until the whole terminal shows. */
  private zoomTo(wanted: number, x: number, y: number): void {
    const { scrollLeft, scrollTop } = this.parts.box;
    const before = this.scale;
    this.zoomedTo = clamp(Math.min(this.fittingScale, LEAST_SCALE), wanted, MOST_ZOOMED);
    this.place();
    const growth = this.scale / before;
    this.scrollTo((scrollLeft + x) * growth - x, (scrollTop + y) * growth - y);
    this.isFollowing = this.isAtEnd();
  }

  zoomBy(factor: number): void {
    this.zoomTo(this.scale * factor, 0, this.isFollowing ? this.room.height : 0);
  }

  /** Bring a cell of the screen to the middle of the box, if it is out of view, and stay there. */
  reveal(row: number, column: number): void {
    this.place();
    const { cell, room, scale } = this;
    const [x, y] = [(column * cell.width + PADDING_PX) * scale, (row * cell.height + PADDING_PX) * scale];
    this.scrollTo(x < room.width * 0.75 ? 0 : x - room.width / 2, y - room.height / 2);
    this.isFollowing = false;
  }

  /** Keep the last rows in view again. */
  follow(): void {
    this.isFollowing = true;
  }
}
