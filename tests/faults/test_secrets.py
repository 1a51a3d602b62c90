"""Secrets of each common kind, sent by every route to a real `up`, and looked for in all that it keeps and sends."""

import json
import signal
import sys
import time
from unittest.mock import patch

from google.protobuf.json_format import ParseDict

from agenttrail.otlp.encoding import encode_logs, encode_terminal
from agenttrail.terminal import Frame, TerminalRecord
from agenttrail_collector.receivers.pipeline import SIGNALS
from support import traffic
from support.harnesses.logs import START, Claude, event, stamp
from support.harnesses.signals import Hooks, put
from support.harnesses.writers.openhands import openhands_id
from support.leaks import readable
from support.stack.receivers import Gateway, Loki, Receiver, Tempo
from support.terminals.terminal import piped, spools
from support.world import COMMAND, PATIENCE_S, eventually

MARK = "Zq7Xw9Kp"
FILLER = MARK * 5
SECRETS = [  # Joined here, so that no scanner takes this file for a leak.
    *(f"ghp_{FILLER}", f"sk-ant-api03-{FILLER}", f"sk-proj-{FILLER}", f"AKIA{FILLER[:16].upper()}", f"xoxb-{FILLER}"),
    *(f"AIza{FILLER[:35]}", f"sk_live_{FILLER}", f"npm_{FILLER}", f"eyJ{FILLER}.eyJ{FILLER}.{FILLER}"),
    *(f"postgres://shop:{MARK}@db/shop", f"Authorization: Bearer {FILLER}", f"DB_PASSWORD={MARK}"),
    *(f'"api_key": "{FILLER}"', f"AWS_SECRET_ACCESS_KEY={FILLER}", f"password: {MARK}", f"login --token {FILLER}"),
    f"-----BEGIN {'PRIVATE'} KEY-----\n{FILLER}\n{FILLER}\n-----END {'PRIVATE'} KEY-----",
]
CODE = "token = get_token(user.password)"
TEXT = "\n".join([CODE, *SECRETS])
# It answers as the agent did in a recorded exchange, each time after the editor has spoken.
AGENT = """import json, sys
for side, line in json.load(open("exchange.json")):
    sys.stdin.readline() if side == "editor" else print(line, end="", flush=True)"""


class Webhook(Receiver):
    def take(self, path, content_type, body):
        return 200, ""


def post(server, name, request):
    headers = {"Content-Type": "application/x-protobuf"}
    server.client.post(f"/v1/{name}", content=request.SerializeToString(), headers=headers).raise_for_status()


def send_by_every_route(world, server):
    now = time.time() - START
    traffic.write_logs(world.home, TEXT)
    Claude(world.home, "odd").user(0, "Go", cwd=f"/work/{SECRETS[0]}").write(type=SECRETS[0])
    for sent in traffic.hooks(TEXT):
        for number, (at, payload) in enumerate(sent.fired):
            # Exporters wait for the log of a session that has only just begun, so these began a while ago.
            put(world, sent.harness, json.dumps(payload).encode(), now + at / 1000 - (0 if number else 20))
    # Exporters hold old telemetry back for a minute.
    with patch("support.harnesses.signals.START", int(time.time()) - 10):
        telemetry = traffic.telemetry(TEXT)
    for sent in telemetry:
        for name, request in traffic.requests(sent).items():
            post(server, name, ParseDict(request, SIGNALS[name].request()))
    post(server, "logs", encode_logs([event("prompt", 0, "own", body=TEXT, tool=SECRETS[0], data={"all": SECRETS})]))
    frame = Frame((200, 50), True, [], list(enumerate(SECRETS)), None).encode()
    shown = [("terminal_frame", frame), *(("terminal_line", each) for each in SECRETS[:-1])]
    post(server, "logs", encode_terminal([TerminalRecord("raw", seq, START, *each) for seq, each in enumerate(shown)]))
    for label in SECRETS:
        server.client.post("/api/bookmarks", json={"session": "own", "ts": stamp(0), "label": label}).raise_for_status()
    server.client.put("/api/sessions/own/ticket", json={"ticket": SECRETS[0]}).raise_for_status()
    report = {"host": "far", "folders": [], "skipped": [], "problems": SECRETS, "bytes_done": 0, "bytes_total": 0}
    server.client.post("/api/ingest/report", json=report).raise_for_status()

    lines = [(side, line.decode()) for side, _, line in traffic.exchange(TEXT).lines]
    (world.home / "exchange.json").write_text(json.dumps(lines))
    editor = "".join(line for side, line in lines if side == "editor").encode()
    assert piped(world, [*COMMAND, "acp", "--", sys.executable, "-c", AGENT], editor)[2] == 0
    world.run("run", "--agent", "shell", "--", "echo", TEXT)


