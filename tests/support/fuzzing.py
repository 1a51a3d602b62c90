"""Each reader of outside input, as a function of a `Chooser`, with what must hold whatever it is given.

Nothing may raise; what was stored can be listed, searched and packed for every exporter; and a secret put in any
field is nowhere in the data folder.
"""

import base64
import json
import shutil
import sqlite3
import tempfile
from contextlib import closing, suppress
from functools import cache
from pathlib import Path

from google.protobuf.json_format import MessageToDict

from agenttrail.bookmarks import Bookmark
from agenttrail.otlp.encoding import encode_bookmarks, encode_logs, encode_spans, encode_terminal
from agenttrail.terminal import Frame, TerminalRecord, checked_frame
from agenttrail_cli.wiring.receiving import receiver_for
from agenttrail_collector.export.ledger import Ledger
from agenttrail_collector.export.packing.packer import Packer
from agenttrail_collector.export.reader import StoreReader
from agenttrail_collector.export.targets import COLLECTOR, LOKI, OTLP
from agenttrail_collector.receivers.intake import Undecodable, decoding, receive
from agenttrail_collector.receivers.otlp_json import Json
from agenttrail_collector.receivers.otlp_protobuf import Protobuf
from agenttrail_collector.receivers.pipeline import SIGNALS
from agenttrail_collector.server.metrics import Metrics
from agenttrail_collector.sessions.loops import FailureHasher
from agenttrail_collector.terminals.frames import output
from agenttrail_pty.screen.playback import Playback
from agenttrail_pty.spool import layout
from agenttrail_pty.spool.reader import Entry
from support import traffic
from support.harnesses.logs import START, busy_home
from support.harnesses.signals import deliver_hooks, put
from support.leaks import readable
from support.mutation import KEY, garbled, json_lines, mutated, pick
from support.terminals.playback import restarted
from support.world import World, run_async

TEXT = "make test"
PIECES = [
    *("a", "word ", "x" * 70, "設定", "🚚", "e\u0301", "\u200d", "\U00100000", "\U00038000", "Continue? [y/N] "),
    *("\r", "\n", "\r\n", "\b", "\t", "\0", "\x07", "\x0e", "\x9b", "\x1b", "\x1b7", "\x1b8", "\x1bM", "\x1bc"),
    *("\x1b(0", "\x1b#8", "\x1b]0;title", "\x1b]52;c;", "\x1bP1q", "\x1b\\", "\x1b[1;1H", "\x1b[2;3r", "\x1b[38;5;1m"),
    *(f"\x1b[?{mode}{switch}" for mode in (6, 7, 25, 47, 1049, 2026) for switch in "hl"),
    *(f"\x1b[{count}{final}" for count in ("", 2, 4, 8, 999) for final in "@ABCDEGIJKLMPSTXZbdhm"),
]


def _check(world):
    with world.store() as store, world.queries() as queries:
        shown = [queries.sessions(), list(queries.events()), list(queries.search("test")), queries.status()["drops"]]
        shown += [queries.history(number) for (number,) in queries.db.execute("SELECT number FROM sessions")]
        json.dumps(shown, allow_nan=False, ensure_ascii=False).encode()
        list(Metrics(store).collect())
        with closing(Ledger(world.data / "ledger.db")) as ledger, ledger.changing():
            for kind in (LOKI, OTLP, COLLECTOR):
                ledger.start_over(remember_sent=False)
                for later in (0, 600):
                    reader = StoreReader(queries.db, world.now + later, FailureHasher())
                    packer = Packer(kind, builder := kind.builder(reader, ledger, True, None))
                    packer.pack_live(), packer.pack_history(), list(builder.requests())
    assert [place for place, content in readable(world.data).items() if KEY.lower().encode() in content] == []


def _in_a_world(feed):
    def target(choose):
        with tempfile.TemporaryDirectory() as folder:
            world = World(Path(folder))
            world.now = START + 120
            feed(choose, world)
            _check(world)

    return target


@cache
def _sample():
    """Return a folder that lasts as long as this process, and a world in it that has every source's logs."""
    folder = tempfile.TemporaryDirectory()
    world = World(Path(folder.name))
    busy_home(world.home)
    traffic.write_logs(world.home, TEXT)
    return folder, world


