"""Codex."""

from agenttrail_shippers.descriptor import AcpTraits, Controls, Coverage, Harness, Hooks, Menu, RetryBanner, Telemetry

# Its screen and its keys were checked with 0.177.4.
_PROMPTS = (
    Menu(
        pointers="\u203a>",
        consent=r"Yes\b",
        cancel_hint=r"\(esc\)|esc to cancel",
        subject=r"^(?:\$|Destination:) (.+)",
        heading=r"Would you like to |Question \d+/\d+|Update available|Welcome to Codex|Hooks need|Folder access",
        cut_mark=r"^ *\[… \d+ lines\]|^↓$",
    ),
)
_CONTROLS = Controls(
    by_number=False,  # In its menus on trust, a number only moves the pointer.
    interrupt="\x1b",
    input_box=r"^\u203a(?P<draft>.*(?:\n(?: .*)?)*)\n─{9}.*(?:\n.*){0,4}\Z",
    turn=r"^\S .*\d+s • esc to interrupt\)",
    retry_banners=(
        RetryBanner(
            r"^\S Reconnecting\.\.\. (?P<attempt>\d+)/(?P<most>\d+) \(.*(?:\n +└ (?P<cause>.+(?:\n {4}\S.*)*))?",
            mark="Reconnecting",
        ),
    ),
)

HARNESS = Harness(
    name="codex",
    title="Codex",
    command="codex",
    places=("~/.codex/sessions", "~/.codex/archived_sessions"),
    variables=("CODEX_HOME",),
    coverage=Coverage(
        checked_against=("0.29.0", "0.77.0", "0.144.6", "0.177.4"),
        tokens="Not in 0.29",
        tool_durations="Commands without the wait",
        approvals="Only the time waited",
        fatal_errors="In 0.177",
        turn_end="Inferred before 0.144",
    ),
    logs="logs:Codex",
    hooks=Hooks("hooks:read_hook"),
    telemetry=Telemetry("telemetry:translator"),
    acp=AcpTraits(unique_ids=True, exit_code_in_call=("rawOutput", "exit_code")),
    setup="setup:SETUP",
    prompts=_PROMPTS,
    controls=_CONTROLS,
    tool_families={"shell": "stdin"},
    question_tools="^request_(user_input|permissions)$",
    volatile_labels=("chunk[ _]id", r"wall_time\w{0,9}"),
    resume="codex resume",
)
