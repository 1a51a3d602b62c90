"""gptme. It asks for permission with a `[Y/n]`, which is seen in any program, so it declares no prompt."""

from agenttrail_shippers.descriptor import AcpTraits, Harness, Telemetry

HARNESS = Harness(
    name="gptme",
    title="gptme",
    command="gptme",
    logs="logs:Gptme",
    telemetry=Telemetry("telemetry:translator"),
    acp=AcpTraits(names_provider=True, failure_prefix="Error"),
    setup_advice="gptme takes its telemetry settings only from variables, which docs/agents.md lists.",
    tool_families={"edit": "save|append"},
    resume="gptme --name",
)
