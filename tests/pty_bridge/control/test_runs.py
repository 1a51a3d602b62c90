"""Real runs under `--control`, with a real collector, answered by a device that signs as the page does."""

import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from agenttrail.devices.registry import Devices, as_variable
from agenttrail.sending.credentials import derive
from support.terminals.control import ControlledRun, PairedDevice
from support.terminals.terminal import python, sender_of
from support.world import World, eventually

pytestmark = pytest.mark.soak
WRITTEN = ("written", None)
SECRET = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    world = World(tmp_path_factory.mktemp("control"))
    yield world, world.serve("collect")
    world.close()


@pytest.fixture(scope="module")
def phone(shared):
    return PairedDevice(shared[1], shared[0].data)


@pytest.fixture
def start(shared, request):
    runs = []

    def started(*arguments, **options):
        runs.append(ControlledRun(*shared, *arguments, agent=f"{request.node.name[5:40]}{len(runs)}", **options))
        return runs[-1]

    yield started
    for run in runs:
        run.terminal.process.kill()


def commands(run):
    return run.server.items("events", session=run.id, kind="command")


def records(run, count):
    eventually(lambda: len(commands(run)) >= count)
    return [(row["data"]["device"], row["data"]["action"], row["status"], row["detail"]) for row in commands(run)]


def test_an_agent_is_replied_to_answered_and_interrupted_and_each_is_recorded(start, phone):
    run = start()
    assert phone.act(run.offer("reply"), text=f"Use\r\n\t{SECRET}\n") == WRITTEN
    question = run.ask("deploy")
    assert question["question"]["options"] == [
        "Yes",
        "Yes, and always allow this",
        "Yes, and switch to auto mode",
        "No",
    ]
    assert phone.act(question, "No") == WRITTEN
    run.asker.order(after_key={"exits": True})
    assert phone.act(run.offer("interrupt")) == WRITTEN

    assert run.terminal.finish() == 0
    assert run.asker.keys() == f"\x1b[200~Use\n    {SECRET}\x1b[201~\r4\x1b"
    assert records(run, 3) == [
        ("phone", "reply", "ok", "phone replied"),
        ("phone", "answer", "ok", 'phone answered "No"'),
        ("phone", "interrupt", "ok", "phone interrupted"),
    ]
    bodies = {row["data"]["action"]: row["body"] for row in commands(run)}
    assert bodies == {"reply": "Use\n    [masked]", "answer": question["question"]["text"], "interrupt": None}
    eventually(lambda: not run.offered())


def test_double_clicks_two_devices_and_retries_write_once(shared, start, phone):
    run, tablet = start(), PairedDevice(shared[1], shared[0].data, "tablet")
    offer = run.ask("make", ignores=True)
    bodies = [device.signed(offer, "Yes") for device in (phone, phone, tablet)] * 2
    with ThreadPoolExecutor(6) as pool:
        outcomes = [*pool.map(lambda body: phone.post(run.id, body).json()["outcome"], bodies)]

    assert (sorted(outcomes[:3]), outcomes[3:]) == (["refused", "refused", "written"], outcomes[:3])
    assert run.asker.keys() == "1"
    assert phone.act(run.offer("answer"), "No") == WRITTEN  # The key was ignored, so it can be answered again.
    assert run.asker.keys() == "14"


