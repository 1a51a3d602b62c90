"""Notice settings that an earlier `setup` wrote and that can now harm an agent or leak. Nothing here changes a file."""

import logging
import shlex
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from agenttrail.cleaning import printable
from agenttrail.errors import AgenttrailError
from agenttrail.sending.destination import is_misdirected
from agenttrail_shippers.installer.files import BOM, SettingsFile, read_record, read_settings, settings_files
from agenttrail_shippers.installer.plan import Additions
from agenttrail_shippers.installer.releases import describe, oldest_in_use

logger = logging.getLogger(__name__)

CHECK_EVERY_S = 3600


def _record(home: Path) -> dict[str, Additions]:
    with suppress(OSError, AgenttrailError):  # Without the record, ours are known by their command and token.
        return read_record(home)
    return {}


def _content(file: SettingsFile) -> str:
    return (read_settings(file.path) or "").removeprefix(BOM)


def _files(record: dict[str, Additions]) -> Iterator[tuple[SettingsFile, str]]:
    """Yield each settings file with the command that mends it. The record has those that a variable once moved."""
    files = sorted(settings_files(), key=lambda file: -len(file.name))  # The longest ending decides whose a path is.
    for file in files:
        yield file, f"agenttrail setup {file.harness.name}"
    for path in sorted(record.keys() - {str(file.path) for file in files}):
        if moved := next((file for file in files if path.endswith(f"/{file.name}")), None):
            folder = path.removesuffix(f"/{moved.name}")
            variable = f"{moved.setup.folder_variable}={shlex.quote(folder)}"
            yield moved._replace(folder=Path(folder)), f"{variable} agenttrail setup {moved.harness.name}"


def _faults(
    home: Path, file: SettingsFile, record: dict[str, Additions], stop: threading.Event | None
) -> Iterator[str]:
    content, added = _content(file), record.get(str(file.path), Additions())
    if not content.strip():
        return
    yield from file.editor.hook_faults(content)
    if str(file.path) in record and is_misdirected(home, url := file.editor.telemetry_url(content, added)):
        yield f"its telemetry, with the token, goes to {url}, where another program listens"
    # An agent is asked for its release only if the answer can matter.
    if file.editor.harms(content, added, ()) and (copy := oldest_in_use(file, stop)):
        for harm in file.editor.harms(content, added, copy.release):
            yield f"{describe(file.harness, copy)} {'is' if copy.release else 'may be'} too old for {harm}"


def setup_problems(home: Path, stop: threading.Event | None = None) -> list[str]:
    """Return a sentence for each harm, with its remedy. It may take seconds, unless `stop` is set meanwhile."""
    record, problems = _record(home), []
    for file, remedy in _files(record):
        with suppress(OSError, ValueError, RecursionError):  # `setup` names a file that cannot be read.
            for fault in _faults(home, file, record, stop):
                problems.append(f"{file.path}: {fault}. Run `{remedy}` to mend it.")
    return problems


def hook_lines(home: Path) -> Iterator[str]:
    """Say which files have our hooks, and what may keep them from working."""
    for file, _ in sorted(_files(_record(home)), key=lambda found: found[0].harness.name):
        with suppress(OSError, ValueError, RecursionError):
            if (content := _content(file)).strip() and file.editor.has_hooks(content):
                yield f"Hooks for {file.harness.title}: {file.path}"
                if remark := file.setup.hooks_remark and file.setup.hooks_remark(file.path, content):
                    yield f"  {remark}"


def keep_checking_setup(home: Path, stop: threading.Event) -> None:
    """Log each problem once. It checks again now and then, because an agent can be downgraded at any time."""
    logged: list[str] = []
    while not stop.is_set():
        with suppress(OSError):  # The folder that this process started in may be gone.
            problems = setup_problems(home, stop)
            for problem in problems:
                if problem not in logged and not stop.is_set():
                    logger.warning("%s", printable(problem))
            logged = problems
        stop.wait(CHECK_EVERY_S)
