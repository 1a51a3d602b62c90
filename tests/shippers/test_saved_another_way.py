"""Every source's text files, saved as an editor, a shell or a JSON tool would save them."""

import json
import re

import pytest

from support import traffic
from support.harnesses.logs import Claude, Gptme, busy_home

TEXT = "café 設定 مرحبا 👩‍🔬 one\u2028two\x85three"  # Python's `splitlines` would split it.


def each_record(**options):
    def save(name, data):
        if not name.suffix.startswith(".json"):
            return data
        return b"".join(
            b" \t" + json.dumps(json.loads(line), **options).encode() + b" \n" for line in data.splitlines()
        )

    return save


WAYS = {
    "CRLF": lambda name, data: data.replace(b"\n", b"\r\n"),
    "BOM": lambda name, data: b"\xef\xbb\xbf" + data,
    "blank lines": lambda name, data: b"\n" + data.replace(b"\n", b"\n \n\r\n"),
    "no last newline": lambda name, data: data.rstrip(b"\n"),
    "compact and escaped": each_record(separators=(",", ":")),
    "quoted counts": lambda name, data: re.sub(rb'(?<=_tokens": )(\d+)', rb'"\1"', data),
    "spaced": each_record(separators=(" ,  ", " : "), ensure_ascii=False),
}


@pytest.mark.parametrize("way", WAYS)
def test_the_store_is_the_same(world, new_world, way):
    busy_home(world.home)
    traffic.write_logs(world.home, TEXT)
    assert world.skipped() == {}
    other = new_world()
    other.home, other.now = world.home, world.now
    for path in world.home.rglob("*"):
        if path.is_file() and ".db" not in path.name:
            path.write_bytes(WAYS[way](path, path.read_bytes()))

    assert (other.skipped(), other.contents()) == ({}, world.contents())
    assert [other.texts("prompt", name) for name in ("claude", "gptme", "gemini", "opencode")] == [[TEXT]] * 4


@pytest.mark.parametrize(
    ("save", "cause"),
    [
        (lambda data: data.replace(b"\n", b"\r"), "the file's lines end in CR alone; save it with LF or CRLF"),
        (lambda data: data.decode().encode("utf-16"), "line that is not one JSON object in UTF-8"),
        (lambda data: data.replace(b'", "', b'",\n  "'), "line that is not one JSON object in UTF-8"),
    ],
    ids=["CR", "UTF-16", "indented"],
)
def test_a_log_that_cannot_be_read_has_its_cause_named(world, save, cause):
    path = Claude(world.home).turn(0, "Go").path
    path.write_bytes(save(path.read_bytes()))

    assert (list(world.skipped()), world.sessions()) == ([cause], {})


def test_a_companion_file_that_cannot_be_read_is_named_until_it_is_mended(world):
    subagent, chat = Claude(world.home, agent="a").turn(0, "Look"), Gptme(world.home).turn(0, "Go")
    subagent.path.with_suffix(".meta.json").write_text('{"description": "Looking",}')
    chat.path.with_name("config.toml").write_text("[chat]", "utf-16")
    assert world.skipped() == {
        "a subagent's .meta.json is not one JSON object": 1,
        "a conversation's config.toml is not TOML in UTF-8": 1,
    }

    subagent.meta(description="Looking")
    Gptme(world.home)
    assert (world.skipped(), world.session("a", "title")) == ({}, ("Looking",))
