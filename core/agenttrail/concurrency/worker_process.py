"""Run one of our modules in a process of its own, for work that would otherwise hold Python's interpreter lock.

The two talk over a socket that only they hold, so a worker learns at once when its owner has ended.
"""

import os
import subprocess
import sys
from multiprocessing.connection import Connection, Pipe


def _environment() -> dict[str, str]:
    """Let a worker import the same code as this process, and nothing from the folder that the user is in."""
    folders = [each for each in sys.path if os.path.isabs(each) and each != os.getcwd()]
    return {**os.environ, "PYTHONPATH": os.pathsep.join(folders)}


class WorkerProcess:
    def __init__(self, module: str, *arguments: str) -> None:
        """The process is started afresh, since forking one that has threads is not safe."""
        self.connection, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", module, *arguments],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                env=_environment(),
            )

    def kill(self) -> None:
        """Its socket then ends."""
        self._process.kill()

    def close(self) -> None:
        self.kill()
        self._process.wait()
        self.connection.close()


def connection_to_owner() -> Connection:
    """Return a worker's own end of the socket."""
    return Connection(sys.stdin.fileno())
