"""Goose."""

from agenttrail_shippers.descriptor import Buttons, Coverage, Harness

HARNESS = Harness(
    name="goose",
    title="Goose",
    command="goose",
    places=("~/.local/share/goose/sessions", "~/Library/Application Support/Block/goose/sessions"),
    variables=("GOOSE_PATH_ROOT", "XDG_DATA_HOME"),
    coverage=Coverage(
        checked_against=("1.34.0", "1.52.0"),
        tokens="Only totals in 1.34",
        tool_durations="Whole seconds, with the wait",
        approvals="Only refusals",
        fatal_errors="In 1.52",
        turn_end="Inferred",
    ),
    logs="logs:Goose",
    prompts=(Buttons(r"○ Deny$|● Deny \(Deny the tool call"),),
    tool_families={"agent": "^delegate$"},
    resume="goose session --resume --session-id",
)
