"""Nothing is lost or doubled, whatever is killed, cut, stalled, refused, moved, rewritten or told the wrong time.

`make faults` runs it for longer. FAULTS and SEED choose the faults; their timing is the machine's. EARLY_ACK=1 makes
the collector answer before it commits, which must fail the test.
"""

import json
import os
import random
import re
import struct
import subprocess
import time
from collections import Counter
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path

import psutil
import pytest

from support import chaos
from support.exports import spent_in
from support.stack.receivers import Loki, Tempo
from support.terminals.terminal import RUN, spools, stored_lines
from support.world import PATIENCE_S, eventually

FAULTS = int(os.environ.get("FAULTS", 24))
SEED = int(os.environ.get("SEED", 1))
EARLY_ACK = os.environ.get("EARLY_ACK")
HERE = Path(__file__).parent
PORT = re.compile(r"http://127\.0\.0\.1:(\d+)(?:/\?token|$)")
SESSIONS = ("moved", "steady")  # One log stays put, since reading a moved log again would hide an earlier loss.


class System:
    def __init__(self, host, server, held):
        self.host, self.server, self.random, self.stalled = host, server, random.Random(SEED), []
        self.clock_file, self.furthest = server.root / "clock", 0
        self.clock_file.touch()
        self.set_clock(0)
        self.proxies = {name: held.enter_context(closing(chaos.Proxy())) for name in ("collector", "Loki", "Tempo")}
        access = {"AGENTTRAIL_TOKEN": "a-token-for-this-test"}
        skewed = {"PYTHONPATH": str(HERE / "site"), "FAULTS_CLOCK": str(self.clock_file)}
        self.sending = access | skewed | {"AGENTTRAIL_URL": self.proxies["collector"].url}
        exporting = {f"AGENTTRAIL_{name.upper()}_URL": self.proxies[name].url for name in ("Loki", "Tempo")}
        exporting |= access | skewed | {"FAULTS_EARLY_ACK": EARLY_ACK or ""}
        self.logs = {name: self.new_place(name) for name in SESSIONS}
        self.processes = {name: chaos.Restartable(partial(self.start_writer, name)) for name in SESSIONS}
        for name in ("Loki", "Tempo"):
            (server.root / name).mkdir()
            start = partial(self.start_part, "receive", name, server.root / name, self.clock_file)
            self.processes[name] = chaos.Restartable(start, self.proxies[name], PORT)
        start = partial(server.start, "collect", "--port", 0, "--grpc-port", 0, **exporting)
        self.processes["collector"] = chaos.Restartable(start, self.proxies["collector"], PORT)
        self.processes["shipper"] = chaos.Restartable(partial(host.start, "ship", **self.sending))
        self.bridges = []
        self.start_bridge()

    def start_part(self, *arguments):
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return self.host.spawn([*chaos.PROGRAM, *arguments], {"PYTHONPATH": str(HERE.parent)}, **output)

    def start_writer(self, name):
        return self.start_part("write", self.logs[name], name)

    def start_bridge(self):
        process = self.host.spawn([*RUN, "cat"], self.sending, start_new_session=True, **chaos.PIPES)
        self.bridges.append(chaos.Bridge(process, f"bridge-{len(self.bridges)}"))

    def new_place(self, name):
        (folder := self.host.home / ".claude" / "projects" / f"place-{self.random.getrandbits(32)}").mkdir(parents=True)
        return folder / f"{name}.jsonl"

    def set_clock(self, offset):
        self.furthest = max(self.furthest, offset)
        with self.clock_file.open("r+b") as file:
            file.write(struct.pack("dd", offset, self.furthest))

    # The faults.

    def kill(self, name):
        self.processes[name].kill()
        self.processes[name].start()
        if self.random.random() < 0.8:  # Otherwise the next fault may find it still starting.
            assert self.processes[name].up.wait(PATIENCE_S)

    def kill_relay(self):
        self.bridges[-1].end(by_force=True)
        self.start_bridge()

    def kill_sender(self):
        for child in psutil.Process(self.bridges[-1].process.pid).children():
            with suppress(psutil.NoSuchProcess):
                if "companion" in "".join(child.cmdline()):
                    child.kill()

    def stall(self, proxy):
        proxy.flowing.clear()
        self.stalled.append(proxy)

    def refuse(self, proxy):
        """Go on only when a sender has had a 400, or has had the time to. One that is starting may take longer."""
        before, deadline = proxy.refused, time.monotonic() + 2
        proxy.refuse()
        self.stalled.append(proxy)
        while proxy.refused == before and time.monotonic() < deadline:
            time.sleep(0.02)

    def move(self, name):
        assert self.processes[name].up.wait(PATIENCE_S)
        self.logs[name] = self.logs[name].rename(self.new_place(name))

    def rewrite(self, name):
        """Write the same records again with other spacing, in place or as a new file."""
        self.processes[name].kill()
        path, spacing = self.logs[name], self.random.choice([(",", ":"), (", ", ": "), (" , ", " : ")])
        text = "".join(json.dumps(record, separators=spacing) + "\n" for record in self.records(name))
        target = self.random.choice([path, path.with_suffix(".new")])
        target.write_text(text)
        target.rename(path)
        self.processes[name].start()

    def faults(self):
        return {
            **{f"kill {name}": partial(self.kill, name) for name in self.processes},
            "kill relay": self.kill_relay,
            "kill sender": self.kill_sender,
            **{f"cut {name}": proxy.cut for name, proxy in self.proxies.items()},
            **{f"stall {name}": partial(self.stall, proxy) for name, proxy in self.proxies.items()},
            **{f"400 from {name}": partial(self.refuse, proxy) for name, proxy in self.proxies.items()},
            "move a log": lambda: self.move("moved"),
            "rewrite a log": lambda: self.rewrite("moved"),
            "step the clock": lambda: self.set_clock(self.random.uniform(-3600, 3600)),
        }

    def suffer(self, count):
        """Inject the kinds of fault in shuffled rounds, so that even a short run has each."""
        faults, deck = self.faults(), []
        for each in self.processes.values():
            assert each.up.wait(PATIENCE_S)
        for _ in range(count):
            deck = deck or self.random.sample([*faults], len(faults))
            time.sleep(self.random.uniform(0, 0.4))
            if self.stalled and self.random.random() < 0.6:
                self.stalled.pop(0).mend()
            faults[deck.pop()]()

    def calm_down(self):
        for proxy in self.proxies.values():
            proxy.mend()
        for name in SESSIONS:
            self.processes[name].kill()
            with self.logs[name].open("a") as file:
                file.write("\n")
        self.bridges[-1].end(by_force=False)

    # What was written, and what arrived.

    def records(self, name):
        records = []
        for text in self.logs[name].read_text().splitlines():
            with suppress(ValueError):
                records.append(json.loads(text))
        return records

    def received(self, kind):
        with kind() as receiver:
            for then, request in chaos.replay(self.server.root / kind.__name__):
                receiver.clock = partial(float, then)
                receiver.take(*request)
        return receiver


