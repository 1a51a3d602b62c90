"""`agenttrail export`: what the file says, and that a session's text stays text in it."""

import errno
import os
import re
import stat
from html.parser import HTMLParser

import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient
from markdown_it import MarkdownIt

from agenttrail.errors import AgenttrailError
from agenttrail.events import Tokens
from agenttrail.settings import Settings
from agenttrail_cli.session_file import export
from agenttrail_viewer.session_file import prose
from agenttrail_viewer.session_file.route import session_file_routes
from agenttrail_viewer.session_file.wording import masked, masked_line
from support.changes import Worker, store
from support.terminals.programs import START, Recording

NOON = 4_102_488_000  # On 1 January 2100, so that nothing has expired.
TOKEN = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
FORMS = pytest.mark.parametrize("name", ["out.md", "out.html"])
HOSTILE = [
    "<script>alert(1)</script> <img src=//example.com/a onerror=alert(1)>",
    "</pre></code></title><iframe src=//example.com>",
    "![x](https://example.com/a.png)",
    "![x][r]\n\n[r]: https://example.com/a.png",
    "[x](javascript:alert(1)) <javascript:alert(1)> [y](JaVa&#x53;cript:alert(1)) [z](data:text/html,a)",
    "[x]\n\n[x]: javascript:alert(1)",
    "```\n<script>a</script>\n````\n<script>b</script>\n~~~",
    '[a`]: javascript:alert(1) "`"\n\n[a`]',
    "a `b\n<script>\nc` d",
    "| a | b |\n| - | - |\n| `x | <img src=a>` |",
    "a\r<script>b</script>\r```",
    "\t<img src=a>",
    "> " * 30 + "<img src=a>",
    "```python\nnever closed",
]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes += attrs

    def handle_data(self, data):
        self.text += "" if self.tags[-1:] == ["style"] else data


def exported(world, name, session="fix"):
    export(Settings(home=world.data), session, world.root / name)
    return (world.root / name).read_text(encoding="utf-8")


def shown(world, name):
    """Markdown is shown by a reader that allows everything."""
    reader = MarkdownIt("commonmark").enable("table")
    reader.validateLink = lambda url: True
    text = exported(world, name)
    return Page(reader.render(text) if name.endswith(".md") else text)


def fix():
    worker = Worker("fix", NOON, branch="main")
    worker.add("thought", body="Look first.").add("usage", model="m1", tokens=Tokens(1000, 20), cost_usd=1.5)
    asked = {"call_id": "c1", "tool": "Bash"}
    worker.add("tool_call", detail="rm -r build", body="command: rm -r build", **asked)
    worker.add("permission_request", status="pending", **asked).add("permission_decision", status="denied", **asked)
    worker.runs("pytest", "1 failed in 0.1s", "error", exit_code=1).edits("/w/shop/cart.py")
    worker.add("tool_call", call_id="c2", tool="Task", detail="Find the rate")
    child = worker.subagent("finder").add("message", body="Find the rate", data={"sender": "parent"})
    child.add("message", body="It is 20%.").add("usage", model="m2", tokens=Tokens(10, 2), cost_usd=0.25)
    worker.add("tool_result", call_id="c2", tool="Task", body="20%", data={"child_session_id": "finder"})
    worker.add("compaction", detail="Compacted", body="So far.", data={"tokens_before": 9000})
    return worker.add("message", body="It is **fixed**.").add("turn_end"), child


def test_markdown_tells_the_session_in_order_with_its_subagent_and_changes(world):
    store(world, *fix())

    heading, _, rest = exported(world, "out.md").partition("## Transcript\n\n")

    assert heading.startswith("# Task of fix\n")
    assert {
        "- **Repository:** github.com/acme/shop",
        "- **Branch:** main",
        "- **Folder:** /w/shop on laptop",
        "- **Started:** 2100-01-01 12:00:01 UTC, for 13.0 s",
        "- **Model:** m1 · m2",
        "- **Tokens:** 1,010 in, 22 out",
        "- **Cost:** $1.75, of which $0.25 by 1 subagent",
        "- **Changed:** 1 file, +1 -1",
    } <= {*heading.split("\n")}
    assert rest.split("\n\n")[:-2] == [
        *("### Prompt · 12:00:01", "> Task of fix", "**Thinking** · 12:00:02", "> Look first."),
        "**Bash** `rm -r build` · **denied** · permission asked · permission denied · 12:00:04",
        "**Bash** `pytest` · **failed** · exit status 1 · 12:00:07",
        *("*Input*", "```text\ncommand: pytest\ndescription: Do\n```", "*Output*", "```text\n1 failed in 0.1s\n```"),
        *("**Edit** · 12:00:09", "*/w/shop/cart.py +1 -1*", "```diff\n-a\n+b\n```"),
        *("**Task** `Find the rate` · [Subagent 1](#subagent-1) · 12:00:10", "*Output*", "```text\n20%\n```"),
        *("**Compaction** · Compacted · 9,000 tokens before · 12:00:12", "*Summary*", "> So far."),
        *("**Reply** · 12:00:13", "> It is **fixed**.", "**Turn ended** · 12:00:14"),
        "## Subagent 1",
        "- **Title:** Find the rate\n- **Started:** 2100-01-01 12:00:12 UTC, for 2.0 s\n"
        "- **Model:** m2\n- **Cost:** $0.25\n- **Session:** finder",
        *("### Task · 12:00:12", "> Find the rate", "**Reply** · 12:00:13", "> It is 20%."),
        *("## Changes", "- **Latest tests:** failed · pytest · 1 failed in 0.1s"),
        "Edits that shell commands made are not seen.",
        *("**Modified** `cart.py` · +1 -1", "*Edit · 2100-01-01 12:00:09 UTC · +1 -1*", "```diff\n-a\n+b\n```"),
    ]


