from concurrent.futures import ThreadPoolExecutor, wait

from agenttrail.sending import urgency
from agenttrail.sending.urgency import give_way, urgent
from support.world import PATIENCE_S


def test_a_thread_gives_way_until_the_urgent_work_ends_and_never_to_itself(monkeypatch):
    monkeypatch.setattr(urgency, "_LONGEST_WAIT_S", 10 * PATIENCE_S)
    with ThreadPoolExecutor(1) as pool:
        with urgent():
            with urgent():
                give_way()
            waiting = pool.submit(give_way)
            assert wait([waiting], timeout=0.05).not_done

        assert wait([waiting], timeout=PATIENCE_S).done


def test_urgent_work_that_never_ends_stops_no_other():
    with ThreadPoolExecutor(1) as pool, urgent():
        assert wait([pool.submit(lambda: [give_way() for _ in range(1000)])], timeout=PATIENCE_S).done
