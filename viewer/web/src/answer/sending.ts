// Sign what a person chose, post it once, and keep what the bridge reported. Nothing is queued or tried again.

import { ApiError, get } from "../api/client";
import type { components } from "../api/schema";
import { signedFetch } from "../signIn/key";
import { checkDevice } from "./device/device";
import { sign, type Identity } from "./device/vault";
import { dropSent } from "./drafts";
import type { Offer } from "./offers";
import { Signal, useSignal } from "./signal";

const SIGNED_PREFIX = "agenttrail control 1\n";
const LIFE_MS = 5000;
const REPORT_WAIT_MS = 8000;
const SHOWN_MS = 60_000;
const TOO_SLOW = "The collector did not answer within 5 s.";
const NO_REPORT = "The collector did not report back. Look at the terminal before you try again.";

type Outcome = components["schemas"]["Outcome"];
export type Choice = { action: "answer"; option: number } | { action: "reply"; text: string } | { action: "interrupt" };

export interface Attempt {
  /** The offer that was on the page at the click. */
  offer: Offer;
  choice: Choice;
  /** There is none while it is under way. */
  outcome?: Outcome;
}

/** The latest of each run. */
const attempts = new Signal(new Map<string, Attempt>());

export const useAttempt = (run: string | null) => useSignal(attempts, (all) => all.get(run ?? ""));

export function forget(attempt: Attempt): void {
  if (attempts.value.get(attempt.offer.run) !== attempt) return;
  attempts.value.delete(attempt.offer.run);
  attempts.set(attempts.value);
}

function report(attempt: Attempt): void {
  attempts.set(attempts.value.set(attempt.offer.run, attempt));
  if (attempt.outcome) setTimeout(() => forget(attempt), SHOWN_MS);
}

const refused = (reason: string): Outcome => ({ outcome: "refused", reason });

async function digest(text: string): Promise<string> {
  const hash = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(text));
  return [...new Uint8Array(hash)].map((byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** One clock stands still while a phone sleeps, and the other can be set back. */
function stopwatch(): () => number {
  const [steady, wall] = [performance.now(), Date.now()];
  return () => Math.max(performance.now() - steady, Date.now() - wall);
}

async function signed({ run, showing, question }: Offer, choice: Choice, identity: Identity): Promise<object> {
  const elapsed = stopwatch();
  const { ticket } = await get("control/{run}/ticket", { run }, AbortSignal.timeout(LIFE_MS));
  const within_ms = Math.floor(LIFE_MS - elapsed());
  if (within_ms <= 0) throw new Error(TOO_SLOW);
  const seen = choice.action === "answer" && {
    question: await digest(question!.text),
    label: question!.options[choice.option],
  };
  const typed = choice.action === "reply" && { text: choice.text.trimEnd() };
  const message = JSON.stringify({ run, showing, ticket, within_ms, ...choice, ...seen, ...typed });
  return { device: identity.id, message, signature: await sign(identity, SIGNED_PREFIX + message) };
}

/** Only the bridge can say that it wrote, and only the bridge or a refusal by the collector that it did not. */
async function post(run: string, body: object): Promise<Outcome> {
  const response = await signedFetch(`/api/control/${encodeURIComponent(run)}`, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(REPORT_WAIT_MS),
  });
  if (response.ok) return response.json();
  if (response.status >= 500) throw new Error(NO_REPORT);
  if (response.status === 403) checkDevice();
  const { detail } = await response.json().catch(() => ({}));
  return refused(typeof detail === "string" ? detail : `The collector answered ${response.status}.`);
}

export async function send(offer: Offer, choice: Choice, identity: Identity): Promise<void> {
  if (isUnderWay(attempts.value.get(offer.run))) return;
  report({ offer, choice });
  const outcome = await signed(offer, choice, identity).then(
    (body) => post(offer.run, body).catch((): Outcome => ({ outcome: "unknown", reason: NO_REPORT })),
    (error) => refused(error instanceof ApiError ? error.message : TOO_SLOW),
  );
  if (choice.action === "reply" && outcome.outcome === "written") dropSent(offer.run, choice.text);
  report({ offer, choice, outcome });
}

export const isUnderWay = (attempt: Attempt | undefined) => !!attempt && !attempt.outcome;

/** Say that a click came too soon to count. */
export function ignore(offer: Offer, choice: Choice): void {
  const reason = "The buttons had only just changed or moved. Look again, and then press.";
  if (!isUnderWay(attempts.value.get(offer.run))) report({ offer, choice, outcome: refused(reason) });
}
