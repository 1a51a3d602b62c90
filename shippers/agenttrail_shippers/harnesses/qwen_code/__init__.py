"""Qwen Code."""

from agenttrail_shippers.descriptor import Buttons, Coverage, Harness, Menu

HARNESS = Harness(
    name="qwen-code",
    title="Qwen Code",
    command="qwen",
    places=("~/.qwen/projects",),
    variables=("QWEN_RUNTIME_DIR", "QWEN_HOME"),
    coverage=Coverage(
        checked_against=("0.24.4",),
        tokens="No cache writes",
        tool_durations="With the wait",
        approvals="Once answered",
        fatal_errors=True,
        retried_errors="Some",
        turn_end="Inferred",
    ),
    logs="logs:QwenCode",
    prompts=(
        Menu(pointers="\u203a", consent=r"Yes\b", cancel_hint=r"\(esc\)"),
        Buttons(r"[\u2800-\u28ff] Waiting for user confirmation\.\.\."),
        Buttons("Terms of Services and Privacy Notice:$", lines_below=2),  # It ends the menu for signing in.
    ),
    tool_families={"plan": "^task_(create|update|list)$"},
    question_tools="^(ask_user_question|exit_plan_mode)$",
    volatile_labels=("pgid",),
    resume="qwen --resume",
)
