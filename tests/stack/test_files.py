"""The stack's files pass each checker that runs without Docker, and agree with each other."""

import configparser
import plistlib
import re
import shlex
import subprocess
from pathlib import Path

import pytest
import typer
import yaml

from agenttrail.settings import Settings
from agenttrail.times import parse_duration
from agenttrail_cli.commands import app
from agenttrail_cli.stack.configs import render
from agenttrail_cli.stack.files import ROOT, lay_out
from support.stack.configs import compose_config, loki_config, tempo_config
from support.stack.receivers import amount
from support.stack.splitting import refusal
from support.tools import tool

DAY = 86_400
KEY_LISTS = ROOT.parent / "shared" / "reference" / "config-keys"


@pytest.fixture(scope="module")
def services():
    return compose_config()["services"]


def keys(value, path=()):
    if isinstance(value, dict):
        return [each for key, inner in value.items() for each in keys(inner, (*path, key))]
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return [each for inner in value for each in keys(inner, path)]
    return [".".join(path)]


@pytest.mark.skipif(not KEY_LISTS.is_dir(), reason=f"the lists of valid keys are not in {KEY_LISTS}")
@pytest.mark.parametrize(("name", "config"), [("loki", loki_config), ("tempo", tempo_config)])
def test_every_config_key_is_one_that_the_service_knows(name, config):
    assert set(keys(config())) - set((KEY_LISTS / f"{name}.txt").read_text().split()) == set()


@pytest.mark.parametrize(("retention", "hours"), [("10m", 1), ("1.5d", 36), ("7d", 168), ("400d", 9600)])
def test_every_limit_follows_the_retention(retention, hours):
    loki, tempo = loki_config(parse_duration(retention)), tempo_config(parse_duration(retention))
    limits = loki["limits_config"]
    accepted, grace = (parse_duration(limits[key]) for key in ("reject_old_samples_max_age", "creation_grace_period"))

    assert limits["max_query_lookback"] == tempo["compactor"]["compaction"]["block_retention"] == f"{hours}h"
    assert limits["retention_period"] == f"{max(hours, 24)}h"
    assert accepted >= hours * 3600 + DAY
    assert parse_duration(loki["ingester"]["max_chunk_age"]) / 2 > accepted + grace
    assert parse_duration(tempo["storage"]["trace"]["wal"]["ingestion_time_range_slack"]) >= accepted
    generator = tempo["metrics_generator"]
    assert parse_duration(generator["metrics_ingestion_time_range_slack"]) >= accepted
    assert parse_duration(generator["traces_storage"]["ingestion_time_range_slack"]) >= accepted
    assert 60 <= amount(tempo["compactor"]["compaction"]["compaction_window"]) <= min(3600, 60 + hours * 3600 / 672)
    assert f"[unified_alerting.state_history.annotations]\nmax_age = {hours}h\n" in render("grafana.ini", hours * 3600)


@pytest.mark.parametrize("days", [7, 14, 30, 365])
def test_no_time_range_is_refused_for_reaching_past_the_retention(days):
    config, span = loki_config(), days * DAY
    query = f'sum(count_over_time({{kind="event"}} [{span}s]))'

    for now in range(20_000 * DAY, 20_001 * DAY, 599):
        assert [refusal(config, query, now - span, now, now, step) for step in (None, 600, 3600)] == [None] * 3
    assert amount(config["limits_config"]["split_queries_by_interval"])  # With 0, Loki does not align the steps.
    assert {each["max_duration"] for each in tempo_config()["query_frontend"].values()} == {"0s"}


def test_a_retention_of_centuries_does_not_reach_back_before_1970():
    assert tempo_config(300 * 365 * DAY)["storage"]["trace"]["wal"]["ingestion_time_range_slack"] == "175224h"


def test_only_grafana_and_the_collector_are_published_on_loopback_and_clear_of_a_local_up(services):
    ports = {
        (name, port["host_ip"], port["published"]) for name in services for port in services[name].get("ports", ())
    }

    assert ports == {
        ("grafana", "127.0.0.1", "13000"),
        ("collector", "127.0.0.1", "14318"),
        ("collector", "127.0.0.1", "14317"),
    }
    assert [name for name, service in services.items() if "agents" in service.get("networks", ())] == ["collector"]


