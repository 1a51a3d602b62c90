"""Mistral Vibe."""

from agenttrail_shippers.descriptor import Buttons, Coverage, Harness

HARNESS = Harness(
    name="mistral-vibe",
    title="Mistral Vibe",
    command="vibe",
    places=("~/.vibe",),
    variables=("VIBE_HOME",),
    coverage=Coverage(
        checked_against=("1.3.5", "2.19.1", "2.24.5", "3.0.2"),
        tokens="Only a total",
        tool_durations="With the wait",
        approvals=True,
        fatal_errors="Latest, or while followed",
        turn_end=True,
    ),
    logs="logs:MistralVibe",
    prompts=(Buttons(r"↑↓(?:/jk)? navigate {2}Enter select {2}E(?:sc|SC) reject$"),),
    tool_families={"agent": r"^agents\.|^task$", "shell": r"^process\."},
    question_tools=r"(?:^|\.)(?:ask_user_question|exit_plan_mode)$",
    resume="vibe --resume",
)
