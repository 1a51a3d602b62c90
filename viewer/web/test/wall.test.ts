import assert from "node:assert/strict";
import { test } from "node:test";
import type { Session } from "../src/api/rows";
import type { InboxItem } from "../src/api/useInbox";
import { agentsOf, inPlace } from "../src/wall/agents";
import { HEADING_PX, inColumns, planFor, TILE_PX } from "../src/wall/list/columns";
import { tellApart } from "../src/wall/namesakes";
import { lastWords } from "../src/wall/wording";

const NOW = Date.parse("2026-01-10T00:00:00Z");
const ago = (seconds: number) => new Date(NOW - seconds * 1000).toISOString();
const row = (key: string, more: Partial<Session> = {}) =>
  ({
    key,
    root_key: key,
    agent: "a",
    state: "working",
    state_since: ago(9),
    last_activity_at: ago(9),
    ...more,
  }) as Session;
const item = (session: Session, group: InboxItem["group"]) => ({ ...session, group, notice: null });
const slots = (...sessions: Session[]) => agentsOf(sessions, [], NOW).map((agent) => ({ agent, heading: "" }));

test("a row that is newer than the inbox decides its group", () => {
  const [answered, dismissed] = [row("answered", { state: "waiting" }), row("dismissed", { state: "stalled" })];
  const rows = [
    row("asking", { state: "waiting" }),
    { ...dismissed, dismissed: true },
    row("answered", { state_since: ago(1) }),
  ];
  const agents = agentsOf(rows, [item(answered, "waiting"), item(dismissed, "trouble")], NOW);
  assert.deepEqual(
    agents.map(({ place, group }) => `${place} ${group}`),
    ["asking waiting", "answered rest", "dismissed rest"],
  );
});

test("an unread session stays, but leaves its terminal to the one that followed it", () => {
  const ended = { recording_id: "tty", state: "ended" } as const;
  const rows = [
    row("new", { recording_id: "tty", terminal_live: true }),
    row("unread", { ...ended, unread: true }),
    row("read", ended),
  ];
  assert.deepEqual(
    agentsOf(rows, [], NOW).map(({ session, recording }) => [session.key, recording]),
    [
      ["unread", null],
      ["new", "tty"],
    ],
  );
});

test("during a hold, a session that joins a terminal keeps its slot, and a forgotten one leaves a gap", () => {
  const fresh = slots(row("new"), row("joins", { recording_id: "tty" }));
  const held = inPlace(slots(row("joins"), row("forgotten")), fresh, () => undefined);
  assert.deepEqual(
    held.map(({ agent, isVacant }) => (isVacant ? null : agent.place)),
    [null, "tty", "new"],
  );
});

test("fifty agents fit in any number of repositories, and more scroll without losing one", () => {
  for (const count of [50, 200])
    for (let repositories = 1; repositories <= 40; repositories++) {
      const items = Array.from({ length: count }, (_, at) => ({
        heading: `${Math.floor((at * repositories) / count)}`,
      }));
      const plan = planFor(items, 747, 790);
      const columns = inColumns(items, plan);
      const heights = columns.map((runs) =>
        runs.reduce((sum, run) => sum + HEADING_PX + run.members.length * TILE_PX[plan.lines], 0),
      );
      assert.equal(Math.max(...heights) <= 790, count === 50);
      assert.deepEqual(
        columns.flat().flatMap((run) => run.members),
        items,
      );
    }
});

test("namesakes are told apart by the first label that differs in what is shown of it", () => {
  const tags = (...labels: Partial<Session>[]) => [
    ...tellApart(labels.map((more, at) => row(`abcd${at}f`, more))).values(),
  ];
  assert.deepEqual(tags({ repository: "shop" }, { repository: "blog" }), []);
  assert.deepEqual(tags({ branch: "main" }, { branch: "fix" }), ["main", "fix"]);
  assert.deepEqual(tags({ branch: "main", host: "x" }, { branch: "main", host: "y" }), ["x", "y"]);
  assert.deepEqual(tags({ agent: "reconciliation-worker-1" }, { agent: "reconciliation-worker-2" }), [
    "…tion-worker-1",
    "…tion-worker-2",
  ]);
  assert.deepEqual(tags({}, {}), ["#abcd0", "#abcd1"]);
});

test("a reply's last words are its last sentence that has any", () => {
  assert.equal(lastWords("I changed cart.py. Shall I push, e.g. to main?\n```\n"), "Shall I push, e.g. to main?");
  assert.equal(lastWords("テストは通りました。マージしますか？"), "マージしますか？");
  assert.equal(lastWords(null), "");
});
