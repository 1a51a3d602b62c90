"""Have a release write a home folder with every stored format in it, and note what that release reads from it.

Run it once for each release, with the Python of a checkout of that release:

    env -i PATH=/usr/bin:/bin PYTHONPATH=CHECKOUT/tests CHECKOUT/.venv/bin/python tests/upgrade/write_home.py

The archive that it leaves beside itself is never written again.
"""

import json
import os
import shutil
import signal
import sys
import tarfile
import time
from importlib.metadata import version
from pathlib import Path

from reading import ROOT, everything, in_loki

# All is written a day ago, so that no state is still changing when it is read.
SITE = """import socket, sys, time
_time_ns = time.time_ns
time.time_ns = lambda: _time_ns() - 86_400 * 10**9
time.time = lambda: (_time_ns if "grpc" in sys._getframe(1).f_code.co_filename else time.time_ns)() / 1e9
socket.gethostname = lambda: "laptop"
"""
exec(SITE)

from support.harnesses.logs import Claude, busy_home, stamp  # noqa: E402
from support.stack.receivers import Loki  # noqa: E402
from support.terminals.terminal import RUN, piped, python, sender_of, spools, stored_lines  # noqa: E402
from support.world import COMMAND, World, eventually  # noqa: E402

LONG_RUN = """
for number in range(12): put(f"early {number}\\n" + "\\x1b[0m" * 30_000)
put("middle\\n"); wait("go"); put("late\\n"); sys.exit(3)
"""
ACP_AGENT = """
import json
for line in sys.stdin:
    result = {"sessionId": "in-an-editor", "stopReason": "end_turn", "agentInfo": {"name": "helper"}}
    put(json.dumps({"id": json.loads(line)["id"], "result": result}) + "\\n")
"""
ACP_REQUESTS = {
    "initialize": {},
    "session/new": {"cwd": "/work/shop"},
    "session/prompt": {"sessionId": "in-an-editor", "prompt": [{"type": "text", "text": "From an editor"}]},
}
SETTINGS = {
    ".claude/settings.json": '{\n  "permissions": {"deny": ["Read(.env)"]}\n}\n',
    ".codex/config.toml": '# Mine\nmodel = "gpt-5.5"\n',
    ".gemini/settings.json": '{\n  "theme": "dark"\n}\n',
}


def fill(world, loki):
    """Leave a request in the ledger, a spool half delivered, and two spools and a hook that are waiting."""
    busy_home(world.home)
    for name, text in SETTINGS.items():
        (world.home / name).parent.mkdir(exist_ok=True)
        (world.home / name).write_text(text)
    server = world.serve("up", "--retention", "36500d", AGENTTRAIL_LOKI_URL=loki.url)
    world.run("setup", "--yes")
    piped(world, [*RUN, "--agent", "printer", "--", "/bin/echo", "\x1b[31mnaïve\x1b[0m 設定\nsecond line"])
    eventually(lambda: len(server.items("sessions")) == 10 and not spools(world))
    bookmark = {"session": "main", "ts": stamp(1), "label": "Where it began"}
    server.client.post("/api/bookmarks", json=bookmark).raise_for_status()
    server.client.put("/api/sessions/main/ticket", json={"ticket": "SHOP-7"}).raise_for_status()

    (world.home / "long.py").write_text(python(LONG_RUN)[-1])
    long_run = world.start("run", "--", "/usr/bin/python3", "long.py")
    while long_run.stdout.readline() != "\x1b[0m" * 30_000 + "middle\n":
        pass
    eventually(lambda: "middle" in stored_lines(world))
    time.sleep(10)
    loki.down = 503
    Claude(world.home, "unexported").turn(90, "Not yet in Loki")
    eventually(lambda: b"Not yet in Loki" in loki.requests[-1][2])
    server.process.send_signal(signal.SIGTERM)
    server.process.wait()

    sender = sender_of(long_run)
    (world.home / "go").touch()
    long_run.communicate()
    sender.wait()
    piped(world, [*RUN, "/bin/echo", "never delivered"])
    requests = [{"id": at, "method": name, "params": given} for at, (name, given) in enumerate(ACP_REQUESTS.items())]
    (world.home / "agent.py").write_text(python(ACP_AGENT)[-1])
    piped(
        world,
        [*COMMAND, "acp", "/usr/bin/python3", "agent.py"],
        "".join(f"{json.dumps(each)}\n" for each in requests).encode(),
    )
    hook = {"hook_event_name": "UserPromptSubmit", "session_id": "hooked", "prompt": "From a hook", "cwd": "/work/shop"}
    piped(world, [*COMMAND, "hook", "claude-code"], json.dumps(hook).encode())
    eventually(lambda: len([*world.data.glob("spool/*/problem.json")]) == 3)
    time.sleep(1)


def anonymous(member):
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


def main():
    world = World(ROOT)
    (site := ROOT / "site").mkdir()
    (site / "sitecustomize.py").write_text(SITE)
    (program := ROOT / "agenttrail").write_text(f"#!{sys.executable}\nfrom agenttrail_cli.main import main\nmain()\n")
    program.chmod(0o755)
    COMMAND[:], RUN[:-1] = [str(program)], [str(program)]  # `setup` writes this path into the settings.
    world.environ = {"PYTHONPATH": str(site)}
    archive = Path(__file__).with_name(f"home-{version('agenttrail')}.tar.xz")
    try:
        with Loki() as loki, tarfile.open(archive, "x:xz") as files:
            fill(world, loki)
            for name in ("home", "data"):
                files.add(ROOT / name, name, filter=anonymous)
            noted = {"settings": SETTINGS, "in_loki": in_loki(loki)}
            world.environ, aside = {}, ROOT / "aside"
            aside.mkdir()
            for name in ("spool", "hooks"):
                os.rename(world.data / name, aside / name)
            noted["stored"] = everything(server := world.serve("collect"))
            server.process.terminate()
            server.process.wait()
            shutil.copytree(aside, world.data, dirs_exist_ok=True)
            world.run("sync")
            noted["delivered"] = everything(world.serve("collect"))
            (ROOT / "noted.json").write_text(json.dumps(noted))
            files.add(ROOT / "noted.json", "noted.json", filter=anonymous)
    finally:
        world.close()
        shutil.rmtree(ROOT)


if __name__ == "__main__":
    main()
