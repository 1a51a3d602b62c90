import assert from "node:assert/strict";
import { test } from "node:test";
import type { Harness, State } from "../src/api/rows";
import { overlaps, type Span } from "../src/common/span";
import type { Story } from "../src/session/story/story";
import { learnTools } from "../src/session/story/tools";
import { split, timeTurn } from "../src/session/time/split";
import { stepsOf } from "../src/session/time/steps";
import { call, decision, event, HOUR, request, result, seconds, session, span, story, subagent } from "./events";

const timeTurns = (of: Story, state: State = "idle", now = 0) =>
  of.turns.map((turn) => timeTurn(turn, of, session(state), now * 1000));

const segments = (of: Story, state?: State, now?: number) =>
  timeTurns(of, state, now).map((turn) => turn.segments.map((segment) => `${segment.phase} ${seconds(segment)}`));

/** The split in seconds, of the turns that the page would list for this range. */
function totals(of: Story, range: Span | null = null) {
  const turns = timeTurns(of).filter((turn) => !range || overlaps(turn, range));
  return Object.fromEntries(Object.entries(split(of, turns, range)).map(([phase, total]) => [phase, total / 1000]));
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
