"""Set up the real Claude Code, Codex, Gemini CLI and OpenCode in a scratch home, with a mock model and a dummy key."""

import json
import os
import sys
from functools import partial
from pathlib import Path
from typing import NamedTuple

from support.terminals.terminal import piped
from support.world import COMMAND

AGENTTRAIL = COMMAND[0] if len(COMMAND) == 1 else Path(sys.executable).with_name("agenttrail")
KEY = "a-dummy-key-for-the-mock-model"
_INSTALLED = Path(__file__).parents[3] / ".tools/agents"  # By `.ci/check-agents`.
NEWEST = _INSTALLED / "newest/node_modules/.bin"
OLD = _INSTALLED / "old/node_modules/.bin"


class Agent(NamedTuple):
    command: list[str]
    variables: dict[str, str]
    one_prompt: list[str]  # The arguments before a prompt that it is to answer with no terminal.
    ready: bytes  # What it shows once it takes input.
    approve: bytes
    deny: bytes


def set_up(world, harness, *folders, command=AGENTTRAIL):
    path = os.pathsep.join([*map(str, folders), os.environ["PATH"]])
    output, complaints, status = piped(world, [command, "setup", harness], PATH=path)
    assert status == 0, output + complaints


def claude(world, programs, url):
    accepted = {"customApiKeyResponses": {"approved": [KEY[-20:]]}, "hasCompletedOnboarding": True}
    trusted = {"projects": {str(world.home): {"hasTrustDialogAccepted": True}}}
    (world.home / ".claude.json").write_text(json.dumps(accepted | trusted))
    variables = {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": KEY, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
    command = [f"{programs}/claude", "--model", "claude-sonnet-4-6", "--permission-mode", "default"]
    return Agent(command, variables, ["-p"], "❯".encode(), b"1", b"\x1b[A\r")  # noqa: RUF001


def codex(world, programs, url, model="gpt-6.2-sol"):
    (world.home / ".codex").mkdir(exist_ok=True)
    (world.home / ".codex/config.toml").write_text(f"""
        model = "{model}"
        model_provider = "mock"
        approval_policy = "on-request"
        sandbox_mode = "read-only"
        check_for_update_on_startup = false
        suppress_unstable_features_warning = true
        analytics.enabled = false
        features = {{ plugins = false, apps = false, default_mode_request_user_input = true }}
        model_providers.mock = {{ name = "Mock", base_url = "{url}/v1", env_key = "MOCK_KEY", wire_api = "responses" }}
        projects.{json.dumps(str(world.home))}.trust_level = "trusted"
    """)
    ready = b"default"  # The effort, beside the model's name. Its input box shows before it is ready.
    return Agent([f"{programs}/codex"], {"MOCK_KEY": KEY}, ["exec", "--skip-git-repo-check"], ready, b"y", b"\x1b[A\r")


def gemini(world, programs, url):
    settings = {
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        "privacy": {"usageStatisticsEnabled": False},
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "tools": {"useRipgrep": False},  # Gemini CLI would download ripgrep.
    }
    (world.home / ".gemini").mkdir(exist_ok=True)
    (world.home / ".gemini/settings.json").write_text(json.dumps(settings))
    (world.home / ".gemini/trustedFolders.json").write_text(json.dumps({str(world.home): "TRUST_FOLDER"}))
    variables = {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": KEY}
    return Agent([f"{programs}/gemini", "-m", "gemini-2.5-pro"], variables, ["-p"], b"Type your message", b"1", b"\x1b")


def opencode(world, programs, url):
    settings = {
        "model": "anthropic/claude-sonnet-4-6",
        "provider": {"anthropic": {"options": {"baseURL": f"{url}/v1", "apiKey": KEY}}},
        "permission": {"bash": "ask", "edit": "ask"},
        "autoupdate": False,
        "share": "disabled",
        "snapshot": False,
    }
    (folder := world.home / ".config/opencode").mkdir(parents=True, exist_ok=True)
    (folder / "opencode.json").write_text(json.dumps(settings))
    variables = {f"OPENCODE_DISABLE_{name}": "1" for name in ("MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")}
    variables["npm_config_registry"] = url  # It asks for its plugins' types, and would retry for long with no network.
    return Agent([f"{programs}/opencode"], variables, ["run"], b"Ask anything", b"\r", b"\x1b")


# By harness. Codex's own models ask questions without waiting for the answer, and a model that it does not know waits.
EACH = {"claude-code": claude, "codex": partial(codex, model="mock"), "gemini-cli": gemini, "opencode": opencode}
