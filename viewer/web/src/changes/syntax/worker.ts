// The grammars are in a worker of their own, so that no other page loads them and no text can make a page hang.

import type { Line } from "../lines";
import { tokensOf } from "./tokens";

addEventListener("message", ({ data }: MessageEvent<{ id: number; path: string; lines: Line[] }>) =>
  postMessage({ id: data.id, tokens: tokensOf(data.path, data.lines) }),
);
