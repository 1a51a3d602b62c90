// All of a page's live terminals share one socket. We ask for more only after taking in what came.

import type { TerminalsMessage } from "../api/rows";
import { keepSocket } from "../signIn/key";
import type { Display } from "./Screen";

const MOST_WATCHED = 200;
const DRAW_PATIENCE_MS = 1000; // A terminal that was removed meanwhile never reports back.

const displays = new Map<string, Display>();
let socket: WebSocket | null = null;
let started = false;

function ready(): void {
  const watch = document.hidden ? [] : [...displays.keys()].slice(0, MOST_WATCHED);
  if (socket?.readyState === WebSocket.OPEN) socket.send(JSON.stringify({ watch }));
}

function prepare(opening: WebSocket): void {
  socket = opening;
  socket.onopen = ready;
  socket.onmessage = async (message) => {
    const news: TerminalsMessage = JSON.parse(message.data);
    const drawn = Promise.all(Object.entries(news).map(([id, frames]) => displays.get(id)?.show(frames)));
    await Promise.race([drawn, new Promise((done) => setTimeout(done, DRAW_PATIENCE_MS))]);
    ready();
  };
}

document.addEventListener("visibilitychange", ready);

export function watch(recording: string, display: Display): () => void {
  if (!started) keepSocket("/api/terminals/live", prepare);
  started = true;
  // Leaving it out once makes the collector start it afresh, for a display that has nothing yet.
  displays.delete(recording);
  ready();
  displays.set(recording, display);
  ready();
  return () => {
    if (displays.get(recording) === display) displays.delete(recording);
    ready();
  };
}
