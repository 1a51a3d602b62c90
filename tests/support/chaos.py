"""The parts of the fault test: a network that can be cut, and processes that can be killed and started again.

As a program, it is a writer of logs or a receiver.
"""

import itertools
import json
import os
import pickle
import socket
import struct
import subprocess
import sys
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path


class Proxy:
    """A TCP proxy on loopback with a fixed address. It forwards to `port`, which may change, and it can be cut."""

    def __init__(self):
        from support.stack.receivers import Receiver  # The writers start faster without it.

        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url, self.port = f"http://127.0.0.1:{self._listener.getsockname()[1]}", None
        self.flowing, self._open = threading.Event(), set()
        self.flowing.set()
        self._refuser, self._refusing = Receiver(), False
        self._refuser.down = 400
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while near := self._listener.accept()[0]:
                far, port = socket.socket(), self._refuser.port if self._refusing else self.port
                if not port or far.connect_ex(("127.0.0.1", port)):
                    near.close()
                    far.close()
                    continue
                self._open |= {near, far}
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=self._copy, args=ends, daemon=True).start()

    def _copy(self, source, target):
        with suppress(OSError):
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(512):  # Small, so that a cut can fall inside a request.
                self.flowing.wait()
                target.sendall(data)
        with suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)
        self._open.discard(source)

    def cut(self):
        for each in [*self._open]:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
        self.flowing.set()

    def refuse(self):
        """Answer 400 to everything, as a broken proxy does."""
        self._refusing = True
        self.cut()

    def mend(self):
        was_refusing, self._refusing = self._refusing, False
        self.cut() if was_refusing else self.flowing.set()

    @property
    def refused(self):
        return len(self._refuser.requests)

    def close(self):
        self._refuser.close()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.cut()


class Restartable:
    """A process that is started again after each kill. Its proxy forwards to the port that it prints."""

    def __init__(self, start, proxy=None, port_in=None):
        self._start, self._proxy, self._port_in, self.output = start, proxy, port_in, []
        self.start()

    def start(self):
        self.process, self.up = self._start(), threading.Event()
        threading.Thread(target=self._read, args=(self.process, self.up), daemon=True).start()

    def _read(self, process, up):
        for text in process.stdout:
            self.output.append(text)
            if self._proxy and (found := self._port_in.search(text)) and process.poll() is None:
                self._proxy.port = int(found[1])
            up.set()

    def kill(self):
        assert self.process.poll() is None, "".join(self.output[-30:])
        if self._proxy:
            self._proxy.port = None  # Another program may get its port.
        self.process.kill()
        self.process.wait()


class Bridge:
    """`cat` under `run`, fed one line at a time. A line is `certain` once the relay has gone on to the next."""

    def __init__(self, process, name):
        self.process, self.fed, self.certain = process, [], []
        self._name, self._ending = name, threading.Event()
        self._feeder = threading.Thread(target=self._feed, daemon=True)
        self._feeder.start()

    def _feed(self):
        with suppress(OSError), self.process.stdin as keys:
            while not self._ending.wait(0.05):
                self.fed.append(f"{self._name} line {len(self.fed)}")
                keys.write(f"{self.fed[-1]}\n".encode())
                if not self.process.stdout.readline():
                    break
                self.certain = self.fed[:-1]

    def end(self, by_force):
        if by_force:
            self.process.kill()
        self._ending.set()
        self._feeder.join()
        if self.process.wait() == 0:
            self.certain = self.fed


PROGRAM = [sys.executable, "-m", "support.chaos"]
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "bufsize": 0}


def write_log(path, session):
    """Append Claude Code turns for ever, each line in two writes. A line that a kill tore is left as it is."""
    with open(path, "ab", buffering=0) as file:
        file.write(b"\n")
        print("writing", flush=True)
        for number in itertools.count():
            own = f"{time.time_ns()}-{number}"
            reply = {"id": own, "model": "m", "stop_reason": "end_turn", "usage": {"output_tokens": 1 + number % 7}}
            reply["content"] = [{"type": "text", "text": f"reply {own}"}]
            kind, message = ("assistant", reply) if number % 2 else ("user", {"content": f"prompt {own}"})
            record = {"type": kind, "sessionId": session, "uuid": own, "message": message, "cwd": "/work/shop"}
            data = json.dumps(record | {"timestamp": datetime.now(UTC).isoformat()}).encode() + b"\n"
            for part in (data[:100], data[100:]):
                file.write(part)
                time.sleep(0.03)


def replay(journal):
    """Yield the requests that a receiver's processes took. Each is a file, which appears whole or not at all."""
    return (pickle.loads(path.read_bytes()) for path in sorted(Path(journal).glob("*.request")))


def receive(kind, journal, clock_file):
    """Run a strict receiver that saves each request before it answers. Its clock never follows a step back."""
    from support.stack import receivers

    def clock():
        return time.time() + struct.unpack("dd", Path(clock_file).read_bytes())[1]

    receiver = getattr(receivers, kind)(clock=clock)
    take = receiver.take

    def save_and_take(*request):
        (path := Path(journal, str(time.time_ns()))).write_bytes(pickle.dumps((clock(), request)))
        os.rename(path, path.with_suffix(".request"))
        return take(*request)

    receiver.take = save_and_take
    print(receiver.url, flush=True)
    threading.Event().wait()


if __name__ == "__main__":
    {"write": write_log, "receive": receive}[sys.argv[1]](*sys.argv[2:])
