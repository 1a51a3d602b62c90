"""Where the collector is, and how a browser or another machine gets in: `open`, `env` and what `up` prints."""

import getpass
import os
import shlex
import socket
import sys
import threading
import webbrowser
from urllib.parse import quote

from agenttrail.devices.registry import VARIABLE, Devices, as_variable
from agenttrail.errors import AgenttrailError
from agenttrail.sending.address import EVERYWHERE, LOOPBACK, Address, host_and_port
from agenttrail.sending.credentials import access_token
from agenttrail.sending.destination import own_collector_of
from agenttrail.settings import Settings
from agenttrail_cli.printing import note
from agenttrail_collector.auth.access import Access

_BROWSER_WAIT_S = 5


def local_url(settings: Settings) -> str:
    """Return the URL of this data folder's collector, for showing. It is not verified, so give it no token."""
    return own_collector_of(settings).url


def address_for_a_token(settings: Settings) -> Address:
    """Return the collector's address, or raise `Unavailable` if the token would reach another program there."""
    collector = own_collector_of(settings)
    return collector.address if settings.public_url else collector.verified_address(must_run=False)


def _has_display() -> bool:
    on_a_mac = sys.platform == "darwin" and "SSH_CONNECTION" not in os.environ
    return on_a_mac or any(os.environ.get(name) for name in ("DISPLAY", "WAYLAND_DISPLAY"))


def _ssh_line(address: Address) -> str:
    try:
        user = f"{getpass.getuser()}@"
    except (KeyError, OSError):  # A container's user may have no name.
        user = ""
    target = address.url.removeprefix("http://")
    return f"ssh -L {address.port}:{target} {shlex.quote(user + socket.gethostname())}"


def open_in_browser(link: str, wait_s: float = 0) -> None:
    if _has_display() or os.environ.get("BROWSER"):
        # With some browsers, `webbrowser.open` does not return until they close.
        opener = threading.Thread(target=webbrowser.open, args=[link], daemon=True)
        opener.start()
        opener.join(wait_s)


def _show_link(settings: Settings, address: Address, open_browser: bool, indent: str = "") -> None:
    token, base = access_token(settings.home, settings.token), settings.public_url or address.url
    print(f"{indent}{base}/?token={quote(token, safe='')}", flush=True)
    if not _has_display() and not settings.public_url:
        advice = "There is no display here. Run this on your own computer, then open the link there:"
        print(f"\n{advice}\n{indent}{_ssh_line(address)}", file=sys.stdout if indent else sys.stderr, flush=True)
    if open_browser:
        open_in_browser(f"{base}/?token={Access(token).link_token()}", 0 if indent else _BROWSER_WAIT_S)


def show_link(settings: Settings, open_browser: bool, indent: str) -> None:
    """Show the link of a collector that has just announced itself. It cannot give a proof until it serves."""
    _show_link(settings, own_collector_of(settings).address, open_browser, indent)


def open_viewer(settings: Settings, open_browser: bool) -> None:
    address, running = address_for_a_token(settings), own_collector_of(settings).is_running
    _show_link(settings, address, open_browser and running)
    if not running:
        note("No collector is running on this data folder. The link will work once `agenttrail up` has started.")


def print_scrape_token(settings: Settings) -> None:
    print(Access(access_token(settings.home, settings.token)).scrape_token)


def print_environment(settings: Settings, export: bool, control: bool) -> None:
    host, port = address_for_a_token(settings)
    if not port:
        raise AgenttrailError("The port is picked at start, and no collector is running. Start `agenttrail up` first.")
    url = settings.public_url or f"http://{host_and_port(socket.gethostname() if host in EVERYWHERE else host, port)}"
    token = Access(access_token(settings.home, settings.token)).send_token
    variables = {"AGENTTRAIL_URL": url, "AGENTTRAIL_TOKEN": token}
    if control:
        variables[VARIABLE] = as_variable(pairing.device for pairing in Devices(settings.home).pairings())
    for name, value in variables.items():
        print(f"export {name}={shlex.quote(value)}" if export else f"{name}={value}")
    if control and not variables[VARIABLE]:
        note("No device is paired, so nobody could answer. Run `agenttrail pair`, and then this again.")
    if host in LOOPBACK and not settings.public_url:
        note("The collector listens on loopback only. Reach it through `ssh -R`, or start it with `--listen 0.0.0.0`.")
