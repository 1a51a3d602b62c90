import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from agenttrail_collector.store.group_commit import GroupCommit
from support.world import eventually


@pytest.mark.parametrize(
    ("later", "commits", "errors"),
    [("bc", ["a", "bc"], [False, False]), ("b!", ["a", "b"], [False, True])],
)
def test_those_that_wait_share_a_commit_and_a_bad_one_fails_alone(later, commits, errors):
    done, began, go_on = [], threading.Event(), threading.Event()

    def commit(items):
        began.set()
        go_on.wait()
        if "!" in items:
            raise ValueError
        done.append("".join(sorted(items)))

    group = GroupCommit(commit)
    with ThreadPoolExecutor() as pool:
        pool.submit(group.write, "a")
        began.wait()
        writes = [pool.submit(group.write, each) for each in later]
        eventually(lambda: len(group._waiting) == 2)
        returned_early = [each.done() for each in writes]
        go_on.set()

    assert (done, [bool(each.exception()) for each in writes], returned_early) == (commits, errors, [False, False])
