"""From a harness's log and the agent's disk to `changes`, `file` and the API."""

import json

import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

from agenttrail_cli import edits
from agenttrail_collector.server.metrics import Metrics
from agenttrail_viewer.routes.edits import edit_routes
from support.changes import changes, files
from support.harnesses.logs import Claude, Codex
from support.harnesses.signals import Hooks
from support.repositories import SHOP, repository, worktree

HUNK = {"oldStart": 1, "oldLines": 1, "newStart": 1, "newLines": 1, "lines": ["-a", "+b"]}
PULL = "https://github.com/acme/shop/pull/7"


def edit(log, at, path):
    log.call(at, f"edit {path}", "Edit", {"file_path": str(path), "old_string": "a", "new_string": "b"})
    return log.result(
        at + 1, f"edit {path}", "Updated", toolUseResult={"filePath": str(path), "structuredPatch": [HUNK]}
    )


def test_a_claude_subagents_edits_come_from_its_calls_unless_a_hook_saw_more(world):
    Claude(world.home).turn(0, "Go").write(type="pr-link", sessionId="main", prUrl=PULL)
    log = Claude(world.home, agent="a0123456789abcdef").user(1, "Work")
    calls = [
        ("Write", {"file_path": "new", "content": "a\nb"}, "File created successfully at: new", False),
        ("Write", {"file_path": "old", "content": "b\nc\n"}, "The file old has been updated.", False),
        ("MultiEdit", {"file_path": "many", "edits": [{"old_string": "a", "new_string": "b"}] * 2}, "Applied", False),
        ("NotebookEdit", {"notebook_path": "book", "new_source": "a", "edit_mode": "insert"}, "Inserted", False),
        ("Edit", {"file_path": "missed", "old_string": "a", "new_string": "b"}, "String not found", True),
    ]
    for at, (tool, arguments, output, is_error) in enumerate(calls, 2):
        log.call(at, f"c{at}", tool, arguments).result(at + 0.5, f"c{at}", output, is_error)
    log.call(9, "pending", "Write", {"file_path": "pending", "content": "a"})
    world.sync()

    others = [("book", 1, 0, "modified"), ("many", 2, 2, "modified"), ("new", 2, 0, "created")]
    assert files(world, "main") == [*others, ("old", 2, 0, "modified")]
    assert [row["path"] for row in changes(world, "main")["items"] if row["partial"]] == ["old"]
    assert [row["url"] for row in changes(world, "main")["pull_requests"]] == [PULL]

    call = {"agent_id": "a0123456789abcdef", "agent_type": "general", "tool_name": "Write", "tool_use_id": "c3"}
    response = {"filePath": "old", "structuredPatch": [HUNK]}
    Hooks("claude-code", "main").fire(3.5, "PostToolUse", tool_response=response, **call).send(world)

    assert files(world, "main") == [*others, ("old", 1, 1, "modified")]


def test_codex_moves_and_deletes_files_and_patches_from_a_shell(world):
    log = Codex(world.home, cwd="/work/shop").begin(1, "Go").script(2, "s")
    moved = {"type": "update", "unified_diff": "@@ -1 +1 @@\n-a\n+b\n", "move_path": "/work/shop/new"}
    both = {"/work/shop/old": moved, "/work/shop/gone": {"type": "delete", "content": "a\nb\n"}}
    log.item(2, 3, "FileChange", changes=both, status="completed").output(4, "s", "Script completed\nOutput:\n")
    patch = "cd sub && apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: a\n+a\n*** End Patch\nEOF"
    log.call(5, "p", "exec_command", cmd=patch).output(6, "p", "Exit code: 0\nOutput:\nA a")
    log.call(7, "t", "exec_command", cmd="pytest").output(8, "t", "Process running with session ID 1\nOutput:\n..")
    world.sync()

    assert files(world, log.id) == [("gone", 0, 2, "deleted"), ("new", 1, 1, "renamed"), ("sub/a", 1, 0, "created")]
    assert changes(world, log.id)["test"]["result"] == "unknown"


@pytest.fixture
def shop(world):
    """Two sessions write `src/cart.py`: one in a worktree, and one through a link and in a worktree of its own."""
    root = repository(world.root / "shop")
    fix, inner = worktree(root, world.root / "fix", "fix"), worktree(root, root / ".trees/inner", "inner")
    for each in (root, fix, inner):
        (each / "src").mkdir()
    (root / "link").symlink_to("src")
    one, two = Claude(world.home, "one"), Claude(world.home, "two")
    one.common["cwd"], two.common["cwd"] = str(fix / "src"), str(root)
    edit(one.user(0, "Go"), 1, fix / "src/cart.py")
    edit(edit(two.user(0, "Go"), 3, root / "link/cart.py"), 5, inner / "src/cart.py")
    world.sync()
    return root


def test_a_file_is_one_through_links_and_in_every_worktree(world, shop, monkeypatch, capsys):
    monkeypatch.setattr(edits, "store_path", lambda _: world.data / "store.db")
    monkeypatch.setattr(edits, "reading", lambda _: world.queries())

    def writers(folder, path):
        monkeypatch.chdir(folder)
        edits.file(world._loaded_settings(), path, None, None, as_json=True)
        return [row["session_id"] for row in json.loads(capsys.readouterr().out)]

    assert files(world, "two") == [("src/cart.py", 2, 2, "modified")]
    for folder, path in [
        (shop / "src", "cart.py"),
        (shop / "src", "src/cart.py"),
        (shop, "link/../link/cart.py"),
        (world.home, "src/cart.py"),
        (world.home, f"{shop}/src/cart.py"),
    ]:
        assert writers(folder, path) == ["two", "two", "one"]
    assert writers(shop, "cart.py") == []


def test_the_api_gives_changes_writes_and_collisions(world, shop):
    with world.queries() as queries:
        world.now = queries.db.execute("SELECT max(active_at) FROM sessions").fetchone()[0]
    with world.store() as store:
        (app := FastAPI()).include_router(edit_routes(store))
        get = TestClient(app).get
        [changed] = get("/api/sessions/one/changes?diffs=true").json()["items"]
        first = get("/api/file?path=src/cart.py&limit=2").json()
        rest = get(f"/api/file?path=src/cart.py&cursor={first['next']}").json()
        [collision] = get("/api/collisions").json()["items"]
        metric = Metrics(store).registry.get_sample_value("agenttrail_collisions", {"repository": SHOP})

    assert metric == 1
    assert (changed["path"], changed["edits"][0]["diff"]) == ("src/cart.py", "@@ -1,1 +1,1 @@\n-a\n+b")
    assert [(row["session_id"], row["branch"]) for row in rest["items"]] == [("one", "fix")]
    assert (collision["path"], collision["repository"]) == ("src/cart.py", SHOP)
    assert [each["session_id"] for each in collision["sessions"]] == ["one", "two"]
