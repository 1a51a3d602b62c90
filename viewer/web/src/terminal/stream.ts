// All of a page's live terminals share one socket. We ask for more only after taking in what came.

import { sleep } from "../api/backoff";
import type { TerminalsMessage } from "../api/rows";
import { keepSocket } from "../signIn/key";
import type { Display } from "./Screen";

const MOST_WATCHED = 200;
const DRAW_TIMEOUT_MS = 1000; // A terminal that was removed meanwhile never reports back.
const FRAME_MS = 17;
const LEAST_AT_ONCE = 2;
const MOST_TURNS = 3;

const displays = new Map<string, Display>();
let socket: WebSocket | null = null;
let started = false;
let handedOut: Promise<unknown> = Promise.resolve();

function requestMore(): void {
  const watch = document.hidden ? [] : [...displays.keys()].slice(0, MOST_WATCHED);
  if (socket?.readyState === WebSocket.OPEN) socket.send(JSON.stringify({ watch }));
}

/** Many terminals take turns, since drawing them all would make one long frame. Messages keep their order. */
async function draw(framesById: TerminalsMessage): Promise<void> {
  const news = Object.entries(framesById).map(([id, frames]) => ({ id, frames, display: displays.get(id) }));
  const atOnce = Math.max(LEAST_AT_ONCE, Math.ceil(news.length / MOST_TURNS));
  const drawn: Promise<void>[] = [];
  const handOut = async () => {
    for (const [index, { id, frames, display }] of news.entries()) {
      if (index && index % atOnce === 0) await sleep(FRAME_MS);
      if (display && display === displays.get(id)) drawn.push(display.show(frames));
    }
  };
  await (handedOut = handedOut.then(handOut, handOut));
  await Promise.all(drawn);
}

function prepare(opening: WebSocket): void {
  socket = opening;
  socket.onopen = requestMore;
  socket.onmessage = async (message) => {
    await Promise.race([draw(JSON.parse(message.data)), sleep(DRAW_TIMEOUT_MS)]);
    requestMore();
  };
}

document.addEventListener("visibilitychange", requestMore);

export function watch(recording: string, display: Display): () => void {
  if (!started) keepSocket("/api/terminals/live", prepare);
  started = true;
  // A new display is empty. Leaving the recording out of one request makes the collector send its whole screen next.
  displays.delete(recording);
  requestMore();
  displays.set(recording, display);
  requestMore();
  return () => {
    if (displays.get(recording) === display) displays.delete(recording);
    requestMore();
  };
}
