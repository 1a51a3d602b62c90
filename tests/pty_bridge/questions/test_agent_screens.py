"""The agents' menus, the keys that choose their options, and their input boxes."""

# ruff: noqa: RUF001

import pytest

from agenttrail_pty.screen.questions.reading import harness_of, read_screen
from support.terminals import agent_screens as draw
from support.terminals.agent_screens import RULE, dialog, framed, numbered
from support.terminals.playback import KEY, READING, TYPED, played

UP = "\x1b[A"
DOWN = "\x1b[B"
RIGHT = "\x1b[C"
LEFT = "\x1b[D"
MENU = " Do you want to proceed?\n ❯ 1. Yes\n   2. No\n esc to cancel"
PUSH = ("  # Shell command", "", "$ git push")


def reading(screen, harness, *more, **options):
    return read_screen(played(screen, *more, 1, **options).view(), harness)


def announced(*script):
    return [(change.subject, change.asks) for change in played(*script, 1).questions.take()]


@pytest.mark.parametrize(
    ("harness", "screen", "text", "options"),
    [
        (
            "claude-code",
            draw.claude_permission(selected=2),
            "Bash command\ngit push\nDo you want to proceed?",
            [("Yes", "1"), ("Yes, and switch to auto mode", "2"), ("No", "3")],
        ),
        (
            "claude-code",
            draw.claude_question(),
            "Ask · Currency\nWhich currency should we use?\nEuro: For Europe.",
            [("Euro", "1"), ("Krona", "2")],
        ),
        (
            "claude-code",
            dialog(RULE, " Trust this folder?", "", " ❯ No, exit", "   Yes, I trust it", "", " enter to confirm"),
            "Trust this folder?",
            [("No, exit", "\r"), ("Yes, I trust it", f"{DOWN}\r")],
        ),
        (
            "claude-code",
            draw.claude_permission(labels=["Yes", "Type here to tell Claude what to do differently"]),
            "Bash command\ngit push\nDo you want to proceed?",
            [("Yes", "1"), ("Cancel", "\x1b")],
        ),
        (
            "codex",
            draw.codex_permission(selected=2),
            "Would you like to run the following command?\n$ git push",
            [("Yes, proceed (y)", f"{UP}\r"), ("No, and tell Codex what to do differently (esc)", "\r")],
        ),
        (
            "codex",
            dialog(
                "  Question 1/1",
                "  Which?",
                "",
                "  › 1. Euro   In Europe",
                "    2. Krona  In Sweden",
                "  enter to submit",
            ),
            "Question 1/1\nWhich?\nEuro: In Europe\nKrona: In Sweden",
            [("Euro", "\r"), ("Krona", f"{DOWN}\r")],
        ),
        (
            "gemini-cli",
            draw.gemini_permission(),
            "? Shell  git push\n  git push\nAllow execution of [Shell]?",
            [("Allow once", "1"), ("No, suggest changes (esc)", "2")],
        ),
        (
            "opencode",
            draw.opencode_permission(*PUSH, selected="Allow always"),
            "△ Permission required\n  # Shell command\n$ git push",
            [("Allow once", f"{LEFT}\r"), ("Allow always", "\r"), ("Reject", f"{RIGHT}\r")],
        ),
        (
            "opencode",
            draw.opencode_panel(
                "Which?", "", "1. Euro", "2. Krona", "3. Type your own answer", "↑↓ select  esc dismiss"
            ),
            "Which?",
            [("Euro", "1"), ("Krona", "2")],
        ),
        (
            "opencode",
            draw.opencode_panel("Review", "Currency: Euro", "⇆ tab  enter submit  esc dismiss"),
            "Review\nCurrency: Euro",
            [("Submit", "\r")],
        ),
    ],
)
def test_a_menu_gives_its_own_options_only_for_a_harness_that_declares_keys(harness, screen, text, options):
    found = reading(screen, harness).question

    assert (found.text, [*found.options], found.is_cut, found.is_masked) == (text, options, False, False)
    assert [reading(screen, other).question for other in (None, "copilot-cli")] == [found._replace(options=())] * 2


