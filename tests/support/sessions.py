"""A session with one of everything, written straight to a store. A time is given in seconds after `START`."""

from itertools import count

from agenttrail.events import Session, Tokens
from agenttrail.terminal import HARNESS
from support.harnesses.logs import SONNET, START, event
from support.terminals.programs import Recording

PROMPT = "Fix the checkout total, which is wrong whenever a coupon is applied twice. " + "Keep the tests green. " * 5
PLAN = [{"text": "Find the bug", "status": "completed"}, {"text": "Mend it", "status": "in_progress"}]


class Script:
    """Collects a session's events. Each one's id is its kind and time, as in `prompt-0`."""

    def __init__(self, name, harness="claude-code", **fields):
        self.session, self.events, self._seq = Session(harness, name, **fields), [], count()

    def add(self, kind, at, text=None, **fields):
        fields = {"detail": (text or "")[:200], "seq": next(self._seq)} | fields
        self.events.append(event(kind, at, self.session, body=text, **fields))
        return self

    def call(self, at, tool, text, until=None, output="", status="ok"):
        fields = {"tool": tool, "call_id": f"call-{at}"}
        self.add("tool_call", at, text, **fields)
        return self.add("tool_result", until, output, status=status, duration_s=until - at, **fields) if until else self

    def usage(self, at, dollars):
        return self.add("usage", at, model=SONNET, tokens=Tokens(1000, 200), cost_usd=dollars)

    def ask(self, at, command):
        fields = {"tool": "Bash", "call_id": f"call-{at}"}
        return self.call(at, "Bash", command).add("permission_request", at, status="pending", detail=command, **fields)

    def decide(self, asked_at, at, status):
        fields = {"tool": "Bash", "call_id": f"call-{asked_at}"}
        return self.add("permission_decision", at, status=status, duration_s=at - asked_at, **fields)

    def subagent(self, name, at, title, call=None):
        relatives = {"parent_id": self.session.id, "root_id": self.session.root_id or self.session.id}
        child = Script(name, relation="subagent", spawn_call_id=call, **relatives)
        return child.add("session_start", at, data={"title": title})

    def send(self, store):
        store.send(self.events)
        self.events = []
        return self


def checkout(store, name="checkout"):
    """Three turns over 1,000 s. The first has 300 s of tools and 100 s of waits; the other two are phantoms."""
    main = Script(name, project="/work/shop").add("prompt", 0, PROMPT).add("thought", 20, "Coupons first.")
    main.add("message", 40, "I will run the **tests**.").usage(50, 1.0)
    main.call(60, "Bash", "pytest -x", 160, "1 passed\nAssertionError: 90 != 81\nexit 1", "error")
    main.add("plan", 180, "[x] Find the bug\n[>] Mend it", detail="1 of 2 done: Mend it", data={"steps": PLAN})
    main.call(200, "Edit", "cart.py", 220, "Saved")
    main.add("diff", 220, "@@ -1 +1 @@\n-twice\n+once", detail="cart.py +1 -1", call_id="call-200")
    main.ask(240, "git push").decide(240, 300, "ok")
    main.add("tool_result", 320, "Pushed", tool="Bash", call_id="call-240", duration_s=20)
    main.ask(340, "rm -r build").decide(340, 380, "denied")
    main.add("error", 400, "Overloaded", status="error", data={"retried": True, "http_status": 529})
    main.call(420, "Task", "Review the change", 580, "Looks right")
    main.add("message", 590, "The total is right now.").add("turn_end", 600, duration_s=600)
    main.add("config", 630, detail="model: opus").add("command", 660, "/compact").add("compaction", 680, "Summary")
    main.add("prompt", 700, "Now deploy").add("message", 720, "Deploying.").call(760, "Bash", "make deploy")
    main.add("turn_end", 800, duration_s=100).add("prompt", 900, "Are you there?")
    main.add("turn_end", 1000, duration_s=100).send(store)

    reviewer = main.subagent(f"{name}-reviewer", 421, "Reviewer", "call-420").usage(425, 0.5)
    reviewer.call(430, "Task", "Check the rounding", 500).add("message", 570, "No faults.").send(store)
    reviewer.subagent(f"{name}-checker", 431, "Checker", "call-430").usage(440, 0.25).add(
        "message", 490, "The zanzibar case rounds well."
    ).send(store)
    return main


def record(store, script, screens, name="terminal", end=None):
    """Give a session a terminal that shows each of these texts from its time on."""
    since = min(screens)
    recording = Recording(store, name, since)
    link = {"recording": name, "since": START + since, "replaces": Session(HARNESS, name).key}
    script.add("config", since, key=f"link-{name}", detail="Terminal attached", route="terminal", data=link).send(store)
    for at, text in screens.items():
        recording.screen(at, text)
    return recording.end(end) if end else recording
