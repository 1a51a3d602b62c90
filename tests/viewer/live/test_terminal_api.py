"""Recorded terminals through the JSON API, and live ones through its WebSocket."""

import json
from contextlib import closing

import pytest
from websockets.exceptions import ConnectionClosedError, InvalidStatus
from websockets.sync.client import connect

from agenttrail.sending.destination import Remote
from agenttrail.terminal import TerminalRecord
from agenttrail_collector.auth.access import Access
from agenttrail_shippers.delivery.otlp_sink import OtlpSink
from agenttrail_viewer.live.terminals import BYTES_PER_SECOND, Traffic, Viewer
from support.harnesses.logs import START, stamp
from support.terminals.programs import Recording
from support.world import PATIENCE_S, eventually


def pages(server, name, **parameters):
    found, cursor = [], ""
    while cursor is not None:
        page = server.client.get(f"/api/{name}", params=parameters | {"cursor": cursor}).raise_for_status().json()
        found.append(page["items"])
        cursor = page["next"]
    return found


def every(server, name, field, **parameters):
    return [row[field] for page in pages(server, name, **parameters) for row in page]


def viewer(server, token=None):
    headers = {"Authorization": f"Bearer {token or server.token}"}
    address = f"ws://127.0.0.1:{server.port}/api/terminals/live"
    return connect(address, additional_headers=headers, open_timeout=PATIENCE_S)


def ask(socket):
    socket.send(json.dumps({"watch": ["rec"]}))


def take(socket):
    return [frame["body"] for frame in json.loads(socket.recv(PATIENCE_S))["rec"]]


def test_a_real_run_is_listed_and_its_lines_are_paged_once_each_in_either_order(live):
    server, lines = live.server, [*(f"line {number // 2}" for number in range(120)), "last"]
    row = live.program.show("\n".join(lines) + "\n").wait_for(server, "last")

    assert [len(page) for page in pages(server, "terminal", session=row["key"], limit=50)] == [50, 50, 21]
    assert every(server, "terminal", "text", session=row["key"], limit=7) == lines
    assert every(server, "terminal", "text", recording=row["recording_id"], limit=7, newest_first=True) == lines[::-1]
    begun = {"recording": row["recording_id"], "seq": server.items("terminal", session=row["key"])[9]["seq"]}
    assert every(server, "terminal", "text", limit=50, **begun) == lines[9:]
    assert every(server, "terminal", "text", limit=7, newest_first=True, **begun) == lines[9::-1]
    assert every(server, "search", "body", q="line", limit=7) == lines[-2::-1]
    (recording,) = server.items("recordings", session=row["key"])
    assert (recording["recording_id"], recording["live"], recording["exit_code"]) == (row["recording_id"], True, None)


def test_recordings_and_frames_are_paged_and_frames_can_begin_at_a_moment(world):
    with world.store() as store:
        recording = Recording(store).draw(0, "row 0", key=True)
        for row in range(1, 10):
            recording.draw(row, f"row {row}", row)
        Recording(store, "later", 50).screen(50, "x").end(51)
    server = world.serve()

    assert every(server, "recordings", "recording_id", limit=1) == ["rec", "later"]
    assert every(server, "recordings", "exit_code", recording="later") == [0]
    assert every(server, "recordings/rec/frames", "ts", limit=3) == [START + at for at in range(10)]
    first, *rest = every(server, "recordings/rec/frames", "body", limit=2, at=stamp(6.5))
    assert ([row for row in range(10) if f"row {row}" in first], len(rest)) == ([*range(7)], 3)


@pytest.mark.parametrize("frames", [0, 199, 200, 401])
def test_an_asciicast_of_any_length_has_each_frame_and_resize_once(world, frames):
    with world.store() as store, Recording(store).lines(0, "x").in_one_commit() as recording:
        for at in range(frames):
            recording.draw(at, f"<{at}>", key=at in (0, 100), size=(80, 24) if at < 100 else (100, 30))

    header, *entries = map(json.loads, world.serve().client.get("/api/recordings/rec/cast").text.splitlines())

    assert header == {"version": 2, "width": 80, "height": 24, "timestamp": START, "command": "program rec"}
    assert [at for at, _, text in entries if f"<{at:g}>" in text][:frames] == [*range(frames)]
    assert [entry for entry in entries if entry[1] == "r"] == ([[100, "r", "100x30"]] if frames else [])
    assert len(entries) == (frames + 2 if frames else 0)
    assert not frames or entries[-1][2] == "\x1b[?7h\x1b[?25h"


