// Ask the worker for the tokens of the lines that are in view. They are drawn plain until it answers.

import { useLayoutEffect } from "preact/hooks";
import { useRerender } from "../../common/rerender";
import type { Line } from "../lines";
import type { Token } from "./tokens";

/** This many lines of a diff are highlighted together, so that a string or a comment can span them. */
export const BLOCK_LINES = 2000;

type Tokens = (Token[] | null)[];

interface Block {
  tokens?: Tokens;
  answered: Promise<unknown>;
}

const blocks = new WeakMap<Line[], Block[]>();
const waiting = new Map<number, (tokens: Tokens) => void>();
let worker: Worker | undefined;
let lastId = 0;

function startWorker(): Worker {
  const started = new Worker("/static/syntax.js");
  started.onmessage = ({ data }: MessageEvent<{ id: number; tokens: Tokens }>) => {
    waiting.get(data.id)!(data.tokens);
    waiting.delete(data.id);
  };
  started.onerror = () => {
    started.terminate();
    worker = undefined;
  };
  return started;
}

function request(path: string, lines: Line[]): Block {
  const id = ++lastId;
  const answer = new Promise<Tokens>((resolve) => waiting.set(id, resolve));
  (worker ??= startWorker()).postMessage({ id, path, lines });
  const block: Block = { answered: answer.then((tokens) => (block.tokens = tokens)) };
  return block;
}

/** The tokens of the lines from `first` to the end of its block. */
export function useTokens(path: string, lines: Line[], first: number): Tokens {
  const number = Math.floor(first / BLOCK_LINES);
  const start = number * BLOCK_LINES;
  if (!blocks.has(lines)) blocks.set(lines, []);
  const block = (blocks.get(lines)![number] ??= request(path, lines.slice(start, start + BLOCK_LINES)));
  const rerender = useRerender();
  useLayoutEffect(() => void (block.tokens || block.answered.then(rerender)), [block]);
  return block.tokens?.slice(first - start) ?? [];
}
