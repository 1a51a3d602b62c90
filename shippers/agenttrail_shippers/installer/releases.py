"""Find which releases of a harness are in use: each copy on PATH, and each that wrote a recent log.

An editor's copy is on no PATH, but it shares the settings file. A copy that is in neither place is not seen.
"""

import os
import re
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from agenttrail.times import parse_time
from agenttrail_shippers.jsonl import first_record
from agenttrail_shippers.values import Record, json_object, mapping, text

Release = tuple[int, ...]  # The empty tuple is an unknown release, and counts as older than any other.

RECENT_DAYS = 30
ANSWER_WITHIN_S = 10
_LOOK_EVERY_S = 0.05
_ANSWER_BYTES = 2**16
_WINDOWS_BYTES = (2**13, 2**17, 2**22)  # How much of a log's end is tried, until it holds a record with a version.
_NUMBERS = r"(\d{1,12})\.(\d{1,12})\.(\d{1,12})(-[\w.]+)?"
_ANSWER = re.compile(rf"^(?:codex(?:-cli)? )?v?({_NUMBERS})", re.MULTILINE | re.ASCII)


class Copy(NamedTuple):
    release: Release
    version: str
    seen_in: Path  # The program, or a log that it wrote.


class Program(NamedTuple):
    title: str
    command: str
    package: str  # Its name on npm.
    folder_variable: str  # Moves its settings and logs.
    logged: Callable[[Path, float], Iterable[Copy]]  # Given the settings' folder, finds who wrote logs since a time.


def _copy(version: str, seen_in: Path) -> Copy:
    if not (found := re.match(_NUMBERS, version, re.ASCII)):
        return Copy((), "", seen_in)
    # A preview may lack what its release brought, so it counts as just before it.
    return Copy((int(found[1]), int(found[2]), int(found[3]) - bool(found[4])), found[0], seen_in)


def _on_path(command: str) -> Iterable[Path]:
    """A relative entry of PATH is left out, because it would run whatever the current folder holds."""
    paths = (Path(folder, command) for folder in os.get_exec_path() if os.path.isabs(folder))
    return {
        os.path.realpath(each): each for each in paths if os.path.isfile(each) and os.access(each, os.X_OK)
    }.values()


def _packaged_version(path: Path, package: str) -> str:
    """npm's manifest saves starting Node, and answers for a copy that cannot start."""
    for folder in Path(os.path.realpath(path)).parents:
        if folder.match(f"node_modules/{package}"):
            with suppress(OSError):
                return text(json_object((folder / "package.json").read_bytes()).get("version"))
    return ""


def _wait(process: subprocess.Popen[bytes], stop: threading.Event) -> None:
    """Wait for an answer, and end the process and its children if none comes."""
    deadline = time.monotonic() + ANSWER_WITHIN_S
    try:
        while process.poll() is None and time.monotonic() < deadline and not stop.wait(_LOOK_EVERY_S):
            pass
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)


def _ask(path: Path, program: Program, stop: threading.Event) -> str:
    """Run `--version` in an empty folder, which also stands in for its own, so that it finds no settings to act on."""
    with (
        tempfile.TemporaryDirectory(prefix="agenttrail-", ignore_cleanup_errors=True) as empty,
        subprocess.Popen(
            [path, "--version"],
            cwd=empty,
            env=os.environ | {"PWD": empty, program.folder_variable: empty, "DISABLE_AUTOUPDATER": "1"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        ) as process,
    ):
        _wait(process, stop)
        if process.wait() or not process.stdout:
            return ""
        os.set_blocking(process.stdout.fileno(), False)  # A child that it left behind may hold the pipe open.
        return os.read(process.stdout.fileno(), _ANSWER_BYTES).decode(errors="replace")


def _installed(path: Path, program: Program, stop: threading.Event) -> Copy:
    versions = [_packaged_version(path, program.package)]
    if not versions[0]:
        with suppress(OSError):
            versions = [found[1] for found in _ANSWER.finditer(_ask(path, program, stop))] or versions
    return min(_copy(version, path) for version in versions)


def _recent(folder: Path, pattern: str, since: float) -> Iterator[Path]:
    with suppress(OSError):
        for path in folder.glob(pattern):
            with suppress(OSError):
                if path.is_file() and path.stat().st_mtime >= since:
                    yield path


def _outermost_versioned(log: BinaryIO, last: bool) -> Record:
    size = os.fstat(log.fileno()).st_size
    for window in _WINDOWS_BYTES:
        log.seek(max(0, size - window) if last else 0)
        lines = log.read(window).split(b"\n")
        for line in reversed(lines) if last else lines:
            if b'"version"' in line and text((record := json_object(line)).get("version")):
                return record
        if window >= size:
            break
    return {}


def claude_code_logs(folder: Path, since: float) -> Iterator[Copy]:
    """Another release may resume a session, so both ends of a log count. Its start counts only if that is recent."""
    for path in _recent(folder, "projects/*/*.jsonl", since):
        with suppress(OSError), path.open("rb") as log:
            first, last = _outermost_versioned(log, last=False), _outermost_versioned(log, last=True)
            if last:
                yield _copy(last["version"], path)
            if first and (parse_time(first.get("timestamp")) or since) >= since:
                yield _copy(first["version"], path)


def codex_logs(folder: Path, since: float) -> Iterator[Copy]:
    for path in _recent(folder, "sessions/**/rollout-*.jsonl", since):
        if version := text(mapping(first_record(str(path)).get("payload")).get("cli_version")):
            yield _copy(version, path)


def gemini_cli_logs(folder: Path, since: float) -> Iterator[Copy]:
    """Its logs name no release, but only old ones write a chat as one JSON document."""
    return (_copy("", path) for path in _recent(folder, "tmp/*/chats/session-*.json", since))


def oldest_in_use(program: Program, folder: Path, stop: threading.Event | None = None) -> Copy | None:
    """Return the oldest copy that reads the settings in `folder`, or None if there is no sign of any."""
    installed = [_installed(path, program, stop or threading.Event()) for path in _on_path(program.command)]
    logged = program.logged(folder, time.time() - RECENT_DAYS * 86_400)
    return min((*installed, *logged), key=lambda copy: copy.release, default=None)


def describe(program: Program, copy: Copy) -> str:
    return f"{program.title} {copy.version or 'of an unknown release'} ({copy.seen_in})"
