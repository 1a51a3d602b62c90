"""The process that a hook starts to reach a remote collector. It stays a while, so that later hooks are quick.

It inherits the spool's lock. It has no terminal, so it notes what went wrong in the spool, for `doctor`.
"""

import os
import sys
import time
from contextlib import closing
from pathlib import Path

from agenttrail.config import DEFAULT_RETENTION_S
from agenttrail.errors import AgenttrailError, Unavailable
from agenttrail.sending.backoff import Backoff
from agenttrail.sending.destination import remote_for_hooks, resolve
from agenttrail.sending.remote import url_variable
from agenttrail_shippers.delivery.otlp_sink import OtlpSink
from agenttrail_shippers.hooks import spool
from agenttrail_shippers.hooks.delivery import POLL_S, PROBLEM, deliver
from agenttrail_shippers.logs.checkpoints import machine_name
from agenttrail_shippers.source import Machine

_IDLE_S = 60  # It ends after this long with nothing to deliver.
_LONGEST_OUTAGE_S = 600
_RETRY_S = 1


def _serve(home: Path, folder: Path, lock: int) -> bool:
    """Deliver until there is nothing more to do, and return whether the collector was reached at the end."""
    if not (remote := remote_for_hooks(home)):
        return False
    machine = Machine(machine_name(home), Path.home(), Path.cwd())
    backoff = Backoff(_RETRY_S, _RETRY_S)
    with closing(OtlpSink(resolve(home, remote.url, remote.token), DEFAULT_RETENTION_S, home)) as sink:
        busy_at = reached_at = time.monotonic()
        # It also ends if the data folder, and the lock's file with it, is deleted, or if the destination changes.
        while time.monotonic() < busy_at + _IDLE_S and os.fstat(lock).st_nlink and remote_for_hooks(home) == remote:
            try:
                if deliver(folder, sink, machine):
                    busy_at = time.monotonic()
                    (folder / PROBLEM).unlink(missing_ok=True)
                reached_at = time.monotonic()
                time.sleep(POLL_S)
            except AgenttrailError as error:
                spool.write_private(str(folder / PROBLEM), str(error).encode())
                busy_at = time.monotonic()
                # A refused token will not get better, and the next hook may have a new one.
                if not isinstance(error, Unavailable) or busy_at > reached_at + _LONGEST_OUTAGE_S:
                    time.sleep(backoff.failed())  # While we hold the lock, no hook starts another sender.
                    return False
                time.sleep(backoff.failed(error.retry_after))
    return True


def main() -> None:
    home, lock = Path(sys.argv[1]), int(sys.argv[2])
    folder = Path(spool.folder_for(str(home), url_variable()))
    while _serve(home, folder, lock):
        os.close(lock)
        # A hook that came just now found the lock taken, and started no sender.
        if not spool.waiting(str(folder)) or (retaken := spool.take_lock(str(folder))) is None:
            return
        lock = retaken


if __name__ == "__main__":
    main()
