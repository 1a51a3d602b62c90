// A read-only terminal, scaled to fit its box. It has no clipboard or link add-on, and nothing reads its replies.

import { Unicode11Addon } from "@xterm/addon-unicode11";
import { Terminal } from "@xterm/xterm";
import "@xterm/xterm/css/xterm.css";
import { useEffect, useRef } from "preact/hooks";
import type { Frame } from "../api/rows";
import { placesIn } from "../search/matches";
import { rowsShowing, type Line } from "./rows";

export interface Display {
  /** Resolves when the frames have been taken in. */
  show(frames: Frame[]): Promise<void>;
  reset(): void;
  /** Mark a line, and scroll to the terms in it. Return whether the line is there. */
  reveal(line: Line, terms: string[]): boolean;
}

export const SCROLLBACK = 50_000; // More rows than one frame can hold.
const MOST_SCALE = 1.25; // Unless the box sets `--most-scale`.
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

function display(terminal: Terminal): Display {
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
    reset: () => write("\x1bc", () => terminal.clearSelection()),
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
      return true;
    },
  };
}

/** `attach` is given the display once, and returns what to do when it goes. */
export function Screen({ attach, scrollback = 0 }: { attach: (display: Display) => () => void; scrollback?: number }) {
  const box = useRef<HTMLDivElement>(null);
  const inner = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const terminal = new Terminal({
      allowProposedApi: true,
      disableStdin: true,
      scrollback,
      fontSize: 14,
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
    const outer = box.current!;
    const content = inner.current!;
    const fit = new ResizeObserver(() => {
      const scale = Math.min(
        Number(getComputedStyle(outer).getPropertyValue("--most-scale")) || MOST_SCALE,
        outer.clientWidth / content.offsetWidth,
        outer.clientHeight / content.offsetHeight,
      );
      content.style.scale = String(scale);
    });
    fit.observe(outer);
    fit.observe(content);
    const detach = attach(display(terminal));
    return () => {
      detach();
      fit.disconnect();
      terminal.dispose();
    };
  }, []);
  return (
    <div class="screen" ref={box}>
      <div ref={inner} />
    </div>
  );
}
