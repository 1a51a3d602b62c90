"""Sessions that between them reach every state, fill every panel, and both fire and just miss each agent alert."""

from dataclasses import replace

from agenttrail.events import Session, TimelineEvent, Tokens
from agenttrail.terminal import TerminalRecord
from agenttrail_shippers.diffs import Edit
from support.harnesses.logs import DAY

# Each of these characters means something in a pattern, a string, a template or an address.
ODD_ID = 'a&b #1/"c".*'
ODD_AGENT = 'x" or y=~".*\\ (a|b) {{ .z }}'
ODD_TICKET = "T-1` or ticket=~`.*"
STATES = {
    ODD_ID: "working",
    "helper": "ended",
    "waiting": "waiting",
    "just-asked": "waiting",
    "answered": "working",
    "looping": "looping",
    "stalled": "stalled",
    "lost": "lost",
    "failed": "failed",
    "recovered": "working",
    "retrying": "working",
    "flaky": "working",
    "unlucky": "working",
    "spender": "idle",
    "ended": "ended",
    "old-failure": "failed",
    "old-wait": "ended",
    "late-note": "ended",
    "doubled": "failed",
    "crashed": "failed",
    "brief": "ended",
    "resumed": "ended",
}
_AGENTS = {"looping": "api", "stalled": "api-2", "lost": "my api"}
_HOURS_AGO = 3 * 3600
RETENTION_S = 8 * DAY  # It is longer than Loki's lookback, so Loki gets entries that it must hide.


