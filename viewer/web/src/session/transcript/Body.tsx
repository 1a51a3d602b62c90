// An event's text. Lists carry only the start of a long one; the rest is fetched when it is asked for.

import { createContext, type ComponentChildren } from "preact";
import { useContext, useEffect, useLayoutEffect, useMemo, useState } from "preact/hooks";
import { getAll } from "../../api/client";
import type { TimelineEvent } from "../../api/rows";

const TERMINAL_CODES = /\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)|[\x00-\x08\x0e-\x1f]/g;
const LINE_CLASSES: Record<string, string> = { "+": "added", "-": "removed", "@": "hunk" };

/** What is being searched for, within the entry that the search has gone to. */
export const SearchTerms = createContext<RegExp | null>(null);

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

export function Body({ event, as }: { event: TimelineEvent; as: (text: string) => ComponentChildren }) {
  const [whole, setWhole] = useState<TimelineEvent>();
  const { body, body_length } = whole && whole.number >= event.number ? whole : event;
  const text = body ?? "";
  const fetchWhole = () =>
    getAll("events", { session: event.session_key, id: [event.id] }).then(
      ([row]) => setWhole(row),
      () => {}, // The button stays, and the header already reports an outage.
    );
  const cut = useMemo(() => [...text].length < body_length, [text, body_length]); // The collector counts code points.
  const terms = useContext(SearchTerms);
  useEffect(() => void (cut && terms && text.search(terms) < 0 && fetchWhole()), [terms]);
  return (
    <>
      {text && as(text)}
      {cut && (
        <button type="button" class="more" onClick={fetchWhole}>
          Show all {body_length.toLocaleString("en")} characters
        </button>
      )}
    </>
  );
}

// Which folds the reader has opened or closed. It is kept here because a row loses its state when it scrolls away.
const openByEvent = new Map<string, boolean>();

/** A one-line row that opens. What is inside is built only then. It opens by itself when `revealed` turns true. */
export function Fold(props: {
  event: TimelineEvent;
  summary: ComponentChildren;
  status?: string;
  open?: boolean;
  revealed: boolean;
  children: ComponentChildren;
}) {
  const key = `${props.event.session_key}/${props.event.id}`;
  const [open, setOpen] = useState(openByEvent.get(key) ?? (props.open || props.revealed));
  const choose = (value: boolean) => {
    openByEvent.set(key, value);
    setOpen(value);
  };
  useLayoutEffect(() => void (props.revealed && choose(true)), [props.revealed]);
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
