import base64
import ssl
from contextlib import suppress

import pytest
import trustme

from agenttrail.bookmarks import Bookmark
from agenttrail.errors import AgenttrailError, Unavailable
from agenttrail.events import Session
from agenttrail_collector.export.wire import MAX_BYTES
from support.exports import drain, export, exporter
from support.harnesses.logs import DAY, START, Claude, event
from support.stack.receivers import CUT, Gateway, Loki, Tempo
from support.terminals.programs import Recording

RECEIVERS = {"loki": Loki, "tempo": Tempo, "forward": Gateway}


@pytest.fixture(params=RECEIVERS)
def name(request):
    return request.param


@pytest.fixture
def receiver(name, world):
    with RECEIVERS[name](clock=lambda: world.now) as each:
        yield each
    assert each.problems == []


def store_errors(world, times, **fields):
    with world.store() as store:
        store.send([event("error", at, status="error", **fields) for at in times])
    return [f"error-{at}" for at in times]


def received(receiver):
    if isinstance(receiver, Loki):
        return [each.metadata["event_id"] for each in receiver.entries if each.labels["kind"] == "event"]
    return [each.attributes["agenttrail.id"] for each in receiver.spans if each.name == "error"]


def drops(world):
    with world.queries() as queries:
        return queries.status()["drops"]


def persist(each, steps=200):
    for _ in range(steps):
        with suppress(Unavailable):
            if not each.step():
                return


def test_live_data_passes_history(world, name, receiver):
    history = store_errors(world, range(3000))
    with exporter(world, name, receiver.url) as each:
        each.step()
        [live] = store_errors(world, [round(world.now - START)])
        sent_before = len(received(receiver))
        drain(each)

    assert sorted(received(receiver)) == sorted([*history, live])
    assert received(receiver).index(live) == sent_before < 1000
    assert max(len(body) for _, _, body in receiver.requests) <= MAX_BYTES


@pytest.mark.parametrize("status", [400, 401, 404, 429, 500, 503])
def test_an_outage_of_days_loses_nothing(world, name, receiver, status):
    wanted, receiver.down = [], status
    for day in range(5):
        wanted += store_errors(world, [round(world.now - START), day])
        with exporter(world, name, receiver.url) as each:
            with pytest.raises(Unavailable, match=str(status)):
                each.step()
            persist(each, 5)
            world.now += DAY
            assert each.backlog().records >= len(wanted)
    receiver.down = None
    with exporter(world, name, receiver.url) as each:
        drain(each)
        assert each.backlog() == (0, 0)

    assert (sorted(received(receiver)), drops(world)) == (sorted(wanted), {})


@pytest.mark.parametrize("status", [400, 413])
def test_an_endpoint_that_has_accepted_records_and_then_refuses_everything_loses_nothing(world, name, receiver, status):
    wanted = store_errors(world, [0])
    with exporter(world, name, receiver.url) as each:
        drain(each)
        wanted += store_errors(world, range(1, 5))
        receiver.down = status
        persist(each, 20)
        receiver.down = None
        drain(each)

    assert (sorted(received(receiver)), drops(world)) == (wanted, {})


def test_an_endpoint_that_takes_only_empty_requests_loses_nothing(world, name, receiver):
    wanted, receiver.status_for = (
        store_errors(world, range(4)),
        lambda body: body not in (b"", b'{"streams":[]}') and 400,
    )
    with exporter(world, name, receiver.url) as each:
        for _ in range(3):
            persist(each, 20)
            world.now += 61
        assert drops(world) == {}
        receiver.status_for = lambda body: None
        drain(each)

    assert sorted(received(receiver)) == wanted


def test_a_request_whose_answer_was_lost_is_repeated_byte_for_byte(world):
    with Loki() as loki:
        store_errors(world, [0], session=Session("test", "s", ticket="before"))
        loki.replies = [CUT]
        with pytest.raises(Unavailable, match="cannot be reached"):
            export(world, "loki", loki.url)
        store_errors(world, [0], session=Session("test", "s", ticket="after"), detail="Changed")
        export(world, "loki", loki.url)

    assert (received(loki), loki.requests[0][2]) == (["error-0"], loki.requests[1][2])


@pytest.mark.parametrize(("name", "status"), [("tempo", 400), ("tempo", 413), ("loki", 413)])
def test_a_record_that_is_refused_costs_only_itself(world, name, receiver, status):
    receiver.status_for = lambda body: b"error-0" in body and status
    wanted = store_errors(world, range(20))
    export(world, name, receiver.url)

    assert (sorted(received(receiver)), drops(world)) == (sorted(wanted[1:]), {f"not exported to {name}: refused": 1})


