import pytest

from agenttrail_collector.sessions.reasons import failure_reason
from support.harnesses.logs import event

PASSES = "".join(f"test_errors.py::test_fails_cleanly_{number} PASSED\n" for number in range(1000))
OUTPUTS = {
    "at the end of a long output": (f"{PASSES}AssertionError: 90 != 81\n\n", "AssertionError: 90 != 81"),
    "in the middle of a long output": (f"{PASSES}test_total FAILED\n{PASSES}", "test_total FAILED"),
    "before tests that passed": (
        "✕ fails on a coupon\n  ✓ shows an error\ntest_error (Cart) ... ok\n--- PASS: TestError\nok  \tshop/errors",
        "✕ fails on a coupon",
    ),
    "before a count of none": ("fatal: no branch\nChecked, with 0 errors\nfailures: 0", "fatal: no branch"),
    "beside a count of none": ("2 failed, 0 errors\nBye", "2 failed, 0 errors"),
    "before the exit status": ("KeyError: 'id'\nCommand failed with exit code: 1.", "KeyError: 'id'"),
    "before Go's verdict": ("FAIL\tshop/cart\t0.1s\nok  \tshop/errors\t0.1s\nFAIL", "FAIL shop/cart 0.1s"),
    "before pytest's tally": (
        "FAILED test_cart.py::test_total - assert 90 == 81\n==== 1 failed, 900 passed in 2.31s ====",
        "FAILED test_cart.py::test_total - assert 90 == 81",
    ),
    "with only pytest's tally": ("1 failed, 900 passed in 2.31s", "1 failed, 900 passed in 2.31s"),
    "before npm's log": (
        "npm error Missing script: lint\nnpm error A complete log of this run can be found in: /tmp/debug.log",
        "npm error Missing script: lint",
    ),
    "before rustc's manual": (
        "error[E0308]: mismatched types\nSome errors have detailed explanations: E0308, E0425.\n"
        "For more information about an error, try `rustc --explain E0308`.",
        "error[E0308]: mismatched types",
    ),
    "after a file of tests that passed": ("tests/test_errors.py ..s.   [ 40%]\nKilled", "Killed"),
    "with no word of trouble": ("Building\n\x1b[1mOut of disk\x1b[0m\n", "Out of disk"),
    "after a progress bar": ("10%\r20%\rConnection timed out", "Connection timed out"),
    "far into one line": ("x" * 30_000 + " Error: full", "…" + "x" * 49 + " Error: full"),
    "with only successes": (PASSES, None),
    "with only space": (" \n", None),
}


@pytest.mark.parametrize("name", OUTPUTS)
def test_the_reason_is_found(name):
    output, reason = OUTPUTS[name]

    assert failure_reason(event("tool_result", status="error", body=output)) == reason


def test_a_command_is_not_its_own_reason_and_only_a_failure_has_one():
    assert failure_reason(event("command", status="error", body="grep error log\nNothing")) == "Nothing"
    assert failure_reason(event("command", status="error", body="grep error log")) is None
    assert failure_reason(event("tool_result", body="Error: none")) is None
