"""Follow the two byte streams of one ACP connection, and pass each message to its session."""

from collections import Counter
from typing import Literal, NotRequired

import msgspec

from agenttrail.event_data import EventData
from agenttrail.events import Status, TimelineEvent
from agenttrail_shippers.acp import content
from agenttrail_shippers.acp.agents import identify
from agenttrail_shippers.acp.turns import Question, Turns
from agenttrail_shippers.harnesses import session_scope
from agenttrail_shippers.parser import remember
from agenttrail_shippers.source import Machine
from agenttrail_shippers.values import Record, json_object, mapping, mappings, text

Side = Literal["editor", "agent"]
LONGEST_LINE = 32 * 2**20
_CREATING = ("session/new", "session/fork")
_OPENING = (*_CREATING, "session/load", "session/resume")
_OTHER: dict[Side, Side] = {"editor": "agent", "agent": "editor"}


def _request_key(side: Side, request_id: object) -> str:
    """Each side numbers its own requests. An answer may spell the number as text, or with a point."""
    return f"{side} {request_id}".removesuffix(".0")


class _Request(Question):
    """What is kept of a request until it is answered. Only one for permission has the keys of a `Question`."""

    method: str
    session: str
    cwd: str
    kinds: NotRequired[Record]  # The kind of each option, by its id.
    settings: NotRequired[Record]  # Those that it asks to change.


class _ConnectionState(msgspec.Struct):
    agent_info: Record = msgspec.field(default_factory=dict, name="agent")
    requests: dict[str, _Request] = {}  # Those not yet answered.
    skipped: dict[str, int] = {}
    editor_left: bool = False
    now: int | float = 0  # It enters ids, so a whole number must not come back as a float.


class _SavedSession(msgspec.Struct, array_like=True):
    context: Record
    state: Record  # The parser's.


class _SavedConnection(msgspec.Struct):
    """Its texts are not masked, so it may be saved only beside the raw streams."""

    state: _ConnectionState = msgspec.field(default_factory=_ConnectionState, name="memory")
    sessions: dict[str, _SavedSession] = {}
    lines: dict[str, str] = {}  # By side: the bytes of an unfinished line, as Latin-1.