class Fleet:
    """A time is given in seconds before `now`."""

    def __init__(self, now):
        self.now, self.events = now, []
        self.lines = [
            TerminalRecord("linked", 1, now - 80, "terminal_line", "$ make test"),
            TerminalRecord("linked", 2, now - 70, "terminal_line", "3 passed"),
            TerminalRecord("unlinked", 1, now - 60, "terminal_line", "starting up"),
        ]
        self._showcase()
        self._needing_a_person()
        self._close_calls()
        self._history()
        self._easily_miscounted()

    def start(self, name, ago, harness="codex", **about):
        about = {"agent": _AGENTS.get(name, name), "project": "/work/shop", "host": "laptop"} | about
        self._session = Session(harness, name, **about)
        self.add("session_start", ago + 1, detail="Started")
        self.add("prompt", ago, detail="Fix the tests", body="Fix the tests")

    def add(self, kind, ago, status="ok", **fields):
        key = f"{kind}-{len(self.events)}"
        fields = {"turn_id": "turn"} | fields
        self.events.append(TimelineEvent(self._session, key, self.now - ago, kind, status, **fields))

    def call(self, ago, command, status="ok", tool="Bash", took=0.5):
        self.add("tool_call", ago + took, tool=tool, detail=command, call_id=f"call-{ago}")
        self.add(
            "tool_result", ago, status, tool=tool, detail=f"{command}: {status}", call_id=f"call-{ago}", duration_s=took
        )

    def ask(self, ago):
        self.add("permission_request", ago, "pending", tool="Bash", detail="rm notes.txt", call_id="asked")

    def spend(self, ago, dollars, model="house-model"):
        self.add(
            "usage", ago, model=model, tokens=Tokens(10, 5, 100, 20), cost_usd=dollars, data={"context_window": 900}
        )

    def _showcase(self):
        self.start(
            ODD_ID, 100, "claude-code", agent=ODD_AGENT, ticket=ODD_TICKET, repository="example.com/shop", branch="fix"
        )
        self.add(
            "config", 99, route="terminal", detail="Recorded", data={"recording": "linked", "since": self.now - 99}
        )
        self.spend(90, 0.25)
        self.ask(85)
        self.add("permission_decision", 80, tool="Bash", call_id="asked", duration_s=5)
        self.call(70, "make test")
        self.call(60, "missing.py", "error", tool="Read")
        self.add("message", 50, detail="Done", body="Done.\nAll tests pass.")
        relation = {"relation": "subagent", "parent_id": ODD_ID, "root_id": ODD_ID, "spawn_call_id": "call-70"}
        self.start("helper", 75, "claude-code", **relation)
        self.add("turn_end", 72)

    def _needing_a_person(self):
        self.start("waiting", 700)
        self.add("diff", 650, **Edit("/work/shop/cart.py", "-a\n+b").fields())
        self.ask(600)
        self.start("looping", 200)
        self.add("diff", 195, **Edit("/work/shop/cart.py", "-a\n+b").fields())
        for ago in range(190, 140, -10):
            self.call(ago, "make", "error")
        self.start("stalled", 900)
        self.start("lost", 200)
        self.add("state", 150, route="process", detail="Gone", data={"process": "gone"})
        self.start("failed", 500)
        self.add("turn_end", 400, "error", detail="Out of credit")
        self.start("recovered", 200)
        self.add("error", 150, "error", detail="Bad request")
        self.add("prompt", 100, detail="Try again")
        self.start("flaky", 200)
        for number in range(12):
            self.call(190 - number, f"step {number}", "error" if number < 9 else "ok")
        self.start("spender", 300)
        self.spend(250, 120)
        self.add("turn_end", 200)

    def _close_calls(self):
        self.start("just-asked", 500)
        self.ask(20)
        self.start("answered", 700)
        self.ask(600)
        self.add("permission_decision", 70, tool="Bash", call_id="asked", duration_s=530)
        self.start("retrying", 100)
        self.add("error", 50, "error", detail="Overloaded", data={"retried": True})
        self.start("unlucky", 100)
        for number in range(3):
            self.call(90 - number, f"step {number}", "error")
        self.start("ended", 400)
        self.add("turn_end", 301)
        self.add("session_end", 300)

    def _history(self):
        self.start("old-failure", _HOURS_AGO)
        self.spend(_HOURS_AGO - 1, 500)
        for number in range(12):
            self.call(_HOURS_AGO - 10 - number, "make", "error")
        self.add("error", _HOURS_AGO - 60, "error", detail="Out of credit")
        self.start("old-wait", _HOURS_AGO)
        self.ask(_HOURS_AGO - 10)

    def _easily_miscounted(self):
        self.start("late-note", 1300)  # The last five minutes hold one of its events, and none of its states.
        self.add("session_end", 1200)
        self.add("diff", 100, detail="notes.txt")

        ago = 20 * 3600
        self.start("doubled", ago)
        self.add("tool_call", ago - 1, tool="Bash", detail="It never finishes", call_id="open")
        self.add("command", ago - 10, "error", tool="Bash", detail="make", call_id=f"call-{ago - 10}")
        self.call(ago - 10, "make", "error", took=7)
        self.call(ago - 20, "rm -r /", "denied", took=2)
        self.add("error", ago - 30, "error", detail="Overloaded")
        self.add("turn_end", ago - 30, "error", detail="The model was overloaded")
        self.add("prompt", ago - 40, detail="Again", turn_id="second")
        self.add("turn_end", ago - 50, "error", detail="No error explains this", turn_id="second")
        self.add("session_end", ago - 51, "error", detail="Exit status 1")
        self.start("crashed", ago - 500)
        self.add("session_end", ago - 510, "error", detail="Exit status 2")

        self.start("brief", 2 * DAY, project=None)
        self.spend(2 * DAY - 1, 1, model=None)
        self.recounts = [
            replace(self.events[-1], tokens=Tokens(10, int(50 * n), 100, 20), cost_usd=n) for n in (1.5, 2)
        ]
        self.add("session_end", 2 * DAY - 2)

        self.start("resumed", 7 * DAY + 6 * 3600)
        for ago in (7 * DAY + 6 * 3600 - 10, 7 * DAY - 3 * 3600, 4 * DAY):
            self.add("prompt", ago, detail="Go on", turn_id=str(ago))
            self.spend(ago - 1, 4, model="other-model")
            self.add("session_end", ago - 200)