def test_the_entries_that_loki_names_in_a_400_are_counted_and_the_rest_not_sent_again(world):
    with Loki() as loki:
        store_errors(world, [0])
        export(world, "loki", loki.url)
        loki.config["limits_config"]["reject_old_samples_max_age"] = "24h"
        store_errors(world, [-2 * DAY, -2 * DAY + 1, 1], data={"note": True})
        with exporter(world, "loki", loki.url) as each:
            each.step()

    assert (received(loki), loki.repeats) == (["error-0", "error-1"], 0)
    assert drops(world) == {"not exported to loki: refused": 2}


def test_a_record_that_always_causes_a_500_holds_up_no_other_and_is_not_lost(world, name, receiver):
    receiver.status_for = lambda body: b"error-0" in body and 500
    wanted = store_errors(world, range(8))
    with exporter(world, name, receiver.url) as each:
        persist(each)
        wanted += store_errors(world, [8])
        persist(each)
        assert sorted(received(receiver)) == wanted[1:]
        receiver.status_for = lambda body: None
        world.now += 61
        drain(each)

    assert sorted(received(receiver)) == wanted


def test_what_expires_during_an_outage_is_counted(world):
    with Loki(clock=lambda: world.now) as loki:
        store_errors(world, [0])
        loki.down = 503
        with exporter(world, "loki", loki.url) as each:
            persist(each, 1)
            store_errors(world, [1, 3 * DAY])
            world.let_pass(8 * DAY)
            loki.down = None
            drain(each)

    assert (received(loki), drops(world)) == (
        [f"error-{3 * DAY}"],
        {"not exported to loki: expired before it was sent": 2},
    )


def test_a_clock_that_is_briefly_fast_costs_an_exporter_nothing(world):
    with Loki() as loki:
        wanted, loki.down = store_errors(world, [0]), 503
        world.sync()
        with exporter(world, "loki", loki.url) as each:
            persist(each, 1)
            wanted += store_errors(world, [1])
            world.now, loki.down = world.now + 8 * DAY, None
            drain(each)

    assert (sorted(received(loki)), drops(world)) == (wanted, {})


def test_a_lesser_routes_copy_waits_for_the_logs(world):
    with Loki() as loki, exporter(world, "loki", loki.url) as each, world.store() as store:
        store.send([event("tool_result", key=key, route="otlp") for key in "ab"])
        drain(each)
        store.send([event("tool_result", key="a", status="error")])
        drain(each)
        world.now += 3
        drain(each)

    assert [(each.metadata["event_id"], each.metadata["status"]) for each in loki.of("event")] == [
        ("a", "error"),
        ("b", "ok"),
    ]


def test_credentials_tenant_headers_and_both_sides_of_tls(world, name):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.configure_trust(context)
    context.verify_mode = ssl.CERT_REQUIRED
    wanted = store_errors(world, [0])
    authority.cert_pem.write_to_path(world.data / "ca.pem")
    authority.issue_cert("client").private_key_and_cert_chain_pem.write_to_path(world.data / "me.pem")
    access = {"username": "me", "password": "pä:ss", "tenant": "team", "headers": {"x-one": "1"}, "cert_file": "me.pem"}
    with RECEIVERS[name](tls=context) as receiver:
        with pytest.raises(Unavailable, match="CERTIFICATE_VERIFY_FAILED"):
            export(world, name, receiver.url, **access)
        with pytest.raises(AgenttrailError, match=r"cannot use .*absent\.pem"):
            export(world, name, receiver.url, ca_file="absent.pem")
        export(world, name, receiver.url, ca_file="ca.pem", **access)

    basic = f"Basic {base64.b64encode('me:pä:ss'.encode()).decode()}"
    assert received(receiver) == wanted
    assert {(h["Authorization"], h["X-Scope-OrgID"], h["x-one"]) for _, h, _ in receiver.requests} == {
        (basic, "team", "1")
    }


def test_the_switch_keeps_all_text_out_even_of_a_request_that_was_waiting(world, name, receiver):
    store_errors(world, [0], detail="zanzibar")
    receiver.status_for = lambda body: body and 503
    with pytest.raises(Unavailable):
        export(world, name, receiver.url)
    receiver.requests, receiver.status_for = [], lambda body: None
    log = Claude(world.home).user(1, "zanzibar").call(2, "t", "Edit", {"file_path": "zanzibar"})
    log.result(3, "t", "zanzibar", is_error=True).call(4, "u", "Bash", {"command": "zanzibar"})
    log.line("ai-title", 5, aiTitle="zanzibar")
    world.sync()
    with world.store() as store:
        Recording(store).screen(0, "zanzibar").lines(1, "zanzibar")
        store.receive([], {}, bookmarks=[Bookmark(Session("test", "s"), "b", START, "zanzibar", world.now)])
    export(world, name, receiver.url, with_text=False)

    everything = b"".join(body for _, _, body in receiver.requests)
    assert (b"zanzibar" in everything, b"Edit" in everything) == (False, True)
