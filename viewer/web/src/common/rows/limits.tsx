// How full a session's context is, and how much of its subscription's limits is used.

import type { Session } from "../../api/rows";
import { compact, dayAndMinute, duration } from "../format";
import { useNow } from "../rerender";
import "./limits.css";

type Limit = Session["limits"][number];

const HIGH_PERCENT = 80;
const FULL_PERCENT = 95;

function Gauge({ percent }: { percent: number }) {
  const level = percent >= FULL_PERCENT ? "full" : percent >= HIGH_PERCENT ? "high" : undefined;
  return (
    <>
      <span class="gauge" data-level={level} aria-hidden="true">
        <i style={{ width: `${Math.min(100, percent)}%` }} />
      </span>
      {percent > 0 && percent < 1 ? "<1" : Math.round(percent)}%
    </>
  );
}

/** The size of the context, with a percentage only if its window is known. */
export function ContextFill({ tokens, window }: { tokens: number; window: number | null }) {
  const exact = tokens.toLocaleString("en");
  if (!window) return <span title={`${exact} tokens. The window is not reported.`}>{compact(tokens)} tokens</span>;
  return (
    <span title={`${exact} of ${window.toLocaleString("en")} tokens`}>
      <Gauge percent={(100 * tokens) / window} /> · {compact(tokens)} of {compact(window)}
    </span>
  );
}

const limitName = ({ name, window_minutes }: Limit) =>
  [name, window_minutes && duration(window_minutes * 60), "limit"].filter(Boolean).join(" ");

const currentLimits = (session: Session, now: number) =>
  session.limits.filter((limit) => !limit.resets_at || Date.parse(limit.resets_at) > now);

function LimitUse({ limit, now }: { limit: Limit; now: number }) {
  const resets = limit.resets_at;
  const title = `As reported on ${dayAndMinute(limit.reported_at)}.${resets ? ` It resets on ${dayAndMinute(resets)}.` : ""}`;
  return (
    <span title={title}>
      <Gauge percent={limit.used_percent} />
      {resets && ` · resets in ${duration(Math.ceil((Date.parse(resets) - now) / 60_000) * 60)}`}
    </span>
  );
}

/** The limits, as further items of the header's list of facts. */
export function LimitFacts({ session }: { session: Session }) {
  const now = useNow();
  return (
    <>
      {currentLimits(session, now).map((limit) => (
        <div>
          <dt>{limitName(limit)}</dt>
          <dd>
            <LimitUse limit={limit} now={now} />
          </dd>
        </div>
      ))}
    </>
  );
}

/** The context and the limits, as a card shows them. */
export function Gauges({ session, now }: { session: Session; now: number }) {
  const limits = currentLimits(session, now);
  if (session.context_tokens === null && !limits.length) return null;
  return (
    <div class="gauges muted">
      {session.context_tokens !== null && (
        <span>
          context <ContextFill tokens={session.context_tokens} window={session.context_window} />
        </span>
      )}
      {limits.map((limit) => (
        <span>
          {limitName(limit)} <LimitUse limit={limit} now={now} />
        </span>
      ))}
    </div>
  );
}
