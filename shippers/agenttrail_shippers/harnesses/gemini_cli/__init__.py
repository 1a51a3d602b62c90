"""Gemini CLI."""

from agenttrail_shippers.descriptor import (
    AcpTraits,
    Buttons,
    Controls,
    Coverage,
    Harness,
    Hooks,
    Menu,
    RetryBanner,
    Telemetry,
)

_ATTEMPT = r"\(Attempt (?P<attempt>\d+)/(?P<most>\d+)\)"
_TIMER = r"\(esc to cancel,\s+\d"

# Its screen and its keys were checked with 0.72.0.
_PROMPTS = (
    Menu(
        pointers="●",
        consent=r"Yes\b|Allow\b",
        cancel_hint=r"\(esc\)",
        subject=r"\A\? (?:Shell.*?^ *─\n|\w+ +)(.+?)\n *─$",
        heading=r"Answer Questions",
        free_text=r"Enter a custom value",
        cut_mark=r"\.\.\. (?:first |last )?\d+ (?:lines? )?hidden|^ *[▲▼]$",
    ),
    Buttons(r"Enter to (?P<enter>submit) · Tab/Shift\+Tab to edit", lines_below=2),
    Buttons(r"\(Press Enter to submit, Esc to cancel", lines_below=2),
)
_DRAFT = r"(?: .*)?(?:\n+   .*)*(?:\n(?=\n[\n▄▀]))*"  # With its empty last lines, but not the one that pads the box.
_CONTROLS = Controls(
    by_number=True,
    interrupt="\x1b",
    clear="\x03",
    input_box=rf"^[─▄▀]{{9}}.*\n(?:.*\n){{0,4}}? [>*](?P<draft>{_DRAFT})(?:\n(?! [>*] ).*){{0,4}}\Z",
    turn=rf"(?:{_TIMER}|{_ATTEMPT}).*(?:\n.*){{0,2}}\n─{{9}}",
    placeholder=r"Type your message or @path/to/file",
    retry_banners=(
        # In a narrow window, a hint is drawn over the words that give the cause.
        RetryBanner(rf"Retrying in (?P<wait>\d+s)\s+{_ATTEMPT}", cause="Rate limit reached"),
        RetryBanner(rf"(?P<cause>Trying to reach \S+) {_ATTEMPT}\s+{_TIMER}"),
    ),
)

HARNESS = Harness(
    name="gemini-cli",
    title="Gemini CLI",
    command="gemini",
    places=("~/.gemini/tmp",),
    variables=("GEMINI_CLI_HOME",),
    coverage=Coverage(
        checked_against=("0.25.0", "0.59.0", "0.72.0"),
        tokens="Not for cache writes or compactions",
        tool_durations="With the wait. Parallel calls end together",
        fatal_errors="Their cause only in the TUI",
        turn_end="Inferred",
    ),
    logs="logs:GeminiCli",
    hooks=Hooks("hooks:read_hook", recognises=lambda payload: "timestamp" in payload),
    telemetry=Telemetry("telemetry:translator"),
    acp=AcpTraits(shares_call_ids=True, tool_in_call_id=True, unique_ids=True),
    setup="setup:SETUP",
    prompts=_PROMPTS,
    controls=_CONTROLS,
    tool_families={"edit": "replace"},
    question_tools="^ask_user|^exit_plan_mode$",
    volatile_labels=("pgid",),
    resume="gemini --resume",
)
