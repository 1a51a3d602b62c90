import httpx2
import pytest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse

from agenttrail.sending.replies import Rules, Verdict, classify, exchange, offer, otlp_rejections

OTLP = Rules(count_rejected=otlp_rejections)


def reply(status, rules=OTLP, **response):
    return classify(httpx2.Response(status, **response), rules, records=10)


@pytest.mark.parametrize(
    ("verdict", "statuses"),
    [
        (Verdict.ACCEPTED, [200, 204]),
        (Verdict.LATER, [408, 429, 500, 502, 503, 504, 522]),
        (Verdict.TOO_LARGE, [413]),
        (Verdict.REFUSED, [400]),
        (Verdict.UNAUTHORIZED, [401, 403]),
        (Verdict.WRONG_ADDRESS, [302, 404, 405, 415, 501]),
    ],
)
def test_each_status_has_one_meaning(verdict, statuses):
    assert {reply(status).verdict for status in statuses} == {verdict}


@pytest.mark.parametrize(
    ("stated", "expected"),
    [(3, (Verdict.PARTLY_REFUSED, 3)), (2**40, (Verdict.PARTLY_REFUSED, 10)), (-1, (Verdict.ACCEPTED, 0))],
)
def test_a_200_rejects_no_more_records_than_were_sent(stated, expected):
    content = ExportLogsServiceResponse(partial_success={"rejected_log_records": stated}).SerializeToString()
    found = reply(200, content=content)

    assert (found.verdict, found.rejected) == expected


@pytest.mark.parametrize(("header", "seconds"), [("7", 7), ("9" * 5000, 60), ("-1", 0), ("soon", 0)], ids=range(4))
def test_retry_after_is_bounded(header, seconds):
    assert reply(503, headers={"Retry-After": header}).retry_after_s == seconds


def test_a_web_page_is_an_acceptance_only_where_the_rules_say_so():
    verdicts = [reply(200, Rules(accepts_web_page=each), html="ok").verdict for each in (False, True)]

    assert verdicts == [Verdict.WRONG_ADDRESS, Verdict.ACCEPTED]


@pytest.mark.parametrize(
    ("error", "may_send_twice", "verdict"),
    [
        (httpx2.ConnectError, False, Verdict.LATER),
        (httpx2.ReadTimeout, False, Verdict.UNCLEAR),
        (httpx2.ReadTimeout, True, Verdict.LATER),
    ],
)
def test_a_request_that_may_have_arrived_is_repeated_only_where_that_is_harmless(error, may_send_twice, verdict):
    def fail(sent):
        raise error("planted")

    with httpx2.Client(transport=httpx2.MockTransport(fail)) as client:
        assert exchange(client, "POST", "http://127.0.0.1/", Rules(may_send_twice=may_send_twice)).verdict is verdict


@pytest.mark.parametrize(
    ("to_records", "to_nothing", "verdict"),
    [
        ([400, 400], [200, 200], Verdict.REFUSED),
        ([413, 413], [422, 422], Verdict.TOO_LARGE),
        ([400], [400], Verdict.REFUSES_EVERYTHING),
        ([400], [404], Verdict.REFUSES_EVERYTHING),
        ([400], [503], Verdict.LATER),
        ([400, 200], [200], Verdict.ACCEPTED),
        ([400, 400], [200, 400], Verdict.REFUSES_EVERYTHING),
    ],
)
def test_a_refusal_counts_only_if_it_is_repeated_while_an_empty_request_is_taken(to_records, to_nothing, verdict):
    found = offer(lambda: reply(to_records.pop(0)), lambda: reply(to_nothing.pop(0)))

    assert (found.verdict, to_records, to_nothing) == (verdict, [], [])