def test_bad_requests_say_what_is_wrong(world):
    with world.store() as store:
        Recording(store).screen(0, "x")
    client = world.serve().client
    expected = {
        "terminal": (400, "Name a `session`"),
        "terminal?session=nope": (404, "No session has the id"),
        "terminal?recording=rec&cursor=nonsense": (400, "cursor"),
        "recordings/nope/frames": (404, "No recording has the id"),
        "recordings/nope/cast": (404, "No recording has the id"),
        "recordings/rec/frames?at=noon": (400, "noon"),
    }
    for path, (status, words) in expected.items():
        response = client.get(f"/api/{path}")
        assert (response.status_code, words in response.json()["detail"]) == (status, True), path


def test_only_the_full_token_changes_a_ticket(world):
    with world.store() as store:
        Recording(store).screen(0, "x")
    server = world.serve()
    access = Access(server.token)

    def put(ticket, session="rec", **headers):
        return server.client.put(f"/api/sessions/{session}/ticket", json={"ticket": ticket}, headers=headers)

    refused = [
        put("T-9", Authorization=""),
        put("T-9", Authorization="", **{"Agenttrail-Key": access.browser_key}),
        put("T-9", Authorization=f"Bearer {access.send_token}"),
        put("T-9", "nope"),
        put("T" * 201),
        server.client.put(
            "/api/sessions/rec/ticket", content='{"ticket": "\\ud800"}', headers={"Content-Type": "application/json"}
        ),
    ]
    assert [each.status_code for each in refused] == [401, 403, 403, 404, 422, 422]
    assert every(server, "sessions", "ticket") == ["T-1"]
    assert put(" T-2 ").json()["ticket"] == "T-2"
    assert every(server, "sessions", "session_id", ticket="T-2") == ["rec"]
    assert put(None).json()["ticket"] is None


def test_a_slow_viewer_is_skipped_forward_and_holds_up_nobody(world):
    server = world.serve()
    with world.store() as store, viewer(server) as slow, viewer(server) as quick:
        recording = Recording(store).draw(0, "<0>", key=True)
        for socket in (slow, quick):
            ask(socket)
            assert "<0>" in take(socket)[0]

        for at in range(1, 40):
            ask(quick)
            recording.draw(at, f"<{at}>")
            assert [f"<{at}>" in body for body in take(quick)] == [True]

        ask(slow)
        (screen,) = take(slow)
        assert ("<39>" in screen, "\x1b[2J" in screen) == (True, True)
        traffic = server.client.get("/api/terminals/traffic").json()
        assert (traffic["viewers"], traffic["skips"], traffic["bytes_sent"] > 0) == (2, 1, True)


def test_the_socket_refuses_the_send_only_token_and_anything_but_a_list_to_watch(world):
    server = world.serve()
    with pytest.raises(InvalidStatus), viewer(server, Access(server.token).send_token):
        pass

    for message in ('{"input": "ls"}', b"bytes", json.dumps({"watch": ["x"] * 201})):
        with viewer(server) as socket:
            socket.send(message)
            with pytest.raises(ConnectionClosedError, match="1003"):
                socket.recv(PATIENCE_S)


def test_bandwidth_is_capped_after_a_burst_that_idle_time_does_not_enlarge():
    traffic = Traffic()
    capped, now, size = Viewer(traffic), 1000.0, BYTES_PER_SECOND // 4

    assert [capped.spend(size, now) for _ in range(4)] == [0] * 4
    for _ in range(40):
        now += capped.spend(size, now)
    assert (now, traffic.bytes_sent) == (1010, 11 * BYTES_PER_SECOND)
    assert capped.spend(3 * BYTES_PER_SECOND, now + 3600) == 2


def test_the_cap_grows_only_past_64_terminals():
    waits = []
    for count in (64, 128):
        (capped := Viewer(Traffic())).watch([*map(str, range(count))])
        waits.append(capped.spend(4 * BYTES_PER_SECOND, 1000))

    assert waits == [3, 1]


def test_in_a_crowd_a_terminal_is_asked_for_shorter_pauses_while_it_is_watched(world):
    server = world.serve()
    own, *others = (TerminalRecord(name, 0, START, "terminal_line", "text") for name in ("rec", *map(str, range(56))))
    with closing(OtlpSink(Remote(f"http://127.0.0.1:{server.port}", server.token), 3600)) as sink:

        def pause_s():
            sink.send_terminal(others)
            sink.send_terminal([own])
            return sink.pause_s

        eventually(lambda: pause_s() == 0.3)
        with viewer(server) as socket:
            ask(socket)
            eventually(lambda: pause_s() == 0.1)
        eventually(lambda: pause_s() == 0.3)
