"""`run` and `acp`: start the program at once, and leave all slow work to the companion process."""

import os
import signal
import sys

from agenttrail.home import data_folder
from agenttrail.sending.remote import has_remote, url_variable
from agenttrail_pty.relay.acp_relay import PROTOCOL, AcpRelay
from agenttrail_pty.relay.recorder import DRAIN_S, SpoolRecorder
from agenttrail_pty.relay.terminal_relay import Recorder, Relay, exit_as, screen_size
from agenttrail_pty.spool.writer import SpoolWriter

_OPTIONS = ("--agent", "--ticket")


def run_if_valid(arguments: list[str], acp: bool = False) -> None:
    """Run the program and exit. Return only if the arguments are wrong or ask for help, which Typer then handles."""
    given, rest = {}, list(arguments)
    while rest and rest[0].partition("=")[0] in _OPTIONS:
        option, equals, value = rest.pop(0).partition("=")
        given[option] = value if equals else rest.pop(0) if rest and rest[0] != "--" else ""
    if rest[1:] and rest[0] == "--":
        run(rest[1:], given.get("--agent"), given.get("--ticket"), acp)
    if rest and not rest[0].startswith("-"):
        run(rest, given.get("--agent"), given.get("--ticket"), acp)


def _environment() -> dict[str, str]:
    """Return the environment that we were given. In the C locale, Python adds LC_CTYPE to its own."""
    environment = dict(os.environ)
    if "LC_CTYPE" in environment and os.path.exists("/proc/self/environ"):
        with open("/proc/self/environ", "rb") as file:
            original = [entry for entry in file.read().split(b"\0") if entry.startswith(b"LC_CTYPE=")]
        del environment["LC_CTYPE"]
        if original:
            environment["LC_CTYPE"] = os.fsdecode(original[0].removeprefix(b"LC_CTYPE="))
    return environment


def _warn(message: str) -> None:
    try:  # noqa: SIM105 (contextlib is slow to import)
        os.write(2, os.fsencode(f"agenttrail: {message}\n"))
    except OSError:
        pass


def _warn_of_problem(spool: str) -> None:
    from pathlib import Path

    from agenttrail_cli.printing import without_controls
    from agenttrail_pty.spool.notes import read_problem

    if problem := read_problem(Path(spool)):
        _warn(without_controls(problem.message))


def _may_be_thrown_away(home: str) -> bool:
    """Say whether this machine, and the spool with it, may be gone as soon as we exit."""
    return os.getpid() == 1 or has_remote(home)


def _usable_home() -> str:
    """Return the data folder. A container's user may have no home, and needs none to reach a remote collector."""
    home = data_folder()
    try:
        os.makedirs(home, 0o700, exist_ok=True)
    except OSError:
        if url_variable():
            import tempfile

            return tempfile.mkdtemp(prefix="agenttrail-")
    return home


def run(command: list[str], agent: str | None, ticket: str | None, acp: bool = False) -> None:
    if acp and os.isatty(0):  # An editor runs the same command in a terminal to sign the agent in.
        exit_as(Relay().run(command, _environment(), Recorder()))
    relay, recorder = AcpRelay() if acp else Relay(), None
    try:
        home = _usable_home()
        header: dict[str, object] = {
            "command": command,
            "cwd": os.getcwd(),
            "agent": agent or os.environ.get("AGENTTRAIL_AGENT"),
            "ticket": ticket or os.environ.get("AGENTTRAIL_TICKET"),
        }
        spool = SpoolWriter(home, header | ({"protocol": PROTOCOL} if acp else {}), screen_size())
        recorder = SpoolRecorder(spool, [sys.executable, "-P", "-m", "agenttrail_pty.delivery.companion", spool.path])
    except OSError as error:
        _warn(f"This run is not recorded, because its spool cannot be made: {error}")
    status = relay.run(command, _environment(), recorder or Recorder())
    if relay.write_error:
        _warn(f"The program's output could not be written: {relay.write_error}.")
        status = 1 if status in (0, -signal.SIGPIPE) else status
    if recorder:
        must_drain = _may_be_thrown_away(home)
        if not recorder.finish(status, DRAIN_S if must_drain else 0) and must_drain:
            _warn(f"Some of this run has not reached the collector. It waits in {spool.path} for `agenttrail ship`.")
            _warn_of_problem(spool.path)
    relay.hand_over()
    exit_as(status)
