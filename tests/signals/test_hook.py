"""`agenttrail hook`, its spool, and delivery."""

import json
import os
import shlex
import shutil
import subprocess
import sys

import pytest

from agenttrail.sending.destination import remote_for_hooks
from agenttrail_shippers.hooks import spool
from agenttrail_shippers.hooks.delivery import troubles
from support.harnesses.signals import deliver_hooks, put
from support.terminals.terminal import need, piped
from support.world import COMMAND, PATIENCE_S, eventually


def prompt(text, **more):
    return json.dumps({"session_id": "main", "hook_event_name": "UserPromptSubmit", "prompt": text} | more).encode()


def fire(world, payload, *arguments, command=COMMAND, **variables):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    process = world.spawn([*command, "hook", *arguments], variables, **pipes)
    stdout, stderr = process.communicate(payload, PATIENCE_S)
    return process.returncode, stdout, stderr


def drops(world):
    with world.queries() as queries:
        return queries.status()["drops"]


@pytest.mark.smoke
def test_hooks_wait_in_private_while_no_collector_runs_and_are_live_once_one_does(world):
    assert fire(world, prompt("Use DB_PASSWORD=hunter2hunter2"), AGENTTRAIL_TICKET="T-1") == (0, b"", b"")
    modes = [path.stat().st_mode & 0o777 for path in (world.data, *sorted(world.data.rglob("*")))]
    assert "Hooks: 1 waiting" in world.run("doctor").stdout
    server = world.serve("collect")
    fire(world, json.dumps({"session_id": "other", "hook_event_name": "SessionStart", "timestamp": ""}).encode())
    eventually(lambda: len(server.items("sessions")) == 2 and not list(world.data.glob("hooks/*.hook")))

    assert modes == [0o700, 0o700, 0o600, 0o600]
    assert {(row["harness"], row["ticket"], row["title"]) for row in server.items("sessions") if row["prompts"]} == {
        ("claude-code", "T-1", "Use DB_PASSWORD=[masked]")
    }
    assert world.session("other", "harness") == ("gemini-cli",)


def test_a_hook_reaches_a_remote_collector_with_nothing_else_running(new_world):
    host, server = new_world(), new_world().serve("collect")
    try:
        result = fire(host, prompt("First"), AGENTTRAIL_URL=server.url, AGENTTRAIL_TOKEN="refused")
        (problem,) = eventually(lambda: list(host.data.glob("hooks/*/problem")))
        os.close(eventually(lambda: spool.take_lock(str(problem.parent))))  # That sender has given up.
        advice = list(troubles(host.data))
        fire(host, prompt("Second"), AGENTTRAIL_URL=server.url, AGENTTRAIL_TOKEN=server.token)
        eventually(lambda: not problem.exists())

        assert result == (0, b"", b"")
        assert (advice[0].startswith("Hooks: 1 waiting"), "refused the token" in advice[1]) == (True, True)
        assert [row["body"] for row in server.items("events", session="main")] == ["First", "Second"]
    finally:
        shutil.rmtree(host.data, ignore_errors=True)  # The sender ends with its data folder.


@pytest.mark.parametrize(
    ("payload", "arguments", "variables"),
    [
        (b"", [], {}),
        (b"\xff{", ["--no-such", "thing"], {}),
        (prompt("Go"), [], {"AGENTTRAIL_HOME": "/dev/null/data"}),
        (b" " * (spool.MAX_PAYLOAD_BYTES + 2**20), [], {}),
    ],
    ids=["nothing", "nonsense", "no data folder", "too large"],
)
def test_whatever_goes_wrong_the_harness_sees_silence_and_success(world, payload, arguments, variables):
    assert fire(world, payload, *arguments, **variables) == (0, b"", b"")


def test_a_hook_imports_only_the_standard_library_and_its_own_few_modules(world):
    def imported(*arguments):
        return {line.split()[-1].decode() for line in fire(world, prompt("Go"), command=arguments)[2].splitlines()}

    python = (sys.executable, "-X", "importtime")
    added = imported(*python, "-m", "agenttrail_cli") - imported(*python, "-c", "import runpy")

    assert {name for name in added if not name.startswith("agenttrail")} <= {"fcntl"}
    assert "agenttrail_shippers.hooks.spool" in added