def test_nothing_is_written_after_a_change_or_a_key_but_a_report_or_a_spinner_is_neither(start, phone):
    run = start()
    idle = run.offer("reply")
    run.asker.order(asks=f"curl -H 'Authorization: Bearer {SECRET}'")
    first = run.offer("answer", "curl")
    assert (SECRET in json.dumps(first), first["question"]["is_masked"]) == (False, True)
    assert phone.act(idle, text="yes")[0] == "refused"
    run.asker.order(asks=f"curl -H 'Authorization: Bearer {SECRET[:-1]}9'")
    eventually(lambda: run.offered()["showing"] != first["showing"])
    assert phone.act(first, "Yes") == ("refused", "The screen has changed, and no longer shows what this was for.")

    typed_at = run.ask("make", ignores=True)
    run.terminal.type(b"x")
    eventually(run.asker.keys)
    assert phone.act(typed_at, "Yes") == ("refused", "Someone has typed at its terminal.")

    offer = run.ask("ls", ignores=False, spins_s=0.03)
    run.terminal.type(b"\x1b[I")
    eventually(lambda: run.asker.keys() == "x\x1b[I")
    assert phone.act(offer, "Yes", option=2)[0] == phone.act(offer, "Yes", question="0" * 64)[0] == "refused"
    assert phone.act(offer, action="reply", text="1")[0] == "refused"
    assert phone.act(offer, "Yes") == WRITTEN
    assert run.asker.keys() == "x\x1b[I1"


def test_a_reply_never_confirms_a_dialog_and_never_joins_a_draft(start, phone):
    run = start()
    run.asker.order(pastes=False, after_key={"asks": "rm -rf /"})
    offer = eventually(lambda: not (offer := run.offer("reply"))["multiline"] and offer)
    assert phone.act(offer, text="two\nlines")[0] == "refused"
    assert phone.act(offer, text="go on")[0] == "partial"

    assert run.asker.keys() == "go on"
    assert records(run, 1) == [("phone", "reply", "error", "phone replied, but its Enter was withheld")]
    run.asker.order(asks=None)
    run.terminal.type(b"half a thought")
    run.offer(None, "already holds")


def test_a_reply_replaces_a_prompt_that_an_interrupt_put_back_but_nothing_that_was_typed(start, phone):
    run = start()
    run.asker.order(works=True, after_key={"works": False, "draft": "the prompt"})
    assert phone.act(run.offer("interrupt")) == WRITTEN
    assert phone.act(run.offer("reply"), text="Stop there") == WRITTEN
    assert run.asker.keys() == "\x1b\x03\x1b[200~Stop there\x1b[201~\r"

    run.asker.order(draft="half a thought")
    assert phone.act(run.offer("interrupt")) == WRITTEN
    run.offer(None, "already holds")


def test_a_reply_is_sent_only_when_its_box_has_shown_it_and_has_emptied(start, phone):
    run = start()
    run.asker.order(breaks_line=True)
    assert phone.act(run.offer("reply"), text="one") == WRITTEN
    assert run.asker.keys() == "\x1b[200~one\x1b[201~\r\r"

    run.asker.order(works=False, ignores=True)
    assert phone.act(run.offer("reply"), text="two", within_ms=3000)[0] == "partial"
    assert run.asker.keys().endswith("two\x1b[201~")


def test_the_enter_after_arrows_is_withheld_if_another_question_has_come(start, phone):
    run, arrows = start(), "\x1b[B" * 3
    offer = run.ask("make", points_at=0, after_key={"asks": "rm -rf /", "points_at": 3})
    assert (phone.act(offer, "No")[0], run.asker.keys()) == ("partial", arrows)

    assert phone.act(run.ask("ls", points_at=0), "No") == WRITTEN
    assert run.asker.keys() == f"{arrows}{arrows}\r"


def test_keys_that_the_program_does_not_read_are_taken_back(start, phone):
    run = start()
    outcome, reason = phone.act(run.ask("make", reads=False), "Yes", within_ms=1000)
    assert (outcome, phone.act(run.ask("ls", reads=True), "No")) == ("refused", WRITTEN), reason

    assert run.asker.keys() == "4"
    assert records(run, 1) == [("phone", "answer", "ok", 'phone answered "No"')]


