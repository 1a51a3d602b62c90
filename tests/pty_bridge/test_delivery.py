"""Every printed line reaches the store once, whatever fails on the way."""

import json
import shlex
import stat
import subprocess

import psutil
import pytest

from agenttrail_pty.spool import layout
from agenttrail_pty.spool.reader import finished_spools, spooled_bytes, trim_spools
from agenttrail_pty.spool.writer import SpoolWriter
from support.terminals.terminal import (
    ISOLATED,
    RUN,
    Terminal,
    deliver,
    need,
    piped,
    python,
    sender_of,
    spools,
    stored_lines,
)
from support.world import eventually

# Each phase prints more than a segment, so that the sender has checkpoints to resume from.
ACTS = python("""
for act in range(3):
    for n in range(6000): put(f'{act} {n // 2} {"x" * 200}\\n')
    wait(f'act-{act}')
""")
PRINTED = [f"{act} {n // 2} {'x' * 200}" for act in range(3) for n in range(6000)]


def found(server, text):
    return eventually(lambda: server.items("search", q=f'"{text}"', limit=1))


def address_of(collector):
    return dict(line.split("=", 1) for line in collector.run("env").stdout.splitlines())


@pytest.mark.parametrize("victim", ["collector", "sender"])
def test_a_kill_in_mid_run_loses_and_repeats_nothing(world, victim):
    server = world.serve("collect")
    run = world.spawn([*RUN, *ACTS], stdout=subprocess.DEVNULL)
    for act in range(2):
        found(server, f"{act} 2000")
        (world.home / f"act-{act}").touch()
        found(server, f"{act + 1} 5")
        if victim == "sender":
            sender_of(run).kill()
        else:
            server.process.kill()
            server.process.wait()
            server = world.serve("collect")
    (world.home / "act-2").touch()
    assert run.wait() == 0
    eventually(lambda: not spools(world))
    assert stored_lines(world) == PRINTED


def test_a_sender_that_dies_after_its_run_has_ended_leaves_the_spool_to_the_collector(world):
    world.serve("collect")
    run = world.spawn([*RUN, *python("wait('go'); put('last')")], stdout=subprocess.DEVNULL)
    (sender := sender_of(run)).suspend()
    (world.home / "go").touch()
    assert run.wait() == 0
    sender.kill()
    eventually(lambda: not spools(world))
    assert stored_lines(world) == ["last"]


def test_a_sender_that_dies_during_the_drain_is_replaced(world, new_world):
    world.serve("collect")
    container = new_world()
    run = container.spawn([*RUN, *python("wait('go'); put('last')")], address_of(world), stdout=subprocess.DEVNULL)
    (sender := sender_of(run)).suspend()
    (container.home / "go").touch()
    eventually(lambda: finished_spools(container.data))
    sender.kill()
    eventually(lambda: not spools(container))
    assert (run.wait(), stored_lines(world)) == (0, ["last"])


@pytest.mark.parametrize("later", ["sync", "up", "ship"])
def test_with_no_collector_the_spool_waits_in_private_and_is_delivered_later(world, new_world, later):
    assert piped(world, [*RUN, "printf", "one\\ntwo"]) == (b"one\ntwo", b"", 0)
    [folder] = spools(world)
    eventually((folder / "problem.json").exists)
    assert {stat.S_IMODE(path.stat().st_mode) for path in [folder, *folder.glob("*.*")]} == {0o700, 0o600}
    assert "No collector is running" in world.run("doctor").stdout
    store = new_world() if later == "ship" else world
    if later == "sync":
        deliver(world)
    elif later == "up":
        world.serve()
    else:
        store.serve("collect")
        world.start("ship", **address_of(store))
    eventually(lambda: not spools(world))
    assert stored_lines(store) == ["one", "two"]


def test_an_emoji_written_a_byte_at_a_time_arrives_whole(world):
    program = python("for byte in 'done 🎉'.encode(): put(bytes([byte])); time.sleep(0.05)")
    assert Terminal(world, [*RUN, *program]).finish() == 0
    deliver(world)
    assert stored_lines(world) == ["done 🎉"]