class Connection:
    def __init__(self, machine: Machine, header: Record, saved: Record | None = None) -> None:
        """`header` has the connection's `id`, and the agent's `command` and `cwd`."""
        restored = msgspec.convert(saved or {}, _SavedConnection)
        self._machine, self._header, self._state = machine, header, restored.state
        self._sessions = {name: Turns(machine, each.context, each.state) for name, each in restored.sessions.items()}
        self._lines = {side: bytearray(line, "latin-1") for side, line in restored.lines.items()}

    @property
    def sessions(self) -> list[Turns]:
        """Return those that were prompted. An editor opens many that never are."""
        return [self._session(name) for name, each in self._sessions.items() if each.state.turn]

    def save(self) -> Record:
        sessions = {name: _SavedSession(each.context, vars(each.state)) for name, each in self._sessions.items()}
        lines = {side: line.decode("latin-1") for side, line in self._lines.items()}
        saved: Record = msgspec.to_builtins(_SavedConnection(self._state, sessions, lines))
        return saved

    def take(self) -> list[TimelineEvent]:
        return [event for each in self._sessions.values() for event in each.take()]

    def _skip(self, reason: str) -> None:
        self._state.skipped[reason] = self._state.skipped.get(reason, 0) + 1

    def feed(self, side: Side, ts: float, data: bytes) -> None:
        """Take some more of what one side wrote. Nothing at all means that it closed its stream."""
        self._state.now = max(self._state.now, ts)
        self._state.editor_left |= side == "editor" and not data
        line = self._lines.setdefault(side, bytearray())
        *endings, rest = (data or b"\n").split(b"\n")
        for ending in endings:
            line += ending
            if len(line) > LONGEST_LINE:
                self._skip("line over 32 MiB")
            elif line.strip():
                self._read(side, json_object(line.decode(errors="replace").lstrip("\ufeff")))
            line.clear()
        line += rest[: max(0, LONGEST_LINE + 1 - len(line))]

    def missed(self, size: int) -> None:
        """Note that some bytes were not recorded. The lines that they broke are skipped."""
        self._lines.clear()
        for each in self.sessions:
            each.note(f"{size:,} bytes of the exchange were not recorded, for want of room in the spool.")

    def close(self, ts: float, detail: str, data: EventData, asked_to_stop: bool) -> None:
        self.feed("agent", ts, b"")
        for each in self.sessions:
            if skipped := Counter(self._state.skipped) + Counter(each.skipped()):
                each.note("Skipped in the exchange: " + "; ".join(f"{why} ({count})" for why, count in skipped.items()))
            each.close(detail, data, on_purpose=asked_to_stop or self._state.editor_left)

    def _session(self, session_id: str, cwd: str = "") -> Turns:
        if not session_id:
            raise ValueError("The message names no session.")
        if session_id not in self._sessions:
            info, header = self._state.agent_info, self._header
            agent = identify(text(info.get("name")), header["command"])
            context = {"connection": header["id"], "agent": agent, "version": text(info.get("version"))}
            session = self._sessions[session_id] = Turns(self._machine, context, None)
            scope = "" if agent.unique_ids else session_scope(agent.harness, self._machine, session_id)
            session.describe(harness=agent.harness, id=session_id, scope=scope, project=header["cwd"])
            session.describe(agent=header.get("agent"), ticket=header.get("ticket"))
        session = self._sessions[session_id]
        if cwd:
            session.describe(project=cwd)
        session.state.ts = self._state.now
        return session

    def _read(self, side: Side, message: Record) -> None:
        try:
            if "method" in message:
                self._request(side, text(message["method"]), mapping(message.get("params")), message.get("id"))
            elif "id" not in message:
                self._skip("line that is not a JSON-RPC message")
            elif request := self._state.requests.pop(_request_key(_OTHER[side], message["id"]), None):
                self._response(request, mapping(message.get("result")), mapping(message.get("error")))
        except Exception:  # Whatever a message holds, it costs only itself.
            self._skip("message of an unexpected shape")

    def _request(self, side: Side, method: str, parameters: Record, request_id: object) -> None:
        session_id = text(parameters.get("sessionId"))
        request = _Request(method=method, session=session_id, cwd=text(parameters.get("cwd")))
        if method == "session/update":
            self._session(session_id).feed(parameters["update"])
        elif method == "session/prompt":
            self._session(session_id).prompt(mappings(parameters.get("prompt")))
        elif method == "session/cancel":
            self._session(session_id).state.cancelled = True
        elif method == "session/request_permission":
            request = {**request, **self._session(session_id).ask(parameters["toolCall"])}
            request["kinds"] = {
                text(each.get("optionId")): each.get("kind") for each in mappings(parameters["options"])
            }
        elif method.startswith("session/set_"):
            request["settings"] = content.settings_in(parameters)
        if request_id is not None:
            remember(self._state.requests, _request_key(side, request_id), request)

    def _response(self, request: _Request, result: Record, error: Record) -> None:
        method, session_id = request["method"], request["session"]
        if method == "session/prompt":
            self._session(session_id).answer(result, error)
        elif method == "session/request_permission":
            chosen = mapping(result.get("outcome")).get("optionId")
            kind = text(request["kinds"].get(chosen)) if isinstance(chosen, str) else ""
            status: Status = (
                "ok" if kind.startswith("allow") else "denied" if kind.startswith("reject") else "cancelled"
            )
            self._session(session_id).decide(request, status)
        elif error:
            return
        elif method == "initialize":
            self._state.agent_info = mapping(result.get("agentInfo"))
        elif method in _OPENING:
            session = self._session(text(result.get("sessionId")) or session_id, request["cwd"])
            if method in _CREATING:
                session.state.created_at = self._state.now
            session.choose(content.settings_in(result))
        elif method.startswith("session/set_"):
            self._session(session_id).choose(request["settings"] | content.settings_in(result))
        elif method == "session/close":
            self._session(session_id).close("The editor closed it", {}, on_purpose=True)
            self._sessions[session_id].state.turn = None
