"""What `setup` writes into OpenCode's folder of plugins."""

from functools import partial
from importlib.resources import files
from pathlib import Path

from agenttrail_shippers.descriptor import Harness
from agenttrail_shippers.harnesses.opencode import HARNESS
from agenttrail_shippers.installer.plan import Setup
from agenttrail_shippers.installer.plugin_editor import PluginEditor

_WAITS = (
    "With any plugin, {} starts only once it has fetched its own package for plugins from npm. "
    "Where it cannot reach npm, it tries for about a minute at each start."
)


def _has_packages(plugin: Path) -> bool:
    return (plugin.parents[1] / "node_modules").exists()


def _remark(title: str, plugin: Path, content: str) -> str:
    return "" if _has_packages(plugin) else _WAITS.format(title)


def _objection(title: str, plugin: Path) -> str:
    """At each start it writes `.gitignore` and then fetches the package, for which only a plugin makes it wait."""
    has_failed = (plugin.parents[1] / ".gitignore").exists() and not _has_packages(plugin)
    return f"{_WAITS.format(title)} It has run here, and has not got that package." if has_failed else ""


def setup_of(harness: Harness) -> Setup:
    """It also serves a harness that is built on OpenCode, whose folder goes by its own name."""
    editor = PluginEditor(harness.name, files(__package__) / "plugin.js", _WAITS.format(harness.title))
    return Setup(
        folder_variable="XDG_CONFIG_HOME",
        default_folder=".config",
        files={f"{harness.name}/plugins/agenttrail.js": editor},
        hooks_remark=partial(_remark, harness.title),
        objection=partial(_objection, harness.title),
    )


SETUP = setup_of(HARNESS)
