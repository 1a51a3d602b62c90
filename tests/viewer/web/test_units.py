"""Run the front end's unit tests, which are in viewer/web/test. esbuild bundles each file for Node's test runner."""

import re
import subprocess
from pathlib import Path

import pytest

from support.tools import tool

WEB = Path(__file__).parents[3] / "viewer/web"
ESBUILD = WEB / "node_modules/.bin/esbuild"  # Installing the package puts it there.


@pytest.mark.parametrize("name", sorted(path.name for path in WEB.glob("test/*.test.ts")))
def test_the_front_ends_unit_tests_pass(name, tmp_path):
    node = tool("node")
    bundle = tmp_path / "test.mjs"
    options = ["--bundle", "--platform=node", "--format=esm", "--sourcemap=inline", f"--outfile={bundle}"]
    subprocess.run([ESBUILD, WEB / "test" / name, *options], env={"PATH": str(Path(node).parent)}, check=True)

    run = subprocess.run([node, "--enable-source-maps", "--test-reporter=tap", bundle], capture_output=True, text=True)

    assert run.returncode == 0, run.stdout + run.stderr
    assert re.search(r"^# pass [1-9]", run.stdout, re.MULTILINE)
