"""Run the collector and the viewer, with or without local shippers, until told to stop."""

import asyncio
import errno
import socket
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial

import uvicorn

from agenttrail.errors import AgenttrailError
from agenttrail.sending.address import announce, host_and_port, running_collector
from agenttrail.sending.credentials import access_token
from agenttrail.settings import Endpoint, Settings
from agenttrail.times import kept_for
from agenttrail_cli.links import local_url, show_link
from agenttrail_cli.printing import progress_bar
from agenttrail_cli.wiring.exporting import exporting
from agenttrail_cli.wiring.notifying import notifying_tasks
from agenttrail_cli.wiring.receiving import receiver_for
from agenttrail_cli.wiring.shipping import FindMachine, hook_shipper, keep_delivering_spools, open_shipper, open_store
from agenttrail_cli.wiring.tasks import Task, run_together, stop_on_signals
from agenttrail_cli.wiring.threads import keep_tuning
from agenttrail_collector.auth.access import Access
from agenttrail_collector.receivers.grpc import start_grpc
from agenttrail_collector.receivers.limits import MAX_SOCKET_MESSAGE_BYTES, LimitedConnection, allow_descriptors
from agenttrail_collector.server.health import health_routes
from agenttrail_collector.server.metrics import metrics_routes
from agenttrail_collector.store.index_compaction import keep_merging
from agenttrail_collector.store.retention import keep_expiring
from agenttrail_collector.store.writer import Store
from agenttrail_shippers.delivery.follower import Follower
from agenttrail_viewer.app import create_app

# Exporters send every 5 s, which is also uvicorn's default here, and not all resend on a connection that just closed.
_KEEP_ALIVE_S = 600
_DATE_EVERY_S = 5  # How often the `Date` header is renewed.


class _Server(uvicorn.Server):
    """Waits to be stopped. uvicorn's own loop looks ten times a second, which is much for an idle collector."""

    def serve_until(self, http: socket.socket, stop: threading.Event) -> None:
        self._stop = stop
        self.run([http.dup()])  # uvicorn closes its own, and the port must stay ours while it is announced.

    async def main_loop(self) -> None:
        while not await self.on_tick(0) and not await asyncio.to_thread(self._stop.wait, _DATE_EVERY_S):
            pass


def _listen(settings: Settings, port: int, flag: str) -> socket.socket:
    try:
        listener = socket.create_server(
            (settings.listen, port), family=socket.AF_INET6 if ":" in settings.listen else socket.AF_INET
        )
    except OSError as error:
        place = host_and_port(settings.listen, port)
        if error.errno != errno.EADDRINUSE:
            reason = str(error.strerror).partition(" (while")[0]
            raise AgenttrailError(f"Cannot listen on {place}: {reason}. Check --listen and {flag}.") from None
        if running_collector(settings.home):
            raise AgenttrailError(
                f"{place} is in use, and agenttrail is already running at {local_url(settings)}. "
                f"`agenttrail open` prints its link; to start another, choose a port with {flag}."
            ) from None
        raise AgenttrailError(f"{place} is in use by another program. Choose another port with {flag}.") from None
    # asyncio sets this only on sockets that it made. Without it, a short answer's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve(
    settings: Settings,
    find_machine: FindMachine | None,
    open_browser: bool,
    also: Callable[[Store], Sequence[Task]] = lambda store: (),
    stack: Endpoint | None = None,
) -> None:
    stop = stop_on_signals()
    allow_descriptors()
    with ExitStack() as held:
        http = held.enter_context(_listen(settings, settings.port, "--port"))
        _listen(settings, settings.grpc_port, "--grpc-port").close()  # gRPC itself would not say why it failed.
        store, access = held.enter_context(open_store(settings)), Access(access_token(settings.home, settings.token))
        metrics = held.enter_context(exporting(settings, store, stack))
        receiver = receiver_for(store)
        try:
            grpc_server, grpc_port = start_grpc(receiver, access, host_and_port(settings.listen, settings.grpc_port))
        except RuntimeError:
            raise AgenttrailError(
                f"Cannot listen for gRPC on port {settings.grpc_port}. Choose another with --grpc-port."
            ) from None
        held.callback(lambda: grpc_server.stop(2).wait())
        secret = held.enter_context(announce(settings.home, settings.listen, http.getsockname()[1]))
        app = create_app(receiver, access, settings, [health_routes(secret), metrics_routes(metrics)])
        server = _Server(
            uvicorn.Config(
                app,
                http=LimitedConnection,
                ws_max_size=MAX_SOCKET_MESSAGE_BYTES,
                ws_per_message_deflate=False,  # It runs on the one thread that serves every request.
                log_config=None,
                access_log=False,
                server_header=False,
                lifespan="off",
                timeout_graceful_shutdown=3,
                timeout_keep_alive=_KEEP_ALIVE_S,
            )
        )
        tasks: list[Task] = [partial(server.serve_until, http), partial(keep_expiring, store), *also(store)]
        tasks += [partial(keep_delivering_spools, settings, store), hook_shipper(settings, store).run]
        tasks += [*notifying_tasks(settings, store), partial(keep_tuning, receiver.pace, store.wakeups)]
        tasks += [partial(store.wakeups.watch, store.path), partial(keep_merging, store)]
        if find_machine:
            shipper = held.enter_context(open_shipper(find_machine(settings), settings, store, settings.home))
            tasks.append(Follower(shipper, store, held.enter_context(progress_bar())).run)

        print("agenttrail is up. This link signs a browser in:")
        show_link(settings, open_browser, indent="  ")
        kept = kept_for(store.destination().retention_s)
        print(f"\nOTLP: HTTP on port {http.getsockname()[1]}, gRPC on port {grpc_port}.")
        print(f"Sessions are kept {kept} in {settings.home}. Press Ctrl-C to stop.", flush=True)
        run_together(tasks, stop)
