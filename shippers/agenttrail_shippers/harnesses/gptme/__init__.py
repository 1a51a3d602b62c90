"""gptme. It asks for permission with a `[Y/n]`, which is seen in any program, so it declares no prompt."""

from agenttrail_shippers.descriptor import AcpTraits, Coverage, Harness, Telemetry

HARNESS = Harness(
    name="gptme",
    title="gptme",
    command="gptme",
    places=("~/.local/share/gptme/logs", "~/Library/Application Support/gptme/logs"),
    variables=("GPTME_LOGS_HOME", "XDG_DATA_HOME"),
    coverage=Coverage(
        checked_against=("0.35.1",),
        tokens=True,
        tool_durations="As gptme timed them",
        fatal_errors="Not in an editor",
        turn_end=True,
        session_end="On `complete` or a fatal error",
        lacks=("subagents",),
    ),
    logs="logs:Gptme",
    telemetry=Telemetry("telemetry:translator"),
    acp=AcpTraits(names_provider=True, failure_prefix="Error"),
    setup_advice="gptme takes its telemetry settings only from variables, which docs/agents.md lists.",
    tool_families={"edit": "save|append"},
    question_tools="^(choice|elicit|form)$",
    resume="gptme --name",
)
