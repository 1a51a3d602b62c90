"""Outside programs that tests need. `.ci/run` installs them."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

_INSTALLED = Path(__file__).parents[2] / ".tools" / "bin"


def _missing(name: str, installer: str) -> None:
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed; {installer} installs it")


def tool(name: str) -> str:
    """Return the program's path. Without it, the test fails in CI and is skipped elsewhere."""
    path = shutil.which(name, path=_INSTALLED) or shutil.which(name)
    if not path:
        _missing(name, ".ci/run")
    return path


def npm_package(folder: Path) -> Path:
    """Return the package's folder. Without its dependencies, the test fails in CI and is skipped elsewhere."""
    if not (folder / "node_modules").is_dir():
        _missing(f"{folder.name}/node_modules", "`make test`")
    if subprocess.check_output([tool("node"), "--print", "process.features.require_module"], env={}) != b"true\n":
        _missing("Node 20.19 or newer", ".ci/run")
    return folder
