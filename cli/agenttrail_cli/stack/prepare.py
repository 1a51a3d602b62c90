"""`stack-init`: what runs in a container before the stack's services start.

It generates the secrets once and writes every service's config. Each service runs as a user of its own, so the files
are readable by all; a volume that only that service mounts keeps them private.
"""

import os
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from agenttrail.errors import AgenttrailError
from agenttrail.sending.address import is_loopback
from agenttrail.sending.credentials import access_token, derive, kept_secret
from agenttrail.settings import Settings, Url
from agenttrail.times import format_duration
from agenttrail_cli.links import local_url
from agenttrail_cli.stack.configs import render
from agenttrail_cli.stack.files import ROOT, read_tree, write_tree
from agenttrail_cli.stack.webhook_url import check_webhook_url
from agenttrail_cli.wiring.shipping import open_store

PASSWORD_FILE = "grafana-password"
# The dashboards hold this address, and it is replaced as text because Grafana expands no variable in them.
_DEFAULT_VIEWER_URL = b"http://127.0.0.1:14318"


def _viewer_url(address: str) -> str:
    given = os.environ.get("AGENTTRAIL_VIEWER_URL") or address
    try:
        url: str = TypeAdapter(Url).validate_python(given)
    except ValidationError:
        url = ""
    if not url or set(url) & set("\"'\\$"):  # It is written into JSON and YAML.
        raise AgenttrailError("AGENTTRAIL_VIEWER_URL: write a URL such as http://127.0.0.1:4318.")
    return url


def _wants_drilldown() -> bool:
    try:
        return TypeAdapter(bool).validate_python(os.environ.get("AGENTTRAIL_DRILLDOWN", "").strip() or False)
    except ValidationError:
        raise AgenttrailError("AGENTTRAIL_DRILLDOWN: write true or false.") from None


def _for_grafana(name: str, viewer_url: str) -> dict[Path, bytes]:
    return {
        path: text.replace(_DEFAULT_VIEWER_URL, viewer_url.encode())
        for path, text in read_tree(ROOT / "grafana" / name)
    }


def prepare(settings: Settings, folder: Path) -> None:
    os.umask(0o022)
    address = settings.public_url or local_url(settings)
    viewer_url, drilldown = _viewer_url(address), _wants_drilldown()
    check_webhook_url(settings.webhook_url)
    with open_store(settings) as store:  # It remembers the retention, so a start that names none deletes nothing.
        retention_s = store.store_info().retention_s
    token, password = access_token(settings.home, settings.token), kept_secret(settings.home / PASSWORD_FILE)

    def configs(*names: str) -> dict[Path, bytes]:
        return {Path(name): render(name, retention_s, drilldown).encode() for name in names}

    volumes = {
        "loki": configs("loki.yaml"),
        "tempo": configs("tempo.yaml"),
        "prometheus": configs("prometheus.yaml", "prometheus.flags")
        | {Path("scrape-token"): derive(token, "scrape").encode()},
        "provisioning": _for_grafana("provisioning", viewer_url)
        | configs("grafana.ini")
        | {Path("admin-password"): password.encode()},
        "dashboards": _for_grafana("dashboards", viewer_url),
    }
    try:
        for name, contents in volumes.items():
            write_tree(folder / name, contents)
        (folder / "provisioning" / "plugins").mkdir(exist_ok=True)  # Grafana logs an error without it.
    except OSError as error:
        raise AgenttrailError(f"Cannot write {error.filename}: {error.strerror}.") from None
    print(f"""The stack is starting, and keeps {format_duration(retention_s)}.
  Grafana  {settings.grafana_url or "on the port that Compose publishes"}
  Login    admin, with the password {password}
  Viewer   {address}/?token={token}
To connect a machine, run `docker compose exec collector agenttrail env --export` here.
Paste what it prints into a shell on that machine, and run `agenttrail ship` there.""")
    if is_loopback(address):
        print(
            "Others reach it through an SSH tunnel, or once AGENTTRAIL_STACK_LISTEN and AGENTTRAIL_PUBLIC_URL are set."
        )
