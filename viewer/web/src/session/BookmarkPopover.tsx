// The popover in which a bookmark is made, renamed or deleted.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { send } from "../api/client";
import type { Bookmark } from "../api/rows";
import { clock, words } from "../common/format";
import { Problem } from "../common/parts";
import { gist, opening, useDetails } from "./story/details";
import { leadItem, type Entry } from "./story/story";

const OPENING_CHARACTERS = 40;
const LONGEST_LABEL = 200;
const MARGIN_PX = 8;

/** What is being bookmarked or changed, and where on the screen to ask. */
export type Editing = { x: number; y: number } & ({ entry: Entry } | { bookmark: Bookmark });

/** A place just under an element. */
export function under(element: Element): { x: number; y: number } {
  const { left, top, height } = element.getBoundingClientRect();
  return { x: left, y: top + Math.min(height, 36) };
}

export function BookmarkPopover({ editing, close }: { editing: Editing; close: () => void }) {
  const box = useRef<HTMLDialogElement>(null);
  const input = useRef<HTMLInputElement>(null);
  const entry = "entry" in editing ? editing.entry : undefined;
  const bookmark = "bookmark" in editing ? editing.bookmark : undefined;
  const item = entry && leadItem(entry);
  const event = useDetails(entry?.session ?? "", item ? [item] : [])(item);
  const suggested = bookmark?.label ?? (event ? opening(gist(event), OPENING_CHARACTERS) || words(event.kind) : "");
  const [typed, setTyped] = useState<string | null>(null);
  const [sending, setSending] = useState(false);
  const [problem, setProblem] = useState<string>();
  const label = typed ?? suggested;

  useLayoutEffect(() => {
    const before = document.activeElement as HTMLElement;
    const { style, offsetWidth, offsetHeight } = box.current!;
    style.left = `${Math.max(MARGIN_PX, Math.min(editing.x, innerWidth - offsetWidth - MARGIN_PX))}px`;
    style.top = `${Math.max(MARGIN_PX, Math.min(editing.y, innerHeight - offsetHeight - MARGIN_PX))}px`;
    input.current!.focus();
    return () => before?.focus({ preventScroll: true });
  }, []);
  useLayoutEffect(() => void (typed === null && input.current!.select()), [suggested]);
  useLayoutEffect(() => {
    const outside = ({ target }: Event) => box.current?.contains(target as Node) || close();
    addEventListener("pointerdown", outside, true);
    return () => removeEventListener("pointerdown", outside, true);
  }, []);

  const attempt = (...request: Parameters<typeof send>) => {
    setSending(true);
    send(...request).then(close, (error) => {
      setProblem(error.message);
      setSending(false);
    });
  };
  const path = `bookmarks/${encodeURIComponent(bookmark?.id ?? "")}`;
  const save = (submit: Event) => {
    submit.preventDefault();
    if (sending) return;
    if (!label.trim()) return setProblem("Give the bookmark a label.");
    if (!entry) return attempt("PATCH", path, { label });
    const ts = new Date(entry.start).toISOString();
    attempt("POST", "bookmarks", { session: entry.session, ts, label, event_id: item!.id });
  };
  const onKeyDown = (key: KeyboardEvent) => {
    if (key.key === "Escape" && !key.isComposing) {
      key.preventDefault();
      close();
    }
  };
  return (
    <dialog open ref={box} class="bookmark-popover" aria-label="Bookmark" onKeyDown={onKeyDown}>
      <form onSubmit={save}>
        <p>
          <span class="flag">▼</span> Bookmark at {clock(entry?.start ?? bookmark!.ts)}
        </p>
        <input
          ref={input}
          aria-label="Label"
          dir="auto"
          maxLength={LONGEST_LABEL}
          value={label}
          onInput={(change) => setTyped(change.currentTarget.value)}
        />
        <Problem message={problem} />
        <div>
          {bookmark && (
            <button type="button" class="delete" onClick={() => sending || attempt("DELETE", path)}>
              Delete
            </button>
          )}
          <button type="button" onClick={close}>
            Cancel
          </button>
          <button type="submit" class="primary">
            Save
          </button>
        </div>
      </form>
    </dialog>
  );
}
