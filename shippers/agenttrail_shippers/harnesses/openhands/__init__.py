"""The OpenHands CLI."""

from agenttrail_shippers.descriptor import Buttons, Coverage, Harness

HARNESS = Harness(
    name="openhands",
    title="OpenHands",
    command="openhands",
    places=("~/.openhands/conversations",),
    variables=("OPENHANDS_PERSISTENCE_DIR", "OPENHANDS_CONVERSATIONS_DIR"),
    coverage=Coverage(
        checked_against=("1.16.0",),
        tokens="When a turn stops",
        tool_durations="With the wait",
        approvals="Grants only while followed",
        fatal_errors=True,
        turn_end=True,
    ),
    logs="logs:OpenHands",
    prompts=(Buttons(r"(?:> )?Auto LOW/MED$", lines_below=6),),
    tool_families={"plan": "^task_tracker$", "agent": "^task$|^delegate$", "shell": "^terminal$"},
    resume="openhands --resume",
)
