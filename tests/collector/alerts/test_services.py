"""Notices through Apprise, against a mock ntfy on loopback."""

import json
import socket
import subprocess
import sys
import threading
import time
from contextlib import closing

import pytest

from agenttrail.errors import AgenttrailError
from agenttrail.events import Session
from agenttrail_collector.alerts.delivery import Courier
from agenttrail_collector.alerts.messages import Message
from agenttrail_collector.alerts.notices import Notifier
from agenttrail_collector.alerts.services import services
from agenttrail_shippers.settings import load_settings
from support.harnesses.logs import START, Claude, event
from support.state_events import request
from support.world import eventually

TOPIC = "secret-topic"


@pytest.fixture
def ntfy(new_target):
    server = new_target()
    server.url = f"ntfy://127.0.0.1:{server.server_port}/{TOPIC}"
    return server


@pytest.fixture
def dead_url():
    with socket.socket() as held:  # It is bound, and refuses connections.
        held.bind(("127.0.0.1", 0))
        yield f"ntfy://user:secret-word@127.0.0.1:{held.getsockname()[1]}/{TOPIC}"


def warnings(caplog):
    """Pytest also captures Apprise's own, which reach no handler of ours. The tests of commands check that."""
    return [record.getMessage() for record in caplog.records if record.name.startswith("agenttrail")]


def collect(world, urls, events, seconds=20):
    world.now = START
    with world.store() as store:
        targets = services(urls)
        workers = [Notifier(store, [each.queue for each in targets])]
        workers += [Courier(store, each, "https://wall", with_text=True) for each in targets]
        store.send(events)
        for _ in range(seconds):
            for worker in workers:
                worker.poll()
            world.now += 1


def test_a_notice_says_who_asks_what_and_a_tap_opens_that_agent(world, ntfy):
    about = Session("test", "s", agent="shop")
    collect(world, [ntfy.url, ntfy.url], [request(0, "echo @here [a](http://x)", session=about)])

    link, gap = f"https://wall/?session={about.key}", "\N{ZERO WIDTH SPACE}"
    message = f"Approve Bash: echo @{gap}here [a]{gap}(http://x)\n{link}"
    assert ntfy.posts == [{"topic": TOPIC, "title": "shop (test) is waiting", "message": message}]
    assert {name: value for name, value in ntfy.headers[0].items() if name.startswith("X-")} == {"X-Click": link}


def test_no_control_in_a_name_or_a_command_changes_how_a_notice_reads(world, ntfy):
    about = Session("test", "s", agent="a\u202eb\nc\x07")
    collect(world, [ntfy.url], [request(0, "rm \u202etxt.exe", session=about)])

    [post] = ntfy.posts
    assert post["title"] == "a⟨U+202E⟩b c (test) is waiting"
    assert post["message"].startswith("Approve Bash: rm ⟨U+202E⟩txt.exe\n")


@pytest.mark.parametrize(("statuses", "posts"), [([503, 429], 3), ([403], 1), ([None], 1)])
def test_a_notice_is_repeated_only_if_it_was_turned_away_for_now(world, ntfy, caplog, statuses, posts):
    ntfy.statuses = list(statuses)
    collect(world, [ntfy.url], [request(0)])

    assert (len(ntfy.posts), ["secret" in each for each in warnings(caplog)]) == (posts, [False])


def test_a_url_with_two_topics_is_not_repeated_for_the_sake_of_one(world, ntfy):
    ntfy.statuses = [503]
    collect(world, [f"{ntfy.url}/other"], [request(0)])

    assert sorted(post["topic"] for post in ntfy.posts) == ["other", TOPIC]


def test_a_target_that_is_down_is_tried_again_and_doubles_no_other(world, ntfy, dead_url, caplog):
    collect(world, [dead_url, ntfy.url], [request(0), event("error", 0, "broken", status="error")])

    assert [post["title"] for post in ntfy.posts] == ["test (test) is waiting", "test (test) has failed"]
    assert warnings(caplog) == [
        "URL 1 of notify (ntfy) did not confirm a notice (no connection). It will be tried again."
    ]


