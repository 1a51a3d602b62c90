"""Cline's command-line program."""

from agenttrail_shippers.descriptor import Buttons, Coverage, Harness

HARNESS = Harness(
    name="cline",
    title="Cline",
    command="cline",
    places=("~/.cline/data/sessions",),
    variables=("CLINE_DIR", "CLINE_DATA_DIR", "CLINE_SESSION_DATA_DIR"),
    coverage=Coverage(
        checked_against=("3.0.76",),
        tokens="Without reasoning",
        tool_durations="With the wait",
        approvals="While followed live",
        fatal_errors=True,
        turn_end="Inferred",
        session_end=True,
        lacks=("plans",),
    ),
    logs="logs:Cline",
    prompts=(
        Buttons(r"\[y\] Approve +\[n\] Deny"),
        Buttons(r"(?:> )?Type a response\.\.\.$"),
        Buttons(r"↑/↓ navigate, Enter to select, Ctrl\+C to exit", lines_below=0),
    ),
    tool_families={"agent": "^team_", "shell": "^run_commands$", "edit": "^editor$"},
    question_tools="^ask_(followup_)?question$",
    resume="cline --id",
)
