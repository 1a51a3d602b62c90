"""OpenCode."""

from agenttrail_shippers.descriptor import AcpTraits, Buttons, Coverage, Harness, Hooks, Telemetry

HARNESS = Harness(
    name="opencode",
    title="OpenCode",
    command="opencode",
    places=("~/.local/share/opencode",),
    variables=("OPENCODE_DB", "XDG_DATA_HOME"),
    coverage=Coverage(
        checked_against=("1.1.65", "1.2.27", "1.19.5"),
        tokens=True,
        tool_durations="With the wait",
        approvals="Only refusals",
        fatal_errors=True,
        turn_end=True,
    ),
    logs="logs:OpenCode",
    hooks=Hooks("hooks:read_hook"),
    telemetry=Telemetry("telemetry:translator"),
    acp=AcpTraits(
        shares_call_ids=True,
        names_provider=True,
        titles_by_tool=True,
        unique_ids=True,
        exit_code_in_call=("rawOutput", "metadata", "exit"),
    ),
    setup="setup:SETUP",
    prompts=(Buttons(r"Allow once {2,}(?:Allow always {2,})?Reject\b"),),
    tool_families={"agent": "^task$"},
    question_tools="^(question|plan_exit)$",
    resume="opencode --session",
)
