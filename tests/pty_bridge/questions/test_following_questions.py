"""When a question opens and closes, and when it is a new one."""

import pytest

from agenttrail_pty.screen.playback import Playback, SavedPlayback
from agenttrail_pty.screen.questions.tracker import QuestionChange, SavedQuestion
from agenttrail_pty.spool import layout
from support.terminals.agent_screens import CLEAR, claude_permission
from support.terminals.playback import (
    EDITING,
    POLLING,
    READING,
    READING_A_KEY,
    READING_UNSEEN,
    TYPED,
    WORKING,
    Input,
    Resize,
    entries,
    played,
    restarted,
)

GO = "Go on? [y/N]"
PUSH = claude_permission()
PROCEED = "Do you want to proceed?"
BUSY_AND_RAW = Input(layout.INPUT, layout.KEYS + layout.BUSY)


def slowly(keys, state):
    return [step for key in keys for step in (TYPED, key, 0.2, state, 2)]


SCRIPTS = {
    "slow typing": ([f"{GO} ", READING, 1, *slowly("yes", READING), TYPED, "\n", WORKING], [GO, None]),
    "slow typing below": ([f"{GO}\n", READING, 1, *slowly("yes", READING), TYPED, "\n", WORKING], [GO, None]),
    "a correction": ([f"{GO} ", EDITING, 1, *slowly(["n", "\b \b", "y"], EDITING)], [GO]),
    "an answer that asks": (["Title: ", READING, 1, *slowly("Why? ", READING)], ["Title:"]),
    "a password in stars": (["Password: ", EDITING, 1, *slowly("***", EDITING)], ["Password:"]),
    "a password drawn again": (["Password: ", EDITING, 1, *slowly(["\rPassword: "] * 2, EDITING)], ["Password:"]),
    "one key": ([f"{GO} ", READING_A_KEY, 1, TYPED, "y", 0.2, WORKING], [GO, None]),
    "one key unseen": ([f"{GO} ", EDITING, 1, TYPED, 0.2, BUSY_AND_RAW], [GO, None]),
    "one key at once": ([f"{GO} ", TYPED, "y", 0.2, WORKING], []),
    "one key for a menu": ([PUSH, READING_A_KEY, 1, TYPED, 0.2, WORKING], [PROCEED, None]),
    "a key that is ignored": ([f"{GO} ", READING_A_KEY, 1, TYPED, 0.2, READING_A_KEY], [GO]),
    "a key that is slow to be handled": ([PUSH, EDITING, 1, TYPED, 0.2, BUSY_AND_RAW, 0.2, EDITING], [PROCEED]),
    "a bare Enter below": ([f"{GO}\n", READING, 1, TYPED, "\n", 0.2, WORKING], [GO, None]),
    "a bare Enter": ([f"{GO} ", READING, 1, TYPED, "\n", 0.2, POLLING], [GO, None]),
    "a bare Enter in a pipe": ([f"{GO} ", 1, "\n"], [GO, None]),
    "the same again below": ([f"{GO}\n", READING_A_KEY, 1, TYPED, f"{GO}\n", READING_A_KEY], [GO, None, GO]),
    "the same again": ([f"{GO} ", READING, 1, TYPED, f"y\n{GO} ", READING], [GO, None, GO]),
    "the same again in a pipe": ([f"{GO} ", 1, f"{GO} "], [GO, None, GO]),
    "the same again in its place": (
        [f"{GO} ", READING_A_KEY, 1, TYPED, f"\r\x1b[K{GO} ", READING_A_KEY],
        [GO, None, GO],
    ),
    "another on the line": (
        [f"{GO} ", READING_A_KEY, 1, TYPED, "yReally? [y/N] ", READING_A_KEY],
        [GO, None, "Really? [y/N]"],
    ),
    "a second password": (
        ["Password: ", READING_UNSEEN, 1, TYPED, "Again: ", READING_UNSEEN],
        ["Password:", None, "Password:"],  # What follows that word on a line is masked.
    ),
    "an answer from a pipe": ([f"{GO} ", 1, "Installing"], [GO, None]),
    "text that streams past": ([GO, " is a prompt.\n"], []),
    "a question that a person types": ([READING, *slowly("Why?\n", READING)], []),
    "choices that a person types": (["λ ", EDITING, *slowly([GO], EDITING), "\x1b[m"], []),
    "a repaint": ([PUSH, 1, CLEAR, 0.1, PUSH, 1, CLEAR + "Pushing"], [PROCEED, None]),
    "a moving pointer": ([PUSH, 1, TYPED, claude_permission(selected=2), 1, TYPED, PUSH], [PROCEED]),
    "a moving pointer in a plain program": (
        ["[?] Colour:\n > Red\n   Blue\n", 1, TYPED, f"{CLEAR}[?] Colour:\n   Red\n > Blue\n"],
        ["Colour:"],
    ),
    "a resize": ([f"{'x' * 70}\n{GO} ", READING, 1, Resize(40, 24), 2], [GO]),
    "the same menu again": ([PUSH, 1, TYPED, PUSH], [PROCEED, None, PROCEED]),
    "the same menu after its second option": (
        [PUSH, 1, TYPED, claude_permission(selected=2), 1, TYPED, CLEAR + "Pushing", PUSH],
        [PROCEED, None, PROCEED],
    ),
    "another menu": ([PUSH, 0.3, claude_permission("git pull")], [PROCEED, None, PROCEED]),
    "a long menu laid out again": ([claude_permission("a\n " * 30), 2, claude_permission("b\n " * 30)], [PROCEED]),
}


@pytest.mark.parametrize(("script", "expected"), SCRIPTS.values(), ids=SCRIPTS)
def test_each_question_opens_once_and_closes_when_it_is_answered(script, expected):
    changes = played(*script, 2).questions.take()
    times = [change.ts for change in changes]

    assert [None if change.subject is None else change.asks for change in changes] == expected
    assert times == sorted(set(times))


@pytest.mark.parametrize("name", ["slow typing", "one key unseen", "the same again", "the same menu again"])
def test_a_restart_at_any_pause_changes_nothing(name):
    script = [*SCRIPTS[name][0], 1]
    playback, changes = Playback("recording", None, lambda *_: None), []
    for entry in entries(script, (80, 24)):
        playback.play(entry)
        changes += playback.questions.take()
        if playback.is_painted:
            playback = restarted(playback)

    assert changes == played(*script).questions.take()


def test_a_question_that_the_first_release_left_open_goes_on_until_it_leaves():
    saved = SavedPlayback(questions=SavedQuestion(QuestionChange(99, ""), None))
    playback = Playback("recording", saved, lambda *_: None)
    for entry in entries([PUSH, 1, CLEAR + "Pushing", 1], (80, 24)):
        playback.play(entry)

    assert playback.questions.take() == [QuestionChange(101.02, None)]