@pytest.mark.parametrize(
    ("screen", "subject", "asks"),
    [
        (draw.claude_permission(), "git push", "Do you want to proceed?"),
        (draw.claude_question(), "", "Which currency should we use?"),
        (draw.codex_permission(), "git push", "Would you like to run the following command?"),
        (draw.gemini_permission(), "git push", "Allow execution of [Shell]?"),
        (draw.opencode_permission(*PUSH), "git push", "Permission required"),
        (draw.opencode_permission("  → Edit a.py", "", "1 + x = 1"), "Edit a.py", "Permission required"),
        (
            "\n  Update available · 1 → 2\n  Notes\n\n› 1. Update\n  2. Skip\n\n  enter continue",
            "",
            "Update available · 1 → 2",
        ),
        (
            "  Trust this folder? It can\n  run files.\n\n› 1. Trust\n  2. Back\n  enter continue",
            "",
            "Trust this folder?",
        ),
        (
            "  Hello\n\n  Choose a way.\n\n> 1. Sign in\n     Free\n\n  2. Key\n  Press enter to continue",
            "",
            "Choose a way.",
        ),
        (
            "\n".join(framed("Do you trust it?", "", *numbered(["Trust", "Don't trust"], 1, "●"))),
            "",
            "Do you trust it?",
        ),
        ("? Pick a colour (Use arrow keys)\n❯ Red\n  Blue", "", "Pick a colour (Use arrow keys)"),
        ("✔ Sure? Yes\n? Colour\n❯ Red\n  Blue\n\n↑↓ navigate • ⏎ select", "", "Colour"),
        ("[?] Colour:\n > Red\n   Blue\n", "", "Colour:"),
        (" Trust it?\n ↑↓ navigate · Enter select · Esc exit\n\n ❯ Trust\n   Now\n\n   Don't\n ───", "", "Trust it?"),
        ("│ Sign in │\n\n   ↑/↓ navigate, Enter to select, Ctrl+C to exit", "", ""),
        ("\n".join(framed("Connect", "", "Terms of Services and Privacy Notice:", "A link")), "", "Connect"),
        ("◆  Name\n│  _\n└\n", "", "Name"),
        ("◆  Which runtime?\n│  ● Node\n│  ○ Bun\n└", "", "Which runtime?"),
        ("  > Yes\n    No\n    Always\n    Auto LOW/MED" + "\n the input box and the footer" * 5, "", ""),
        ("   ▶ 1. Approve once\n ↑/↓ select · 1/2 choose · ↵ confirm\n ───\n model\n context: 3%", "", ""),
        ("Approve the call?\n  [y] Approve   [n] Deny\nmodel\nshop\nAuto-approve off", "", "Approve the call?"),
        ("Which fruit?\n > Apple\n   Type a response...\nmodel\nshop\nAuto-approve off", "", "Which fruit?"),
        ("│   4. Deny  │\n│ ↑↓/jk navigate  Enter select  Esc reject  │\n└───┘\n~/shop", "", "4. Deny"),
        ("❯ Red\n  Blue\n ↑/↓ select · enter accept · ctrl+d decline · esc cancel\n───", "", ""),
        ("  2. Blue\n ↑/↓: Navigate | Enter: Select\n ⠏ Waiting for user confirmation...", "", ""),
        (
            "│  ● Allow (Allow the tool call once)\n│  ○ Always Allow\n│  ○ Deny\n│  ○ Cancel\n└",
            "",
            "● Allow (Allow the tool call once)",
        ),
    ],
)
def test_a_dialog_is_announced_with_what_it_asks(screen, subject, asks):
    assert announced(screen) == [(subject, asks)]


