"""Small screens in the manner of each agent's own, for a terminal of 80 columns."""

# ruff: noqa: RUF001

RULE = "─" * 79
DASHES = "╌" * 79
CLEAR = "\x1b[2J\x1b[H"
HIDE_CURSOR = "\x1b[?25l"


def dialog(*lines):
    return CLEAR + HIDE_CURSOR + "\n".join(lines) + "\n"


def numbered(labels, selected, pointer, indent=""):
    return [f"{indent}{pointer if n == selected else ' '} {n}. {label}" for n, label in enumerate(labels, 1)]


def framed(*lines):
    return [f"╭{'─' * 76}╮", *(f"│ {line:75}│" for line in lines), f"╰{'─' * 76}╯"]


def with_caret(above, line, below, column):
    """Draw the lines, and leave the cursor in the one between the others."""
    return CLEAR + "\n".join([*above, line, *below]) + f"\x1b[{len(above) + 1};{column + 1}H"


def claude_permission(command="git push", selected=1, labels=("Yes", "Yes, and switch to auto mode", "No")):
    header = ["● Running it", RULE, " Bash command", DASHES, f" {command}", DASHES, " Do you want to proceed?"]
    return dialog(*header, *numbered(labels, selected, "❯", " "), "", " tab to amend · esc to cancel")


def claude_question(selected=1):
    labels = ["Euro\n       For Europe.", "Krona", "Type something else"]
    hint = "  ↑/↓ to navigate · enter to select · esc to cancel"
    return dialog(
        RULE, "  Ask · Currency", "", "  Which currency should we use?", *numbered(labels, selected, "❯", "  "), hint
    )


def claude_box(draft="", above=("● Done.",), footer="? for shortcuts", mark="❯"):
    return with_caret([*above, RULE], f"{mark} {draft}", [RULE, f"  {footer}"], 2)


def codex_permission(command="git push", selected=1):
    header = ["• Pushing", "", "", "  Would you like to run the following command?", "", f"  $ {command}", ""]
    labels = ["Yes, proceed (y)", "No, and tell Codex what to do differently (esc)"]
    return dialog(*header, *numbered(labels, selected, "›"), "", "  Press enter to confirm or esc to cancel")


def codex_box(draft="\x1b[2mAsk Codex to do anything\x1b[m", above=("• Done.",)):
    return claude_box(draft, above, mark="›")


def gemini_permission(command="git push"):
    inner = [f"╭{'─' * 70}╮", f"│ {command:69}│", f"╰{'─' * 70}╯"]
    options = numbered(["Allow once", "No, suggest changes (esc)"], 1, "●")
    return dialog(" > Push it", *framed(f"? Shell  {command}", *inner, "Allow execution of [Shell]?", "", *options))


def gemini_box(draft="  Type your message or @path/to/file", status=""):
    return with_caret([" > Push it", "", status, RULE, " Shift+Tab to accept edits", ""], f" > {draft}", ["", " ~"], 3)


def opencode_panel(*lines):
    return dialog("     ▣  Build", "", *(f"  ┃  {line}" for line in ["", *lines, ""]))


def opencode_permission(*body, selected="Allow once"):
    buttons = " Allow once   Allow always   Reject ".replace(f" {selected} ", f"\x1b[43m {selected} \x1b[m")
    return opencode_panel("△ Permission required", *body, "", "", f"{buttons}       ⇆ select  enter confirm")


def opencode_box(draft="", footer="~/shop", agent="Build"):
    below = ["  ┃", f"  ┃  {agent} · Sonnet", f"  ╹{'▀' * 70}", f"   {footer}"]
    return with_caret(["  ┃", "  ┃  Push it", "  ┃", "", "  ┃"], f"  ┃  {draft}", below, 5)
