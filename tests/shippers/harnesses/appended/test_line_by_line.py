"""A log that is read a line at a time, with a restart before each, gives what it gives when it is read whole."""

import pytest

from support import traffic
from support.harnesses.logs import Log


@pytest.mark.soak
@pytest.mark.parametrize("folder", [".pi", ".kimi-code"])
def test_the_events_are_the_same(world, new_world, tmp_path, folder):
    traffic.write_logs(made := tmp_path / "made", "make test")
    other = new_world()
    other.now = world.now
    for path in sorted((each for each in (made / folder).rglob("*") if each.is_file()), key=lambda each: each.suffix):
        Log(world.home / path.relative_to(made)).raw(path.read_bytes())
        for line in path.read_bytes().splitlines(keepends=True):
            Log(other.home / path.relative_to(made)).raw(line)
            other.sync()
    world.sync()

    assert other.contents() == world.contents()
    assert world.texts("prompt") == ["make test"] * 2
