"""Who needs a person, and the webhook. Polls are made by hand, on a clock of our own."""

import json
import time
from contextlib import closing

import pytest

from agenttrail.events import Session, TimelineEvent
from agenttrail.sending.destination import Remote
from agenttrail_collector.alerts.attention import needs
from agenttrail_collector.alerts.delivery import Courier, url_id
from agenttrail_collector.alerts.notices import Notifier
from agenttrail_collector.alerts.webhook import Webhook
from agenttrail_shippers.delivery.otlp_sink import OtlpSink
from support.harnesses.logs import START, Claude, event
from support.state_events import attempts, call, exited, request, seen
from support.world import eventually

CHILD = Session("test", "child", relation="subagent", parent_id="s", root_id="s")


@pytest.fixture
def hook(new_target):
    return new_target()


def collect(world, hook, at, events=(), seconds=3, with_text=True, long_turn_s=60):
    """Start a collector, give it the events, and stop it. Return what its notices were about."""
    world.now, before = START + at, len(hook.posts)
    with world.store() as store, closing(Webhook(hook.url)) as webhook:
        notifier, courier = (
            Notifier(store, [webhook.queue], long_turn_s),
            Courier(store, webhook, "http://wall", with_text),
        )
        store.send(events)
        for _ in range(seconds):
            notifier.poll()
            courier.poll()
            world.now += 1
    return [post["notice"] for post in hook.posts[before:]]


def test_each_change_is_posted_once_across_restarts(world, hook):
    assert collect(world, hook, 0, [event("prompt", 0)]) == []
    assert collect(world, hook, 10, [seen(10, waiting=True)]) == ["waiting"]
    assert collect(world, hook, 20, [request(9.5)]) == []  # The same prompt, by a slower route.
    assert collect(world, hook, 30, [seen(28, waiting=False), seen(29, waiting=True)]) == ["waiting"]
    assert collect(world, hook, 80, [seen(35, waiting=False), *attempts(["No"] * 4, at=40)]) == ["looping"]
    assert collect(world, hook, 90, attempts(["No"], at=85)) == []
    assert collect(world, hook, 700) == ["stalled"]
    assert collect(world, hook, 710, [seen(710, process="gone")]) == ["lost"]
    assert collect(world, hook, 720, [event("prompt", 718), event("error", 719, status="error")]) == ["failed"]
    assert collect(world, hook, 730) == []


@pytest.mark.parametrize("session", ["s", CHILD], ids=["its own", "a subagent's"])
def test_six_minutes_of_retries_are_posted_once(world, hook, session):
    def failure(at):
        return event("error", at, session, status="error", data={"retried": True, "retry_at": START + at + 45})

    collect(world, hook, 0, [event("prompt", 0), call(0.5)])
    posted = {at: collect(world, hook, at, [failure(at)]) for at in range(1, 400, 45)}

    assert {at: notices for at, notices in posted.items() if notices} == {91: ["stalled"]}


def test_a_second_question_straight_after_the_first_is_posted_too(world, hook):
    assert collect(world, hook, 0, [call(0), seen(0, waiting=True)], seconds=2) == ["waiting"]
    assert collect(world, hook, 2, [seen(0.8, waiting=False), seen(0.801, waiting=True)]) == ["waiting"]


def test_a_turn_of_over_a_minute_is_posted_once_with_the_end_of_its_reply(world, hook):
    reply = event("message", 61, body="Done.\n\nShall I open a pull request?")

    assert collect(world, hook, 0, [event("prompt", 0), call(30)]) == []
    assert collect(world, hook, 61, [reply, event("turn_end", 61.1, route="hook")]) == ["finished"]
    assert collect(world, hook, 70, [event("turn_end", 65), exited(66, 0)]) == []  # By a slower route.
    assert hook.posts[0]["text"].startswith("test (test) has finished: Done. Shall I open a pull request?\n")


@pytest.mark.parametrize(
    ("events", "long_turn_s", "posted"),
    [
        ([event("prompt", 41), event("turn_end", 100)], 60, []),
        ([event("prompt", 1), event("turn_end", 2), call(95), event("turn_end", 100)], 60, []),
        ([event("prompt", 1), event("turn_end", 100)], None, []),
        ([event("prompt", 1), event("turn_end", 100, status="cancelled")], 60, []),
        ([event("prompt", 1), event("turn_end", 100, status="error")], 60, ["failed"]),
        ([event("prompt", 1, session=CHILD), event("turn_end", 100, session=CHILD)], 60, []),
        (
            [event(kind, at, turn_id="t") for kind, at in [("prompt", 1), ("prompt", 99), ("turn_end", 100)]],
            60,
            ["finished"],
        ),
        ([event("prompt", 1), event("message", 40, data={"may_end_turn": True})], 30, ["finished"]),
    ],
)
def test_which_ends_of_turns_are_posted(world, hook, events, long_turn_s, posted):
    assert collect(world, hook, 0) + collect(world, hook, 101, events, long_turn_s=long_turn_s) == posted


def test_history_is_never_posted(world, hook):
    assert collect(world, hook, 1000, [event("error", 990, "before-the-first-start", status="error")]) == []
    assert collect(world, hook, 2000, [event("error", 1600, "arrived-late", status="error")]) == []
    assert collect(world, hook, 2010, [request(2005), event("turn_end", 2008)]) == []


