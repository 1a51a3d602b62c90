"""Where the collector is, and how a browser or another machine gets in: `open`, `env` and what `up` prints."""

import getpass
import os
import shlex
import socket
import sys
import threading
import webbrowser
from urllib.parse import quote

from agenttrail.errors import AgenttrailError
from agenttrail.sending.address import EVERYWHERE, LOOPBACK, host_and_port, running_collector, url_from_here
from agenttrail.sending.credentials import access_token
from agenttrail.sending.own_collector import OwnCollector
from agenttrail.settings import Settings
from agenttrail_cli.printing import note
from agenttrail_collector.auth.access import Access


def _address(settings: Settings) -> tuple[str, int]:
    running = running_collector(settings.home) or settings
    return running.listen, running.port


def local_url(settings: Settings) -> str:
    return url_from_here(*_address(settings))


def own_collector(settings: Settings) -> OwnCollector:
    return OwnCollector(settings.home, url_from_here(settings.listen, settings.port) if settings.port else None)


def check_listener(settings: Settings) -> None:
    """Raise `Unavailable` if `local_url` leads to another program. Call it before handing that address a token."""
    own_collector(settings).url_if_running()


def _has_display() -> bool:
    on_a_mac = sys.platform == "darwin" and "SSH_CONNECTION" not in os.environ
    return on_a_mac or any(os.environ.get(name) for name in ("DISPLAY", "WAYLAND_DISPLAY"))


def _ssh_line(settings: Settings) -> str:
    try:
        user = f"{getpass.getuser()}@"
    except (KeyError, OSError):  # A container's user may have no name.
        user = ""
    target = local_url(settings).removeprefix("http://")
    return f"ssh -L {_address(settings)[1]}:{target} {shlex.quote(user + socket.gethostname())}"


def show_link(settings: Settings, open_browser: bool, indent: str = "") -> None:
    token, base = access_token(settings.home, settings.token), settings.public_url or local_url(settings)
    print(f"{indent}{base}/?token={quote(token, safe='')}", flush=True)
    if not _has_display() and not settings.public_url:
        advice = "There is no display here. Run this on your own computer, then open the link there:"
        print(f"\n{advice}\n{indent}{_ssh_line(settings)}", file=sys.stdout if indent else sys.stderr, flush=True)
    if open_browser and (_has_display() or os.environ.get("BROWSER")):
        # Some browsers are waited for until they close.
        opener = threading.Thread(
            target=webbrowser.open, args=[f"{base}/?token={Access(token).link_token()}"], daemon=True
        )
        opener.start()
        opener.join(0 if indent else 5)


def open_viewer(settings: Settings, open_browser: bool) -> None:
    if not settings.public_url:
        check_listener(settings)
    running = running_collector(settings.home) is not None
    show_link(settings, open_browser and running)
    if not running:
        note("No collector is running on this data folder. The link will work once `agenttrail up` has started.")


def print_scrape_token(settings: Settings) -> None:
    print(Access(access_token(settings.home, settings.token)).scrape_token)


def print_environment(settings: Settings, export: bool) -> None:
    host, port = _address(settings)
    if not port:
        raise AgenttrailError("The port is picked at start, and no collector is running. Start `agenttrail up` first.")
    if not settings.public_url:
        check_listener(settings)
    url = settings.public_url or f"http://{host_and_port(socket.gethostname() if host in EVERYWHERE else host, port)}"
    for name, value in (("URL", url), ("TOKEN", Access(access_token(settings.home, settings.token)).send_token)):
        print(f"export AGENTTRAIL_{name}={shlex.quote(value)}" if export else f"AGENTTRAIL_{name}={value}")
    if host in LOOPBACK and not settings.public_url:
        note("The collector listens on loopback only. Reach it through `ssh -R`, or start it with `--listen 0.0.0.0`.")
