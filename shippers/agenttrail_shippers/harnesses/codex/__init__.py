"""Codex."""

from agenttrail_shippers.descriptor import AcpTraits, Coverage, Harness, Hooks, Menu, Telemetry

HARNESS = Harness(
    name="codex",
    title="Codex",
    command="codex",
    places=("~/.codex/sessions", "~/.codex/archived_sessions"),
    variables=("CODEX_HOME",),
    coverage=Coverage(
        checked_against=("0.29.0", "0.77.0", "0.144.6", "0.177.4"),
        tokens="Not in 0.29",
        tool_durations="Commands without the wait",
        approvals="Only the time waited",
        fatal_errors="In 0.177",
        turn_end="Inferred before 0.144",
    ),
    logs="logs:Codex",
    hooks=Hooks("hooks:read_hook"),
    telemetry=Telemetry("telemetry:translator"),
    acp=AcpTraits(unique_ids=True, exit_code_in_call=("rawOutput", "exit_code")),
    setup="setup:SETUP",
    prompts=(Menu(pointers="\u203a>", consent=r"Yes\b", cancel_hint=r"\(esc\)|esc to cancel", command_prefix="$ "),),
    tool_families={"shell": "stdin"},
    question_tools="^request_(user_input|permissions)$",
    volatile_labels=("chunk[ _]id", r"wall_time\w{0,9}"),
    resume="codex resume",
)
