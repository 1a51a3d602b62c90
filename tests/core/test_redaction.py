import pytest
from hypothesis import given
from hypothesis import strategies as st

from agenttrail.cleaning import MAX_BODY, clean, safe_text
from support.harnesses.logs import Claude, Codex, Gptme, event

# Joined here, so that no scanner takes this file for a leak.
FILLER = "x1Y2z3W4" * 5
KEY_BLOCK = f"-----BEGIN RSA {'PRIVATE'} KEY-----\n{FILLER}\n{FILLER}"


@pytest.mark.parametrize(
    ("before", "secret", "after"),
    [
        ("id ", "AKIA" + "EXAMPLE0" * 2, " ok"),
        ("", "ghp_" + FILLER, "\n"),
        ("", "github_pat_" + FILLER, ""),
        ("key=", "sk-ant-api03-" + FILLER, ""),
        ('"one\\n', "sk-" + FILLER, '"'),
        ("設定", "sk_live_" + FILLER, "です"),
        ("", "xoxb-" + FILLER, ""),
        ("", "AIza" + FILLER[:35], ""),
        ("/?token=", "agt_" + FILLER, ""),
        ("", f"eyJ{FILLER}.eyJ{FILLER}.{FILLER}", ""),
        ("", f"{KEY_BLOCK}\n-----END RSA {'PRIVATE'} KEY-----", "\nmore"),
        ("", KEY_BLOCK, "\n(output cut)"),
        ("postgres://shop:", "p@ss-word", "@db.example.com/shop"),
        ("curl -H 'Authorization: Bearer ", "abc.def-ghi", "' x"),
        ("export DB_PASSWORD=", "hunter", "\n"),
        ("AWS_SECRET_ACCESS_KEY=", "wJalr/K7MDENG+bPx", ""),
        ('{"client_secret": "', "abcdefgh", '"}'),
        ('{\\"api_key\\": \\"', "abcdefgh", '\\"}'),
        ("password='", "two words", "'"),
        ("  password: ", "hunter22", "\n"),
        *(("password: ", "abcdef"[:at] + "7" + "abcdef"[at:], "\n") for at in range(7)),
        ("DB_PASSWORD=", "ab(cd9efgh", "\n"),
        ("OPENAI_KEY=", "abc123def456", ""),
        ("password = ", "hunter2.secret9", ""),
        ("{token: ", "abc123def456", ", next: 1}"),
        ("curl -s -u bob:", "Hunter2", " https://example.com"),
        ("login --token ", "abcd1234efgh", " --quiet"),
        ("[db]\nDB_PASSWORD = ", "quincejelly", "\nhost = db"),
        ("db.password=", "butterfly", ""),
        ("password = ", "quincejelly", " ; for tests"),
    ],
)
def test_a_secret_is_masked_and_its_surroundings_are_kept(before, secret, after):
    assert safe_text(before + secret + after) == f"{before}[masked]{after}"


@pytest.mark.parametrize(
    "code",
    [
        "token = get_token()",
        "def login(password: str, api_key: Optional[str] = None):",
        "API_KEY=$API_KEY DB_PASSWORD=${DB_PASSWORD}",
        'SECRET_KEY=os.environ["SECRET_KEY"]',
        "max_tokens: 32000, input_tokens=1234567",
        "if token == other_token:",
        "git checkout task-1234567890123456789012345 3f786850e387550fdab836ed7e6dc881de23001b",
        "https://example.com:8080/a@b postgres://user:${PASSWORD}@db",
        "sk-learn-is-a-library-with-a-long-name",
    ],
)
def test_ordinary_code_is_left_alone(code):
    assert safe_text(code) == code


def test_colour_codes_do_not_hide_a_secret():
    assert safe_text(f"\x1b[01;31m\x1b[Kghp_\x1b[m\x1b[K{FILLER}") == "[masked]"


@given(
    st.lists(
        st.sampled_from(
            [
                "TOKEN=",
                "password",
                ": ",
                '"',
                "ghp_" + FILLER,
                "a://u:",
                "@",
                "abc1234",
                ":",
                " ",
                "\n",
                "\ud83d",
                "\x1b[0m",
                "y" * 190,
            ]
        )
    )
)
def test_cleaning_twice_changes_nothing(parts):
    text = "".join(parts)
    once, twice = (event("message", body=text, tool=text, data={"text": [text]}) for _ in range(2))
    for each in (once, twice, twice):
        clean(each)

    assert once == twice


def test_a_secret_is_masked_before_the_text_is_cut():
    long = event("message", body="a" * 190 + f" ghp_{FILLER} " + "b" * MAX_BODY + " end")

    assert clean(long)
    assert (long.detail, long.body[-4:], len(long.body) <= MAX_BODY) == ("a" * 190 + " [masked]…", " end", True)


def test_no_secret_reaches_the_data_folder_even_from_a_call_that_is_still_open(world):
    secret = "ghp_" + FILLER
    Claude(world.home).user(0, secret, cwd=f"/work/{secret}").call(
        1, "t", "TodoWrite", {"todos": [{"content": secret}]}
    ).write(type=secret)
    Claude(world.home, "login").user(0, "Go").call(1, "t", "login", {"user": "bob", "password": "correct horse"})
    Claude(world.home, "held").user(0, f"<bash-input>echo {secret}</bash-input>")
    Codex(world.home).begin(1, "Go").script(2, "c", f"login {secret}")
    Gptme(world.home).message(0, "user", "Go").reply(1, f"```save .env\nKEY={secret}\n```")
    world.sync()

    assert (world.search(secret), len(world.search("[masked]"))) == ([], 5)
    assert world.texts("tool_call", "login") == ["user: bob\npassword: [masked]"]
    assert FILLER.lower().encode() not in world.stored_text()


def test_structured_data_is_masked_by_the_name_of_its_field():
    made = event("config", data={"db": {"password": "correct horse", "host": "localhost"}, "api_key": "$API_KEY"})
    clean(made)

    assert made.data == {"db": {"password": "[masked]", "host": "localhost"}, "api_key": "$API_KEY"}


@pytest.mark.parametrize(
    ("before", "secret", "after"),
    [
        ("Server=db;Password=", "plumotter", ";Encrypt=True"),
        ("db.password=${DB_PASSWORD:", "plumotter", "}"),
        ('getenv("DB_PASSWORD", "', "plumotter", '")'),
        (
            "     9→- name: DB_PASSWORD\n    10→  value: ",
            "plumotter",
            "\n    11→- name: DEBUG\n    12→  value: verbose",
        ),
        ('{"out": "machine db\\n\\tlogin ana\\n\\tpassword ', "plumotter", '\\n"}'),
        ("名前 <password>", "plumotter", "</password>"),
        ("Cookie: theme=dark; sid=", FILLER, "; lang=en"),
        ("https://example.com/a?sp=r&sig=", FILLER, "&se=2026"),
        ("mysql -u root -p", "plumotter", " shop"),
        ("kind: Secret\ndata:\n  dsn: ", FILLER, "\ntype: Opaque\n---\nkind: ConfigMap\ndata:\n  region: north"),
    ],
)
def test_only_the_secret_is_masked_in_a_format_that_has_other_fields(before, secret, after):
    assert safe_text(before + secret + after) == f"{before}[masked]{after}"
