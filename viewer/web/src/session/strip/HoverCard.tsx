import { useLayoutEffect, useState } from "preact/hooks";
import type { TimelineEvent } from "../../api/rows";
import { clock, dollars, duration, plural, tokenBreakdown, words } from "../../common/format";
import { useNow } from "../../common/rerender";
import { stripped } from "../../common/terminalCodes";
import { gist, opening, useDetails } from "../story/details";
import { outcomeOf } from "../story/story";
import type { Glyph } from "./glyphs";
import { SHAPES } from "./shapes";

const DELAY_MS = 80;
const WIDTH_PX = 240;
const MARGIN_PX = 8;
const BODY_CHARACTERS = 120;
const OUTCOMES = { ok: "succeeded", error: "failed", denied: "denied", cancelled: "cancelled", pending: "pending" };

function subtitle({ shape, item, entry }: Glyph, event: TimelineEvent): string {
  const { lane, label } = SHAPES[shape]!;
  const joined = (...parts: unknown[]) => parts.filter(Boolean).join(" · ");
  const outcome = outcomeOf(entry);
  if (lane === "Tools")
    return joined(item.tool, outcome ? OUTCOMES[outcome.status] : shape === "running" ? shape : "no result");
  if (lane === "Permissions")
    return joined(item.tool, shape !== "asked" ? shape : (entry.decision?.status ?? "no answer recorded"));
  switch (item.kind) {
    case "prompt":
      return joined("From a person", entry.turn && `turn ${entry.turn.number}`);
    case "message":
    case "thought":
      return joined(
        item.sender ? `From the ${item.sender}` : "From the agent",
        event.model,
        plural(event.body_length, "character"),
      );
    case "turn_end":
      return entry.turn?.phantom ? `${label}: ${entry.turn.phantom}` : label;
    case "error":
      return joined(
        event.data.retried ? "Retried" : "Not retried",
        event.data.http_status && `HTTP ${event.data.http_status}`,
      );
    case "usage":
      return joined(event.model, item.cost !== null && dollars(item.cost)) || label;
    case "command":
      return joined(event.data.device ? event.detail : label, OUTCOMES[item.status]);
    default:
      return (event.body && event.detail) || label;
  }
}

/** The delay before it shows starts when it is mounted, so give it a new `key` for each glyph. */
export function HoverCard({ glyph, x, y }: { glyph: Glyph; x: number; y: number }) {
  const { item, entry, shape } = glyph;
  const [due, setDue] = useState(false);
  useLayoutEffect(() => {
    const timer = setTimeout(() => setDue(true), DELAY_MS);
    return () => clearTimeout(timer);
  }, []);
  const { lane } = SHAPES[shape]!;
  const other =
    lane === "Tools" ? outcomeOf(entry) : lane === "Permissions" ? (entry.call ?? entry.request) : undefined;
  const details = useDetails(entry.session, other ? [item, other] : [item]);
  const event = details(item);
  const related = details(other);
  const now = useNow();
  if (!due || !event) return null;

  const output = lane === "Tools" && other !== item && related?.body ? ` → ${related.reason ?? related.body}` : "";
  const content =
    item.kind === "usage" ? tokenBreakdown(event) : gist((lane === "Permissions" && related) || event) + output;
  const text = [...opening(stripped(content), BODY_CHARACTERS + 1)];
  const length = glyph.end === Infinity ? now - glyph.start : (lane === "Tools" ? entry.result : item)?.duration;
  const left = Math.max(MARGIN_PX, Math.min(x - WIDTH_PX / 2, innerWidth - WIDTH_PX - MARGIN_PX));
  return (
    <div class="hover-card" role="tooltip" style={{ left: `${left}px`, top: `${y}px`, width: `${WIDTH_PX}px` }}>
      <p class="kind">
        <b>{words(item.kind)}</b> <time>{clock(item.ts)}</time>
      </p>
      <p class="subtitle">{subtitle(glyph, event)}</p>
      <p class="excerpt" dir="auto">
        {text.length > BODY_CHARACTERS ? `${text.slice(0, BODY_CHARACTERS - 1).join("")}…` : text.join("")}
      </p>
      <p class="when">
        <span>{typeof length === "number" && duration(length / 1000)}</span>{" "}
        <span>{duration(Math.max(1, Math.round((now - item.ts) / 1000))).replace(".0", "")} ago</span>
      </p>
    </div>
  );
}
