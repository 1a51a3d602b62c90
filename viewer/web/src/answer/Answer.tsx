// Answer an agent's question, reply to it or interrupt it, or else say how that can be turned on.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Session, State } from "../api/rows";
import { device } from "./device/device";
import { useDraft } from "./drafts";
import { useIsClaimedByAnother, useOffer, type Offer } from "./offers";
import { Reply } from "./Reply";
import { ignore, isUnderWay, send, useAttempt, type Choice } from "./sending";
import { useSignal } from "./signal";
import { SteadyButton } from "./SteadyButton";
import { asksAnother, HowToTurnOn, literal, Report } from "./wording";

const CLAIMED = "Another run also shows this session, so it is not certain where a reply would go.";

interface Props {
  session: Session;
  /** The terminal that shows the session, unless it has gone on to another. */
  recording: string | null;
  /** The state of the agent, which is a subagent's while that needs a person. */
  state: State;
  /** Whether there is room to explain more than a waiting agent needs. */
  isRoomy?: boolean;
}

function QuestionText({ question }: { question: NonNullable<Offer["question"]> }) {
  const text = useRef<HTMLPreElement>(null);
  // A card that was scrolled down to the last question's buttons would hide the start of this one.
  useLayoutEffect(() => text.current!.closest("article, .reader > .answer")?.scrollTo(0, 0), [question.text]);
  return (
    <>
      <pre ref={text}>{literal(question.text)}</pre>
      {question.is_masked && (
        <p class="warning">A part of it is masked as a secret. Only its own terminal shows that.</p>
      )}
      {question.is_cut && <p class="warning">It is cut: this is not all of it.</p>}
    </>
  );
}

export function Answer({ session, recording, state, isRoomy }: Props) {
  const region = useRef<HTMLElement>(null);
  const self = useSignal(device, (now) => now);
  const offer = useOffer(recording);
  const isClaimed = useIsClaimedByAnother(session.key, recording) && offer?.action === "reply";
  const attempt = useAttempt(recording);
  const draft = useDraft(recording);
  const [isTyping, setTyping] = useState(false);

  const isPaired = self.is === "paired";
  const action = isPaired && offer && !isClaimed ? offer.action : null;
  const question = offer?.question;
  const verb = question || state === "waiting" ? "answer" : isRoomy && state === "idle" ? "reply" : null;
  const isKnown = offer !== null && self.is !== "unknown";
  const needsTurningOn = verb && isKnown && !(offer && isPaired) && !question?.is_password;
  const whyNot = isPaired && isClaimed ? CLAIMED : verb && !needsTurningOn && offer?.why_not;
  const hasBox = !!recording && (action === "reply" || !!draft || isTyping);
  if (!(question || action || hasBox || attempt || needsTurningOn || whyNot)) return null;

  const act = (choice: Choice) => {
    // The button is about to go, and the keyboard's focus would go with it.
    const focused = document.activeElement;
    if (focused?.matches("button") && region.current!.contains(focused)) region.current!.focus({ preventScroll: true });
    if (offer && self.is === "paired") send(offer, choice, self.identity);
  };
  const button = (choice: Choice, label: string) => (
    <SteadyButton
      meaning={JSON.stringify([offer!.run, offer!.showing, question, choice])}
      isOff={isUnderWay(attempt)}
      onPress={() => act(choice)}
      onTooSoon={() => ignore(offer!, choice)}
    >
      {label}
    </SteadyButton>
  );
  return (
    <section ref={region} class="answer" aria-label={`Answer ${session.agent}`} tabIndex={-1}>
      {question && (
        <div role="group" aria-label="Question" class="question">
          <QuestionText question={question} />
          {action === "answer" && !question.is_password && (
            <>
              <p class="more-below" aria-hidden>
                ↓ Scroll for the rest, and the options
              </p>
              <div class="options">
                {question.options.map((label, option) => button({ action, option }, literal(label)))}
              </div>
            </>
          )}
        </div>
      )}
      {hasBox && (
        <Reply
          run={recording}
          draft={draft}
          offer={action === "reply" ? offer! : null}
          isUnderWay={isUnderWay(attempt)}
          onFocus={setTyping}
          onSend={() => act({ action: "reply", text: draft })}
          onTooSoon={() => ignore(offer!, { action: "reply", text: draft })}
        />
      )}
      {action === "interrupt" && <div class="interrupt">{button({ action }, "Interrupt")}</div>}
      {needsTurningOn && <HowToTurnOn verb={verb} device={self} isControlled={!!offer} />}
      {whyNot && (!attempt || asksAnother(offer, attempt.offer)) && <p class="muted">{whyNot}</p>}
      <Report {...{ attempt, offer }} />
    </section>
  );
}
