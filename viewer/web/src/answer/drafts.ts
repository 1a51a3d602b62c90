// A reply that is being written. It is kept in the browser's storage until the bridge has written it, or it is erased.

import { readStored, writeStored } from "../common/stored";
import { Signal, useSignal } from "./signal";

const PREFIX = "agenttrail.draft.";

/** The drafts that this page has read or changed, by run. They are here too because storage may be off or full. */
const drafts = new Signal(new Map<string, string>());

function draftOf(run: string): string {
  if (!drafts.value.has(run)) drafts.value.set(run, readStored(PREFIX + run) ?? "");
  return drafts.value.get(run)!;
}

export const useDraft = (run: string | null) => useSignal(drafts, () => (run ? draftOf(run) : ""));

export function setDraft(run: string, text: string): void {
  writeStored(PREFIX + run, text || null);
  drafts.set(drafts.value.set(run, text));
}

/** What was typed while the reply was on its way stays. */
export function dropSent(run: string, sent: string): void {
  if (draftOf(run).startsWith(sent)) setDraft(run, draftOf(run).slice(sent.length));
}

addEventListener("storage", ({ key, newValue }) => {
  if (key?.startsWith(PREFIX)) drafts.set(drafts.value.set(key.slice(PREFIX.length), newValue ?? ""));
});
