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
_SWITCHES = {"--control": True, "--no-control": False}
_TRUE = ("1", "true", "t", "yes", "y", "on")  # As the settings read them.


def run_if_valid(arguments: list[str], acp: bool = False) -> None:
    """Run the program and exit. Return only if the arguments are wrong or ask for help, which Typer then handles."""
    given, rest, control = {}, list(arguments), None
    while rest and (rest[0].partition("=")[0] in _OPTIONS or (rest[0] in _SWITCHES and not acp)):
        if rest[0] in _SWITCHES:
            control = _SWITCHES[rest.pop(0)]
            continue
        option, equals, value = rest.pop(0).partition("=")
        given[option] = value if equals else rest.pop(0) if rest and rest[0] != "--" else ""
    if rest[1:] and rest[0] == "--":
        run(rest[1:], given.get("--agent"), given.get("--ticket"), acp, control)
    if rest and not rest[0].startswith("-"):
        run(rest, given.get("--agent"), given.get("--ticket"), acp, control)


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


def _control_is_set(home: str) -> bool:
    """Read the setting `control`. The parser of TOML is loaded only for a file that has the word."""
    if variable := os.environ.get("AGENTTRAIL_CONTROL"):
        return variable.strip().lower() in _TRUE
    try:
        with open(os.path.join(home, "config.toml"), encoding="utf-8-sig") as file:
            config = file.read()
        if "control" not in config:
            return False
        import tomllib

        return str(tomllib.loads(config).get("control")).lower() in _TRUE
    except (OSError, ValueError, RecursionError):
        return False


def _recorder(home: str, header: dict[str, object], has_control: bool) -> SpoolRecorder:
    secret, suffix = None, ""
    if has_control:
        from agenttrail_pty.relay.gate import new_secret

        secret, suffix = new_secret()
    spool = SpoolWriter(home, header, screen_size(), id_suffix=suffix)
    return SpoolRecorder(spool, [sys.executable, "-P", "-m", "agenttrail_pty.delivery.companion", spool.path], secret)


def run(
    command: list[str], agent: str | None, ticket: str | None, acp: bool = False, control: bool | None = None
) -> None:
    """`control` is None if the flags leave it to the settings."""
    if acp and os.isatty(0):  # An editor runs the same command in a terminal to sign the agent in.
        exit_as(Relay().run(command, _environment(), Recorder()))
    relay, recorder = AcpRelay() if acp else Relay(), None
    can_be_controlled = relay.has_own_terminal and not acp
    if control and not can_be_controlled:
        _warn("This run cannot be answered, because its input and output are not a terminal. In Docker, add `-it`.")
    try:
        home = _usable_home()
        header: dict[str, object] = {
            "command": command,
            "cwd": os.getcwd(),
            "agent": agent or os.environ.get("AGENTTRAIL_AGENT"),
            "ticket": ticket or os.environ.get("AGENTTRAIL_TICKET"),
        }
        has_control = can_be_controlled and (_control_is_set(home) if control is None else control)
        recorder = _recorder(home, header | ({"protocol": PROTOCOL} if acp else {}), has_control)
    except OSError as error:
        _warn(f"This run is not recorded, because its spool cannot be made: {error}")
    status = relay.run(command, _environment(), recorder or Recorder())
    if relay.write_error:
        _warn(f"The program's output could not be written: {relay.write_error}.")
        status = 1 if status in (0, -signal.SIGPIPE) else status
    if recorder:
        must_drain = _may_be_thrown_away(home)
        if not recorder.finish(status, DRAIN_S if must_drain else 0) and must_drain:
            _warn(f"Some of this run has not reached the collector. It waits in {recorder.path} for `agenttrail ship`.")
            _warn_of_problem(recorder.path)
    relay.hand_over()
    exit_as(status)
