"""The image's entry point, run as the compose file runs it, with folders in the place of volumes."""

import configparser
import json
import re
import subprocess
import time
from contextlib import closing, suppress

import httpx2
import psutil
import pytest
import yaml

from agenttrail.events import Session, TimelineEvent
from agenttrail.sending.destination import Remote
from agenttrail_cli.stack.files import ROOT
from agenttrail_shippers.delivery.otlp_sink import OtlpSink
from support.stack.configs import compose_config
from support.stack.receivers import Loki, Tempo
from support.stack.slack import Slack
from support.tools import tool
from support.world import eventually

DOCKERFILE = (ROOT / "deploy" / "Dockerfile").read_text()


def instruction(name):
    return json.loads(re.search(rf"(?m)^{name} (.*)", DOCKERFILE)[1])


class Containers:
    def __init__(self, world, **variables):
        self.world, self.services = world, compose_config(**variables)["services"]

    def on_disk(self, service, path):
        """Return where a path in this service's container is."""
        mounts = [each for each in self.services[service]["volumes"] if f"{path}/".startswith(f"{each['target']}/")]
        mount = max(mounts, key=lambda each: len(each["target"]))
        written = next(each for each in self.services["init"]["volumes"] if each["source"] == mount["source"])
        return self.world.root / (written["target"] + path.removeprefix(mount["target"])).lstrip("/")

    def init(self, status=0):
        command, folder = self.services["init"]["command"]
        variables = self.services["init"]["environment"]
        return self.world.run(command, self.world.root / folder.lstrip("/"), status=status, **variables)

    def flags(self):
        return self.on_disk("prometheus", self.services["prometheus"]["command"][0].removeprefix("@"))

    def config(self, service):
        return self.on_disk(service, self.services[service]["command"][0].partition("=")[2]).read_text()

    def drilldown(self):
        """Return whether Grafana may download it, and whether Loki and Tempo keep what it needs."""
        grafana, environment = configparser.ConfigParser(), self.services["grafana"]["environment"]
        grafana.read(self.on_disk("grafana", environment["GF_PATHS_CONFIG"]))
        loki, tempo = (yaml.safe_load(self.config(name)) for name in ("loki", "tempo"))
        assert not grafana.getboolean("plugins", "preinstall_auto_update")
        assert [name for name in environment if "PREINSTALL" in name] == []  # It would override the file.
        return {
            not grafana.getboolean("plugins", "preinstall_disabled"),
            loki["pattern_ingester"]["enabled"],
            tempo["overrides"]["defaults"]["metrics_generator"]["processors"] == ["local-blocks"],
        }

    def password(self):
        return self.on_disk("grafana", self.services["grafana"]["environment"]["GF_SECURITY_ADMIN_PASSWORD__FILE"])


@pytest.mark.smoke
def test_the_first_start_gives_each_service_its_files_and_the_collector_runs(world):
    hook = "https://hooks.example.com/secret"
    containers = Containers(world, AGENTTRAIL_PUBLIC_URL="https://agents.example.com/", AGENTTRAIL_WEBHOOK_URL=hook)
    services, said = containers.services, containers.init().stdout

    assert f"http://127.0.0.1:13000\n  Login    admin, with the password {containers.password().read_text()}\n" in said
    for name in ("loki", "tempo"):
        assert "168h" in containers.config(name)
    assert containers.drilldown() == {False}
    home = containers.on_disk(
        "grafana", services["grafana"]["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"]
    )
    assert json.loads(home.read_text())["uid"] == "agenttrail-fleet"
    sources = containers.on_disk("grafana", "/etc/grafana/provisioning/datasources/agenttrail.yaml")
    assert "url: https://agents.example.com/recordings/" in sources.read_text()
    written = [path for path in (world.root / "config").rglob("*") if path.is_file()]
    text = "".join(path.read_text() for path in written)
    assert {path.stat().st_mode & 0o777 for path in written} == {0o644}
    assert ("https://agents.example.com/sessions/" in text, "127.0.0.1:14318" in text) == (True, False)

    assert (instruction("ENTRYPOINT"), services["collector"].get("command")) == (["agenttrail"], None)
    with Loki() as loki, Tempo() as tempo, Slack() as slack:
        ours = {"AGENTTRAIL_LOKI_URL": loki.url, "AGENTTRAIL_TEMPO_URL": tempo.url, "AGENTTRAIL_PUBLIC_URL": ""}
        variables = {name: text.replace(hook, slack.url) for name, text in services["collector"]["environment"].items()}
        server = world.serve(*instruction("CMD"), **variables | ours)
        with closing(OtlpSink(Remote(server.url, server.token), 86_400)) as sink:
            session = Session("codex", "s", agent="<!here>")
            sink.send([TimelineEvent(session, "1", time.time(), "error", status="error", detail="No credit")])
        assert eventually(lambda: slack.messages)[0].startswith("<!here> (codex) has failed: No credit\n")
        check = instruction("HEALTHCHECK CMD")[-1].replace("http://127.0.0.1:4318", server.url)
        exec(check, {})
        scraper = {"Authorization": f"Bearer {(containers.flags().parent / 'scrape-token').read_text()}"}
        statuses = [server.client.get(path, headers=scraper).status_code for path in ("/metrics", "/api/sessions")]

    assert (statuses, f"/?token={server.token}\n" in said, server.token in text) == ([200, 403], True, False)


