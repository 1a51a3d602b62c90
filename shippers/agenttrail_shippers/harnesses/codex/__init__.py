"""Codex."""

from agenttrail_shippers.descriptor import AcpTraits, Harness, Menu, Telemetry

HARNESS = Harness(
    name="codex",
    title="Codex",
    command="codex",
    logs="logs:Codex",
    telemetry=Telemetry("telemetry:translator"),
    acp=AcpTraits(unique_ids=True, exit_code_in_call=("rawOutput", "exit_code")),
    setup="setup:SETUP",
    prompts=(Menu(pointers="\u203a>", consent=r"Yes\b", cancel_hint=r"\(esc\)|esc to cancel", command_prefix="$ "),),
    tool_families={"shell": "stdin"},
    question_tools="^request_user_input$",
    volatile_labels=("chunk[ _]id", r"wall_time\w{0,9}"),
    resume="codex resume",
)
