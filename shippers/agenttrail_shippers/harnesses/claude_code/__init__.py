"""Claude Code."""

from agenttrail_shippers.descriptor import AcpTraits, Coverage, Harness, Hooks, Menu, Telemetry

HARNESS = Harness(
    name="claude-code",
    title="Claude Code",
    command="claude",
    is_example=True,
    places=(
        "~/.claude/projects",
        "~/.config/claude/projects",
        "~/.config/Claude/local-agent-mode-sessions",
        "~/.config/Claude-3p/local-agent-mode-sessions",
        "~/Library/Application Support/Claude/local-agent-mode-sessions",
        "~/Library/Application Support/Claude-3p/local-agent-mode-sessions",
    ),
    variables=("CLAUDE_CONFIG_DIR", "XDG_CONFIG_HOME"),
    coverage=Coverage(
        checked_against=("1.0.108", "2.0.76", "2.1.358"),
        tokens=True,
        tool_durations="Without the wait",
        approvals="Once answered",
        fatal_errors=True,
        retried_errors="In print mode",
        turn_end="Inferred in 2.0",
        session_end="On exit, in 2.1",
    ),
    logs="logs:ClaudeCode",
    hooks=Hooks("hooks:read_hook", is_default=True),
    telemetry=Telemetry("telemetry:translator"),
    acp=AcpTraits(
        shares_call_ids=True,
        unique_ids=True,
        tool_name_in_meta=("claudeCode", "toolName"),
        parent_call_in_meta=("claudeCode", "parentToolUseId"),
        exit_code_in_call=("_meta", "terminal_exit", "exit_code"),
    ),
    setup="setup:SETUP",
    prompts=(Menu(pointers="\u276f>", consent=r"Yes\b", cancel_hint=r"\(esc\)|esc to cancel"),),
    tool_families={"plan": "task(create|update|list|get)", "agent": "^task$"},
    question_tools="^ask_?user|^exit_?plan_?mode$",
    resume="claude --resume",
)