def test_markup_is_escaped_for_a_service_that_renders_plain_text(ntfy):
    (service,) = services([f"mmost://127.0.0.1:{ntfy.server_port}/{'a' * 26}"])

    assert service.send(Message("waiting", "*a*", "`b` <c>", "https://wall/?session=1")) is None
    assert ntfy.posts[0]["text"] == "\\*a\\*\r\n\\`b\\` \\<c\\>\nhttps://wall/?session=1"


@pytest.mark.parametrize(
    ("url", "fault"),
    [
        ("secret-topic", "does not begin with a service"),
        ("nfty://127.0.0.1/secret", "begins with nfty://"),
        ("https://127.0.0.1/secret", "goes in webhook_url"),
        ("tgram://secret", "cannot use the rest"),
        ("ntfy://user:secret@127.0.0.1:9/", "cannot use the rest"),
    ],
)
def test_a_wrong_url_is_named_by_its_place_and_not_quoted(ntfy, url, fault):
    with pytest.raises(AgenttrailError, match=f"^notify: URL 2 .*{fault}") as raised:
        services([ntfy.url, url])

    assert "secret" not in str(raised.value)


@pytest.mark.parametrize(
    "given", ["a://1,2 b://3", "a://1,2,b://3", " a://1,2,\nb://3 ", json.dumps(["a://1,2", "b://3"])]
)
def test_the_variable_takes_several_urls(tmp_path, monkeypatch, given):
    monkeypatch.setenv("AGENTTRAIL_HOME", str(tmp_path))
    monkeypatch.setenv("AGENTTRAIL_NOTIFY", given)
    settings = load_settings()

    assert (settings.notify, "a://" in repr(settings)) == (["a://1,2", "b://3"], False)


@pytest.mark.soak
def test_doctor_sends_a_test_to_each_target(world, ntfy, new_target, dead_url):
    assert "Notices go nowhere" in world.run("doctor", "--notify", status=1).stderr
    wrong = world.run("doctor", status=1, AGENTTRAIL_NOTIFY="tgram://secret")
    assert ("URL 1 begins with tgram://" in wrong.stdout, "secret" in wrong.stdout + wrong.stderr) == (True, False)
    hook = new_target()
    variables = {"AGENTTRAIL_NOTIFY": f"{ntfy.url} {dead_url}", "AGENTTRAIL_WEBHOOK_URL": hook.url}
    done = world.run("doctor", "--notify", status=1, AGENTTRAIL_PUBLIC_URL="https://wall", **variables)

    assert (done.stdout + done.stderr).splitlines() == [
        "The webhook took the test.",
        "URL 1 of notify (ntfy) took the test.",
        "URL 2 of notify (ntfy) did not confirm the test (no connection). Check notify.",
    ]
    assert (ntfy.posts[0]["title"], hook.posts[0]["notice"]) == ("A test from agenttrail", "test")


@pytest.mark.soak
def test_up_tells_of_a_finished_turn_while_another_target_hangs(world, ntfy, new_target):
    hanging = new_target()
    hanging.release = threading.Event()
    urls = f"ntfy://127.0.0.1:{hanging.server_port}/t?rto=600 {ntfy.url}"
    server = world.serve(AGENTTRAIL_NOTIFY=urls, AGENTTRAIL_LONG_TURN_S="0.5")
    Claude(world.home).turn(time.time() - START, "Fix it", "Shall I open a pull request?")

    (post,) = eventually(lambda: hanging.posts and ntfy.posts)
    hanging.release.set()

    (row,) = server.items("inbox")
    assert (row["group"], row["notice"], post["title"].endswith("has finished")) == ("unread", 1, True)
    assert post["message"] == f"Shall I open a pull request?\n{server.url}/?session={row['key']}"


@pytest.mark.soak
def test_apprise_is_not_loaded_unless_it_is_set(world):
    script = """import sys, agenttrail_cli.doctor, agenttrail_cli.wiring.serving
from agenttrail_cli.wiring.notifying import notice_targets
from agenttrail_shippers.settings import load_settings
print(notice_targets(load_settings()), 'apprise' in sys.modules)"""

    with closing(world.spawn([sys.executable, "-c", script], stdout=subprocess.PIPE).stdout) as output:
        assert output.read() == b"[] False\n"
