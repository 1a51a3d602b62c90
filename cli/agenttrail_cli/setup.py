"""`setup`: show the change, then add our hooks and telemetry to the harnesses' settings, or take them out."""

import difflib
import os
import shutil
import stat
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import typer

from agenttrail.cleaning import printable, safe_text
from agenttrail.database import private_folder
from agenttrail.errors import AgenttrailError, Unavailable
from agenttrail.sending.credentials import access_token, derive
from agenttrail.sending.destination import Remote, destination_of, saved_form
from agenttrail.sending.remote import SAVED_FOR_HOOKS
from agenttrail.settings import Settings
from agenttrail_cli.drafts import replacing
from agenttrail_cli.printing import note, plural
from agenttrail_shippers.harnesses import all_harnesses
from agenttrail_shippers.hooks import spool
from agenttrail_shippers.installer.files import (
    BOM,
    RECORD_FILE,
    SettingsFile,
    read_record,
    read_settings,
    record_text,
    settings_files,
)
from agenttrail_shippers.installer.hook_command import launcher
from agenttrail_shippers.installer.plan import SEND_TOKEN, Additions, Plan, Target
from agenttrail_shippers.installer.releases import RECENT_DAYS, Copy, describe, oldest_in_use


@dataclass
class Change:
    file: SettingsFile
    before: str | None  # None stands for no file.
    after: str | None
    plan: Plan
    oldest: Copy | None
    made_its_folder: bool  # An earlier `setup` did, or this one will.


def _is_installed(file: SettingsFile) -> bool:
    """The harness may not have made the folder that the file goes in, but only the one above."""
    own_folder, in_a_folder, _ = file.name.partition("/")
    return (file.folder / own_folder if in_a_folder else file.folder).exists() or bool(
        shutil.which(file.harness.command)
    )


def _chosen(names: Sequence[str]) -> list[SettingsFile]:
    files = settings_files()
    supported = list(dict.fromkeys(file.harness.name for file in files))
    if unknown := set(names).difference(supported):
        advice = [each.setup_advice for each in all_harnesses() if each.setup_advice and each.name in unknown]
        raise AgenttrailError(" ".join([f"`setup` knows {', '.join(supported)}, and not {min(unknown)!r}.", *advice]))
    names = names or [file.harness.name for file in files if _is_installed(file)]
    if not names:
        raise AgenttrailError(f"Found none of {', '.join(supported)}. To set one up before it is installed, name it.")
    return [file for name in dict.fromkeys(names) for file in files if file.harness.name == name]


def _without_objections(files: Sequence[SettingsFile]) -> list[SettingsFile]:
    """Leave out each new file that could do harm here, and say why."""
    kept = []
    for file in files:
        if file.setup.objection and not file.path.exists() and (reason := file.setup.objection(file.path)):
            name = file.harness.name
            print(f"{name}: {file.path} is left out.\n  {reason}\n  `agenttrail setup {name}` adds it all the same.")
        else:
            kept.append(file)
    return kept


def _target(settings: Settings) -> Target:
    destination = destination_of(settings)
    url = destination.url
    if url.endswith(":0"):
        raise AgenttrailError("The port is picked at start, so the harnesses cannot be told it. Set a fixed `port`.")
    if not destination.token:
        raise AgenttrailError(f"There is no token for {url}. Run `agenttrail env` on its machine, and set that here.")
    if isinstance(destination, Remote) and settings.token and SEND_TOKEN.fullmatch(settings.token):
        return Target(launcher(settings.home), url, settings.token)
    target = Target(launcher(settings.home), url, derive(access_token(settings.home, settings.token), "send"))
    try:
        destination.verified_url(must_run=False)
    except Unavailable as error:
        return target._replace(refusal=str(error))
    return target


def _write(path: Path, content: str) -> None:
    """Replace the file whole, behind any symbolic link, with the mode and owner that it has."""
    real, encoded = Path(os.path.realpath(path)), content.encode(errors="surrogateescape")
    old = real.stat() if real.exists() else None
    if old and old.st_nlink > 1:  # Replacing it would break its hard links.
        real.write_bytes(encoded)
        return
    real.parent.mkdir(0o700, parents=True, exist_ok=True)
    with replacing(real) as draft:
        draft.write(encoded)
        if old:
            with suppress(PermissionError):
                os.chown(draft.name, old.st_uid, old.st_gid)
            os.chmod(draft.name, stat.S_IMODE(old.st_mode))


