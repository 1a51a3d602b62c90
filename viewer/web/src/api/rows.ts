// Short names for the types in schema.ts, which `make api-types` generates from the collector's OpenAPI description.

import type { components } from "./schema";

type Schemas = components["schemas"];

export type Session = Schemas["SessionRow"];
export type StateChange = Schemas["PhaseRow"];
export type ModelTotals = Schemas["ModelTotals"];
export type TimelineEvent = Schemas["EventRow"];
export type Hit = Schemas["HitRow"];
export type Outline = Schemas["Outline"];
export type Bookmark = Schemas["BookmarkRow"];
export type Clip = Schemas["RecordingRow"];
export type Frame = Schemas["FrameRow"];
export type Amounts = Schemas["Amounts"];
export type UsageRow = Schemas["UsageRow"];
export type UsageOverview = Schemas["UsageOverview"];
export type CostByKind = Schemas["CostByKind"];
export type ResponseRow = Schemas["ResponseRow"];
export type OutputRow = Schemas["OutputRow"];
export type Harness = Schemas["HarnessRow"];
export type Status = Schemas["Status"];
export type ShipperReport = Schemas["ShipperReport"];
export type LiveMessage = Schemas["LiveMessage"];
export type TerminalsMessage = Schemas["TerminalsMessage"];
export type SignInReply = Schemas["SignInReply"];

export type State = Session["state"];
export type EventKind = Schemas["OutlineColumns"]["kind"][number];
export type EventStatus = TimelineEvent["status"];
export type Tokens = Pick<Session, `${"input" | "output" | "cache_read" | "cache_write"}_tokens`>;

// It is a record so that the compiler reports a state that has been left out.
const URGENCY: Record<State, number> = {
  waiting: 0,
  looping: 1,
  stalled: 2,
  failed: 3,
  lost: 4,
  working: 5,
  idle: 6,
  ended: 7,
};

/** The most urgent first. */
export const STATES = (Object.keys(URGENCY) as State[]).sort((a, b) => URGENCY[a] - URGENCY[b]);
