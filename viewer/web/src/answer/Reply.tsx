// The box for a message to an idle agent.

import { setDraft } from "./drafts";
import type { Offer } from "./offers";
import { SteadyButton } from "./SteadyButton";

interface Props {
  run: string;
  draft: string;
  /** It is null unless this browser can reply at this moment. */
  offer: Offer | null;
  isUnderWay: boolean;
  onFocus: (isFocused: boolean) => void;
  onSend: () => void;
  onTooSoon: () => void;
}

function obstacle(draft: string, offer: Offer | null): string | undefined {
  if (!offer) return "It takes no reply at the moment. Your draft is kept.";
  if (!offer.multiline && draft.trimEnd().includes("\n")) return "This program takes only one line.";
  const excess = new TextEncoder().encode(draft).length - offer.reply_bytes;
  return excess > 0 ? `That is ${excess.toLocaleString()} bytes too long.` : undefined;
}

export function Reply({ run, draft, offer, isUnderWay, onFocus, onSend, onTooSoon }: Props) {
  const why = obstacle(draft, offer);
  const isOff = isUnderWay || !!why || !draft.trim();
  const sendByKey = (event: KeyboardEvent) => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey) || event.isComposing) return;
    event.preventDefault();
    if (!isOff && !event.repeat) onSend();
  };
  return (
    <>
      <div class="reply">
        <textarea
          aria-label="Reply"
          placeholder="Reply"
          title="Ctrl+Enter sends it"
          dir="auto"
          rows={1}
          value={draft}
          onInput={(event) => setDraft(run, event.currentTarget.value)}
          onKeyDown={sendByKey}
          onFocus={() => onFocus(true)}
          onBlur={() => onFocus(false)}
        />
        <SteadyButton meaning={offer?.showing ?? ""} isOff={isOff} onPress={onSend} onTooSoon={onTooSoon}>
          Send
        </SteadyButton>
      </div>
      {why && draft && <p class="muted">{why}</p>}
    </>
  );
}
