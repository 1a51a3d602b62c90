"""Turn a collector's exporters on, towards the test receivers."""

from collections.abc import Iterator
from contextlib import contextmanager

from scratch import wait_for
from support.stack.receivers import Loki, Tempo


@contextmanager
def receivers() -> Iterator[tuple[Loki, Tempo, dict[str, str]]]:
    """Yield them with the settings that name them. Whatever they refuse ends the benchmark."""
    with Loki() as loki, Tempo() as tempo:
        yield loki, tempo, {"AGENTTRAIL_LOKI_URL": loki.url, "AGENTTRAIL_TEMPO_URL": tempo.url}
        if problems := loki.problems + tempo.problems:
            raise SystemExit(f"The receivers refused something: {problems[0]}")


def wait_until_exported(*endpoints: Loki | Tempo, quiet_s: float = 3) -> None:
    """Return once no request has come for a while."""
    counts = [-1]

    def is_quiet() -> bool:
        counts.append(sum(len(each.requests) for each in endpoints))
        return 0 < counts[-1] == counts[-2]

    wait_for(is_quiet, "the exporters to catch up", timeout_s=600, pause=quiet_s)
