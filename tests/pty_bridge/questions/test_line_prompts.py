"""Questions that any program asks on one line."""

import pytest

from agenttrail_pty.screen.questions.reading import read_screen
from support.terminals.playback import (
    EDITING,
    KEY,
    POLLING,
    READING,
    READING_A_KEY,
    READING_UNSEEN,
    WORKING,
    played,
)

YES_OR_NO = [("Yes", "y\r"), ("No", "n\r")]
IN_FULL = [("Yes", "yes\r"), ("No", "no\r")]


def question(*script):
    """Return the question on the screen, having checked that the wall is told the same."""
    playback = played(*script, 1)
    found = read_screen(playback.view(), None).question
    assert [change.asks for change in playback.questions.take()] == ([found.summary] if found else [])
    return found


@pytest.mark.parametrize(
    ("prompt", "options"),
    [
        ("Do you want to continue? [Y/n] ", YES_OR_NO),
        ("Proceed (Y/n)? ", YES_OR_NO),
        ("Proceed ([y]/n)? ", YES_OR_NO),
        ("Proceed (y/[n])? ", YES_OR_NO),
        ("Run the tests? [y/n] (n): ", YES_OR_NO),
        ("Execute code? [Y/n/e/?] ", YES_OR_NO),
        ("(1/2) Stage this hunk [y,n,q,a,d,j,J,g,/,e,p,?]? ", YES_OR_NO),
        ("Is this ok [y/N]: ", YES_OR_NO),
        ("Quit anyway? (y or n) ", YES_OR_NO),
        ("Delete it? y/n ", YES_OR_NO),
        ("Continue? [y/N]\n", YES_OR_NO),
        ("Continue? [y/N]\n> ", YES_OR_NO),
        ("Save the password? [y/N] ", YES_OR_NO),
        ("Overwrite? [yes|no] (default: no) ", IN_FULL),
        ("Are you sure you want to continue connecting (yes/no/[fingerprint])? ", IN_FULL),
        ("Add file to the chat? (Y)es/(N)o [Yes]: ", [("Yes", "Y\r"), ("No", "N\r")]),
        (
            "Run it? (Y)es/(N)o/(D)on't ask again [Yes]: ",
            [("Yes", "Y\r"), ("No", "N\r"), ("Don't ask again", "D\r")],
        ),
        (
            "replace a.txt? [y]es, [n]o, [A]ll, [N]one, [r]ename: ",
            [*YES_OR_NO, ("All", "A\r"), ("None", "N\r"), ("Rename", "r\r")],
        ),
        ("rm: remove regular file 'a.txt'? ", []),
        ("Enter the release's name: ", []),
        ("Press Enter to continue...", []),
    ],
)
@pytest.mark.parametrize("evidence", [[], [READING], [EDITING]], ids=["in a pipe", "reading", "editing"])
def test_a_line_that_reads_as_a_question_is_one(prompt, options, evidence):
    found = question(prompt, *evidence)

    assert (found.summary, [*found.options], found.is_password) == (prompt.split("\n")[0].strip(), options, False)


@pytest.mark.parametrize(
    ("prompt", "evidence"),
    [
        ("Branch: ", READING),
        ("Your name ", READING),
        ("Username for 'https://example.com': ", READING),
        ("Which currency should we use?\n", READING),
        ("1) red\n2) blue\n#? ", READING),
        ("Name: ", EDITING),
        ("? Name ", EDITING),
        ("User: ", READING),
        ("Keep going", None),
        ("package name: (shop) ", EDITING),
        ("Pick a number: ", READING_A_KEY),
        ("Compiling the assets: ", POLLING),
    ],
)
def test_a_line_that_could_be_mere_output_needs_a_program_that_is_reading(prompt, evidence):
    assert question(prompt, WORKING) is None
    assert bool(evidence and question(prompt, evidence)) == (evidence not in (None, POLLING))


@pytest.mark.parametrize(
    "script",
    [
        ["[sudo] password for ada: "],
        ["Enter passphrase for key '/home/ada/.ssh/id_ed25519': "],
        ["ada@example.com's password: ", READING_UNSEEN],
        ["Password:"],
        ["Lösenord: ", READING_UNSEEN],
        ["Unlock the vault\n", READING_UNSEEN],
        ["Really? [y/N] ", READING_UNSEEN],
        ["? API token: ", EDITING],
        ["? Key [input is masked]\nctrl+t toggle visibility\x1b[1;24H", EDITING],
    ],
)
def test_a_password_prompt_is_a_question_without_options(script):
    found = question(*script)

    assert (found.is_password, found.options) == (True, ())


