"""A client of Grafana's HTTP API, which sends queries as Grafana's own pages do."""

from collections.abc import Mapping, Sequence
from typing import Any

import httpx2

from agenttrail.errors import AgenttrailError, NotFound, Unavailable
from agenttrail.sending.client import http_client

DATA_SOURCES = ("loki", "tempo", "prometheus")  # Their uids.
Query = Mapping[str, Any]
Row = dict[str, Any]
_STEPS = 200
_TIMEOUT_S = 60


class LoginRefused(AgenttrailError):
    """Grafana refused the login. Do not retry, since that would lock the account."""


def step_s(range_s: float) -> int:
    """Return the time between the points of a graph."""
    return max(1, round(range_s) // _STEPS)


def _rows(frame: Mapping[str, Any]) -> list[Row]:
    """Return a data frame by row. A series' labels are under `labels`, as a log line's are."""
    fields = frame.get("schema", {}).get("fields", [])
    labels = {"labels": {key: value for field in fields for key, value in (field.get("labels") or {}).items()}}
    names = [field.get("name") for field in fields]
    columns = frame.get("data", {}).get("values", [])
    return [labels | dict(zip(names, values, strict=False)) for values in zip(*columns, strict=False)]


class Grafana:
    """`password` is the user admin's, or a service account's token."""

    def __init__(self, url: str, password: str) -> None:
        self.url, is_token = url, password.startswith("glsa_")
        token, login = (password, None) if is_token else (None, ("admin", password))
        self._client = http_client(url, _TIMEOUT_S, token=token, login=login)

    def _request(self, method: str, path: str, body: object = None) -> Any:
        try:
            response = self._client.request(method, self.url + path, json=body)
        except httpx2.HTTPError as error:
            raise Unavailable(f"Cannot reach Grafana at {self.url}: {error}.") from None
        if response.status_code == 401:
            raise LoginRefused(
                "Grafana refused the login. If its password has changed, set AGENTTRAIL_GRAFANA_PASSWORD."
            )
        try:
            answer = response.json()
        except ValueError:
            answer = None
        if not isinstance(answer, dict | list):
            raise Unavailable(f"{self.url}{path} answered {response.status_code}, but not as Grafana does.")
        if response.is_success or "results" in answer:  # A failed query has its reason there.
            return answer
        reason = f"Grafana answered {response.status_code}: {answer.get('message') if isinstance(answer, dict) else ''}"
        raise (NotFound if response.status_code == 404 else Unavailable)(reason)

    def get(self, path: str) -> Any:
        return self._request("GET", path)

    def check_source(self, uid: str) -> None:
        health = self.get(f"/api/datasources/uid/{uid}/health")
        if health.get("status") != "OK":
            raise Unavailable(str(health.get("message")))

    def query(self, queries: Sequence[Query], start: float, end: float) -> list[Row]:
        """Run the queries of one panel or rule. Each has a `refId` and a `datasource`."""
        defaults = {"intervalMs": step_s(end - start) * 1000, "maxDataPoints": _STEPS}
        body = {
            "from": f"{start * 1000:.0f}",
            "to": f"{end * 1000:.0f}",
            "queries": [defaults | {**q} for q in queries],
        }
        results = self._request("POST", "/api/ds/query", body).get("results", {}).values()
        if errors := [result["error"] for result in results if result.get("error")]:
            raise AgenttrailError(errors[0])
        return [row for result in results for frame in result.get("frames") or () for row in _rows(frame)]

    def logs(self, expression: str, start: float, end: float) -> list[Row]:
        """Return the lines of a log query, or the points of a metric query."""
        return self.query([_query("loki", expr=expression, queryType="range")], start, end)

    def total(self, expression: str, now: float) -> list[Row]:
        return self.query([_query("loki", expr=expression, queryType="instant")], now - 60, now)

    def trace(self, trace_id: str) -> list[Row]:
        return self.query([_query("tempo", query=trace_id, queryType="traceId")], 0, 0)  # No range: all of time.

    def series(self, expression: str, now: float) -> list[Row]:
        return self.query([_query("prometheus", expr=expression, instant=True, range=False)], now - 60, now)

    def close(self) -> None:
        self._client.close()


def _query(source: str, **model: object) -> Query:
    return {"refId": "A", "datasource": {"type": source, "uid": source}, **model}
