// The rows of the JSON API, and how to fetch them.

import { signedFetch } from "../signIn/key";

/** The most urgent first. */
export const STATES = ["waiting", "looping", "stalled", "failed", "lost", "working", "idle", "ended"] as const;
export type State = (typeof STATES)[number];
export type EventStatus = "ok" | "error" | "pending" | "denied" | "cancelled";

export interface Tokens {
  input_tokens: number | null;
  output_tokens: number | null;
  cache_read_tokens: number | null;
  cache_write_tokens: number | null;
}

export interface Session extends Tokens {
  session_id: string;
  key: string;
  parent_session_id: string | null;
  parent_key: string | null;
  relation: "subagent" | "fork" | null;
  spawn_call_id: string | null;
  harness: string;
  agent: string;
  ticket: string | null;
  title: string | null;
  project: string | null;
  host: string | null;
  state: State;
  state_reason: string;
  state_since: string;
  started_at: string;
  last_activity_at: string;
  open_until: string | null;
  duration_s: number;
  models: string[];
  prompts: number | null;
  tool_calls: number | null;
  tool_errors: number | null;
  cost_usd: number | null;
  unpriced_responses: number;
  outcome: string | null;
  category: string | null;
  recording_id: string | null;
  terminal_live: boolean;
  exit_code: number | null;
}

export interface Recording {
  recording_id: string;
  session_key: string;
  command: string;
  started_at: string;
  last_output_at: string;
  ended_at: string | null;
  exit_code: number | null;
  live: boolean;
}

export interface TimelineEvent extends Tokens {
  id: string;
  number: number;
  ts: string;
  seq: number;
  kind: string;
  lane: string;
  tool: string | null;
  duration_s: number | null;
  status: EventStatus;
  session_key: string;
  agent: string;
  detail: string;
  turn_id: string | null;
  call_id: string | null;
  model: string | null;
  data: Record<string, unknown>;
  body: string | null;
  body_length: number;
  excerpt?: string;
}

export interface Bookmark {
  id: string;
  session_key: string;
  session_id: string;
  harness: string;
  agent: string;
  title: string | null;
  ts: string;
  label: string;
  event_id: string | null;
}

export interface ShipperReport {
  host: string;
  folders: {
    source: string;
    path: string;
    exists: boolean;
    files: number;
    too_old: number;
    newest_too_old: number | null;
  }[];
  skipped: { source: string; reason: string; count: number; example: string }[];
  problems: string[];
  bytes_done: number;
  bytes_total: number;
}

export interface Status {
  retention_s: number;
  drops: Record<string, number>;
  shippers: { reported_at: string; report: ShipperReport }[];
}

type Parameters = Record<string, string | number | string[]>;

const DOWNLOAD_START_MS = 60_000; // A browser may ask its user before it reads the file.

export class ApiError extends Error {
  constructor(
    message: string,
    readonly status: number,
  ) {
    super(message);
  }
}

export async function get<T>(path: string, parameters: Parameters, signal?: AbortSignal): Promise<T> {
  const query = new URLSearchParams(
    Object.entries(parameters).flatMap(([name, value]) => [value].flat().map((each) => [name, String(each)])),
  );
  return (await checked(await signedFetch(`/api/${path}?${query}`, { signal }))).json();
}

/** Change something. Every failure is an `ApiError` whose message can be shown. */
export async function send(method: "POST" | "PATCH" | "DELETE", path: string, body?: object): Promise<void> {
  const request = { method, headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  await checked(await signedFetch(`/api/${path}`, request).catch(noAnswer));
}

/** Save a file under the name that the collector gives it. A plain link could not carry the key. */
export async function download(path: string): Promise<void> {
  const response = await checked(await signedFetch(`/api/${path}`).catch(noAnswer));
  const link = document.createElement("a");
  link.download = response.headers.get("Content-Disposition")?.match(/filename="(.*)"/)?.[1] ?? "";
  link.href = URL.createObjectURL(await response.blob().catch(noAnswer));
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), DOWNLOAD_START_MS);
}

function noAnswer(): never {
  throw new ApiError("The collector is not answering. Try again when it is back.", 503);
}

async function checked(response: Response): Promise<Response> {
  if (response.ok) return response;
  if (response.status === 401) throw new ApiError("This browser is signed out.", 401);
  const { detail } = await response.json().catch(() => ({}));
  throw new ApiError(
    typeof detail === "string" ? detail : `The collector answered ${response.status}.`,
    response.status,
  );
}

export async function getAll<T>(path: string, parameters: Parameters, signal?: AbortSignal): Promise<T[]> {
  const rows: T[] = [];
  for (let cursor: string | null = ""; cursor !== null;) {
    const page: { items: T[]; next: string | null } = await get(path, { limit: 5000, ...parameters, cursor }, signal);
    rows.push(...page.items);
    cursor = page.next;
  }
  return rows;
}
