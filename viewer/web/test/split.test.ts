import assert from "node:assert/strict";
import { test } from "node:test";
import type { Harness, State, StateChange } from "../src/api/rows";
import type { Span } from "../src/common/span";
import type { Story } from "../src/session/story/story";
import { learnTools } from "../src/session/story/tools";
import { pausesOf, subagentWork } from "../src/session/time/pauses";
import { percentages, type Work } from "../src/session/time/segments";
import { split, timeTurn } from "../src/session/time/split";
import { stepsOf } from "../src/session/time/steps";
import { call, decision, event, HOUR, request, result, seconds, session, span, story, subagent } from "./events";

const timeTurns = (of: Story, state: State = "idle", now = 0) =>
  of.turns.map((turn) => timeTurn(turn, of, session(state), now * 1000));

const segments = (of: Story, state?: State, now?: number) =>
  timeTurns(of, state, now).map((turn) => turn.segments.map((segment) => `${segment.phase} ${seconds(segment)}`));

/** The split in seconds. */
function totals(of: Story, range: Span | null = null, background: Work[] = []) {
  const turns = timeTurns(of);
  const shares = split(turns, pausesOf(of, turns, background), range);
  return Object.fromEntries(Object.entries(shares).map(([phase, total]) => [phase, total / 1000]));
}

const THREE_TURNS = story(
  event("prompt", 0),
  call("a", 2),
  call("b", 3),
  request("b", 4),
  result("a", 6),
  decision("b", 9),
  result("b", 12),
  event("message", 14),
  event("turn_end", 15),
  event("prompt", 45),
  event("message", 49),
  event("turn_end", 50),
  event("prompt", HOUR),
  call("c", HOUR + 1),
  result("c", HOUR + 8),
  event("turn_end", HOUR + 10),
);

test("what no call covers is the model's time", () => {
  const built = story(event("prompt", 0), call("a", 2), result("a", 5), event("message", 8), event("turn_end", 9));

  assert.deepEqual(segments(built), [["model 0-2", "tools 2-5", "model 5-9"]]);
  assert.deepEqual(totals(built), { model: 6, tools: 3, person: 0, away: 0 });
});

test("parallel calls count once", () => {
  const built = story(
    event("prompt", 0),
    call("a", 1),
    call("b", 2),
    call("c", 3),
    result("c", 4),
    result("a", 6),
    result("b", 8),
    event("turn_end", 10),
  );

  assert.deepEqual(segments(built), [["model 0-1", "tools 1-8", "model 8-10"]]);
});

test("a wait for a person takes precedence over a call that runs meanwhile", () => {
  assert.deepEqual(segments(THREE_TURNS)[0], ["model 0-2", "tools 2-4", "person 4-9", "tools 9-12", "model 12-15"]);
});

test("a denied call has a wait and no run", () => {
  const denied = { status: "denied" } as const;
  const built = story(
    event("prompt", 0),
    call("a", 1),
    request("a", 1),
    decision("a", 7, denied),
    result("a", 8, denied),
    event("turn_end", 9),
  );

  assert.deepEqual(segments(built), [["model 0-1", "person 1-7", "model 7-9"]]);
});

test("a tool that only asks a question takes the person's time", (context) => {
  learnTools([{ tool_families: {}, question_tools: "^ask$" } as Harness]);
  context.after(() => learnTools([]));
  const built = story(event("prompt", 0), call("a", 1, { tool: "Ask" }), result("a", 8), event("turn_end", 9));

  assert.deepEqual(segments(built), [["model 0-1", "person 1-8", "model 8-9"]]);
});

test("an unfinished call or question lasts until now while the session is busy, and takes no time after that", () => {
  const running = story(event("prompt", 0), call("a", 2));
  const asking = story(event("prompt", 0), call("a", 2), request("a", 3));

  assert.deepEqual(segments(running, "working", 60), [["model 0-2", "tools 2-60"]]);
  assert.deepEqual(segments(asking, "waiting", 60), [["model 0-3", "person 3-60"]]);
  assert.deepEqual(segments(running, "lost", 60), [["model 0-2"]]);
});

test("a long silence within a turn is nobody's time, but a long call is the tools'", () => {
  const silent = story(event("prompt", 0), event("thought", 5), event("message", HOUR), event("turn_end", HOUR + 1));
  const slow = story(
    event("prompt", 0),
    call("a", 5),
    result("a", HOUR, { duration: (HOUR - 5) * 1000 }),
    event("turn_end", HOUR + 1),
  );

  assert.deepEqual(segments(silent), [["model 0-5", "away 5-3600", "model 3600-3601"]]);
  assert.deepEqual(segments(slow), [["model 0-5", "tools 5-3600", "model 3600-3601"]]);
});

test("a short pause before a prompt is a wait for a person, and a long one is idle", () => {
  assert.deepEqual(totals(THREE_TURNS), { model: 5 + 5 + 3, tools: 5 + 7, person: 5 + 30, away: HOUR - 50 });
});

test("a range counts only the time within it", () => {
  assert.deepEqual(totals(THREE_TURNS, span(3, 47)), { model: 3 + 2, tools: 1 + 3, person: 5 + 30, away: 0 });
});

test("the shares add up to the length of each turn, and of any range within the session", () => {
  const sum = (shares: Record<string, number>) => Object.values(shares).reduce((total, share) => total + share);
  const times = [0, 1, 4, 7, 15, 20, 45, 48, 100, HOUR, HOUR + 5, HOUR + 10];

  assert.deepEqual(
    timeTurns(THREE_TURNS).map((turn) => sum(turn.totals)),
    [15_000, 5000, 10_000],
  );
  for (const start of times)
    for (const end of times.filter((time) => time >= start))
      assert.equal(sum(totals(THREE_TURNS, span(start, end))), end - start, `from ${start} to ${end}`);
});

