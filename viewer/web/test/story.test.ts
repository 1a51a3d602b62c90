import assert from "node:assert/strict";
import { test } from "node:test";
import type { State } from "../src/api/rows";
import type { Span } from "../src/common/span";
import { isAutomatic } from "../src/session/story/decisions";
import { rowsOf } from "../src/session/story/rows";
import { buildStory, entryAt, entryWith, outcomeOf, type Story } from "../src/session/story/story";
import { timingOf } from "../src/session/story/timing";
import { call, decision, event, HOUR, request, result, seconds, session, span, story, subagent } from "./events";

/** A line for each entry: its turn, its times and its events. */
const entries = (of: Story) =>
  of.entries.map(
    (entry) => `${entry.turn?.number ?? "no turn"}: ${seconds(entry)} ${entry.items.map((item) => item.id).join(" ")}`,
  );

const turns = (of: Story) =>
  of.turns.map((turn) => [seconds(turn), turn.closing ? "closed" : "open", turn.phantom].filter(Boolean).join(", "));

/** The timing of each call, with what is undefined left out. */
const timings = (of: Story, state: State) =>
  of.entries
    .filter((entry) => entry.call)
    .map((entry) => {
      const { progress, wait, run } = timingOf(entry, of, session(state));
      return { ...(progress && { progress }), ...(wait && { wait: seconds(wait) }), ...(run && { run: seconds(run) }) };
    });

test("a turn runs from its prompt to its end, and the session's start and end are outside it", () => {
  const built = story(
    event("session_start", 0),
    event("prompt", 1),
    event("message", 2),
    event("turn_end", 3),
    event("prompt", 10),
    event("thought", 11),
    event("message", 12),
    event("turn_end", 13),
    event("session_end", 20),
  );

  assert.deepEqual(turns(built), ["1-3, closed", "10-13, closed"]);
  assert.deepEqual(entries(built), [
    "no turn: 0-0 session_start@0",
    "1: 1-1 prompt@1",
    "1: 2-2 message@2",
    "1: 3-3 turn_end@3",
    "2: 10-10 prompt@10",
    "2: 11-11 thought@11",
    "2: 12-12 message@12",
    "2: 13-13 turn_end@13",
    "no turn: 20-20 session_end@20",
  ]);
});

test("a prompt opens a turn although the one before has no end", () => {
  const built = story(event("prompt", 0), event("message", 2), event("prompt", 9), event("message", 11));

  assert.deepEqual(turns(built), ["0-2, open", "9-11, open"]);
});

test("a prompt or a late event that names a turn joins it, and the late one does not lengthen it", () => {
  const turnId = "t";
  const built = story(
    event("prompt", 0, { turnId }),
    event("prompt", 1, { turnId }),
    event("turn_end", 4, { turnId }),
    event("message", 6, { turnId }),
  );

  assert.deepEqual(turns(built), ["0-4, closed"]);
  assert.deepEqual(entries(built), ["1: 0-0 prompt@0", "1: 1-1 prompt@1", "1: 4-4 turn_end@4", "1: 6-6 message@6"]);
});

test("a turn is as long as its end says, and takes in what happened in that time", () => {
  const built = story(event("compaction", 2), event("prompt", 3), event("turn_end", 9, { duration: 8000 }));

  assert.deepEqual(turns(built), ["1-9, closed, the agent gave no reply"]);
  assert.equal(built.turns[0]!.entries.length, 3);
});

test("a turn with no prompt starts at the notification or the command that led to it, even before it ends", () => {
  const [turnId, sender] = ["t", "harness"];
  const openings = [
    [event("command", 1, { turnId: "other" }), event("command", 2, { turnId }), event("message", 5, { turnId })],
    [event("message", 2, { turnId, sender }), event("usage", 4, { turnId }), event("message", 5, { turnId })],
    [event("message", 1, { sender }), event("message", 2, { sender }), event("message", 5)],
  ];

  for (const items of openings) assert.deepEqual(turns(story(...items)), ["2-5, open"]);
  assert.deepEqual(turns(story(event("command", 1, { turnId }), event("prompt", 5, { turnId }))), ["5-5, open"]);
});

