"""Measure agenttrail beside its peers, print one table, and exit with status 1 if a target is missed.

It needs Linux, util-linux, iproute2, Chromium, the `bench` extra, and a machine that is doing nothing else.
docs/performance.md has the figures and their method.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))  # For the test receivers, and starting Chromium.

from parts import (
    answering,
    bridge,
    crowd,
    floods,
    frames,
    growth,
    history,
    hooks,
    idling,
    live,
    overload,
    session_page,
    sizing,
    spending,
)
from table import HEADING

PARTS = {
    "import": history.first_import,
    "queries": history.queries,
    "lists": growth.lists,
    "backdated": growth.backdated,
    "usage": spending.spending,
    "first-run": live.first_run,
    "append": live.append,
    "crowd": crowd.crowd,
    "fleet": crowd.fleet,
    "overload": overload.overload,
    "idle": idling.idle,
    "tenfold": history.tenfold,
    "loki": crowd.to_loki,
    "wall": bridge.wall,
    "frames": frames.frames,
    "terminal-search": bridge.search,
    "paced": bridge.paced,
    "startup": bridge.startup,
    "memory": bridge.memory,
    "flood": bridge.flood,
    "click": answering.click,
    "controlled": answering.controlled,
    "controlled-flood": answering.controlled_flood,
    "flood-stored": floods.stored,
    "hooks": hooks.hooks,
    "session-page": session_page.session_page,
    "sizing": sizing.sizing,
}
_ISOLATED = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


def isolate() -> None:
    """Start again in a network namespace that has only loopback, so that no peer can call home."""
    if os.environ.get("BENCH_ISOLATED"):
        return
    try:
        subprocess.run([*_ISOLATED, "true"], check=True)
    except (OSError, subprocess.CalledProcessError):
        raise SystemExit("The benchmark needs `unshare`, `ip`, and permission to make a user namespace.") from None
    os.execvpe(_ISOLATED[0], [*_ISOLATED, *sys.orig_argv], os.environ | {"BENCH_ISOLATED": "1"})


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; all by default")
    parser.add_argument("--without", nargs="+", default=[], metavar="PART", help="parts to leave out")
    arguments, missed = parser.parse_args(), False
    if unknown := [name for name in (*arguments.parts, *arguments.without) if name not in PARTS]:
        parser.error(f"There is no part named {unknown[0]}. Choose from {', '.join(PARTS)}.")
    isolate()
    print(HEADING, flush=True)
    for name in (each for each in arguments.parts or PARTS if each not in arguments.without):
        os.sync()  # Otherwise its commits would wait for the gigabytes that the part before wrote and deleted.
        for row in PARTS[name]():
            print(row, flush=True)
            missed |= not row.met
    sys.exit(missed)


main()
