// Request the opened session's outline before the rest of the script runs, so that the collector works meanwhile.

import { get } from "../../api/client";
import { loadHarnesses } from "../../api/harnesses";
import type { Outline } from "../../api/rows";
import { placeOf } from "../../common/router";

const { place, id } = placeOf(location.pathname);
let pending = place === "sessions" ? get("outline", { session: id, after: 0 }).catch(() => undefined) : undefined;
if (place === "sessions") loadHarnesses().catch(() => undefined); // The outline waits for them too.

/** Only the first call can get the outline, which may be a moment old by then. */
export async function takeEarlyOutline(session: string): Promise<Outline | undefined> {
  const outline = session === id ? pending : undefined;
  pending = undefined;
  return outline;
}
