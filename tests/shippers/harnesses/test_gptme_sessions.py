from support.harnesses.logs import SONNET, Claude, Codex, Gptme, Records, stamp


def test_records_give_their_whole_story(world):
    records = Records(world.home)
    records.add(
        "7c1e",
        100,
        harness="codex",
        model="gpt-5.5",
        outcome="unknown",
        exit_code=124,
        duration_seconds=60,
        error="Timed out",
    )
    tokens = {"input_tokens": 110, "cache_read_tokens": 100, "output_tokens": 5}
    records.add(
        "9f00",
        200,
        harness="codex",
        model="openai/gpt-5.5",
        outcome="productive",
        category="code",
        project="~/api",
        **tokens,
    )
    records.write(harness="codex")

    assert world.skipped() == {"record with no session or no time": 1}
    assert world.story() == [
        ("session_end", "error", None, 60, "Timed out"),
        ("session_end", "ok", None, None, "Outcome: productive"),
    ]
    assert world.session("7c1e", "state", "started_at", "duration_s", "prompts", "input_tokens") == (
        "failed",
        stamp(40),
        60,
        None,
        None,
    )
    assert world.session("9f00", "models", "input_tokens", "cost_usd", "category", "project") == (
        ["gpt-5.5"],
        10,
        0.00025,
        "code",
        f"{world.home}/api",
    )


def test_a_record_joins_the_session_that_its_path_names_and_adds_no_tokens(world):
    logs = {"codex": Codex(world.home), "gptme": Gptme(world.home), "claude-code": Claude(world.home)}
    for harness, log in logs.items():
        log.turn(1, "Go")
        path = str(log.path).replace(str(world.home), "/moved")
        fields = {
            "harness": harness,
            "trajectory_path": path,
            "model": "alias",
            "output_tokens": 999,
            "project": "/other",
        }
        Records(world.home).add(f"{harness}-1", 10, outcome="noop", category="code", duration_seconds=9, **fields)
        Records(world.home).add(f"{harness}-2", 11, outcome="unknown", duration_seconds=10, **fields)
    world.sync()

    names = ("models", "agent", "output_tokens", "outcome", "category", "duration_s")
    assert {name: world.session(name, *names) for name in world.sessions()} == {
        logs["codex"].id: (["gpt-5.5"], "api", 5, "noop", "code", 10),
        "red-fox": ([SONNET], "site", 5, "noop", "code", 10),
        "main": ([SONNET], "shop", 5, "noop", "code", 10),
    }


def test_a_record_rewritten_in_place_updates_its_session(world):
    records = Records(world.home).add("aa", 10, harness="gptme", outcome="noop").add("bb", 20, harness="gptme")
    world.sync()
    records.path.write_text(records.path.read_text().replace("noop", "good"))
    world.sync()

    assert (world.session("aa", "outcome"), len(world.events())) == (("good",), 2)