def differences(system):
    """Return, for each place and kind of record, how many are missing and how many are there too often."""
    server, loki, tempo = system.server, system.received(Loki), system.received(Tempo)
    records = [record for name in SESSIONS for record in system.records(name)]
    texts = [f"{'prompt' if each['type'] == 'user' else 'reply'} {each['uuid']}" for each in records]
    tokens = sum(each["message"].get("usage", {}).get("output_tokens", 0) for each in records)
    events, lines = server.events(), stored_lines(server)
    certain, fed = ({text for each in system.bridges for text in getattr(each, name)} for name in ("certain", "fed"))
    responses = [row["id"] for row in events if row["kind"] == "usage"]
    pairs = {
        "texts in the store": (texts, [row["body"] for row in events if row["kind"] in ("prompt", "message")]),
        "lines in the store": ([*certain | (fed & {*lines})], lines),
        "events in Loki": (
            [(row["session_key"], row["id"]) for row in events],
            [(each.metadata["session_key"], each.metadata["event_id"]) for each in loki.of("event")],
        ),
        "lines in Loki": (lines, [each.line for each in loki.of("terminal")]),
        "responses in Tempo": (
            responses,
            [each.attributes["agenttrail.id"] for each in tempo.spans if each.name == "chat m"],
        ),
        "tokens in Loki": ([tokens], [sum(n for (_, name), n in spent_in(loki).items() if name == "output_tokens")]),
        "tokens in Tempo": (
            [tokens],
            [sum(each.attributes.get("gen_ai.usage.output_tokens", 0) for each in tempo.spans)],
        ),
        "refusals": ([], loki.problems + tempo.problems),
    }
    counted = {name: (Counter(wanted), Counter(found)) for name, (wanted, found) in pairs.items()}
    system.totals = f"{len(texts):,} records and {len(lines):,} lines; {loki.repeats:,} entries were repeated exactly"
    assert texts
    return {name: ([*(a - b).elements()], [*(b - a).elements()]) for name, (a, b) in counted.items() if a != b}


@pytest.mark.soak
def test_nothing_is_lost_or_doubled(new_world):
    with ExitStack() as held:
        system = System(new_world(), new_world(), held)
        system.suffer(FAULTS)
        system.calm_down()

        def settled():
            system.set_clock(system.furthest + 20)  # Past whatever is being held back.
            time.sleep(0.5)
            return not spools(system.host) and not differences(system)

        with suppress(AssertionError):
            eventually(settled)
        assert (differences(system), spools(system.host)) == ({}, [])
        refused = sum(proxy.refused for proxy in system.proxies.values())
        print(f"\n{FAULTS} faults with seed {SEED}: {system.totals}; {refused:,} requests got a 400.")
