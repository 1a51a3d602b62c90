"""The layout that docs/architecture.md promises. import-linter holds the layers."""

import ast
import os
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