def test_a_state_that_the_next_route_corrects_is_not_posted(world, hook):
    assert collect(world, hook, 0, [event("prompt", 0), seen(0.5, process="gone")], seconds=1) == []
    assert collect(world, hook, 1, [event("turn_end", 0.4)]) == []


def test_an_agent_and_its_subagents_need_a_person_once_and_those_that_wait_are_first(world, hook):
    events = [
        *(call(1), seen(5, waiting=True), request(5.1, session=CHILD)),
        *(event("error", 3, "broken", status="error"), request(4, session="asking"), event("prompt", 1, "busy")),
        event("error", -2000, "long-ago", status="error"),
    ]

    assert collect(world, hook, 0) + collect(world, hook, 6, events) == ["waiting", "waiting", "failed"]
    with world.queries() as queries:
        assert [need["session_id"] for need in needs(queries, world.now)] == ["asking", "s", "broken"]


def test_a_subagents_prompt_is_not_posted_again_when_its_parents_screen_shows_it(world, hook):
    assert collect(world, hook, 0, [call(0), request(0.5, session=CHILD)]) == ["waiting"]
    assert collect(world, hook, 4, [seen(3, waiting=True)]) == []
    assert collect(world, hook, 10, [seen(8, waiting=False), seen(9, waiting=True)]) == ["waiting"]


def test_users_text_stays_text_or_is_left_out(new_world, hook):
    about = Session("test", "s", agent="<!channel>", ticket="R&D")
    for with_text in (True, False):
        collect(new_world(), hook, 0, [request(0, "echo <http://x|@here>", session=about)], with_text=with_text)

    opening, link = "&lt;!channel&gt; (test, R&amp;D) is waiting", f"\nhttp://wall/?session={about.key}"
    reason = ": Approve Bash: echo &lt;http://x|@\N{ZERO WIDTH SPACE}here&gt;"
    assert [(post["text"], post["mrkdwn"]) for post in hook.posts] == [
        (opening + reason + link, False),
        (opening + link, False),
    ]
    assert "echo" not in json.dumps(hook.posts[1])


@pytest.mark.parametrize(("statuses", "posts"), [([503, 429], 3), ([404], 1), ([None], 1)])
def test_a_post_is_repeated_only_if_it_was_turned_away_for_now(world, hook, caplog, statuses, posts):
    hook.statuses = list(statuses)

    assert len(collect(world, hook, 0, [request(0)], seconds=20) + collect(world, hook, 30)) == posts
    warnings = [record.getMessage() for record in caplog.records if record.levelname == "WARNING"]
    assert [("did not confirm" in each, "secret" in each) for each in warnings] == [(True, False)]


def test_a_notice_is_left_to_a_forwarder_only_while_it_posts_to_the_same_webhook(world, hook):
    same, other = ({"webhooks": [url_id(url)]} for url in (hook.url, f"{hook.url}/personal"))

    assert collect(world, hook, 0, [event("error", 0, "same", status="error", data=same)]) == []
    assert collect(world, hook, 10, [event("error", 10, "other", status="error", data=other)]) == ["failed"]
    assert collect(world, hook, 20, [request(20, session="same")]) == ["waiting"]  # It no longer forwards.


def test_two_collectors_post_each_notice_once_whichever_got_the_session_first(new_world, hook, new_target):
    def fail(server, name):
        with closing(OtlpSink(Remote(server.url, server.token), 86_400)) as sink:
            sink.send([TimelineEvent(Session("codex", name), "1", time.time(), "error", status="error")])

    ntfy = new_target()
    targets = {"AGENTTRAIL_WEBHOOK_URL": hook.url, "AGENTTRAIL_NOTIFY": f"ntfy://127.0.0.1:{ntfy.server_port}/topic"}
    stack = new_world().serve("collect", **targets)
    forward = {"AGENTTRAIL_FORWARD_URL": stack.url, "AGENTTRAIL_FORWARD_TOKEN": stack.token}
    local = new_world().serve("collect", AGENTTRAIL_EXPORT_TEXT="false", **targets, **forward)
    fail(local, "forwarded")
    eventually(lambda: hook.posts and ntfy.posts and any(need["notice"] for need in stack.items("attention")))
    fail(stack, "direct")  # Notices are posted in order, so a second one for the first session would come before it.
    eventually(lambda: hook.posts[-1]["session"]["session_id"] == "direct")

    posted = [(post["session"]["session_id"], post["session"]["url"].partition("/?")[0]) for post in hook.posts]
    assert posted == [("forwarded", local.url), ("direct", stack.url)]
    eventually(lambda: hook.posts[-1]["session"]["url"] in ntfy.posts[-1]["message"])
    assert [post["message"].split()[-1] for post in ntfy.posts] == [post["session"]["url"] for post in hook.posts]


def test_up_posts_a_loop_and_the_cli_and_api_give_the_same_reason(world, hook):
    server, log = world.serve(AGENTTRAIL_WEBHOOK_URL=hook.url), Claude(world.home)
    now = time.time() - START
    for at in (now + step / 100 for step in range(4)):
        log.call(at, str(at), "Bash", {"command": "make"}).result(at + 0.005, str(at), "No rule", is_error=True)

    (post,) = eventually(lambda: hook.posts)

    reason = "The same command failed 4 times: Bash: make"
    (need,) = server.items("attention")
    assert (need["state"], need["state_reason"], need["notice"]) == ("looping", reason, 1)
    assert post["text"].endswith(f"is looping: {reason}\n{server.url}/?session={need['key']}")
    assert world.run("sessions").stdout.endswith(f": {reason}\n")
