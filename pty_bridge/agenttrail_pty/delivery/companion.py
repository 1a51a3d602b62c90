"""The process beside each `run` and `acp` that delivers its spool, and under `--control` serves the channel.

With a remote collector it also ships the log of the program under `run`. It leaves out Typer and pydantic to stay
small. It has no terminal, so it notes what went wrong in the spool, for `doctor`.
"""

import os
import select
import signal
import sys
import threading
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from agenttrail.config import DEFAULT_RETENTION_S, text_setting
from agenttrail.errors import AgenttrailError, RefusesEverything, retry_after
from agenttrail.sending.backoff import Backoff
from agenttrail.sending.destination import Remote, read_destination
from agenttrail.sending.remote import has_remote, url_variable
from agenttrail.terminal import HEARTBEAT_S
from agenttrail_pty.delivery.acp_sender import AcpSender, is_acp
from agenttrail_pty.delivery.linking import terminal_leader
from agenttrail_pty.delivery.own_logs import OwnLogs
from agenttrail_pty.delivery.sender import Sender
from agenttrail_pty.relay.recorder import CONTROL_FLAG, DRAIN_S
from agenttrail_pty.spool.clock import STEP_S, Clock
from agenttrail_pty.spool.notes import PROBLEM, Problem, write_note
from agenttrail_pty.spool.reader import SpoolReader, trim_spools
from agenttrail_shippers.delivery.otlp_sink import OtlpSink
from agenttrail_shippers.harnesses import agent_sources
from agenttrail_shippers.hooks.spool import folder_for
from agenttrail_shippers.hooks.terminals import RunsTerminal
from agenttrail_shippers.logs.checkpoints import machine_name
from agenttrail_shippers.processes.panes import pane_in
from agenttrail_shippers.source import Machine

if TYPE_CHECKING:  # A run without control never loads it.
    from agenttrail_pty.control.channel import Channel

_TICK_S = 0.25
_REPORT_S = 2  # How long the end waits for the outcome of a device's action to be sent.
_FLOOD_CHECK_S = 0.05
_REMOTE_BATCH_BYTES = 2**18  # Smaller than usual, to make room in memory for compression and for shipping a log.
_FRAME_ENDS_S = 0.011  # The relay has by then marked the end of a frame that was written at once.
_FIRST_RETRY_S = 0.1
_LONGEST_RETRY_S = 2
_PROCESSES_EVERY_S = 1
_YOUNG_S = 10  # Until then the processes are checked at every tick, so that a short run does not end unseen.


def _wait_for_a_frame() -> None:
    """If no output has come meanwhile, wait for the next to end. That saves a step that finds half a frame."""
    if not select.select([0], [], [], 0)[0] and select.select([0], [], [], _TICK_S)[0]:
        time.sleep(_FRAME_ENDS_S)


