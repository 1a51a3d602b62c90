"""Loaded into the bridges that the test of answers starts: a busy machine, and the bug that the test must find."""

import os
import random
import sys
import time

if "agenttrail_pty.delivery.companion" in sys.orig_argv:
    from agenttrail_pty.control.gate_client import GateClient

    _write = GateClient.write

    def _late_write(*arguments):
        """The screen has been read, and may change before the relay is asked."""
        time.sleep(random.uniform(0, 0.03))
        return _write(*arguments)

    GateClient.write = _late_write

if os.environ.get("NO_LAST_CHECK") and "run" in sys.orig_argv:
    from agenttrail_pty.relay.gate import Gate

    Gate._objection = lambda *arguments: ""
