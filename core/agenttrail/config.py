"""Read `config.toml` without validating it. `settings` validates with pydantic, which is too heavy for the bridge."""

import os
import re
import tomllib
import unicodedata
from pathlib import Path
from typing import Any

from agenttrail.errors import AgenttrailError

FILE_NAME = "config.toml"
DEFAULT_RETENTION_S = 7 * 86_400


def _advice(content: str, error: tomllib.TOMLDecodeError) -> str:
    """Text pasted from a page or a chat can hold spaces and quotes that only look like TOML's."""
    place = re.search(r"line (\d+), column (\d+)", str(error))
    found = content.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1] if place else ""
    if found.isascii():
        return "Mend it, or move it aside."
    return (
        f"That is a {unicodedata.name(found, 'control character').lower()}; type it again in ASCII, or quote the text."
    )


def read_config(home: Path) -> dict[str, Any]:
    path = home / FILE_NAME
    try:
        return tomllib.loads(content := path.read_text(encoding="utf-8-sig"))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except UnicodeDecodeError:
        raise AgenttrailError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise AgenttrailError(f"Cannot read {path}: {error}. {_advice(content, error)}") from None
    except (OSError, RecursionError) as error:
        raise AgenttrailError(f"Cannot read {path}: {error}. Mend it, or move it aside.") from None


def text_setting(home: Path, name: str) -> str | None:
    """Return a setting from the environment, or else from the file."""
    return str(os.environ.get(f"AGENTTRAIL_{name.upper()}") or read_config(home).get(name, "")).strip() or None
