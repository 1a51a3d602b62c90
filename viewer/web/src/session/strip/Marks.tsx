// Bookmarks on the strip: their markers above the ruler, and the list of them.

import type { Bookmark } from "../../api/rows";
import { clock } from "../../common/format";
import { under, type Editing } from "../BookmarkPopover";

const MARKER_PX = 16;
const BADGE_PX = 34;

interface Props {
  bookmarks: Bookmark[];
  go: (bookmark: Bookmark) => void;
  edit: (editing: Editing) => void;
}

export function Markers({ bookmarks, go, edit, x, width }: Props & { x: (time: number) => number; width: number }) {
  const groups: { left: number; marks: Bookmark[] }[] = [];
  for (const mark of bookmarks) {
    const left = x(Date.parse(mark.ts));
    const last = groups.at(-1);
    if (left < 0 || left > width) continue;
    if (last && left - last.left < (last.marks.length > 1 ? BADGE_PX : MARKER_PX)) last.marks.push(mark);
    else groups.push({ left, marks: [mark] });
  }
  return (
    <div class="strip-marks">
      {groups.map(({ left, marks }) => {
        const first = marks[0]!;
        const several = marks.length > 1;
        return (
          <button
            key={first.id}
            type="button"
            class={several ? "several" : undefined}
            style={{ left: `${Math.min(left - MARKER_PX / 2, width - (several ? BADGE_PX : MARKER_PX))}px` }}
            title={marks.map((mark) => `${clock(mark.ts)} ${mark.label}`).join("\n")}
            aria-label={`${several ? `${marks.length} bookmarks` : "Bookmark"}: ${marks.map((mark) => mark.label).join(", ")}`}
            onClick={() => go(first)}
            onContextMenu={(event) => {
              event.preventDefault();
              edit({ bookmark: first, ...under(event.currentTarget) });
            }}
          >
            {several ? `▼·${marks.length}` : "▼"}
          </button>
        );
      })}
    </div>
  );
}

export function MarkList({ bookmarks, go, edit }: Props) {
  return (
    <ul class="mark-list">
      {bookmarks.map((bookmark) => (
        <li key={bookmark.id}>
          <button type="button" onClick={() => go(bookmark)}>
            <time>{clock(bookmark.ts)}</time> <bdi>{bookmark.label}</bdi>
          </button>
          <button
            type="button"
            class="link"
            aria-label={`Edit ${bookmark.label}`}
            onClick={({ currentTarget }) => edit({ bookmark, ...under(currentTarget) })}
          >
            Edit
          </button>
        </li>
      ))}
    </ul>
  );
}
