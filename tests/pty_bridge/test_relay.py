"""Neither the program nor the person can tell that the relay is there."""

import hashlib
import os
import shlex
import signal
import subprocess
import termios

import psutil
import pytest

from support.terminals.terminal import RUN, Terminal, deliver, need, piped, python, spools, stored_lines
from support.world import eventually


@pytest.mark.linux  # macOS revokes the terminal, settings and all, once the program has ended.
def test_a_terminal_gets_the_same_bytes_and_keeps_its_settings(world):
    program = python("put('a\\nb\\n'); print(termios.tcgetattr(0)); tty.setraw(1); put(bytes(range(256)) * 4000)")
    bare, bridged = Terminal(world, program), Terminal(world, [*RUN, "--", *program])
    assert (bare.finish(), bridged.finish()) == (0, 0)
    assert bridged.output == bare.output
    assert termios.tcgetattr(bridged.slave) == bridged.settings


@pytest.mark.linux
@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
def test_the_program_inherits_the_same_environment_descriptors_and_signals(world, locale):
    program = ["sh", "-c", "env; ls /dev/fd; umask; exec grep -E 'Sig(Blk|Ign)' /proc/self/status"]
    assert piped(world, [*RUN, *program], LANG=locale) == piped(world, program, LANG=locale)


def test_the_window_size_and_its_changes_reach_the_program(world):
    source = "show = lambda *_: put('%dx%d\\n' % tuple(os.get_terminal_size()))\n"
    terminal = Terminal(
        world, [*RUN, *python(source + "signal.signal(signal.SIGWINCH, show); show(); wait('end')")], (101, 37)
    )
    terminal.expect(b"101x37")
    terminal.resize(60, 20)
    terminal.expect(b"60x20")


COUNTS_INTERRUPTS = """
signal.signal(signal.SIGINT, lambda *_: put('interrupt\\n'))
signal.signal(signal.SIGUSR1, lambda *_: sys.exit(3))
put('ready\\n'); wait('end')
"""


@pytest.mark.parametrize("redirect", ["", "</dev/null"])
def test_ctrl_c_arrives_once(world, redirect):
    terminal = Terminal(world, ["sh", "-c", f"exec {shlex.join([*RUN, *python(COUNTS_INTERRUPTS)])} {redirect}"])
    terminal.expect(b"ready")
    terminal.type(b"\x03")
    terminal.expect(b"interrupt")
    terminal.process.send_signal(signal.SIGUSR1)
    assert (terminal.finish(), terminal.output.count(b"interrupt")) == (3, 1)


@pytest.mark.parametrize(
    ("source", "redirect"),
    [
        ("put('got ' + input() + '\\n')", ""),
        ("put('got ' + input() + '\\n')", "| cat"),
        # As full-screen programs do it: they read the key, and stop themselves.
        ("os.read(0, 1); termios.tcsetattr(0, 0, was); os.kill(0, signal.SIGTSTP); put('got ' + input())", "raw"),
    ],
)
def test_ctrl_z_gives_the_shell_back_and_fg_resumes(world, source, redirect):
    need("bash")
    setup = "was = termios.tcgetattr(0); tty.setraw(0); " if redirect == "raw" else ""
    (world.home / "agent").write_text(
        "exec " + shlex.join([*RUN, *python(f"{setup}put('ready\\n'); {source}; sys.exit(7)")])
    )
    shell = Terminal(world, ["bash", "--norc", "-o", "pipefail"], PS1="shell> ", TERM="dumb")
    shell.expect(b"shell> ")
    shell.type(f"sh agent {redirect}\n".encode())
    shell.expect(b"ready")
    [program] = (each for each in psutil.Process(shell.process.pid).children(True) if each.cmdline()[1:2] == ["-Sc"])
    shell.type(b"\x1a")
    shell.expect(b"Stopped")
    shell.expect(b"shell> ")
    eventually(lambda: program.status() == psutil.STATUS_STOPPED)  # Until then, its pending read could take our keys.
    shell.type(b"fg\n")
    shell.expect(b"sh agent")
    shell.type(b"hello\n")
    shell.expect(b"got hello")
    shell.expect(b"shell> ")
    shell.type(b"exit\n")
    assert shell.finish() == 7


def test_a_large_paste_arrives_whole_while_the_program_is_printing(world):
    paste = bytes(range(256)) * 8000
    source = f"""
import hashlib
tty.setraw(0); put('ready'); got = b''
while len(got) < {len(paste)}:
    got += os.read(0, 4096); put(b'.' * 5000)
put(hashlib.sha256(got).hexdigest())
"""
    terminal = Terminal(world, [*RUN, *python(source)])
    terminal.expect(b"ready")
    terminal.type(paste)
    terminal.expect(hashlib.sha256(paste).hexdigest().encode())


@pytest.mark.parametrize(("script", "status"), [("exit 0", 0), ("exit 42", 42), ("kill -9 $$", -9), ("kill $$", -15)])
def test_it_ends_as_the_program_ended(world, script, status):
    command = [*RUN, "--", "sh", "-c", script]
    assert (Terminal(world, command).finish(), piped(world, command)[2]) == (status, status)
    deliver(world)
    assert [row["exit_code"] for row in world.sessions().values()] == [status if status >= 0 else 128 - status] * 2