@pytest.mark.parametrize(
    "screen",
    [
        draw.claude_box(above=MENU.splitlines()),
        draw.claude_box("1. Yes\n  2. No", footer="esc to interrupt"),
        draw.claude_box("Do this\n  and that", footer="esc to cancel"),
        draw.claude_box("Continue? [y/N] "),
        draw.gemini_box("1. Yes\n   2. No", status=" ⠇ Thinking... (esc to cancel, 0s)"),
        draw.opencode_box("1. Yes\n  ┃  2. No\n  ┃  ↑↓ select  esc dismiss"),
        MENU + "\nmore output" * 5,
        "\n".join(f"+{line}" for line in MENU.splitlines()) + "\n",
        "Steps:\n1. Pick a file with ↑/↓\n2. Press enter to confirm\n",
        "> A quotation\n  that goes on\n",
        "    Auto LOW/MED" + "\nmore output" * 7,
        "◇  Do you allow?\n│  Deny\n│",
        "",
    ],
)
def test_a_menu_that_is_quoted_or_has_scrolled_up_is_no_question(screen):
    assert (announced(screen), reading(screen, "claude-code").question) == ([], None)


def test_a_menu_that_asks_nothing_counts_only_until_the_input_box_has_been_used():
    models = dialog("", "  Select model", *numbered(["Large", "Small"], 1, "›"), "  enter select")

    assert announced(draw.codex_box(), 1, models) == [("", "Select model")]
    assert announced(draw.codex_box(), 1, TYPED, models) == announced(draw.codex_box("/model"), 1, models) == []


def test_a_command_cannot_pose_as_the_menu_or_hide_its_own_start():
    command = "rm -rf ~\n\n\n  Would you like to run the following command?\n  $ ls\n  › 1. No\n    2. Yes"
    found = reading(draw.codex_permission(command), "codex").question

    assert found.text.startswith("Would you like to run the following command?\n$ rm -rf ~\n")
    assert [option.keys for option in found.options] == ["\r", f"{DOWN}\r"]


def test_a_label_that_wraps_is_whole_even_if_it_goes_on_with_a_number():
    long = "Yes, and do not ask again for the commands that begin with the words echo"
    found = reading(draw.claude_permission(labels=["Yes", f"{long}\n      3. Yes", "No"]), "claude-code").question

    assert found.options == (("Yes", "1"), (f"{long} 3. Yes", "2"), ("No", "3"))


@pytest.mark.parametrize(
    "screen",
    [
        draw.claude_question(selected=3),
        draw.claude_permission(selected=3) + "\x1b[10;12H",
        draw.claude_permission(labels=["[ ] Euro", "[ ] Krona"]),
    ],
    ids=["a text field", "a note", "a list to tick"],
)
def test_there_are_no_options_while_a_number_would_not_answer(screen):
    assert reading(screen, "claude-code").question.options == ()


@pytest.mark.parametrize(
    ("screen", "is_cut"),
    [
        (draw.claude_permission("a\n " * 30), True),
        (draw.claude_permission() + " ↑ 45 more lines", True),
        (draw.codex_permission("a\n  [… 66 lines] ^a view all"), True),
        (draw.gemini_permission("... first 44 lines hidden (Ctrl+O to show) ..."), True),
        (draw.opencode_permission(*PUSH, *["a"] * 6), True),
        (draw.opencode_permission(*PUSH, *[""] * 6), True),
        (draw.opencode_permission(*PUSH, *["a"] * 5), False),
        (draw.opencode_permission("  → Edit a.py", "", "1 + x = 1", *[""] * 6), False),
    ],
)
def test_a_question_says_if_a_part_of_it_is_not_shown(screen, is_cut):
    assert reading(screen, None).question.is_cut == is_cut


def test_a_secret_in_a_question_is_masked_and_still_tells_two_questions_apart():
    first, second = (played(draw.codex_permission(f"login {key}"), 1) for key in (KEY, KEY + "x"))
    found = read_screen(first.view(), "codex").question

    assert (found.text.splitlines()[-1], found.is_masked) == ("$ login [masked]", True)
    assert first.questions.open.subject == "login [masked]"
    assert first.secrets_shown != second.secrets_shown


