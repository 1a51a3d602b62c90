"""Questions on the screen."""

import pytest

from agenttrail_pty.screen.lines import ScreenLine
from agenttrail_pty.screen.questions import QuestionTracker, question_on
from support.leaks import readable
from support.terminals.programs import Program
from support.world import eventually

POINTER = "\N{HEAVY RIGHT-POINTING ANGLE QUOTATION MARK ORNAMENT}"
MENU = f" Do you want to proceed?\n {POINTER} 1. Yes\n   2. Yes, and always\n      here\n   3. No\n esc to cancel"
COMMAND = "  $ git push\n> 1. Yes, proceed (y)\n  2. No, and say why (esc)\n  Press enter to confirm"


def shown(screen, at_cursor=True):
    return [ScreenLine(row, text, at_cursor) for row, text in enumerate(screen.splitlines())]


@pytest.mark.parametrize(
    ("screen", "about"),
    [
        (MENU, ""),
        (COMMAND, "git push"),
        ("│ Apply this?  │\n│   1. Allow once  │\n│ ● 2. No, change it (esc)  │\n╰───╯", ""),
        ("┃ Permission required\n┃  Allow once   Allow always   Reject     enter confirm", ""),
        ("  > Yes\n    No\n    Always\n    Auto LOW/MED" + "\n the input box and the footer" * 5, ""),
        ("    Auto LOW/MED" + "\nmore output" * 7, None),
        ("   ▶ 1. Approve once\n ↑/↓ select · 1/2 choose · ↵ confirm\n ───\n model\n context: 3%", ""),
        ("Approve tool call?\n  [y] Approve   [n] Deny\nmodel\nshop (main)\nAuto-approve all disabled", ""),
        ("Which fruit?\n > Apple\n   Type a response...\nmodel\nshop (main)\nAuto-approve all disabled", ""),
        ("│   4. Deny  │\n│ ↑↓/jk navigate  Enter select  Esc reject  │\n└───┘\n~/shop", ""),
        (f"{POINTER} Red\n  Blue\n ↑/↓ select · enter accept · ctrl+d decline · esc cancel\n───", ""),
        ("  2. Blue\n ↑/↓: Navigate | Enter: Select\n ⠏ Waiting for user confirmation...", ""),
        ("│  ● Allow (Allow the tool call once)\n│  ○ Always Allow\n│  ○ Deny\n│  ○ Cancel\n└", ""),
        ("◇  Do you allow?\n│  Deny\n│", None),
        ("Execute code? [Y/n/e/?] ", ""),
        ("Overwrite? (yes/no): y", ""),
        (f"{MENU}\n───\n{POINTER}\n───", None),  # Quoted, above the input box.
        (f"{POINTER} 1. Yes\n  2. No\n───\n esc to interrupt", None),  # A person's answers.
        (f"Select model\n{POINTER} 1. Large\n  2. Small\n esc to cancel", None),
        (MENU + "\nmore output" * 5, None),
        ("Continue? [y/N] y\nInstalling", None),
        ("", None),
    ],
)
def test_only_an_open_question_at_the_foot_of_the_screen_counts(screen, about):
    assert question_on(shown(screen)) == about


def test_a_question_that_the_cursor_has_left_is_answered():
    assert question_on(shown("Continue? [y/N] y", at_cursor=False)) is None


def test_a_repaint_or_a_restart_does_not_end_a_question():
    questions, changes = QuestionTracker(), []
    for ts, screen in ((1, MENU), (2, ""), (2.1, MENU), (3, MENU), (4, "Running"), (4.1, "Running"), (5, "Done")):
        questions.update(ts, shown(screen))
        questions.settle(ts)
        changes += questions.take()
        questions = QuestionTracker(questions.save())

    assert changes == [(1, ""), (4, None)]


def test_a_program_under_the_bridge_waits_while_it_asks(world):
    server, program = world.serve("collect"), Program(world)
    secret = "ghp_" + "a1B2c3D4e5F6" * 3

    program.show(COMMAND.replace("push", f"push {secret}"))
    reason = eventually(lambda: server.items("attention"))[0]["state_reason"]
    program.show("\x1b[2J\x1b[HPushing\n")
    eventually(lambda: program.row(server)["state"] == "working")

    assert reason.startswith("Approve git push ")
    holding_it = [place for place, content in readable(world.data).items() if secret.lower().encode() in content]
    assert [place for place in holding_it if not place.startswith("spool/")] == []  # A running program's spool is raw.
    program.exit()
