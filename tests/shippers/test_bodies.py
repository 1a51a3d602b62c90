"""The plain-text forms that all harnesses share."""

from agenttrail_shippers.bodies import headline, hunks_between


def test_a_small_edit_of_a_long_file_is_one_hunk_with_its_line_numbers():
    old = "".join(f"line {number}\n" for number in range(1, 5001))

    assert hunks_between(old, old.replace("line 3000\n", "changed\n")).split("\n") == [
        "@@ -2997,7 +2997,7 @@",
        *(" line 2997", " line 2998", " line 2999", "-line 3000", "+changed", " line 3001", " line 3002", " line 3003"),
    ]


def test_a_line_added_among_equal_lines_is_not_lost():
    assert [line for line in hunks_between("a\n" * 20, "a\n" * 21).split("\n") if line[0] in "+-"] == ["+a"]


def test_a_brief_is_a_calls_headline_if_nothing_shorter_is():
    assert headline({"instructions": "Count the files", "async": True}) == "Count the files"
    assert headline({"task": "Count the files", "description": "Count"}) == "Count"
