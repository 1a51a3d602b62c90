"""The banners with which agents say that they are retrying."""

import pytest

from agenttrail_pty.screen.questions.retries import Retry
from support.terminals import agent_screens as draw
from support.terminals.playback import lines, played

SLOW_DOWN = "429 Slow down"


def claude(wait, attempt):
    return draw.claude_box(above=[f"✻ {SLOW_DOWN}. · retrying in {wait} · attempt {attempt}/10"])


def retries(*script):
    return [change.retry for change in played(*script, 1).retries.take()]


@pytest.mark.parametrize(
    ("screen", "retry"),
    [
        (claude("1m 5s", 7), Retry(SLOW_DOWN, 429, 7, 10, 65)),
        (
            draw.claude_box(
                above=[
                    '  ⎿  429 {"error":{"message":"Slow',
                    '     down"}}',
                    "     Retrying in 3 seconds… (attempt 5/10)",
                    "",
                    "✻ Thinking… (esc to interrupt)",
                ]
            ),
            Retry(SLOW_DOWN, 429, 5, 10, 3),
        ),
        (
            draw.codex_box(above=["• Reconnecting... 3/5 (11s • esc to interrupt)", "  └ Unexpected status 503"]),
            Retry("Unexpected status 503", 503, 3, 5, None),
        ),
        (
            draw.gemini_box(status="? for shortcutsCooling down... Retrying in 7s (Attempt 3/10) (esc to cancel, 9s)"),
            Retry("Rate limit reached", None, 3, 10, 7),
        ),
        (
            draw.gemini_box(status=" ⠇ Trying to reach gemini-pro (Attempt 2/10) (esc to cancel, 9s)"),
            Retry("Trying to reach gemini-pro", None, 2, 10, None),
        ),
        (
            draw.opencode_box(footer="■■⬝⬝⬝⬝⬝⬝ Slow down. [retrying in 10s attempt #3]    esc interrupt"),
            Retry("Slow down", None, 3, None, 10),
        ),
        (draw.opencode_box(footer="■■⬝⬝⬝⬝⬝⬝ Slow down. [retrying in 9s att"), Retry("Slow down", None, None, None, 9)),
        (draw.opencode_box(footer="■■⬝⬝⬝⬝⬝⬝ Slow do"), Retry("Slow do", None, None, None, None)),
    ],
)
def test_a_banner_gives_the_cause_and_the_next_attempt(screen, retry):
    assert retries(screen) == [retry]


@pytest.mark.parametrize(
    "screen",
    [
        "✻ 429 · retrying in 4s · attempt 4/10\n",
        draw.claude_box(above=["● It said:", "  ✻ 429 · retrying in 4s · attempt 4/10"], footer="esc to interrupt"),
        draw.claude_box(above=["  ⎿  curl: 429", "     Retrying in 3 seconds… (attempt 5/10)", "● Done."]),
        draw.opencode_box("[retrying in 10s attempt #3]", footer="esc interrupt"),
        draw.opencode_box(footer="■■⬝⬝⬝⬝⬝⬝  esc interrupt"),
    ],
)
def test_a_banner_that_is_quoted_is_no_retry(screen):
    assert retries(screen) == []


def test_each_attempt_is_reported_once_and_the_end_when_the_banner_stays_away():
    between, done = draw.claude_box(above=["✻ Thinking…"]), draw.claude_box()
    script = [claude("2s", 1), 1, claude("1s", 1), 1, between, 1, claude("4s", 2), 1, claude("3s", 2), 1, done, 3]

    assert [retry and (retry.attempt, retry.wait_s) for retry in retries(*script)] == [(1, 2), (2, 4), None]


def test_any_programs_countdown_is_a_retry_for_as_long_as_it_ticks():
    ticks = [step for wait in (9, 8, 7) for step in (f"\r{SLOW_DOWN}. Retrying in {wait}s (attempt 2/5)", 1)]

    assert retries(*ticks, 3) == [Retry(SLOW_DOWN, 429, 2, 5, 8), None]
    assert retries(*(step + "\n" if step != 1 else 1 for step in ticks)) == []


def test_a_countdown_leaves_one_line_for_each_attempt():
    waits = ["1m 1s", "1m", "59s", "58s", "57s", "56s"]
    banners = [f"✻ {SLOW_DOWN} · retrying in {wait} · attempt {attempt}/10" for attempt in (7, 8) for wait in waits]
    script = [step for banner in banners for step in (f"\x1b[A\r\x1b[K{banner}\n", 1)]

    assert lines("\n", *script, size=(80, 6)) == [banners[0], banners[6]]


def test_retries_that_a_program_prints_line_by_line_are_all_kept():
    printed = [f"Retrying in {wait}s" for wait in range(20, 0, -1)]

    assert lines(*(step for line in printed for step in (f"{line}\n", 1))) == printed