test("a subagent that its call waits for is a step of its own, and adds nothing to the call's time", () => {
  const built = story(event("prompt", 0), call("a", 2), result("a", 30), event("message", 33), event("turn_end", 34));
  const steps = stepsOf(timeTurns(built)[0]!, [subagent("helper", 3, 29, { spawn_call_id: "a" })]);

  assert.deepEqual(
    steps.map((step) => `${step.subagent?.key ?? step.phase} ${seconds(step)}`),
    ["model 0-2", "tools 2-30", "helper 3-29", "model 30-34"],
  );
  assert.deepEqual(totals(built), { model: 6, tools: 28, person: 0, away: 0 });
});

test("the model's steps are the harness's own requests if it timed every one", () => {
  const stepsWith = (duration: number | null) => {
    const built = story(
      event("prompt", 0),
      event("usage", 4, { duration: 3000 }),
      event("message", 8),
      event("usage", 9, { duration }),
    );
    return stepsOf(timeTurns(built)[0]!, []).map(seconds);
  };

  assert.deepEqual(stepsWith(2000), ["1-4", "7-9"]);
  assert.deepEqual(stepsWith(null), ["0-9"]);
});

/** Two turns of 10 s each, with these events in the 90 s between them. */
const around = (...items: Parameters<typeof story>) =>
  story(
    event("prompt", 0, { turnId: "first" }),
    event("turn_end", 10, { turnId: "first" }),
    ...items,
    event("prompt", 100),
    event("turn_end", 110),
  );

test("a compaction between turns is the model's time, however the harness shows its length", () => {
  const own = { turnId: "own" };
  const compactions = [
    [event("command", 20, own), event("compaction", 50, { duration: 30_000, turnId: "first" })],
    [event("command", 20, own), event("compaction", 50, own)],
    [event("usage", 50, { duration: 30_000 }), event("compaction", 50)],
    [event("compaction", 50), event("usage", 50, { duration: 30_000 })],
    [event("compaction", 50, own), event("turn_end", 50, { ...own, duration: 30_000 })],
  ];

  for (const items of compactions)
    assert.deepEqual(totals(around(...items)), { model: 50, tools: 0, person: 60, away: 0 });
});

test("an earlier command does not date a compaction that was not timed", () => {
  const first = { turnId: "first" };
  const built = around(event("command", 20, first), event("compaction", 50, first));

  assert.deepEqual(totals(built), { model: 20, tools: 0, person: 90, away: 0 });
});

test("a compaction after the last turn counts, and so does the wait for it", () => {
  const built = story(event("prompt", 0), event("turn_end", 10), event("compaction", 50, { duration: 30_000 }));

  assert.deepEqual(totals(built), { model: 40, tools: 0, person: 10, away: 0 });
});

test("a person's own command is the tools' time, whether or not the harness makes a turn of it", () => {
  const alone = around(event("command", 50, { duration: 30_000 }));
  const asTurn = around(event("command", 49, { duration: 25_000 }), event("turn_end", 50, { duration: 30_000 }));

  for (const built of [alone, asTurn]) assert.deepEqual(totals(built), { model: 20, tools: 30, person: 60, away: 0 });
});

test("a subagent in the background is the tools' time while it works, and a person's while it waits for one", () => {
  const history = Object.entries({
    5: "working",
    20: "waiting",
    30: "working",
    40: "ended",
    60: "working",
    900: "ended",
  });
  const changes = history.map(([at, state]) => ({ state, since: new Date(+at * 1000).toISOString() }) as StateChange);
  const work = subagentWork(subagent("counter", 5, 70), changes, 0);
  const notified = story(
    event("prompt", 0),
    event("turn_end", 10),
    event("message", 70.5, { sender: "harness" }),
    event("message", 80),
  );

  assert.deepEqual(work.map(seconds), ["5-20", "20-30", "30-40", "60-70"]);
  assert.deepEqual(totals(notified, null, work), { model: 20, tools: 30, person: 10, away: 20 });
  assert.deepEqual(totals(around(), null, work), { model: 20, tools: 30, person: 60, away: 0 });
});

test("a subagent that is still at work after the last turn counts until now", () => {
  const changes = [{ state: "working", since: new Date(5000).toISOString() } as StateChange];
  const work = subagentWork(subagent("counter", 5, 7, { state: "working" }), changes, 60_000);
  const built = story(event("prompt", 0), event("turn_end", 10));

  assert.deepEqual(totals(built, null, work), { model: 10, tools: 50, person: 0, away: 0 });
});

test("turns whose recorded lengths overlap keep them, and each moment still counts once", () => {
  const built = story(
    event("prompt", 0),
    event("turn_end", 10),
    event("prompt", 11),
    event("turn_end", 20, { duration: 15_000 }),
  );

  assert.deepEqual(timeTurns(built).map(seconds), ["0-10", "5-20"]);
  assert.deepEqual(totals(built), { model: 20, tools: 0, person: 0, away: 0 });
});

test("the percentages add up to 100", () => {
  assert.deepEqual(percentages([1, 1, 1]), [34, 33, 33]);
  assert.deepEqual(percentages([335, 335, 330]), [34, 33, 33]);
  assert.deepEqual(percentages([0, 2, 1]), [0, 67, 33]);
  assert.deepEqual(percentages([0, 0, 0]), [0, 0, 0]);
});
