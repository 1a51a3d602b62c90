"""A log gives the same store however it is split into reads, with a restart after each."""

import pytest

from support.harnesses.logs import Log
from support.harnesses.writers.copilot_cli import write_copilot
from support.harnesses.writers.qwen_code import write_qwen

PIECE_BYTES = 900


@pytest.mark.parametrize("write", [write_copilot, write_qwen])
def test_files_that_grow_in_pieces_give_the_same_store(world, new_world, write):
    write(world.home, "make 設定")
    assert (world.skipped(), len(world.sessions())) == ({}, 2)
    other = new_world()
    other.now = world.now
    for path in sorted(filter(lambda path: path.is_file(), world.home.rglob("*")), reverse=True):
        content = path.read_bytes()
        for start in range(0, len(content), PIECE_BYTES):
            Log(other.home / path.relative_to(world.home)).raw(content[start : start + PIECE_BYTES])
            other.sync()

    assert (other.skipped(), other.contents()) == ({}, world.contents())
