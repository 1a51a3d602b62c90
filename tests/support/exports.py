"""Run an exporter in this process, on a world's store and clock."""

from contextlib import closing, contextmanager

from agenttrail.settings import Endpoint
from agenttrail_collector.export.exporter import Exporter
from agenttrail_collector.export.targets import LOKI, OTLP, TEMPO

KINDS = {"loki": LOKI, "tempo": TEMPO, "forward": OTLP}
TOKENS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")


@contextmanager
def exporter(world, name, url, with_text=True, **endpoint):
    with (
        world.store() as store,
        closing(Exporter(name, KINDS[name], Endpoint(url=url, **endpoint), store, with_text)) as each,
    ):
        yield each


def drain(each):
    while each.step():
        pass


def export(world, name, url, **options):
    """Send all there is. It moves the world's clock on 12 s, past the longest that anything is held back."""
    with exporter(world, name, url, **options) as each:
        drain(each)
        world.now += 12
        drain(each)


def spent_in(loki):
    """Return the sums that a dashboard would show for each session."""
    sums = {}
    for entry in loki.of("event"):
        for name in (*TOKENS, "cost_usd"):
            key = entry.labels["session_id"], name
            sums[key] = round(sums.get(key, 0) + float(entry.metadata.get(name, 0)), 9)
    return {key: total for key, total in sums.items() if total}


def spent_by(rows):
    return {(row["session_id"], name): row[name] for row in rows for name in (*TOKENS, "cost_usd") if row[name]}
