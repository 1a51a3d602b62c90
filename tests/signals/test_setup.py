"""`agenttrail setup`, on settings files as people keep them."""

import io
import json
import re
import subprocess
import sys
import tomllib

import pytest
from hypothesis import HealthCheck, given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from agenttrail.errors import AgenttrailError
from agenttrail.sending.destination import remote_for_hooks
from agenttrail_cli.setup import setup
from agenttrail_shippers.installer import jsonc
from agenttrail_shippers.settings import load_settings
from support.harnesses.installed import FIRST_CODEX_TABLE, PATHS
from support.world import USUAL_PORT, eventually

THEIR_HOOK = {"matcher": "Bash", "hooks": [{"type": "command", "command": "notify // done"}]}
COMMENTED = """{
\t// Mine, "quoted", with a brace }
\t"model": "opus", /* inline */
\t"env": {"EDITOR": "vi"},
\t"hooks": {
\t\t"Stop": [],
\t},
\t"naïve": 1.50 // The last.
}
"""


def saved(home, harness, content):
    path = home / PATHS[harness]
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def run(*names, undo=False, dry_run=False, yes=True):
    return setup(load_settings(), names, undo, dry_run, yes)


def test_what_setup_writes_reaches_the_collector_with_a_token_that_can_only_send(world, programs):
    server = world.serve("collect")
    shown = world.run("setup", *PATHS).stdout
    claude, gemini = (json.loads((world.home / PATHS[name]).read_text()) for name in ("claude-code", "gemini-cli"))
    codex = tomllib.loads((world.home / PATHS["codex"]).read_text())["otel"]["exporter"]["otlp-http"]
    payload = json.dumps({"session_id": "main", "hook_event_name": "SessionStart"})
    command = claude["hooks"]["SessionStart"][0]["hooks"][0]["command"]
    subprocess.run(["/bin/sh", "-c", command], input=payload, text=True, env={"HOME": str(world.home)}, check=True)
    world.run("sync")

    assert eventually(lambda: server.items("sessions"))[0]["session_id"] == "main"
    assert server.client.post(codex["endpoint"], json={}, headers=codex["headers"]).status_code == 200
    assert server.client.get("/api/sessions", headers=codex["headers"]).status_code == 403
    assert claude["env"]["OTEL_EXPORTER_OTLP_HEADERS"] == f"Authorization={codex['headers']['Authorization']}"
    assert gemini["telemetry"]["otlpHeaders"] == codex["headers"]
    assert claude["env"]["OTEL_EXPORTER_OTLP_ENDPOINT"] == gemini["telemetry"]["otlpEndpoint"] == server.url
    assert "+[otel.exporter.otlp-http]" in shown
    assert "agt_" not in shown
    assert {(world.home / path).stat().st_mode & 0o777 for path in PATHS.values()} == {0o600}


@pytest.mark.parametrize(
    ("harness", "content"),
    [
        ("claude-code", COMMENTED),
        ("claude-code", "\ufeff" + COMMENTED.replace("\n", "\r\n")),
        ("claude-code", json.dumps({"hooks": {"Stop": [THEIR_HOOK]}, "env": {}})),
        ("gemini-cli", json.dumps({"telemetry": {"logPrompts": True}}, indent=4)),
        ("gemini-cli", b'{"name": "caf\xe9"}'),
        ("gemini-cli", "{}"),
        ("codex", '# Mine\nmodel = "x"\n\n[otel]\nenvironment = "dev"  # Kept.\n'),
        ("codex", '\ufeffmodel = "x"\r\n[tools]\r\nweb = true'),
        ("codex", ""),
        ("codex", "[[rules]]\nn = 1\n[tools]\n[[rules]]\nn = 2\n"),  # tomlkit would move these together.
    ],
)
def test_it_is_idempotent_and_undo_restores_every_byte(home, harness, content):
    path = saved(home, harness, content)
    before = path.read_bytes()
    assert run(harness)
    after = path.read_bytes()
    assert run(harness)
    again = path.read_bytes()
    assert run(harness, undo=True)

    assert (again, path.read_bytes()) == (after, before)
    remaining = iter(after)
    assert all(byte in remaining for byte in before), "It only inserts."
    assert b"agt_send_" in after
    assert after.count(b"\r\n") == (after.count(b"\n") if b"\r" in before else 0)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(("ending", "later"), [("", ""), ("\n", ""), ("\n", "\n# Mine\n[tools]\nweb = true")])
