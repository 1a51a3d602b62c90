"""Gemini CLI."""

from agenttrail_shippers.descriptor import AcpTraits, Coverage, Harness, Hooks, Menu, Telemetry

HARNESS = Harness(
    name="gemini-cli",
    title="Gemini CLI",
    command="gemini",
    places=("~/.gemini/tmp",),
    variables=("GEMINI_CLI_HOME",),
    coverage=Coverage(
        checked_against=("0.25.0", "0.59.0", "0.72.0"),
        tokens="Not for cache writes or compactions",
        tool_durations="With the wait. Parallel calls end together",
        fatal_errors="Their cause only in the TUI",
        turn_end="Inferred",
    ),
    logs="logs:GeminiCli",
    hooks=Hooks("hooks:read_hook", recognises=lambda payload: "timestamp" in payload),
    telemetry=Telemetry("telemetry:translator"),
    acp=AcpTraits(shares_call_ids=True, tool_in_call_id=True, unique_ids=True),
    setup="setup:SETUP",
    prompts=(Menu(pointers="●", consent=r"Yes\b|Allow\b", cancel_hint=r"\(esc\)"),),
    tool_families={"edit": "replace"},
    question_tools="^ask_user|^exit_plan_mode$",
    volatile_labels=("pgid",),
    resume="gemini --resume",
)
