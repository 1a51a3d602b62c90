"""The whole of the settings: core's, with the keys and tables that the harnesses' descriptors add."""

from functools import cache
from typing import Any

from pydantic import create_model

from agenttrail.settings import Paths, Section, Settings, resolve_settings
from agenttrail_shippers.harnesses import all_harnesses


@cache
def settings_type() -> type[Settings]:
    folders: dict[str, Any] = {harness.key: (Paths, []) for harness in all_harnesses() if harness.logs}
    tables = {harness.key: harness.load(harness.settings) for harness in all_harnesses() if harness.settings}
    tables["folders"] = create_model("Folders", __base__=Section, **folders)
    fields: dict[str, Any] = {key: (table, table()) for key, table in tables.items()}
    return create_model("Settings", __base__=Settings, **fields)


def load_settings(**flags: object) -> Settings:
    """Return the settings in force. A flag that is None was not given."""
    return resolve_settings(settings_type(), flags)
