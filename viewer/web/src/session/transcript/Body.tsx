// An event's text. Lists carry only the start of a long one; the rest is fetched when it is asked for.

import { createContext, type ComponentChildren } from "preact";
import { useContext, useEffect, useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { getAll } from "../../api/client";
import type { TimelineEvent } from "../../api/rows";
import { kept } from "../../common/place";
import { useRerender } from "../../common/rerender";
import { stripped } from "../../common/terminalCodes";
import type { Reading } from "../reading";

const LINE_CLASSES: Record<string, string> = { "+": "added", "-": "removed", "@": "hunk" };
const MOST_WHOLE_TEXTS = 100;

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
const wantedWhole = () => kept<Record<string, boolean>>("whole texts", {});
const onFetched = new Set<() => void>();

const keyOf = (event: TimelineEvent) => `${event.session_key}/${event.id}`;

/** The collector counts code points. */
export const isCut = ({ body, body_length }: TimelineEvent) => [...(body ?? "")].length < body_length;

/** The event with all of its text, if that has been asked for and fetched. */
export function wholeOf(event: TimelineEvent): TimelineEvent {
  const whole = wholes.get(keyOf(event));
  return whole && wantedWhole()[keyOf(event)] && whole.number >= event.number ? whole : event;
}

export async function fetchWhole(event: TimelineEvent): Promise<void> {
  wantedWhole()[keyOf(event)] = true;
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
  // A text that was shown whole stays so, when it changes too, and its box stays scrolled as far as it was.
  const key = keyOf(event);
  const scrolled = kept<Record<string, number>>("scrolled texts", {});
  const box = useRef<HTMLDivElement>(null);
  const awaited = cut && !!wantedWhole()[key];
  useEffect(() => void (awaited && fetchWhole(event)), [event.number]);
  const ownBox = () => box.current?.querySelector(":scope > pre");
  useLayoutEffect(() => void (scrolled[key] && !awaited && ownBox()?.scrollTo(0, scrolled[key])), [awaited]);
  const onScrollCapture = () => awaited || (scrolled[key] = ownBox()?.scrollTop ?? 0);
  return (
    <>
      {content && (
        <div ref={box} data-event={event.id} onScrollCapture={onScrollCapture}>
          {content}
        </div>
      )}
      {cut && (
        <button type="button" class="more" onClick={() => fetchWhole(event)}>
          Show all {shown.body_length.toLocaleString("en")} characters
        </button>
      )}
    </>
  );
}

/** Which folds the reader has opened or closed. A row would lose that when it scrolls away. */
export const Folds = createContext<Pick<Reading, "opened" | "setOpen">>({ opened: {}, setOpen: () => {} });

/** A one-line row that opens. What is inside is built only then. */
export function Fold(props: {
  event: TimelineEvent;
  summary: ComponentChildren;
  status?: string;
  open?: boolean;
  children: ComponentChildren;
}) {
  const key = keyOf(props.event);
  const { opened, setOpen } = useContext(Folds);
  const open = opened[key] ?? !!props.open;
  return (
    <details
      class="fold"
      data-status={props.status}
      open={open}
      onToggle={({ currentTarget }) => currentTarget.open !== open && setOpen([key], currentTarget.open)}
    >
      <summary>{props.summary}</summary>
      {open && <div class="inside">{props.children}</div>}
    </details>
  );
}