class Companion:
    def __init__(self, spool: SpoolReader, home: Path) -> None:
        self._spool, self._home, self._relay = spool, home, os.getppid()
        header = spool.header
        header.agent = header.agent or text_setting(home, "agent")
        header.ticket = header.ticket or text_setting(home, "ticket")
        machine = Machine(machine_name(home), Path.home(), Path.cwd(), os.environ)
        self._sender = AcpSender(spool, machine) if is_acp(spool) else Sender(spool, machine, agent_sources)
        self._clock = Clock(None if header.uptime is None else (header.started_at, header.uptime))
        if isinstance(self._sender, Sender):
            self._sender.pane, self._sender.linker.clock = pane_in(os.environ), self._clock
        self._channel: Channel | None = None
        self._sink: OtlpSink | None = None
        self._own_logs: OwnLogs | None = None
        self._backoff = Backoff(_FIRST_RETRY_S, _LONGEST_RETRY_S)
        # These times are on the monotonic clock.
        self._processes_at = 0.0
        self._heartbeat_at = 0.0
        self._retry_at = 0.0
        self._paused_until = 0.0  # By the collector's Retry-After.
        self._wall_offset = 0.0  # From the monotonic clock, at the last heartbeat. A suspend or a step changes it.

    def serve_control(self) -> None:
        """Run the control channel. Delivery goes on whatever happens to it."""
        from agenttrail_pty.delivery.controlling import open_channel

        if isinstance(self._sender, Sender):
            self._channel = open_channel(self._sender, self._home)
            self._channel.run()

    def _connect(self) -> OtlpSink:
        destination = read_destination(self._home)
        self._sink = OtlpSink(destination, DEFAULT_RETENTION_S, self._home)
        self._own_logs = OwnLogs(self._home, self._sink) if isinstance(destination, Remote) else None
        if isinstance(destination, Remote) and isinstance(self._sender, Sender):
            self._sender.batch_bytes = _REMOTE_BATCH_BYTES
        return self._sink

    def _send_heartbeat(self, sink: OtlpSink) -> None:
        """Tell the collector that the program lives: now and then, and at once when the wall clock has jumped."""
        offset = time.time() - time.monotonic()
        is_due = time.monotonic() >= self._heartbeat_at or abs(offset - self._wall_offset) > STEP_S
        if is_due and self._spool.relay_alive:
            # An ACP heartbeat is an event, which must keep its place among the recording's others.
            self._sender.heartbeat(sink, self._clock.now() if is_acp(self._spool) else self._clock.latest())
            self._heartbeat_at, self._wall_offset = time.monotonic() + HEARTBEAT_S, offset

    def _deliver(self) -> bool:
        """Deliver a little, and return whether more may be waiting."""
        sink, sender, began = self._sink or self._connect(), self._sender, time.monotonic()
        more, has_more_logs = sender.step(sink), False
        if self._own_logs and isinstance(sender, Sender):
            sender.linker.find_log(last_chance=sender.done)
            has_more_logs = self._own_logs.step(sender.linker.links, ended=sender.done)
        self._send_heartbeat(sink)
        more |= has_more_logs
        if more and sink.pause_s and isinstance(sender, Sender) and sender.caught_up and self._spool.relay_alive:
            if not sender.sent_output:
                return has_more_logs  # The relay wakes us at the frame's end.
            # The pause counts from the request. Counted from the reply, the senders of one commit would return at once.
            time.sleep(max(0, began + sink.pause_s - time.monotonic()))
            if not has_more_logs:
                _wait_for_a_frame()
        return more

    def _disconnect(self, error: AgenttrailError) -> None:
        for each in (self._own_logs, self._sink):
            if each:
                each.close()
        self._sink = self._own_logs = None
        if not self._backoff.failures:
            write_note(self._spool.folder / PROBLEM, Problem(str(error), isinstance(error, RefusesEverything)))
        self._paused_until = time.monotonic() + retry_after(error)
        self._retry_at = time.monotonic() + self._backoff.failed(retry_after(error))

    def _check_processes(self, sender: Sender, now: float) -> None:
        """Find out which sessions the program's processes are writing."""
        if not sender.linker.terminal and (leader := terminal_leader(self._relay)):
            home = str(self._home)
            sender.linker.terminal = RunsTerminal(
                home, folder_for(home, url_variable()), leader, sender.own_session.key
            )
        sender.linker.ask_hooks()
        sender.linker.ask_processes(self._relay)
        sender.save_links()
        is_young = self._clock.now() < self._spool.header.started_at + _YOUNG_S
        self._processes_at = now + (_TICK_S if is_young else _PROCESSES_EVERY_S)

    def _sit_out_flood(self) -> None:
        """Sleep for a tick, but no longer than the program runs."""
        until = time.monotonic() + _TICK_S
        while time.monotonic() < until and self._spool.relay_alive:
            time.sleep(_FLOOD_CHECK_S)

    def run(self) -> None:
        give_up_at, wake_pipe, more = float("inf"), [0], True
        must_lower = True
        while time.monotonic() < give_up_at:
            must_lower = must_lower and _lower_session()
            if select.select(wake_pipe, [], [], 0 if more else _TICK_S)[0] and not os.read(0, 2**16):
                wake_pipe = []
            now, relay_alive = time.monotonic(), self._spool.relay_alive
            if self._channel:
                self._channel.wake()
            if relay_alive and now >= self._processes_at and isinstance(self._sender, Sender):
                self._check_processes(self._sender, now)
            more = False
            if relay_alive and self._spool.flooding(now):  # Leave the processors to the program.
                self._sit_out_flood()
                continue
            # Once the program has ended there is little time left, so only a Retry-After is waited out.
            if now < (self._retry_at if relay_alive else self._paused_until):
                continue
            try:
                more = self._deliver()
                if self._backoff.failures:
                    (self._spool.folder / PROBLEM).unlink(missing_ok=True)
                self._backoff.succeeded()
                give_up_at = float("inf")
            except AgenttrailError as error:
                self._disconnect(error)
                if not relay_alive:
                    give_up_at = min(give_up_at, now + (DRAIN_S if has_remote(self._home) else 0))
                continue
            if self._sender.done and not more:
                if isinstance(self._sender, Sender) and self._sender.linker.terminal:
                    self._sender.linker.terminal.close()
                if self._channel:
                    self._channel.finish(_REPORT_S)
                self._spool.delete()
                return


def _lower_session() -> bool:
    """Linux may share the processors out by session first, and then our own niceness would have no effect.

    Return whether to try again. It allows ten such changes a second, which agents that start together exceed.
    """
    try:
        if os.getsid(0) == os.getpid():
            Path("/proc/self/autogroup").write_text(str(os.nice(0)))
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def _interrupt_nobody() -> None:
    """Linux lets a process that wakes take over a core, so each of the collector's replies could stop the collector."""
    if sys.platform == "linux":
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


def main() -> None:
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    folder = Path(sys.argv[-1])
    if spool := SpoolReader.claim(folder):
        with closing(spool):
            try:
                trim_spools(folder.parent.parent)
                companion = Companion(spool, folder.parent.parent)
                if CONTROL_FLAG in sys.argv[1:-1]:
                    threading.Thread(target=companion.serve_control, name="control", daemon=True).start()
                _interrupt_nobody()  # It holds for this thread, and those that it starts.
                companion.run()
            except AgenttrailError as error:
                write_note(spool.folder / PROBLEM, Problem(str(error)))
    os._exit(0)  # The relay may be waiting for our end.


if __name__ == "__main__":
    main()
