// Which glyphs a session has, and where each goes. Where several would cover each other, only the first is drawn.

import type { Session } from "../../api/rows";
import type { Item } from "../story/outline";
import type { Span } from "../../common/span";
import { outcomeOf, isCallOrPermission, isCallPart, type Entry, type Story } from "../story/story";
import { isAutomatic } from "../story/decisions";
import { timingOf, type Timing } from "../story/timing";
import { toolClass } from "../story/tools";
import { countWhile } from "../../common/sorting";
import { LANES, SHAPES, type Box, type Shape } from "./shapes";
import type { View } from "./view";

export const LANE_PX = 22;
const MOST_TRACKS = 3;
const HIT_DISTANCE_PX = 4;
const SPACING_PX = 3;
const MOST_COVERED = 0.8; // Glyphs of one shape that would take more of the width than this become ticks.
const TICK = { width: 1.5, height: 6 };
const BOUNDARIES = ["session_start", "session_end"];

/** A glyph for something that is still going on ends at infinity. */
export interface Glyph extends Span {
  shape: string;
  entry: Entry;
  item: Item;
  /** Calls that ran side by side share their lane's height. */
  track: number;
  tracks: number;
}

export interface Placed extends Box {
  glyph: Glyph;
  crowded: boolean;
}

function shapeOf(item: Item, entry: Entry): string {
  if (item.kind === "turn_end") {
    if (entry.turn?.phantom) return "phantom";
    return item.status === "ok" ? "completion" : item.status === "error" ? "error" : "interruption";
  }
  if (BOUNDARIES.includes(item.kind)) return item.status === "error" ? "error" : "boundary";
  return item.kind;
}

const inOrder = (glyphs: Glyph[]) => glyphs.sort((a, b) => a.start - b.start);

/** Give each bar a track, so that calls which overlap in time are drawn one above the other. */
function assignTracks(bars: Glyph[]): void {
  let groupStart = 0; // The index of the first bar in the present group of overlapping ones.
  let groupEnd = -Infinity;
  let ends: number[] = [];
  inOrder(bars).forEach((bar, index) => {
    if (bar.start >= groupEnd) {
      groupStart = index;
      ends = [];
    }
    let track = ends.findIndex((end) => end <= bar.start);
    if (track < 0 && ends.length === MOST_TRACKS) track = ends.indexOf(Math.min(...ends));
    if (track < 0) {
      track = ends.push(bar.end) - 1;
      for (let at = groupStart; at < index; at++) bars[at]!.tracks = ends.length;
    }
    ends[track] = Math.max(ends[track]!, bar.end);
    groupEnd = Math.max(groupEnd, bar.end);
    bar.track = track;
    bar.tracks = ends.length;
  });
}

type Add = (shape: string, entry: Entry, item: Item, start?: number, end?: number) => void;

function addCall(add: Add, entry: Entry, { progress, wait, run }: Timing): void {
  const { request, decision } = entry;
  const call = entry.call ?? entry.result;
  const outcome = outcomeOf(entry);
  if (call) {
    if (run) add(progress === "running" ? "running" : toolClass(call.tool), entry, call, run.start, run.end);
    else if (!outcome && !progress) add("unanswered", entry, call);
    if (outcome && outcome.status !== "ok")
      add(outcome.status === "error" ? "failure" : "refused", entry, call, run?.end ?? outcome.ts);
  }
  if (decision?.status === "ok" && isAutomatic(entry)) return;
  if (decision && decision.status !== "cancelled")
    add(decision.status === "ok" ? "approved" : "denied", entry, decision, wait!.start, wait!.end);
  else if (progress === "asking") add("pending", entry, request!, wait!.start, wait!.end);
  else if (decision ?? request) add("asked", entry, (decision ?? request)!);
}

/** The glyphs by shape, in the order of drawing. */
export function glyphsOf(story: Story, session: Session): Map<string, Glyph[]> {
  const glyphs = new Map(Object.keys(SHAPES).map((shape) => [shape, [] as Glyph[]]));
  const bars: Glyph[] = [];
  const add: Add = (shape, entry, item, start = item.ts, end = start) => {
    const glyph = { shape, entry, item, start, end, track: 0, tracks: 1 };
    glyphs.get(shape)?.push(glyph);
    if (SHAPES[shape]?.bar) bars.push(glyph);
  };
  story.entries.forEach((entry) => {
    if (isCallOrPermission(entry)) addCall(add, entry, timingOf(entry, story, session));
    entry.items.forEach((item) => isCallPart(item) || add(shapeOf(item, entry), entry, item));
  });
  assignTracks(bars);
  glyphs.forEach(inOrder);
  return glyphs;
}

function boxesOf(shape: Shape, glyphs: Glyph[], middle: number, { x, timeAt }: View, width: number): Placed[] {
  const from = timeAt(-LANE_PX);
  const until = timeAt(width + LANE_PX);
  const last = countWhile(glyphs.length, (at) => glyphs[at]!.start <= until);
  const shown = last - countWhile(last, (at) => glyphs[at]!.start < from);
  const crowded = !shape.bar && shown * shape.width > width * MOST_COVERED;
  const leastWidth = crowded ? TICK.width : shape.width;
  const height = crowded ? (shape.tick ?? TICK.height) : shape.height;
  const margin = shape.bar ? 0 : leastWidth / 2;
  const spacing = Math.max(SPACING_PX, margin);
  const boxes: Placed[] = [];
  const covered = new Float64Array(MOST_TRACKS * (MOST_TRACKS + 1)); // Until what time each track is taken.
  for (let at = 0; at < last; at++) {
    const glyph = glyphs[at]!;
    const slot = glyph.tracks * MOST_TRACKS + glyph.track;
    if (glyph.end < from || glyph.end <= covered[slot]!) continue;
    const left = x(glyph.start) - margin;
    const right = Math.max(left + leastWidth, x(glyph.end) + margin);
    covered[slot] = timeAt(x(glyph.end) + spacing);
    const pitch = (height + 1) / glyph.tracks;
    const y = middle + (glyph.track - (glyph.tracks - 1) / 2) * pitch;
    const clipped = { left: Math.max(left, -2 * LANE_PX), right: Math.min(right, width + 2 * LANE_PX) };
    boxes.push({ glyph, crowded, y, height: pitch - 1, ...clipped });
  }
  return boxes;
}

/** The number of boxes that it returns depends on the width, and not on the session's length. */
export function place(glyphs: Map<string, Glyph[]>, view: View, width: number, collapsed: boolean) {
  const placed = new Map<string, Placed[]>();
  for (const [name, list] of glyphs) {
    const shape = SHAPES[name]!;
    const middle = collapsed ? LANE_PX / 2 : (LANES.indexOf(shape.lane) + 0.5) * LANE_PX + (shape.drop ?? 0);
    const boxes = collapsed && shape.minor ? [] : boxesOf(shape, list, middle, view, width);
    if (boxes.length) placed.set(name, boxes);
  }
  return placed;
}

/** The glyph under a point or nearly so. Of several, the one on top. */
export function glyphAt(placed: Map<string, Placed[]>, x: number, y: number): Placed | undefined {
  let best: Placed | undefined = undefined;
  let least: number = HIT_DISTANCE_PX;
  for (const boxes of placed.values())
    for (const box of boxes) {
      const distance = Math.max(0, box.left - x, x - box.right, Math.abs(y - box.y) - box.height / 2);
      if (distance <= least) {
        best = box;
        least = distance;
      }
    }
  return best;
}