def test_a_plain_question_is_answered_and_a_password_is_not(start, phone):
    program = """
import getpass
first = input("Overwrite it? [y/N] ")
tty.setcbreak(0); put("Delete it? [y/N] "); second = os.read(0, 9); put(second + b"\\n")
termios.tcsetattr(0, termios.TCSANOW, usual); put(f"got {first} {second}\\n")
getpass.getpass()
"""
    run = start(python("usual = termios.tcgetattr(0)" + program))
    assert phone.act(run.offer("answer", "Overwrite"), "No") == WRITTEN
    assert phone.act(run.offer("answer", "Delete"), "Yes") == WRITTEN
    run.terminal.expect(b"got n b'y'")
    offer = run.offer(None, "password prompt")

    assert (offer["showing"], offer["question"]["options"], offer["question"]["is_password"]) == ("", [], True)
    assert phone.act(offer, action="reply", text="hunter2")[0] == "refused"
    assert run.terminal.process.poll() is None


def test_nothing_waits_out_a_hang_or_survives_a_restart_and_the_keyboard_works_throughout(start, phone):
    run = start()
    offer, sender = run.ask("make", ignores=True), sender_of(run.terminal.process)
    late, before_restart = phone.signed(offer, "Yes", within_ms=1), phone.signed(offer, "Yes")
    sender.suspend()
    with ThreadPoolExecutor(1) as pool:
        posting = pool.submit(phone.post, run.id, late)
        run.terminal.type(b"\x1b[I")
        eventually(run.asker.keys)
        sender.resume()
    assert "within 5 s" in posting.result().json()["reason"]

    sender.kill()
    again = eventually(lambda: (found := run.offer("answer"))["showing"] != offer["showing"] and found)
    assert phone.post(run.id, before_restart).json()["outcome"] == phone.act(offer, "Yes")[0] == "refused"
    assert phone.act(again, "No") == WRITTEN
    assert run.asker.keys() == "\x1b[I4"


def test_a_remote_run_trusts_the_printed_keys_and_outlives_its_collector(world, new_world):
    server, container = world.serve("collect"), new_world()
    phone, tablet = PairedDevice(server, world.data), PairedDevice(server, world.data, "tablet")
    container.environ = {
        "AGENTTRAIL_URL": server.url,
        "AGENTTRAIL_TOKEN": derive(server.token, "send"),
        "AGENTTRAIL_DEVICES": as_variable([phone.phone.device]),
    }
    container.data.mkdir()
    (container.data / "config.toml").write_text("control = true\n")
    run = ControlledRun(container, server, flags=())
    offer = run.ask("make")
    assert "does not trust" in tablet.act(offer, "Yes")[1]
    body = phone.signed(offer, "Yes")
    assert phone.post(run.id, body).json()["outcome"] == "written"

    server.process.send_signal(signal.SIGKILL)
    server.process.wait()
    world.serve("collect", port=server.port)
    offer = run.ask("make")
    phone.post(run.id, body).raise_for_status()
    Devices(world.data).revoke("phone")
    assert phone.post(run.id, phone.signed(offer, "Yes")).status_code == 403
    assert run.asker.keys() == "1"
    assert records(run, 1) == [("phone", "answer", "ok", 'phone answered "Yes"')]


@pytest.mark.linux
def test_only_control_makes_a_socket_and_the_program_inherits_nothing_of_it(shared, start):
    def sockets(process):
        folder = f"/proc/{process.pid}/fd"
        return [name for name in os.listdir(folder) if os.readlink(f"{folder}/{name}").startswith("socket:")]

    program = python("put('ready'); time.sleep(600)")
    controlled, plain = start(program), start(program, flags=("--no-control",), AGENTTRAIL_CONTROL="true")
    for run, count in ((controlled, 1), (plain, 0)):
        run.terminal.expect(b"ready")
        relay, sender = psutil.Process(run.terminal.process.pid), sender_of(run.terminal.process)
        monitor, child = [each for each in relay.children(recursive=True) if each != sender]
        assert (len(sockets(relay)), sockets(monitor), child.num_fds()) == (count, [], 3)
        assert child.environ() == relay.environ()
    controlled.offer(None)
    assert shared[1].client.get(f"/api/control/{plain.id}/ticket").status_code == 404