test("a turn of only a command or a compaction needs no reply, and has its own usage", () => {
  const [first, second] = [{ turnId: "a" }, { turnId: "b" }];
  const built = story(
    event("command", 1, first),
    event("turn_end", 2, first),
    event("usage", 5, { ...second, duration: 2000 }),
    event("compaction", 6, second),
    event("turn_end", 7, second),
  );

  assert.deepEqual(turns(built), ["1-2, closed", "3-7, closed"]);
  assert.equal(entries(built)[2], "2: 5-5 usage@5");
});

test("a message from its parent opens a subagent's turn", () => {
  const fromParent = { sender: "parent" };
  const built = story(
    event("message", 0, fromParent),
    event("message", 3),
    event("message", 8, fromParent),
    event("message", 9),
  );

  assert.deepEqual(turns(built), ["0-3, open", "8-9, open"]);
});

test("parallel calls get their own results, whichever ends first", () => {
  const built = story(
    event("prompt", 0),
    call("a", 1),
    call("b", 2),
    result("b", 3),
    event("diff", 4, { callId: "a" }),
    result("a", 5),
  );

  assert.deepEqual(entries(built), [
    "1: 0-0 prompt@0",
    "1: 1-5 tool_call@1 diff@4 tool_result@5",
    "1: 2-3 tool_call@2 tool_result@3",
  ]);
  assert.deepEqual(timings(built, "idle"), [{ run: "1-5" }, { run: "2-3" }]);
});

test("without call ids, a result goes to the unfinished call of its tool", () => {
  const read = { tool: "Read" };
  const built = story(call(null, 1), call(null, 2, read), result(null, 3), result(null, 4, read), result(null, 5));

  assert.deepEqual(entries(built), [
    "1: 1-3 tool_call@1 tool_result@3",
    "1: 2-4 tool_call@2 tool_result@4",
    "1: 5-5 tool_result@5",
  ]);
});

test("a call id that is used again starts a new entry", () => {
  const built = story(call("a", 1), result("a", 2), call("a", 3), result("a", 4));

  assert.deepEqual(entries(built), ["1: 1-2 tool_call@1 tool_result@2", "1: 3-4 tool_call@3 tool_result@4"]);
});

test("usage, and an observation during a call, join the entry before without lengthening it", () => {
  const built = story(event("message", 1), event("usage", 2), event("state", 3), call("a", 4), event("state", 5));

  assert.deepEqual(entries(built), ["1: 1-1 message@1 usage@2", "1: 3-3 state@3", "1: 4-4 tool_call@4 state@5"]);
});

test("an approved call waits until the decision and runs from it, and a denied one never runs", () => {
  const built = story(
    call("a", 1),
    request("a", 2),
    decision("a", 10),
    result("a", 12),
    call("b", 13),
    request("b", 14),
    decision("b", 20, { status: "denied" }),
  );

  assert.deepEqual(timings(built, "working"), [{ wait: "2-10", run: "10-12" }, { wait: "14-20" }]);
  assert.deepEqual(
    built.entries.map((entry) => outcomeOf(entry)?.id),
    ["tool_result@12", "permission_decision@20"],
  );
});

test("a decision is automatic if its source says so, or if it does not tell and nobody was asked", () => {
  const automatic = (source: string | null, asked: boolean, route = "otlp") =>
    isAutomatic(story(...(asked ? [request("a", 1)] : []), decision("a", 2, { source, route })).entries[0]!);
  const cases = (source: string | null) => [automatic(source, false), automatic(source, true)];

  for (const source of ["config", "hook", "automatedreviewer"]) assert.deepEqual(cases(source), [true, true]);
  for (const source of ["user", "user_temporary", "human_response"]) assert.deepEqual(cases(source), [false, false]);
  for (const source of ["user_permanent", "ada", null]) assert.deepEqual(cases(source), [true, false]);
  assert.equal(automatic(null, false, "log"), false);
});

test("nobody waits for an automatic decision", () => {
  const built = story(call("a", 1), request("a", 1), decision("a", 9, { source: "hook" }), result("a", 12));

  assert.deepEqual(timings(built, "idle"), [{ wait: "9-9", run: "9-12" }]);
});

