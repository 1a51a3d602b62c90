"""What a sign-in link gives, and that a one-time link works once whatever happens in between."""

import errno
import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from fastapi.testclient import TestClient

from agenttrail.sending.credentials import derive
from agenttrail.settings import Settings
from agenttrail_cli.wiring.application import create_app
from agenttrail_cli.wiring.receiving import receiver_for
from agenttrail_collector.auth.access import Access
from support.harnesses.logs import DAY

TOKEN = "owner"
KEY = derive(TOKEN, "browser")


@pytest.fixture
def start(world):
    """Each call is another collector on the same data folder."""
    with world.store() as store:
        yield lambda: TestClient(
            create_app(receiver_for(store), Access(TOKEN), Settings(home=world.data)), follow_redirects=False
        )


@pytest.fixture
def move_clock(monkeypatch):
    real = time.time
    return lambda seconds: monkeypatch.setattr(time, "time", lambda: real() + seconds)


def link_token():
    return Access(TOKEN).link_token()


def follow(client, given):
    return client.get("/", params={"token": given}).status_code


def test_a_one_time_link_stays_used_after_a_restart(start):
    given = link_token()

    assert [follow(start(), given), follow(start(), given)] == [303, 401]


def test_of_two_collectors_that_race_for_a_link_one_takes_it(start):
    collectors, link_tokens = [start(), start()], [link_token() for _ in range(5)]
    with ThreadPoolExecutor(2) as pool:
        outcomes = [sorted(pool.map(follow, collectors, [given] * 2)) for given in link_tokens]

    assert outcomes == [[303, 401]] * 5


def test_a_link_stays_used_through_a_clock_that_is_briefly_fast(start, move_clock):
    given = link_token()
    assert follow(start(), given) == 303

    move_clock(8 * DAY)
    made_meanwhile = link_token()
    assert follow(start(), link_token()) == 303
    move_clock(0)

    client = start()
    assert [follow(client, each) for each in (given, made_meanwhile, link_token())] == [401, 401, 303]


def test_a_link_that_came_too_late_is_not_revived_by_a_step_back(start, move_clock):
    given = link_token()
    move_clock(301)
    late = start().get("/", params={"token": given})
    move_clock(0)

    assert (late.status_code, "has expired" in late.text, follow(start(), given)) == (401, True, 401)


def test_the_record_of_used_links_is_bounded_and_forgetting_one_does_not_revive_it(
    world, start, move_clock, monkeypatch
):
    monkeypatch.setattr("agenttrail_collector.auth.sign_in._MAX_USED_LINKS", 3)
    client, link_tokens = start(), []
    for second in range(0, 50, 10):
        move_clock(second)
        link_tokens.append(link_token())

    assert [follow(client, each) for each in link_tokens * 2] == [303] * 5 + [401] * 5
    assert [path.stat().st_size for path in (world.data / "used-links").iterdir()] == [0, 0, 0]


def test_a_link_whose_use_cannot_be_recorded_is_refused_and_the_token_still_signs_in(start, monkeypatch):
    def no_room(*arguments, **options):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    client = start()
    with monkeypatch.context() as patched:
        patched.setattr("pathlib.Path.touch", no_room)
        refused = client.get("/", params={"token": link_token()})
        page = client.get("/", params={"token": TOKEN}, follow_redirects=True)

    assert (refused.status_code, "No space left on device" in refused.text, KEY in page.text) == (401, True, True)


def test_a_link_from_the_release_that_kept_no_record_is_refused(start):
    name = f"{int(time.time()) + 200}.0a1b2c3d"

    assert follow(start(), f"{name}.{derive(TOKEN, 'link', name)}") == 401


def test_the_address_that_a_link_leads_to_gives_the_key_once_and_sets_no_cookie(start):
    client = start()
    redirect = client.get("/sessions/a%20b", params={"token": TOKEN, "at": "1"})
    address = redirect.headers["location"]
    first, second = client.get(address), client.get(address)

    assert address.startswith("/sessions/a%20b?at=1&handover=")
    assert [(each.status_code, KEY in each.text) for each in (first, second)] == [(200, True), (401, False)]
    assert (KEY in str(redirect.headers), first.headers["cache-control"], dict(client.cookies)) == (
        False,
        "no-store",
        {},
    )


@pytest.mark.parametrize("path", ["//elsewhere.example/x", "/%5Celsewhere.example", "/no-such-page"])
def test_a_link_leads_only_to_one_of_our_pages(start, path):
    redirect = start().get(f"http://testserver{path}?token={TOKEN}")

    assert redirect.headers["location"].partition("=")[0] == "/?handover"


def test_nothing_but_the_token_or_a_link_is_exchanged_for_the_key(start):
    client = start()
    wrong = [derive(TOKEN, purpose) for purpose in ("cookie", "send", "scrape", "browser")] + ["", ".", "1.%ff"]
    for given in wrong:
        replies = [client.get("/", params={name: given}) for name in ("token", "handover")]
        replies.append(client.post("/sign-in", headers={"Agenttrail-Token": given}))
        assert [(each.status_code, KEY in each.text) for each in replies] == [(401, False)] * 3

    once = {"Agenttrail-Token": link_token()}
    assert client.post("/sign-in", headers=once).json() == {"key": KEY}
    assert client.post("/sign-in", headers=once).json() == {
        "detail": "That link has been used, and it works only once."
    }
