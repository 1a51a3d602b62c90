"""OpenCode."""

from agenttrail_shippers.descriptor import AcpTraits, Buttons, Harness, Telemetry

HARNESS = Harness(
    name="opencode",
    title="OpenCode",
    command="opencode",
    logs="logs:OpenCode",
    telemetry=Telemetry("telemetry:translator"),
    acp=AcpTraits(
        shares_call_ids=True,
        names_provider=True,
        titles_by_tool=True,
        unique_ids=True,
        exit_code_in_call=("rawOutput", "metadata", "exit"),
    ),
    prompts=(Buttons(r"Allow once {2,}(?:Allow always {2,})?Reject\b"),),
    tool_families={"agent": "^task$"},
    question_tools="^question$",
    resume="opencode --session",
)