def test_no_planted_secret_is_kept_or_passed_on_and_code_is_left_alone(world):
    def sessions_with_the_code():
        return {row["session_id"] for row in server.items("search", q=f'"{CODE}"', limit=1000)}

    def sent_to(receiver):
        return b"\n".join(body for *_, body in receiver.requests)

    with Loki() as loki, Tempo() as tempo, Gateway() as gateway, Webhook() as webhook:
        receivers = {"LOKI": loki, "TEMPO": tempo, "FORWARD": gateway, "WEBHOOK": webhook}
        # An endpoint's own credentials are secrets too, and a refusal makes us log its address.
        urls = {f"AGENTTRAIL_{name}_URL": each.url.replace("//", f"//u:{MARK}@") for name, each in receivers.items()}
        tempo.replies = [401] * 3
        server = world.serve("up", "--no-open", **urls)
        send_by_every_route(world, server)

        eventually(lambda: not spools(world) and not [*world.data.glob("hooks/*.hook")])
        routes = {"claude", "gptme", "gemini", "opencode", "record", "events", "acp", "own", "genai"}
        routes |= {"kilo", "goose", "pi", "kimi", "cline", "cline__agent", "old-gemini"}
        routes |= {"copilot", "copilot-child", "qwen", "qwen-c3"}
        routes |= {openhands_id("openhands"), "vibe", "early-vibe"}
        routes |= {"claude-hooks", "gemini-hooks", "claude-otlp", "codex-otlp", "gemini-otlp", "gptme-otlp"}
        routes |= {"codex-hooks", "opencode-hooks"}
        # Codex and the terminal choose their own ids.
        eventually(lambda: len(sessions_with_the_code() - routes) == 2 and routes < sessions_with_the_code())
        stored = {(row["session_id"], row["id"]) for row in world.events() if row["body"]}
        eventually(lambda: stored <= {(e.labels["session_id"], e.metadata["event_id"]) for e in loki.of("event")})
        eventually(lambda: stored <= {(e.get("gen_ai.conversation.id"), e.get("agenttrail.id")) for e in gateway.logs})
        eventually(lambda: loki.of("terminal") and loki.of("bookmark") and tempo.spans and len(webhook.requests) >= 2)
        metrics = server.client.get("/metrics").content
        while_running = readable(world.data)
        server.process.send_signal(signal.SIGTERM)
        own_log = server.process.communicate(timeout=PATIENCE_S)[0]
    world.run("report", "--output", world.root / "report.html")

    places = {name: sent_to(each) for name, each in receivers.items()} | while_running
    places |= {"report": (world.root / "report.html").read_bytes(), "log": own_log.encode(), "metrics": metrics}
    places |= {f"{name}, at the end": content for name, content in readable(world.data).items()}
    leaks = {name: at for name, content in places.items() if (at := content.lower().find(MARK.lower().encode())) >= 0}
    assert {name: places[name][max(0, at - 80) : at + 20] for name, at in leaks.items()} == {}
    assert "tempo exporter" in own_log
    assert all(CODE.encode() in places[name] for name in ("LOKI", "FORWARD", "WEBHOOK", "cells of store.db"))


def test_the_search_for_leaks_sees_into_compressed_texts_also_once_they_are_deleted(world):
    with world.store() as store:
        store.send([event("prompt", detail="Go", body="Filler. " * 50 + "Only Compressed")])
        cells = readable(world.data)["cells of store.db"]
        with store.writing() as db:
            db.execute("DELETE FROM event_blocks")

        assert (b"only compressed" in cells, b"only compressed" in world.stored_text()) == (True, True)


def test_what_hooks_remember_of_each_other_is_masked(world):
    Hooks("claude-code", "s").fire(0, "PreToolUse", tool_name="Bash", tool_use_id=SECRETS[0]).send(world)

    assert b"[masked]" in (memory := (world.data / "hooks/memory.json").read_bytes())
    assert MARK.encode() not in memory
