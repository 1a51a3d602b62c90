"""A session's changes, the writes to a file, and collisions, from stored events."""

import random
from contextlib import closing
from sqlite3 import connect

import pytest

from agenttrail_collector.queries.edits.collisions import collisions
from agenttrail_collector.queries.edits.of_file import writes_to
from support.changes import SHOP, Worker, changes, files, store
from support.world import World

PULL = "https://github.com/acme/shop/pull/7"
TOTALS = {"files": 2, "added": 4, "removed": 2, "commits": 1, "pull_requests": 1, "tests": "failed"}


def busy_family(now):
    main = Worker("main", now - 100, project="/w/shop/src")
    main.edits("cart.py").runs("pytest", "1 passed in 0.1s").edits("refused.py", status="denied")
    main.runs("git commit -m a", "nothing to commit", "error").runs("git commit -m a", "[fix 1111111] a")
    main.runs("git commit --amend", "[fix 2222222] b").runs("gh pr create", PULL)
    child = main.subagent("child").edits("/w/shop/src/./cart.py")
    grandchild = child.subagent("grandchild").edits("../README.md", "+a\n+b", change="created")
    grandchild.runs("pytest | tail -1", "1 failed in 0.1s").runs("pytest -x", status="denied")
    return main, child, grandchild


def test_a_session_has_its_subagents_work(world):
    store(world, *busy_family(world.now))

    done = changes(world, "main", with_diffs=True)

    assert files(world, "main") == [("README.md", 2, 0, "created"), ("src/cart.py", 2, 2, "modified")]
    edits = [(edit["session_id"], edit["diff"]) for edit in done["items"][1]["edits"]]
    assert edits == [("main", "-a\n+b"), ("child", "-a\n+b")]
    assert [(each["sha"], each["subject"]) for each in done["commits"]] == [("2222222", "b")]
    assert [each["url"] for each in done["pull_requests"]] == [PULL]
    assert (done["test"]["command"], done["test"]["summary"]) == ("pytest | tail -1", "1 failed in 0.1s")
    assert world.session("main", "changes") == (TOTALS,)
    assert [world.sessions()[name]["changes"]["added"] for name in ("child", "grandchild")] == [3, 2]


@pytest.mark.parametrize("seed", range(3))
def test_the_order_of_arrival_does_not_matter(world, tmp_path, seed):
    family, shuffled = busy_family(world.now - 5000), World(tmp_path / "shuffled")
    store(world, *family)
    events = [event for worker in family for event in worker.events] * 2
    random.Random(seed).shuffle(events)

    with shuffled.store() as opened:
        for event in events:
            opened.send([event])

    assert changes(shuffled, "main") == changes(world, "main")
    assert shuffled.session("main", "changes") == (TOTALS,)


def test_a_store_from_before_the_tables_gets_its_changes(world):
    store(world, *busy_family(world.now - 5000))
    before = changes(world, "main")
    with closing(connect(world.data / "store.db")) as db:
        db.executescript("DELETE FROM writes; DELETE FROM runs; INSERT INTO unexamined SELECT number FROM sessions")

    store(world)

    assert changes(world, "main") == before


def test_tests_with_no_result_run_only_while_the_session_works(world):
    store(world, Worker("a", world.now - 10).runs("pytest", status=None), Worker("idle", world.now - 10))
    assert (changes(world, "a")["test"]["result"], world.session("idle", "changes")) == ("running", (None,))
    world.now += 3600
    assert changes(world, "a")["test"]["result"] == "unknown"


def test_files_that_are_renamed_deleted_or_elsewhere(world):
    worker = Worker("a", world.now - 100).edits("old.py").edits("new.py", "", renamed_from="old.py")
    worker.edits("gone.py", "-a", change="deleted").edits("../shopping/list.md").edits("link", real_path="/w/shop/real")
    worker.edits("/w/shop/.trees/x/real", checkout="/w/shop/.trees/x", repository=SHOP)
    store(world, worker.edits("/w/blog/real", checkout="/w/blog", repository="github.com/acme/blog"))

    assert files(world, "a") == [
        ("gone.py", 0, 1, "deleted"),
        ("new.py", 1, 1, "renamed"),
        ("real", 2, 2, "modified"),
        ("/w/blog/real", 1, 1, "modified"),
        ("/w/shopping/list.md", 1, 1, "modified"),
    ]
    assert world.sessions()["a"]["changes"]["files"] == 5


def test_the_writes_to_a_file_come_from_every_worktree_and_machine(world):
    store(
        world,
        Worker("first", world.now - 90).edits("src/cart.py").edits("cart.py"),
        Worker("server", world.now - 80, "/srv/x", host="server").edits("/srv/x/src/cart.py"),
        Worker("mover", world.now - 70, "/w/two").edits("src/basket.py", renamed_from="src/cart.py"),
        Worker("blog", world.now - 60, "/w/blog", repository="github.com/acme/blog").edits("src/cart.py"),
        Worker("reader", world.now - 50, "/w/three"),
    )

    def writers(*asked):
        with world.queries() as queries:
            return [row["session_id"] for _, row in writes_to(queries, *asked)]

    for path in ("/w/shop/src/cart.py", "/w/three/src/../src/cart.py", "/elsewhere/shop/src/cart.py"):
        assert writers(path) == ["mover", "server", "first"]
    assert writers("./src/cart.py") == ["blog", "mover", "server", "first"]
    assert writers("src/cart.py", "blog") == ["blog"]
    assert writers("/unknown/src/cart.py") == writers("art.py") == []
    world.now += 8 * 86400
    assert writers("src/cart.py") == []


def colliding(world, session=None):
    with world.queries() as queries:
        return [(row["path"], [each["session_id"] for each in row["sessions"]]) for row in collisions(queries, session)]


def test_open_sessions_collide_until_one_ends(world):
    one, two = Worker("one", world.now - 90), Worker("two", world.now - 80, "/srv/x", host="server").edits("cart.py")
    store(world, one, one.subagent("child").edits("cart.py"), two, Worker("three", world.now - 9).edits("tax.py"))
    assert colliding(world) == colliding(world, "child") == [("cart.py", ["one", "two"])]
    assert colliding(world, "three") == []

    store(world, two.add("session_end"))

    assert colliding(world) == []


def test_a_session_that_logs_no_end_stops_colliding_when_its_card_says_ended(world):
    store(world, *(Worker(name, world.now - 90).edits("cart.py").add("turn_end") for name in "ab"))
    assert len(colliding(world)) == 1
    world.now += 1800
    assert (colliding(world), world.session("a", "state")) == ([], ("ended",))


def test_what_is_no_collision(world):
    at = world.now - 90
    main = Worker("main", at).edits("cart.py", fact=1).edits("/tmp/notes")
    fork = Worker("fork", at, relation="fork", parent_id="main").edits("cart.py", fact=1, copied=True)
    store(
        world,
        main,
        main.subagent("left").edits("cart.py"),
        main.subagent("right").edits("cart.py"),
        fork.edits("tax.py"),
        Worker("blog", at, "/w/blog", repository="github.com/acme/blog").edits("cart.py").edits("/tmp/notes"),
        Worker("refused", at).edits("cart.py", status="denied"),
        *(Worker(name, at, f"/w/{name}", repository=None, checkout=None).edits("cart.py") for name in "xy"),
    )
    assert colliding(world) == []


def test_sessions_in_one_folder_collide_without_a_repository(world):
    store(world, *(Worker(name, world.now - 9, repository=None, checkout=None).edits("cart.py") for name in "ab"))
    assert colliding(world) == [("cart.py", ["a", "b"])]
