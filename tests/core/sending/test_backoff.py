import subprocess
import sys

from agenttrail.sending.backoff import Backoff


def test_delays_double_up_to_the_bound_and_differ_between_senders():
    senders = [Backoff(1, 5) for _ in range(50)]
    for step in (1, 2, 4, 5, 5):
        delays = [each.failed() for each in senders]
        assert step / 2 < min(delays) < max(delays) <= step


def test_retry_after_is_a_floor_and_a_success_starts_again():
    backoff = Backoff(1, 8)
    assert ([backoff.failed(30) for _ in range(3)], backoff.failures) == ([30] * 3, 3)
    assert backoff.failed(0.1) > 4

    backoff.succeeded()
    assert (backoff.failures, backoff.failed() <= 1) == (0, True)


def test_what_the_relay_and_hooks_use_imports_nothing_that_python_has_not_loaded():
    script = """
import os, sys
before = set(sys.modules)
import agenttrail.sending.backoff, agenttrail.sending.remote
print(*sorted(set(sys.modules) - before))"""
    imported = subprocess.check_output([sys.executable, "-c", script], text=True).split()

    assert imported == ["agenttrail", "agenttrail.sending", "agenttrail.sending.backoff", "agenttrail.sending.remote"]
