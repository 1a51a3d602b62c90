"""What an ACP exchange tells, alone and beside the agent's own log."""

import json

import pytest

from agenttrail_shippers.acp.agents import identify
from support.harnesses.acp import Exchange
from support.harnesses.logs import SONNET, START, Claude, Codex, Gptme, stamp
from support.harnesses.writers.gemini_cli import Gemini
from support.harnesses.writers.opencode import OpenCode


def busy_exchange():
    talk = (
        Exchange(model=f"anthropic/{SONNET}")
        .prompt(1, "Fix the büild.")
        .say(2, "Look ", "first.", kind="agent_thought_chunk")
    )
    talk.update(2, "plan", entries=[{"content": "Build", "status": "in_progress"}])
    talk.call(3, "c1", "make").ask(3, "c1").allow(8).result(10, "c1", "boom", rawOutput={"metadata": {"exit": 2}})
    change = {"type": "diff", "path": "a.py", "oldText": "old\n", "newText": "new\n"}
    talk.call(11, "c2", "edit").result(12, "c2", "", content=[change]).say(13, "Fix", "ed.").end(14)
    talk.prompt(20, "Tag it.").call(21, "c3", "git tag").ask(21, "c3").allow(24, "no").end(25)
    talk.prompt(30, "Wait.").call(31, "c4", "sleep 9").request("editor", 32, "session/cancel").end(33, "cancelled")
    return talk.prompt(40, "Again.").send("agent", 41, id=2, error={"message": "Internal error: No credit"})


def test_the_last_usage_update_gives_the_context_and_leaves_the_session_idle(world):
    talk = Exchange(model=SONNET).prompt(1, "Go.").update(2, "usage_update", used=900, size=2000).say(3, "Done.")
    talk.end(4).update(5, "usage_update", used=300, size=2000).deliver(world)
    world.now = START + 6

    assert world.session("ses_a", "context_tokens", "context_window", "state") == (300, 2000, "idle")


def test_an_exchange_gives_its_whole_story(world):
    busy_exchange().deliver(world)

    assert world.story() == [
        ("session_start", "ok", None, None, "Session started"),
        ("config", "ok", None, None, f"model: {SONNET}"),
        ("prompt", "ok", None, None, "Fix the büild."),
        ("thought", "ok", None, None, "Look first."),
        ("plan", "ok", None, None, "[>] Build"),
        ("tool_call", "ok", "bash", None, "command: make"),
        ("permission_request", "pending", "bash", None, "make"),
        ("permission_decision", "ok", "bash", 5, "make"),
        ("tool_result", "error", "bash", 2, "boom"),
        ("tool_call", "ok", "bash", None, "command: edit"),
        ("tool_result", "ok", "bash", 1, ""),
        ("diff", "ok", "bash", None, "@@ -1 +1 @@\n-old\n+new"),
        ("message", "ok", None, None, "Fixed."),
        ("turn_end", "ok", None, 13, "Turn finished"),
        ("prompt", "ok", None, None, "Tag it."),
        ("tool_call", "ok", "bash", None, "command: git tag"),
        ("permission_request", "pending", "bash", None, "git tag"),
        ("permission_decision", "denied", "bash", 3, "git tag"),
        ("tool_result", "denied", "bash", None, ""),
        ("turn_end", "ok", None, 5, "Turn finished"),
        ("prompt", "ok", None, None, "Wait."),
        ("tool_call", "ok", "bash", None, "command: sleep 9"),
        ("tool_result", "cancelled", "bash", 2, ""),
        ("turn_end", "cancelled", None, 3, "Interrupted by the user"),
        ("prompt", "ok", None, None, "Again."),
        ("error", "error", None, None, "No credit"),
        ("turn_end", "error", None, 1, "No credit"),
    ]
    facts = world.session("ses_a", "harness", "agent", "models", "input_tokens", "state")
    assert facts == ("opencode", "shop", [SONNET], None, "failed")


def test_it_makes_no_difference_where_the_streams_are_cut_or_the_reader_restarts(world, new_world):
    talk, other, saved, events = busy_exchange(), new_world(), None, []
    talk.deliver(world)
    for side, ts, line in talk.lines:
        for start in range(0, len(line), 7):
            connection = talk.connection(other, saved)
            connection.feed(side, ts, line[start : start + 7])
            events += connection.take()
            saved = json.loads(json.dumps(connection.save()))
    with other.store() as store:
        store.send(events)

    assert other.contents() == world.contents()


def test_history_that_is_replayed_and_sessions_that_are_never_used_add_nothing(world):
    Exchange().prompt(1, "First").call(2, "c1", "ls").result(3, "c1", "a.py").say(4, "One.").end(5).deliver(world)
    Exchange(session="ses_unused").say(1, "Welcome.").deliver(world)
    again = Exchange(at=10, opening="session/load").say(10, "First", kind="user_message_chunk")
    again.call(10, "c1", "ls").result(10, "c1", "a.py").say(10, "One.").prompt(11, "Second").end(12).deliver(world)

    assert [(row["prompts"], row["tool_calls"]) for row in world.sessions().values()] == [(2, 1)]
    assert (world.texts("message"), world.events(kind="tool_result")[0]["duration_s"]) == (["One."], 1)


