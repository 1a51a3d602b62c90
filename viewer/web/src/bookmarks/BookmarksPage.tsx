// Every session's bookmarks, the latest moment first.

import { Fragment } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { send } from "../api/client";
import type { Bookmark } from "../api/rows";
import { dayAndClock, plural } from "../common/format";
import { useListKeys } from "../common/keys";
import { useBookmarks } from "../api/hooks";
import { Problem, SearchField } from "../common/parts";
import { PlaceMenus } from "../common/rows/PlaceMenus";
import { grouped, groupingIn, passesPlaces, Place } from "../common/rows/places";
import { Link, momentPath, useTitle } from "../common/router";
import { missingFrom, termsOf } from "../search/matches";

const MAX_LABEL = 200;

function Item({ bookmark }: { bookmark: Bookmark }) {
  const [mode, setMode] = useState<"Rename" | "Delete" | null>(null);
  const [error, setError] = useState<string>();
  const item = useRef<HTMLLIElement>(null);
  const opened = useRef(false);
  useLayoutEffect(() => {
    if (!(opened.current ||= !!mode)) return;
    item.current!.querySelector<HTMLElement>(mode ? "input, .cancel" : "a")!.focus();
    item.current!.querySelector("input")?.select();
  }, [mode]);
  const close = () => {
    setMode(null);
    setError(undefined);
  };

  const submit = async (event: SubmitEvent) => {
    event.preventDefault();
    const path = `bookmarks/${encodeURIComponent(bookmark.id)}`;
    const field = item.current!.querySelector("input");
    const next = item.current!.nextElementSibling ?? item.current!.previousElementSibling;
    try {
      await (field ? send("PATCH", path, { label: field.value }) : send("DELETE", path));
    } catch (failure) {
      return setError((failure as Error).message);
    }
    if (field) close();
    else next?.querySelector("a")?.focus();
  };

  return (
    <li ref={item} onKeyDown={(event) => event.key === "Escape" && close()}>
      <form onSubmit={submit}>
        <div>
          {mode === "Rename" ? (
            <input aria-label="Label" defaultValue={bookmark.label} maxLength={MAX_LABEL} required />
          ) : (
            <Link href={momentPath(bookmark.session_key, bookmark.ts)}>{bookmark.label || "(no label)"}</Link>
          )}
          <p class="muted">
            <time dateTime={bookmark.ts}>{dayAndClock(bookmark.ts)}</time> · <bdi>{bookmark.agent}</bdi> ·{" "}
            <Place row={bookmark} />
            {(bookmark.repository || bookmark.branch) && " · "}
            {bookmark.harness} · <bdi>{bookmark.title ?? bookmark.session_id}</bdi>
          </p>
        </div>
        {mode ? (
          <span key="open">
            <button class={mode === "Delete" ? "link danger" : "link"}>
              {mode === "Delete" ? "Delete for good" : "Save"}
            </button>
            <button type="button" class="link cancel" onClick={close}>
              Cancel
            </button>
          </span>
        ) : (
          <span key="closed">
            {(["Rename", "Delete"] as const).map((action) => (
              <button
                type="button"
                class="link"
                aria-label={`${action} ${bookmark.label}`}
                onClick={() => setMode(action)}
              >
                {action}
              </button>
            ))}
          </span>
        )}
      </form>
      <Problem message={error} />
    </li>
  );
}

export function BookmarksPage({ query }: { query: URLSearchParams }) {
  const { data, error } = useBookmarks();
  const all = data ?? [];
  const text = query.get("q") ?? "";
  const terms = termsOf(text);
  const shown = all.toReversed().filter((bookmark) => {
    const { label, title, agent, harness, session_id, repository, branch, host } = bookmark;
    const haystack = [label, title, agent, harness, session_id, repository, branch, host].join(" ");
    return passesPlaces(bookmark, query) && !missingFrom(haystack, terms).length;
  });
  useTitle("Bookmarks");
  useListKeys(".bookmark-list a");

  return (
    <main class="bookmarks-page">
      <div class="heading">
        <h1>Bookmarks</h1>
        {all.length > 0 && (
          <p class="muted">
            {shown.length < all.length && `${shown.length} of `}
            {plural(all.length, "bookmark")} · a session is kept past the retention for as long as it has one
          </p>
        )}
      </div>
      <Problem message={error} />
      {all.length > 0 && (
        <div class="filters" role="search">
          <SearchField query={query} label="Filter bookmarks" placeholder="Search labels, sessions, agents…" />
          <PlaceMenus rows={all} query={query} />
        </div>
      )}
      {shown.length > 0 ? (
        grouped(shown, groupingIn(query), (bookmark) => bookmark).map(([name, members]) => (
          <Fragment key={name}>
            {name && <h2 class="group-name">{name}</h2>}
            <ol class="bookmark-list">
              {members.map((bookmark) => (
                <Item key={bookmark.id} bookmark={bookmark} />
              ))}
            </ol>
          </Fragment>
        ))
      ) : all.length > 0 ? (
        <p class="nothing muted">No bookmark matches.</p>
      ) : (
        data && (
          <p class="nothing muted">
            No bookmarks yet. In a session, right-click an event or press <kbd>b</kbd> to mark the moment.
          </p>
        )
      )}
    </main>
  );
}