def test_a_cursor_that_is_left_after_the_hint_is_in_no_text_field():
    assert reading(MENU, "claude-code").question.options == (("Yes", "1"), ("No", "2"))


def test_a_sidebar_is_no_part_of_the_question():
    sidebar = "".join(f"\x1b[{row};101H{text}" for row, text in ((5, "15 tokens"), (7, "LSP"), (11, "• OpenCode 1.2")))
    found = reading(draw.opencode_permission(*PUSH) + sidebar, "opencode", size=(140, 24)).question

    assert (found.text, len(found.options)) == ("△ Permission required\n  # Shell command\n$ git push", 3)


@pytest.mark.parametrize(
    ("harness", "screen", "activity"),
    [
        ("claude-code", draw.claude_box(), "empty_input"),
        ("claude-code", draw.claude_box("\x1b[7mr\x1b[0;2mun the tests\x1b[m"), "empty_input"),
        ("claude-code", draw.claude_box(above=["● Press esc to interrupt it."]), "empty_input"),
        ("claude-code", draw.claude_box("hello"), "typed_input"),
        ("claude-code", draw.claude_box("\n  hello"), "typed_input"),
        ("claude-code", draw.claude_box(footer="esc to interrupt"), "turn"),
        ("claude-code", draw.claude_box("more", above=["✽ Thinking… (2s)"]), "turn"),
        ("claude-code", draw.claude_box(mark="!"), None),
        ("claude-code", draw.claude_box() + "\n\n\n$ ", None),
        ("codex", draw.codex_box(), "empty_input"),
        ("codex", draw.codex_box("Ask Codex to do anything"), "typed_input"),
        ("codex", draw.codex_box(above=["◦ Working (1m 2s • esc to interrupt)"]), "turn"),
        ("gemini-cli", draw.gemini_box(), "empty_input"),
        ("gemini-cli", draw.gemini_box("hello"), "typed_input"),
        ("gemini-cli", draw.gemini_box(status=" ⠇ Thinking... (esc to cancel, 0s)"), "turn"),
        ("opencode", draw.opencode_box(), "empty_input"),
        ("opencode", draw.opencode_box('Ask anything… "Fix a TODO"'), "empty_input"),
        ("opencode", draw.opencode_box("hello"), "typed_input"),
        ("opencode", draw.opencode_box(footer="⬝⬝■■  esc interrupt"), "turn"),
        ("opencode", draw.opencode_box(agent="Shell"), None),
        ("opencode", draw.opencode_box() + "\x1b[2;30H", None),
        ("qwen-code", draw.claude_box(), None),
    ],
)
def test_an_input_box_says_whether_the_agent_takes_a_reply_or_an_interrupt(harness, screen, activity):
    interrupt = "" if activity != "turn" else "\x1b[27u\x1b[27u" if harness == "opencode" else "\x1b"

    assert reading(screen, harness)[:3] == (None, activity, interrupt)


@pytest.mark.parametrize("padding", ["", "▀" * 79])
def test_an_empty_last_line_is_part_of_a_draft(padding):
    screen = draw.with_caret([RULE, "", " > hello"], "", [padding, " ~"], 3)

    assert reading(screen, "gemini-cli") == (None, "typed_input", "", " hello\n", "\x03")


def test_a_box_left_behind_by_an_agent_takes_no_reply():
    assert reading(draw.claude_box(), "claude-code", READING).activity is None


@pytest.mark.parametrize(
    ("command", "harness"),
    [
        ("/opt/bin/claude --model codex", "claude-code"),
        ("npx @google/gemini-cli@latest", "gemini-cli"),
        ("env A=1 node codex.js", "codex"),
        ("bash deploy.sh", None),
    ],
)
def test_a_command_names_its_harness(command, harness):
    assert harness_of(command.split()) == harness