def _change_rows(choose, path):
    def cell(value):
        return str(value).encode() if choose.below(30) == 29 else value

    with closing(sqlite3.connect(path)) as db, db:
        table = pick(choose, [name for (name,) in db.execute("SELECT name FROM sqlite_schema WHERE type = 'table'")])
        rows = db.execute(f"SELECT * FROM {table}").fetchall()
        db.execute(f"DELETE FROM {table}")
        for row in mutated(choose, rows):
            if table in ("session", "sessions") and isinstance(row, list) and KEY in str(row[:1]):
                continue  # That id ends its log's path, which a checkpoint must hold as it is.
            with suppress(sqlite3.Error, TypeError, OverflowError, UnicodeError):  # No database could hold that.
                db.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", [*map(cell, row)])


def _logs(folder):
    @_in_a_world
    def target(choose, world):
        shutil.copytree(_sample()[1].home / folder, world.home / folder)
        path = pick(choose, sorted(each for each in world.home.rglob("*") if each.is_file()))
        if path.suffix == ".db":
            _change_rows(choose, path)
        elif path.suffix.startswith(".json"):
            path.write_bytes(json_lines(choose, [*map(json.loads, path.read_bytes().splitlines())]))
        else:
            path.write_bytes(garbled(choose, path.read_bytes()))
        assert world.sync().problems == []
        with world.store() as store, world.shipper(store) as shipper:  # Each saved state fits its declared types.
            shipper.sweep()
            for log in shipper.survey.logs.values():
                if saved := shipper.checkpoints.load(log.path):  # A log with no recent event has no position.
                    log.source.open(log.path, saved.position).close()

    return target


@_in_a_world
def hooks(choose, world):
    sent = pick(choose, traffic.hooks(TEXT))
    for at, payload in enumerate(mutated(choose, [payload for _, payload in sent.fired])):
        put(world, sent.harness, garbled(choose, json.dumps(payload).encode()), at)
    deliver_hooks(world)
    assert not [*world.data.glob("hooks/*.hook")]


@_in_a_world
def acp(choose, world):
    talk = traffic.exchange(TEXT)
    connection, messages = talk.connection(world), mutated(choose, [json.loads(line) for *_, line in talk.lines])
    for (side, at, _), message in zip(talk.lines, messages, strict=False):
        connection.feed(side, at, json.dumps(message).encode() + b"\n")
    events = connection.take()
    connection = talk.connection(world, json.loads(json.dumps(connection.save())))
    connection.feed("agent", START + 10, choose.bytes())
    connection.close(START + 10, "Exited", {}, asked_to_stop=False)
    with world.store() as store:
        store.send(events + connection.take())


def _any_value(value):
    if isinstance(value, dict):
        return {"kvlistValue": {"values": _attributes(value)}}
    if isinstance(value, list):
        return {"arrayValue": {"values": [*map(_any_value, value)]}}
    if type(value) is int and abs(value) < 2**63:
        return {"intValue": str(value)}
    if type(value) in (int, float):
        return {"doubleValue": json.dumps(float(value))}
    return {} if value is None else {"boolValue" if isinstance(value, bool) else "stringValue": value}


def _attributes(values):
    return [{"key": key, "value": _any_value(value)} for key, value in values.items()]


def _plain(attribute):
    [(kind, value)] = attribute["value"].items()
    return int(value) if kind == "intValue" else value


def _recoded(value, change):
    """Apply `change` to each list of attributes in a request."""
    if isinstance(value, dict):
        return {key: change(item) if key == "attributes" else _recoded(item, change) for key, item in value.items()}
    return [_recoded(item, change) for item in value] if isinstance(value, list) else value


def _with_hex_ids(request):
    def convert(fields):
        return {key: base64.b64decode(item).hex() if key.endswith("Id") else item for key, item in fields.items()}

    return json.loads(json.dumps(request), object_hook=convert)


def _receive(choose, receiver, name, request):
    """Attributes are changed as plain values, so that most requests get past the decoder."""
    plain = _recoded(_with_hex_ids(request), lambda pairs: {each["key"]: _plain(each) for each in pairs})
    changed = _recoded(mutated(choose, plain), lambda found: _attributes(found) if isinstance(found, dict) else found)
    signal, text = SIGNALS[name], bytearray(garbled(choose, json.dumps(changed).encode()))
    with suppress(Undecodable):  # To refuse a request is a correct answer.
        with decoding(signal):
            list(Json().records(text, signal.descriptor))
            message = Json().parse(text, signal.request)
        run_async(receive(receiver, signal, Protobuf(), bytearray(garbled(choose, message.SerializeToString()))))


