"""Forget a session in all our files: the store, the exporters' ledgers and the checkpoints."""

from agenttrail_collector.export import withdrawing
from agenttrail_collector.queries.sessions import reading
from agenttrail_collector.store import forgetting
from agenttrail_collector.store.writer import Store
from agenttrail_shippers.logs import checkpoints
from agenttrail_viewer.forgetting import Family, Forgetting, describe, family_of

_EXPORTERS = {"loki": "Loki", "tempo": "Tempo", "forward": "the endpoint that you forward to"}


class Forgetter:
    def __init__(self, store: Store) -> None:
        self._store, self._home = store, store.path.parent

    def _look_up(self, reference: str) -> tuple[Family, Forgetting]:
        with reading(self._store.path, self._store.clock()) as queries:
            family = family_of(queries, reference)
            exporters = withdrawing.exported_to(self._home, [each.key for each in family.sessions])
            return family, describe(queries, family, [_EXPORTERS.get(name, name) for name in exporters])

    def plan(self, reference: str) -> Forgetting:
        return self._look_up(reference)[1]

    def forget(self, reference: str) -> Forgetting:
        family, described = self._look_up(reference)
        forgetting.forget(self._store, family.root.key)
        checkpoints.forget(self._home, family.root.key, [each.id for each in family.sessions])
        withdrawing.withdraw(self._home, family.sessions, family.recordings)
        forgetting.wipe(self._store)
        return described