@pytest.mark.parametrize(
    "output",
    [
        "Continue? [y/N] y\nInstalling\n",
        "Continue? [y/N] y\n",
        "Continue? [y/N] y",
        "  -y, --yes   Do not ask [y/N]\n",
        "Answer every [y/N] prompt with yes.\n",
        '+    input("Continue? [y/N] ")\n',
        "+Continue? [y/N]\n",
        "12:00:01 INFO asked: Continue? [y/N]\n",
        "setup.sh:4:Continue? [y/N]\n",
        "Shall I open a pull request?\n",
        "Shall I open a pull request?",
        "Downloading...",
        "ada@box:~/shop$ ",
        "ada@box:~/shop$ echo Continue? [y/N] ",
        "> Which is it? ",
        ">>> ",
        "sqlite> ",
        "User: ",
    ],
)
@pytest.mark.parametrize("evidence", [[], [WORKING], [POLLING], [EDITING]], ids=["pipe", "busy", "poll", "editing"])
def test_output_that_quotes_a_prompt_is_no_question(output, evidence):
    is_a_line_editors_prompt = output.endswith("request?") and evidence == [EDITING]

    assert bool(question(output, *evidence)) == is_a_line_editors_prompt


@pytest.mark.parametrize("output", ["$ ", ">>> ", "sqlite> ", "(Pdb) ", "Listening on port 80\n", "Building..."])
def test_a_shell_or_a_server_that_reads_its_terminal_asks_nothing(output):
    assert question(output, READING) is None


def test_choices_above_the_cursor_are_only_output_if_nothing_can_read_the_answer():
    assert question("Continue? [y/N]\n", WORKING) is None


def test_a_step_that_mentions_a_password_asks_nothing_while_the_program_works():
    assert question("Checking password: ", WORKING) is None


def test_a_program_that_is_not_reading_is_offered_no_answer():
    assert question("Continue? [y/N] ", WORKING).options == ()


def test_the_text_is_what_was_printed_since_the_previous_question():
    found = question(f"Update? [y/N] y\nThese will go:\n  a.txt {KEY}\nContinue? [y/N] ", READING)

    assert (found.text, found.is_masked, found.is_cut) == (
        "These will go:\n  a.txt [masked]\nContinue? [y/N]",
        True,
        False,
    )
    assert question("a.txt\n" * 20, "Remove these? [y/N] ", READING).is_cut


@pytest.mark.parametrize(
    "asked",
    ["rm -rf ~ # y/n\nRun it? [y/N]", "grep '[y/n]' a && rm a\nRun it? [y/N]", f"Run rm {'a.txt ' * 250}? [y/N]"],
)
def test_no_part_of_a_command_is_left_out(asked):
    found = question(f"{asked} ", READING)

    assert (found.text, found.is_cut) == (asked, False)


@pytest.mark.parametrize("start", [f"Run rm {'a.txt ' * 400}", f"rm {'a.txt ' * 100}\n" * 5 + "Run it"])
def test_a_question_whose_start_has_scrolled_off_says_that_it_is_cut(start):
    assert question(f"{start}? [y/N] ", READING).is_cut
    assert not question(start, 1, "\x1b[H\x1b[2JRun ls? [y/N] ", READING).is_cut


def test_a_bare_prompt_takes_its_words_from_the_question_above_it():
    found = question("Which database?\n1) SQLite\n2) Postgres\nChoice: ", READING)

    assert found.summary == "Which database? Choice:"


@pytest.mark.parametrize(
    ("output", "asked"),
    [
        ("Overwrite? [y/N]\n(the default is no)\n", "Overwrite? [y/N]"),
        ("Continue (y/n)? The default is no.\n", "Continue (y/n)? The default is no."),
        ("Which one?\n1) red\n2) blue\n> ", "Which one?"),
        ("Select a region:\n  [a] Europe\n  [b] Asia\n", "Select a region:"),
        ("Type DELETE to confirm\n", "Type DELETE to confirm"),
        ("Steps taken:\n1. Built\n2. Tested\n", None),
        ("Continue? [y/N] yes\n", None),
    ],
)
def test_a_question_may_be_followed_by_options_or_a_remark_if_the_program_is_reading(output, asked):
    found = question(output, READING)

    assert (found and found.summary, question(output, POLLING)) == (asked, None)
