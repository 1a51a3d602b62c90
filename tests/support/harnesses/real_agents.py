"""Set up the real Claude Code, Codex and Gemini CLI in a scratch home, to use a mock model with a dummy key."""

import json
from pathlib import Path
from typing import NamedTuple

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


def claude(world, programs, url):
    accepted = {"customApiKeyResponses": {"approved": [KEY[-20:]]}, "hasCompletedOnboarding": True}
    trusted = {"projects": {str(world.home): {"hasTrustDialogAccepted": True}}}
    (world.home / ".claude.json").write_text(json.dumps(accepted | trusted))
    variables = {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": KEY, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
    command = [f"{programs}/claude", "--model", "claude-sonnet-4-6", "--permission-mode", "default"]
    return Agent(command, variables, ["-p"], "❯".encode(), b"1", b"\x1b[A\r")  # noqa: RUF001


def codex(world, programs, url):
    (world.home / ".codex").mkdir(exist_ok=True)
    (world.home / ".codex/config.toml").write_text(f"""
        model = "gpt-6.2-sol"
        model_provider = "mock"
        approval_policy = "on-request"
        sandbox_mode = "read-only"
        check_for_update_on_startup = false
        analytics.enabled = false
        features = {{ plugins = false, apps = false }}
        model_providers.mock = {{ name = "Mock", base_url = "{url}/v1", env_key = "MOCK_KEY", wire_api = "responses" }}
        projects.{json.dumps(str(world.home))}.trust_level = "trusted"
    """)
    return Agent([f"{programs}/codex"], {"MOCK_KEY": KEY}, ["exec", "--skip-git-repo-check"], b"6.2", b"y", b"\x1b[A\r")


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
