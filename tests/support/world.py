"""A scratch home and data folder, and the ways to run agenttrail on them."""

import asyncio
import json
import os
import re
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import httpx2

from agenttrail_cli.wiring.old_logs import read_old_logs
from agenttrail_collector.queries.sessions import reading
from agenttrail_collector.store.retention import expire
from agenttrail_collector.store.trusted_time import HOLD_S, note_reading
from agenttrail_collector.store.writer import Store
from agenttrail_shippers.harnesses import all_sources, volatile_labels
from agenttrail_shippers.logs.checkpoints import Checkpoints
from agenttrail_shippers.logs.shipper import Shipper
from agenttrail_shippers.settings import settings_type
from agenttrail_shippers.source import Machine
from support.leaks import readable

COMMAND = [os.environ["TESTED_COMMAND"]] if "TESTED_COMMAND" in os.environ else [sys.executable, "-m", "agenttrail_cli"]
PATIENCE_S = 60  # This only ends a hang. No test passes or fails on speed.
# Commands get this as their default port, since a developer's own agenttrail may be on 4318. It is bound but refuses
# all connections.
(_held := socket.socket()).bind(("127.0.0.1", 0))
USUAL_PORT = str(_held.getsockname()[1])


def eventually(check):
    """Check less often as the wait goes on, so as to leave the processor to what is awaited."""
    began = time.monotonic()
    while not (result := check()):
        waited_s = time.monotonic() - began
        assert waited_s < PATIENCE_S, "It never happened."
        time.sleep(min(0.1, 0.02 + waited_s / 10))
    return result


def run_async(coroutine):
    """Once any test has opened the browser, Playwright's loop occupies the main thread, and `asyncio.run` refuses."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, coroutine).result()


class Server:
    def __init__(self, process):
        self.process, self.output = process, ""
        while "Ctrl-C" not in self.output:
            line = process.stdout.readline()
            assert line, self.output
            self.output += line
        self.link, self.url, self.token = re.search(r"((http://\S+)/\?token=(\S+))", self.output).groups()
        self.port, self.grpc_port = (
            int(self.url.rpartition(":")[2]),
            int(re.search(r"gRPC on port (\d+)", self.output)[1]),
        )
        self.client = httpx2.Client(
            base_url=self.url, headers={"Authorization": f"Bearer {self.token}"}, timeout=PATIENCE_S
        )

    def items(self, name, **parameters):
        return self.client.get(f"/api/{name}", params=parameters).raise_for_status().json()["items"]


class World:
    def __init__(self, root, host="laptop"):
        self.root, self.home, self.data, self.host = root, root / "home", root / "data", host
        self.home.mkdir(parents=True)
        self.environ, self.settings, self.now, self._processes = {}, {}, time.time(), []
        self._settings_by_input = {}

    # In this process.

    def _loaded_settings(self):
        """Loading them takes as long as a small sync, so it is done again only when what they come from changes."""
        config = self.data / "config.toml"
        inputs = repr((self.data, self.settings, config.exists() and config.read_bytes(), os.environ))
        if inputs not in self._settings_by_input:
            self._settings_by_input[inputs] = settings_type()(home=self.data, **self.settings)
        return self._settings_by_input[inputs]

    @contextmanager
    def store(self):
        settings = self._loaded_settings()
        with closing(
            Store(self.data, settings.retention, settings.prices, lambda: self.now, volatile_labels())
        ) as store:
            if settings.totals_retention:
                store.keep_totals_for(settings.totals_retention)
            yield store

    @contextmanager
    def shipper(self, sink, cores=1):
        machine = Machine(self.host, self.home, self.home, self.environ)
        sources = all_sources(machine, self._loaded_settings())
        with (
            closing(Checkpoints(self.data, "local")) as checkpoints,
            closing(Shipper(sources, sink, checkpoints, lambda: self.now, cores=cores)) as shipper,
        ):
            yield shipper

    def sync(self):
        """Start afresh from what is on disk, as the command does, and return the report."""
        with self.store() as store, self.shipper(store) as shipper:
            expire(store)
            report = shipper.sync()
            read_old_logs(shipper, store)
            return report

    def let_pass(self, seconds):
        """Move the clock far ahead, with enough readings on the way for the store to trust it."""
        end = self.now + seconds
        with self.store() as store:
            for self.now in (self.now, end - HOLD_S, end - HOLD_S / 2, end):  # noqa: B020
                with store.writing() as db:
                    note_reading(db, self.now)

    def skipped(self):
        return {each.reason: each.count for each in self.sync().skipped}

    def queries(self):
        return reading(self.data / "store.db", self.now)

    def sessions(self):
        with self.queries() as queries:
            return {row["session_id"]: row for row in queries.sessions()}

    def session(self, session_id, *names):
        row = self.sessions()[session_id]
        return tuple(row[name] for name in names)

    def events(self, session=None, kind=None):
        with self.queries() as queries:
            return [
                row for _, row in queries.events(queries.find(session) if session else (), kinds=[kind] if kind else ())
            ]

    def story(self, session=None):
        """Return each event's kind, status, tool, duration and text."""
        rows = self.events(session)
        return [
            (row["kind"], row["status"], row["tool"], row["duration_s"], row["body"] or row["detail"]) for row in rows
        ]

    def texts(self, kind, session=None):
        return [row["body"] or row["detail"] for row in self.events(session, kind)]

    def search(self, text):
        with self.queries() as queries:
            return [row["body"] for _, row in queries.search(text)]

    def contents(self):
        """Return all that the store can tell, except the order of arrival."""
        events = [row | {"number": None} for row in self.events()]
        return self.sessions(), sorted(events, key=lambda row: (row["session_key"], row["id"]))

    def stored_bytes(self):
        return b"".join(path.read_bytes() for path in self.data.iterdir() if path.is_file())

    def stored_text(self):
        """Return all that can be read in the data folder, in lower case."""
        return b"\n".join(readable(self.data).values())

    # As the command.

    def environment(self, **variables):
        basics = {"PATH": os.environ["PATH"], "HOME": str(self.home), "AGENTTRAIL_HOME": str(self.data)}
        return basics | {"AGENTTRAIL_PORT": USUAL_PORT, "TZ": "UTC", "LANG": "C.UTF-8"} | self.environ | variables

    def spawn(self, command, variables=(), **options):
        self._processes.append(
            subprocess.Popen([*map(str, command)], cwd=self.home, env=self.environment(**dict(variables)), **options)
        )
        return self._processes[-1]

    def start(self, *arguments, stderr=subprocess.STDOUT, **variables):
        return self.spawn([*COMMAND, *arguments], variables, stdout=subprocess.PIPE, stderr=stderr, encoding="utf-8")

    def run(self, *arguments, status=0, **variables):
        process = self.start(*arguments, stderr=subprocess.PIPE, **variables)
        stdout, stderr = process.communicate(timeout=PATIENCE_S)
        assert (process.returncode, "Traceback" in stderr) == (status, False), stderr
        return subprocess.CompletedProcess(arguments, status, stdout, stderr)

    def json(self, *arguments):
        return json.loads(self.run(*arguments, "--json").stdout)

    def serve(self, command="up", *arguments, port=0, **variables):
        return Server(self.start(command, "--port", port, "--grpc-port", 0, *arguments, **variables))

    def close(self):
        for process in self._processes:
            process.kill()
            process.wait()
