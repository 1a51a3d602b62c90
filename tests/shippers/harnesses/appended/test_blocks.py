"""A log is read in blocks, and its events are cleaned together. Neither may show in what a reader gives."""

from contextlib import closing

from agenttrail.cleaning import MAX_BODY
from agenttrail.events import merge
from agenttrail_shippers.harnesses.claude_code.logs import ClaudeCode
from agenttrail_shippers.source import Machine
from support.harnesses.logs import START, Claude


def read(world, log, budget):
    events, source = {}, ClaudeCode(Machine("laptop", world.home, world.home))
    with closing(source.open(str(log.path), None)) as reader:
        while not reader.done:
            for event in reader.read(budget)[0]:
                events[event.id] = merge(events[event.id], event) if event.id in events else event
        return [*events.values()], reader.save()


def test_a_log_read_whole_gives_the_events_and_position_of_one_read_a_line_at_a_time(world):
    log = Claude(world.home).user(0, "x " * MAX_BODY).line("api-request", 1).raw(b"\n{broken\n[]\n")
    for at, output in ((2, 5), (3, 5), (4, 9), (6, 9), (5, 9), (7, 9)):
        log.reply(at, f"Part {at} " + "y " * 20_000, response="msg_1", stop=None, output=output)

    events, saved = read(world, log, budget=2**30)

    assert (events, saved) == read(world, log, budget=1)
    (usage,) = (event for event in events if event.kind == "usage")
    assert (usage.ts - START, usage.duration_s, usage.tokens.output) == (7, 6, 9)
    assert saved["state"]["skipped"] == {
        "text cut to 1,000,000 characters": 1,
        "line that is not one JSON object in UTF-8": 2,
    }
