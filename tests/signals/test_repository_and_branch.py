"""A session's repository and branch, from its log and its folder to its row."""

import json
import shutil
import subprocess
import sys

import pytest

from agenttrail.events import Session
from support.harnesses.logs import DAY, Claude, Codex, Gptme, event
from support.repositories import SHOP, git, repository, worktree
from support.world import COMMAND, PATIENCE_S, eventually

PLACE = ("repository", "branch", "checkout")


@pytest.fixture
def shop(world):
    return repository(world.root / "code/shop", "https://me:hunter2hunter2@github.com/acme/shop.git")


def claude(world, folder, session="main", **more):
    log = Claude(world.home, session, **more)
    log.common["cwd"] = str(folder)
    return log


def read_again(world):
    (world.data / "checkpoints.db").unlink()
    world.sync()


def test_harnesses_in_worktrees_share_a_repository_and_no_credential_is_kept(world, shop):
    fix = worktree(shop, world.root / "fix", "fix")
    claude(world, shop).turn(0, "Go")
    Gptme(world.home, workspace=str(fix)).turn(0, "Go")
    said = {"branch": "old", "repository_url": "https://me:hunter2hunter2@github.com/acme/shop"}
    gone = Codex(world.home, git=said).turn(1, "Go")
    world.sync()

    assert [world.session(each, *PLACE) for each in ("main", "red-fox", gone.id)] == [
        (SHOP, "main", str(shop)),
        (SHOP, "fix", str(fix)),
        (SHOP, "old", None),
    ]
    assert b"hunter2" not in world.stored_text()


def test_the_latest_branch_shows_whether_the_log_or_only_the_checkout_tells(world, shop):
    log = claude(world, shop)
    for at, branch in enumerate(["a", "b", "a", "HEAD"]):
        log.user(at, "Go", gitBranch=branch)
    thread = Codex(world.home, cwd=str(shop), git={"branch": "main"}).turn(1, "Go")
    git(shop, "checkout", "-b", "later", at=10)
    world.sync()
    before = world.session(thread.id, "branch")
    thread.turn(20, "Go on")
    world.sync()

    assert world.session("main", "branch") + before + world.session(thread.id, "branch") == ("a", "main", "later")


def test_a_session_keeps_its_place_when_its_folder_goes_or_holds_something_else(world, shop):
    fix, inner = worktree(shop, world.root / "fix", "fix"), repository(shop / "inner", "https://example.com/inner")
    claude(world, fix, "fix").turn(0, "Go")
    log = claude(world, inner, "inner").turn(0, "Go")
    world.sync()
    git(shop, "worktree", "remove", fix)
    repository(fix, "https://example.com/other")
    shutil.rmtree(inner)
    log.turn(5, "I removed it")
    read_again(world)

    assert world.session("fix", *PLACE) == (SHOP, "fix", str(fix))
    assert world.session("inner", *PLACE) == ("example.com/inner", "main", str(inner))


def test_a_distant_deleted_worktree_is_found_through_an_earlier_session(world, shop):
    claude(world, shop).turn(0, "Go")
    world.sync()
    shutil.rmtree(far := worktree(shop, world.root / "a/b/c/fix", "fix"))
    claude(world, far, "far").turn(0, "Go")
    world.sync()

    assert world.session("far", *PLACE) == (SHOP, "fix", str(far))


def test_a_log_that_is_past_the_retention_gives_its_account_a_repository(world, shop):
    claude(world, shop).turn(0, "Go")
    world.now += 30 * DAY
    world.sync()

    with world.queries() as queries:
        assert queries.db.execute("SELECT repository, branch FROM accounts").fetchall() == [(SHOP, "main")]


@pytest.mark.parametrize("order", [1, -1])
def test_the_order_of_arrival_does_not_matter_and_a_subagent_falls_back_on_its_root(world, order):
    def main(branch, project="/shop", repository=SHOP):
        return Session("test", "s", project=project, repository=repository, branch=branch, checkout="/shop")

    family = {"relation": "subagent", "parent_id": "s", "root_id": "s"}
    events = [
        event("prompt", 0, main("first")),
        event("prompt", 1, main("second")),
        event("state", 2, main("first"), route="process"),
        event("message", 3, Session("test", "bare", **family)),
        event("message", 4, Session("test", "away", project="/tmp", **family)),
        event("message", 5, Session("test", "own", repository="example.com/lib", **family)),
    ]
    with world.store() as store:
        for each in events[::order]:
            store.send([each])
        store.send([event("prompt", 6, main("other", "/lib", "example.com/lib"), route="hook")])

    assert world.session("s", *PLACE) == (SHOP, "second", "/shop")
    assert world.session("bare", "repository", "checkout") == (SHOP, "/shop")
    assert [world.session(each, *PLACE) for each in ("away", "own")] == [
        (SHOP, None, None),
        ("example.com/lib", None, None),
    ]


@pytest.mark.soak
def test_hooks_run_acp_the_python_api_and_ship_tell_a_remote_collector(world, new_world, shop):
    server, fix = new_world().serve("collect"), worktree(shop, world.root / "fix", "fix")
    remote = {"AGENTTRAIL_URL": server.url, "AGENTTRAIL_TOKEN": server.token}
    hook = {"session_id": "hooked", "hook_event_name": "UserPromptSubmit", "prompt": "Go", "cwd": str(fix)}
    request = {"id": 1, "method": "session/prompt", "params": {"sessionId": "edited", "prompt": []}}
    answer = f"read line; echo '{json.dumps({'id': 1, 'result': {'stopReason': 'end_turn'}})}'"
    own = "from agenttrail.agent import session\nwith session('own', session_id='own'): pass"
    for command, given in [
        ([*COMMAND, "hook"], hook),
        ([*COMMAND, "run", "--", "true"], ""),
        ([*COMMAND, "acp", "--", "sh", "-c", answer], request),
        ([sys.executable, "-c", own], ""),
    ]:
        options = {"cwd": fix, "env": world.environment(**remote), "capture_output": True, "text": True}
        subprocess.run(command, input=f"{json.dumps(given)}\n", check=True, timeout=PATIENCE_S, **options)
    claude(world, fix).turn(0, "Go")
    world.start("ship", **remote)
    eventually(lambda: len(server.items("sessions")) == 5)

    assert [tuple(row[name] for name in PLACE) for row in server.items("sessions")] == [(SHOP, "fix", str(fix))] * 5