test("an approval that was not timed leaves the wait that the result records", () => {
  const built = story(call("a", 1), decision("a", 8, { source: "user" }), result("a", 9, { waited: 7000 }));

  assert.deepEqual(timings(built, "idle"), [{ wait: "1-8", run: "8-9" }]);
});

test("recorded lengths take precedence over the times of the events", () => {
  const built = story(
    call("a", 0),
    request("a", 1),
    decision("a", 9, { duration: 4000 }),
    result("a", 15, { duration: 2000 }),
    call("b", 20),
    result("b", 30, { waited: 7000, duration: 3000 }),
    call("c", 40),
    request("c", 41),
    result("c", 50, { duration: 1000 }),
  );

  assert.deepEqual(timings(built, "idle"), [
    { wait: "5-9", run: "13-15" },
    { wait: "20-27", run: "27-30" },
    { wait: "41-49", run: "49-50" },
  ]);
});

test("a result that comes hours later with no duration does not make the call hours long", () => {
  assert.deepEqual(timings(story(call("a", 1), result("a", 2 * HOUR)), "idle"), [{ run: "1-1" }]);
});

test("an unfinished call is in progress only in the latest turn of a busy session", () => {
  const built = story(
    event("prompt", 0),
    call("old", 1),
    event("prompt", 5),
    call("a", 6),
    call("b", 7),
    request("b", 8),
  );

  assert.deepEqual(timings(built, "waiting"), [
    {},
    { progress: "running", run: "6-Infinity" },
    { progress: "asking", wait: "8-Infinity" },
  ]);
  assert.deepEqual(timings(built, "lost"), [{}, {}, {}]);
});

test("a turn that ends with a call unanswered or with no reply is a phantom, unless it failed or was stopped", () => {
  const built = story(
    event("prompt", 0),
    event("message", 1),
    call("a", 2),
    event("turn_end", 3),
    event("prompt", 10),
    event("turn_end", 11),
    event("prompt", 20),
    event("turn_end", 21, { status: "error" }),
    event("prompt", 30),
    call("b", 31),
    result("b", 32),
    event("turn_end", 33, { status: "cancelled" }),
    event("prompt", 40),
    event("turn_end", 41, { route: "hook" }),
  );

  assert.deepEqual(turns(built), [
    "0-3, closed, a tool call was left unanswered",
    "10-11, closed, the agent gave no reply",
    "20-21, closed",
    "30-33, closed",
    "40-41, closed",
  ]);
});

test("an entry is found by a time, or by the present or former id of any of its events", () => {
  const built = story(event("prompt", 0), call("a", 5), result("a", 6, { firstId: "from a hook" }));
  const found = [
    entryWith(built, "tool_result@6"),
    entryWith(built, "from a hook"),
    entryAt(built, 1000),
    entryAt(built, 9000),
  ];

  assert.deepEqual(
    found.map((entry) => entry?.key),
    Array(4).fill("main/tool_call@5"),
  );
  assert.equal(entryWith(built, "absent"), undefined);
});

test("a subagent is listed under the call that started it, or else by its start, with its entries if it is open", () => {
  const main = story(
    event("prompt", 0),
    call("a", 1),
    call("b", 2),
    event("thought", 3),
    result("a", 20),
    result("b", 21, { childSessionId: "by-result" }),
    event("message", 22),
  );
  const subagents = [
    subagent("by-call", 4, 19, { spawn_call_id: "a" }),
    subagent("by-result", 5, 19),
    subagent("by-time", 6, 8),
  ];
  const family = new Map(subagents.map((each) => [each.key, each]));
  const stories = new Map([
    ["main", main],
    ["by-call", buildStory("by-call", [event("message", 19)])],
    ["by-time", buildStory("by-time", [event("message", 8)])],
  ]);
  const keys = (open: string[], range: Span | null) =>
    rowsOf("main", stories, family, open, range).map((row) => row.key);

  assert.deepEqual(keys(["by-call"], null), [
    "main/prompt@0",
    "main/tool_call@1",
    "by-call",
    "by-call/message@19",
    "main/tool_call@2",
    "by-result",
    "main/thought@3",
    "by-time",
    "main/message@22",
  ]);
  assert.deepEqual(keys([], span(10, 12)), ["main/tool_call@1", "by-call", "main/tool_call@2", "by-result"]);
});
