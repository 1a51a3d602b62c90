"""The senders of many fake agents, as threads of one process.

Usage: replayed_senders.py SECONDS SESSION_ID... It sends to the collector of AGENTTRAIL_HOME, and prints a line when
the agents start. At the end it prints how many frames and lines each has sent, as JSON.

One agent's output is played through the real emulator beforehand. Each thread then delivers those records, with its own
marks and times, through a real sink and when a real sender would have them, and pauses as the collector asks.
"""

import json
import os
import random
import re
import sys
import time
from bisect import bisect_right
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

import fake_agent
from agenttrail.config import DEFAULT_RETENTION_S
from agenttrail.events import Session, TimelineEvent
from agenttrail.sending.destination import read_destination
from agenttrail.terminal import HARNESS, HEARTBEAT_S, TerminalRecord
from agenttrail_pty.screen.playback import Playback
from agenttrail_pty.spool import layout
from agenttrail_pty.spool.reader import Entry
from agenttrail_shippers.delivery.otlp_sink import OtlpSink

_PLAYED_FROM = 2_000_000_000  # The time of the first output in the played records and their marks.
_TICK_AFTER_S = 0.008  # As in spool/writer.py.
_STARTS_WITHIN_S = 2
_MARK = re.compile(fake_agent.MARK)


class _Played(NamedTuple):
    ready_s: float  # When a sender has it, from the first output.
    record: TerminalRecord


def _play(seconds: float) -> list[_Played]:
    playback, rng, played = Playback("", None, lambda ts, text: None), random.Random(0), []
    playback.begin_segment(1)
    playback.play(Entry(layout.START, _PLAYED_FROM, json.dumps({"offset": 0, "size": (100, 30)}).encode()))
    for frame in range(round(seconds / fake_agent.FRAME_S)):
        at = _PLAYED_FROM + frame * fake_agent.FRAME_S
        output = fake_agent.painted(0, frame, rng, at).replace("\n", "\r\n").encode()
        for entry in Entry(layout.TERMINAL, at, output), Entry(layout.TICK, at + _TICK_AFTER_S, b""):
            playback.play(entry)
            played += [_Played(entry.ts - _PLAYED_FROM, record) for record in playback.take()]
    return played


def recording_id(agent: int) -> str:
    return f"replayed-{agent}"


def _as_from(agent: int, start: float, record: TerminalRecord) -> TerminalRecord:
    def own_mark(found: re.Match[str]) -> str:
        return fake_agent.mark(agent, int(found[2]), start + int(found[3]) / 1000 - _PLAYED_FROM)

    ts = start + (record.ts - _PLAYED_FROM)
    return TerminalRecord(recording_id(agent), record.seq, ts, record.kind, _MARK.sub(own_mark, record.text))


def _linking_events(agent: int, session_id: str, start: float) -> list[TimelineEvent]:
    own, logged = Session(HARNESS, recording_id(agent)), Session("claude-code", session_id)
    clip = {"recording": own.id, "since": start}
    return [
        TimelineEvent(own, "start", start, "session_start", route="terminal", data=clip | {"title": "agent"}),
        TimelineEvent(logged, "link", start, "config", route="terminal", data=clip | {"replaces": own.key}),
    ]


def _send(played: list[_Played], first_start: float, agent: int, session_id: str) -> Counter[str]:
    start, sent, heartbeat_at = first_start + random.Random(agent).uniform(0, _STARTS_WITHIN_S), 0, 0.0
    destination = read_destination(Path(os.environ["AGENTTRAIL_HOME"]))
    with closing(OtlpSink(destination, DEFAULT_RETENTION_S)) as sink:
        time.sleep(max(0, start - time.time()))
        sink.send(_linking_events(agent, session_id, start))
        paused_until = 0.0
        while sent < len(played):
            time.sleep(max(0, max(paused_until, start + played[sent].ready_s) - time.time()))
            began = time.time()
            ready = bisect_right(played, began - start, lo=sent + 1, key=lambda each: each.ready_s)
            sink.send_terminal([_as_from(agent, start, each.record) for each in played[sent:ready]])
            if began >= heartbeat_at:
                sink.send_terminal([TerminalRecord(recording_id(agent), 0, began, "terminal_alive", "")])
                heartbeat_at = began + HEARTBEAT_S
            sent, paused_until = ready, began + sink.pause_s
    return Counter(each.record.kind for each in played)


def main(seconds: str, *session_ids: str) -> None:
    played = _play(float(seconds))
    print("started", flush=True)
    with ThreadPoolExecutor(len(session_ids)) as pool:
        print(json.dumps([*pool.map(partial(_send, played, time.time()), range(len(session_ids)), session_ids)]))


if __name__ == "__main__":
    main(*sys.argv[1:])