def test_later_starts_keep_the_secrets_and_the_retention_and_other_stacks_have_their_own(world, new_world):
    first = Containers(world, AGENTTRAIL_RETENTION="30 days")
    said, other = first.init().stdout, Containers(new_world(), AGENTTRAIL_DRILLDOWN="true")
    other.init()

    assert other.drilldown() == {True}
    assert Containers(world).init().stdout == said
    assert "--storage.tsdb.retention.time=720h\n" in first.flags().read_text()
    assert world.run("env", "--scrape").stdout == f"{(first.flags().parent / 'scrape-token').read_text()}\n"
    assert first.password().read_text() != other.password().read_text()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("RETENTION", "6m"),
        ("VIEWER_URL", 'http://viewer/"'),
        ("DRILLDOWN", "logs"),
        ("WEBHOOK_URL", "http://localhost"),
    ],
)
def test_a_bad_setting_stops_the_start_before_anything_is_written(world, name, value):
    message = Containers(world, **{f"AGENTTRAIL_{name}": value}).init(status=1).stderr

    assert (message.startswith(f"agenttrail: AGENTTRAIL_{name}: "), (world.root / "config").exists()) == (True, False)


def test_prometheus_takes_its_flags_and_config_and_scrapes_with_its_token(world):
    containers = Containers(world, AGENTTRAIL_RETENTION="1.5d")
    containers.init()
    flags, server = containers.flags(), world.serve("collect")
    config = containers.on_disk("prometheus", re.search(r"--config.file=(.*)", flags.read_text())[1])
    subprocess.run([tool("promtool"), "check", "config", config], check=True, capture_output=True)

    every_target = re.sub(r"\[\w+:\d+\]", f'["127.0.0.1:{server.port}"]', config.read_text())
    config.write_text(every_target.replace("15s", "2s"))  # It is also how long a scrape may take.
    flags.write_text(flags.read_text().replace("=/etc/agenttrail", f"={flags.parent}").replace("=/prometheus", "=tsdb"))
    process = psutil.Process(world.spawn([tool("prometheus"), f"@{flags}", "--web.listen-address=127.0.0.1:0"]).pid)
    [port] = eventually(lambda: [each.laddr.port for each in process.net_connections() if each.status == "LISTEN"])
    address = f"127.0.0.1:{port}"

    def ask(path, **parameters):
        with suppress(httpx2.HTTPError):
            return httpx2.get(f"http://{address}/api/v1/{path}", params=parameters).raise_for_status().json()["data"]

    def scraped():
        return (ask("query", query="agenttrail_retention_seconds") or {}).get("result")

    assert [(each["metric"]["job"], each["value"][1]) for each in eventually(scraped)] == [("agenttrail", "129600")]
    assert eventually(lambda: ask("status/runtimeinfo"))["storageRetention"] == "1d12h"
