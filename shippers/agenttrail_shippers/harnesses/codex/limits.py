"""Read the subscription's limits from a `token_count` event's `rate_limits`, in each form that Codex has had."""

from agenttrail.event_data import ReportedLimit
from agenttrail.times import parse_time
from agenttrail_shippers.values import Record, count, mapping, number, text

_USUAL_ID = "codex"
_DRIFT_S = 60  # A reset that is given as a wait moves a little with each response.


def read_limits(reported: Record, ts: float) -> list[ReportedLimit]:
    limits, limit_id = [], text(reported.get("limit_id"))
    name = None if limit_id in ("", _USUAL_ID) else text(reported.get("limit_name")) or limit_id
    for rank in ("primary", "secondary"):
        flat = {key.removeprefix(f"{rank}_"): value for key, value in reported.items() if key.startswith(f"{rank}_")}
        values = mapping(reported.get(rank)) or flat
        if (used := number(values.get("used_percent"))) is not None:
            at, wait = values.get("resets_at"), number(values.get("resets_in_seconds"))
            resets_at = number(at) or parse_time(at) or (None if wait is None else round(ts + wait))
            minutes = count(values.get("window_minutes")) or None
            limits.append(ReportedLimit(name=name, used_percent=used, window_minutes=minutes, resets_at=resets_at))
    return limits


def are_alike(old: list[ReportedLimit], new: list[ReportedLimit]) -> bool:
    return len(old) == len(new) and all(
        {**was, "resets_at": None} == {**now, "resets_at": None}
        and abs((was["resets_at"] or 0) - (now["resets_at"] or 0)) < _DRIFT_S
        for was, now in zip(old, new, strict=True)
    )
