"""Kimi Code."""

from agenttrail_shippers.descriptor import AcpTraits, Buttons, Coverage, Harness

HARNESS = Harness(
    name="kimi-code",
    title="Kimi Code",
    command="kimi",
    places=("~/.kimi-code/sessions",),
    variables=("KIMI_CODE_HOME",),
    coverage=Coverage(
        checked_against=("0.10.0", "0.28.0", "2.1.0"),
        tokens=True,
        tool_durations=True,
        approvals=True,
        fatal_errors=True,
        retried_errors=True,
        turn_end=True,
    ),
    logs="logs:KimiCode",
    acp=AcpTraits(unique_ids=True),
    prompts=(
        Buttons(r"↑/↓ select · 1(?:/\d)+ choose · ↵ confirm"),
        Buttons("↑↓ navigate · Enter select · Esc exit", lines_below=11),
    ),
    question_tools="^(askuserquestion|exitplanmode)$",
    resume="kimi --session",
)
