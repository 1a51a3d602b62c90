// A read-only terminal in a box. It has no clipboard or link add-on, and nothing reads its replies.

import { Unicode11Addon } from "@xterm/addon-unicode11";
import { Terminal } from "@xterm/xterm";
import "@xterm/xterm/css/xterm.css";
import { useEffect, useRef } from "preact/hooks";
import type { Frame } from "../api/rows";
import { placesIn } from "../search/matches";
import { FONT_PX } from "./extent";
import { rowsShowing, type Line } from "./rows";
import { Viewport } from "./viewport";

export interface Display {
  /** Resolves when the frames have been taken in. */
  show(frames: Frame[]): Promise<void>;
  reset(): void;
  /** Mark a line, and scroll to the terms in it. Return whether the line is there. */
  reveal(line: Line, terms: string[]): boolean;
  zoomBy(factor: number): void;
}

export const SCROLLBACK = 50_000; // More rows than one frame can hold.
const THEME = {
  background: "#101312",
  foreground: "#dde2e0",
  selectionBackground: "#fcd34d",
  selectionInactiveBackground: "#fcd34d",
  selectionForeground: "#1d2120",
  red: "#f47067",
  green: "#6bcf7f",
  yellow: "#e3b341",
  blue: "#6cb0f6",
  magenta: "#d2a0f0",
  cyan: "#56cfd8",
  brightBlack: "#8b9491",
  brightRed: "#ff9a91",
  brightGreen: "#95e8a4",
  brightYellow: "#f5d676",
  brightBlue: "#9ccbff",
  brightMagenta: "#e6c4ff",
  brightCyan: "#8de8ee",
};

function display(terminal: Terminal, viewport: Viewport): Display {
  const write = (text: string, then?: () => void) => terminal.write(text, then);
  return {
    show: (frames) =>
      new Promise((done) => {
        // Writes are queued, so a resize must wait its turn.
        for (const { size, body } of frames) {
          write("", () => terminal.resize(...size));
          write(body);
        }
        write("", done);
      }),
    reset: () =>
      write("\x1bc", () => {
        terminal.clearSelection();
        viewport.follow();
      }),
    zoomBy: (factor) => viewport.zoomBy(factor),
    reveal: (line, terms) => {
      const buffer = terminal.buffer.active;
      const rows = Array.from({ length: buffer.length }, (_, row) => buffer.getLine(row)!.translateToString(true));
      const found = rowsShowing(line, rows);
      if (!found) return false;
      // A line can be taller than the screen.
      const own = rows.slice(found.first, found.last + 1);
      let before = placesIn(own.join(""), terms)[0]?.[0]?.start ?? 0;
      const row = found.first + own.findIndex((text) => (before -= text.length) < 0);
      if (row < buffer.baseY) terminal.scrollToLine(Math.max(0, row - (terminal.rows >> 1)));
      terminal.selectLines(found.first, found.last);
      viewport.reveal(row - buffer.viewportY, before + (rows[row]?.length ?? 0));
      return true;
    },
  };
}

interface Props {
  /** It is given the display once, and returns what to do when that goes. */
  attach: (display: Display) => () => void;
  scrollback?: number;
  /** Whether it is only looked at, as in a card, and never panned. */
  isGlance?: boolean;
}

export function Screen({ attach, scrollback = 0, isGlance = false }: Props) {
  const box = useRef<HTMLDivElement>(null);
  const sheet = useRef<HTMLDivElement>(null);
  const inner = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const terminal = new Terminal({
      allowProposedApi: true,
      disableStdin: true,
      scrollback,
      fontSize: FONT_PX,
      fontFamily: getComputedStyle(document.documentElement).getPropertyValue("--mono"),
      theme: THEME,
      minimumContrastRatio: 4.5, // Programs also pick colours of their own, some for a light background.
    });
    terminal.loadAddon(new Unicode11Addon());
    terminal.unicode.activeVersion = "11";
    terminal.open(inner.current!);
    terminal.textarea!.tabIndex = -1;
    terminal.attachCustomKeyEventHandler(() => false);
    if (!scrollback) terminal.attachCustomWheelEventHandler(() => false);
    const parts = { box: box.current!, sheet: sheet.current!, content: inner.current! };
    const viewport = new Viewport(terminal, parts, isGlance);
    const detach = attach(display(terminal, viewport));
    return () => {
      detach();
      viewport.close();
      terminal.dispose();
    };
  }, []);
  return (
    <div class={isGlance ? "screen glance" : "screen"} ref={box} tabIndex={isGlance ? undefined : -1}>
      <div ref={sheet}>
        <div ref={inner} />
      </div>
    </div>
  );
}
