"""Give the collector what it needs to take in OTLP."""

from agenttrail_collector.receivers.pipeline import Receiver
from agenttrail_collector.store.writer import Store
from agenttrail_shippers.harnesses import translators


def receiver_for(store: Store) -> Receiver:
    return Receiver(store, translators(store.path.parent))
