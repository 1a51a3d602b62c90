// How each sort of glyph is drawn. Each has a shape of its own; glyphs.css gives the colours.

import type { ToolFamily } from "../story/tools";

/** From the top down. */
export const LANES = ["Conversation", "Tools", "Permissions", "Lifecycle", "Metadata"] as const;
type Lane = (typeof LANES)[number];

/** A glyph's box, in pixels. */
export interface Box {
  left: number;
  right: number;
  y: number;
  height: number;
}

export interface Shape {
  lane: Lane;
  label: string;
  /** The least that it takes up. */
  width: number;
  height: number;
  /** How far it sits below the middle of its lane, clear of what tends to happen at the same moment. */
  drop?: number;
  /** It starts where its time does, rather than being centred there. */
  bar?: boolean;
  /** Its height as a tick, where there are too many to draw in full. What went wrong stands taller. */
  tick?: number;
  /** It is left out when the lanes are collapsed into one. */
  minor?: boolean;
  path: (box: Box) => string;
  /** A sign drawn on top, in the background's colour. */
  ink?: (box: Box) => string;
}

const round = (value: number) => Math.round(value * 10) / 10;

export function rectangle({ left, right, y, height }: Box): string {
  return `M${round(left)} ${round(y - height / 2)}H${round(right)}v${round(height)}H${round(left)}z`;
}

function pill({ left, right, y, height }: Box): string {
  const radius = height / 2;
  const straight = round(right - left - height);
  const cap = `a${radius} ${radius} 0 0 1 0 `;
  return `M${round(left + radius)} ${y - radius}h${straight}${cap}${height}h${-straight}${cap}${-height}z`;
}

/** A figure, in relative commands, around the moment at which the glyph ends. */
const figure =
  (commands: string) =>
  ({ right, y, height }: Box) =>
    `M${round(right - height / 2)} ${y}${commands}`;

/** A wait as a line, with a figure where it ends. */
const waitEndingIn = (commands: string) => (box: Box) =>
  (box.right - box.left > box.height + 1
    ? rectangle({ ...box, left: box.left + box.height / 2, right: box.right - box.height / 2, height: 4 })
    : "") + figure(commands)(box);

const disc = (radius: number) =>
  `m${-radius} 0a${radius} ${radius} 0 0 1 ${2 * radius} 0a${radius} ${radius} 0 0 1 ${-2 * radius} 0z`;
const square = (side: number) => `m${-side / 2} ${-side / 2}h${side}v${side}h${-side}z`;
const diamond = (reach: number) => `m0 ${-reach}l${reach} ${reach}l${-reach} ${reach}l${-reach} ${-reach}z`;
const cross = (side: number) => `m${-side / 2} ${-side / 2}l${side} ${side}m0 ${-side}l${-side} ${side}`;

function sign(lane: Lane, label: string, path: Shape["path"], more: Partial<Shape> = {}): Shape {
  return { lane, label, width: 12, height: 12, path, ...more };
}

const BAR_PX = 14;

/** The stripes of each family's bar, in pixels from its top. They run along it, so the shortest bar shows them too. */
const STRIPES: Record<ToolFamily, [from: number, to: number][]> = {
  shell: [[0, 14]],
  edit: [[0, 6], [8, 14]],
  read: [[7, 14]],
  web: [[0, 7]],
  agent: [[0, 2], [4, 10], [12, 14]],
  plan: [[0, 2], [4, 6], [8, 10], [12, 14]],
  other: [[5, 9]],
}; // prettier-ignore

const striped = (stripes: [number, number][]) => (box: Box) => {
  const unit = box.height / BAR_PX;
  const middleOf = (from: number, to: number) => box.y + ((from + to - BAR_PX) / 2) * unit;
  return stripes.map(([from, to]) => rectangle({ ...box, y: middleOf(from, to), height: (to - from) * unit })).join("");
};

const bar = (label: string, width: number, path = rectangle) =>
  sign("Tools", label, path, { width, height: BAR_PX, bar: true });
const note = (label: string, commands: string) =>
  sign("Metadata", label, figure(commands), { width: 10, height: 10, drop: -3, minor: true });

/** In the order of drawing, so that what matters most ends up on top. */
export const SHAPES: Record<string, Shape> = {
  usage: sign("Metadata", "Token usage", rectangle, { width: 2, height: 5, drop: 7, minor: true }),
  config: note("Setting change", diamond(4)),
  command: note("Terminal command", "m-4 -3.5l3.5 3.5l-3.5 3.5m4.5 0h4"),
  diff: note("Diff", "m-3.5 -1.5h7m-3.5 -3.5v7m-3.5 2.5h7"),
  plan: note("Plan change", "m-4 -3.5h8m-8 3.5h8m-8 3.5h5"),
  thought: sign("Conversation", "Thought", pill, { width: 12, height: 6, drop: 5, minor: true }),
  message: sign("Conversation", "Agent message", pill, { width: 12, height: 6, drop: -3 }),
  ...Object.fromEntries(
    Object.entries(STRIPES).map(([family, stripes]) => [`tool-${family}`, bar(`Tool: ${family}`, 3, striped(stripes))]),
  ),
  unanswered: bar("Call with no result", 6),
  running: bar("Running call", 8),
  state: sign("Lifecycle", "State change", figure(disc(2)), { width: 6, height: 6, minor: true }),
  boundary: sign("Lifecycle", "Session start or end", rectangle, { width: 2, height: 16, minor: true }),
  completion: sign("Lifecycle", "Completion", figure("m-4 0l3 3.5l5.5 -7"), { minor: true }),
  interruption: sign("Lifecycle", "Interruption", figure(square(7))),
  compaction: sign("Lifecycle", "Compaction", figure("m-4.5 -5h9l-9 10h9z")),
  prompt: sign("Conversation", "Prompt", pill, { width: 10, height: 10, tick: 18 }),
  asked: sign("Permissions", "Asked, answer not recorded", figure(diamond(5))),
  approved: sign("Permissions", "Approved", waitEndingIn(disc(6)), { ink: figure("m-3 0l2.2 2.4l3.8 -4.6") }),
  denied: sign("Permissions", "Denied", waitEndingIn(square(11)), { ink: figure("m-3 0h6"), tick: 18 }),
  refused: sign("Tools", "Refused or cancelled call", figure(disc(6)), { ink: figure("m-2.7 2.7l5.4 -5.4"), tick: 21 }),
  failure: sign("Tools", "Failed call", figure(disc(6)), { ink: figure(cross(5)), tick: 21 }),
  phantom: sign("Lifecycle", "Phantom completion", figure(disc(5)), { tick: 13 }),
  error: sign("Lifecycle", "Error", figure("m0 -6.5l7 12.5h-14z"), { ink: figure("m0 -1.8v3m0 2.6v.1"), tick: 18 }),
  pending: sign("Permissions", "Waiting for approval", waitEndingIn(diamond(7))),
};
