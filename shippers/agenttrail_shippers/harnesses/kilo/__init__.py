"""Kilo, which is built on OpenCode. Its permission prompt and its families of tools are declared there."""

from agenttrail_shippers.descriptor import AcpTraits, Coverage, Harness, Hooks

HARNESS = Harness(
    name="kilo",
    title="Kilo",
    command="kilo",
    places=("~/.local/share/kilo",),
    variables=("KILO_DB", "XDG_DATA_HOME"),
    coverage=Coverage(
        checked_against=("7.7.9",),
        tokens=True,
        tool_durations="With the wait",
        approvals="Only refusals",
        fatal_errors=True,
        turn_end=True,
    ),
    logs="logs:Kilo",
    hooks=Hooks("hooks:read_hook"),
    acp=AcpTraits(
        shares_call_ids=True,
        names_provider=True,
        titles_by_tool=True,
        unique_ids=True,
        exit_code_in_call=("rawOutput", "metadata", "exit"),
    ),
    question_tools="^(question|plan_exit)$",
    setup="setup:SETUP",
    resume="kilo --session",
)