def test_codexs_table_is_written_and_taken_out_as_release_0_1_0_wrote_it(home, newline, ending, later):
    before = f'model = "x"\nname = "y"{ending}'
    path = saved(home, "codex", before.replace("\n", newline))
    assert run("codex")
    written = re.sub(r"agt_send_\w+", "agt_send_0123abcd", path.read_bytes().decode())
    path.write_bytes((before + FIRST_CODEX_TABLE + later).replace("\n", newline).encode())
    assert run("codex", undo=True)

    assert written == (before + FIRST_CODEX_TABLE).replace("\n", newline)
    assert path.read_bytes() == (before + later).replace("\n", newline).encode()


@pytest.mark.parametrize("addition", ["timeout = 5\n", "lists = [\n[1]\n]\n"])
def test_codexs_table_stays_if_the_user_has_added_to_it(home, capsys, addition):
    path = saved(home, "codex", FIRST_CODEX_TABLE + addition)

    assert not run("codex", undo=True)
    assert "has been added to by hand" in capsys.readouterr().err
    assert path.read_text() == FIRST_CODEX_TABLE + addition


def test_undo_keeps_what_was_added_since_and_deletes_a_file_that_holds_only_ours(home):
    run(*PATHS)
    claude, codex, gemini = (home / path for path in PATHS.values())
    edited = json.loads(claude.read_text())
    edited["hooks"]["Stop"][0]["hooks"] += THEIR_HOOK["hooks"]
    edited["env"] |= {"EDITOR": "vi", "OTEL_EXPORTER_OTLP_PROTOCOL": "http/json"}
    claude.write_text(json.dumps(edited))
    codex.write_text(codex.read_text() + '\n[projects."/work"]\ntrust_level = "trusted"\n')
    run(undo=True)

    assert json.loads(claude.read_text()) == {
        "hooks": {"Stop": [{"hooks": THEIR_HOOK["hooks"]}]},
        "env": {"OTEL_EXPORTER_OTLP_PROTOCOL": "http/json", "EDITOR": "vi"},
    }
    assert tomllib.loads(codex.read_text()) == {"projects": {"/work": {"trust_level": "trusted"}}}
    assert not gemini.exists()


@pytest.mark.parametrize(
    ("harness", "content"),
    [
        ("claude-code", '{"env": {"OTEL_EXPORTER_OTLP_ENDPOINT": "https://otel.example.com"}}'),
        ("gemini-cli", '{"telemetry": {"enabled": true}}'),
        ("gemini-cli", '{"telemetry": {"enabled": false}}'),
        ("codex", '[otel]\nexporter = { otlp-grpc = { endpoint = "https://otel.example.com" } }\n'),
        ("codex", 'otel = { environment = "dev" }\n'),
    ],
)
def test_existing_telemetry_stays_as_it_is(home, capsys, harness, content):
    path = saved(home, harness, content)
    assert run(harness)
    after = path.read_text()
    run(harness, undo=True)

    assert ("agt_send_" in after, " hook " in after, path.read_text()) == (False, harness != "codex", content)
    assert "telemetry settings of its own" in capsys.readouterr().out


def test_an_endpoint_in_the_shell_is_not_overridden_but_our_own_variables_are_no_obstacle(home, monkeypatch):
    run("claude-code")
    path, before = home / PATHS["claude-code"], (home / PATHS["claude-code"]).read_text()
    monkeypatch.setenv("CLAUDE_CODE_ENABLE_TELEMETRY", "1")  # As when the agent itself runs `setup`.
    run("claude-code")
    assert path.read_text() == before
    run("claude-code", undo=True)
    run("claude-code")

    assert list(json.loads(path.read_text())) == ["hooks"]


def test_telemetry_that_the_user_pointed_elsewhere_is_left_alone(home):
    run("gemini-cli")
    path = home / PATHS["gemini-cli"]
    path.write_text(edited := path.read_text().replace(f"127.0.0.1:{USUAL_PORT}", "otel.example.com"))
    run("gemini-cli")

    assert path.read_text() == edited


