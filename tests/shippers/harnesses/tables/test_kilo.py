from support.harnesses.writers.opencode import Kilo, OpenCode

TRANSIENT = {"metadata": {"kilocode.lifecycle": "transient"}}


def delegating(home):
    log = Kilo(home).user(1, "Go").response(2, 9, cost=0.51).part(2.5, "text", text="Snapshot…", **TRANSIENT)
    log.call(3, 8, "task", {"prompt": "Help"}, "Yes.", sessionId="ses_child").step(9).reply(10, "Done.")
    return log, Kilo(home, "ses_child", 4, "ses_a").user(4, "Help").response(5, 7, "stop", cost=0.5).step(7, cost=0.5)


def test_a_subagents_cost_is_not_counted_in_its_parent_too(world):
    delegating(world.home)

    assert (world.skipped(), world.texts("message")) == ({}, ["Help", "Done."])
    assert {name: world.session(name, "harness", "parent_session_id", "cost_usd") for name in world.sessions()} == {
        "ses_a": ("kilo", None, 0.02),
        "ses_child": ("kilo", "ses_a", 0.5),
    }


def test_a_fork_copies_the_subagents_too_and_they_count_once(world):
    log, child = delegating(world.home)
    fork = Kilo(world.home, "ses_fork", 20).copy(log, 20)
    twin = Kilo(world.home, "ses_twin", 20, "ses_fork").copy(child, 20)
    fork.db.execute("DELETE FROM part WHERE session_id = 'ses_fork' AND data LIKE '%transient%'")
    fork.user(21, "More").reply(22, "Yes.")
    world.sync()

    rows = world.sessions().values()
    assert [sum(row[name] or 0 for row in rows) for name in ("prompts", "tool_calls", "output_tokens")] == [2, 1, 28]
    assert world.session("ses_fork", "relation", "cost_usd") == ("fork", 0.01)
    assert [name for name, row in world.sessions().items() if row["helper"]] == ["ses_twin"]

    twin.user(30, "Go on").reply(31, "Yes.")
    world.sync()
    assert world.session("ses_twin", "helper", "output_tokens") == (False, 7)


def test_its_variable_names_a_database_that_opencode_does_not_read(world):
    Kilo(world.home, "ses_kilo", name="mine.db").user(1, "Hi")
    OpenCode(world.home, "ses_other", name="mine.db").user(1, "Hi")
    world.environ = {"KILO_DB": "mine.db"}
    world.sync()

    assert list(world.sessions()) == ["ses_kilo"]


def test_the_quotes_that_run_adds_are_left_out_of_the_title(world):
    Kilo(world.home).user(1, '"Fix the build"').user(2, '"This" or "that"')
    world.sync()

    assert world.session("ses_a", "title") == ("Fix the build",)
    assert [row["detail"] for row in world.events(kind="prompt")] == ["Fix the build", '"This" or "that"']
