"""A forgotten session leaves none of its text in our files, is not stored again, and still counts in the totals."""

import subprocess

import pytest

from agenttrail.bookmarks import Bookmark
from agenttrail.errors import AgenttrailError, Unavailable
from agenttrail.events import Session, Tokens
from agenttrail_cli.wiring.forgetting import Forgetter
from support.exports import drain, export, exporter
from support.harnesses.logs import SONNET, START, Claude, event
from support.spending import spent
from support.stack.receivers import Gateway, Loki, Tempo
from support.terminals.programs import Recording
from support.world import COMMAND, eventually

MAIN = Session("claude-code", "0199aaaa-0000-4000-8000-000000000001")


def forget(world, reference):
    with world.store() as store:
        return Forgetter(store).forget(reference)


def write_logs(world):
    """The open call and the title stay in the parser's saved state."""
    Claude(world.home, MAIN.id, agent="a1").turn(3, "Look in zanzibar")
    Claude(world.home, "other").turn(0, "Visit timbuktu")
    return Claude(world.home, MAIN.id).turn(0, "Visit zanzibar").call(2, "c", "Bash", {"command": "ls zanzibar"})


def test_nothing_of_it_is_left_but_its_spending_and_others_are_untouched(world):
    write_logs(world)
    world.sync()
    with world.store() as store:
        Recording(store, "rec").link(0, MAIN).screen(1, "zanzibar on the screen")
        store.send(
            [event("config", 0, Session("terminal", "rec"), route="terminal", data={"title": "claude zanzibar"})]
        )
        store.send([event("config", 1, MAIN, route="terminal", data={"replaces": Session("terminal", "rec").key})])
        store.receive([], {}, bookmarks=[Bookmark(MAIN, "b", START, "zanzibar!", START)])
    before, other = spent(world), world.events("other")
    told = forget(world, MAIN.id[:8])

    assert [told[name] for name in ("subagents", "recordings", "bookmarks", "exported_to")] == [1, 1, 1, []]
    assert ([*world.sessions()], world.events("other"), spent(world)) == (["other"], other, before)
    assert [word in world.stored_text() for word in (b"zanzibar", b"program rec", b"timbuktu")] == [False, False, True]


@pytest.mark.parametrize("checkpoints_are_lost", [False, True])
def test_it_is_not_stored_again_when_its_log_grows_or_all_logs_are_read_again(world, checkpoints_are_lost):
    log = write_logs(world)
    world.sync()
    before = spent(world)
    forget(world, MAIN.id)
    if checkpoints_are_lost:
        (world.data / "checkpoints.db").unlink()
    log.user(9, "More zanzibar")
    world.settings = {"retention": "30d"}
    world.sync()

    assert ([*world.sessions()], world.search("zanzibar"), spent(world)) == (["other"], [], before)
    assert checkpoints_are_lost or b"zanzibar" not in world.stored_text()


def test_what_other_routes_send_later_only_counts(world):
    with world.store() as store:
        store.send([event("prompt", body="zanzibar")])
        Forgetter(store).forget("s")
        usage = event("usage", 5, model=SONNET, tokens=Tokens(1, 7), route="otlp")
        late_subagent = Session("test", "late", relation="subagent", parent_id="s", root_id="s")
        store.send([event("prompt", 4, body="zanzibar"), usage, event("message", 6, late_subagent, body="zanzibar")])
        store.receive([], {}, bookmarks=[Bookmark(Session("test", "s"), "b", START, "zanzibar", START)])

    assert (world.sessions(), spent(world), b"zanzibar" in world.stored_text()) == ({}, {"s": 7}, False)


@pytest.mark.parametrize("is_forked_first", [True, False])
def test_a_fork_keeps_its_own_work_and_does_not_bring_the_history_back(world, is_forked_first):
    origin = Claude(world.home).turn(0, "Visit zanzibar")
    world.sync()
    if not is_forked_first:
        forget(world, "main")
    fork = Claude(world.home, "fork").copy_of(origin, lambda record: {}).turn(10, "Visit timbuktu")
    world.sync()
    if is_forked_first:
        forget(world, "main")
    fork.turn(20, "Go on")
    world.settings = {"retention": "30d"}
    world.sync()

    assert (world.texts("prompt"), spent(world)) == (["Visit timbuktu", "Go on"], {"main": 5, "fork": 10})
    assert b"zanzibar" not in world.stored_text()


def test_a_terminal_that_showed_other_sessions_too_keeps_their_parts(world):
    first, second, third = (Session("test", name) for name in ("first", "second", "third"))
    with world.store() as store:
        recording = Recording(store).link(0, first).screen(1, "one").link(10, second).screen(11, "two")
        Forgetter(store).forget("second")
        recording.screen(12, "two again").link(20, third).screen(21, "three").end(22)

    assert [world.search(word) for word in ("one", "two", "three")] == [["one"], [], ["three"]]
    with world.queries() as queries:
        assert [clip.session_key for clip in queries.recordings.clips()] == [first.key, third.key]
        assert [each.frame.rows for each in queries.recordings.frames(1)] == [[(0, "one")], [(0, "three")]]


def test_a_subagent_is_forgotten_only_with_its_session(world):
    write_logs(world)
    world.sync()

    with pytest.raises(AgenttrailError, match=f"Forget that session, {MAIN.id}"):
        forget(world, "a1")


def test_it_says_where_it_was_exported(world):
    write_logs(world)
    world.sync()
    with Loki() as loki:
        export(world, "loki", loki.url)

    told = forget(world, MAIN.id)["consequences"]
    assert "It was already exported to Loki, and that cannot be recalled." in told
    assert "A file that you exported it to is not deleted." in told


@pytest.mark.parametrize(("name", "receiver"), [("loki", Loki), ("tempo", Tempo), ("forward", Gateway)])
def test_a_request_that_waits_for_its_endpoint_goes_without_it(world, name, receiver):
    for session, place in (("gone", "zanzibar"), ("kept", "timbuktu")):
        Claude(world.home, session).user(0, "Go").call(1, session, "Bash", {"command": place}).result(2, session, "")
    world.sync()
    world.now += 120
    with receiver() as endpoint, exporter(world, name, endpoint.url) as each, pytest.MonkeyPatch.context() as patch:
        patch.setattr(each, "_send", lambda queued: (_ for _ in ()).throw(Unavailable("It is down.")))
        with pytest.raises(Unavailable):
            drain(each)
        assert b"zanzibar" in b"".join(queued.request.body for queued in each.ledger.all_queued())
        forget(world, "gone")
        waiting = b"".join(queued.request.body for queued in each.ledger.all_queued())
        patch.undo()
        drain(each)

    assert (b"timbuktu" in waiting, b"zanzibar" in waiting, b"zanzibar" in world.stored_text()) == (True, False, False)


def test_the_command_asks_and_works_beside_a_running_collector(world):
    write_logs(world)
    server = world.serve("up")
    eventually(lambda: len(server.items("sessions")) == 3)
    refused = world.run("forget", MAIN.id, status=1)
    asking = world.spawn([*COMMAND, "forget", MAIN.id], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    output, _ = asking.communicate("y\n")

    assert ("Nothing was deleted" in refused.stderr, "1 subagent" in output, asking.returncode) == (True, True, 0)
    assert [row["session_id"] for row in server.items("sessions")] == ["other"]
    assert b"zanzibar" not in world.stored_text()
    assert server.client.post("/api/forget", params={"session": "other"}).json()["session_id"] == "other"
    assert server.client.post("/api/forget", params={"session": "other"}).status_code == 404
    assert b"timbuktu" not in world.stored_text()
