"""The entry point. Expected failures end in one message and exit status 1, never in a traceback."""

import os
import sys

# Importing modules and logs makes a great many objects and next to no cycles, so the default of 700 wastes time.
_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def main() -> None:
    # An agent is waiting for these, so Typer and the rest are not imported.
    if sys.argv[1:2] == ["hook"] and "--help" not in sys.argv:
        from agenttrail_shippers.hooks.spool import hook

        hook(*sys.argv[2:3])
    if sys.argv[1:2] in (["run"], ["acp"]):
        from agenttrail_cli.running import run_if_valid

        run_if_valid(sys.argv[2:], acp=sys.argv[1] == "acp")

    import atexit
    import gc
    import logging

    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # This saves a last search for cycles among everything that was imported.

    from agenttrail.database import is_full
    from agenttrail.errors import AgenttrailError
    from agenttrail_cli.commands import app
    from agenttrail_cli.printing import filter_output

    filter_output()
    logging.basicConfig(format="agenttrail: %(message)s", level=logging.WARNING)
    try:
        try:
            app(prog_name="agenttrail")
        finally:
            print(end="", flush=True)  # At exit, a failure would be reported as a bug.
    except BrokenPipeError:  # The reader has had enough, as `head` does.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except AgenttrailError as error:
        sys.exit(f"agenttrail: {error}")
    except OSError as error:
        if not is_full(error):
            raise
        sys.exit(f"agenttrail: Cannot write {error.filename or 'a file'}: the disk is full. Free some space on it.")
