// What is said around the buttons: how an attempt ended, and how to turn answering on.

import type { Device } from "./device/device";
import { NeedsHttps } from "./device/PairingNote";
import type { Offer } from "./offers";
import { forget, type Attempt } from "./sending";

const BIDIRECTIONAL = /[\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]/g;
const FAILURES = { refused: "Nothing was sent.", partial: "Only a part was sent.", unknown: "It may have been sent." };

/** Such a control could make a command read as another. */
export const literal = (text: string) =>
  text.replace(BIDIRECTIONAL, (mark) => `⟨U+${mark.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}⟩`);

/** Whether the screen has gone on to a question other than the one that an attempt was for. */
export const asksAnother = (now: Offer | null | undefined, then: Offer) =>
  !!now?.question && now.question.text !== then.question?.text;

function success({ offer, choice }: Attempt, now: Offer | null | undefined): string {
  if (choice.action !== "answer") return choice.action === "reply" ? "Sent." : "Interrupted.";
  const isAnotherOpen = now?.action === "answer" ? now.showing !== offer.showing : asksAnother(now, offer);
  return `Answered “${literal(offer.question!.options[choice.option]!)}”${isAnotherOpen ? " to the previous question" : ""}.`;
}

export function Report({ attempt, offer }: { attempt: Attempt | undefined; offer: Offer | null | undefined }) {
  const outcome = attempt?.outcome;
  const failure = outcome && outcome.outcome !== "written" && FAILURES[outcome.outcome];
  if (!attempt) return null;
  if (!failure)
    return (
      <p role="status" class={outcome ? "written" : "muted"}>
        {outcome ? success(attempt, offer) : "Sending…"}
      </p>
    );
  return (
    <div class="problem">
      <p role="alert">
        <b>{failure}</b> {outcome.reason}
      </p>
      <button type="button" aria-label="Close this message" onClick={() => forget(attempt)}>
        ✕
      </button>
    </div>
  );
}

export function HowToTurnOn({ verb, device, isControlled }: { verb: string; device: Device; isControlled: boolean }) {
  const pair = <code>agenttrail pair</code>;
  if (isControlled)
    return (
      <p class="muted">
        {device.is === "insecure" ? (
          <NeedsHttps />
        ) : (
          <>
            To {verb} from this browser, run {pair} and open its link.
          </>
        )}
      </p>
    );
  return (
    <p class="muted">
      To {verb} here, start it with <code>agenttrail run --control</code>
      {device.is !== "paired" && <> and run {pair}</>}.
    </p>
  );
}
