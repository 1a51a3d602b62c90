// Ask for the opened session's outline before the rest of the script runs, so that the two take their time together.

import { get } from "../../api/client";
import type { Outline } from "../../api/rows";
import { placeOf } from "../../common/router";

const { place, id } = placeOf(location.pathname);
let asked = place === "sessions" ? get("outline", { session: id, after: 0 }).catch(() => undefined) : undefined;

/** The answer is given once, and may be a moment old. */
export function earlyOutline(session: string): Promise<Outline | undefined> | undefined {
  const answer = session === id ? asked : undefined;
  asked = undefined;
  return answer;
}