def _change(file: SettingsFile, added: Additions, target: Target | None) -> Change:
    before = read_settings(file.path)
    mark = BOM if (before or "").startswith(BOM) else ""
    oldest = oldest_in_use(file) if target else None
    release = oldest.release if oldest else ()
    plan = file.editor.plan((before or "").removeprefix(mark), added, target, os.environ, release)
    after: str | None = mark + plan.text
    created = before is None or added.is_new_file or plan.owns_file
    made_its_folder = plan.owns_file and (added.is_new_folder or not file.path.parent.exists())
    if created and plan.text.strip() in ("", "{}"):
        after = None
    elif created and target:
        plan.added.is_new_file, plan.added.is_new_folder = True, made_its_folder
    if before is not None and after != before and not os.access(file.path, os.W_OK):
        raise ValueError("it is read-only")
    return Change(file, before, after, plan, oldest, made_its_folder)


def _why_left_out(change: Change) -> str:
    harness = change.file.harness
    evidence = f"No {harness.title} was found on PATH or in a log of the last {RECENT_DAYS} days"
    if change.oldest:
        evidence = f"{describe(harness, change.oldest)} is on PATH or ran in the last {RECENT_DAYS} days"
    return (
        f"Left out, as old releases cannot take them safely: {', '.join(change.plan.left_out)}.\n"
        f"  {printable(evidence)}. Run this again when only a newer release is in use."
    )


def _show(change: Change) -> None:
    same = change.before == change.after
    print(f"{change.file.harness.name}: {change.file.path}{' needs no change.' if same else ''}")
    old, new = ((each or "").splitlines() for each in (change.before, change.after))
    for line in list(difflib.unified_diff(old, new, n=1, lineterm=""))[2:]:
        typer.secho(f"  {safe_text(printable(line))}", fg={"+": "green", "-": "red"}.get(line[:1]))
    if change.plan.note:
        print(f"  {change.plan.note}")
    if change.plan.left_out:
        print(f"  {_why_left_out(change)}")


def _apply(change: Change) -> None:
    path = change.file.path
    if read_settings(path) != change.before:
        raise ValueError("it has changed since it was shown")
    if change.after is None:
        Path(os.path.realpath(path)).unlink()
        if change.made_its_folder:
            with suppress(OSError):  # The user has put something there since.
                path.parent.rmdir()
    else:
        _write(path, change.after)


def _save_destination(settings: Settings, target: Target | None) -> None:
    """Hooks need to know a remote collector too, and a command line would show its token to other users."""
    path = settings.home / SAVED_FOR_HOOKS
    if target and isinstance(destination_of(settings), Remote):
        _write(path, saved_form(Remote(target.url, target.token)))
    else:
        path.unlink(missing_ok=True)


def _report_failure(file: SettingsFile, error: Exception) -> None:
    reason = error.strerror if isinstance(error, OSError) else error
    note(f"agenttrail: {file.path} is left as it is: {reason}. Mend that, and run this again.")


def setup(settings: Settings, names: Sequence[str], undo: bool, dry_run: bool, yes: bool) -> bool:
    """Return whether all could be done. A file that cannot be changed does not hold up the others."""
    files, target = _chosen(names), None if undo else _target(settings)
    if target and not names:
        files = _without_objections(files)
    record, changes = read_record(settings.home), []
    for file in files:
        try:
            changes.append(_change(file, record.get(str(file.path), Additions()), target))
        except (OSError, ValueError, RecursionError) as error:
            _report_failure(file, error)
        else:
            _show(changes[-1])
    for each in all_harnesses():
        if target and not names and each.setup_advice and shutil.which(each.command):
            print(each.setup_advice)
    if refusal := target and target.refusal:
        note(f"agenttrail: Telemetry is left out. {refusal}")
    all_planned = len(changes) == len(files) and not refusal
    changes = [each for each in changes if each.before != each.after]
    should_confirm = changes and not yes and not dry_run and sys.stdin.isatty()
    if dry_run or (should_confirm and not typer.confirm("Make this change?")):
        print("Nothing was changed.")
        return all_planned
    private_folder(settings.home)
    if target:  # A disk that is full by the first hook would have no room for the folder that counts its loss.
        spool.make_folder(str(settings.home), str(settings.home / spool.FOLDER))
    done = 0
    for change in changes:
        try:
            _apply(change)
            done += 1
            record[str(change.file.path)] = change.plan.added
            _write(settings.home / RECORD_FILE, record_text(record))
        except (OSError, ValueError) as error:
            _report_failure(change.file, error)
    if target or not any(record.values()):
        _save_destination(settings, target)
    if done:
        where = "through hooks alone" if refusal else target and f"to {target.url}"
        then = f"report {where}; `agenttrail setup --undo` takes this back" if target else "will not report"
        print(f"Changed {plural(done, 'file')}. Agents started from now on {then}.")
    return all_planned and done == len(changes)