def test_a_secret_split_between_chunks_is_masked_and_bad_lines_are_counted(world):
    talk = Exchange().prompt(1, "Go").say(2, "It is ghp_" + "a1B2" * 4, "c3D4" * 5).update(2, "novelty")
    talk.lines.append(("agent", START + 2, b"Starting up \xff\r\n\n"))
    connection = talk.send("agent", 3, method="session/update", params=[]).end(4).deliver(world)
    connection.close(START + 5, "Exited with status 0", {}, asked_to_stop=False)
    with world.store() as store:
        store.send(connection.take())

    reply, note = world.texts("message")
    assert (reply.startswith("It is"), "a1B2" in reply or "c3D4" in reply) == (True, False)
    assert note == (
        "Skipped in the exchange: line that is not a JSON-RPC message (1); message of an unexpected shape (1); "
        "unknown update 'novelty' (1)"
    )


def claude(home):
    log = Claude(home).user(1.2, "Build it. [@a.py]")
    log.reply(3, {"type": "tool_use", "id": "call-3", "name": "Bash", "input": {"command": "make"}}, stop="tool_use")
    log.user(10, [{"type": "tool_result", "tool_use_id": "call-3", "content": "ok"}]).reply(12, "Built.")
    return "@agentclientprotocol/claude-agent-acp", "main"


def codex(home):
    log = Codex(home).begin(1.2, "Build it.").script(3, "another-id", "make").output(10, "another-id", "ok")
    log.say(12, "Built.").event(12, "task_complete")
    return "codex-acp", log.id


def gemini_cli(home):
    log = Gemini(home).user(1.2, "Build it.").call(3, 10, "run_shell_command", {"command": "make"}, "ok")
    return "gemini-cli", log.reply(12, "Built.").id


def gptme(home):
    log = Gptme(home, "acp-e828acfc")
    said = [
        ("user", "Build it."),
        ("assistant", "```shell\nmake\n```"),
        ("system", "Ran command"),
        ("assistant", "Built."),
    ]
    for at, (role, content) in zip((1.2, 3, 10, 12), said, strict=True):
        log.write(role=role, content=content, timestamp=stamp(at))
    return "gptme", "acp-e828acfc"


def opencode(home):
    OpenCode(home).user(1.2, "Build it.").response(2, 10).call(3, 10, "bash", {"command": "make"}).reply(11, "Built.")
    return "OpenCode", "ses_a"


@pytest.mark.parametrize("write_log", [claude, codex, gemini_cli, gptme, opencode])
def test_beside_the_agents_log_it_adds_only_the_permission_in_either_order(new_world, write_log):
    def stored_after(*steps):
        world = new_world()
        talk = Exchange(*write_log(world.home), model="default").prompt(1, "Build it.")
        talk.call(3.1, "call-3", "make").ask(3.2, "call-3").allow(8.2).result(10.1, "call-3", "ok")
        talk.say(12.1, "Bui", "lt.").end(12.2)
        for step in steps:
            world.sync() if step == "log" else talk.deliver(world)
        [row] = world.sessions().values()
        return world.story(), [row[name] for name in ("prompts", "tool_calls", "models", "output_tokens", "state")]

    (alone, counts), (story, joined_counts) = stored_after("log"), stored_after("log", "acp")
    assert (story, joined_counts) == stored_after("acp", "log") == stored_after("acp", "log", "acp")
    assert joined_counts == counts
    assert [row[:2] for row in story if not row[0].startswith("permission")] == [row[:2] for row in alone]
    assert [(row[0], row[3]) for row in story if row[0].startswith("permission")] == [
        ("permission_request", None),
        ("permission_decision", 5),
    ]


@pytest.mark.parametrize(
    ("name", "command", "harness"),
    [
        ("", ["npx", "-y", "@zed-industries/claude-code-acp"], "claude-code"),
        ("", ["/usr/bin/python3", "/home/claude/my_agent.py"], "my-agent"),
        ("Goose Agent", ["goose", "--provider", "claude"], "goose-agent"),
    ],
)
def test_the_harness_is_known_by_its_name_or_its_program(name, command, harness):
    assert identify(name, command).harness == harness


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"rawOutput": {"metadata": {"exit": 2}}}, 2),
        ({"rawOutput": {"exit_code": 3}}, 3),
        ({"_meta": {"terminal_exit": {"exit_code": 4}}}, 4),
        ({"rawOutput": {"exit_code": 0}}, 0),
        ({"rawOutput": {"exit_code": "3"}}, None),
    ],
)
def test_an_exit_code_is_found_in_any_harness_place_whatever_the_agents_name(world, fields, code):
    talk = Exchange("An adapter").prompt(1, "Go").call(2, "c1", "make").result(3, "c1", "out", **fields)
    connection = talk.connection(world)
    for line in talk.lines:
        connection.feed(*line)

    [result] = [event for event in connection.take() if event.kind == "tool_result"]
    assert (result.typed_data["exit_code"], result.status) == (code, "error" if code else "ok")