@pytest.mark.linux
@pytest.mark.parametrize("ending", ["exit", "sigterm"])
def test_a_container_that_is_thrown_away_has_sent_its_last_line_and_its_log(world, new_world, ending):
    need("unshare", "ip", "socat")
    server, container = world.serve("collect"), new_world()
    container.spawn(["socat", "UNIX-LISTEN:../link,fork", f"TCP:127.0.0.1:{server.port}"])
    eventually((container.root / "link").exists)
    agent = python("""
import datetime, json
signal.signal(signal.SIGTERM, lambda *_: (put('last line\\n'), sys.exit(5)))
os.makedirs('.claude/projects/shop')
log = open('.claude/projects/shop/boxed.jsonl', 'w')
now = datetime.datetime.now(datetime.UTC).isoformat()
said = {'type': 'user', 'sessionId': 'boxed', 'uuid': '1', 'timestamp': now, 'message': {'content': 'Fix the total'}}
print(json.dumps(said), file=log, flush=True)
put('> Fix the total\\n')
os.kill(os.getpid(), signal.SIGTERM) if sys.argv[1] == 'exit' else wait('never')
""")
    script = f"""ip link set lo up; mount -t tmpfs disk "$HOME"; cd "$HOME"
        socat TCP-LISTEN:{server.port},fork UNIX-CONNECT:../link &
        exec {shlex.join([*RUN, "--agent", "ada", "--", *agent, ending])}"""
    variables = address_of(world) | {"AGENTTRAIL_HOME": str(container.home / "data"), "AGENTTRAIL_TICKET": "SHOP-7"}
    run = container.spawn([*ISOLATED, "sh", "-ec", script], variables, stdout=subprocess.PIPE)
    assert run.stdout.readline() == b"> Fix the total\n"
    if ending == "sigterm":
        psutil.Process(run.pid).children()[0].terminate()
    assert (run.wait(), list(container.home.iterdir())) == (5, [])
    assert stored_lines(world, "boxed") == ["> Fix the total", "last line"]
    assert [*world.sessions()] == ["boxed"]
    assert world.session("boxed", "agent", "ticket", "prompts", "exit_code") == ("ada", "SHOP-7", 1, 5)


@pytest.mark.smoke
def test_a_user_with_no_home_still_reaches_a_remote_collector(world, new_world):
    world.serve("collect")
    container = new_world()
    container.data.write_text("A file in the way.")
    variables = address_of(world) | {"TMPDIR": str(container.root)}
    assert piped(container, [*RUN, "echo", "hello"], **variables) == (b"hello\n", b"", 0)
    assert stored_lines(world) == ["hello"]


def test_a_wrong_token_is_named(world, new_world):
    world.serve("collect")
    variables = address_of(world) | {"AGENTTRAIL_TOKEN": "not-the-right-token-at-all"}
    assert b"refused the token" in piped(new_world(), [*RUN, "true"], **variables)[1]


def test_an_unreachable_remote_collector_is_reported_and_the_spool_kept(world, new_world):
    collector = new_world()
    server = collector.serve("collect")
    variables = address_of(collector)
    server.process.kill()
    output, complaint, status = piped(world, [*RUN, "echo", "hello"], **variables)
    assert (output, status, len(spools(world))) == (b"hello\n", 0, 1)
    assert b"has not reached the collector" in complaint


@pytest.mark.linux
def test_on_a_full_disk_the_agent_finishes_and_the_loss_is_marked(world):
    need("unshare")
    world.data.mkdir()
    script = f"""mount -t tmpfs -o size=256k disk ../data
        {shlex.join([*RUN, "seq", "500000"])}
        cp -r ../data/spool ../kept"""
    output, complaint, status = piped(world, [*ISOLATED, "sh", "-ec", script])
    assert (output.split(), complaint, status) == ([b"%d" % n for n in range(1, 500_001)], b"", 0)
    (world.root / "kept").rename(world.data / "spool")
    deliver(world)
    assert any(line.endswith("bytes of output were not recorded]") for line in stored_lines(world))
    assert [row["exit_code"] for row in world.sessions().values()] == [0]


def write_spool(world, megabytes, **options):
    writer = SpoolWriter(str(world.data), {"command": ["seq"], "cwd": "/work"}, (80, 24), **options)
    for number in range(megabytes * 16):
        writer.output(layout.PIPED_OUT, b"\r" * 65_526 + b"line %04d\n" % number)
    writer.finish(0)


@pytest.mark.parametrize("cap", ["each", "all"])
def test_at_a_cap_the_oldest_output_goes_and_is_counted(world, cap):
    write_spool(world, 8, **({"cap": 4 * 2**20} if cap == "each" else {}))
    trim_spools(world.data, *([4 * 2**20] if cap == "all" else []))
    assert 2**20 < spooled_bytes(spools(world)[0]) <= 4 * 2**20
    deliver(world)
    gap, *kept = stored_lines(world)
    assert kept == [f"line {number:04}" for number in range(128 - len(kept), 128)]
    assert gap == f"[{(128 - len(kept)) * 2**16:,} bytes of output were not recorded]"


def test_a_spool_from_a_later_release_is_kept(world):
    write_spool(world, 1)
    header = spools(world)[0] / layout.HEADER
    header.write_text(json.dumps(json.loads(header.read_text()) | {"format": 99}))
    world.run("sync")
    assert spooled_bytes(header.parent) > 2**20
    assert "uses spool format 99" in world.run("doctor").stdout


def test_a_secret_on_the_screen_or_the_command_line_is_not_stored(world):
    secret = "ghp_" + "Zq7Xw9" * 6
    assert Terminal(world, [*RUN, "echo", "x" * 150, secret]).finish() == 0
    deliver(world)
    assert stored_lines(world) == ["x" * 150 + " [masked]"]
    assert b"zq7x" not in world.stored_text()
    assert "Zq7X" not in json.dumps(world.contents())
