"""What a shell command and its output say about tests, commits and pull requests."""

import pytest

from agenttrail.cleaning import clean
from agenttrail.events import Session, TimelineEvent
from agenttrail_collector.changes import publishing, testing
from agenttrail_collector.changes.calls import Ending, ending, script_text
from agenttrail_collector.changes.publishing import Commit, PullRequest
from agenttrail_collector.changes.shell import Script

TESTS = [
    "pytest -q",
    ".venv/bin/pytest tests/test_a.py::test_b",
    "python3 -m unittest -q",
    "python -X dev -m pytest",
    "python3 test_cart.py",
    "python manage.py test",
    "cd web && CI=1 timeout 60 npm test -- --run",
    "uv run --with pytest-cov pytest",
    "poetry run coverage run -m pytest",
    "npm --prefix web run test:unit",
    "yarn workspace web test",
    "pnpm -F web vitest run",
    "npx playwright test",
    "npx -y jest",
    "node --test",
    "bun test",
    "cargo +nightly test --all",
    "cargo nextest run",
    "go test ./...",
    "make -C sub lint test",
    "make check",
    "./gradlew :app:testDebugUnitTest",
    "mvn -q clean verify",
    "bundle exec rspec",
    "dotnet test",
    "./scripts/run_tests.sh",
    "bash -lc 'cd a; tox -e py'",
    "docker compose run --rm web pytest",
    "(cd a && mix test) 2>&1 | tail",
    "for i in 1 2; do pytest; done",
]
NOT_TESTS = [
    "test -f a.py",
    "echo pytest",
    "grep -rn pytest tests",
    "cat tests/test_a.py",
    "pip install pytest",
    "npm install --save-dev jest",
    "uv add pytest",
    "git commit -m 'Fix it; pytest passes'",
    "git checkout test",
    "pytest --collect-only",
    "pytest --version",
    "which pytest",
    "cargo test --no-run",
    "cargo check",
    "make test-build",
    "make -C test",
    "mkdir test && ls test",
    "go build ./test",
    "python -c 'import pytest'",
    "ruff check tests",
    "# pytest",
    "cat > a.sh <<'EOF'\npytest\nEOF",
]
PASSED = "....\n4 passed in 0.1s"
FAILED = "F.\n=== 1 failed, 1 passed in 0.1s ==="


def indexes(script):
    return [at for at, command in enumerate(script.commands) if testing.runs_tests(command)]


def test_a_test_command_is_known_by_what_it_runs():
    assert [text for text in TESTS if not (testing.MAY_TEST.search(text) and indexes(Script(text)))] == []
    assert [text for text in NOT_TESTS if indexes(Script(text))] == []


@pytest.mark.parametrize(
    ("text", "exit", "output", "result"),
    [
        ("pytest", "success", "", "passed"),
        ("cd a && pytest > log 2>&1", "failure", "", "failed"),
        ("pytest && git push", "success", "", "passed"),
        ("pytest && git push", "failure", PASSED, "passed"),
        ("ruff check && pytest", "failure", "E501", "unknown"),
        ("pytest | tail -3", "success", FAILED, "failed"),
        ("pytest | tail -3", "success", PASSED, "passed"),
        ("pytest | head -1", "success", "....", "unknown"),
        ("pytest | grep FAILED", "failure", "", "unknown"),
        ("pytest | grep FAILED", "success", "FAILED a.py::test_b", "failed"),
        ("set -o pipefail; pytest | tail -0", "failure", "", "failed"),
        ("pytest || true", "success", "", "unknown"),
        ("pytest; echo done", "success", "done", "unknown"),
        ("pytest &", "success", "", "unknown"),
        ("! pytest", "success", "", "unknown"),
        ("pytest a | tail; pytest b | head -1", "success", PASSED, "unknown"),
        ("pytest", "unknown", "..", "unknown"),
        ("pytest", "running", "", "running"),
        ("python -m unittest 2>&1 | tail -1", "success", "FAILED (failures=1)", "failed"),
        ("python -m unittest 2>&1 | tail -1", "success", "OK (skipped=1)", "passed"),
        ("npm test | tail", "success", "Test Suites: 1 failed, 1 total\nTests:       3 passed, 3 total", "failed"),
        ("npm test | tail", "success", "  3 passing (9ms)\n  1 failing\n", "failed"),
        ("npm test | head", "success", "  3 passing (9ms)", "unknown"),
        ("go test ./... | tail", "success", "ok  \tshop\t0.1s\nFAIL", "failed"),
        ("go test ./... | tail", "success", "ok  \tshop\t0.1s", "passed"),
        ("go test ./... | grep ok", "success", "ok  \tshop\t0.1s", "unknown"),
        ("cargo test | tail", "success", "test result: ok. 2 passed; 0 failed; 0 ignored", "passed"),
        ("rspec | tail", "success", "5 examples, 10 failures", "failed"),
        ("rspec | tail", "success", "5 examples, 0 failures", "passed"),
    ],
)
def test_a_result_is_right_or_unknown(text, exit, output, result):
    script = Script(text)
    assert testing.verdict(script, indexes(script), Ending(exit, output)).result == result


