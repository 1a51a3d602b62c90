"""Loaded into the processes that the fault test starts: their clock, and the bug that the test must find."""

import mmap
import os
import struct
import threading
import time

with open(os.environ["FAULTS_CLOCK"], "rb") as file:
    _offsets = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
_true_time = time.time


def _stepped_time():
    return _true_time() + struct.unpack_from("d", _offsets)[0]


time.time = _stepped_time

if os.environ.get("FAULTS_EARLY_ACK"):
    from agenttrail_collector.store.writer import Store

    _commit = Store.receive
    Store.receive = lambda *arguments: threading.Timer(0.1, _commit, arguments).start()
