"""agenttrail's own log, for Loki.

loki-logger-handler makes the entries. Its own sender drops a batch on any failure and has no timeout, so each entry
goes into the Loki exporter's outbox instead: logging never touches the network, and cannot hold up an exit.
"""

import logging
import time
from typing import Any

from loki_logger_handler.loki_logger_handler import LokiLoggerHandler

from agenttrail.cleaning import safe_text
from agenttrail_collector.export.exporter import Exporter
from agenttrail_collector.export.wire import LOKI_PUSH, Request, cut, day_label

_MESSAGE_BYTES = 16_000


class _Formatter:
    def format(self, record: logging.LogRecord) -> tuple[dict[str, Any], dict[str, str]]:
        level = "error" if record.levelno >= logging.ERROR else "warn" if record.levelno >= logging.WARNING else "info"
        message = cut(safe_text(logging.Formatter().format(record)), _MESSAGE_BYTES)
        return {"message": message, "timestamp": record.created}, {"level": level, "logger": record.name}


class _Outbox:
    def __init__(self, exporter: Exporter) -> None:
        self._exporter = exporter

    def send(self, data: str) -> None:
        self._exporter.ledger.log(Request(LOKI_PUSH, 1, data.encode()), time.time())
        self._exporter.wake.set()


class OwnLog(LokiLoggerHandler):  # type: ignore[misc]
    def __init__(self, exporter: Exporter, host: str) -> None:
        super().__init__(
            url="",
            labels={"service_name": "agenttrail", "kind": "log"},
            timeout=None,  # Its thread has nothing to flush.
            default_formatter=_Formatter(),
            enable_structured_loki_metadata=True,
            loki_metadata={"host": host},
        )
        self.request = _Outbox(exporter)

    def assign_labels_from_log(self, log_record: dict[str, Any], labels: dict[str, str]) -> None:
        labels.update([day_label(log_record["timestamp"])])

    def emit(self, record: logging.LogRecord) -> None:
        super().emit(record)
        self._send()