def _telemetry(index):
    @_in_a_world
    def target(choose, world):
        with world.store() as store:
            receiver = receiver_for(store)
            for name, request in traffic.requests(traffic.telemetry(TEXT)[index]).items():
                _receive(choose, receiver, name, request)

    return target


@cache
def _own_requests():
    world = _sample()[1]
    connection = (talk := traffic.exchange(TEXT)).connection(world)
    for line in talk.lines:
        connection.feed(*line)
    events = connection.take()
    events[0].data = {"recording": "r", "since": START, "replaces": "other", "title": TEXT, "ticket": "T-1"}
    events[0].route = "terminal"
    frame = Frame((40, 6), True, [None], [(0, TEXT)], (0, 0)).encode()
    shown = [TerminalRecord("r", 0, START, "terminal_frame", frame), TerminalRecord("r", 1, START, "terminal_line", "")]
    mark = Bookmark(events[0].session, "b", START, TEXT, START, events[0].id)
    logs = encode_logs(events[:3]), encode_logs(events[3:]), encode_terminal(shown), encode_bookmarks([mark])
    return [*(("logs", MessageToDict(each)) for each in logs), ("traces", MessageToDict(encode_spans(events)))]


@_in_a_world
def own_otlp(choose, world):
    with world.store() as store:
        for name, request in _own_requests():
            _receive(choose, receiver_for(store), name, request)


def _screen_entries(choose):
    def size():
        return json.dumps([pick(choose, [40, 0, 2, 3, 7, 200]), pick(choose, [6, 0, 1, 2, 50])])

    now = 100.0
    yield Entry(layout.START, now, f'{{"offset": 0, "size": {size()}}}'.encode())
    for _ in range(1 + choose.below(30)):
        now += pick(choose, [0.05, 0.001, 2])
        match choose.below(10):
            case 7:
                yield Entry(layout.RESIZE, now, size().encode())
            case 8:
                yield Entry(layout.TICK, now, b"")
            case 9:
                yield Entry(layout.TERMINAL, now, choose.bytes())
            case _:
                yield Entry(layout.TERMINAL, now, "".join(pick(choose, PIECES) for _ in range(4)).encode())


def screens(choose):
    """Lines hold only text, and frames only what the collector accepts, also after a restart at any point."""
    playback, records = Playback("r", None, lambda *_: None), []
    for number, entry in enumerate(_screen_entries(choose), 1):
        playback.play(entry)
        if choose.below(10) == 9:
            playback.end_segment()
            records += playback.take()
            playback = restarted(playback, "r")
            playback.begin_segment(number)
    playback.finish()
    records += playback.take()
    assert len({record.seq for record in records}) == len(records)
    for record in records:
        if record.kind == "terminal_frame":
            output(Frame.decode(checked_frame(record.text))).encode()
        else:
            assert not any(each < " " or "\x7f" < each < "\xa0" for each in record.text), record.text


_FOLDERS = {
    "claude-code": ".claude",
    "codex": ".codex",
    "gemini-cli": ".gemini",
    "gptme": ".local/share/gptme",
    "opencode": ".local/share/opencode",
    "kilo": ".local/share/kilo",
    "goose": ".local/share/goose",
    "openhands": ".openhands",
    "mistral-vibe": ".vibe",
    "copilot-cli": ".copilot",
    "qwen-code": ".qwen",
    "pi": ".pi",
    "kimi-code": ".kimi-code",
    "cline": ".cline",
    "gptme-sessions": ".local/share/gptme-sessions",
    "agent-events": "state",
}
TARGETS = {
    **{name: _logs(folder) for name, folder in _FOLDERS.items()},
    **{f"{name}-otlp": _telemetry(at) for at, name in enumerate([*[*_FOLDERS][:4], "genai"])},
    "own-otlp": own_otlp,
    "hooks": hooks,
    "acp": acp,
    "screens": screens,
}