IN_DOCUMENT = 'git add -A && git commit -qm "$(cat <<\'EOF\'\nDon\'t round (twice\n\nIt is "wrong".\nEOF\n)"'


@pytest.mark.parametrize(
    ("text", "exit", "output", "made"),
    [
        ("git commit -am x", "success", "[fix/a 1a2b3c4] Fix\n 1 file changed", [Commit("1a2b3c4", "fix/a", "Fix")]),
        ("git -C a commit -m x && git push", "failure", "[m (root-commit) 1a2b3c4] x", [Commit("1a2b3c4", "m", "x")]),
        ("git commit --amend", "success", "[detached HEAD 1a2b3c4] x", [Commit("1a2b3c4", None, "x", True)]),
        (IN_DOCUMENT, "success", "", [Commit(subject="Don't round (twice")]),
        ("git commit -m x | tail -1", "success", " 1 file changed, 1 insertion(+)", [Commit(subject="x")]),
        ("git commit -qm x; git log --oneline", "success", "1a2b3c4 x\n", [Commit("1a2b3c4", subject="x")]),
        ("git commit -qm x; git log --oneline", "success", "1a2b3c4 y\n1a2b3c5 x", []),
        ("git commit -m x", "failure", "ruff....Failed", []),
        ("git commit -m x | tail", "success", "ruff....Failed", []),
        ("git commit -m x || true", "success", "nothing to commit, working tree clean", []),
        ("git commit -m x", "refused", "", []),
        ("git commit -m x", "running", "", []),
        ("git commit --dry-run", "success", "", []),
        ("echo git commit; cat log", "success", "[main 1a2b3c4] Fix", []),
    ],
)
def test_a_commit_counts_only_if_it_was_made(text, exit, output, made):
    assert publishing.commits(Script(text), Ending(exit, output)) == made


PULL = "https://github.com/acme/shop/pull/7"
MERGE = "https://git.acme.io/a/b/-/merge_requests/3"


@pytest.mark.parametrize(
    ("text", "exit", "output", "made"),
    [
        (
            "git push && gh pr create --title 'A b'",
            "success",
            f"{PULL[:-1]}new/x\n{PULL}",
            [PullRequest(PULL, 7, "A b")],
        ),
        ("glab mr create --fill | tail -1", "success", MERGE, [PullRequest(MERGE, 3)]),
        ("gh pr create --fill", "failure", f"a pull request already exists:\n{PULL}", []),
        ("gh pr create --fill | tail", "success", "To get started, run gh auth login", []),
        ("gh pr view", "success", PULL, []),
    ],
)
def test_a_pull_request_counts_only_if_it_was_opened(text, exit, output, made):
    assert publishing.pull_requests(Script(text), Ending(exit, output)) == made


def event(kind, tool, body, detail="", **fields):
    made = TimelineEvent(Session("acme", "s"), "e", 1, kind, tool=tool, body=body, detail=detail, **fields)
    clean(made)
    return made


@pytest.mark.parametrize(
    ("call", "text"),
    [
        (event("tool_call", "Bash", "description: Test\ncommand: pytest\ntimeout: 9"), "pytest"),
        (event("tool_call", "exec_command", "cmd:\ncd a\npytest\nworkdir: /w"), "cd a\npytest"),
        (event("tool_call", "run_commands", 'commands: ["cd a", "pytest"]'), "cd a\npytest"),
        (event("tool_call", "shell", '{"command": ["bash", "-lc", "tox -q"]}'), "bash -lc 'tox -q'"),
        (event("tool_call", "shell", "pytest"), "pytest"),
        (event("tool_call", "Write", "file_path: a.yml\ncontent:\ncommand: pytest"), ""),
        (event("tool_call", "Grep", "pytest"), ""),
        (event("command", "exec_command", "cd a\ncat b\npytest", "cd a\ncat b"), "cd a\ncat b"),
        (event("command", None, "!pytest\n1 passed", "!pytest"), "pytest"),
        (event("command", None, "/test\npytest", "/test"), ""),
    ],
)
def test_the_script_is_found_in_each_form_of_call(call, text):
    assert script_text(call) == text


@pytest.mark.parametrize(
    ("more", "output", "status", "exit"),
    [
        ("", "Exit code 1\nAssertionError", "error", "failure"),
        ("", "Exit code 127\nsh: pytest: not found", "error", "unknown"),
        ("", "Command timed out after 2m", "error", "unknown"),
        ("", "Command running in background with ID: b1", "ok", "unknown"),
        ("\nrun_in_background: true", "", "ok", "unknown"),
        ("", "", "cancelled", "unknown"),
    ],
)
def test_a_command_that_did_not_finish_has_no_verdict(more, output, status, exit):
    call = event("tool_call", "Bash", f"command: pytest{more}")
    assert ending(call, event("tool_result", "Bash", output, status=status)).exit == exit