def test_an_unreadable_payload_is_counted_and_one_of_a_newer_format_is_kept(world):
    for at, payload in enumerate(
        (b"{", b"[]", b'{"hook_event_name": "Stop"}', b"\xef\xbb\xbf" + prompt("Go") + b"\r\n")
    ):
        put(world, "claude-code", payload, at)
    (newer := world.data / "hooks/0-0-0.hook").write_bytes(b"2\0of another shape")
    deliver_hooks(world)

    assert (world.texts("prompt"), drops(world)) == (["Go"], {"a hook's payload could not be read": 3})
    assert list(world.data.glob("hooks/*.hook")) == [newer]


@pytest.mark.parametrize(("limit", "value"), [("CAP_FILES", 2), ("CAP_BYTES", 2 * len(prompt("0")))])
def test_a_full_spool_gives_up_its_oldest_and_counts_them(world, monkeypatch, limit, value):
    monkeypatch.setattr(spool, limit, value)
    for at in range(5):
        put(world, "claude-code", prompt(str(at)), at)
    deliver_hooks(world)
    deliver_hooks(world)

    assert (world.texts("prompt"), drops(world)) == (["3", "4"], {spool.FULL: 3})


def test_a_spool_of_many_files_is_brought_within_its_cap_after_the_hook_has_returned(world):
    (folder := world.data / spool.FOLDER).mkdir(parents=True)
    (first := folder / f"{0:020}-0-0{spool.SUFFIX}").touch()
    for number in range(1, spool.CAP_FILES + 1):
        os.link(first, folder / f"{number:020}-0-0{spool.SUFFIX}")

    subprocess.run([*COMMAND, "hook"], input=prompt("Go"), env=world.environment(), check=True)

    eventually(lambda: (dropped := folder / spool.DROPPED).exists() and dropped.read_text() == f"{spool.FULL}\n" * 2)
    left = spool.waiting(folder)
    assert (len(left), int(left[0][:20]), spool.size_of(left[-1])) == (spool.CAP_FILES, 2, len(prompt("Go")))


@pytest.mark.parametrize("fill", ["cat /dev/zero > filler", "for n in $(seq 99); do touch filler$n; done"])
def test_hooks_that_find_no_free_block_or_inode_are_counted(world, fill):
    need("unshare")
    world.data.mkdir()
    hook = f"echo {shlex.quote(prompt('Go').decode())} | {shlex.join(COMMAND)} hook"
    script = f"""
        mount -t tmpfs -o size=1m,nr_inodes=50 disk ../data
        {hook}
        (cd ../data; {fill}) 2>/dev/null || true
        {hook}; {hook}
        AGENTTRAIL_URL=http://127.0.0.1:9 {hook}
        cp -r ../data/hooks ../hooks
    """
    result = piped(world, ["unshare", "--map-root-user", "--mount", "--net", "sh", "-ec", script], TMPDIR="/dev/null")
    (world.root / "hooks").rename(world.data / "hooks")
    lost = [int(line.split()[1]) for line in troubles(world.data) if "full disk" in line]

    assert (result, sum(lost)) == ((b"", b"", 0), 3)
    deliver_hooks(world)
    deliver_hooks(world)
    assert (world.texts("prompt"), drops(world)) == (["Go"], {spool.UNWRITTEN: lost[0]})


@pytest.mark.parametrize(
    ("config", "remote"),
    [
        ('public_url = "https://trail.example.com"', False),
        ('webhook_url = "https://chat.example.com/?url=1"\ngrafana_url = "http://localhost:3000"', False),
        ('# url = "https://trail.example.com"\nagent = "curl"', False),
        ('[loki]\nurl = "http://localhost:3100"', False),
        ('port = 1\n  [loki]\n  url = "http://localhost:3100"', False),
        ('loki.url = "http://localhost:3100"\ntempo = { url = "http://localhost:3200" }', False),
        ('url = ""  # None yet.', False),
        ('url="https://trail.example.com"', True),
        ("\ufeff\"url\" = 'https://trail.example.com'\r\n[loki]", True),
        ('folders.codex = [\n  "/logs",\n]\n\turl = """\nhttps://trail.example.com"""', True),
    ],
)
def test_a_sender_starts_only_if_the_config_names_a_collector(world, monkeypatch, config, remote):
    world.data.mkdir()
    (world.data / "config.toml").write_text(config)
    started = []
    monkeypatch.setattr(spool, "_start_sender", lambda *arguments: started.append(arguments))
    put(world, "claude-code", prompt("Go"))

    assert (bool(started), bool(remote_for_hooks(world.data))) == (remote, remote)
