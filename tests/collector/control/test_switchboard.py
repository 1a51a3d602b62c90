"""The collector's side of the control channel, with the test as the bridges."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from fastapi import FastAPI
from starlette.responses import JSONResponse
from starlette.testclient import TestClient
from starlette.websockets import WebSocketDisconnect

from agenttrail.control.runs import id_suffix
from agenttrail.devices.registry import Devices
from agenttrail.errors import NotFound
from agenttrail_collector.control.routes import control_routes
from support.browser.devices import Phone


@pytest.fixture
def client(tmp_path):
    app = FastAPI(exception_handlers={NotFound: lambda *_: JSONResponse({}, 404)})
    app.include_router(control_routes(Devices(tmp_path)))
    with TestClient(app) as started:
        yield started


def run_of(secret):
    return f"20270101-000000-{id_suffix(secret)}"


def offer(run, why_not=None):
    fields = {"showing": "", "action": None, "question": None, "multiline": False, "reply_bytes": 1}
    return {"run": run, "session": "key", "why_not": why_not} | fields


def join(bridge, secret, run=None, **fields):
    bridge.send_json({"type": "hello", "run": run or run_of(secret), "secret": secret})
    bridge.send_json({"type": "offered", "offer": offer(run or run_of(secret)) | fields})


def body(phone, run):
    message = json.dumps({"run": run, "showing": "s", "action": "interrupt", "ticket": "t", "within_ms": 5000})
    return {
        "device": phone.id,
        "message": message,
        "signature": phone.sign(b"agenttrail control 1\n" + message.encode()),
    }


def test_only_the_run_itself_can_speak_for_it_and_pages_follow_its_offer(client):
    run = run_of("right")
    with client.websocket_connect("/api/control/live") as page:
        assert page.receive_json() == {"runs": []}
        with client.websocket_connect("/v1/control") as bridge:
            join(bridge, "right")
            assert page.receive_json() == {"runs": [offer(run)]}
            for secret, claimed in (("wrong", run), (run.rpartition("-")[2], run), ("own", None)):
                with client.websocket_connect("/v1/control") as impostor:
                    impostor.send_json({"type": "hello", "run": claimed or run_of(secret), "secret": secret})
                    impostor.send_json({"type": "offered", "offer": offer(run, "forged")})
                    with pytest.raises(WebSocketDisconnect):
                        impostor.receive_json()
            assert client.get("/api/control").json() == {"runs": [offer(run)]}
        assert page.receive_json() == {"runs": []}


def test_an_action_goes_only_to_its_run_and_only_from_a_paired_device(client, tmp_path):
    phone, revoked, run, other = Phone().pair(tmp_path), Phone("old").pair(tmp_path), run_of("a"), run_of("b")
    Devices(tmp_path).revoke("old")
    good = body(phone, run)
    assert client.post(f"/api/control/{run}", json=good).status_code == 404  # It is not kept for when the run comes.
    with (
        ThreadPoolExecutor(1) as pool,
        client.websocket_connect("/api/control/live") as page,
        client.websocket_connect("/v1/control") as bridge,
    ):
        join(bridge, "a")
        while not page.receive_json()["runs"]:
            pass
        bad = [body(revoked, run), body(Phone(), run), body(phone, other), good | {"signature": "A" * 86}]
        assert [client.post(f"/api/control/{run}", json=each).status_code for each in bad] == [403] * 4

        posting = pool.submit(client.post, f"/api/control/{run}", json=good)
        assert bridge.receive_json() == {"type": "relayed", "request": 0, "signed": good}
        bridge.send_json({"type": "reported", "request": 0, "outcome": {"outcome": "refused", "reason": "No."}})
        assert posting.result().json() == {"outcome": "refused", "reason": "No."}

        posting = pool.submit(client.post, f"/api/control/{run}", json=good)
        bridge.receive_json()
        bridge.send_bytes(b"nonsense")
        assert posting.result().json()["outcome"] == "unknown"
