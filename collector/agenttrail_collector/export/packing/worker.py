"""A worker that fills a busy exporter's lanes. Any error ends it, as does the end of the exporter's socket."""

from agenttrail.concurrency.worker_process import connection_to_owner
from agenttrail_collector.export.ledger import Ledger
from agenttrail_collector.export.packing.lanes import Lanes, Terms


def main() -> None:
    exporter = connection_to_owner()
    terms: Terms = exporter.recv()
    lanes = Lanes(terms, Ledger(terms.ledger))
    exporter.send(True)
    while True:
        exporter.send(lanes.fill(exporter.recv()))


if __name__ == "__main__":
    main()
