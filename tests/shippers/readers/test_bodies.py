"""The plain-text forms that all harnesses share."""

from agenttrail_shippers.bodies import headline


def test_a_brief_is_a_calls_headline_if_nothing_shorter_is():
    assert headline({"instructions": "Count the files", "async": True}) == "Count the files"
    assert headline({"task": "Count the files", "description": "Count"}) == "Count"
