"""Every reader of outside input, given changed copies of valid input. `make fuzz` runs the same targets for longer."""

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from agenttrail_shippers.harnesses import all_sources
from agenttrail_shippers.settings import settings_type
from agenttrail_shippers.source import Machine
from support.fuzzing import TARGETS


class Drawn:
    def __init__(self, data):
        self._draw = data.draw

    def below(self, limit):
        return self._draw(st.sampled_from(range(limit)))

    def bytes(self):
        return self._draw(st.binary(max_size=30))


@pytest.mark.soak
@pytest.mark.parametrize("name", TARGETS)
def test_no_input_stops_a_reader_or_spoils_the_store(name):
    @settings(max_examples=150 if name == "screens" else 10, phases=[Phase.generate])  # Shrinking takes minutes.
    @given(st.data())
    def check(data):
        TARGETS[name](Drawn(data))

    check()


def test_every_source_has_a_target(tmp_path):
    sources = all_sources(Machine("laptop", tmp_path, tmp_path), settings_type()(home=tmp_path))

    assert {source.name for source in sources} <= set(TARGETS)