def test_html_folds_input_and_long_output_and_shows_a_reply_as_markdown(world):
    worker = Worker("fix", NOON).runs("ls", "short").runs("seq 50", "\n".join(map(str, range(50))))
    store(world, worker.add("message", body="**Done**\n\n```python\nreturn 1\n```"))

    html = exported(world, "out.html")

    assert re.findall("<summary>(.*?)</summary>", html) == ["Input", "Input", "Output · 50 lines"]
    assert "<strong>Done</strong>" in html
    assert '<span class="k">return</span>' in html


@FORMS
def test_hostile_text_in_any_place_makes_no_markup_of_its_own(world, name):
    worker = Worker("fix", NOON, branch=HOSTILE[0], agent=HOSTILE[2]).add("config", data={"title": HOSTILE[1]})
    for text in HOSTILE:
        for kind in ("prompt", "message", "thought", "error", "compaction"):
            worker.add(kind, body=text)
        worker.add("tool_call", tool=text, detail=text).runs(text, text).edits(f"/w/shop/{text}", f"+{text}")
    store(world, worker)

    page = shown(world, name)

    assert {"script", "img", "iframe"}.isdisjoint(page.tags)
    assert (page.tags.count("h1"), page.tags.count("h2")) == (1, 2)
    links = {value for key, value in page.attributes if key == "href"}
    assert links <= {"#transcript", "#changes", "https://example.com/a.png"}
    assert [text for text in HOSTILE if text.replace("\r", "\n") not in page.text] == []


@pytest.mark.parametrize("text", ["Use `List<T>` here.", "```html\n<b>a</b>\n```", "See [it](https://example.com)."])
def test_a_reply_with_tags_in_code_or_a_link_to_the_web_stays_markdown(text):
    assert prose.is_harmless(text)


@FORMS
def test_text_that_was_stored_unmasked_is_masked(world, name, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("agenttrail.cleaning.mask", lambda text: text)
        worker = Worker("fix", NOON).add("message", body=f"Use {TOKEN}").runs(f"echo {TOKEN}", TOKEN)
        store(world, worker.edits("/w/shop/a.py", f"+{TOKEN}").runs(f"{'x ' * 88}{TOKEN}"))
    assert TOKEN in world.texts("message")[0]

    text = exported(world, name)

    assert TOKEN[:8] not in text
    assert "Use [masked]" in text


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        ("\x1b[31mred\x1b[0m\x1b]0;title\x07\x00\r\nnext\rlast", "red\nnext\nlast"),
        ("if admin \u202e{ }", "if admin ⟨U+202E⟩{ }"),
        (f"{TOKEN[:9]}\u2066{TOKEN[9:]}", "[masked]"),
        (f"{TOKEN[:9]}\x08{TOKEN[9:]}", "[masked]"),
    ],
)
def test_controls_neither_act_nor_hide_a_secret(stored, expected):
    assert masked(stored) == expected
    assert masked_line(stored) == expected.replace("\n", " ")


@FORMS
def test_a_session_that_is_only_a_terminal_gives_its_lines(world, name, monkeypatch):
    monkeypatch.setattr("time.time", lambda: world.now)
    world.now = START + 10
    with world.store() as opened:
        Recording(opened, "fix").lines(1, "$ make", "<b>built</b> ```").end(2)

    text = shown(world, name).text

    assert "Terminal program fix" in text
    assert "$ make\n<b>built</b> ```" in text


def test_the_file_is_private_even_where_one_that_others_could_read_was(world):
    store(world, *fix())
    (world.root / "out.md").touch(0o644)

    assert "Task of fix" in exported(world, "out.md")
    assert stat.S_IMODE((world.root / "out.md").stat().st_mode) == 0o600


def test_a_full_disk_leaves_the_earlier_file_and_no_draft(world, monkeypatch):
    def fail(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    store(world, *fix())
    (world.home / "out.md").write_text("earlier")
    monkeypatch.setattr(os, "fsync", fail)

    with pytest.raises(AgenttrailError, match="No space left"):
        exported(world, "home/out.md")

    assert {path.name: path.read_text() for path in world.home.iterdir()} == {"out.md": "earlier"}


@pytest.mark.parametrize(
    ("name", "session", "advice"),
    [
        ("out.pdf", "fix", r"\.md for Markdown"),
        ("no/out.md", "fix", "folder that exists"),
        ("out.md", "x", "No session"),
    ],
)
def test_a_mistake_is_explained_and_writes_nothing(world, name, session, advice):
    store(world, *fix())

    with pytest.raises(AgenttrailError, match=advice):
        exported(world, name, session)

    assert not (world.root / name).exists()


def test_the_api_gives_the_same_file_as_a_download(world):
    store(world, *fix())
    with world.store() as opened:
        (app := FastAPI()).include_router(session_file_routes(opened))
        reply = TestClient(app).get("/api/sessions/fix/export", params={"format": "md"})

    key = world.sessions()["fix"]["key"]
    assert reply.headers["content-disposition"] == f'attachment; filename="session-{key[:8]}.md"'
    assert reply.text.partition("Exported by")[0] == exported(world, "out.md").partition("Exported by")[0]
