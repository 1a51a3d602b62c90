"""Run the collector and the viewer, with or without local shippers, until told to stop."""

import errno
import socket
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial

from agenttrail.errors import AgenttrailError
from agenttrail.sending.address import announce, host_and_port, running_collector
from agenttrail.sending.credentials import access_token
from agenttrail.settings import Endpoint, Settings
from agenttrail.times import kept_for
from agenttrail_cli.links import local_url, show_link
from agenttrail_cli.printing import progress_bar
from agenttrail_cli.wiring.application import create_app
from agenttrail_cli.wiring.exporting import exporting
from agenttrail_cli.wiring.notifying import notifying_tasks
from agenttrail_cli.wiring.old_logs import read_old_logs_once
from agenttrail_cli.wiring.receiving import receiver_for
from agenttrail_cli.wiring.shipping import FindMachine, hook_shipper, keep_delivering_spools, open_shipper, open_store
from agenttrail_cli.wiring.tasks import Task, run_together, stop_on_signals
from agenttrail_collector.auth.access import Access
from agenttrail_collector.receivers.grpc import GrpcServer
from agenttrail_collector.receivers.limits import allow_descriptors
from agenttrail_collector.server.health import health_routes
from agenttrail_collector.server.listening import listen, serve_http
from agenttrail_collector.server.metrics import metrics_routes
from agenttrail_collector.store.retention import keep_expiring
from agenttrail_collector.store.writer import Store
from agenttrail_shippers.delivery.follower import Follower

# A query gives up the interpreter at each row. During an import it would wait Python's default of 5 ms to get it back.
_SWITCH_INTERVAL_S = 0.0005
_GRPC_GRACE_S = 2


def _listen(settings: Settings, port: int, flag: str, dual_stack: bool = False) -> socket.socket:
    try:
        return listen(settings.listen, port, dual_stack)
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


def serve(
    settings: Settings,
    find_machine: FindMachine | None,
    open_browser: bool,
    also: Callable[[Store], Sequence[Task]] = lambda store: (),
    stack: Endpoint | None = None,
) -> None:
    stop = stop_on_signals()
    allow_descriptors()
    sys.setswitchinterval(_SWITCH_INTERVAL_S)
    with ExitStack() as held:
        http = held.enter_context(_listen(settings, settings.port, "--port"))
        grpc = held.enter_context(_listen(settings, settings.grpc_port, "--grpc-port", dual_stack=True))
        store, access = held.enter_context(open_store(settings)), Access(access_token(settings.home, settings.token))
        metrics = held.enter_context(exporting(settings, store, stack))
        receiver = receiver_for(store)
        held.callback(GrpcServer(receiver, access, grpc.dup()).stop, _GRPC_GRACE_S)
        secret = held.enter_context(announce(settings.home, settings.listen, http.getsockname()[1]))
        app = create_app(receiver, access, settings, [health_routes(secret), metrics_routes(metrics)])
        tasks: list[Task] = [partial(serve_http, app, http), partial(keep_expiring, store), store.keep_up, *also(store)]
        tasks += [partial(keep_delivering_spools, settings, store), hook_shipper(settings, store).run]
        tasks += [*notifying_tasks(settings, store)]
        if find_machine:
            shipper = held.enter_context(open_shipper(find_machine(settings), settings, store, settings.home))
            tasks.append(Follower(shipper, store, held.enter_context(progress_bar())).run)
            tasks.append(partial(read_old_logs_once, shipper, store))

        print("agenttrail is up. This link signs a browser in:")
        show_link(settings, open_browser, indent="  ")
        kept = kept_for(store.store_info().retention_s)
        print(f"\nOTLP: HTTP on port {http.getsockname()[1]}, gRPC on port {grpc.getsockname()[1]}.")
        print(f"Sessions are kept {kept} in {settings.home}. Press Ctrl-C to stop.", flush=True)
        run_together(tasks, stop)
