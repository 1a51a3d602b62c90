"""Claude Code."""

from agenttrail_shippers.descriptor import AcpTraits, Controls, Coverage, Harness, Hooks, Menu, RetryBanner, Telemetry

_ATTEMPT = r"attempt (?P<attempt>\d+)(?:/(?P<most>\d+))?"

# Its screen and its keys were checked with 2.0.76 and 2.1.358.
_PROMPTS = (
    Menu(
        pointers="\u276f>",
        consent=r"Yes\b",
        cancel_hint=r"\(esc\)|esc to cancel",
        subject=r"\ABash command\n[^─]*?^─\n(.+?)^─$",
        heading=r"Ask (?:·| )",
        free_text=r"Type (?:something|here to tell)",
        cut_mark=r"^ *[↑↓] \d+ more",
    ),
)
_CONTROLS = Controls(
    by_number=True,
    interrupt="\x1b",
    clear="\x03",
    input_box=r"^─{9}.*\n[\u276f>](?P<draft>.*(?:\n(?: .*)?)*)\n─{9}.*(?:\n.*){0,12}\Z",
    turn=r"^[·✢✳✶✻✽*] (?:\S[^\n]*…|.* · attempt \d)|^─{9}.*(?:\n.*){1,4}esc to interrupt",
    placeholder=r'Try ".*"',
    retry_banners=(
        RetryBanner(rf"^[·✢✳✶✻✽*] (?P<cause>.+?) +· [Rr]etrying(?: in (?P<wait>[^·\n]+))?[^\n]*? · {_ATTEMPT}"),
        RetryBanner(
            rf"^  ⎿ +(?P<cause>.+(?:\n     .+){{0,4}}?)\s+Retrying in (?P<wait>[^…\n]+)… \({_ATTEMPT}\).*\n[·✢✳✶✻✽*] "
        ),
    ),
)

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
        retried_errors="Their cause only in print mode",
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
    prompts=_PROMPTS,
    controls=_CONTROLS,
    tool_families={"plan": "task(create|update|list|get)", "agent": "^task$"},
    question_tools="^ask_?user|^exit_?plan_?mode$",
    resume="claude --resume",
)