def test_a_new_collector_replaces_the_old_even_after_the_data_folder_is_lost(home, world, monkeypatch):
    path = saved(home, "claude-code", '{"model": "opus"}')
    run("claude-code")
    (world.data / "setup.json").unlink()
    monkeypatch.setenv("AGENTTRAIL_URL", "https://trail.example.com")
    with pytest.raises(AgenttrailError, match="no token"):
        run("claude-code")
    monkeypatch.setenv("AGENTTRAIL_TOKEN", "the-owners-token")
    run("claude-code")
    after = json.loads(path.read_text())
    monkeypatch.delenv("AGENTTRAIL_URL")
    remote = remote_for_hooks(world.data)
    run("claude-code", undo=True)

    assert (after["env"]["OTEL_EXPORTER_OTLP_ENDPOINT"], len(after["hooks"]["Stop"])) == (remote.url, 1)
    assert remote.url == "https://trail.example.com"
    assert after["env"]["OTEL_EXPORTER_OTLP_HEADERS"].endswith(remote.token)
    assert remote.token.startswith("agt_send_")
    assert (path.read_text(), remote_for_hooks(world.data)) == ('{"model": "opus"}', None)


def test_a_symbolic_link_and_its_files_mode_are_kept(home):
    (real := home / "dotfiles.json").write_text("{}")
    real.chmod(0o640)
    (home / ".claude").mkdir()
    (link := home / PATHS["claude-code"]).symlink_to(real)
    run("claude-code")

    assert (link.is_symlink(), real.stat().st_mode & 0o777, "hooks" in real.read_text()) == (True, 0o640, True)


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ('{\n  // Fine.\n  "a": }', "line 3"),
        ("[]", "not a JSON object"),
        ('{"hooks": []}', "hooks is not an object"),
        ("{}".encode("utf-16"), "not UTF-8"),
        (" " * 2**20 + "{}", "larger than 1 MiB"),
    ],
    ids=lambda value: str(value)[:20].strip(),
)
def test_a_file_that_cannot_be_edited_is_left_and_the_others_go_on(home, capsys, content, reason):
    path = saved(home, "claude-code", content)
    before = path.read_bytes()

    assert not run("claude-code", "codex")
    assert reason in capsys.readouterr().err
    assert (path.read_bytes(), (home / PATHS["codex"]).exists()) == (before, True)


def test_nothing_changes_on_a_dry_run_or_when_the_person_declines(home, monkeypatch, capsys):
    path = saved(home, "claude-code", '{\n"key": "sk-ant-api03-abcdefghijklmnopqrstuvwxyz012345"\n}')
    before = path.read_text()
    run("claude-code", dry_run=True)
    monkeypatch.setattr(sys, "stdin", type("Terminal", (io.StringIO,), {"isatty": lambda _: True})("n\n"))
    run("claude-code", yes=False)
    shown = capsys.readouterr().out

    assert (path.read_text(), shown.count("Nothing was changed."), "abcdef" in shown) == (before, 2, False)


VALUES = st.recursive(
    st.none() | st.integers() | st.text('"\\/*,}é\n', max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("a/}", max_size=2), inner, max_size=3),
    max_leaves=6,
)


@hypothesis_settings(
    max_examples=50, database=None, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
@given(st.dictionaries(st.text("ab/", max_size=2), VALUES, max_size=4), st.sampled_from([None, 2]), st.booleans())
def test_an_edit_changes_only_its_member(document, indent, comments):
    source = json.dumps(document, indent=indent).replace("\n", " // A note, }\n" if comments else "\n")
    added = jsonc.add(source, (), "new", [1])

    assert (jsonc.load(added), jsonc.remove(added, ("new",))) == (document | {"new": [1]}, source)
    for key in document:
        assert jsonc.load(jsonc.remove(source, (key,))) == {name: v for name, v in document.items() if name != key}


def test_gptme_is_pointed_to_its_variables(home):
    with pytest.raises(AgenttrailError, match="gptme takes its telemetry settings only from variables"):
        run("gptme")
