// Requests to the JSON API. A route's parameters and reply have the types that the OpenAPI description gives them.

import { signedFetch } from "../signIn/key";
import type { paths } from "./schema";

type JsonOperation = { responses: { 200: { content: { "application/json": unknown } } } };

/** The API's GET operations, by their paths after `/api/`. */
type Operations = {
  [Path in keyof paths as Path extends `/api/${infer Name}` ? Name : never]: Extract<paths[Path]["get"], JsonOperation>;
};
type Route = keyof Operations;
type OrEmpty<T> = [NonNullable<T>] extends [never] ? {} : NonNullable<T>;
type Parameters<R extends Route> = OrEmpty<Operations[R]["parameters"]["query"]> &
  OrEmpty<Operations[R]["parameters"]["path"]>;
export type Reply<R extends Route> = Operations[R]["responses"][200]["content"]["application/json"];

/** What a route that gives a list has in it. */
export type RowOf<R extends Route> = Reply<R> extends Page<infer Row> ? Row : never;

interface Page<Row> {
  items: Row[];
  next: string | null;
}

export const LARGE_PAGE = 5000;
const DOWNLOAD_START_MS = 60_000; // A browser may ask its user before it reads the file.

export class ApiError extends Error {
  constructor(
    message: string,
    readonly status: number,
  ) {
    super(message);
  }
}

/** A parameter goes into the path if the route has a `{place}` for it, and into the query otherwise. */
function addressOf(route: string, parameters: object): string {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(parameters)) {
    if (route.includes(`{${name}}`)) route = route.replace(`{${name}}`, encodeURIComponent(value));
    else for (const each of [value ?? []].flat()) query.append(name, String(each));
  }
  return `/api/${route}?${query}`;
}

export async function get<R extends Route>(
  route: R,
  parameters: Parameters<R>,
  signal?: AbortSignal,
): Promise<Reply<R>> {
  return (await checked(await signedFetch(addressOf(route, parameters), { signal }))).json();
}

/** Fetch every page of a list. */
export async function getAll<R extends Route>(
  route: R,
  parameters: Parameters<R>,
  signal?: AbortSignal,
): Promise<RowOf<R>[]> {
  const rows: RowOf<R>[] = [];
  let cursor: string | null = null;
  do {
    const page = (await get(route, { limit: LARGE_PAGE, ...parameters, cursor }, signal)) as Page<RowOf<R>>;
    rows.push(...page.items);
    cursor = page.next;
  } while (cursor !== null);
  return rows;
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
