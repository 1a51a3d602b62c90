"""The layout that docs/architecture.md promises. import-linter holds the layers."""

import ast
import os
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PARTS = ("core", "shippers", "pty_bridge", "collector", "viewer", "cli", "grafana", "benchmarks", "tests")
NOT_OURS = {"node_modules", "static", "__pycache__"}
MAX_MODULES = 16


def modules_by_folder():
    for part in PARTS:
        for folder, subfolders, names in os.walk(ROOT / part):
            subfolders[:] = set(subfolders) - NOT_OURS
            yield Path(folder), [name for name in names if name.endswith((".py", ".ts", ".tsx", ".css"))]


def test_no_folder_has_more_modules_than_a_newcomer_can_take_in():
    sizes = {str(folder.relative_to(ROOT)): len(names) for folder, names in modules_by_folder()}
    del sizes["shippers/agenttrail_shippers/harnesses"]

    assert {folder: size for folder, size in sizes.items() if size > MAX_MODULES} == {}


def test_each_constant_has_a_line_of_its_own():
    paths = [folder / name for folder, names in modules_by_folder() for name in names if name.endswith(".py")]

    crowded = [
        f"{path.relative_to(ROOT)}:{node.lineno}"
        for path in paths
        for node in ast.parse(path.read_bytes()).body
        if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Tuple) and isinstance(node.value, ast.Tuple)
    ]

    assert crowded == []


def test_no_statement_needs_a_newer_sqlite_than_the_docs_ask_for():
    """These came after 3.31, which Ubuntu 20.04 has. Python uses the system's SQLite."""
    newer = re.compile(
        r"\b(RETURNING|DROP COLUMN|ON CONFLICT\s+DO|MATERIALIZED|STRICT|(RIGHT|FULL)( OUTER)? JOIN|DISTINCT FROM)\b"
        r"|\bsqlite_schema\b|->>|(?<![\w.])(iif|unixepoch|octet_length|concat|concat_ws|string_agg|unhex|substring)\("
    )
    ours = (folder / name for folder, names in modules_by_folder() for name in names if name.endswith(".py"))
    paths = [path for path in ours if path.relative_to(ROOT).parts[0] not in ("tests", "benchmarks", "grafana")]

    assert [(path.name, found[0]) for path in paths for found in newer.finditer(path.read_text())] == []