def test_images_are_pinned_and_data_is_in_named_volumes(services):
    data = {"collector": "/data", "loki": "/loki", "tempo": "/var/tempo", "prometheus": "/prometheus"}

    for name, folder in (data | {"grafana": "/var/lib/grafana"}).items():
        mounts = {each["target"]: (each["type"], each["source"]) for each in services[name]["volumes"]}
        assert mounts[folder] == ("volume", f"{name}-data")
        assert "build" in services[name] or re.search(r":v?\d+\.\d+\.\d+$", services[name]["image"])
        assert services[name]["depends_on"]["init"]["condition"] == "service_completed_successfully"


def test_the_image_owns_every_folder_that_init_writes_to(services):
    build = services["init"]["build"]
    owned = re.search(r"install -d -o agenttrail (.*)", Path(build["context"], build["dockerfile"]).read_text())[1]

    assert {each["target"] for each in services["init"]["volumes"]} == set(owned.split())


def test_variables_move_the_ports_and_the_links_together_and_replace_every_container():
    moved = {"AGENTTRAIL_STACK_PORT": "5000", "AGENTTRAIL_GRAFANA_PORT": "5001", "AGENTTRAIL_RETENTION": "30d"}
    services = compose_config(**moved, AGENTTRAIL_DRILLDOWN="true")["services"]

    assert services["init"]["environment"] == {
        "AGENTTRAIL_RETENTION": "30d",
        "AGENTTRAIL_PRICES": "",
        "AGENTTRAIL_GRAFANA_URL": "http://127.0.0.1:5001",
        "AGENTTRAIL_PUBLIC_URL": "http://127.0.0.1:5000",
        "AGENTTRAIL_VIEWER_URL": "http://127.0.0.1:5000",
        "AGENTTRAIL_DRILLDOWN": "true",
        "AGENTTRAIL_WEBHOOK_URL": "",
    }
    assert [services[name]["ports"][0]["published"] for name in ("collector", "grafana")] == ["5000", "5001"]
    labels = [services[name]["labels"] for name in services.keys() - {"init"}]
    assert {(each["agenttrail.retention"], each["agenttrail.drilldown"]) for each in labels} == {("30d", "true")}


def test_the_collector_gets_only_variables_that_it_reads(services):
    names = {name.removeprefix("AGENTTRAIL_").lower() for name in services["collector"]["environment"]}

    assert names - set(Settings.model_fields) == {"no_proxy", "loki_url", "tempo_url"}


def test_grafana_gets_every_variable_that_its_provisioning_names(services):
    text = "".join(
        yaml.dump(yaml.safe_load(path.read_text())) for path in (ROOT / "grafana" / "provisioning").rglob("*.y*ml")
    )
    named = set(re.findall(r"(?<!\$)\$\{?([A-Z_]{4,})", text))

    assert "AGENTTRAIL_WEBHOOK_URL" in named
    assert [name for name in named if not services["grafana"]["environment"].get(name)] == []


def test_a_new_copy_drops_old_files_and_keeps_the_owners(tmp_path):
    first = lay_out(tmp_path)
    stale, own = tmp_path / "grafana" / "dashboards" / "gone.json", tmp_path / ".env"
    stale.write_text("{}")
    own.write_text("AGENTTRAIL_GRAFANA_PORT=3000\r\n")

    assert (lay_out(tmp_path), stale.exists()) == (first, False)
    assert compose_config(tmp_path)["services"]["grafana"]["ports"][0]["published"] == "3000"


@pytest.mark.parametrize("name", ["up", "ship"])
def test_the_service_files_start_the_same_valid_command(name):
    unit = configparser.ConfigParser(interpolation=None)
    unit.read(ROOT / "deploy" / "systemd" / f"agenttrail-{name}.service")
    agent = plistlib.loads((ROOT / "deploy" / "launchd" / f"agenttrail.{name}.plist").read_bytes())
    _, command, *flags = shlex.split(unit["Service"]["ExecStart"])

    assert (command, agent["Label"]) == (name, f"agenttrail.{name}")
    assert shlex.split(agent["ProgramArguments"][-1])[2:-1] == [command, *flags]
    assert set(flags) <= {flag for each in typer.main.get_command(app).commands[name].params for flag in each.opts}


def test_the_workflows_pass_actionlint():
    workflows = list((ROOT / ".github" / "workflows").iterdir())
    done = subprocess.run([tool("actionlint"), *workflows], capture_output=True, text=True, cwd=ROOT)

    assert (done.returncode, done.stdout + done.stderr) == (0, "")
