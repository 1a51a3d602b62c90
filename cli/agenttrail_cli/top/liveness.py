"""Tell whether a collector is keeping the store up to date."""

import threading
import time
from contextlib import suppress

from agenttrail.errors import Unavailable
from agenttrail.sending.destination import own_collector_of
from agenttrail.settings import Settings

_ASK_EVERY_S = 1
_HUNG_AFTER_S = 4


class Liveness:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._unanswered_since: float | None = None

    def why_not_live(self) -> str:
        if not own_collector_of(self._settings).is_running:
            if self._settings.url:
                return "Not live: this machine sends to another collector. Run `top` on that one's."
            return "Not live: no collector is running. Start `agenttrail up`."
        since = self._unanswered_since
        return "Not live: the collector is not answering." if since and time.monotonic() > since + _HUNG_AFTER_S else ""

    def run(self, stop: threading.Event) -> None:
        """Keep asking the collector for its proof. This needs a thread of its own, since a hung one holds it up."""
        while not stop.wait(_ASK_EVERY_S):
            collector = own_collector_of(self._settings)
            self._unanswered_since = self._unanswered_since or time.monotonic()
            with suppress(Unavailable):
                if collector.is_running:
                    collector.verified_address()
                self._unanswered_since = None