def test_a_missing_command_ends_as_in_a_shell(world):
    assert piped(world, [*RUN, "no-such-agent"]) == (b"", b"agenttrail: no-such-agent: command not found\n", 127)
    assert "Missing argument" in world.run("run", "--agent", "ada", status=2).stderr


def test_pipes_keep_their_bytes_and_stay_apart(world):
    data = bytes(range(256)) * 5000
    program = python("sys.stdout.buffer.write(sys.stdin.buffer.read()); print(os.isatty(1), file=sys.stderr)")
    assert piped(world, [*RUN, *program], data) == (data, b"False\n", 0)


def test_a_closed_pipe_ends_the_program(world):
    script = f"{shlex.join(RUN)} yes | head -1; echo ${{PIPESTATUS[0]}}"
    assert piped(world, ["bash", "-c", script]) == (b"y\n141\n", b"", 0)


def test_what_the_program_leaves_running_keeps_its_output(world):
    process = world.spawn(
        [*RUN, *python("os.fork() or (wait('go'), put('late'))")], stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    assert process.wait() == 0
    (world.home / "go").touch()
    assert process.stdout.read() == b"late"


def test_closing_the_terminal_hangs_up_on_the_program(world):
    terminal = Terminal(world, [*RUN, *python("put('%d ready' % os.getpid()); wait('never')")])
    terminal.expect(b"ready")
    os.close(terminal.master)
    assert terminal.process.wait() == -signal.SIGHUP
    assert not psutil.pid_exists(int(terminal.output.split()[0]))


def test_modes_left_on_by_a_killed_program_are_undone(world):
    on = b"\x1b[?1049h\x1b[?1000;1006h\x1b[?2004h\x1b[?2004l\x1b[>1u\x1b[?25l"
    terminal = Terminal(world, [*RUN, *python(f"for byte in {on}: put(bytes([byte]))\nos.kill(os.getpid(), 9)")])
    assert terminal.finish() == -9
    assert terminal.output == on + b"\x1b[<1u\x1b[?1049l\x1b[?1000l\x1b[?1006l\x1b[?25h"


def test_keystrokes_are_not_recorded(world):
    terminal = Terminal(world, [*RUN, *python("import getpass; print('length', len(getpass.getpass()))")])
    terminal.expect(b"Password")
    terminal.type(b"open-sesame\n")
    assert terminal.finish() == 0
    spooled = b"".join(path.read_bytes() for path in spools(world)[0].glob("*.seg"))
    assert (b"Password" in spooled, b"sesame" in spooled) == (True, False)
    deliver(world)
    assert stored_lines(world) == ["Password:", "length 11"]


def test_the_program_runs_when_no_spool_can_be_made(world):
    world.data.write_text("A file in the way.")
    output, complaint, status = piped(world, [*RUN, "echo", "hello"])
    assert (output, status, b"This run is not recorded" in complaint) == (b"hello\n", 0, True)


def test_a_killed_relay_leaves_no_program_behind_and_a_session_that_says_so(world):
    terminal = Terminal(world, [*RUN, *python("put('%d\\n' % os.getpid()); time.sleep(0.1); put('ready'); wait('x')")])
    terminal.expect(b"ready")
    monitor = next(each for each in psutil.Process(terminal.process.pid).children() if each.children())
    monitor.send_signal(signal.SIGHUP)  # The kernel's hang-up may come before the monitor sees the relay go.
    terminal.process.kill()
    program = terminal.output.split()[0].decode()
    eventually(lambda: not psutil.pid_exists(int(program)))
    deliver(world)
    [session] = world.sessions().values()
    assert (stored_lines(world)[0], session["state"]) == (program, "lost")
    assert "recorder was killed" in session["state_reason"]


def test_ctrl_c_also_stops_the_script_that_called_it(world):
    agent = shlex.join([*RUN, "sh", "-c", "echo ready; exec sleep 60"])
    terminal = Terminal(world, ["bash", "-c", f"{agent}; echo next agent"])
    terminal.expect(b"ready")
    terminal.type(b"\x03")
    assert (terminal.finish(), b"next agent" in terminal.output) == (-signal.SIGINT, False)


@pytest.mark.linux
@pytest.mark.parametrize("count", [1, 1_000_000])
def test_output_that_cannot_be_written_is_a_failure(world, count):
    _, complaint, status = piped(world, ["sh", "-c", f"{shlex.join(RUN)} seq {count} >/dev/full"])
    assert (status, b"No space left on device" in complaint) == (1, True)


def test_a_script_with_no_interpreter_line_runs_and_an_empty_option_is_none(world):
    (world.home / "agent").write_text('echo "hello $1"')
    (world.home / "agent").chmod(0o700)
    assert piped(world, [*RUN, "--agent", "--", "./agent", "you"]) == (b"hello you\n", b"", 0)
    deliver(world)
    assert [row["agent"] for row in world.sessions().values()] == ["home"]
