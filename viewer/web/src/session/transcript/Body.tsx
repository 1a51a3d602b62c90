// An event's text. Lists carry only the start of a long one; the rest is fetched when it is asked for.

import { createContext, type ComponentChildren } from "preact";
import { useContext, useEffect, useLayoutEffect, useMemo, useState } from "preact/hooks";
import { getAll } from "../../api/client";
import type { TimelineEvent } from "../../api/rows";
import { useRerender } from "../../common/rerender";
import type { Sought } from "../reading";

const TERMINAL_CODES = /\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)|[\x00-\x08\x0e-\x1f]/g;
const LINE_CLASSES: Record<string, string> = { "+": "added", "-": "removed", "@": "hunk" };
const MOST_WHOLE_TEXTS = 100;

/** What is being searched for, within the entry that the search has gone to. */
export const Searched = createContext<Sought | null>(null);

export const stripped = (text: string) => text.replace(TERMINAL_CODES, "");
export const plain = (text: string) => <pre tabIndex={0}>{stripped(text)}</pre>;

export const diff = (text: string) => (
  <pre class="diff" tabIndex={0}>
    {stripped(text)
      .trimEnd()
      .split("\n")
      .map((line) => (
        <span class={LINE_CLASSES[line[0] ?? ""]}>
          {line}
          {"\n"}
        </span>
      ))}
  </pre>
);

// The events that have been fetched whole. They are kept here because a row loses its state when it scrolls away.
const wholes = new Map<string, TimelineEvent>();
const onFetched = new Set<() => void>();

const keyOf = (event: TimelineEvent) => `${event.session_key}/${event.id}`;

/** The collector counts code points. */
export const isCut = ({ body, body_length }: TimelineEvent) => [...(body ?? "")].length < body_length;

/** The event with all of its text, if that has been fetched. */
export function wholeOf(event: TimelineEvent): TimelineEvent {
  const whole = wholes.get(keyOf(event));
  return whole && whole.number >= event.number ? whole : event;
}

export async function fetchWhole(event: TimelineEvent): Promise<void> {
  // After a failure the button stays, and the header already reports an outage.
  const [whole] = await getAll("events", { session: event.session_key, id: [event.id] }).catch(() => []);
  if (whole) wholes.set(keyOf(event), whole);
  if (wholes.size > MOST_WHOLE_TEXTS) wholes.delete(wholes.keys().next().value!);
  onFetched.forEach((listener) => listener());
}

export function Body({ event, as }: { event: TimelineEvent; as: (text: string) => ComponentChildren }) {
  const shown = wholeOf(event);
  const cut = useMemo(() => isCut(shown), [shown]);
  const content = useMemo(() => shown.body && as(shown.body), [shown, as]);
  const rerender = useRerender();
  useLayoutEffect(() => {
    if (cut) onFetched.add(rerender);
    return () => void onFetched.delete(rerender);
  }, [cut]);
  // A text that was shown whole stays so when it changes.
  useEffect(() => void (cut && wholes.has(keyOf(event)) && fetchWhole(event)), [event.number]);
  return (
    <>
      {content && <div data-event={event.id}>{content}</div>}
      {cut && (
        <button type="button" class="more" onClick={() => fetchWhole(event)}>
          Show all {shown.body_length.toLocaleString("en")} characters
        </button>
      )}
    </>
  );
}

// Which folds the reader has opened or closed. It is kept here because a row loses its state when it scrolls away.
const openByEvent = new Map<string, boolean>();

/** A one-line row that opens. What is inside is built only then. It opens by itself when it is gone to. */
export function Fold(props: {
  event: TimelineEvent;
  summary: ComponentChildren;
  status?: string;
  open?: boolean;
  revealed: boolean;
  children: ComponentChildren;
}) {
  const key = keyOf(props.event);
  const [open, setOpen] = useState(openByEvent.get(key) ?? (props.open || props.revealed));
  const choose = (value: boolean) => {
    openByEvent.set(key, value);
    setOpen(value);
  };
  const sought = useContext(Searched);
  useLayoutEffect(() => void (props.revealed && choose(true)), [props.revealed, sought]);
  return (
    <details
      class="fold"
      data-status={props.status}
      open={open}
      onToggle={({ currentTarget }) => currentTarget.open !== open && choose(currentTarget.open)}
    >
      <summary>{props.summary}</summary>
      {open && <div class="inside">{props.children}</div>}
    </details>
  );
}
