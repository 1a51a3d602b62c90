// What the collector says of each harness. It does not change while a page is open, so it is fetched once.

import { get } from "./client";
import { LONG_PAUSE_MS, useLive } from "./live";
import type { Harness } from "./rows";

let pending: Promise<Harness[]> | undefined;

export function loadHarnesses(): Promise<Harness[]> {
  pending ??= get("harnesses", {}).then(
    (page) => page.items,
    (error) => {
      pending = undefined; // The next call asks again.
      throw error;
    },
  );
  return pending;
}

/** It is empty until they have loaded. */
export function useHarnesses(): Harness[] {
  return useLive("harnesses", loadHarnesses, LONG_PAUSE_MS).data ?? [];
}
