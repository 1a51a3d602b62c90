// Play a recording's frames on a display, fetching a page ahead. Times are Unix seconds.

import { get } from "../api/client";
import type { Frame } from "../api/rows";
import { kept } from "../common/place";
import { fetchLine, type FoundLine } from "./lines";
import type { Display } from "./Screen";

const FRAMES_PER_PAGE = 400;
const TICK_MS = 25;
const LONGEST_IDLE_S = 1;
const FRESH_FOR_MS = 1000; // After this, a running program may have printed more than was fetched.

export interface Position {
  time: number;
  playing: boolean;
  /** It has stopped because it has played all that there is. */
  caughtUp?: boolean;
  error?: string;
}

export interface Pace {
  speed: number;
  skipIdle: boolean;
}

export const keptPace = () => kept<Pace>("pace", { speed: 1, skipIdle: true });

export class Player {
  private position: Position = { time: 0, playing: false };
  private waiting: Frame[] = [];
  private cursor: string | null = null;
  private loading: AbortController | null = null;
  private loadedAt = 0;
  private tickedAt = performance.now();
  private readonly timer = setInterval(() => this.tick(), TICK_MS);

  constructor(
    private readonly recording: string,
    private readonly display: Display,
    private readonly report: (position: Position) => void,
    private readonly pace: Pace,
  ) {}

  private move(change: Partial<Position>): void {
    this.report((this.position = { ...this.position, caughtUp: false, ...change }));
  }

  private async load(
    parameters: { at: string } | { cursor: string },
    take: (frames: Frame[], signal: AbortSignal) => unknown,
  ): Promise<void> {
    this.loading?.abort();
    const loading = (this.loading = new AbortController());
    try {
      const request = { recording: this.recording, limit: FRAMES_PER_PAGE, ...parameters };
      const page = await get("recordings/{recording}/frames", request, loading.signal);
      this.cursor = page.next;
      this.loadedAt = performance.now();
      await take(page.items, loading.signal);
    } catch (error) {
      if (!loading.signal.aborted) this.move({ playing: false, error: String((error as Error).message) });
    }
    if (this.loading === loading) this.loading = null;
  }

  /** `line` appeared at that time, and is marked. */
  seek(time: number, line?: FoundLine): void {
    this.waiting = [];
    this.cursor = null;
    this.move({ time, error: undefined });
    this.load({ at: new Date(Math.round(time * 1000) - (line ? 2 : 0)).toISOString() }, (frames, signal) =>
      line ? this.showLine(line, frames, time, signal) : this.begin(frames, 1),
    );
  }

  /** Show the first of these frames on an empty display, and keep the others for playing. */
  private begin(frames: Frame[], count: number): Promise<void> {
    this.waiting = frames.slice(count);
    this.display.reset();
    return this.display.show(frames.slice(0, count));
  }

  /** Within its own millisecond a line may have scrolled off, or been erased by a later frame. */
  private async showLine(found: FoundLine, frames: Frame[], time: number, signal: AbortSignal): Promise<void> {
    const line = await fetchLine(found, signal);
    const due = Math.max(1, frames.filter((frame) => frame.ts <= time + 0.001).length);
    for (let count = due; line && count; count--) {
      await this.begin(frames, count);
      if (signal.aborted || this.display.reveal(line, found.terms)) return;
    }
    await this.begin(frames, due);
    if (!signal.aborted) this.move({ error: "That line is not among the recorded screens. This is the nearest one." });
  }

  play(playing: boolean): void {
    // Seek again, since a live recording may have grown, or the display may have been scrolled back.
    if (playing && !this.loading) this.seek(this.position.time);
    this.move({ playing });
  }

  /** The frames have run out. Go on with any that have been recorded since they were fetched. */
  private catchUp(): void {
    const { time } = this.position;
    const stop = () => this.move({ playing: false, caughtUp: this.position.playing });
    if (performance.now() - this.loadedAt < FRESH_FOR_MS) return stop();
    this.load({ at: new Date(time * 1000).toISOString() }, (frames) => {
      this.waiting = frames.filter((frame) => frame.ts > time);
      if (!this.waiting.length) stop();
    });
  }

  private tick(): void {
    const elapsed = (performance.now() - this.tickedAt) / 1000;
    this.tickedAt = performance.now();
    if (!this.position.playing) return;
    if (this.cursor && !this.loading && this.waiting.length < FRAMES_PER_PAGE / 2) {
      this.load({ cursor: this.cursor }, (frames) => this.waiting.push(...frames));
    }
    const next = this.waiting[0];
    if (!next) return this.loading ? undefined : this.catchUp();
    const { speed, skipIdle } = this.pace;
    const time = Math.max(this.position.time + elapsed * speed, skipIdle ? next.ts - LONGEST_IDLE_S : 0);
    const later = this.waiting.findIndex((frame) => frame.ts > time);
    const due = this.waiting.splice(0, later < 0 ? Infinity : later);
    if (due.length) this.display.show(due);
    this.move({ time: later < 0 ? due.at(-1)!.ts : time });
  }

  /** Leave the display to another writer, until the next seek. */
  yieldDisplay(): void {
    this.loading?.abort();
    this.move({ playing: false, error: undefined });
  }

  close(): void {
    clearInterval(this.timer);
    this.loading?.abort();
  }
}
