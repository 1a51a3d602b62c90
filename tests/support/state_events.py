"""The events from which states follow. A time is given in seconds after `START`."""

from agenttrail_collector.sessions.loops import FailureHasher
from agenttrail_collector.sessions.sleeps import NO_SLEEPS
from agenttrail_collector.sessions.state import Context, StateMachine
from support.harnesses.logs import START, event, stamp


def call(at, command="make", session="s"):
    return event("tool_call", at, session, tool="Bash", detail=command, call_id=f"call-{at}")


def result(at, called_at, status="ok", output=None, session="s", **fields):
    return event("tool_result", at, session, status=status, body=output, call_id=f"call-{called_at}", **fields)


def attempts(outputs, command="make", at=1, **fields):
    """Return a failed call every 10 s."""
    times = range(at, at + 10 * len(outputs), 10)
    pairs = zip(times, outputs, strict=True)
    return [each for t, output in pairs for each in (call(t, command), result(t + 1, t, "error", output, **fields))]


def request(at, command="rm reviews.txt", called_at=None, session="s"):
    call_id = None if called_at is None else f"call-{called_at}"
    return event(
        "permission_request", at, session, status="pending", route="hook", tool="Bash", detail=command, call_id=call_id
    )


def seen(at, session="s", **data):
    times = {name: START + data[name] for name in ("until", "child_at", "started_at") if name in data}
    return event("state", at, session, route="process", detail="Observed", data=data | times)


def exited(at, code):
    status = "cancelled" if code in (129, 130, 143) else "error" if code else "ok"
    return event("session_end", at, route="terminal", status=status, detail=f"Exit {code}", data={"exit_code": code})


def folded(events):
    """Return the state, its start and its reason after a prompt and after each of these events, without a store."""
    machine, hasher, phases = StateMachine(), FailureHasher(), []
    for each in sorted([event("prompt", 0), *events], key=lambda each: each.ts):
        machine.take(each, NO_SLEEPS, hasher)
        state, reason, since, _ = machine.phases(each.ts, Context())[-1]
        phases.append((state, round(since - START, 3), reason))
    return phases


def told_history(world, events, now):
    """Store a prompt and these events, the last first. Return the states by their starts, and the last reason."""
    world.now = START + now
    with world.store() as store:
        for each in reversed([event("prompt", 0), *events]):
            store.send([each])
    with world.queries() as queries:
        phases = queries.history(queries.find("s")[0], 0)
    state, reason, since, _ = phases[-1]
    assert world.session("s", "state", "state_reason", "state_since") == (state, reason, stamp(since - START))
    return {round(phase.since - START, 3): phase.state for phase in phases}, reason
