"""What an edit did, from each form in which it is logged. The counts are those of `git diff --numstat`."""

import pytest

from agenttrail_shippers import diffs
from agenttrail_shippers.diffs import Edit

LONG = "".join(f"line {number}\n" for number in range(1, 5001))


def lines(edit):
    data = edit.fields()["data"]
    return data["added"], data["removed"]


def test_a_small_edit_of_a_long_file_is_one_hunk_with_its_line_numbers():
    assert diffs.rewritten("a", LONG, LONG.replace("line 3000\n", "changed\n")).hunks.split("\n") == [
        "@@ -2997,7 +2997,7 @@",
        *(" line 2997", " line 2998", " line 2999", "-line 3000", "+changed", " line 3001", " line 3002", " line 3003"),
    ]


@pytest.mark.parametrize(
    ("old", "new", "counts"),
    [
        ("a\n" * 20, "a\n" * 21, (1, 0)),
        ("a\nb", "a\nb\n", (1, 1)),
        ("a\r\nb\r\n", "a\nb\n", (2, 2)),
        ("a\x0cb\u2028c\n", "A\x0cB\u2028C\n", (1, 1)),
        ("-- a\nb\n", "++ a\nb\n", (1, 1)),
        (LONG, f"first\n{LONG}last\n", (2, 0)),
        (None, "a\nb", (2, 0)),
    ],
    ids=["among equals", "last newline", "CRLF", "form feed", "like headers", "far apart", "new"],
)
def test_whole_contents_are_compared_as_git_does(old, new, counts):
    assert lines(diffs.rewritten("a", old, new)) == counts


@pytest.mark.parametrize(
    ("arguments", "edit"),
    [
        ({"old_string": "b\n", "new_string": "b\nc\n"}, Edit("a", "@@\n b\n+c")),
        ({"old_str": "b\n", "new_str": ""}, Edit("a", "@@\n-b")),
        ({"before": "b", "after": ""}, Edit("a", "@@\n-b\n+")),
        ({"old_string": "", "new_string": "b\n"}, Edit("a", "+b", "created")),
        ({"old_string": "b", "new_string": "c", "replace_all": True}, Edit("a", "@@\n-b\n+c", partial=True)),
        ({"edits": [{"old_string": "b", "new_string": "c"}] * 2}, Edit("a", "@@\n-b\n+c\n@@\n-b\n+c")),
        ({"content": "b\n"}, Edit("a", "+b", partial=True)),
        ({"command": "view"}, None),
    ],
)
def test_what_a_call_asks_for(arguments, edit):
    assert diffs.requested({"file_path": "a"} | arguments) == edit


def test_a_patch_can_add_delete_move_and_change():
    patch = """*** Begin Patch
*** Add File: new
+++ a
*** Delete File: gone
*** Update File: old
*** Move to: moved
*** Update File: kept
@@ def total
-a
--- b
+a
+c
*** End of File
*** End Patch
- not a line of it"""

    assert list(diffs.patched(patch)) == [
        Edit("new", "+++ a", "created"),
        Edit("gone", "", "deleted", partial=True),
        Edit("moved", "", renamed_from="old"),
        Edit("kept", "@@\n a\n--- b\n+c"),
    ]
