"""A frame's JSON, which the bridge sends and the store keeps."""

import pytest

from agenttrail.terminal import Frame, checked_frame

STORED = '{"size":[80,24],"key":true,"scrolled":[null,"gone"],"rows":[[3,"naïve"]],"cursor":[3,5]}'


def test_a_frames_stored_form():
    frame = Frame((80, 24), True, [None, "gone"], [(3, "naïve")], (3, 5))

    assert (frame.encode(), Frame.decode(STORED), Frame.is_key(STORED)) == (STORED, frame, True)


@pytest.mark.parametrize(("usual", "sent"), [("80", "80.0"), ("80", '"80"'), ("true", "1"), ("[3,5]", "[27,85]")])
def test_a_frame_that_is_written_another_way_is_stored_in_that_form(usual, sent):
    assert checked_frame(STORED.replace(usual, sent)) == STORED


@pytest.mark.parametrize(("usual", "sent"), [("24", "0"), ("24", "3"), ('"gone"', "7"), ('"key"', '"other"')])
def test_a_malformed_frame_is_refused(usual, sent):
    with pytest.raises(ValueError, match="malformed"):
        checked_frame(STORED.replace(usual, sent))
