"""`pair`: print the link that pairs a browser, and list or revoke the devices."""

import io
import secrets
import sys
import time
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import psutil
import segno

from agenttrail.devices.invitations import LIFE_S, invite
from agenttrail.devices.registry import Devices
from agenttrail.errors import AgenttrailError
from agenttrail.sending.address import is_loopback
from agenttrail.sending.destination import own_collector_of
from agenttrail.settings import Settings
from agenttrail.times import iso
from agenttrail_cli.links import address_for_a_token
from agenttrail_cli.printing import note
from agenttrail_pty.spool.reader import latest_output, live_spools

_OUR_NAMES = ("agenttrail", "agenttrail_cli")
_RECORDING_COMMANDS = ("run", "acp")
_REACHES_A_SPOOL_S = 0.5
_WHITE_ON_BLACK = "\x1b[97;40m"  # The blocks are the code's light squares, whatever the terminal's own colours are.
_PLAIN = "\x1b[0m"
_QR_BORDER = 2
_FOR_A_PHONE = (
    "A phone needs an HTTPS address. Run `tailscale serve --bg {port}`, or any TLS proxy, set `public_url` in "
    "{config} to its address, and pair again."
)


def _is_below_a_recorder() -> bool:
    for process in psutil.Process().parents():
        with suppress(psutil.Error):
            words = pairwise(process.cmdline())
            if any(Path(word).name in _OUR_NAMES and after in _RECORDING_COMMANDS for word, after in words):
                return True
    return False


def _reaches_a_spool(home: Path) -> bool:
    """Print a word, and look for it in the spools. A run that shows us through tmux or ssh is not above us."""
    if not (sys.stderr.isatty() and (spools := live_spools(home))):
        return False
    word = secrets.token_hex(4)
    note(f"Checking that no run records this terminal ({word}).")
    time.sleep(_REACHES_A_SPOOL_S)
    return any(word.encode() in latest_output(spool) for spool in spools)


def _print_qr_code(link: str) -> None:
    segno.make_qr(link).terminal(drawn := io.StringIO(), compact=True, border=_QR_BORDER)
    rows = drawn.getvalue().splitlines()
    try:
        print("", *(f"{_WHITE_ON_BLACK}{row}{_PLAIN}" if sys.stdout.isatty() else row for row in rows), "", sep="\n")
    except UnicodeEncodeError:  # A code of coloured spaces could be printed, but masking would not know it.
        note("This terminal's encoding cannot show the QR code.")
    sys.stdout.flush()


def print_link(settings: Settings, name: str | None) -> None:
    if _is_below_a_recorder() or _reaches_a_spool(settings.home):
        raise AgenttrailError(
            "This terminal is recorded by `agenttrail run`, so whoever can watch it could use the link first. "
            "Pair from another terminal."
        )
    address = address_for_a_token(settings)
    if not address.port and not settings.public_url:
        raise AgenttrailError("The port is picked at start, and no collector is running. Start `agenttrail up` first.")
    base = settings.public_url or address.url
    print(link := f"{base}/#pair={invite(settings.home, name)}")
    _print_qr_code(link)
    note(f"Open the link in the browser that is to answer. It works once, within {LIFE_S // 60} minutes.")
    if not base.startswith("https:"):
        reach = "This link works on this computer, or through `ssh -L`." if is_loopback(base) else "It is plain HTTP."
        note(f"{reach} {_FOR_A_PHONE.format(port=address.port, config=settings.config_file)}")
    if not own_collector_of(settings).is_running:
        note("No collector is running on this data folder. The link will work once `agenttrail up` has started.")


def print_devices(settings: Settings, as_json: bool) -> None:
    from agenttrail_cli.listing import local_time, print_rows

    pairings = Devices(settings.home).pairings()
    rows = [{"id": each.device.id, "name": each.name, "paired_at": iso(each.paired_at)} for each in pairings]
    print_rows(
        rows,
        as_json,
        lambda row: f"{row['id']}  {local_time(row['paired_at'], '%Y-%m-%d %H:%M')}  {row['name']}",
        "No device is paired. `agenttrail pair` pairs one.",
    )


def revoke(settings: Settings, name_or_id: str) -> None:
    for device in Devices(settings.home).revoke(name_or_id):
        print(f"Revoked {device.name}. It can no longer answer, and the sign-in that pairing gave it has ended.")
