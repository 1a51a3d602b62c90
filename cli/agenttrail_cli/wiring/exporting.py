"""Start a collector's exporters and metrics, and send its own log to Loki."""

import logging
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from importlib.metadata import version

from agenttrail.settings import Endpoint, Settings
from agenttrail_collector.alerts.delivery import url_id
from agenttrail_collector.export.exporter import Exporter, delete_unused_ledgers
from agenttrail_collector.export.targets import LOKI, OTLP, TEMPO
from agenttrail_collector.server.metrics import Metrics
from agenttrail_collector.store.writer import Store

_WAIT_AT_EXIT_S = 1


@contextmanager
def _own_log(exporter: Exporter) -> Iterator[None]:
    from agenttrail_collector.export.own_log import OwnLog  # It imports `requests`, which is slow.

    handler, root = OwnLog(exporter, socket.gethostname()), logging.getLogger()

    def log_to_loki_alone(message: str) -> None:
        handler.handle(logging.LogRecord("agenttrail", logging.INFO, "", 0, message, None, None))

    root.addHandler(handler)
    log_to_loki_alone(f"agenttrail {version('agenttrail')} started.")
    try:
        yield
    finally:
        log_to_loki_alone("agenttrail stopped.")
        root.removeHandler(handler)


@contextmanager
def exporting(settings: Settings, store: Store, stack: Endpoint | None) -> Iterator[Metrics]:
    """A request that hangs at the end is left behind: it is in the outbox, and the next start sends it again."""
    targets = [
        ("loki", LOKI, settings.loki),
        ("tempo", TEMPO, settings.tempo),
        ("forward", OTLP, settings.forward),
        ("stack", OTLP, stack),
    ]
    target_ids = tuple(url_id(url) for url in (settings.webhook_url, *settings.notify) if url)
    by_name = {
        name: Exporter(name, kind, endpoint, store, settings.export_text, target_ids)
        for name, kind, endpoint in targets
        if endpoint and endpoint.url
    }
    exporters = [*by_name.values()]
    metrics, stop = Metrics(store, exporters), threading.Event()
    delete_unused_ledgers(store, exporters)
    store.observer = metrics.observe
    threads = [threading.Thread(target=each.run, args=[stop], daemon=True) for each in exporters]
    try:
        with _own_log(by_name["loki"]) if "loki" in by_name else nullcontext():
            for thread in threads:
                thread.start()
            yield metrics
    finally:
        stop.set()
        deadline = time.monotonic() + _WAIT_AT_EXIT_S
        for thread in threads:
            thread.join(max(0, deadline - time.monotonic()))
