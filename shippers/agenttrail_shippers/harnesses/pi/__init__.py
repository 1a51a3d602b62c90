"""pi."""

from agenttrail_shippers.descriptor import AcpTraits, Coverage, Harness

HARNESS = Harness(
    name="pi",
    title="pi",
    command="pi",
    places=("~/.pi/agent",),
    variables=("PI_CODING_AGENT_DIR", "PI_CODING_AGENT_SESSION_DIR"),
    coverage=Coverage(
        checked_against=("0.27.9", "1.11.0"),
        tokens=True,
        tool_durations=True,
        fatal_errors=True,
        retried_errors=True,
        turn_end=True,
    ),
    logs="logs:Pi",
    acp=AcpTraits(),
    question_tools="^question(naire)?$",
    resume="pi --session",
)
