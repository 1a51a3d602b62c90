"""OpenCode."""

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

# It takes two presses of Esc. Two bare ones in one write would be read as Alt-Esc, so they are in kitty's encoding.
_ESC_TWICE = "\x1b[27u" * 2

# Its screen and its keys were checked with 1.19.5.
_PROMPTS = (
    Buttons(
        r"(?P<buttons>Allow once {2,}(?:Allow always {2,})?Reject)\b",
        subject=r"\A△ Permission required\n(?: *#[^\n]*\n\$ | *\W )(.+?)(?:\n\d+ .*)?\Z",
        most_rows=15,
    ),
    Buttons(r"(?P<buttons>Confirm {2,}Cancel)(?: {2,}⇆|$)", most_rows=15),
    Buttons(r"⇆ tab {2}enter (?P<enter>submit) {2}esc dismiss", lines_below=0),
    Menu(pointers="", consent="", cancel_hint="esc dismiss", free_text="Type your own answer"),
)
_CONTROLS = Controls(
    by_number=True,
    interrupt=_ESC_TWICE,
    input_box=r"^ *┃\n(?P<draft> *┃.*(?:\n *┃.*)*)\n *┃\n *┃  (?!Shell\b)\S.*\n *╹.*(?:\n.*){0,40}\Z",
    turn=r"^ *╹.*(?:\n *[■⬝]{8}|(?:\n.*){1,3}esc (?:again to )?interrupt)",
    placeholder=r"Ask anything(?:…|\.\.\.).*",
    sidebar=r"• Open ?Code \d",
    retry_banners=(
        RetryBanner(
            # The window's edge may cut it anywhere.
            r"^ *╹.*\n *[■⬝]{8} (?P<cause>\S.*?)"
            r"(?: *\[retrying(?: in (?P<wait>[\d dhms]+[dhms]))?(?: attempt #(?P<attempt>\d+)\])?| *\[\w*$|$)",
            mark=r"[■⬝] [^ ]",
        ),
    ),
)

HARNESS = Harness(
    name="opencode",
    title="OpenCode",
    command="opencode",
    places=("~/.local/share/opencode",),
    variables=("OPENCODE_DB", "XDG_DATA_HOME"),
    coverage=Coverage(
        checked_against=("1.1.65", "1.2.27", "1.19.5"),
        tokens=True,
        tool_durations="With the wait",
        approvals="Only refusals",
        fatal_errors=True,
        turn_end=True,
    ),
    logs="logs:OpenCode",
    hooks=Hooks("hooks:read_hook"),
    telemetry=Telemetry("telemetry:translator"),
    acp=AcpTraits(
        shares_call_ids=True,
        names_provider=True,
        titles_by_tool=True,
        unique_ids=True,
        exit_code_in_call=("rawOutput", "metadata", "exit"),
    ),
    setup="setup:SETUP",
    prompts=_PROMPTS,
    controls=_CONTROLS,
    tool_families={"agent": "^task$"},
    question_tools="^(question|plan_exit)$",
    resume="opencode --session",
)
