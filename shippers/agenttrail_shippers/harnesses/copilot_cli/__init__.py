"""GitHub Copilot CLI."""

from agenttrail_shippers.descriptor import Buttons, Coverage, Harness, Menu

HARNESS = Harness(
    name="copilot-cli",
    title="GitHub Copilot CLI",
    command="copilot",
    places=("~/.copilot/session-state",),
    variables=("COPILOT_HOME",),
    coverage=Coverage(
        checked_against=("1.0.30", "1.0.70", "1.0.102"),
        tokens="At exit before 1.0.102",
        tool_durations=True,
        approvals=True,
        fatal_errors=True,
        turn_end="Inferred",
        session_end=True,
    ),
    logs="logs:CopilotCli",
    prompts=(
        Menu(pointers="\u276f", consent=r"Yes\b", cancel_hint=r"esc to cancel"),
        Buttons(r"↑/↓ select · enter accept · ctrl\+d decline"),
    ),
    tool_families={"agent": "^task$", "edit": "^create$", "read": "^rg$"},
    question_tools="^(ask_user|exit_plan_mode)$",
    volatile_labels=("shellid",),
    resume="copilot --resume",
)
