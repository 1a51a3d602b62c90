// All of a page's live terminals share one socket. We ask for more only after taking in what came.

import { sleep } from "../api/backoff";
import type { TerminalsMessage } from "../api/rows";
import { keepSocket } from "../signIn/key";
import type { Display } from "./Screen";

const MOST_WATCHED = 200;
const DRAW_TIMEOUT_MS = 1000; // A terminal that was removed meanwhile never reports back.

const displays = new Map<string, Display>();
let socket: WebSocket | null = null;
let started = false;

function requestMore(): void {
  const watch = document.hidden ? [] : [...displays.keys()].slice(0, MOST_WATCHED);
  if (socket?.readyState === WebSocket.OPEN) socket.send(JSON.stringify({ watch }));
}

function prepare(opening: WebSocket): void {
  socket = opening;
  socket.onopen = requestMore;
  socket.onmessage = async (message) => {
    const framesById: TerminalsMessage = JSON.parse(message.data);
    const drawn = Promise.all(Object.entries(framesById).map(([id, frames]) => displays.get(id)?.show(frames)));
    await Promise.race([drawn, sleep(DRAW_TIMEOUT_MS)]);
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
