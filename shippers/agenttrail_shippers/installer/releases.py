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
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from agenttrail_shippers.descriptor import Harness
from agenttrail_shippers.installer.files import SettingsFile
from agenttrail_shippers.installer.plan import Release, Setup
from agenttrail_shippers.values import json_object, text

RECENT_DAYS = 30
ANSWER_WITHIN_S = 10
_POLL_S = 0.05
_ANSWER_BYTES = 2**16
_NUMBERS = r"(\d{1,12})\.(\d{1,12})\.(\d{1,12})(-[\w.]+)?"


class Copy(NamedTuple):
    """One installation of a harness."""

    release: Release
    version: str
    seen_in: Path  # The program, or a log that it wrote.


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
        while process.poll() is None and time.monotonic() < deadline and not stop.wait(_POLL_S):
            pass
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)


def _version_output(path: Path, setup: Setup, stop: threading.Event) -> str:
    """Run `--version` in an empty folder, which also stands in for its own, so that it finds no settings to act on."""
    with (
        tempfile.TemporaryDirectory(prefix="agenttrail-", ignore_cleanup_errors=True) as empty,
        subprocess.Popen(
            [path, "--version"],
            cwd=empty,
            env=os.environ | {"PWD": empty, setup.folder_variable: empty, **setup.version_environment},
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


def _installed(path: Path, setup: Setup, stop: threading.Event) -> Copy:
    versions = [_packaged_version(path, setup.package)]
    if not versions[0]:
        pattern = re.compile(rf"^(?:{setup.version_prefix})?v?(?P<version>{_NUMBERS})", re.MULTILINE | re.ASCII)
        with suppress(OSError):
            versions = [found["version"] for found in pattern.finditer(_version_output(path, setup, stop))] or versions
    return min(_copy(version, path) for version in versions)


def recent_files(folder: Path, pattern: str, since: float) -> Iterator[Path]:
    with suppress(OSError):
        for path in folder.glob(pattern):
            with suppress(OSError):
                if path.is_file() and path.stat().st_mtime >= since:
                    yield path


def oldest_in_use(file: SettingsFile, stop: threading.Event | None = None) -> Copy | None:
    """Return the oldest copy that reads this file, or None if there is no sign of any or it cannot matter."""
    if not file.setup.logged_versions:
        return None
    copies = [_installed(path, file.setup, stop or threading.Event()) for path in _on_path(file.harness.command)]
    logged = file.setup.logged_versions(file.folder, time.time() - RECENT_DAYS * 86_400)
    copies += [_copy(each.version, each.log) for each in logged]
    return min(copies, key=lambda copy: copy.release, default=None)


def describe(harness: Harness, copy: Copy) -> str:
    return f"{harness.title} {copy.version or 'of an unknown release'} ({copy.seen_in})"
